//! What is particular to each vendor. What they share is in `contract`.

mod aks;
mod eks;
mod gke;
mod ovh;
mod tokens;
mod volcengine;
mod vultr;

use crate::rig::*;

/// The pools that a fresh read of shop shows with a roll that failed.
async fn pools_with_a_failed_roll(rig: &Rig) -> Vec<String> {
    rig.api.post("/v1/clusters/shop/refresh", json!({})).await.is(200);
    let names = "select pool->>'name' from clusters, jsonb_array_elements(observed->'pools') pool
                 where pool->>'roll_failed' = 'true'";
    sqlx::query_scalar(names).fetch_all(&rig.db).await.unwrap()
}
