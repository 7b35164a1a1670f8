//! Builds the JSON of DigitalOcean's clusters, pools, nodes and versions.

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    setup::Scope,
    switches::COUNT_DURING_SURGE,
    view::{PROVISIONING, RUNNING, View},
};
use crate::sim::{
    kubernetes,
    model::{Node, Pool},
    version::Version,
    work::{Stage, Work},
};

const VPC: &str = "7d0c5a1e-3b52-4f08-9c64-e1a2b8f47d93";

pub fn cluster(view: View) -> Value {
    let View { site, cluster, setup, .. } = view;
    let last_work = view.fleet.work_on(cluster).rfind(|work| work.has_effect());
    let updated_at = last_work.map(|work| work.ended_at.unwrap_or(work.started_at));
    let mut document = json!({
        "id": cluster.id,
        "name": cluster.name,
        "region": cluster.location,
        "version": view.version(),
        "status": status(view),
        "created_at": timestamp(cluster.created_at),
        "updated_at": timestamp(updated_at.unwrap_or(cluster.created_at)),
        "endpoint": format!("https://{}", kubernetes::address(cluster, site)),
        "ipv4": site.address.ip(),
        "cluster_subnet": "10.108.0.0/16",
        "service_subnet": "10.109.0.0/19",
        "node_pools": pools(view),
        "auto_upgrade": setup.auto_upgrade,
        "surge_upgrade": setup.surge_upgrade,
        "maintenance_policy": setup.maintenance,
        "ha": setup.ha,
        "registry_enabled": false,
        "control_plane_firewall": {
            "enabled": !setup.allowed_addresses.is_empty(),
            "allowed_addresses": setup.allowed_addresses,
        },
    });
    if setup.grants(Scope::ReadTags) {
        document["tags"] = tags(view).into();
    }
    if setup.grants(Scope::ReadVpcs) {
        document["vpc_uuid"] = VPC.into();
    }
    document
}

fn status(view: View) -> Value {
    let mut status = json!({ "state": view.state() });
    if view.state() == "error"
        && let Some(latest) = view.status_messages().pop()
    {
        status["message"] = latest.text.into();
    }
    status
}

/// A tag is a plain string, so a value follows its name after a colon, as in DigitalOcean's own.
fn tags(view: View) -> Vec<String> {
    let owners = view.cluster.tags.iter().flatten().map(|(name, value)| {
        if value.is_empty() { name.clone() } else { format!("{name}:{value}") }
    });
    owners.chain(["k8s".to_owned(), format!("k8s:{}", view.cluster.id)]).collect()
}

pub fn pools(view: View) -> Value {
    view.cluster.pools.iter().map(|each| pool(view, each)).collect()
}

pub fn pool(view: View, pool: &Pool) -> Value {
    let drain = drain_in(view, pool);
    let state_of = |node: &Node| match (&pool.forced_status, drain) {
        (Some(state), _) if pool.nodes.last().is_some_and(|last| last.id == node.id) => &**state,
        (_, Some((_, draining))) if draining.id == node.id => "draining",
        _ => RUNNING,
    };
    let mut nodes: Vec<_> = pool.nodes.iter().map(|it| node(pool, it, state_of(it))).collect();
    if let Some((work, draining)) = drain.filter(|_| view.setup.surge_upgrade) {
        nodes.push(node(pool, &surge_node(work, draining), PROVISIONING));
    }
    let counts_surge = view.cluster.switches.is(&COUNT_DURING_SURGE, "raised");
    let auto_scale = view.setup.autoscaled_pools.contains(&pool.name);
    let mut document = json!({
        "id": pool.id,
        "name": pool.name,
        "size": "s-4vcpu-8gb",
        "count": if counts_surge { nodes.len() } else { pool.nodes.len() },
        "auto_scale": auto_scale,
        "min_nodes": usize::from(auto_scale),
        "max_nodes": if auto_scale { pool.nodes.len() + 3 } else { 0 },
        "labels": null,
        "taints": [],
        "nodes": nodes,
    });
    if view.setup.grants(Scope::ReadTags) {
        document["tags"] = [tags(view), vec!["k8s:worker".to_owned()]].concat().into();
    }
    document
}

/// The upgrade and the node that it is draining, if that node is in `pool`. Pools go one after
/// another, so it is the first old node of the whole cluster.
fn drain_in<'a>(view: View<'a>, pool: &Pool) -> Option<(&'a Work, &'a Node)> {
    let work = view.upgrade().filter(|work| work.stage == Stage::UnderWay)?;
    let node = view.cluster.nodes().find(|node| node.replaced_by != Some(work.id))?;
    pool.nodes.iter().any(|it| it.id == node.id).then_some((work, node))
}

/// The extra node has not joined the cluster, so it exists only in DigitalOcean's API.
fn surge_node(work: &Work, draining: &Node) -> Node {
    Node { id: work.id, created_at: work.started_at, replaced_by: None, ..draining.clone() }
}

fn node(pool: &Pool, node: &Node, state: &str) -> Value {
    json!({
        "id": node.id,
        "name": node.name_in(pool),
        "status": { "state": state },
        "droplet_id": droplet_id(node).to_string(),
        "created_at": timestamp(node.created_at),
        "updated_at": timestamp(node.created_at),
    })
}

/// Changes with each replacement, even if the node keeps its id.
fn droplet_id(node: &Node) -> u128 {
    let machine = node.id.as_u128() ^ node.replaced_by.as_ref().map_or(0, Uuid::as_u128);
    100_000_000 + machine % 900_000_000
}

pub fn version(version: &Version) -> Value {
    json!({
        "slug": version,
        "kubernetes_version": upstream_version(version),
        "supported_features": ["cluster-autoscaler", "token-authentication"],
    })
}

/// A slug without its `-do.N`.
pub fn upstream_version(version: &Version) -> &str {
    version.as_str().split_once('-').map_or(version.as_str(), |(upstream, _)| upstream)
}

pub fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}
