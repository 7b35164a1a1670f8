//! The JSON of clusters, pools and nodes.

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    PROJECT,
    switches::{NO_OFFERS, NODE_VERSION, UP_TO_DATE_NODES},
    versions,
    view::{READY, View},
};
use crate::sim::{
    kubernetes,
    model::{Node, Pool},
};

const FLAVOR: &str = "b3-8";

pub fn cluster(view: View) -> Value {
    let View { site, cluster, setup, .. } = view;
    let minors = versions::minors_after(cluster, view.version());
    let is_null = minors.is_empty() && cluster.switches.is(&NO_OFFERS, "null");
    let mut document = json!({
        "id": cluster.id,
        "name": cluster.name,
        "region": cluster.location,
        "version": view.version(),
        "nextUpgradeVersions": (!is_null).then_some(minors),
        "status": view.status(),
        "isUpToDate": view.is_up_to_date(),
        "controlPlaneIsUpToDate": view.control_plane_is_up_to_date(),
        "updatePolicy": setup.update_policy,
        "url": site.address,
        "nodesUrl": site.address.ip(),
        "kubeProxyMode": "iptables",
        "auditLogsSubscribed": false,
        "privateNetworkId": null,
        "createdAt": timestamp(cluster.created_at),
        "updatedAt": updated_at(view),
    });
    if let Some(plan) = setup.plan {
        document["plan"] = json!(plan);
    }
    document
}

pub fn pool(view: View, pool: &Pool) -> Value {
    let size = pool.nodes.len();
    let available = pool.nodes.iter().filter(|node| view.node_status(pool, node) == READY);
    let up_to_date = match view.cluster.switches.get(&UP_TO_DATE_NODES) {
        "zero" => 0,
        _ => pool.nodes.iter().filter(|node| view.node_is_up_to_date(node)).count(),
    };
    json!({
        "id": pool.id,
        "projectId": PROJECT,
        "name": pool.name,
        "flavor": FLAVOR,
        "status": view.pool_status(pool),
        "sizeStatus": "CAPACITY_OK",
        "desiredNodes": size,
        "currentNodes": size,
        "availableNodes": available.count(),
        "upToDateNodes": up_to_date,
        "minNodes": 0,
        "maxNodes": size.max(100),
        "autoscale": false,
        "autoscaling": {
            "scaleDownUnneededTimeSeconds": 600,
            "scaleDownUnreadyTimeSeconds": 1200,
            "scaleDownUtilizationThreshold": 0.5,
        },
        "template": {
            "metadata": { "annotations": {}, "finalizers": [], "labels": {} },
            "spec": { "taints": [], "unschedulable": false },
        },
        "antiAffinity": false,
        "monthlyBilled": false,
        "createdAt": timestamp(view.cluster.created_at),
        "updatedAt": updated_at(view),
    })
}

pub fn node(view: View, pool: &Pool, node: &Node) -> Value {
    let status = view.node_status(pool, node);
    let has_machine = !matches!(status, "INSTALLING" | "FLAVOR_OUT_OF_STOCK_ERROR");
    json!({
        "id": node.id,
        "projectId": PROJECT,
        "nodePoolId": pool.id,
        "name": format!("{}-node-{:06x}", pool.name, node.id.as_fields().0 >> 8),
        "flavor": FLAVOR,
        "status": status,
        "version": node_version(view, node),
        "isUpToDate": view.node_is_up_to_date(node),
        "instanceId": has_machine.then(|| Uuid::from_u128(!node.id.as_u128())),
        "createdAt": timestamp(node.created_at),
        "deployedAt": has_machine.then(|| timestamp(node.created_at)),
        "updatedAt": updated_at(view),
        "deletedAt": null,
    })
}

fn node_version(view: View, node: &Node) -> String {
    let version = &node.template.version;
    let full = version.as_str().trim_start_matches('v');
    let (patch, _build) = full.split_once('-').unwrap_or((full, ""));
    match view.cluster.switches.get(&NODE_VERSION) {
        "minor" => version.minor(),
        "patch" => patch.to_owned(),
        "v_patch" => format!("v{patch}"),
        _ => version.to_string(),
    }
}

pub fn kubeconfig(view: View) -> String {
    kubernetes::kubeconfig(view.cluster, view.site, kubernetes::User::Certificate)
}

fn updated_at(View { fleet, cluster, .. }: View) -> String {
    let ends = fleet.work_on(cluster).filter(|work| work.has_effect()).filter_map(|w| w.ended_at);
    timestamp(ends.max().unwrap_or(cluster.created_at))
}

fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}
