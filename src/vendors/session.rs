//! Calls made as one account: signed, and with errors put in our terms.

use std::sync::Arc;

use async_trait::async_trait;
use serde::de::DeserializeOwned;

use super::transport::{Call, Effect, Endpoint, Reply, Sign, Transport};
use crate::domain::{Fault, VendorError};

#[async_trait]
pub trait Keys: Send + Sync {
    async fn signer(&self) -> Result<Arc<dyn Sign>, VendorError>;

    /// Drops whatever `error` shows to be stale, and says whether signing afresh may help.
    async fn refresh_after(&self, error: &VendorError) -> bool;
}

/// A key that never changes.
pub struct Fixed(pub Arc<dyn Sign>);

#[async_trait]
impl Keys for Fixed {
    async fn signer(&self) -> Result<Arc<dyn Sign>, VendorError> {
        Ok(self.0.clone())
    }

    async fn refresh_after(&self, _: &VendorError) -> bool {
        false
    }
}

pub struct Session {
    pub transport: Transport,
    pub keys: Arc<dyn Keys>,
    /// What an answer other than 2xx means.
    pub error: fn(&Reply, Effect) -> VendorError,
}

impl Session {
    /// A read that met a stale key is made once more. A write never is: that takes a new intent.
    pub async fn call(&self, call: Call<'_>) -> Result<Reply, VendorError> {
        match self.attempt(&call).await {
            Err((_, true)) if call.effect() == Effect::Read => self.attempt(&call).await,
            first => first,
        }
        .map_err(|(error, _)| error)
    }

    pub async fn read<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, VendorError> {
        self.call(call).await?.parse()
    }

    pub async fn take_turn(&self, endpoint: &'static Endpoint) -> Result<(), VendorError> {
        self.transport.take_turn(&Call::new(endpoint, &[])).await
    }

    /// An error comes with whether the keys were refreshed.
    async fn attempt(&self, call: &Call<'_>) -> Result<Reply, (VendorError, bool)> {
        let signer = self.keys.signer().await.map_err(|error| (error.before_sending(), false))?;
        let reply =
            self.transport.send(call, Some(&*signer)).await.map_err(|error| (error, false))?;
        if reply.status.is_success() {
            return Ok(reply);
        }
        let error = (self.error)(&reply, call.effect());
        let is_refreshed = self.keys.refresh_after(&error).await;
        Err((error, is_refreshed))
    }
}

/// A page of a list, and the cursor of the next.
pub type Page<T> = (Vec<T>, Option<String>);

/// Every item of a list. An empty page may have a successor, unless that is a cursor which was
/// already followed. With items on the page, such a cursor is a loop, and the rest cannot be seen.
pub async fn all_pages<T, F>(
    mut page: impl FnMut(Option<String>) -> F,
) -> Result<Vec<T>, VendorError>
where
    F: Future<Output = Result<Page<T>, VendorError>>,
{
    const MOST_PAGES: usize = 5000;
    let (mut items, mut cursors) = (Vec::new(), Vec::new());
    while cursors.len() < MOST_PAGES {
        let (more, next) = page(cursors.last().cloned()).await?;
        let is_empty = more.is_empty();
        items.extend(more);
        match next.filter(|next| !next.is_empty()) {
            Some(next) if !cursors.contains(&next) => cursors.push(next),
            Some(_) if !is_empty => {
                let message = "The vendor's list leads back to a page that it has already given";
                return Err(VendorError::new(Fault::Unanswered, message));
            }
            _ => return Ok(items),
        }
    }
    Err(VendorError::new(
        Fault::Unanswered,
        format!("The vendor's list goes on past {MOST_PAGES} pages"),
    ))
}

/// `None` for something that went away between a list and the read of it.
pub fn unless_gone<T>(read: Result<T, VendorError>) -> Result<Option<T>, VendorError> {
    match read {
        Err(error) if error.fault == Fault::NotFound => Ok(None),
        read => read.map(Some),
    }
}
