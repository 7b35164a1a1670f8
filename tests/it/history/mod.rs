//! What an upgrade learns about a cluster is kept after the upgrade ends, and a database that has
//! lost records is not trusted. These tests run pass by pass, on a clock that the test moves.

mod given_up;
mod half_upgraded;
mod restores;
mod stale_reads;

use futures_util::future::join_all;

use crate::{
    contract::{ALL, Subject},
    proof::stepper::Stepper,
    rig::*,
};

/// More seconds than the settle time.
const SETTLED: u64 = 200;

async fn rig_of(vendor: &Subject) -> Stepper {
    let rig = Stepper::new().await;
    rig.add((vendor.cluster)()).await;
    rig
}

async fn on_each<'a>(
    vendors: impl IntoIterator<Item = &'a Subject>,
    test: impl AsyncFn(&Subject, &Stepper),
) {
    let run = async |vendor| Box::pin(test(vendor, &rig_of(vendor).await)).await;
    join_all(vendors.into_iter().map(run)).await;
}

impl Stepper {
    async fn after(&self, seconds: u64) {
        self.wait(seconds).await;
        self.catch_up().await;
    }

    async fn refresh(&self) -> Value {
        self.api.post("/v1/clusters/shop/refresh", json!({})).await.is(200)
    }

    async fn vouch(&self) -> Value {
        self.api.post("/v1/clusters/shop/vouch", json!({"reason": "Checked"})).await.is(200)
    }

    async fn conditions(&self) -> Vec<String> {
        column(&self.shop().await["conditions"], "code")
    }

    async fn listed(&self, query: &str) -> Vec<String> {
        column(&self.api.get(&format!("/v1/clusters?{query}")).await.is(200)["items"], "name")
    }

    /// How many writes shop has received. Also asserts that the ledger has no violation.
    async fn sent(&self) -> usize {
        self.sim.writes("shop").await.len()
    }

    /// Deletes shop from Kratchet, and registers it again.
    async fn register_again(&self) -> Value {
        let old = self.shop().await;
        self.api.delete("/v1/clusters/shop").await.is(204);
        let new =
            json!({"name": "shop", "account": old["account"], "vendor_ref": old["vendor_ref"]});
        self.api.post("/v1/clusters", new).await.is(201)
    }

    /// Makes the last roll of a hop to 1.34 fail half way, whichever upgrade sends it. Returns the
    /// name of its pool, if it has one.
    async fn fail_the_last_roll(&self) -> Value {
        let plan = self.plan(json!({"version": "1.34"})).await;
        let pool = &plan["steps"].as_array().unwrap().last().unwrap()["node_pool"];
        let fault = json!({"on": "operation", "node_pool": pool, "effect": {"kind": "fail"}});
        self.sim.act("/faults", fault).await;
        pool.clone()
    }
}

/// The state, with the code that explains it.
async fn state_and_code(upgrade: &Upgrade) -> String {
    let now = upgrade.now().await;
    let code = now["wait"]["code"].as_str().or(now["error"]["code"].as_str());
    format!("{} {}", text(&now["state"]), code.unwrap_or_default()).trim().to_owned()
}

fn rollout() -> Value {
    json!({"name": "q1", "selector": "*", "upgrade": {"version": "1.34"}, "stages": [{"name": "all"}]})
}
