//! Routes that register, read, edit and forget clusters.

use axum::{Json, extract::State, http::StatusCode};
use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    ApiResult, AppState, Routes, WithEtag, WithLocation,
    body::{Body, BodyWithKey},
    extract::{IfMatch, PathId, Query},
    paging::{Limit, list, paging},
    with_etag, with_location,
};
use crate::{
    app::{self, ClusterEdit, ClusterFilter, NewCluster, refresh::Recreated},
    contract::{
        Cluster, Date, EditCluster, Flag, LabelClusters, Labelled, List, OfferedVersion,
        RegisterCluster, Versions, VouchForCluster,
    },
    domain::{
        self, Caller, ClusterCursor, ClusterOrder, ConditionCode, Drift, ImageRelease, Name,
        Selector, Status, SupportStatus, may, text::printable,
    },
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(register_cluster, list_clusters, label_clusters))
        .routes(routes!(get_cluster, edit_cluster, forget_cluster))
        .routes(routes!(refresh_cluster))
        .routes(routes!(reread_cluster))
        .routes(routes!(vouch_for_cluster))
        .routes(routes!(list_versions))
}

fn view(cluster: domain::Cluster) -> WithEtag<Cluster> {
    with_etag(cluster.revision, cluster.into())
}

/// Register a cluster
///
/// Kratchet first reads the cluster from its vendor.
#[utoipa::path(post, path = "/v1/clusters", tag = "Clusters", request_body = RegisterCluster,
    params(("Idempotency-Key" = Option<String>, Header)),
    responses(
        (status = 201, description = "The cluster, as just read from its vendor.", body = Cluster),
        (status = 409, description = "`name_taken`, or `already_registered` if the cluster is registered under this or any other account."),
    ))]
async fn register_cluster(
    State(app): AppState,
    caller: Caller<may::Administer>,
    BodyWithKey(body, key): BodyWithKey<RegisterCluster>,
) -> ApiResult<WithLocation<WithEtag<Cluster>>> {
    let new = NewCluster {
        name: body.name,
        account: body.account,
        vendor_ref: body.vendor_ref,
        labels: body.labels.unwrap_or_default(),
        desired_version: body.desired_version,
    };
    let cluster = app::clusters::register(&app, &caller, new, key.as_ref()).await?;
    Ok(with_location(StatusCode::CREATED, format!("/v1/clusters/{}", cluster.name), view(cluster)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ClusterQuery {
    #[param(value_type = Option<String>)]
    selector: Option<Selector>,
    drift: Option<Drift>,
    /// Only clusters with this `observed.status`.
    #[param(value_type = Option<String>)]
    status: Option<Status>,
    /// Only clusters that have a condition with this code, such as `half_upgraded`.
    #[param(value_type = Option<String>)]
    condition: Option<ConditionCode>,
    /// Only clusters with this `support.status`, or with `unknown` those that have no `support`.
    support: Option<SupportStatus>,
    /// Only clusters whose version's support ends before this day.
    #[param(value_type = Option<String>, format = Date)]
    support_ends_before: Option<Date>,
    #[param(value_type = Option<bool>)]
    auto_upgrades: Option<Flag>,
    /// Only clusters in which some nodes still run this image type or release. That includes the
    /// old nodes of a half-upgraded pool, and the OS images in `outside_nodes`.
    image: Option<String>,
    /// Only the cluster with this reference at its vendor, in any form that registering accepts.
    vendor_ref: Option<String>,
    /// Only clusters whose name has this in it, in any letter case.
    q: Option<String>,
    /// Only clusters that have, or do not have, anything in `not_understood`.
    #[param(value_type = Option<bool>)]
    not_understood: Option<Flag>,
    /// Only clusters in which some pool, or some node outside the pools, is on an older minor than the
    /// control plane. With `false`, only the others.
    #[param(value_type = Option<bool>)]
    nodes_lag: Option<Flag>,
    /// Only clusters that have this managed add-on, given as `name` or `name@version`.
    addon: Option<String>,
    /// `name` (the default), `days_left` of support, `version`, `status`, `vendor` or `account`. The
    /// lowest comes first. For the reverse, put `-` before it.
    #[param(value_type = Option<String>)]
    sort: Option<ClusterOrder>,
    #[param(value_type = Option<u32>)]
    limit: Option<Limit>,
    #[param(value_type = Option<String>)]
    cursor: Option<ClusterCursor>,
}

/// List clusters
#[utoipa::path(get, path = "/v1/clusters", tag = "Clusters", params(ClusterQuery),
    responses((status = 200, description = "One page of clusters, in the order of `sort`.", body = List<Cluster>)))]
async fn list_clusters(
    State(app): AppState,
    caller: Caller<may::Read>,
    Query(query): Query<ClusterQuery>,
) -> ApiResult<Json<List<Cluster>>> {
    let filter = ClusterFilter {
        selector: query.selector,
        drift: query.drift,
        status: query.status,
        condition: query.condition,
        support: query.support,
        image: query.image.map(|it| match it.parse::<ImageRelease>() {
            Ok(release) => release.to_string(),
            Err(_) => printable(it.trim()),
        }),
        support_ends_before: query.support_ends_before.map(|it| it.0),
        auto_upgrades: query.auto_upgrades.map(|it| it.0),
        vendor_ref: query.vendor_ref.map(|it| printable(&it)),
        name_part: query.q.map(|it| printable(it.trim()).to_lowercase()),
        nodes_lag: query.nodes_lag.map(|it| it.0),
        addon: query.addon.map(|it| match printable(it.trim()).split_once('@') {
            Some((name, version)) => json!({"name": name, "version": version}),
            None => json!({"name": printable(it.trim())}),
        }),
        not_understood: query.not_understood.map(|it| it.0),
    };
    let (order, paging) = (query.sort.unwrap_or_default(), paging(query.limit, query.cursor));
    Ok(list(app::lists::clusters(&app, &caller, &filter, order, paging).await?))
}

/// Read a cluster's record
#[utoipa::path(get, path = "/v1/clusters/{name}", tag = "Clusters", params(("name" = String, Path, example = "shop")),
    responses((status = 200, description = "The cluster, as last read from its vendor.", body = Cluster)))]
async fn get_cluster(
    State(app): AppState,
    caller: Caller<may::Read>,
    PathId(name): PathId<Name>,
) -> ApiResult<WithEtag<Cluster>> {
    Ok(view(app::clusters::find(&app, &caller, &name).await?))
}

/// Edit a cluster's labels or desired version
#[utoipa::path(patch, path = "/v1/clusters/{name}", tag = "Clusters", request_body = EditCluster,
    params(("name" = String, Path, example = "shop"), ("If-Match" = Option<String>, Header)),
    responses((status = 200, description = "The record as it is now.", body = Cluster)))]
async fn edit_cluster(
    State(app): AppState,
    caller: Caller<may::Administer>,
    PathId(name): PathId<Name>,
    IfMatch(revision): IfMatch,
    Body(EditCluster { labels, desired_version }): Body<EditCluster>,
) -> ApiResult<WithEtag<Cluster>> {
    Ok(view(
        app::clusters::edit(
            &app,
            &caller,
            &name,
            ClusterEdit { labels, desired_version },
            revision,
        )
        .await?,
    ))
}

/// Label every cluster that a selector matches
///
/// Either all of them change, or none does.
#[utoipa::path(patch, path = "/v1/clusters", tag = "Clusters", request_body = LabelClusters,
    responses((status = 200, description = "Which clusters changed.", body = Labelled)))]
async fn label_clusters(
    State(app): AppState,
    caller: Caller<may::Administer>,
    Body(LabelClusters { selector, clusters, labels, dry_run }): Body<LabelClusters>,
) -> ApiResult<Json<Labelled>> {
    let done = app::labels::label_clusters(
        &app,
        &caller,
        (&selector, clusters.as_ref().map(|it| &*it.0)),
        &labels,
        dry_run,
    )
    .await?;
    let changed = done.changed.iter().map(Name::to_string).collect();
    Ok(Json(Labelled { matched: done.matched, changed }))
}

/// Forget a cluster
///
/// This removes only Kratchet's record. The cluster itself is untouched, and its upgrades and
/// events are kept.
#[utoipa::path(delete, path = "/v1/clusters/{name}", tag = "Clusters",
    params(("name" = String, Path, example = "shop"), ("If-Match" = Option<String>, Header)),
    responses((status = 204, description = "The record was removed."), (status = 409, description = "`upgrade_in_progress`")))]
async fn forget_cluster(
    State(app): AppState,
    caller: Caller<may::Administer>,
    PathId(name): PathId<Name>,
    IfMatch(revision): IfMatch,
) -> ApiResult<StatusCode> {
    app::clusters::forget(&app, &caller, &name, revision).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Refresh a cluster's record from its vendor
///
/// If the cluster was deleted and recreated, the record switches to the new cluster.
#[utoipa::path(post, path = "/v1/clusters/{name}/refresh", tag = "Clusters", params(("name" = String, Path, example = "shop")),
    responses((status = 200, description = "The cluster, as just read from its vendor.", body = Cluster), (status = 409, description = "`cluster_gone`")))]
async fn refresh_cluster(
    State(app): AppState,
    caller: Caller<may::Operate>,
    PathId(name): PathId<Name>,
) -> ApiResult<WithEtag<Cluster>> {
    Ok(view(app::refresh::refresh_cluster(&app, &caller, &name, Recreated::Accept).await?))
}

/// Read a cluster from its vendor again
///
/// This is like a refresh, but never switches the record to a cluster that was deleted and recreated.
/// The record then gets the status `replaced`.
#[utoipa::path(post, path = "/v1/clusters/{name}/reread", tag = "Clusters", params(("name" = String, Path, example = "shop")),
    responses((status = 200, description = "The cluster's record as it is now.", body = Cluster), (status = 409, description = "`cluster_gone`")))]
async fn reread_cluster(
    State(app): AppState,
    caller: Caller<may::Operate>,
    PathId(name): PathId<Name>,
) -> ApiResult<WithEtag<Cluster>> {
    Ok(view(app::refresh::refresh_cluster(&app, &caller, &name, Recreated::Report).await?))
}

/// Vouch for a cluster's state
///
/// Use this to confirm something that the vendor's API cannot show. If the cluster has the
/// condition `write_unconfirmed` or `awaiting_review`, you confirm that no write is pending at the
/// vendor. Otherwise you confirm that the nodes of a half-upgraded cluster really run the version
/// that the vendor reports, so that plans stop repeating that step. The results of past upgrades do
/// not change.
#[utoipa::path(post, path = "/v1/clusters/{name}/vouch", tag = "Clusters", request_body = VouchForCluster,
    params(("name" = String, Path, example = "shop")),
    responses((status = 200, description = "The record as it is now.", body = Cluster), (status = 409, description = "`upgrade_in_progress`")))]
async fn vouch_for_cluster(
    State(app): AppState,
    caller: Caller<may::Operate>,
    PathId(name): PathId<Name>,
    Body(body): Body<VouchForCluster>,
) -> ApiResult<WithEtag<Cluster>> {
    Ok(view(app::vouching::vouch(&app, &caller, &name, &body.reason).await?))
}

/// List the versions that a cluster can upgrade to
#[utoipa::path(get, path = "/v1/clusters/{name}/versions", tag = "Clusters", params(("name" = String, Path, example = "shop")),
    responses((status = 200, description = "The versions that the vendor currently offers for this cluster.", body = Versions)))]
async fn list_versions(
    State(app): AppState,
    caller: Caller<may::Read>,
    PathId(name): PathId<Name>,
) -> ApiResult<Json<Versions>> {
    let versions = app::clusters::versions(&app, &caller, &name).await?;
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
