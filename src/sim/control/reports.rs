//! Read-only control routes: the actual state of clusters, the ledger, and the list of switches.

use axum::{
    Json,
    extract::{Path, Query, State, rejection::QueryRejection},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    find_cluster, find_vendor,
    request::{Answer, Refusal},
};
use crate::sim::{
    model::{Node, Pool},
    switches::Switch,
    world::{SharedWorld, World},
};

pub async fn clusters(State(world): State<SharedWorld>) -> Answer {
    let world = &mut *world.lock();
    let names: Vec<_> = world.fleet.clusters().map(|c| c.name.clone()).collect();
    let states = names.iter().map(|name| Ok(actual_state(world, name)?.0));
    states.collect::<Result<Value, _>>().map(Json)
}

pub async fn cluster(State(world): State<SharedWorld>, Path(name): Path<String>) -> Answer {
    actual_state(&mut world.lock(), &name)
}

pub fn actual_state(world: &mut World, name: &str) -> Answer {
    let cluster = find_cluster(&world.fleet, name)?;
    let vendor = find_vendor(&mut world.vendors, cluster.vendor)?;
    let outside_groups = cluster.kubernetes.iter().flat_map(|it| &it.contents.outside_groups).map(|group| {
        json!({"name": group.name.0, "version": group.nodes.iter().map(|node| &node.version).min()})
    });
    let pools =
        cluster.pools.iter().map(|pool| pool_state(pool, vendor.default_pace(cluster, pool)));
    let mut state = json!({
        "name": cluster.name,
        "vendor": cluster.vendor,
        "vendor_ref": vendor.reference_to(cluster),
        "id": cluster.id,
        "version": cluster.version,
        "addons": cluster.addons,
        "busy": world.fleet.is_busy(cluster),
        "node_pools": pools.collect::<Value>(),
        "outside_groups": outside_groups.collect::<Value>(),
    });
    for (field, value) in vendor.extra_state(cluster) {
        state[field] = value;
    }
    Ok(Json(state))
}

fn pool_state(pool: &Pool, default_pace: Option<Value>) -> Value {
    let mut state = json!({
        "name": pool.name,
        "id": pool.id,
        "version": pool.oldest().version,
        "image_type": pool.oldest().image_type,
        "image_release": pool.oldest().image_release,
        "nodes": pool.nodes.iter().map(node_state).collect::<Value>(),
    });
    if let Some(default) = &default_pace {
        state["pace"] = pool.pace.as_ref().unwrap_or(default).clone();
        if let Some(pace) = &pool.rolled_at_pace {
            state["rolled_at_pace"] = pace.as_ref().unwrap_or(default).clone();
        }
    }
    state
}

fn node_state(node: &Node) -> Value {
    json!({
        "id": node.id,
        "version": node.template.version,
        "image_type": node.template.image_type,
        "image_release": node.template.image_release,
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LedgerFilter {
    cluster: Option<String>,
}

pub async fn ledger(
    State(world): State<SharedWorld>,
    filter: Result<Query<LedgerFilter>, QueryRejection>,
) -> Answer {
    let filter = filter.map_err(|rejection| Refusal::invalid(rejection.body_text()))?;
    let cluster = filter.cluster.as_deref().filter(|name| !name.is_empty());
    Ok(Json(world.lock().ledger.report(cluster)))
}

pub async fn reads(State(world): State<SharedWorld>) -> Json<Value> {
    Json(world.lock().ledger.recent_reads())
}

pub async fn switches(State(world): State<SharedWorld>) -> Json<Value> {
    let world = world.lock();
    let profiles = world.vendors.iter().map(|vendor| vendor.profile());
    let by_vendor = profiles.map(|profile| {
        let switches: Value = profile.switches.iter().map(switch_entry).collect();
        (profile.name, switches)
    });
    Json(by_vendor.collect())
}

fn switch_entry(switch: &Switch) -> (&'static str, Value) {
    let description = json!({
        "values": switch.values,
        "default": switch.default_value(),
        "about": switch.about,
    });
    (switch.name, description)
}
