//! The identity that a platform gives this process. Each adapter asks for the one kind that the
//! environment names: no chain of guesses is run, and no program is.

use std::{collections::HashMap, time::Duration};

use axum::{body::Bytes, http};
use reqsign_core::{
    Context, Error, ErrorKind, FileRead, HttpSend, ProvideCredential, StaticEnv, time::Timestamp,
};

use super::transport::Clients;
use crate::domain::{Fault, VendorError};

#[derive(Clone)]
pub struct Ambient(Context);

impl Ambient {
    pub fn new(environment: HashMap<String, String>, clients: Clients) -> Self {
        let context = Context::new()
            .with_env(StaticEnv { home_dir: None, envs: environment })
            .with_file_read(Files)
            .with_http_send(clients);
        Self(context)
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.0.env_var(name).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty())
    }

    /// Read afresh each time, since platforms replace their token files.
    pub async fn file(&self, path: &str) -> Result<String, VendorError> {
        Ok(self.0.file_read_as_string(path).await.map_err(failed)?.trim().to_owned())
    }

    pub async fn obtain<P: ProvideCredential>(
        &self,
        provider: P,
    ) -> Result<P::Credential, VendorError> {
        let credential = provider.provide_credential(&self.0).await.map_err(failed)?;
        credential.ok_or_else(|| failed(Error::config_invalid("the platform gave no credential")))
    }
}

pub fn life_until(expiry: Option<Timestamp>) -> Duration {
    const UNTOLD: Duration = Duration::from_mins(10);
    expiry.map_or(UNTOLD, |it| {
        it.as_system_time().duration_since(std::time::SystemTime::now()).unwrap_or_default()
    })
}

fn failed(error: Error) -> VendorError {
    let fault = match error.kind() {
        ErrorKind::RateLimited => Fault::Throttled,
        _ if error.is_retryable() => Fault::NotSent,
        _ => Fault::Credentials,
    };
    // What follows a colon may be the body of an answer, which may echo a token.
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
            Error::config_invalid(format!("its file cannot be read, {}", error.kind()))
        })
    }
}

impl HttpSend for Clients {
    async fn http_send(
        &self,
        request: http::Request<Bytes>,
    ) -> reqsign_core::Result<http::Response<Bytes>> {
        let unreachable = |_| Error::unexpected("its issuer cannot be reached").set_retryable(true);
        let request = reqwest::Request::try_from(request).map_err(unreachable)?;
        let response =
            self.for_identity(request.url()).execute(request).await.map_err(unreachable)?;
        let status = response.status();
        let mut answer = http::Response::new(response.bytes().await.map_err(unreachable)?);
        *answer.status_mut() = status;
        Ok(answer)
    }
}
