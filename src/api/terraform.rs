use axum::{Json, extract::State};
use utoipa_axum::routes;

use super::{Answer, AppState, Routes, extract::Named};
use crate::{
    app::Error,
    contract::{Pin, TerraformPins},
    domain::{Caller, Name, Status, may},
    vendors::{self, terraform::Pinned},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_terraform_pins))
}

/// Read what Terraform should pin
///
/// From the cluster's record. Refresh it first if someone else may just have changed the cluster.
#[utoipa::path(get, path = "/v1/clusters/{name}/terraform", tag = "Clusters", params(("name" = String, Path, example = "shop")),
    responses((status = 200, description = "In the spelling of the vendor's provider.", body = TerraformPins)))]
async fn get_terraform_pins(
    State(app): AppState,
    caller: Caller<may::Read>,
    Named(name): Named<Name>,
) -> Answer<Json<TerraformPins>> {
    let cluster = app.cluster(&caller, &name).await?;
    let provider = vendors::profile(&cluster.vendor).ok_or(Error::NotFound("vendor"))?.terraform;
    let unsafe_because = match (cluster.live_upgrade, cluster.status()) {
        (Some(upgrade), _) => Some(format!("The upgrade {upgrade} is live.")),
        // Pinning the version that a half-upgraded pool shows would hide its old nodes for good.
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
