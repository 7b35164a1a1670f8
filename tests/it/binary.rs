//! The real executable, as a user runs it.

use std::{path::Path, process::Stdio, time::Duration};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, Command},
    task::JoinHandle,
};

use crate::rig::*;

/// The binary without this shell's settings, which could name a real database or collector.
fn kratchet(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kratchet"));
    let kept =
        std::env::vars().filter(|(name, _)| ["PATH", "HOME", "TMPDIR"].contains(&name.as_str()));
    command.env_clear().envs(kept).args(arguments).kill_on_drop(true);
    command
}

struct Process {
    child: Child,
    origin: String,
    log: JoinHandle<String>,
}

impl Process {
    async fn listening(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let (mut stderr, mut log) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        while !log.contains("listening on ") {
            let line =
                tokio::time::timeout(Duration::from_secs(90), stderr.read_line(&mut log)).await;
            assert!(matches!(line, Ok(Ok(1..))), "it never listened: {log}");
        }
        let origin =
            log.split("listening on ").nth(1).unwrap().split(';').next().unwrap().to_owned();
        let log = tokio::spawn(async move {
            stderr.read_to_string(&mut log).await.unwrap();
            log
        });
        Self { child, origin, log }
    }

    /// `kratchet serve` on its private Postgres, and a client with the token that it generated.
    async fn serve(data_dir: &Path, sim: &Sim, settings: &[(&str, &Path)]) -> (Self, Http) {
        let mut command = kratchet(&[
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--poll-interval",
            "50ms",
            "--lease",
            "2s",
        ]);
        command
            .envs(settings.iter().copied())
            .env("KRATCHET_DATA_DIR", data_dir)
            .env("KRATCHET_ALLOWED_ORIGINS", &sim.http.origin);
        let process = Self::listening(command.env("RUST_LOG", "debug")).await;
        let token = std::fs::read_to_string(data_dir.join("admin-token")).unwrap();
        let api = Http::new(process.origin.clone()).with_token(token.trim());
        (process, api)
    }

    /// Returns whether it exited with success, and its log.
    async fn end(mut self, signal: Signal) -> (bool, String) {
        kill(Pid::from_raw(self.child.id().unwrap().cast_signed()), signal).unwrap();
        (self.child.wait().await.unwrap().success(), self.log.await.unwrap())
    }
}

#[tokio::test]
async fn killed_in_the_middle_of_a_write_it_starts_again_and_finishes_without_repeating() {
    let (data_dir, sim) = (tempfile::tempdir().unwrap(), Sim::start().await);
    let (first, api) = Process::serve(data_dir.path(), &sim, &[]).await;
    add(&api, &sim, gke()).await;
    add(&api, &sim, with(vultr(), json!({"name": "blog"}))).await;
    sim.lasting_fault("write", json!({"kind": "hold", "applied": true})).await;
    let mut ids = Vec::new();
    for cluster in ["shop", "blog"] {
        let reply =
            api.post(&format!("/v1/clusters/{cluster}/upgrades"), json!({"version": "1.35"})).await;
        ids.push(Upgrade::accepted(&api, reply).id);
        sim.until_writes(cluster, 1).await;
    }
    let (_, first_log) = first.end(Signal::SIGKILL).await;
    sim.clear_faults().await;

    let (second, api) = Process::serve(data_dir.path(), &sim, &[]).await;
    for id in ids {
        Upgrade { api: api.clone(), id }.ends("succeeded").await;
    }
    assert_eq!(sim.versions("shop").await, ["1.35.1-gke.200"; 3]);
    assert_eq!(sim.versions("blog").await, ["v1.35.5+1"; 3]);
    assert_eq!([sim.writes("shop").await.len(), sim.writes("blog").await.len()], [4, 2]);
    mentions(&api.get("/metrics").await.is(200), r#"state="succeeded"} 2"#);
    let health = async |origin: &str| {
        kratchet(&["health", "--listen", &origin["http://".len()..]])
            .output()
            .await
            .unwrap()
            .status
            .success()
    };
    assert!(health(&second.origin).await && !health(&sim.http.origin).await);

    let (is_clean, second_log) = second.end(Signal::SIGTERM).await;
    assert!(is_clean, "{second_log}");
    let files = ["admin-token", "encryption-key", "postgres/password"];
    let mut secrets =
        files.map(|file| std::fs::read_to_string(data_dir.path().join(file)).unwrap()).to_vec();
    secrets.extend(
        [text(&sim.account("vultr").await["credentials"]["api_key"]), "PRIVATE KEY"]
            .map(str::to_owned),
    );
    let log = first_log + &second_log;
    assert!(
        log.contains("sending a write")
            && !secrets.iter().any(|secret| log.contains(secret.trim()))
    );
}

#[tokio::test]
async fn a_bad_setting_stops_start_up_names_itself_and_quotes_no_secret() {
    let data_dir = tempfile::tempdir().unwrap();
    for (name, value, named) in [
        ("KRATCHET_LISTEN", "8080", "KRATCHET_LISTEN"),
        ("KRATCHET_WORKERS", "-1", "KRATCHET_WORKERS"),
        ("KRATCHET_LEASE", "8", "KRATCHET_LEASE"),
        ("KRATCHET_SETTLE", "0s", "KRATCHET_SETTLE"),
        ("KRATCHET_POLL_INTERVAL", "often", "KRATCHET_POLL_INTERVAL"),
        ("KRATCHET_MAX_REQUESTS", "0", "KRATCHET_MAX_REQUESTS"),
        ("KRATCHET_REQUEST_TIMEOUT", "60", "KRATCHET_REQUEST_TIMEOUT"),
        ("KRATCHET_EVENT_RETENTION", "0d", "KRATCHET_EVENT_RETENTION"),
        ("KRATCHET_LOG_FORMAT", "xml", "KRATCHET_LOG_FORMAT"),
        ("KRATCHET_AMBIENT_ORIGINS", "*", "KRATCHET_AMBIENT_ORIGINS"),
        ("KRATCHET_ALLOWED_ORIGINS", "*", "KRATCHET_ALLOWED_ORIGINS"),
        ("KRATCHET_ENCRYPTION_KEY", "hunter2", "KRATCHET_ENCRYPTION_KEY"),
        ("KRATCHET_ADMIN_TOKEN", "hunter2 hunter2", "KRATCHET_ADMIN_TOKEN"),
        ("DATABASE_URL", "mysql://me:hunter2@127.0.0.1/db", "DATABASE_URL"),
        ("DATABASE_URL", "postgres://me:hunter2@127.0.0.1/db", "KRATCHET_ADMIN_TOKEN is required"),
    ] {
        let mut command = kratchet(&["serve"]);
        let output = command
            .env("KRATCHET_DATA_DIR", data_dir.path())
            .env(name, value)
            .output()
            .await
            .unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(
            !output.status.success() && said.contains(named) && !said.contains("hunter2"),
            "{name}: {said}"
        );
    }
    assert_eq!(data_dir.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn an_operators_file_extends_the_add_on_ranges() {
    let (data_dir, sim) = (tempfile::tempdir().unwrap(), Sim::start().await);
    let file = data_dir.path().join("addons.yml");
    let ranges =
        "{images: [acme/mesh], past_range: fail, releases: {2.0: {max: 1.33}, 2.1: {max: 1.34}}}";
    std::fs::write(&file, format!("date: 2026-12-01\naddons:\n  mesh: {ranges}\n")).unwrap();
    let (process, api) =
        Process::serve(data_dir.path(), &sim, &[("KRATCHET_ADDONS_FILE", &file)]).await;
    let workloads = json!({"mesh/control": "acme/mesh:2.0.3", "keda/keda": "kedacore/keda:2.18.0"});
    add(&api, &sim, with(gke(), json!({"kubernetes": {"workloads": workloads}}))).await;
    api.patch("/v1/accounts/sim-gke", json!({"in_cluster_checks": true})).await.is(200);

    let refusal = api.post("/v1/clusters/shop/upgrades", json!({"version": "1.34"})).await;
    let detail = refusal.problem(422, "check_failed")["detail"].take();
    mentions(&detail, "mesh 2.0.3 (mesh/control) supports Kubernetes only up to 1.33, and 2.1 is");
    mentions(&detail, "keda 2.18.0");
    assert!(process.end(Signal::SIGTERM).await.0);
}

#[tokio::test]
async fn the_simulator_serves_on_its_own() {
    let process =
        Process::listening(&mut kratchet(&["sim", "--listen", "127.0.0.1:0", "--manual"])).await;
    let created = Http::new(process.origin.clone()).post("/_sim/clusters", gke()).await.is(201);
    assert_eq!(created["vendor_ref"], "europe-west1/shop");
    assert!(process.end(Signal::SIGINT).await.0);
}

#[tokio::test]
async fn spans_go_to_the_collector_that_the_operator_names() {
    let (sender, mut received) = tokio::sync::mpsc::unbounded_channel();
    let collect = move |body: axum::body::Bytes| async move { sender.send(body).unwrap() };
    let collector = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", collector.local_addr().unwrap());
    tokio::spawn(
        axum::serve(
            collector,
            axum::Router::new().route("/v1/traces", axum::routing::post(collect)),
        )
        .into_future(),
    );

    let data_dir = tempfile::tempdir().unwrap();
    let mut command = kratchet(&["serve", "--listen", "127.0.0.1:0"]);
    command.env("KRATCHET_DATA_DIR", data_dir.path()).env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint);
    let process = Process::listening(&mut command).await;
    let request_id =
        Http::new(process.origin.clone()).get("/healthz").await.header("x-request-id").to_owned();
    process.end(Signal::SIGTERM).await;
    assert!(String::from_utf8_lossy(&received.try_recv().unwrap()).contains(&request_id));
}
