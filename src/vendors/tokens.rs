//! Short-lived credentials, which are cached and renewed shortly before they expire.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use secrecy::SecretString;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::{
    session::Keys,
    transport::{Bearer, Call, Queued, Sign, Transport},
};
use crate::domain::{Fault, VendorError, VendorMessage};

const RENEW_EARLY: Duration = Duration::from_secs(225);

/// A newly issued value and its lifetime.
pub type Issued<T> = Result<(T, Duration), VendorError>;

/// A cached value that is renewed before it expires. The lock is held during a renewal, so that
/// concurrent callers share its result.
pub struct Renewable<T>(Mutex<Option<(T, Instant)>>);

impl<T> Default for Renewable<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: Clone> Renewable<T> {
    pub async fn get(&self, renew: impl Future<Output = Issued<T>>) -> Result<T, VendorError> {
        let queued = Queued::begin();
        let mut cached = self.0.lock().await;
        drop(queued);
        if let Some((value, _)) = cached.as_ref().filter(|(_, renew_at)| Instant::now() < *renew_at)
        {
            return Ok(value.clone());
        }
        let (value, lifetime) = renew.await?;
        let lifetime = lifetime.min(Duration::from_hours(24));
        *cached = Some((value.clone(), Instant::now() + lifetime - RENEW_EARLY.min(lifetime / 2)));
        Ok(value)
    }

    pub async fn forget(&self) {
        *self.0.lock().await = None;
    }
}

#[async_trait]
pub trait Issuer: Send + Sync + 'static {
    async fn issue(&self) -> Issued<SecretString>;
}

pub struct AccessTokens {
    issuer: Box<dyn Issuer>,
    token: Renewable<SecretString>,
}

impl AccessTokens {
    pub fn from(issuer: impl Issuer) -> Arc<Self> {
        Arc::new(Self { issuer: Box::new(issuer), token: Renewable::default() })
    }

    pub async fn current(&self) -> Result<SecretString, VendorError> {
        self.token.get(self.issuer.issue()).await
    }
}

#[async_trait]
impl Keys for AccessTokens {
    async fn signer(&self) -> Result<Arc<dyn Sign>, VendorError> {
        Ok(Arc::new(Bearer(self.current().await?)))
    }

    async fn refresh_after(&self, error: &VendorError) -> bool {
        let is_rejected = error.fault == Fault::Credentials;
        if is_rejected {
            self.token.forget().await;
        }
        is_rejected
    }
}

/// Makes an OAuth 2 token request.
pub async fn exchange(transport: &Transport, call: Call<'_>) -> Issued<SecretString> {
    #[derive(Deserialize)]
    struct Granted {
        access_token: SecretString,
        expires_in: u64,
    }
    #[derive(Deserialize)]
    struct Denied {
        error: String,
        error_description: Option<String>,
    }

    let reply = transport.send(&call, None).await?;
    if reply.status.is_success() {
        let Granted { access_token, expires_in } = reply.parse()?;
        return Ok((access_token, Duration::from_secs(expires_in)));
    }
    Err(match reply.parse() {
        Ok(Denied { error, error_description })
            if matches!(reply.status.as_u16(), 400 | 401 | 403) =>
        {
            let message = error_description.unwrap_or_else(|| error.clone());
            reply.error(Fault::Credentials, VendorMessage::new(Some(error), message))
        }
        _ => reply.unexplained(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_value_is_cached_until_it_expires_or_is_forgotten() {
        let cached = Renewable::default();
        let get =
            async |value, lifetime| cached.get(async { Ok((value, lifetime)) }).await.unwrap();
        assert_eq!(get(1, Duration::ZERO).await, 1);
        assert_eq!(get(2, Duration::MAX).await, 2);
        assert_eq!(get(3, Duration::MAX).await, 2);
        cached.forget().await;
        assert_eq!(get(4, Duration::MAX).await, 4);
    }
}
