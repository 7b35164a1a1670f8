//! Upgrades in every state and on every vendor, and a fleet. A stored release needs the simulator
//! in the state that it had at recording, so each test plays this again. Add clusters to it, but do
//! not change the existing ones.

use std::collections::BTreeMap;

use kratchet::engine::Boundary;

use crate::{contract::ALL, proof::stepper::Stepper, rig::*};

pub const TAKEN_BACK: &str = "taken-back";

impl Stepper {
    async fn begin(&self, name: &str, cluster: Value, request: Value) -> Upgrade {
        let own = json!({"name": name, "node_pools": [{"name": "web"}], "labels": {"env": "prod"}});
        self.add(with(cluster, own)).await;
        // Only the new upgrade's job is due.
        self.sql("update jobs set due_at = null").await;
        self.start_on(name, with(json!({"version": "1.34", "reason": "Recorded"}), request)).await
    }

    async fn until(&self, cluster: &str, upgrade: &Upgrade, state: &str) {
        let look = async || {
            self.sim.act("/advance", json!({"cluster": cluster})).await;
            self.wait(61).await;
            self.whole_pass().await;
            upgrade.now().await
        };
        eventually(look, |it| it["state"] == state).await;
    }

    /// Every kind of rule, and a rollout whose first stage is done and whose second needs approval.
    async fn begin_fleet(&self) {
        for env in ["canary", "late"] {
            let own = json!({"name": env, "node_pools": [{"name": "web"}], "labels": {"env": env}});
            self.add(with(gke(), own)).await;
        }
        let order = |selector| json!({"selector": selector, "upgrade": {"version": "1.34"}});
        let rules = [
            (
                "windows",
                json!({"selector": "env=late", "start": "00:00", "end": "24:00", "time_zone": "Asia/Tokyo"}),
            ),
            ("freezes", json!({"selector": "env=none", "reason": "Recorded"})),
            (
                "webhooks",
                json!({"url": format!("{}/portal", self.sim.http.origin), "types": ["token.*"]}),
            ),
            ("protections", json!({"selector": "env=late"})),
            ("version-blocks", json!({"version": "1.35.1", "reason": "Recorded"})),
            (
                "policies",
                json!({"schedule": "0 0 29 2 *", "time_zone": "UTC", "rollout": order("env=canary")}),
            ),
        ];
        for (kind, rule) in rules {
            self.api.put(&format!("/v1/{kind}/recorded"), rule).await.is(200);
        }
        let stages =
            json!([{"name": "canary", "selector": "env=canary", "soak": "1s"}, {"name": "late"}]);
        let order = with(order("env in (canary,late)"), json!({"name": "q1", "stages": stages}));
        let rollout = Rollout::accepted(&self.api, self.api.post("/v1/rollouts", order).await);
        let look = async || {
            self.sim.act("/advance", json!({"cluster": "canary"})).await;
            self.wait(15).await;
            self.whole_pass().await;
            rollout.now().await
        };
        eventually(look, |it| it["wait"]["code"] == "approval_required").await;
    }

    /// A chat webhook, a finished rollback, and a roll that runs at a borrowed pace.
    async fn begin_pace_and_rollback(&self) {
        let url = format!("{}/chat", self.sim.http.origin);
        let chat = json!({"url": url, "format": "slack", "types": ["policy.*"]});
        self.api.put("/v1/webhooks/chat", chat).await.is(200);

        self.allow_rollback("gke", true).await;
        let upgrade = self.begin(TAKEN_BACK, steerable(gke()), json!({})).await;
        self.until(TAKEN_BACK, &upgrade, "succeeded").await;
        self.until(TAKEN_BACK, &upgrade.roll_back().await, "succeeded").await;

        let pace = json!({"pace": {"max_unavailable": "50%"}});
        let paced = self.begin("paced", steerable(eks()), pace).await;
        let look = async || {
            self.sim.act("/advance", json!({"cluster": "paced"})).await;
            self.wait(61).await;
            self.whole_pass().await;
            paced.now().await
        };
        eventually(look, |it| it["steps"][2]["state"] == "running").await;
    }
}

pub async fn play() -> Stepper {
    let (rig, plain) = (Stepper::new().await, || json!({}));
    // So that nothing is recorded in the future.
    rig.sql("update clock set ahead = '-1 day'").await;
    rig.begin_fleet().await;
    rig.until("succeeded", &rig.begin("succeeded", gke(), plain()).await, "succeeded").await;
    rig.begin_pace_and_rollback().await;
    rig.sim
        .act("/faults", json!({"on": "operation", "node_pool": "web", "effect": {"kind": "fail"}}))
        .await;
    rig.until("failed", &rig.begin("failed", eks(), plain()).await, "failed").await;
    rig.begin("cancelled", aks(), plain()).await.act("cancel").await.is(200);
    rig.sim.fault("write", json!({"kind": "drop"})).await;
    rig.until("unconfirmed", &rig.begin("unconfirmed", vultr(), plain()).await, "needs_attention")
        .await;
    rig.begin("paused", ovh(), plain()).await.act("pause").await.is(200);
    let throttled = rig.begin("waiting", gke(), json!({"image": "Ubuntu"})).await;
    rig.sim.fault("write", json!({"kind": "status", "status": 429})).await;
    rig.until("waiting", &throttled, "waiting").await;

    for vendor in ALL {
        rig.begin(&format!("{}-running", vendor.vendor()), (vendor.cluster)(), plain()).await;
        rig.whole_pass().await;
        rig.whole_pass().await;
        rig.begin(&format!("{}-unanswered", vendor.vendor()), (vendor.cluster)(), plain()).await;
        rig.pass(Some(Boundary::AfterSending), std::future::pending()).await.unwrap().kill().await;
    }
    rig.begin("queued", volcengine(), plain()).await;
    rig.sql("update jobs set due_at = now()").await;
    rig
}

/// The ids that this simulator generated, keyed by what each one identifies.
pub async fn handles(rig: &Rig) -> BTreeMap<String, String> {
    let handles = "
        select c.name || ' ' || what, handle
        from clusters c left join upgrades u on u.cluster_id = c.id
            left join intents i on upgrade_id = u.id and settlement is null,
            lateral (values ('identity', identity), ('reference', vendor_ref),
                            ('operation', answer #>> '{accepted,operation}'),
                            ('address', answer #>> '{accepted,address}')) as handles (what, handle)
        where handle is not null
        union all
        select c.name || ' generation ' || row_number() over (partition by c.name order by i.created_at, place), id_of #>> '{}'
        from clusters c join upgrades u on u.cluster_id = c.id join intents i on upgrade_id = u.id,
            jsonb_path_query(before, 'strict $.**.generation[*]') with ordinality as ids (id_of, place)";
    let handles = sqlx::query_as(handles).fetch_all(&rig.db).await.unwrap();
    handles.into_iter().chain([("simulator".into(), rig.sim.http.origin.clone())]).collect()
}
