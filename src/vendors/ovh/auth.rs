//! OVH's two ways to authenticate: a signed application key, and OAuth 2 client credentials.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use chrono::Utc;
use secrecy::{ExposeSecret, SecretString};

use super::wire::CLOCK_SKEW;
use crate::{
    domain::{VendorError, text::keyword},
    vendors::{
        BadAccount,
        connector::Setup,
        session::Keys,
        tokens::{self, AccessTokens, Issued, Issuer, Renewable},
        transport::{Call, Endpoint, Sign, Transport, body_of, set_header},
    },
};

const TIME: Endpoint = Endpoint::get("/1.0/auth/time");
const TOKEN: Endpoint = Endpoint::read_only_post(
    "/auth/oauth2/token",
    &["grant_type", "scope", "client_id", "client_secret"],
);

pub struct Hosts {
    pub api: &'static str,
    login: &'static str,
}

impl Hosts {
    pub fn of(setup: &Setup) -> Result<Self, BadAccount> {
        let (api, login) = match setup.optional_setting("endpoint")?.map(keyword).as_deref() {
            None | Some("ovh_eu") => ("https://eu.api.ovh.com", "https://www.ovh.com"),
            Some("ovh_ca") => ("https://ca.api.ovh.com", "https://ca.ovh.com"),
            Some("ovh_us") => ("https://api.us.ovhcloud.com", "https://us.ovhcloud.com"),
            Some(_) => {
                return Err(BadAccount::at(
                    "/settings/endpoint",
                    "endpoint must be ovh-eu, ovh-ca or ovh-us",
                ));
            }
        };
        Ok(Self { api, login })
    }
}

pub fn keys(setup: &Setup, hosts: &Hosts) -> Result<Arc<dyn Keys>, BadAccount> {
    let has_any = |names: &[&str]| names.iter().any(|name| setup.has_credential(name));
    let has_key = has_any(&["application_key", "application_secret", "consumer_key"]);
    match (has_key, has_any(&["client_id", "client_secret"])) {
        (true, false) => Ok(Arc::new(Application {
            key: ApplicationKey {
                id: setup.secret("application_key")?,
                secret: setup.secret("application_secret")?,
                consumer: setup.secret("consumer_key")?,
                clock_offset: 0,
            },
            clock: setup.transport(setup.origin(hosts.api), &[&TIME]),
            offset: Renewable::default(),
        })),
        (false, true) => Ok(AccessTokens::from(Client {
            id: setup.secret("client_id")?,
            secret: setup.secret("client_secret")?,
            login: setup.transport(setup.origin(hosts.login), &[&TOKEN]),
        })),
        _ => Err(BadAccount::at(
            "/credentials",
            "give either application_key, application_secret and consumer_key, or client_id and client_secret",
        )),
    }
}

struct Client {
    id: SecretString,
    secret: SecretString,
    login: Transport,
}

#[async_trait]
impl Issuer for Client {
    async fn issue(&self) -> Issued<SecretString> {
        let form = [
            ("grant_type", "client_credentials"),
            ("scope", "all"),
            ("client_id", self.id.expose_secret()),
        ];
        let call = Call::new(&TOKEN, &[]).secret_form(&form, ("client_secret", &self.secret));
        tokens::exchange(&self.login, call).await
    }
}

struct Application {
    key: ApplicationKey,
    clock: Transport,
    offset: Renewable<i64>,
}

impl Application {
    async fn read_clock(&self) -> Issued<i64> {
        let reply = self.clock.send(&Call::new(&TIME, &[]), None).await?;
        if !reply.status.is_success() {
            return Err(reply.unexplained());
        }
        Ok((i64::from(reply.parse::<u32>()?) - Utc::now().timestamp(), Duration::from_hours(24)))
    }
}

#[async_trait]
impl Keys for Application {
    async fn signer(&self) -> Result<Arc<dyn Sign>, VendorError> {
        let clock_offset = self.offset.get(self.read_clock()).await?;
        Ok(Arc::new(ApplicationKey { clock_offset, ..self.key.clone() }))
    }

    async fn refresh_after(&self, error: &VendorError) -> bool {
        let is_skewed = error.code() == Some(CLOCK_SKEW);
        if is_skewed {
            self.offset.forget().await;
        }
        is_skewed
    }
}

#[derive(Clone)]
struct ApplicationKey {
    id: SecretString,
    secret: SecretString,
    consumer: SecretString,
    /// Seconds by which OVH's clock is ahead of the local one.
    clock_offset: i64,
}

impl ApplicationKey {
    fn sign_at(&self, request: &mut reqwest::Request, now: i64) -> anyhow::Result<()> {
        let timestamp = (now + self.clock_offset).to_string();
        let signed = [
            self.secret.expose_secret().as_bytes(),
            self.consumer.expose_secret().as_bytes(),
            request.method().as_str().as_bytes(),
            request.url().as_str().as_bytes(),
            body_of(request),
            timestamp.as_bytes(),
        ];
        let hash = hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &signed.join(&b'+')));
        set_header(request, "x-ovh-application", self.id.expose_secret())?;
        set_header(request, "x-ovh-consumer", self.consumer.expose_secret())?;
        set_header(request, "x-ovh-timestamp", &timestamp)?;
        set_header(request, "x-ovh-signature", &format!("$1${hash}"))
    }
}

impl Sign for ApplicationKey {
    fn sign(&self, request: &mut reqwest::Request) -> anyhow::Result<()> {
        self.sign_at(request, Utc::now().timestamp())
    }

    fn secrets(&self) -> Vec<&SecretString> {
        vec![&self.id, &self.secret, &self.consumer]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values were made by OVH's Python SDK. Nothing is sent.
    #[test]
    fn signatures_match_those_of_ovhs_own_client() {
        let key = ApplicationKey {
            id: "test-app-key".into(),
            secret: "test-app-secret".into(),
            consumer: "test-consumer-key".into(),
            clock_offset: 42,
        };
        let clusters =
            "https://eu.api.ovh.com/1.0/cloud/project/0123456789abcdef0123456789abcdef/kube";
        let cluster = format!("{clusters}/11111111-2222-4333-8444-555555555555");
        let cases = [
            ("GET", clusters.to_owned(), "", "d1ddc651993ce061c6a7a64dfd7b61756cf8b056"),
            (
                "POST",
                format!("{cluster}/update"),
                r#"{"strategy":"NEXT_MINOR"}"#,
                "e92dc2f231e80f846d212b0897d65b64df8e9b71",
            ),
            (
                "GET",
                format!("{cluster}/node?history=false"),
                "",
                "9883737c07211ceb4aa0c4222dea68ac26533919",
            ),
        ];
        for (method, url, body, hash) in cases {
            let mut request = reqwest::Request::new(method.parse().unwrap(), url.parse().unwrap());
            *request.body_mut() = Some(body.into());
            key.sign_at(&mut request, 1_700_000_000).unwrap();
            assert_eq!(request.headers()["x-ovh-timestamp"], "1700000042");
            assert_eq!(request.headers()["x-ovh-signature"], format!("$1${hash}"), "{url}");
        }
    }
}
