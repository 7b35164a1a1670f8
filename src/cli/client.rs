//! JSON over HTTP, to Kratchet or to the simulator.

use std::time::Duration;

use anyhow::Context;
use reqwest::{Method, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    contract::{List, Problem},
    domain::text::printable,
};

/// Longer than the service gives a request by default.
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub origin: String,
    token: Option<SecretString>,
}

/// The service's own refusal, which callers can look for in an error.
#[derive(Debug, thiserror::Error)]
#[error("{} ({})", printable(&.0.detail), printable(&.0.code))]
pub struct Refusal(pub Problem);

impl Refusal {
    pub fn of(error: &anyhow::Error) -> Option<&Problem> {
        error.downcast_ref::<Self>().map(|refusal| &refusal.0)
    }
}

/// An answer that is not Kratchet's, such as a proxy's.
#[derive(Debug, thiserror::Error)]
#[error("{origin} answered {status}")]
struct ForeignAnswer {
    origin: String,
    status: StatusCode,
}

/// Whether the service is away or unwell, so that the same request may work later.
pub fn is_outage(error: &anyhow::Error) -> bool {
    let is_passing = |it: &ForeignAnswer| {
        it.status.is_server_error() || it.status == StatusCode::TOO_MANY_REQUESTS
    };
    let is_unwell = |it: &Problem| {
        matches!(&*it.code, "database_unavailable" | "overloaded" | "request_timeout")
    };
    error.is::<reqwest::Error>()
        || error.downcast_ref().is_some_and(is_passing)
        || Refusal::of(error).is_some_and(is_unwell)
}

/// A query string, without the parameters that have no value.
pub fn query(parameters: &[(&str, Option<&str>)]) -> String {
    let given = parameters.iter().filter_map(|(name, value)| Some((name, (*value)?)));
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish()
}

impl Client {
    pub fn new(origin: String, token: Option<SecretString>) -> anyhow::Result<Self> {
        let mut http = reqwest::Client::builder()
            .timeout(PATIENCE)
            .redirect(reqwest::redirect::Policy::none());
        if crate::outbound::is_loopback(&origin.parse()?) {
            http = http.no_proxy();
        }
        Ok(Self { http: http.build()?, origin, token })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        self.send(self.request(Method::GET, path)).await
    }

    /// Every page of a list.
    pub async fn all<T: DeserializeOwned>(
        &self,
        path: &str,
        filters: &[(&str, Option<&str>)],
    ) -> anyhow::Result<Vec<T>> {
        let (mut items, mut cursor) = (Vec::new(), None::<String>);
        loop {
            let paging = [("limit", Some("1000")), ("cursor", cursor.as_deref())];
            let page: List<T> =
                self.get(&format!("{path}?{}", query(&[filters, &paging].concat()))).await?;
            items.extend(page.items);
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(items);
            }
        }
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> anyhow::Result<T> {
        self.send(self.request(Method::POST, path).json(body)).await
    }

    pub async fn patch<T: DeserializeOwned>(&self, path: &str, body: &Value) -> anyhow::Result<T> {
        self.send(self.request(Method::PATCH, path).json(body)).await
    }

    pub async fn put<T: DeserializeOwned>(&self, path: &str, body: &Value) -> anyhow::Result<T> {
        self.send(self.request(Method::PUT, path).json(body)).await
    }

    pub async fn delete(&self, path: &str) -> anyhow::Result<()> {
        self.send(self.request(Method::DELETE, path)).await
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.origin));
        match &self.token {
            Some(token) => request.bearer_auth(token.expose_secret()),
            None => request,
        }
    }

    /// An answer with no body reads as null.
    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let origin = &self.origin;
        let exchange = async {
            let response = request.send().await?;
            Ok::<_, reqwest::Error>((response.status(), response.bytes().await?))
        };
        let (status, body) = exchange
            .await
            .map_err(reqwest::Error::without_url)
            .with_context(|| format!("cannot reach {origin}"))?;
        if status.is_success() {
            let body = if body.is_empty() { b"null" } else { &body[..] };
            return serde_json::from_slice(body)
                .with_context(|| format!("{origin} does not answer as Kratchet does"));
        }
        match serde_json::from_slice(&body) {
            Ok(problem) => Err(Refusal(problem).into()),
            Err(_) => Err(ForeignAnswer { origin: origin.clone(), status }.into()),
        }
    }
}
