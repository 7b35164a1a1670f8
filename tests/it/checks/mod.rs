//! Readiness checks, against the simulator's API servers. tests/programs has a real one.

mod addons;
mod budgets;
mod kubeconfigs;
mod outside_nodes;
mod plans;
mod power;
mod removed_apis;
mod steps;
mod terminating;

use crate::rig::*;

impl Rig {
    /// Registers the cluster as shop, through an account that has `in_cluster_checks` on.
    async fn add_with_cluster_access(&self, cluster: Value, contents: Value) {
        let account = self.sim.account_with_tokens(text(&cluster["vendor"])).await;
        let account = with(account, json!({"in_cluster_checks": true}));
        self.add_through(account, with(cluster, json!({"kubernetes": contents}))).await;
    }

    async fn fill(&self, contents: Value) {
        self.sim.change("shop", json!({"kubernetes": contents})).await;
    }

    async fn check(&self, code: &str) -> Value {
        check_in(&self.plan(to_1_34()).await, code)
    }
}

async fn open(cluster: Value, contents: Value) -> Rig {
    let rig = Rig::new().await;
    rig.add_with_cluster_access(cluster, contents).await;
    rig
}

fn to_1_34() -> Value {
    json!({"version": "1.34"})
}

fn pinned(pool: &str) -> Value {
    json!({"pinned_workloads": {"postgres": pool}})
}

fn check_in(plan: &Value, code: &str) -> Value {
    let found = plan["checks"].as_array().unwrap().iter().find(|it| it["code"] == code);
    found.unwrap_or_else(|| panic!("no {code} in {plan:#}")).clone()
}

#[track_caller]
fn is(check: &Value, status: &str, fragment: &str) {
    assert_eq!(check["status"], status, "{check}");
    mentions(&check["message"], fragment);
}

fn with_status(plan: &Value, status: &str) -> Vec<String> {
    let checks = plan["checks"].as_array().unwrap().iter().filter(|it| it["status"] == status);
    checks.map(|it| text(&it["code"]).to_owned()).collect()
}
