//! The parts of the OpenAPI document that no one handler owns.

use utoipa::{
    OpenApi as _,
    openapi::{
        Array, Content, Object, OpenApi, Ref, RefOr, ResponseBuilder, Schema, Type,
        header::HeaderBuilder,
        path::Operation,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};

use crate::{
    contract::Problem,
    domain::{CheckStatus, DeliveryState, Drift, MemberState, State},
};

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "Kratchet",
        description = "Upgrades managed Kubernetes clusters in place. Add an account, register a cluster, \
                       plan, then start an upgrade and wait for it. An upgrade cannot be undone.",
    ),
    components(schemas(Problem, CheckStatus, DeliveryState, Drift, MemberState, State)),
    security(("token" = [])),
    tags(
        (name = "Upgrades", description = "Plan, start and steer upgrades."),
        (name = "Rollouts", description = "One upgrade for many clusters, stage by stage."),
        (name = "Calendars", description = "Rules that are checked before every step, of work that is already queued too."),
        (name = "Policies", description = "Rollouts that start by the clock."),
        (name = "Clusters", description = "Records of clusters. Nothing here changes a cluster at its vendor."),
        (name = "Accounts", description = "Ways into vendors."),
        (name = "Events", description = "The audit trail."),
        (name = "Webhooks", description = "Events, posted to you."),
        (name = "Tokens", description = "Access to this API."),
        (name = "Health", description = "Open without a token."),
    )
)]
struct Base;

pub fn base() -> OpenApi {
    Base::openapi()
}

/// Describes the parameters that many routes take, and the errors that any route may give.
pub fn add_shared_parts(document: &mut OpenApi) {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("token", bearer);
    for (name, schema) in &mut components.schemas {
        refer_to_items(name, schema);
    }
    for item in document.paths.paths.values_mut() {
        let operations =
            [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete];
        for operation in operations.into_iter().flatten() {
            describe_parameters(operation);
            describe_problems(operation);
            describe_headers(operation);
        }
    }
}

/// utoipa copies an item's schema into its list's, which gives generated clients two types for it.
fn refer_to_items(name: &str, schema: &mut RefOr<Schema>) {
    if let (Some(item), RefOr::T(Schema::Object(list))) = (name.strip_prefix("List_"), schema) {
        list.properties.insert("items".to_owned(), Array::new(Ref::from_schema_name(item)).into());
    }
}

fn describe_parameters(operation: &mut Operation) {
    for parameter in operation.parameters.iter_mut().flatten() {
        let RefOr::T(parameter) = parameter else {
            continue;
        };
        let description = match parameter.name.as_str() {
            "limit" => "Items on a page: 100 by default, and 1000 at most.",
            "cursor" => "The `next_cursor` of the page before.",
            "selector" => "A Kubernetes label selector, such as `env=prod,vendor in (gke)`.",
            "If-Match" => "An `ETag` of the resource. If it has changed since, the answer is 412.",
            "Idempotency-Key" => {
                "For 30 days, the same key and body answer with what the first request made."
            }
            _ => continue,
        };
        parameter.description.get_or_insert(description.to_owned());
    }
}

fn describe_problems(operation: &mut Operation) {
    let responses = &mut operation.responses.responses;
    let anything_else = ResponseBuilder::new().description("A problem; `code` says which.");
    responses.insert("default".to_owned(), anything_else.into());
    for (_, response) in responses.iter_mut().filter(|(status, _)| !status.starts_with('2')) {
        if let RefOr::T(response) = response {
            let problem = Content::new(Some(Ref::from_schema_name("Problem")));
            response.content.insert("application/problem+json".to_owned(), problem.into());
        }
    }
}

fn describe_headers(operation: &mut Operation) {
    for (status, response) in &mut operation.responses.responses {
        let RefOr::T(response) = response else {
            continue;
        };
        let body = serde_json::to_string(&response.content).unwrap_or_default();
        let editable = [
            "Account",
            "Cluster",
            "Freeze",
            "Policy",
            "Protection",
            "VersionBlock",
            "Webhook",
            "Window",
        ];
        let is_tagged = editable.iter().any(|it| body.contains(&format!("schemas/{it}\"")));
        let is_any = |statuses: [&str; 2]| statuses.contains(&status.as_str());
        let headers = [
            (true, "X-Request-Id", "Names this request in the logs."),
            (is_tagged, "ETag", "For `If-Match`."),
            (is_any(["201", "202"]), "Location", "Where to read what was made."),
            (is_any(["401", "default"]), "WWW-Authenticate", "`Bearer`, with a 401."),
            (
                is_any(["502", "503"]) || status == "default",
                "Retry-After",
                "Seconds to wait, where that is known.",
            ),
        ];
        for (_, name, about) in headers.into_iter().filter(|it| it.0) {
            let header = HeaderBuilder::new()
                .schema(Some(Object::with_type(Type::String)))
                .description(Some(about));
            response.headers.insert(name.to_owned(), header.build().into());
        }
    }
}
