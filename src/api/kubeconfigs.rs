//! Routes that manage the kubeconfig that a user supplies for a cluster's in-cluster checks.

use axum::{Json, extract::State, http::StatusCode};
use utoipa_axum::routes;

use super::{ApiResult, AppState, Routes, body::Body, extract::PathId};
use crate::{
    app::{self, KubeconfigSummary},
    contract::{Kubeconfig, PutKubeconfig},
    domain::{Caller, Name, may},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(put_kubeconfig, get_kubeconfig, delete_kubeconfig))
}

fn view(KubeconfigSummary { server, updated_at }: KubeconfigSummary) -> Json<Kubeconfig> {
    Json(Kubeconfig { server, updated_at })
}

/// Give a cluster a kubeconfig
///
/// If the account has `in_cluster_checks`, the checks use this kubeconfig instead of the cluster
/// access that the vendor provides. Kratchet tests it against the API server, stores it encrypted
/// and never returns it. Kratchet runs no command and reads no file that the kubeconfig names.
#[utoipa::path(put, path = "/v1/clusters/{name}/kubeconfig", tag = "Clusters", request_body = PutKubeconfig,
    params(("name" = String, Path, example = "shop")),
    responses((status = 200, description = "Stored.", body = Kubeconfig)))]
async fn put_kubeconfig(
    State(app): AppState,
    caller: Caller<may::Administer>,
    PathId(name): PathId<Name>,
    Body(body): Body<PutKubeconfig>,
) -> ApiResult<Json<Kubeconfig>> {
    Ok(view(app::kubeconfigs::put(&app, &caller, &name, body.kubeconfig).await?))
}

/// See which server a cluster's kubeconfig names
#[utoipa::path(get, path = "/v1/clusters/{name}/kubeconfig", tag = "Clusters", params(("name" = String, Path, example = "shop")),
    responses((status = 200, description = "The API server's address, without the credentials.", body = Kubeconfig)))]
async fn get_kubeconfig(
    State(app): AppState,
    caller: Caller<may::Administer>,
    PathId(name): PathId<Name>,
) -> ApiResult<Json<Kubeconfig>> {
    Ok(view(app::kubeconfigs::find(&app, &caller, &name).await?))
}

/// Delete a cluster's kubeconfig
#[utoipa::path(delete, path = "/v1/clusters/{name}/kubeconfig", tag = "Clusters", params(("name" = String, Path, example = "shop")),
    responses((status = 204, description = "Deleted.")))]
async fn delete_kubeconfig(
    State(app): AppState,
    caller: Caller<may::Administer>,
    PathId(name): PathId<Name>,
) -> ApiResult<StatusCode> {
    app::kubeconfigs::delete(&app, &caller, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}
