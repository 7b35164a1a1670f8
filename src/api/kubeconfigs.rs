use axum::{Json, extract::State, http::StatusCode};
use utoipa_axum::routes;

use super::{Answer, AppState, Routes, body::Body, extract::Named};
use crate::{
    app::KubeconfigSummary,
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
/// Checks then use it in place of the vendor's way in, if the account has `in_cluster_checks`. It
/// is tried first, stored encrypted and never returned. No command in it is run, and no file is read.
#[utoipa::path(put, path = "/v1/clusters/{name}/kubeconfig", tag = "Clusters", request_body = PutKubeconfig,
    params(("name" = String, Path, example = "shop")),
    responses((status = 200, description = "Stored.", body = Kubeconfig)))]
async fn put_kubeconfig(
    State(app): AppState,
    caller: Caller<may::Administer>,
    Named(name): Named<Name>,
    Body(body): Body<PutKubeconfig>,
) -> Answer<Json<Kubeconfig>> {
    Ok(view(app.put_kubeconfig(&caller, &name, body.kubeconfig).await?))
}

/// See which server a cluster's kubeconfig names
#[utoipa::path(get, path = "/v1/clusters/{name}/kubeconfig", tag = "Clusters", params(("name" = String, Path, example = "shop")),
    responses((status = 200, description = "Without its credentials.", body = Kubeconfig)))]
async fn get_kubeconfig(
    State(app): AppState,
    caller: Caller<may::Administer>,
    Named(name): Named<Name>,
) -> Answer<Json<Kubeconfig>> {
    Ok(view(app.kubeconfig(&caller, &name).await?))
}

/// Delete a cluster's kubeconfig
#[utoipa::path(delete, path = "/v1/clusters/{name}/kubeconfig", tag = "Clusters", params(("name" = String, Path, example = "shop")),
    responses((status = 204, description = "Deleted.")))]
async fn delete_kubeconfig(
    State(app): AppState,
    caller: Caller<may::Administer>,
    Named(name): Named<Name>,
) -> Answer<StatusCode> {
    app.delete_kubeconfig(&caller, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}
