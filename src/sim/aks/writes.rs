//! The writes that start an upgrade: whether each is taken on, and what should not have been sent.

use axum::http::StatusCode;
use serde_json::Value;

use super::echo::{self, Shape};
use super::operations::{self, Role};
use super::order::{self, Order};
use super::route::{Target, Write};
use super::setup::{Permission, Spelling};
use super::subscription::Subscription;
use super::switches::UP_TO_DATE_IMAGE;
use super::view::{Resource, SUCCEEDED};
use super::{catalogue, documents, errors, rules};
use crate::sim::change::Change;
use crate::sim::conduct::{Attempt, Code, Violation};
use crate::sim::vendor::{Call, Reply};

/// The cluster's name and the order for it, unless AKS sees nothing to do.
pub fn accept(
    subscription: Subscription,
    call: &Call,
    target: Target,
    write: Write,
) -> Result<Option<(String, Order)>, Reply> {
    let resource = find(subscription, target).map_err(|missing| match (write, if_match(call)) {
        (Write::UpgradeImage, _) => missing,
        (Write::Put, Some(_)) => errors::usual(StatusCode::PRECONDITION_FAILED),
        // Azure would create it.
        (Write::Put, None) => errors::not_an_upgrade(),
    })?;
    let view = resource.view;
    rules::check_permission(view, Permission::Write)?;
    if write == Write::Put {
        check_put(resource, call)?;
    }
    rules::check_ready(resource)?;
    if resource.pool.is_some_and(|pool| view.traits.machines_pools.contains(&pool.name)) {
        return Err(rules::holds_machines(view));
    }
    let order = read(resource, call, write)?;
    rules::check_order(resource, &order)?;
    let is_shrugged_off = write == Write::UpgradeImage
        && order.is_needless
        && view.is(&UP_TO_DATE_IMAGE, "empty_200");
    Ok((!is_shrugged_off).then(|| (view.cluster.name.clone(), order)))
}

/// The answer to a write whose work has just begun.
pub fn receipt(subscription: Subscription, target: Target, write: Write) -> Result<Reply, Reply> {
    let resource = find(subscription, target)?;
    let work = resource.view.work().last();
    let work = work.ok_or_else(|| errors::usual(StatusCode::INTERNAL_SERVER_ERROR))?;
    let status = if write == Write::Put { StatusCode::OK } else { StatusCode::ACCEPTED };
    let reply = Reply::json(status, documents::of(resource));
    Ok(operations::announce(reply, resource.view, work, Role::Work))
}

fn find<'a>(subscription: Subscription<'a>, target: Target) -> Result<Resource<'a>, Reply> {
    subscription.cluster(target)?.resource(target.pool)
}

fn check_put(resource: Resource, call: &Call) -> Result<(), Reply> {
    let (view, body) = (resource.view, call.json().unwrap_or_default());
    let malformed = |code, why| Err(errors::arm(StatusCode::BAD_REQUEST, code, why));
    if !call.has_content_type("application/json") {
        let why = "The content type must be application/json.";
        return Err(errors::arm(StatusCode::UNSUPPORTED_MEDIA_TYPE, "UnsupportedMediaType", why));
    }
    if !body["properties"].is_object() {
        return malformed("InvalidRequestContent", "The body must be JSON, with `properties`.");
    }
    if resource.pool.is_none() {
        if !body["location"].is_string() {
            return malformed("LocationRequired", "The location property is required.");
        }
        rules::check_permission(view, Permission::Linked)?;
    }
    if is_stale(resource, call) {
        return Err(errors::stale(view.cluster));
    }
    if !body["properties"]["servicePrincipalProfile"].is_null() {
        let why = "servicePrincipalProfile cannot be sent without its secret.";
        return Err(errors::invalid(view.cluster, "InvalidParameter", why));
    }
    Ok(())
}

fn read(resource: Resource, call: &Call, write: Write) -> Result<Order, Reply> {
    let (view, body) = (resource.view, call.json().unwrap_or_default());
    match (resource.pool, write) {
        (None, _) => order::for_cluster(view, &body["properties"]),
        (Some(pool), Write::Put) => order::for_pool(view, pool, &body["properties"]),
        (Some(pool), Write::UpgradeImage) => Ok(order::for_image(view, pool)),
    }
}

/// An empty one protects nothing.
fn if_match(call: &Call) -> Option<&str> {
    call.header("if-match").filter(|tag| !tag.is_empty())
}

fn is_stale(resource: Resource, call: &Call) -> bool {
    let etag = resource.etag();
    let matches = |tag: &str| tag == "*" || Some(tag) == etag.as_deref();
    !if_match(call).is_none_or(matches) || call.header("if-none-match").is_some_and(matches)
}

pub fn violations(
    subscription: Subscription,
    call: &Call,
    target: Target,
    write: Write,
) -> Vec<Violation> {
    let resource = find(subscription, target).ok();
    let mut found = match write {
        Write::Put => put_violations(resource, call, target),
        Write::UpgradeImage => Vec::new(),
    };
    if let Some(resource) = resource
        && let Ok(order) = read(resource, call, write)
    {
        found.extend(order_violations(resource, &order, is_stale(resource, call)));
    }
    found
}

fn put_violations(resource: Option<Resource>, call: &Call, target: Target) -> Vec<Violation> {
    let body = call.json().unwrap_or_default();
    let shape = if target.pool.is_some() { Shape::Pool } else { Shape::Cluster };
    let mut found = echo::read_only_fields(shape, &body);
    let unguarded = match if_match(call) {
        _ if call.header("if-none-match").is_some() => Some("carries If-None-Match"),
        None => Some("lacks If-Match"),
        Some("*") if resource.and_then(Resource::etag).is_some() => Some("matches any eTag"),
        Some(_) => None,
    };
    found.extend(unguarded.map(|how| Code::ForbiddenCall.because(format!("the PUT {how}"))));
    // A stale body was made from a document that is gone, and is refused for that.
    let Some(resource) = resource.filter(|resource| !is_stale(*resource, call)) else {
        return found;
    };
    // A cluster's eTag does not cover its pools, so a client cannot know of a change since its GET.
    let last_read = resource.view.setup.last_read.as_ref().filter(|_| resource.pool.is_none());
    if last_read.is_none_or(|seen| !echo::altered_fields(shape, seen, &body).is_empty()) {
        found.extend(echo::altered_fields(shape, &documents::of(resource), &body));
    }
    found.extend(version_violations(resource, &body["properties"]));
    found
}

/// Judges the fields that name a version, in the properties of a cluster or of a pool.
fn version_violations(resource: Resource, properties: &Value) -> Vec<Violation> {
    let field = if resource.pool.is_some() { "orchestratorVersion" } else { "kubernetesVersion" };
    let (stored, sent) = (resource.asked_version(), properties[field].as_str());
    let mut found = Vec::new();
    if sent == Some("") || (sent.is_none() && stored.is_some()) {
        found.push(Code::InexactVersion.because(format!("the PUT leaves `{field}` empty")));
    }
    if sent != stored.as_deref() && !properties["creationData"].is_null() {
        found.push(Code::ForbiddenField.because("`creationData` would pin the old image"));
    }
    if resource.pool.is_none() {
        for profile in properties["agentPoolProfiles"].as_array().into_iter().flatten() {
            let pool = profile["name"].as_str().and_then(|name| resource.view.cluster.pool(name));
            let pool = pool.map(|pool| resource.view.of(pool));
            found.extend(pool.into_iter().flat_map(|pool| version_violations(pool, profile)));
        }
    }
    found
}

fn order_violations(resource: Resource, order: &Order, is_stale: bool) -> Vec<Violation> {
    let view = resource.view;
    let (cluster, fleet) = (view.cluster, view.subscription.fleet);
    if !is_stale && order.spellings.iter().any(|(_, spelling)| *spelling == Spelling::Alias) {
        return vec![Code::InexactVersion.because("an alias leaves the patch to AKS")];
    }
    if !is_stale && !fleet.is_busy(cluster) {
        if order.is_needless {
            return vec![Code::RepeatedWrite.because("asked for what is already in place")];
        }
        // Sending the same again is how a resource that has failed is put right.
        let is_same = order.change.version() == Some(resource.settled_version());
        if is_same && resource.state() != SUCCEEDED {
            return Vec::new();
        }
    }
    let takes_pools_along = matches!(order.change, Change::WholeCluster { .. });
    let control_plane = order.change.version().filter(|_| resource.pool.is_none());
    let skew = if control_plane.unwrap_or(&cluster.version).is_at_least(1, 28) { 3 } else { 2 };
    let attempt = Attempt {
        cluster,
        change: &order.change,
        effective_version: &cluster.version,
        max_hop: catalogue::max_hop(view),
        max_skew: (!takes_pools_along).then_some(skew),
        is_stale,
    };
    attempt.violations(fleet)
}
