//! One line gives a test its own database, service, workers and simulator.

mod clusters;
mod database;
mod handle;
mod http;
pub mod program;
mod sim;

use std::{
    fmt::Debug,
    time::{Duration, Instant},
};

use kratchet::{
    config::{Config, Database, Limits},
    engine::Timing,
    server::Server,
};
pub use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, PgPool, postgres::PgConnectOptions};

pub use self::{
    clusters::*,
    database::{Template, database_with, migrated_database},
    handle::{Rollout, Upgrade},
    http::{Http, Reply},
    sim::Sim,
};

pub const ADMIN_TOKEN: &str = "the-admin-token";
pub const KEY: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";

/// `base` with the fields of `changes`.
pub fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

pub struct Rig {
    /// A client with the admin token.
    pub api: Http,
    pub sim: Sim,
    pub db: PgPool,
    pub server: Server,
    pub config: Config,
}

impl Rig {
    pub async fn new() -> Self {
        Self::configured(|_| {}).await
    }

    pub async fn with_cluster(cluster: Value) -> Self {
        let rig = Self::new().await;
        rig.add(cluster).await;
        rig
    }

    /// For a test that has to see the settle time pass.
    pub async fn quick_to_settle(cluster: Value) -> Self {
        let rig = Self::configured(|config| config.timing.settle = Duration::from_secs(3)).await;
        rig.add(cluster).await;
        rig
    }

    pub async fn configured(change: impl FnOnce(&mut Config)) -> Self {
        Self::on(migrated_database().await, Sim::start().await, change).await
    }

    pub async fn on(
        database: PgConnectOptions,
        sim: Sim,
        change: impl FnOnce(&mut Config),
    ) -> Self {
        // A failing test prints the service's log.
        let _ = tracing_subscriber::fmt()
            .with_test_writer()
            .with_env_filter("kratchet=warn")
            .try_init();

        let mut config = Config {
            database: Database::External(Box::new(database.clone())),
            listen: "127.0.0.1:0".parse().unwrap(),
            admin_token: ADMIN_TOKEN.into(),
            keyring: KEY.parse().unwrap(),
            allow_lost_keys: false,
            allowed_origins: vec![sim.http.origin.parse().unwrap()],
            oidc: Default::default(),
            cors_origins: Vec::new(),
            ambient: None,
            workers: 8,
            limits: Limits { at_once: 512, time: Duration::from_mins(1) },
            event_retention: None,
            timing: Timing {
                poll_interval: Some(Duration::from_millis(30)),
                lease: Duration::from_secs(20),
                settle: Duration::from_mins(3),
                refresh: None,
            },
        };
        change(&mut config);
        let server = Server::start(config.clone()).await.unwrap();
        Self {
            api: admin_of(&server),
            sim,
            db: PgPool::connect_lazy_with(database),
            server,
            config,
        }
    }

    /// Another replica of the service, on the same database.
    pub async fn replica(&self, change: impl FnOnce(&mut Config)) -> anyhow::Result<Server> {
        let mut config = self.config.clone();
        change(&mut config);
        Server::start(config).await
    }

    pub async fn add(&self, cluster: Value) -> Value {
        add(&self.api, &self.sim, cluster).await
    }

    pub async fn add_through(&self, account: Value, cluster: Value) -> Value {
        self.api.post("/v1/accounts", account.clone()).await.is(201);
        let truth = self.sim.act("/clusters", cluster).await;
        let body = json!({"name": truth["name"], "account": account["name"], "vendor_ref": truth["vendor_ref"]});
        self.api.post("/v1/clusters", body).await.is(201)
    }

    pub async fn allow_rollback(&self, vendor: &str, is_allowed: bool) {
        let path = format!("/v1/accounts/sim-{vendor}");
        self.api.patch(&path, json!({"allow_rollback": is_allowed})).await.is(200);
    }

    /// Starts an upgrade of shop, and holds the roll of its pool web half way.
    pub async fn start_stalled(&self, request: Value) -> Upgrade {
        self.sim
            .act(
                "/faults",
                json!({"on": "operation", "node_pool": "web", "effect": {"kind": "stall"}}),
            )
            .await;
        let upgrade = self.start(request).await;
        let is_rolling = |step: &Value| {
            text(&step["kind"]).starts_with("node_")
                && step["state"] == "running"
                && step["operation"].is_string()
        };
        upgrade.until(|it| it["steps"].as_array().unwrap().iter().any(is_rolling)).await;
        self.sim.advance("half").await;
        upgrade
    }

    /// A client with a new token.
    pub async fn token(&self, token: Value) -> Http {
        self.api.with_token(text(&self.api.post("/v1/tokens", token).await.is(201)["token"]))
    }

    pub async fn plan(&self, request: Value) -> Value {
        self.api.post("/v1/clusters/shop/plan", request).await.is(200)
    }

    pub async fn ask(&self, request: Value) -> Reply {
        self.api.post("/v1/clusters/shop/upgrades", request).await
    }

    pub async fn start(&self, request: Value) -> Upgrade {
        Upgrade::accepted(&self.api, self.ask(request).await)
    }

    pub async fn start_on(&self, cluster: &str, request: Value) -> Upgrade {
        Upgrade::accepted(
            &self.api,
            self.api.post(&format!("/v1/clusters/{cluster}/upgrades"), request).await,
        )
    }

    pub async fn start_to(&self, version: &str) -> Upgrade {
        self.start(json!({"version": version})).await
    }

    /// Starts an upgrade to 1.34 whose first write meets a repair that began just after the survey.
    /// `faults` hold the answer to the last of the survey's `reads`.
    pub async fn start_racing(&self, faults: &[Value], reads: u64) -> Upgrade {
        self.sim.hold_work().await;
        let upgrade = self.start_held().await;
        for fault in faults {
            self.sim.act("/faults", with(fault.clone(), json!({"on": "read"}))).await;
        }
        let before = self.sim.reads().await;
        self.release_held().await;
        eventually(async || self.sim.reads().await, |now| *now >= before + reads).await;
        self.sim.act("/clusters/shop/operations", json!({"kind": "repair"})).await;
        self.sim.advance("half").await;
        self.sim.clear_faults().await;
        self.sim.until_writes("shop", 1).await;
        upgrade
    }

    /// An upgrade to 1.34 that has been accepted, and does nothing until `release_held`.
    pub async fn start_held(&self) -> Upgrade {
        let upgrade =
            self.start(json!({"version": "1.34", "not_before": "2999-01-01T00:00:00Z"})).await;
        upgrade.waits_for("not_before").await;
        upgrade
    }

    pub async fn release_held(&self) {
        self.sql("update upgrades set not_before = now(); update jobs set due_at = now()").await;
    }

    pub async fn shop(&self) -> Value {
        self.api.get("/v1/clusters/shop").await.is(200)
    }

    /// Shop's drift from `desired`, after a fresh read.
    pub async fn drift_from(&self, desired: &str) -> Value {
        self.api.patch("/v1/clusters/shop", json!({"desired_version": desired})).await.is(200);
        self.api.post("/v1/clusters/shop/refresh", json!({})).await.is(200)["drift"].take()
    }

    /// Returns once the engine has stored several more reads of every cluster, so that it has had
    /// the chance to draw a wrong conclusion.
    pub async fn until_polled(&self) {
        for _ in 0..4 {
            // A read that shows no change is stored only if the stored one is old.
            self.sql("update clusters set observed_at = now() - interval '2 min'").await;
            let unread = "clusters where observed_at < now() - interval '1 min'";
            eventually(async || self.count(unread).await, |left| *left == 0).await;
        }
    }

    /// The plan's steps, each as what moves and where to.
    pub async fn outline(&self, request: Value) -> Vec<String> {
        let plan = self.plan(request).await;
        assert_eq!(plan["blockers"], json!([]));
        outline(&plan)
    }

    /// The first blocker's message, if it has this code.
    pub async fn blocked(&self, request: Value, code: &str) -> Value {
        let problem = self.ask(request).await.problem(422, code);
        assert!(self.sim.writes("shop").await.is_empty());
        problem["detail"].clone()
    }

    pub async fn warnings(&self, request: Value) -> Vec<String> {
        column(&self.plan(request).await["warnings"], "code")
    }

    pub async fn sql(&self, statement: &str) {
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&self.db).await.unwrap();
    }

    pub async fn count(&self, rows: &str) -> i64 {
        let count = sqlx::query_scalar(AssertSqlSafe(format!("select count(*) from {rows}")));
        count.fetch_one(&self.db).await.unwrap()
    }

    /// Once every live upgrade has a write that was accepted, makes those older than any deadline.
    pub async fn pass_the_deadline(&self) {
        let are_accepted = "select bool_and(exists(select from intents where upgrade_id = u.id and settlement is null and answer ? 'accepted'))
                            from upgrades u where outcome is null";
        let look = async || sqlx::query_scalar(are_accepted).fetch_one(&self.db).await.unwrap();
        eventually(look, |it: &Option<bool>| *it == Some(true)).await;
        self.sql(
            "update intents set answered_at = now() - interval '30 days' where settlement is null",
        )
        .await;
    }

    /// Every row of every table, as text, but for the count of calls to vendors and the heartbeat.
    pub async fn dump(&self) -> String {
        let dump = "select string_agg(query_to_xml(format('select * from %I order by 1', tablename), true, true, '')::text, '' order by tablename)
                    from pg_tables where schemaname = 'public' and tablename not in ('quotas', 'heartbeat', 'cluster_counts')";
        // Reading the event log gives the events their positions, so that no row changes by itself
        // later.
        self.api.get("/v1/events").await.ok();
        sqlx::query_scalar(dump).fetch_one(&self.db).await.unwrap()
    }
}

pub fn admin_of(server: &Server) -> Http {
    Http::new(format!("http://{}", server.address)).with_token(ADMIN_TOKEN)
}

/// Makes a simulated cluster and registers it, with its vendor's account if that is new.
pub async fn add(api: &Http, sim: &Sim, mut cluster: Value) -> Value {
    let labels = cluster.as_object_mut().unwrap().remove("labels");
    let truth = sim.act("/clusters", cluster).await;
    let account = sim.account(text(&truth["vendor"])).await;
    api.with("idempotency-key", text(&account["name"]))
        .post("/v1/accounts", account.clone())
        .await
        .is(201);
    let body = json!({
        "name": truth["name"], "account": account["name"], "vendor_ref": truth["vendor_ref"], "labels": labels,
    });
    api.post("/v1/clusters", body).await.is(201)
}

/// Polls until `holds` is true. The timeout only keeps a broken test from hanging.
pub async fn eventually<T: Debug>(look: impl AsyncFn() -> T, holds: impl Fn(&T) -> bool) -> T {
    eventually_within(Duration::from_secs(90), look, holds).await
}

pub async fn eventually_within<T: Debug>(
    timeout: Duration,
    look: impl AsyncFn() -> T,
    holds: impl Fn(&T) -> bool,
) -> T {
    let limit = Instant::now() + timeout;
    loop {
        let seen = look().await;
        if holds(&seen) {
            return seen;
        }
        assert!(Instant::now() < limit, "never came true; last saw {seen:?}");
        tokio::time::sleep(Duration::from_millis(15)).await;
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// One field of each item, with null as `-`.
#[track_caller]
pub fn column(items: &Value, field: &str) -> Vec<String> {
    let items = items.as_array().unwrap_or_else(|| panic!("{items} is not a list"));
    items.iter().map(|item| item[field].as_str().unwrap_or("-").to_owned()).collect()
}

#[track_caller]
pub fn mentions(message: &Value, fragment: &str) {
    assert!(text(message).contains(fragment), "{message} lacks {fragment:?}");
}

/// The message of the warning with this code in a plan or an upgrade, or null.
pub fn warning(of: &Value, code: &str) -> Value {
    let found = of["warnings"].as_array().unwrap().iter().find(|it| it["code"] == code);
    found.map_or(Value::Null, |it| it["message"].clone())
}

/// The steps of a plan or an upgrade, each as what moves and where to.
pub fn outline(plan: &Value) -> Vec<String> {
    let step = |step: &Value| {
        let subject = ["node_pool", "addon", "kind"].iter().find_map(|it| step[it].as_str());
        format!("{} {}", subject.unwrap(), step["to"].as_str().unwrap_or("newest"))
    };
    plan["steps"].as_array().unwrap().iter().map(step).collect()
}
