use axum::{Json, extract::State, http::StatusCode};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Answer, AppState, Located, Routes, Tagged,
    body::{Body, Creating},
    extract::{IfMatch, Named, Query},
    located,
    paging::{Limit, list, paging},
    tagged,
};
use crate::{
    app::{ClusterEdit, ClusterFilter, NewCluster},
    contract::{
        Cluster, Date, EditCluster, Flag, List, OfferedVersion, RegisterCluster, Versions,
        VouchForCluster,
    },
    domain::{self, Caller, ConditionCode, Drift, Name, Selector, Status, may, text::printable},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(register_cluster, list_clusters))
        .routes(routes!(get_cluster, edit_cluster, forget_cluster))
        .routes(routes!(refresh_cluster))
        .routes(routes!(vouch_for_cluster))
        .routes(routes!(list_versions))
}

fn view(cluster: domain::Cluster) -> Tagged<Cluster> {
    tagged(cluster.revision, cluster.into())
}

/// Register a cluster
///
/// The cluster is read at the vendor first.
#[utoipa::path(post, path = "/v1/clusters", tag = "Clusters", request_body = RegisterCluster,
    params(("Idempotency-Key" = Option<String>, Header)),
    responses(
        (status = 201, description = "The cluster, as it was read.", body = Cluster),
        (status = 409, description = "`name_taken`, or `already_registered` through any account."),
    ))]
async fn register_cluster(
    State(app): AppState,
    caller: Caller<may::Administer>,
    Creating(body, key): Creating<RegisterCluster>,
) -> Answer<Located<Tagged<Cluster>>> {
    let new = NewCluster {
        name: body.name,
        account: body.account,
        vendor_ref: body.vendor_ref,
        labels: body.labels.unwrap_or_default(),
        desired_version: body.desired_version,
    };
    let cluster = app.register_cluster(&caller, new, key.as_ref()).await?;
    Ok(located(StatusCode::CREATED, format!("/v1/clusters/{}", cluster.name), view(cluster)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ClusterQuery {
    #[param(value_type = Option<String>)]
    selector: Option<Selector>,
    drift: Option<Drift>,
    /// As in `observed.status`.
    #[param(value_type = Option<String>)]
    status: Option<Status>,
    /// The code of one of its `conditions`, such as `half_upgraded`.
    #[param(value_type = Option<String>)]
    condition: Option<ConditionCode>,
    /// Only those whose support ends before this day.
    #[param(value_type = Option<String>, format = Date)]
    support_ends_before: Option<Date>,
    #[param(value_type = Option<bool>)]
    auto_upgrades: Option<Flag>,
    /// Only the cluster that this names, in any form that registering takes.
    vendor_ref: Option<String>,
    #[param(value_type = Option<u32>)]
    limit: Option<Limit>,
    #[param(value_type = Option<String>)]
    cursor: Option<Name>,
}

/// List clusters
#[utoipa::path(get, path = "/v1/clusters", tag = "Clusters", params(ClusterQuery),
    responses((status = 200, description = "By name.", body = List<Cluster>)))]
async fn list_clusters(
    State(app): AppState,
    caller: Caller<may::Read>,
    Query(query): Query<ClusterQuery>,
) -> Answer<Json<List<Cluster>>> {
    let filter = ClusterFilter {
        selector: query.selector,
        drift: query.drift,
        status: query.status,
        condition: query.condition,
        support_ends_before: query.support_ends_before.map(|it| it.0),
        auto_upgrades: query.auto_upgrades.map(|it| it.0),
        vendor_ref: query.vendor_ref.map(|it| printable(&it)),
    };
    Ok(list(app.list_clusters(&caller, &filter, paging(query.limit, query.cursor)).await?))
}

/// Read a cluster's record
#[utoipa::path(get, path = "/v1/clusters/{name}", tag = "Clusters", params(("name" = String, Path, example = "shop")),
    responses((status = 200, description = "The cluster, as it was last read.", body = Cluster)))]
async fn get_cluster(
    State(app): AppState,
    caller: Caller<may::Read>,
    Named(name): Named<Name>,
) -> Answer<Tagged<Cluster>> {
    Ok(view(app.cluster(&caller, &name).await?))
}

/// Edit a cluster's labels or desired version
#[utoipa::path(patch, path = "/v1/clusters/{name}", tag = "Clusters", request_body = EditCluster,
    params(("name" = String, Path, example = "shop"), ("If-Match" = Option<String>, Header)),
    responses((status = 200, description = "The record as it is now.", body = Cluster)))]
async fn edit_cluster(
    State(app): AppState,
    caller: Caller<may::Administer>,
    Named(name): Named<Name>,
    IfMatch(revision): IfMatch,
    Body(EditCluster { labels, desired_version }): Body<EditCluster>,
) -> Answer<Tagged<Cluster>> {
    Ok(view(
        app.edit_cluster(&caller, &name, ClusterEdit { labels, desired_version }, revision).await?,
    ))
}

/// Forget a cluster
///
/// Only the record goes. The cluster is untouched, and its upgrades and events stay.
#[utoipa::path(delete, path = "/v1/clusters/{name}", tag = "Clusters",
    params(("name" = String, Path, example = "shop"), ("If-Match" = Option<String>, Header)),
    responses((status = 204, description = "Forgotten."), (status = 409, description = "`upgrade_in_progress`")))]
async fn forget_cluster(
    State(app): AppState,
    caller: Caller<may::Administer>,
    Named(name): Named<Name>,
    IfMatch(revision): IfMatch,
) -> Answer<StatusCode> {
    app.forget_cluster(&caller, &name, revision).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Read a cluster at the vendor now
///
/// If the cluster was deleted and made again, the record accepts the new one.
#[utoipa::path(post, path = "/v1/clusters/{name}/refresh", tag = "Clusters", params(("name" = String, Path, example = "shop")),
    responses((status = 200, description = "The cluster, as it was read.", body = Cluster), (status = 409, description = "`cluster_gone`")))]
async fn refresh_cluster(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Named(name): Named<Name>,
) -> Answer<Tagged<Cluster>> {
    Ok(view(app.refresh_cluster(&caller, &name).await?))
}

/// Vouch for what a cluster's vendor cannot show
///
/// With the condition `write_unconfirmed` or `awaiting_review`, this says that no write is pending
/// at the vendor. Otherwise it says that a half-upgraded cluster's nodes really run the version that
/// is shown, so that plans stop repeating the step. No upgrade's result changes.
#[utoipa::path(post, path = "/v1/clusters/{name}/vouch", tag = "Clusters", request_body = VouchForCluster,
    params(("name" = String, Path, example = "shop")),
    responses((status = 200, description = "The record as it is now.", body = Cluster), (status = 409, description = "`upgrade_in_progress`")))]
async fn vouch_for_cluster(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Named(name): Named<Name>,
    Body(body): Body<VouchForCluster>,
) -> Answer<Tagged<Cluster>> {
    Ok(view(app.vouch_for_cluster(&caller, &name, &body.reason).await?))
}

/// List what a cluster can move to
#[utoipa::path(get, path = "/v1/clusters/{name}/versions", tag = "Clusters", params(("name" = String, Path, example = "shop")),
    responses((status = 200, description = "What the vendor offers it now.", body = Versions)))]
async fn list_versions(
    State(app): AppState,
    caller: Caller<may::Read>,
    Named(name): Named<Name>,
) -> Answer<Json<Versions>> {
    let versions = app.versions(&caller, &name).await?;
    let text = |version: Option<domain::Version>| version.map(|it| it.to_string());
    let offered = versions
        .offered
        .into_iter()
        .map(|offer| OfferedVersion { version: offer.version.to_string(), preview: offer.preview });
    Ok(Json(Versions {
        current: text(versions.current),
        latest_patch: text(versions.latest_patch),
        next_minor: text(versions.next_minor),
        latest: text(versions.latest),
        image_types: versions.images,
        items: offered.collect(),
        next_cursor: None,
    }))
}
