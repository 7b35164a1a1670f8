//! Registering every cluster that an account can see.

use std::{collections::HashSet, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use super::{App, Error, NewCluster, Result, clusters::check_labels};
use crate::{
    domain::{Caller, Labels, Name, may},
    store,
    vendors::Listed,
};

/// Within the time that a request may take. What is left over is for the next call.
const PATIENCE: Duration = Duration::from_secs(45);
const AT_ONCE: usize = 8;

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
}

impl App {
    pub async fn discover(
        &self,
        caller: &Caller<may::Administer>,
        account: &Name,
        labels: Labels,
        dry_run: bool,
    ) -> Result<Discovery> {
        check_labels(&labels)?;
        let deadline = Instant::now() + PATIENCE;
        let mut listed = self.vendor_of(account).await?.list().await.map_err(Error::Vendor)?;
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

        let register = |found: Found| async {
            let new = NewCluster {
                name: found.name.clone(),
                account: account.clone(),
                vendor_ref: found.vendor_ref.clone(),
                labels: labels.clone(),
                desired_version: None,
            };
            if Instant::now() >= deadline {
                return (found, None);
            }
            (found, timeout_at(deadline, self.register_cluster(caller, new, None)).await.ok())
        };
        let mut results = stream::iter(new).map(register).buffered(AT_ONCE);
        while let Some((found, result)) = results.next().await {
            match result {
                Some(Ok(_)) => discovery.registered.push(found),
                Some(Err(Error::AlreadyRegistered(name))) => {
                    discovery.known.push(Found { name, ..found })
                }
                Some(Err(error @ Error::Database(_))) => return Err(error),
                Some(Err(error)) => discovery.failed.push((found, error.to_string())),
                None => discovery.failed.push((
                    found,
                    "The time for one request ran out. Discover again to go on.".into(),
                )),
            }
        }
        Ok(discovery)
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
