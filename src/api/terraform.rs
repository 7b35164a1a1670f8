//! The route that tells which values to pin in a cluster's Terraform configuration.

use axum::{Json, extract::State};
use utoipa_axum::routes;

use super::{ApiResult, AppState, Routes, extract::PathId};
use crate::{
    app::{self, Error},
    contract::{Pin, TerraformPins},
    domain::{Caller, Name, Status, may},
    vendors::{self, terraform::Pinned},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_terraform_pins))
}

/// Read what Terraform should pin
///
/// The values come from the cluster's stored record. Refresh the cluster first if someone else may
/// have just changed it.
#[utoipa::path(get, path = "/v1/clusters/{name}/terraform", tag = "Clusters", params(("name" = String, Path, example = "shop")),
    responses((status = 200, description = "The attributes and values, as the vendor's Terraform provider spells them.", body = TerraformPins)))]
async fn get_terraform_pins(
    State(app): AppState,
    caller: Caller<may::Read>,
    PathId(name): PathId<Name>,
) -> ApiResult<Json<TerraformPins>> {
    let cluster = app::clusters::find(&app, &caller, &name).await?;
    let provider = vendors::profile(&cluster.vendor).ok_or(Error::NotFound("vendor"))?.terraform;
    let unsafe_because = match (cluster.live_upgrade, cluster.status()) {
        (Some(upgrade), _) => Some(format!("The upgrade {upgrade} is live.")),
        // A half-upgraded pool reports the new version. Pinning that would permanently hide the
        // nodes that still run the old one.
        (None, _) if !cluster.conditions.is_empty() => Some(cluster.conditions[0].message.clone()),
        (None, Status::Ready | Status::Failed | Status::Stopped) => None,
        (None, status) => Some(format!(
            "The cluster was {status} when last read, so these values may be out of date."
        )),
    };
    let pin = |Pinned { resource, node_pool, attribute, value }| Pin {
        resource: resource.to_owned(),
        node_pool,
        attribute: attribute.to_owned(),
        value,
    };
    Ok(Json(TerraformPins {
        safe_to_apply: unsafe_because.is_none(),
        unsafe_because,
        observed_at: cluster.observed_at,
        pins: provider.pins(&cluster.observed).into_iter().map(pin).collect(),
        stale_pin: provider.stale_pin.to_owned(),
    }))
}
