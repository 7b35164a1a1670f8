//! Vultr's GET routes.

use std::collections::BTreeSet;

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{
    NAME,
    documents::View,
    errors, find_cluster,
    paging::page,
    switches::{NO_OFFERS, OFFER_ORDER},
    upgrade,
};
use crate::sim::{
    fleet::Fleet,
    model::Cluster,
    vendor::{Call, Reply, Site},
};

pub fn serve(site: Site, call: &Call, fleet: &Fleet) -> Result<Value, Reply> {
    let view = |cluster| View { site, fleet, cluster };
    match call.segments()[..] {
        ["v2", "kubernetes", "versions"] => {
            let offers = fleet.clusters_of(NAME).flat_map(|cluster| &cluster.offered);
            let versions: Vec<_> = BTreeSet::from_iter(offers).into_iter().rev().collect();
            Ok(json!({ "versions": versions }))
        }
        ["v2", "kubernetes", "clusters"] => {
            let views: Vec<_> = fleet.clusters_of(NAME).map(view).collect();
            page(call, fleet, "vke_clusters", &views, View::cluster)
        }
        ["v2", "kubernetes", "clusters", id, ref rest @ ..] => {
            serve_under_cluster(call, &view(find_cluster(fleet, id)?), rest)
        }
        _ => Err(unknown_route()),
    }
}

fn serve_under_cluster(call: &Call, view: &View, rest: &[&str]) -> Result<Value, Reply> {
    let View { fleet, cluster, .. } = *view;
    let find_pool = |id: &str| {
        let found = cluster.pools.iter().find(|pool| pool.id.to_string() == id);
        found.ok_or_else(|| errors::unknown_id(fleet))
    };
    match *rest {
        [] => Ok(json!({ "vke_cluster": view.cluster() })),
        ["available-upgrades"] => Ok(json!({ "available_upgrades": offers(fleet, cluster) })),
        ["config"] => Ok(json!({ "kube_config": view.kubeconfig() })),
        ["node-pools"] => page(call, fleet, "node_pools", &cluster.pools, |p| view.pool(p)),
        ["node-pools", id] => Ok(json!({ "node_pool": view.pool(find_pool(id)?) })),
        ["node-pools", id, "nodes"] => {
            let pool = find_pool(id)?;
            let render = |node: &_| view.node(pool, node);
            page(call, fleet, "worker_nodes", &pool.nodes, render)
        }
        _ => Err(unknown_route()),
    }
}

fn offers(fleet: &Fleet, cluster: &Cluster) -> Value {
    let mut offers = upgrade::offers(fleet, cluster);
    if offers.is_empty() && cluster.switches.is(&NO_OFFERS, "null") {
        return Value::Null;
    }
    if cluster.switches.is(&OFFER_ORDER, "descending") {
        offers.reverse();
    }
    json!(offers)
}

fn unknown_route() -> Reply {
    errors::error(StatusCode::NOT_FOUND, "Invalid API endpoint.")
}
