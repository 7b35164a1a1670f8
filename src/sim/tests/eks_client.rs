//! A small AWS client, with a signer of its own, for the tests of EKS.

use aws_lc_rs::{
    digest::{SHA256, digest},
    hmac::{self, HMAC_SHA256, Key},
};
use chrono::Utc;
use serde_json::{Value, json};

use super::{Answer, Rig};

pub const TOKEN: &str = "00000000-0000-4000-8000-00000000000a";

pub struct Eks {
    pub rig: Rig,
    pub region: &'static str,
    pub key_id: String,
    pub secret: String,
    pub session: Option<String>,
}

impl Eks {
    /// The cluster `demo` on 1.32, with two more minors on offer.
    pub async fn with(overrides: Value) -> Eks {
        Eks::on(Rig::start(false).await, overrides).await
    }

    pub async fn on(rig: Rig, overrides: Value) -> Eks {
        let base = json!({ "vendor": "eks", "version": "1.32", "offered": ["1.33", "1.34"] });
        rig.create(base, overrides).await;
        let keys = rig.get("/_sim/accounts/eks").await["credentials"].take();
        let (key_id, secret) = (text(&keys["access_key_id"]), text(&keys["secret_access_key"]));
        Eks { rig, region: "us-east-1", key_id, secret, session: None }
    }

    /// The query in `line` must be canonical already. An error's code is moved into its body.
    async fn signed(
        &self,
        service: &str,
        line: &str,
        extra: &[(&str, &str)],
        body: String,
    ) -> Answer {
        let (method, target) = line.split_once(' ').unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let now = Utc::now().format("%Y%m%dT%H%M%SZ").to_string();
        let host = self.rig.url("").replace("http://", "");
        let mut headers = [&[("host", host.as_str()), ("x-amz-date", &now)], extra].concat();
        headers.extend(self.session.as_deref().map(|token| ("x-amz-security-token", token)));
        headers.sort_unstable();

        let hash = |text: &str| hex::encode(digest(&SHA256, text.as_bytes()));
        let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
        let lines: String =
            headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
        let canonical = [method, path, query, &lines, &names, &hash(&body)].join("\n");
        let scope = format!("{}/{}/{service}/aws4_request", &now[..8], self.region);
        let to_sign = format!("AWS4-HMAC-SHA256\n{now}\n{scope}\n{}", hash(&canonical));
        let mut mac = format!("AWS4{}", self.secret).into_bytes();
        for part in scope.split('/').chain([to_sign.as_str()]) {
            mac = hmac::sign(&Key::new(HMAC_SHA256, &mac), part.as_bytes()).as_ref().to_vec();
        }
        let authorization = format!(
            "AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders={names}, Signature={}",
            self.key_id,
            hex::encode(mac)
        );

        let mut request = self.rig.http.request(method.parse().unwrap(), self.rig.url(target));
        for (name, value) in headers {
            request = request.header(name, value);
        }
        let response =
            request.header("authorization", authorization).body(body).send().await.unwrap();
        let (status, code) =
            (response.status(), response.headers().get("x-amzn-errortype").cloned());
        let body = response.text().await.unwrap();
        let mut body = serde_json::from_str(&body).unwrap_or(Value::String(body));
        if let Some(code) = code {
            body["header"] = code.to_str().unwrap().into();
        }
        Answer { status: status.as_u16(), body }
    }

    pub async fn send(&self, line: &str, body: Value) -> Answer {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.signed("eks", line, &[], body).await
    }

    pub async fn sts(&self, form: &str) -> Answer {
        let headers = [("content-type", "application/x-www-form-urlencoded")];
        self.signed("sts", "POST /", &headers, format!("Version=2011-06-15&Action={form}")).await
    }

    pub async fn ssm(&self, name: &str) -> Answer {
        let headers = [
            ("content-type", "application/x-amz-json-1.1"),
            ("x-amz-target", "AmazonSSM.GetParameter"),
        ];
        let body = json!({ "Name": format!("/aws/service/{name}") });
        self.signed("ssm", "POST /", &headers, body.to_string()).await
    }

    pub async fn try_get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), Value::Null).await
    }

    pub async fn get(&self, path: &str) -> Value {
        let answer = self.try_get(path).await;
        answer.assert(200, "");
        answer.body
    }

    pub async fn cluster(&self) -> Value {
        self.get("/clusters/demo").await["cluster"].take()
    }

    pub async fn group(&self) -> Value {
        self.get("/clusters/demo/node-groups/main").await["nodegroup"].take()
    }

    pub async fn upgrade(&self, body: Value) -> Answer {
        self.send("POST /clusters/demo/updates", body).await
    }

    pub async fn upgrade_to(&self, version: &str) -> Answer {
        self.upgrade(json!({ "version": version })).await
    }

    pub async fn upgrade_group(&self, body: Value) -> Answer {
        self.send("POST /clusters/demo/node-groups/main/update-version", body).await
    }

    /// Runs the update to its end, and reads it with `query`.
    pub async fn finish(&self, started: &Answer, query: &str) -> Value {
        started.assert(200, "InProgress");
        self.rig.advance("end").await;
        let id = text(&started.body["update"]["id"]);
        self.get(&format!("/clusters/demo/updates/{id}{query}")).await["update"].take()
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}
