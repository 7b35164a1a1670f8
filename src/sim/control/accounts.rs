//! Control routes for each vendor's single account: its credentials and quotas. An account is
//! returned as a request body for Kratchet's `POST /v1/accounts`.

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use serde::Deserialize;
use serde_json::json;

use super::{
    find_vendor,
    request::{Answer, Body, Refusal, done},
};
use crate::sim::world::SharedWorld;

pub async fn show(State(world): State<SharedWorld>, Path(vendor): Path<String>) -> Answer {
    let account = find_vendor(&mut world.lock().vendors, &vendor)?.account();
    let credentials = tokio::task::spawn_blocking(account.credentials)
        .await
        .unwrap_or_else(|panic| Err(panic.into()))
        .map_err(|error| Refusal(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")))?;
    Ok(Json(json!({
        "name": format!("sim-{vendor}"),
        "vendor": vendor,
        "settings": account.settings,
        "credentials": credentials,
        "base_url": account.base_url,
    })))
}

pub async fn workload_identities(
    State(world): State<SharedWorld>,
    Path(vendor): Path<String>,
) -> Answer {
    Ok(Json(json!(find_vendor(&mut world.lock().vendors, &vendor)?.workload_identities())))
}

pub async fn rotate(world: State<SharedWorld>, vendor: Path<String>) -> Answer {
    find_vendor(&mut world.lock().vendors, &vendor)?.rotate_credentials();
    show(world, vendor).await
}

pub async fn expire(State(world): State<SharedWorld>, Path(vendor): Path<String>) -> Answer {
    find_vendor(&mut world.lock().vendors, &vendor)?.expire_tokens();
    done()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quotas {
    enforced: bool,
}

pub async fn set_quotas(State(world): State<SharedWorld>, Body(quotas): Body<Quotas>) -> Answer {
    world.lock().vendors.iter_mut().for_each(|vendor| vendor.set_quotas(quotas.enforced));
    done()
}
