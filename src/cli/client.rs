//! JSON over HTTP, to a service on this machine.

use std::time::Duration;

use anyhow::{Context, bail};
use reqwest::RequestBuilder;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;

use crate::contract::Problem;

pub struct Client {
    http: reqwest::Client,
    pub origin: String,
    token: Option<SecretString>,
}

impl Client {
    pub fn new(origin: String, token: Option<SecretString>) -> reqwest::Result<Self> {
        let http =
            reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(30)).build()?;
        Ok(Self { http, origin, token })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        let request = self.http.get(format!("{}{path}", self.origin));
        self.send(request).await.with_context(|| format!("GET {path}"))
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &serde_json::Value,
    ) -> anyhow::Result<T> {
        let request = self.http.post(format!("{}{path}", self.origin)).json(body);
        self.send(request).await.with_context(|| format!("POST {path}"))
    }

    pub async fn patch<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &serde_json::Value,
    ) -> anyhow::Result<T> {
        let request = self.http.patch(format!("{}{path}", self.origin)).json(body);
        self.send(request).await.with_context(|| format!("PATCH {path}"))
    }

    async fn send<T: DeserializeOwned>(&self, mut request: RequestBuilder) -> anyhow::Result<T> {
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose_secret());
        }
        let response = request.send().await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.json().await?);
        }
        match response.json::<Problem>().await {
            Ok(problem) => bail!("{}: {}", problem.code, problem.detail),
            Err(_) => bail!("the answer was {status}"),
        }
    }
}
