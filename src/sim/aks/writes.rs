//! The writes that start an AKS upgrade: which requests AKS accepts, and which are violations.

use axum::http::StatusCode;
use serde_json::Value;

use super::{
    catalogue, documents, errors,
    operations::{self, Role},
    put_body::{self, Shape},
    request::{self, UpgradeRequest},
    route::{Target, Write},
    rules,
    setup::{Permission, Spelling},
    subscription::Subscription,
    switches::UP_TO_DATE_IMAGE,
    view::{Resource, SUCCEEDED},
};
use crate::sim::{
    change::Change,
    client_rules::{Attempt, Code, Violation},
    vendor::{Call, Reply},
};

/// Validates a write, and returns the cluster's name and the requested upgrade. `None` if AKS
/// answers 200 and does nothing.
pub fn accept(
    subscription: Subscription,
    call: &Call,
    target: Target,
    write: Write,
) -> Result<Option<(String, UpgradeRequest)>, Reply> {
    let resource = find(subscription, target).map_err(|missing| match (write, if_match(call)) {
        (Write::UpgradeImage, _) => missing,
        (Write::Put, Some(_)) => errors::usual(StatusCode::PRECONDITION_FAILED),
        // Without `If-Match`, Azure would create the missing resource.
        (Write::Put, None) => errors::not_an_upgrade(),
    })?;
    let view = resource.view;
    rules::check_permission(view, Permission::Write)?;
    if write == Write::Put {
        check_put(resource, call)?;
    }
    rules::check_ready(resource)?;
    if resource.pool.is_some_and(|pool| view.options.machines_pools.contains(&pool.name)) {
        return Err(rules::machines_pool_error(view));
    }
    let request = read(resource, call, write)?;
    rules::check_request(resource, &request)?;
    let is_ignored = write == Write::UpgradeImage
        && request.is_needless
        && view.is(&UP_TO_DATE_IMAGE, "empty_200");
    Ok((!is_ignored).then(|| (view.cluster.name.clone(), request)))
}

/// The response to a write whose operation has just started.
pub fn accepted_reply(
    subscription: Subscription,
    target: Target,
    write: Write,
) -> Result<Reply, Reply> {
    let resource = find(subscription, target)?;
    let work = resource.view.work().last();
    let work = work.ok_or_else(|| errors::usual(StatusCode::INTERNAL_SERVER_ERROR))?;
    let status = if write == Write::Put { StatusCode::OK } else { StatusCode::ACCEPTED };
    let reply = Reply::json(status, documents::of(resource));
    Ok(operations::with_operation_links(reply, resource.view, work, Role::Work))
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

fn read(resource: Resource, call: &Call, write: Write) -> Result<UpgradeRequest, Reply> {
    let (view, body) = (resource.view, call.json().unwrap_or_default());
    match (resource.pool, write) {
        (None, _) => request::for_cluster(view, &body["properties"]),
        (Some(pool), Write::Put) => request::for_pool(view, pool, &body["properties"]),
        (Some(pool), Write::UpgradeImage) => Ok(request::for_image(view, pool)),
    }
}

/// The `If-Match` header. An empty one counts as absent, because it sets no precondition.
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
        && let Ok(request) = read(resource, call, write)
    {
        found.extend(request_violations(resource, &request, is_stale(resource, call)));
    }
    found
}

fn put_violations(resource: Option<Resource>, call: &Call, target: Target) -> Vec<Violation> {
    let body = call.json().unwrap_or_default();
    let shape = if target.pool.is_some() { Shape::Pool } else { Shape::Cluster };
    let mut found = put_body::read_only_fields(shape, &body);
    let precondition_problem = match if_match(call) {
        _ if call.header("if-none-match").is_some() => Some("has an If-None-Match header"),
        None => Some("has no If-Match header"),
        Some("*") if resource.and_then(Resource::etag).is_some() => {
            Some("has `If-Match: *` instead of the resource's eTag")
        }
        Some(_) => None,
    };
    found.extend(
        precondition_problem.map(|how| Code::ForbiddenCall.because(format!("the PUT {how}"))),
    );
    // A body with an outdated eTag was built from an earlier state, and AKS refuses it. Comparing
    // it with the current state would report false violations.
    let Some(resource) = resource.filter(|resource| !is_stale(*resource, call)) else {
        return found;
    };
    // A cluster's eTag does not cover its pools, so a client cannot know that a pool changed after
    // its GET. A body that matches the last GET is therefore not a violation.
    let last_read = resource.view.setup.last_read.as_ref().filter(|_| resource.pool.is_none());
    if last_read.is_none_or(|seen| !put_body::altered_fields(shape, seen, &body).is_empty()) {
        found.extend(put_body::altered_fields(shape, &documents::of(resource), &body));
    }
    found.extend(version_violations(resource, &body["properties"]));
    found
}

/// Checks the version fields in the properties of a cluster or a pool.
fn version_violations(resource: Resource, properties: &Value) -> Vec<Violation> {
    let field = if resource.pool.is_some() { "orchestratorVersion" } else { "kubernetesVersion" };
    let (stored, sent) = (resource.asked_version(), properties[field].as_str());
    let mut found = Vec::new();
    if sent == Some("") || (sent.is_none() && stored.is_some()) {
        found.push(Code::InexactVersion.because(format!("the PUT leaves `{field}` empty")));
    }
    if sent != stored.as_deref() && !properties["creationData"].is_null() {
        found.push(Code::ForbiddenField.because(
            "the PUT changes the version but keeps `creationData`, which pins the old image",
        ));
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

fn request_violations(
    resource: Resource,
    request: &UpgradeRequest,
    is_stale: bool,
) -> Vec<Violation> {
    let view = resource.view;
    let (cluster, fleet) = (view.cluster, view.subscription.fleet);
    if !is_stale && request.spellings.iter().any(|(_, spelling)| *spelling == Spelling::Alias) {
        return vec![
            Code::InexactVersion
                .because("the version is an x.y alias, so AKS would choose the patch"),
        ];
    }
    if !is_stale && !fleet.is_busy(cluster) {
        if request.is_needless {
            return vec![
                Code::RepeatedWrite.because("the resource is already in the requested state"),
            ];
        }
        // Resending the current version is how a client recovers a failed resource.
        let is_same = request.change.version() == Some(resource.settled_version());
        if is_same && resource.state() != SUCCEEDED {
            return Vec::new();
        }
    }
    let takes_pools_along = matches!(request.change, Change::WholeCluster { .. });
    let control_plane = request.change.version().filter(|_| resource.pool.is_none());
    let skew = if control_plane.unwrap_or(&cluster.version).is_at_least(1, 28) { 3 } else { 2 };
    let attempt = Attempt {
        cluster,
        change: &request.change,
        effective_version: &cluster.version,
        max_hop: catalogue::max_hop(view),
        max_skew: (!takes_pools_along).then_some(skew),
        is_stale,
    };
    attempt.violations(fleet)
}
