//! Builds the JSON of Scaleway's clusters, pools and nodes.

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};

use super::{
    ORGANIZATION,
    pools::PoolState,
    view::{READY, View},
};
use crate::sim::{
    kubernetes,
    model::{Node, Pool},
    work::Work,
};

pub fn cluster(view: View) -> Value {
    let View { site, cluster, setup, .. } = view;
    let last_work = view.work().find(|work| work.change.pool().is_none());
    json!({
        "id": cluster.id,
        "name": cluster.name,
        "description": "",
        "type": setup.cluster_type,
        "region": cluster.location,
        "organization_id": ORGANIZATION,
        "project_id": setup.project_id,
        "tags": tags(view),
        "status": view.status(),
        "version": view.version(),
        "upgrade_available": !view.offers().is_empty(),
        "auto_upgrade": { "enabled": setup.auto_upgrade, "maintenance_window": setup.maintenance },
        "created_at": timestamp(cluster.created_at),
        "updated_at": updated_at(last_work, cluster.created_at),
        "cluster_url": format!("https://{}", kubernetes::address(cluster, site)),
        "dns_wildcard": format!("*.{}.nodes.invalid", cluster.id),
        "cni": if setup.is_multicloud() { "kilo" } else { "cilium" },
        "acl_available": true,
        "feature_gates": [],
        "admission_plugins": [],
        "apiserver_cert_sans": [],
        "pod_cidr": "100.64.0.0/15",
        "service_cidr": "10.32.0.0/20",
        "service_dns_ip": "10.32.0.10",
    })
}

/// A tag is a plain string, so a value follows its name after an equals sign.
fn tags(view: View) -> Vec<String> {
    let tags = view.cluster.tags.iter().flatten();
    tags.map(
        |(name, value)| if value.is_empty() { name.clone() } else { format!("{name}={value}") },
    )
    .collect()
}

pub fn default_upgrade_policy() -> Value {
    json!({ "max_surge": 0, "max_unavailable": 1 })
}

pub fn pool(view: View, pool: &Pool) -> Value {
    let View { cluster, setup, .. } = view;
    let (state, size) = (PoolState::of(view, pool), pool.nodes.len());
    let autoscaling = setup.autoscaled_pools.contains(&pool.name);
    let last_work = view.work().find(|work| work.change.rolls(&pool.name));
    let mut document = json!({
        "id": pool.id,
        "name": pool.name,
        "cluster_id": cluster.id,
        "region": cluster.location,
        "zone": zone(view),
        "status": state.status,
        "version": state.version,
        "created_at": timestamp(cluster.created_at),
        "updated_at": updated_at(last_work, cluster.created_at),
        "node_type": if setup.is_multicloud() { "external" } else { "pro2_s" },
        "size": size,
        "autoscaling": autoscaling,
        "min_size": if autoscaling { size.min(1) } else { size },
        "max_size": if autoscaling { size + 3 } else { size },
        "autohealing": false,
        "upgrade_policy": pool.pace.clone().unwrap_or_else(default_upgrade_policy),
        "container_runtime": "containerd",
        "root_volume_type": "sbs_5k",
        "public_ip_disabled": false,
        "placement_group_id": null,
        "kubelet_args": {},
        "tags": [],
        "labels": {},
        "taints": [],
        "startup_taints": [],
    });
    if let Some(period) = setup.grace_periods.get(&pool.name) {
        document["max_termination_grace_period"] = period.as_str().into();
    }
    document
}

pub fn node(view: View, pool: &Pool, node: &Node, status: &str, error: &str) -> Value {
    let last_work = node.replaced_by.and_then(|id| view.fleet.work_by_id(id));
    let is_ready = [READY, "deleting"].contains(&status);
    json!({
        "id": node.id,
        "name": node.name_in(pool),
        "cluster_id": view.cluster.id,
        "pool_id": pool.id,
        "region": view.cluster.location,
        "provider_id": format!("scaleway://instance/{}/{}", zone(view), node.id),
        "status": status,
        "error_message": error,
        "conditions": { "Ready": if is_ready { "True" } else { "False" } },
        "created_at": timestamp(node.created_at),
        "updated_at": updated_at(last_work, node.created_at),
        "public_ip_v4": view.site.address.ip(),
        "public_ip_v6": null,
    })
}

fn zone(view: View) -> String {
    format!("{}-1", view.cluster.location)
}

fn updated_at(last_work: Option<&Work>, created_at: DateTime<Utc>) -> String {
    let changed_at = last_work.map(|work| work.ended_at.unwrap_or(work.started_at));
    timestamp(changed_at.unwrap_or(created_at).max(created_at))
}

fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Micros, true)
}
