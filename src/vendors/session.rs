//! Authenticated calls for one account: signs each call, turns error responses into `VendorError`,
//! and pages through lists.

use std::sync::Arc;

use async_trait::async_trait;
use serde::de::DeserializeOwned;

use super::transport::{Call, Effect, Endpoint, Reply, Sign, Transport};
use crate::domain::{Fault, VendorError};

/// The source of an account's request signers.
#[async_trait]
pub trait Keys: Send + Sync {
    async fn signer(&self) -> Result<Arc<dyn Sign>, VendorError>;

    /// Drops any cached credential that `error` shows to be stale. Returns whether a retry with a
    /// new signature may succeed.
    async fn refresh_after(&self, error: &VendorError) -> bool;
}

/// Credentials that never need renewing.
pub struct FixedKey(pub Arc<dyn Sign>);

#[async_trait]
impl Keys for FixedKey {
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
    /// Classifies a response whose status is not 2xx.
    pub error: fn(&Reply, Effect) -> VendorError,
}

impl Session {
    /// Sends a call. A read that fails on stale credentials is retried once. A write is never
    /// retried here, because each write needs its own intent.
    pub async fn call(&self, call: Call<'_>) -> Result<Reply, VendorError> {
        match self.attempt(&call).await {
            Err((_, true)) if call.effect() == Effect::Read => {
                self.transport.forget_answer(&call);
                self.attempt(&call).await
            }
            first => first,
        }
        .map_err(|(error, _)| error)
    }

    pub async fn read<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, VendorError> {
        self.call(call).await?.parse()
    }

    pub async fn wait_for_slot(&self, endpoint: &'static Endpoint) -> Result<(), VendorError> {
        self.transport.wait_for_slot(&Call::new(endpoint, &[])).await
    }

    /// On failure, also returns whether the credentials were refreshed.
    async fn attempt(&self, call: &Call<'_>) -> Result<Reply, (VendorError, bool)> {
        let sent = self.transport.send_signed(call, self.keys.signer()).await;
        let reply = sent.map_err(|error| (error, false))?;
        if reply.status.is_success() {
            return Ok(reply);
        }
        let error = (self.error)(&reply, call.effect());
        let is_refreshed = self.keys.refresh_after(&error).await;
        Err((error, is_refreshed))
    }
}

const MAX_PAGES: usize = 5000;

/// A page of a list, and the cursor of the next.
pub type Page<T> = (Vec<T>, Option<String>);

/// Collects every page of a list. An empty page may still have a next page. A repeated cursor ends
/// the list if its page is empty. On a page with items it is an error, because the pagination loops
/// and the rest of the list cannot be read.
pub async fn all_pages<T, F>(
    mut page: impl FnMut(Option<String>) -> F,
) -> Result<Vec<T>, VendorError>
where
    F: Future<Output = Result<Page<T>, VendorError>>,
{
    let (mut items, mut cursors) = (Vec::new(), Vec::new());
    while cursors.len() < MAX_PAGES {
        let (more, next) = page(cursors.last().cloned()).await?;
        let is_empty = more.is_empty();
        items.extend(more);
        match next.filter(|next| !next.is_empty()) {
            Some(next) if !cursors.contains(&next) => cursors.push(next),
            Some(_) if !is_empty => {
                let message = "The vendor's list repeats a pagination cursor, so it cannot be read to its end";
                return Err(VendorError::new(Fault::Unanswered, message));
            }
            _ => return Ok(items),
        }
    }
    Err(VendorError::new(
        Fault::Unanswered,
        format!("The vendor's list has more than {MAX_PAGES} pages"),
    ))
}

/// Collects a list whose pages are numbered from 1. `page` returns a page's items and the list's
/// total. A deletion between two pages moves an item onto a page that has been read, so a total that
/// falls is an error, and so is a list that ends short of it.
pub async fn numbered_pages<T, F>(mut page: impl FnMut(String) -> F) -> Result<Vec<T>, VendorError>
where
    F: Future<Output = Result<(Vec<T>, usize), VendorError>>,
{
    let (mut items, mut earlier_total) = (Vec::new(), 0);
    for number in 1..=MAX_PAGES {
        let (more, total) = page(number.to_string()).await?;
        let is_empty = more.is_empty();
        items.extend(more);
        if total < earlier_total || (is_empty && items.len() < total) {
            break;
        }
        if items.len() >= total {
            return Ok(items);
        }
        earlier_total = total;
    }
    let message = "The vendor's list changed while it was read, or ends short of its total";
    Err(VendorError::new(Fault::Unanswered, message))
}

/// Turns "not found" into `None`, for a resource that may be deleted between a list and its read.
pub fn unless_not_found<T>(read: Result<T, VendorError>) -> Result<Option<T>, VendorError> {
    match read {
        Err(error) if error.fault == Fault::NotFound => Ok(None),
        read => read.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_numbered_list_is_whole_or_an_error() {
        let read = async |pages: &[(&str, usize)]| {
            let page = async |number: String| {
                let (items, total) = pages[number.parse::<usize>().unwrap() - 1];
                Ok((items.chars().collect(), total))
            };
            numbered_pages(page).await.ok().map(String::from_iter)
        };
        assert_eq!(read(&[("", 0)]).await.unwrap(), "");
        assert_eq!(read(&[("ab", 3), ("c", 3)]).await.unwrap(), "abc");
        assert_eq!(read(&[("ab", 3), ("cd", 4)]).await.unwrap(), "abcd");
        assert_eq!(read(&[("ab", 4), ("d", 3)]).await, None);
        assert_eq!(read(&[("ab", 3), ("", 3)]).await, None);
    }
}
