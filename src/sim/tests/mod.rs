//! Tests of the simulator itself, made over HTTP as a client would call it.

mod aks;
mod aks_access;
mod aks_pace;
mod aks_rollback;
mod aks_rules;
mod control;
mod digitalocean;
mod eks;
mod eks_auth;
mod eks_client;
mod eks_nodes;
mod eks_pace;
mod eks_rollback;
mod faults;
mod gke;
mod gke_auth;
mod gke_pace;
mod gke_rollback;
mod gke_workload;
mod ovh;
mod ovh_auth;
mod scaleway;
mod volcengine;
mod volcengine_reads;
mod vultr;

use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Options, Pace, Simulator};

struct Rig {
    simulator: Simulator,
    http: Client,
    bearer: String,
}

struct Answer {
    status: u16,
    body: Value,
}

impl Answer {
    async fn to(request: RequestBuilder) -> Answer {
        let response = request.send().await.unwrap();
        let status = response.status().as_u16();
        let text = response.text().await.unwrap();
        let body = serde_json::from_str(&text).unwrap_or(text.into());
        Answer { status, body }
    }

    #[track_caller]
    fn assert(&self, status: u16, fragment: &str) {
        let body = self.body.to_string();
        let matches = self.status == status && body.contains(fragment);
        assert!(matches, "wanted {status} {fragment}, got {} {body}", self.status);
    }
}

impl Rig {
    async fn start(quotas: bool) -> Rig {
        let options = Options { pace: Pace::Manual, quotas };
        let listen = "127.0.0.1:0".parse().unwrap();
        Rig {
            simulator: Simulator::start(listen, options).await.unwrap(),
            http: Client::builder().no_proxy().build().unwrap(),
            bearer: String::new(),
        }
    }

    fn url(&self, path: &str) -> String {
        self.simulator.origin() + path
    }

    /// A `line` reads like `GET /v2/kubernetes/clusters`.
    fn request(&self, line: &str, body: Value) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        let method: Method = method.parse().unwrap();
        let request = self.http.request(method, self.url(path));
        match body {
            Value::Null => request.bearer_auth(&self.bearer),
            body => request.bearer_auth(&self.bearer).json(&body),
        }
    }

    async fn send(&self, line: &str, body: Value) -> Answer {
        Answer::to(self.request(line, body)).await
    }

    async fn ok(&self, line: &str, body: Value) -> Value {
        let answer = self.send(line, body).await;
        assert!(answer.status < 300, "{line}: {}", answer.body);
        answer.body
    }

    async fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), Value::Null).await
    }

    /// Creates the cluster `demo` from `base`, with `overrides` on top.
    async fn create(&self, mut base: Value, overrides: Value) -> Value {
        base["name"] = "demo".into();
        for (field, value) in overrides.as_object().unwrap() {
            base[field] = value.clone();
        }
        self.ok("POST /_sim/clusters", base).await
    }

    async fn advance(&self, to: &str) {
        self.ok("POST /_sim/advance", json!({ "to": to })).await;
    }

    async fn fault(&self, on: &str, effect: Value) {
        let fault = json!({ "on": on, "cluster": "demo", "effect": effect });
        self.ok("POST /_sim/faults", fault).await;
    }

    async fn actual_state(&self) -> Value {
        self.get("/_sim/clusters/demo").await
    }

    async fn ledger(&self) -> Value {
        self.get("/_sim/ledger?cluster=demo").await
    }

    /// The codes of the violations on the cluster `demo`, joined by spaces.
    async fn violations(&self) -> String {
        let ledger = self.ledger().await;
        let violations = ledger["violations"].as_array().unwrap().iter();
        let codes: Vec<_> = violations.map(|v| v["code"].as_str().unwrap()).collect();
        codes.join(" ")
    }

    /// The purposes of the writes to the cluster `demo`, joined by spaces.
    async fn purposes(&self) -> String {
        let ledger = self.ledger().await;
        let writes = ledger["writes"].as_array().unwrap().iter();
        writes.map(|write| write["purpose"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    /// The actual state of the cluster's first pool.
    async fn pool(&self) -> Value {
        self.actual_state().await["node_pools"][0].take()
    }

    /// The versions of the first pool's nodes, joined by spaces.
    async fn node_versions(&self) -> String {
        let pool = self.pool().await;
        let nodes = pool["nodes"].as_array().unwrap().iter();
        nodes.map(|node| node["version"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    async fn patch(&self, fields: Value) {
        self.ok("PATCH /_sim/clusters/demo", fields).await;
    }

    async fn age(&self, by: &str) {
        self.ok("POST /_sim/clusters/demo/age", json!({ "by": by })).await;
    }

    async fn wait_for(&self, path: &str, reached: impl Fn(&Value) -> bool) {
        let poll = async {
            while !reached(&self.get(path).await) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        let waited = tokio::time::timeout(Duration::from_secs(20), poll).await;
        assert!(waited.is_ok(), "{path} never reached the state");
    }
}
