//! Scaleway's GET routes.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    ORGANIZATION, catalogue, documents,
    nodes::{self, DeletedNodes},
    paging::Page,
    region::Region,
    route::Resource,
    switches::{NO_OFFERS, OFFER_ORDER},
    view::View,
};
use crate::sim::{
    kubernetes::{self, User},
    vendor::{Call, Reply},
};

pub fn serve(
    call: &Call,
    region: Region,
    resource: Resource,
    deleted_nodes: &mut DeletedNodes,
) -> Result<Value, Reply> {
    match resource {
        Resource::Clusters => clusters(call, region),
        Resource::Cluster(id) => region.cluster(id).map(documents::cluster),
        Resource::Pools { cluster } => pools(call, region.cluster(cluster)?),
        Resource::Pool(id) => region.pool(id).map(|(view, pool)| documents::pool(view, pool)),
        Resource::Nodes { cluster } => nodes::list(call, region.cluster(cluster)?, deleted_nodes),
        Resource::Offers { cluster } => Ok(offers(region, region.cluster(cluster)?)),
        Resource::Kubeconfig { cluster } => Ok(kubeconfig(call, region.cluster(cluster)?)),
        Resource::Acls { cluster } => acls(call, region.cluster(cluster)?),
        Resource::Versions => Ok(catalogue::list(region)),
        Resource::Version(name) => catalogue::get(region, name),
    }
}

fn clusters(call: &Call, region: Region) -> Result<Value, Reply> {
    let page = Page::of(call, region.fleet)?;
    let filter = |name| call.query(name).filter(|value| !value.is_empty());
    let (organization, project) = (filter("organization_id"), filter("project_id"));
    let (name, cluster_type) = (filter("name"), filter("type"));
    // Scaleway's Go clients send `unknown` for no filter.
    let status = filter("status").filter(|status| status != "unknown");
    let mut views: Vec<_> = region.clusters().collect();
    views.retain(|view| {
        organization.as_ref().is_none_or(|id| id == ORGANIZATION)
            && project.as_ref().is_none_or(|id| *id == view.setup.project_id)
            && name.as_ref().is_none_or(|part| view.cluster.name.contains(part))
            && cluster_type.as_ref().is_none_or(|it| *it == view.setup.cluster_type)
            && status.as_ref().is_none_or(|status| status == view.status())
    });
    views.sort_by_key(|view| view.cluster.created_at);
    Ok(page.render("clusters", &views, |view| documents::cluster(*view)))
}

fn pools(call: &Call, view: View) -> Result<Value, Reply> {
    let page = Page::of(call, view.fleet)?;
    Ok(page.render("pools", &view.cluster.pools, |pool| documents::pool(view, pool)))
}

fn offers(region: Region, view: View) -> Value {
    let switches = &view.cluster.switches;
    let mut offers = view.offers();
    if offers.is_empty() && switches.is(&NO_OFFERS, "absent") {
        return json!({});
    }
    if switches.is(&OFFER_ORDER, "descending") {
        offers.reverse();
    }
    let entries = offers.into_iter().map(|version| catalogue::entry(region, version));
    json!({ "versions": entries.collect::<Value>() })
}

fn kubeconfig(call: &Call, view: View) -> Value {
    // Scaleway's Python client writes `True`.
    let is_redacted = call.query("redacted").is_some_and(|it| it.eq_ignore_ascii_case("true"));
    let user = if is_redacted { User::Bearer("REDACTED_TOKEN") } else { User::Token };
    let text = kubernetes::kubeconfig(view.cluster, view.site, user);
    json!({
        "name": "kubeconfig",
        "content_type": "application/octet-stream",
        "content": BASE64_STANDARD.encode(text),
    })
}

fn acls(call: &Call, view: View) -> Result<Value, Reply> {
    let rules: Vec<_> = view.setup.allowed_addresses.iter().zip(1..).collect();
    Ok(Page::of(call, view.fleet)?.render(
        "rules",
        &rules,
        |(range, number)| json!({ "id": Uuid::from_u128(*number), "ip": range, "description": "" }),
    ))
}
