//! Workload identity: the credentials that the platform gives this process. Each adapter uses the
//! one kind that the environment variables select. It tries no chain of credential providers and
//! runs no external program.

use std::{collections::HashMap, time::Duration};

use axum::{body::Bytes, http};
use reqsign_core::{
    Context, Error, ErrorKind, FileRead, HttpSend, ProvideCredential, StaticEnv, time::Timestamp,
};

use super::BadAccount;
use crate::{
    domain::{Fault, Origin, VendorError},
    outbound::Clients,
};

/// The operator's configuration of this process's workload identity.
#[derive(Clone, Default)]
pub struct Workload {
    pub environment: HashMap<String, String>,
    /// The origins that the identity may be sent to, besides the vendors' own hosts. This list is
    /// separate from the allowed origins, because anyone who can create an account can use the
    /// identity without knowing a secret.
    pub origins: Vec<Origin>,
}

#[derive(Clone)]
pub struct Ambient {
    context: Context,
    origins: Vec<Origin>,
}

impl Ambient {
    pub(super) fn new(Workload { environment, origins }: Workload, clients: Clients) -> Self {
        let context = Context::new()
            .with_env(StaticEnv { home_dir: None, envs: environment })
            .with_file_read(Files)
            .with_http_send(clients);
        Self { context, origins }
    }

    pub fn ensure_trusted(&self, pointer: &str, origin: &Origin) -> Result<(), BadAccount> {
        if self.origins.iter().any(|it| it.serves(origin.url())) {
            return Ok(());
        }
        Err(BadAccount::at(
            pointer,
            format!(
                "Kratchet's workload identity is not sent to {origin}; an operator can add that origin to KRATCHET_AMBIENT_ORIGINS"
            ),
        ))
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.context.env_var(name).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty())
    }

    /// Reads the file on every call, because platforms rotate their token files.
    pub async fn file(&self, path: &str) -> Result<String, VendorError> {
        Ok(self.context.file_read_as_string(path).await.map_err(failed)?.trim().to_owned())
    }

    pub async fn obtain<P: ProvideCredential>(
        &self,
        provider: P,
    ) -> Result<P::Credential, VendorError> {
        let credential = provider.provide_credential(&self.context).await.map_err(failed)?;
        credential.ok_or_else(|| failed(Error::config_invalid("the platform gave no credential")))
    }
}

/// The time left until a credential expires, or 10 minutes if the platform gives no expiry.
pub fn time_until(expiry: Option<Timestamp>) -> Duration {
    const DEFAULT_LIFETIME: Duration = Duration::from_mins(10);
    expiry.map_or(DEFAULT_LIFETIME, |it| {
        it.as_system_time().duration_since(std::time::SystemTime::now()).unwrap_or_default()
    })
}

fn failed(error: Error) -> VendorError {
    let fault = match error.kind() {
        ErrorKind::RateLimited => Fault::Throttled,
        _ if error.is_retryable() => Fault::NotSent,
        _ => Fault::Credentials,
    };
    // Text after a colon may be a response body, which may echo a token, so it is dropped.
    let what = error.to_string();
    let what = what.split(':').next().unwrap_or_default();
    VendorError::new(fault, format!("Kratchet's workload identity cannot be used ({what})"))
}

#[derive(Debug)]
struct Files;

impl FileRead for Files {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        let read = tokio::fs::read(path).await;
        read.map_err(|error| {
            Error::config_invalid(format!(
                "its token or credentials file cannot be read, {}",
                error.kind()
            ))
        })
    }
}

impl HttpSend for Clients {
    async fn http_send(
        &self,
        request: http::Request<Bytes>,
    ) -> reqsign_core::Result<http::Response<Bytes>> {
        let unreachable =
            |_| Error::unexpected("its token issuer cannot be reached").set_retryable(true);
        let request = reqwest::Request::try_from(request).map_err(unreachable)?;
        let response =
            self.for_identity(request.url()).execute(request).await.map_err(unreachable)?;
        let status = response.status();
        if status == http::StatusCode::TOO_MANY_REQUESTS {
            return Err(Error::rate_limited("its token issuer answered HTTP 429"));
        }
        if status.is_server_error() {
            return Err(Error::unexpected(format!(
                "its token issuer answered HTTP {}",
                status.as_u16()
            ))
            .set_retryable(true));
        }
        let mut answer = http::Response::new(response.bytes().await.map_err(unreachable)?);
        *answer.status_mut() = status;
        Ok(answer)
    }
}
