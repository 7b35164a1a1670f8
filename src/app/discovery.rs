//! Registering every cluster that an account can see. What the account's quota does not allow within
//! the request is left to a job.

use std::{collections::HashSet, time::Duration};

use futures_util::{StreamExt, TryFutureExt, future::try_join_all, stream};
use tokio::time::Instant;

use super::{
    App, Error, NewCluster, Result,
    clusters::check_labels,
    idempotency::Creation,
    waiting::{through_throttling, until},
};
use crate::{
    domain::{Actor, Caller, Cluster, Fault, Labels, Name, NewEvent, Time, VendorError, may},
    store::{self, discoveries::Pending, jobs::Subject},
    vendors::{Listed, as_background_work, as_one_errand},
};

const AT_ONCE: usize = 8;
/// After throttling, where the vendor has not said how long to wait.
const PAUSE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub struct Found {
    pub name: Name,
    pub vendor_ref: String,
}

#[derive(Default)]
pub struct Discovery {
    pub registered: Vec<Found>,
    pub known: Vec<Found>,
    /// On record for this account, and no longer listed by the vendor.
    pub missing: Vec<Found>,
    pub failed: Vec<(Found, String)>,
    /// Left to the account's job.
    pub pending: Vec<Found>,
}

enum Registration {
    Registered,
    /// Under this name, through this account or another.
    Known(Name),
    Failed(String),
}

impl App {
    pub async fn discover(
        &self,
        caller: &Caller<may::Administer>,
        account: &Name,
        labels: Labels,
        dry_run: bool,
        deadline: Instant,
    ) -> Result<Discovery> {
        check_labels(&labels)?;
        let vendor = self.vendor_of(account).await?;
        let list = || as_one_errand(vendor.list()).map_err(Error::Vendor);
        let mut listed = until(deadline, through_throttling(list)).await.ok_or_else(|| {
            let message =
                "The account's clusters could not be listed in the time that a request may take";
            Error::Vendor(VendorError::new(Fault::Throttled, message))
        })??;
        listed.sort_by(|a, b| a.vendor_ref.cmp(&b.vendor_ref));
        listed.dedup_by(|a, b| a.vendor_ref == b.vendor_ref);
        let on_record = store::clusters::references(&self.db, account).await?;
        let mut discovery = Discovery::default();
        let mut taken = HashSet::new();
        for (name, vendor_ref) in on_record {
            taken.insert(name.clone());
            let Some(vendor_ref) = vendor_ref else { continue };
            match listed.binary_search_by(|it| it.vendor_ref.cmp(&vendor_ref)) {
                Ok(index) => discovery
                    .known
                    .push(Found { name, vendor_ref: listed.remove(index).vendor_ref }),
                Err(_) => discovery.missing.push(Found { name, vendor_ref }),
            }
        }
        let new: Vec<_> = listed.into_iter().map(|it| named(account, it, &mut taken)).collect();
        if dry_run {
            return Ok(Discovery { registered: new, ..discovery });
        }

        let pending = |Found { name, vendor_ref }| {
            let (labels, requested_by) = (labels.clone(), caller.actor.clone());
            Pending { name, vendor_ref, labels, requested_by }
        };
        let new = new.into_iter().map(pending).collect();
        match self.register_until(deadline, account, new, &mut discovery).await {
            Ok(()) => Ok(discovery),
            Err(Error::Database(cause)) => Err(Error::CutShort(cause)),
            Err(error) => Err(error),
        }
    }

    async fn register_until(
        &self,
        deadline: Instant,
        account: &Name,
        new: Vec<Pending>,
        discovery: &mut Discovery,
    ) -> Result<()> {
        let register = |pending: Pending| async move {
            let outcome =
                until(deadline, through_throttling(|| self.register_found(account, &pending)))
                    .await;
            (pending, outcome)
        };
        let (mut results, mut left) =
            (stream::iter(new).map(register).buffered(AT_ONCE), Vec::new());
        while let Some((pending, outcome)) = results.next().await {
            let found =
                Found { name: pending.name.clone(), vendor_ref: pending.vendor_ref.clone() };
            match outcome.transpose()? {
                Some(Registration::Registered) => discovery.registered.push(found),
                Some(Registration::Known(name)) => discovery.known.push(Found { name, ..found }),
                Some(Registration::Failed(why)) => discovery.failed.push((found, why)),
                None => {
                    discovery.pending.push(found);
                    left.push(pending);
                }
            }
        }

        if !left.is_empty() {
            let mut tx = self.db.begin().await?;
            store::discoveries::insert(&mut tx, account, &left).await?;
            let job = Subject::of_account(Subject::Discovery, account);
            store::jobs::enqueue(&mut tx, job, account.as_str(), None).await?;
            tx.commit().await?;
        }
        Ok(())
    }

    /// One pass of the account's job. Returns when the next is due, or `None` if nothing is left.
    pub async fn register_pending(&self, account: &Name) -> Result<Option<Time>> {
        let batch = store::discoveries::next(&self.db, account, AT_ONCE as i64).await?;
        let pauses: Vec<_> = batch.iter().map(|it| self.register_or_pause(account, it)).collect();
        match try_join_all(pauses).await?.into_iter().max() {
            Some(pause) => Ok(Some(store::now(&self.db).await? + pause)),
            None => Ok(None),
        }
    }

    async fn register_or_pause(&self, account: &Name, pending: &Pending) -> Result<Duration> {
        let outcome = match self.register_found(account, pending).await {
            Err(error) if error.is_throttled() => return Ok(error.retry_after().unwrap_or(PAUSE)),
            outcome => outcome?,
        };
        let mut tx = self.db.begin().await?;
        if let Registration::Failed(why) = outcome {
            let message = format!("{} could not be registered. {why}", pending.name);
            let event = (NewEvent::new("account.discovery_failed", &Actor::system(), message))
                .with("account", account)
                .with("vendor_ref", &pending.vendor_ref);
            store::events::record(&mut tx, event).await?;
        }
        store::discoveries::delete(&mut *tx, account, &pending.vendor_ref).await?;
        tx.commit().await?;
        Ok(Duration::ZERO)
    }

    /// The only errors are throttling and the database's.
    async fn register_found(&self, account: &Name, pending: &Pending) -> Result<Registration> {
        // The job and a repeated discovery can both be working through the same clusters.
        let is_registered = async || {
            let cluster = store::clusters::find(&self.db, &pending.name, None).await?;
            let is_ours =
                |it: Cluster| it.account == *account && it.vendor_ref == pending.vendor_ref;
            Ok::<_, Error>(cluster.is_some_and(is_ours))
        };
        if is_registered().await? {
            return Ok(Registration::Known(pending.name.clone()));
        }
        let new = NewCluster {
            name: pending.name.clone(),
            account: account.clone(),
            vendor_ref: pending.vendor_ref.clone(),
            labels: pending.labels.clone(),
            desired_version: None,
        };
        let creation = Creation { actor: &pending.requested_by, key: None };
        match as_background_work(as_one_errand(self.add_cluster(creation, new))).await {
            Ok(_) => Ok(Registration::Registered),
            Err(Error::AlreadyRegistered(name)) => Ok(Registration::Known(name)),
            Err(Error::NameTaken(_)) if is_registered().await? => {
                Ok(Registration::Known(pending.name.clone()))
            }
            Err(error) if error.is_throttled() || matches!(error, Error::Database(_)) => Err(error),
            Err(error) => Ok(Registration::Failed(error.to_string())),
        }
    }
}

/// `account.name`, lengthened until it is free.
fn named(account: &Name, Listed { name, vendor_ref }: Listed, taken: &mut HashSet<Name>) -> Found {
    let long = match vendor_ref.to_lowercase().ends_with(&name.to_lowercase()) {
        true => vendor_ref.replace('/', "."),
        false => format!("{name}.{vendor_ref}"),
    };
    let readable =
        [&name, &long].into_iter().filter(|it| it.contains(|c: char| c.is_ascii_alphanumeric()));
    let readable = readable.map(|it| Name::from_any(&format!("{account}.{it}"), ""));
    let hashed = (0_u32..).map(|round| {
        Name::told_apart(&format!("{account}.{name}"), &format!("{vendor_ref} {round}"))
    });
    let name = readable
        .chain(hashed)
        .find(|it| taken.insert(it.clone()))
        .expect("the hashes never run out");
    Found { name, vendor_ref }
}
