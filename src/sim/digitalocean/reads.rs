//! DigitalOcean's GET routes, except those that give access to a cluster.

use std::collections::{BTreeSet, HashMap};

use axum::http::StatusCode;
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::{
    NAME,
    documents::{self, timestamp},
    errors,
    paging::Page,
    route::Resource,
    setup::Setup,
    switches::{NO_CLUSTERS, OFFER_ORDER},
    view::View,
};
use crate::sim::{
    fleet::Fleet,
    vendor::{Call, Reply, Site},
};

/// The catalogue for new clusters, which has the newest version of each minor.
pub fn options(fleet: &Fleet) -> Value {
    let known = fleet.clusters_of(NAME).flat_map(|it| it.offered.iter().chain([&it.version]));
    let mut versions: Vec<_> = BTreeSet::from_iter(known).into_iter().rev().collect();
    versions.dedup_by_key(|version| version.minor());
    let regions: BTreeSet<_> = fleet.clusters_of(NAME).map(|it| &it.location).collect();
    json!({ "options": {
        "versions": versions.into_iter().map(documents::version).collect::<Value>(),
        "regions": regions.iter().map(|it| json!({ "name": it, "slug": it })).collect::<Value>(),
        "sizes": [],
    }})
}

pub fn clusters(
    call: &Call,
    site: Site,
    fleet: &Fleet,
    setups: &HashMap<String, Setup>,
) -> Result<Value, Reply> {
    let page = Page::of(call)?;
    let all: Vec<_> = fleet.clusters_of(NAME).collect();
    let views = page.select(&all).iter().filter_map(|it| View::of(site, fleet, setups, &it.id));
    let listed: Vec<_> = views.map(documents::cluster).collect();
    let is_null = listed.is_empty() && fleet.account_switch(NAME, &NO_CLUSTERS) == "null";
    Ok(json!({
        "kubernetes_clusters": (!is_null).then_some(listed),
        "links": page.links(&(site.origin() + call.uri.path()), all.len()),
        "meta": { "total": all.len() },
    }))
}

pub fn under_cluster(call: &Call, view: View, resource: Resource) -> Result<Value, Reply> {
    Ok(match resource {
        Resource::Cluster => json!({ "kubernetes_cluster": documents::cluster(view) }),
        Resource::Pools => json!({ "node_pools": documents::pools(view) }),
        Resource::Pool(id) => {
            let pool = view.cluster.pools.iter().find(|pool| pool.id.to_string() == id);
            let pool = pool.ok_or_else(|| errors::usual(StatusCode::NOT_FOUND))?;
            json!({ "node_pool": documents::pool(view, pool) })
        }
        Resource::Upgrades => json!({ "available_upgrade_versions": offers(view) }),
        Resource::StatusMessages => json!({ "messages": status_messages(call, view)? }),
        Resource::LintResults => lint_results(view),
    })
}

/// An up-to-date cluster has null here, and not an empty list.
fn offers(view: View) -> Option<Vec<Value>> {
    let mut offers: Vec<_> = view.offers().into_iter().map(documents::version).collect();
    if view.cluster.switches.is(&OFFER_ORDER, "descending") {
        offers.reverse();
    }
    (!offers.is_empty()).then_some(offers)
}

fn status_messages(call: &Call, view: View) -> Result<Value, Reply> {
    let since = call.query("since").map(|text| text.parse::<DateTime<Utc>>()).transpose();
    let since = since.map_err(|_| errors::bad_parameter("since"))?;
    let messages = view.status_messages().into_iter();
    Ok(messages
        .filter(|message| since.is_none_or(|since| message.at >= since))
        .map(|message| json!({ "message": message.text, "timestamp": timestamp(message.at) }))
        .collect())
}

fn lint_results(view: View) -> Value {
    let diagnostics = view.setup.lint_errors.iter().map(|message| {
        json!({
            "check_name": "admission-controller-webhook-timeout",
            "severity": "error",
            "message": message,
            "object": { "kind": "validating webhook configuration", "name": "policy" },
        })
    });
    json!({
        "run_id": view.cluster.id,
        "requested_at": timestamp(view.cluster.created_at),
        "completed_at": timestamp(view.cluster.created_at),
        "diagnostics": diagnostics.collect::<Value>(),
    })
}
