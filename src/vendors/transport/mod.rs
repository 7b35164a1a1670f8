//! The only way from an adapter to the network. It sends a call once, and only if the adapter
//! listed that method, that whole path and those body fields.

mod guard;
mod reply;
#[cfg(test)]
mod tests;

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use governor::DefaultDirectRateLimiter;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

pub use guard::{Effect, Endpoint, Verb, is_plain_segment};
pub use reply::Reply;

use super::Profile;
use crate::{
    domain::{Fault, Origin, VendorError},
    telemetry,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Short enough that a write on its way can be recorded while the service drains.
const CALL_TIMEOUT: Duration = Duration::from_secs(20);
const LONGEST_QUEUE: Duration = Duration::from_secs(10);

/// Leave to send one write, whose intent is committed. It runs out, so that a worker
/// which was frozen does not send a write that others have since settled without it.
#[derive(Debug)]
pub struct Permit {
    /// On both clocks: one stands still while the machine sleeps, and the other can be set back.
    expires_at: (Instant, SystemTime),
}

impl Permit {
    pub fn lasting(life: Duration) -> Self {
        Self { expires_at: (Instant::now() + life, SystemTime::now() + life) }
    }

    fn is_valid(&self) -> bool {
        Instant::now() < self.expires_at.0 && SystemTime::now() < self.expires_at.1
    }
}

pub struct Clients {
    proxied: reqwest::Client,
    direct: reqwest::Client,
}

impl Clients {
    pub fn new() -> reqwest::Result<Self> {
        let builder = || {
            reqwest::Client::builder()
                .user_agent(concat!("kratchet/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .retry(reqwest::retry::never())
                .connect_timeout(CONNECT_TIMEOUT)
                .timeout(CALL_TIMEOUT)
        };
        Ok(Self { proxied: builder().build()?, direct: builder().no_proxy().build()? })
    }

    /// `HTTPS_PROXY` is for vendors; a proxy has no way to our own loopback.
    fn for_origin(&self, origin: &Origin) -> reqwest::Client {
        let is_loopback = match origin.url().host() {
            Some(url::Host::Ipv4(address)) => address.is_loopback(),
            Some(url::Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(url::Host::Domain("localhost")),
        };
        if is_loopback { &self.direct } else { &self.proxied }.clone()
    }
}

pub struct Call<'a> {
    endpoint: &'static Endpoint,
    parameters: &'a [&'a str],
    query: Vec<(&'static str, &'a str)>,
    body: Option<Body<'a>>,
    bearer: Option<&'a SecretString>,
    permit: Option<Permit>,
}

enum Body<'a> {
    Json(Value),
    Form(Vec<(&'static str, &'a SecretString)>),
}

impl<'a> Call<'a> {
    /// `parameters` fill the endpoint's `{}` segments.
    pub fn new(endpoint: &'static Endpoint, parameters: &'a [&'a str]) -> Self {
        Self { endpoint, parameters, query: Vec::new(), body: None, bearer: None, permit: None }
    }

    pub fn query(mut self, name: &'static str, value: &'a str) -> Self {
        self.query.push((name, value));
        self
    }

    pub fn bearer(mut self, token: &'a SecretString) -> Self {
        self.bearer = Some(token);
        self
    }

    pub fn form(mut self, fields: Vec<(&'static str, &'a SecretString)>) -> Self {
        self.body = Some(Body::Form(fields));
        self
    }

    pub fn write(mut self, body: Value, permit: Permit) -> Self {
        (self.body, self.permit) = (Some(Body::Json(body)), Some(permit));
        self
    }

    fn secrets(&self) -> Vec<&'a SecretString> {
        let in_form = match &self.body {
            Some(Body::Form(fields)) => fields.as_slice(),
            _ => &[],
        };
        in_form.iter().map(|(_, value)| *value).chain(self.bearer).collect()
    }
}

pub struct Transport {
    profile: &'static Profile,
    client: reqwest::Client,
    origin: Origin,
    allowed: &'static [&'static Endpoint],
    limiter: Arc<DefaultDirectRateLimiter>,
}

impl Transport {
    pub(super) fn new(
        profile: &'static Profile,
        clients: &Clients,
        origin: Origin,
        allowed: &'static [&'static Endpoint],
        limiter: Arc<DefaultDirectRateLimiter>,
    ) -> Self {
        Self { profile, client: clients.for_origin(&origin), origin, allowed, limiter }
    }

    /// Reads do this for themselves. A write has done it before its intent.
    pub async fn take_turn(&self) -> Result<(), VendorError> {
        let turn = tokio::time::timeout(LONGEST_QUEUE, self.limiter.until_ready()).await;
        turn.map_err(|_| {
            let message =
                format!("This account's calls to {} are at their rate limit", self.profile.title);
            VendorError::new(Fault::Throttled, message)
        })
    }

    /// Any complete HTTP answer is a `Reply`; what it means is for the adapter to say.
    #[tracing::instrument(name = "vendor_call", skip_all, fields(vendor = self.profile.name, path = call.endpoint.path))]
    pub async fn send(&self, call: Call<'_>) -> Result<Reply, VendorError> {
        let title = self.profile.title;
        let request = self.build(&call).map_err(|why| {
            VendorError::new(
                Fault::Refused,
                format!("Kratchet's guard stopped a call to {title}: {why}"),
            )
        })?;
        match &call.permit {
            None => self.take_turn().await?,
            Some(permit) if permit.is_valid() => {}
            Some(_) => {
                let message =
                    format!("The write to {title} was held up too long to be sent safely");
                return Err(VendorError::new(Fault::NotSent, message));
            }
        }

        let reply = match request.send().await {
            Ok(response) => Reply::read(title, response, &call.secrets()).await,
            Err(error) => Err(reply::broken(title, error)),
        };
        let status = reply.as_ref().ok().map(|reply| reply.status);
        tracing::debug!(?status, "called the vendor");
        telemetry::count_vendor_call(self.profile.name, status);
        reply
    }

    fn build(&self, call: &Call) -> Result<reqwest::RequestBuilder, String> {
        let mut url = self.origin.url().clone();
        url.set_path(&guard::path_of(call, self.allowed)?);
        let mut request = self.client.request(call.endpoint.verb.into(), url);
        if !call.query.is_empty() {
            request = request.query(&call.query);
        }
        if let Some(token) = call.bearer {
            request = request.bearer_auth(token.expose_secret());
        }
        Ok(match &call.body {
            None => request,
            Some(Body::Json(body)) => request.json(body),
            Some(Body::Form(fields)) => {
                let exposed = fields.iter().map(|(name, value)| (name, value.expose_secret()));
                request.form(&exposed.collect::<Vec<_>>())
            }
        })
    }
}
