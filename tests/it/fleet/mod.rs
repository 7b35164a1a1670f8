//! Inventory, calendars, rollouts and policies. Most of these run pass by pass on a clock that moves
//! only when told to, so that "nothing starts" is a fact and not a matter of waiting long enough.

mod approvals;
mod bad_input;
mod calendars;
mod campaign;
mod forecast;
mod gates;
mod halts;
mod images;
mod inventory;
mod labels;
mod large;
mod operator_actions;
mod overlaps;
mod pins;
mod policies;
mod rollbacks;
mod rollouts;
mod stored_plans;
mod support;
mod waivers;

use chrono::{DateTime, Utc};

use crate::{proof::stepper::Stepper, rig::*};

/// A GKE cluster with one pool, so two steps from 1.34.
fn cluster(name: &str, labels: Value) -> Value {
    with(gke(), json!({"name": name, "labels": labels, "node_pools": [{"name": "web"}]}))
}

/// A rig with the named clusters. Each one's `env` label is its name up to the dash.
async fn fleet(names: &str) -> Stepper {
    with_clusters(Stepper::new().await, names).await
}

/// Like `fleet`, for a test that names dates. Its clock starts before all of them, so that it never
/// goes back. It is therefore behind the simulator's, by which nodes and operations are dated.
async fn dated_fleet(names: &str) -> Stepper {
    let rig = Stepper::new().await;
    rig.set_clock("2027-01-01T00:00:00Z").await;
    with_clusters(rig, names).await
}

async fn with_clusters(rig: Stepper, names: &str) -> Stepper {
    for name in names.split_whitespace() {
        rig.add(cluster(name, json!({"env": name.split('-').next()}))).await;
    }
    rig
}

fn order(stages: Value) -> Value {
    json!({"name": "q1", "selector": "*", "upgrade": {"version": "1.34"}, "stages": stages})
}

/// The stages dev and prod, each with some settings of its own.
fn two_stages(dev: Value, prod: Value) -> Value {
    order(json!([
        with(json!({"name": "dev", "selector": "env=dev"}), dev),
        with(json!({"name": "prod", "selector": "env=prod"}), prod),
    ]))
}

fn time(value: &Value) -> DateTime<Utc> {
    text(value).parse().unwrap()
}

/// The state of an upgrade or a rollout, with the code that explains it.
async fn state_and_code(of: &Rollout) -> String {
    let now = of.now().await;
    let code = now["wait"]["code"].as_str().or(now["error"]["code"].as_str());
    format!("{} {}", text(&now["state"]), code.unwrap_or_default()).trim().to_owned()
}

/// Each member's state, in order of name.
async fn states(rollout: &Rollout) -> String {
    column(&rollout.read("members").await["items"], "state").join(" ")
}

async fn member(rollout: &Rollout, cluster: &str) -> Value {
    let members = rollout.read("members").await;
    members["items"].as_array().unwrap().iter().find(|it| it["cluster"] == cluster).unwrap().clone()
}

async fn upgrade_of(rollout: &Rollout, cluster: &str) -> Upgrade {
    Upgrade {
        api: rollout.api.clone(),
        id: text(&member(rollout, cluster).await["upgrade"]).to_owned(),
    }
}

impl Rig {
    pub async fn roll_out(&self, order: Value) -> Rollout {
        Rollout::accepted(&self.api, self.api.post("/v1/rollouts", order).await)
    }

    async fn put(&self, path: &str, rule: Value) -> Value {
        self.api.put(&format!("/v1/{path}"), rule).await.is(200)
    }

    async fn freeze(&self, selector: &str) {
        self.put("freezes/incident", json!({"selector": selector, "reason": "INC-7"})).await;
    }

    async fn thaw(&self) {
        self.api.delete("/v1/freezes/incident").await.is(204);
    }

    async fn approver(&self) -> Http {
        self.token(json!({"name": "change-board", "roles": ["approver"]})).await
    }

    async fn fail_once(&self, cluster: &str) {
        let effect = json!({"kind": "fail", "message": "Cannot evict pod"});
        self.sim
            .act("/faults", json!({"on": "operation", "cluster": cluster, "effect": effect}))
            .await;
    }

    /// How many writes the vendors have received, across all clusters.
    async fn writes(&self) -> usize {
        let ledger = self.sim.http.get("/_sim/ledger").await.ok();
        assert_eq!(ledger["violations"], json!([]));
        ledger["writes"].as_array().unwrap().len()
    }

    async fn event_types(&self, query: &str) -> Vec<String> {
        column(
            &self.api.get(&format!("/v1/events?limit=1000&{query}")).await.is(200)["items"],
            "type",
        )
    }
}

impl Stepper {
    async fn set_clock(&self, time: &str) {
        self.change_clock(&format!("'{time}'::timestamptz - pg_catalog.now()")).await;
    }
}
