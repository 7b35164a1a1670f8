//! Builds the API server's responses to GET requests. Label and field selectors are ignored.
//!
//! The first page of a list has at most two items, which Kubernetes allows and which makes a client
//! follow `continue`. Later pages have as many items as the client asks for.

use chrono::SecondsFormat;
use serde_json::{Value, json};

use super::{
    Contents, karpenter,
    outside::{Group, Kind},
};
use crate::sim::{
    change::Change,
    fleet::Fleet,
    model::{Cluster, Node, Pool},
    vendor::Profile,
    work::Stage,
};

const NAMESPACE: &str = "default";
const FIRST_PAGE: usize = 2;

/// What a node's kubelet tells the API server about itself.
pub struct Registration {
    pub labels: Value,
    pub kubelet: String,
}

impl Registration {
    /// A node whose only label names its pool.
    pub fn usual(profile: &Profile, pool: &Pool, node: &Node) -> Registration {
        Registration {
            labels: json!({profile.pool_label: pool.name}),
            kubelet: kubelet_of(node.template.version.as_str()),
        }
    }
}

struct View<'a> {
    fleet: &'a Fleet,
    cluster: &'a Cluster,
    contents: &'a Contents,
    register: &'a dyn Fn(&Pool, &Node) -> Registration,
}

/// A status and a body for a GET of `target`; `None` if the cluster has no API server.
pub fn answer(
    fleet: &Fleet,
    cluster: &Cluster,
    register: &dyn Fn(&Pool, &Node) -> Registration,
    target: &str,
) -> Option<(u16, String)> {
    let contents = &cluster.kubernetes.as_ref()?.contents;
    let view = View { fleet, cluster, contents, register };
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let segments: Vec<_> = path.split('/').skip(1).collect();
    let (namespace, resource, name) = match segments[..] {
        ["apis", group] => {
            let preferred = json!({"groupVersion": format!("{group}/v1"), "version": "v1"});
            let group = json!({"kind": "APIGroup", "apiVersion": "v1", "name": group, "versions": [preferred], "preferredVersion": preferred});
            return Some((200, group.to_string()));
        }
        [.., "namespaces", namespace, resource, name] => (Some(namespace), resource, Some(name)),
        [.., "namespaces", namespace, resource] => (Some(namespace), resource, None),
        ["metrics"] | ["api", _, _] | ["apis", _, _, _] => {
            (None, segments[segments.len() - 1], None)
        }
        _ => return Some(failure(404)),
    };
    if contents.forbidden.iter().any(|it| it == resource) {
        return Some(failure(403));
    }
    if contents.throttles(resource) {
        return Some(failure(429));
    }
    if resource == "metrics" {
        return Some((200, view.metrics()));
    }
    let mut items = view.all(resource);
    items.retain(|it| namespace.is_none_or(|namespace| it["metadata"]["namespace"] == namespace));
    if let Some(name) = name {
        let found = items.iter().find(|it| it["metadata"]["name"] == name);
        return Some(found.map_or(failure(404), |it| (200, it.to_string())));
    }
    let number = |name| query.split('&').find_map(|it| it.strip_prefix(name)?.parse().ok());
    let start: usize = number("continue=").unwrap_or(0);
    let limit = number("limit=").filter(|limit| *limit > 0).unwrap_or(usize::MAX);
    let length = if start == 0 { FIRST_PAGE.min(limit) } else { limit };
    let next = Some(start.saturating_add(length))
        .filter(|next| *next < items.len())
        .map(|it| it.to_string());
    let items: Vec<_> = items.iter().skip(start).take(length).collect();
    Some((
        200,
        json!({"kind": "List", "apiVersion": "v1", "metadata": {"continue": next}, "items": items})
            .to_string(),
    ))
}

pub fn failure(code: u16) -> (u16, String) {
    (
        code,
        json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code})
            .to_string(),
    )
}

impl View<'_> {
    fn metrics(&self) -> String {
        let series = self.contents.deprecated_calls.iter().map(|it| {
            format!(
                "apiserver_requested_deprecated_apis{{group={:?},removed_release={:?},resource={:?},subresource=\"\",version={:?}}} 1\n",
                it.group, it.removed_release, it.resource, it.version
            )
        });
        series
            .chain(
                ["apiserver_current_inflight_requests{request_kind=\"readOnly\"} 1\n".to_owned()],
            )
            .collect()
    }

    fn all(&self, resource: &str) -> Vec<Value> {
        let workloads = self.contents.pinned_workloads.iter();
        let generated: Vec<_> = match resource {
            "nodes" => self.nodes(),
            "poddisruptionbudgets" => {
                workloads.map(|(name, _)| pod_disruption_budget(name)).collect()
            }
            "pods" => workloads
                .filter_map(|(name, pool)| Some(pod(name, &self.last_node_of(pool)?)))
                .collect(),
            "deployments" => self
                .contents
                .workloads
                .iter()
                .map(|(name, image)| deployment(name, image))
                .collect(),
            _ => (self.contents.outside_groups.iter())
                .flat_map(|group| karpenter::objects(group, resource, &self.cluster.version))
                .collect(),
        };
        generated
            .into_iter()
            .chain(self.contents.objects.get(resource).into_iter().flatten().cloned())
            .collect()
    }

    fn last_node_of(&self, name: &str) -> Option<String> {
        match self.cluster.pool(name) {
            Some(pool) => Some(pool.nodes.last()?.name_in(pool)),
            None => {
                let group = self.contents.outside_groups.iter().find(|it| it.name.0 == name)?;
                Some(group.nodes.last()?.name.clone())
            }
        }
    }

    fn nodes(&self) -> Vec<Value> {
        let mut nodes = Vec::new();
        for pool in &self.cluster.pools {
            let mut work = self.fleet.live_work_on(self.cluster);
            let is_rolling = work.any(|it| {
                it.stage == Stage::UnderWay
                    && !matches!(it.change, Change::Settings { .. })
                    && it.change.pool().is_none_or(|name| name == pool.name)
            });
            for (index, machine) in pool.nodes.iter().enumerate() {
                // Nodes are replaced from the front, so the last is where a roll gets stuck.
                let is_last = index + 1 == pool.nodes.len();
                let forced_version = self.contents.kubelets.get(&pool.name).filter(|_| is_last);
                let Registration { labels, kubelet } = (self.register)(pool, machine);
                let mut node = node(
                    &machine.name_in(pool),
                    forced_version.unwrap_or(&kubelet),
                    !(is_last && self.contents.unready_pools.contains(&pool.name)),
                );
                node["metadata"]["labels"] = labels;
                node["metadata"]["creationTimestamp"] =
                    machine.created_at.to_rfc3339_opts(SecondsFormat::Secs, true).into();
                node["spec"] = json!({"unschedulable": is_rolling && is_last});
                nodes.push(node);
            }
        }
        nodes.extend(
            self.contents.outside_nodes.iter().map(|(name, kubelet)| node(name, kubelet, true)),
        );
        nodes.extend(self.contents.outside_groups.iter().flat_map(nodes_of));
        nodes
    }
}

fn nodes_of(group: &Group) -> impl Iterator<Item = Value> {
    const COMPUTE_TYPE: &str = "eks.amazonaws.com/compute-type";
    const NODE_POOL: &str = "karpenter.sh/nodepool";
    let labels = match group.kind {
        Kind::Karpenter => json!({NODE_POOL: group.name.0}),
        Kind::AutoMode => json!({NODE_POOL: group.name.0, COMPUTE_TYPE: "auto"}),
        Kind::Fargate => json!({COMPUTE_TYPE: "fargate"}),
        Kind::SelfManaged => json!({}),
    };
    group.nodes.iter().enumerate().map(move |(index, machine)| {
        let mut node = node(&machine.name, &kubelet_of(machine.version.as_str()), true);
        node["metadata"]["labels"] = labels.clone();
        node["metadata"]["creationTimestamp"] =
            machine.created_at.to_rfc3339_opts(SecondsFormat::Secs, true).into();
        if group.do_not_disrupt && index + 1 == group.nodes.len() {
            node["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "true"});
        }
        for (field, value) in &group.node_info {
            node["status"]["nodeInfo"][field] = value.as_str().into();
        }
        node
    })
}

fn deployment(full_name: &str, image: &str) -> Value {
    let (namespace, name) = full_name.split_once('/').unwrap_or((NAMESPACE, full_name));
    let labels = json!({"app.kubernetes.io/name": name});
    json!({
        "metadata": {"name": name, "namespace": namespace, "labels": labels},
        "spec": {
            "replicas": 1, "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": name, "image": image}]}},
        },
        "status": {"replicas": 1, "readyReplicas": 1},
    })
}

/// The kubelet version of a node on a vendor's `version`. Vultr's and OVH's kubelets omit the build
/// number. An EKS version is only a minor, so its kubelet adds a patch and a commit.
fn kubelet_of(version: &str) -> String {
    let version = version.trim_start_matches('v');
    match version.split_once(['+', '-']) {
        Some((release, build)) if build.parse::<u32>().is_ok() => format!("v{release}"),
        None if version.split('.').count() == 2 => format!("v{version}.6-eks-bbe087e"),
        _ => format!("v{version}"),
    }
}

fn node(name: &str, kubelet: &str, is_ready: bool) -> Value {
    json!({
        "metadata": {"name": name},
        "status": {
            "conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "Unknown" }}],
            "nodeInfo": {
                "kubeletVersion": kubelet, "operatingSystem": "linux", "osImage": "Simulated Linux",
                "kernelVersion": "6.12.0", "containerRuntimeVersion": "containerd://2.1.0",
            },
        },
    })
}

fn pod_disruption_budget(name: &str) -> Value {
    json!({
        "metadata": {"name": name, "namespace": NAMESPACE},
        "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": name}}},
        "status": {"disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1},
    })
}

fn pod(name: &str, node: &str) -> Value {
    const HASH: &str = "6d4cf56db6";
    json!({
        "metadata": {
            "name": format!("{name}-{HASH}-x7k2p"), "namespace": NAMESPACE, "labels": {"app": name, "pod-template-hash": HASH},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{name}-{HASH}"), "uid": HASH}],
        },
        "spec": {"nodeName": node, "containers": []},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    })
}
