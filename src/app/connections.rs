//! Adapters for stored accounts. Each is kept while its account is unchanged, since it holds an
//! access token.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use secrecy::ExposeSecret;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{App, Error, Result};
use crate::{
    domain::{Fault, Name, Time, VendorError},
    store::{self, accounts::StoredAccount},
    vendors::{Connector, Credentials, Vendor},
};

/// A quarter of a replica's default limit, so that one account whose calls hang cannot fill it.
const REQUESTS_AT_ONCE: usize = 128;

/// Members that requests read at once in one account. More would only queue for its quota.
const PLANNED_AT_ONCE: usize = 16;

type Places = Mutex<HashMap<Name, Arc<Semaphore>>>;

fn places_of(places: &Places, account: &Name, size: usize) -> Arc<Semaphore> {
    let mut places = places.lock().unwrap_or_else(PoisonError::into_inner);
    places.entry(account.clone()).or_insert_with(|| Arc::new(Semaphore::new(size))).clone()
}

/// By account, with the time of the account's last change.
type Cache = HashMap<Name, (Time, Arc<dyn Vendor>)>;

pub(super) struct Connections {
    pub connector: Connector,
    cache: Mutex<Cache>,
    places: Places,
    places_to_plan: Places,
}

impl Connections {
    pub fn new(connector: Connector) -> Self {
        Self {
            connector,
            cache: Mutex::default(),
            places: Mutex::default(),
            places_to_plan: Mutex::default(),
        }
    }

    pub fn forget(&self, account: &Name) {
        self.cache().remove(account);
    }

    /// Apart from the places of other requests, so that many rollouts at once crowd out nobody.
    pub async fn place_to_plan(&self, account: &Name) -> Option<OwnedSemaphorePermit> {
        places_of(&self.places_to_plan, account, PLANNED_AT_ONCE).acquire_owned().await.ok()
    }

    fn kept(&self, account: &Name, updated_at: Time) -> Option<Arc<dyn Vendor>> {
        self.cache().get(account).filter(|it| it.0 == updated_at).map(|it| it.1.clone())
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl App {
    pub async fn vendor_of(&self, account: &Name) -> Result<Arc<dyn Vendor>> {
        let stored =
            store::accounts::find(&self.db, account).await?.ok_or(Error::NotFound("account"))?;
        let updated_at = stored.account.updated_at;
        if let Some(vendor) = self.connections.kept(account, updated_at) {
            return Ok(vendor);
        }
        let credentials = self.open_credentials(&stored)?;
        let vendor = self.connections.connector.connect(&stored.account, &credentials);
        let vendor = vendor.map_err(|why| unusable(account, &why.detail))?;
        self.connections.cache().insert(account.clone(), (updated_at, vendor.clone()));
        Ok(vendor)
    }

    /// For one who has just read when the account last changed.
    pub async fn vendor_as_of(&self, account: &Name, updated_at: Time) -> Result<Arc<dyn Vendor>> {
        match self.connections.kept(account, updated_at) {
            Some(vendor) => Ok(vendor),
            None => self.vendor_of(account).await,
        }
    }

    /// For a request, which holds its place for as long as it calls the vendor.
    pub(super) async fn vendor_for_request(
        &self,
        account: &Name,
    ) -> Result<(Arc<dyn Vendor>, OwnedSemaphorePermit)> {
        let vendor = self.vendor_of(account).await?;
        let places = places_of(&self.connections.places, account, REQUESTS_AT_ONCE);
        let place = places.try_acquire_owned().map_err(|_| {
            let message = format!(
                "{REQUESTS_AT_ONCE} requests are already waiting for this account's vendor"
            );
            Error::Vendor(VendorError::own_limit(message))
        })?;
        Ok((vendor, place))
    }

    fn open_credentials(&self, stored: &StoredAccount) -> Result<Credentials> {
        let name = &stored.account.name;
        let opened = self.keyring.open(name.as_str(), &stored.credentials);
        let parsed = opened.and_then(|bytes| serde_json::from_slice(bytes.expose_secret()).ok());
        let why = "no key in KRATCHET_ENCRYPTION_KEY opens its credentials; add that key, or enter them again";
        parsed.map(Credentials).ok_or_else(|| unusable(name, why))
    }
}

fn unusable(account: &Name, why: &str) -> Error {
    let message = format!("The account {account} cannot be used: {why}");
    Error::Vendor(VendorError::new(Fault::Credentials, message))
}
