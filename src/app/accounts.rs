//! Vendor accounts. Credentials are verified at the vendor before they are stored, and the API
//! never returns them.

use std::{num::NonZeroU32, sync::Arc};

use sqlx::PgConnection;

use super::{
    App, Error, IdempotencyKey, Result, ensure_revision,
    idempotency::{self, Creation, Once},
    kubeconfigs, labels, webhooks,
};
use crate::{
    domain::{Account, Actor, Caller, Fault, Name, NewEvent, Origin, VendorError, may},
    store::{
        self,
        accounts::{Encrypted, StoredAccount},
    },
    vendors::{self, Credentials, Profile, Vendor},
};

pub struct NewAccount {
    pub account: Account,
    pub credentials: Credentials,
}

/// The outer `None` leaves a field as it is.
pub struct AccountEdit {
    pub credentials: Option<Credentials>,
    pub base_url: Option<Option<Origin>>,
    pub rate_limit: Option<Option<NonZeroU32>>,
    pub in_cluster_checks: Option<bool>,
    pub allow_rollback: Option<bool>,
    pub labels_from_tags: Option<Vec<String>>,
}

/// An account that is ready to be stored. Any new credentials have been tried at the vendor.
pub(super) struct Verified {
    pub old: Option<Account>,
    pub account: Account,
    pub has_new_credentials: bool,
    credentials: Encrypted,
}

impl Verified {
    pub async fn of_new(app: &App, account: Account, credentials: &Credentials) -> Result<Self> {
        ensure_vendor_has_tags(&account)?;
        let (_, credentials) = verify(app, &account, credentials).await?;
        Ok(Self { old: None, account, has_new_credentials: true, credentials })
    }

    pub async fn of_edit(
        app: &App,
        stored: StoredAccount,
        account: Account,
        new: Option<&Credentials>,
    ) -> Result<Self> {
        ensure_vendor_has_tags(&account)?;
        let credentials = match new {
            Some(credentials) => {
                let (vendor, encrypted) = verify(app, &account, credentials).await?;
                ensure_reads_upgrading_clusters(app, &account.name, &*vendor).await?;
                encrypted
            }
            None if account.base_url != stored.account.base_url => {
                let detail = "stored credentials are never sent to a new base_url; give them again in this request";
                return Err(Error::invalid("/credentials", detail));
            }
            None => stored.credentials,
        };
        Ok(Self {
            old: Some(stored.account),
            account,
            has_new_credentials: new.is_some(),
            credentials,
        })
    }

    /// If this is true, `store` needs the calendar lock exclusively, and held jobs have to be woken.
    pub fn relabels(&self) -> bool {
        self.old.as_ref().is_some_and(|old| old.labels_from_tags != self.account.labels_from_tags)
    }

    /// Returns the account as it is stored. A read after the commit could fail, and would report an
    /// error for a change that was made.
    pub async fn store(&self, tx: &mut PgConnection, actor: &Actor) -> Result<Account> {
        let Self { account, credentials, .. } = self;
        let event = if self.old.is_none() {
            (store::accounts::insert(&mut *tx, account, credentials).await)
                .map_err(Error::on("accounts_pkey", Error::NameTaken("account")))?;
            event("created", actor, account)
        } else {
            // No lock was held while the credentials were verified, so another edit may have committed
            // meanwhile. The update applies only to the revision that was read, and cannot undo that
            // edit.
            if !store::accounts::update(&mut *tx, account, credentials).await? {
                return Err(Error::Changed);
            }
            event("updated", actor, account).with("credentials_rotated", self.has_new_credentials)
        };
        store::events::record(tx, event).await?;
        if self.relabels() {
            labels::follow_tags_of_account(tx, account, actor).await?;
        }
        Ok(store::accounts::find(tx, &account.name)
            .await?
            .ok_or(Error::NotFound("account"))?
            .account)
    }
}

pub async fn create(
    app: &App,
    caller: &Caller<may::Administer>,
    new: NewAccount,
    key: Option<&IdempotencyKey>,
) -> Result<Account> {
    let creation = Creation { actor: &caller.actor, key };
    match idempotency::create_once(app, creation, add(app, creation, new)).await? {
        Once::Created(account) => Ok(account),
        Once::Replayed(name) => find(app, caller, &name).await,
    }
}

async fn add(app: &App, creation: Creation<'_>, new: NewAccount) -> Result<Account> {
    let verified = Verified::of_new(app, new.account, &new.credentials).await?;
    let mut tx = idempotency::begin_creating(app, creation, verified.account.name.as_str()).await?;
    let account = verified.store(&mut tx, creation.actor).await?;
    tx.commit().await?;
    Ok(account)
}

pub async fn find(app: &App, _: &Caller<may::Administer>, name: &Name) -> Result<Account> {
    let stored = store::accounts::find(&app.db, name).await?;
    Ok(stored.ok_or(Error::NotFound("account"))?.account)
}

pub async fn edit(
    app: &App,
    caller: &Caller<may::Administer>,
    name: &Name,
    edit: AccountEdit,
    revision: Option<i64>,
) -> Result<Account> {
    let stored = store::accounts::find(&app.db, name).await?.ok_or(Error::NotFound("account"))?;
    let old = &stored.account;
    ensure_revision(revision, old.revision)?;
    let account = Account {
        base_url: edit.base_url.unwrap_or(old.base_url.clone()),
        rate_limit: edit.rate_limit.unwrap_or(old.rate_limit),
        in_cluster_checks: edit.in_cluster_checks.unwrap_or(old.in_cluster_checks),
        allow_rollback: edit.allow_rollback.unwrap_or(old.allow_rollback),
        labels_from_tags: edit.labels_from_tags.unwrap_or(old.labels_from_tags.clone()),
        ..old.clone()
    };
    let verified = Verified::of_edit(app, stored, account, edit.credentials.as_ref()).await?;

    let mut tx = app.db.begin().await?;
    if verified.relabels() {
        store::locks::fleet_and_calendar(&mut tx).await?;
    }
    let account = verified.store(&mut tx, &caller.actor).await?;
    if verified.relabels() {
        store::jobs::wake_held(&mut tx, None).await?;
    }
    store::jobs::wake_account(&mut tx, name).await?;
    tx.commit().await?;
    Ok(account)
}

pub async fn delete(
    app: &App,
    caller: &Caller<may::Administer>,
    name: &Name,
    revision: Option<i64>,
) -> Result<()> {
    let account = find(app, caller, name).await?;
    ensure_revision(revision, account.revision)?;
    let mut tx = app.db.begin().await?;
    remove(&mut tx, &account, &caller.actor).await?;
    tx.commit().await?;
    app.connections.forget(name);
    Ok(())
}

pub(super) async fn remove(tx: &mut PgConnection, account: &Account, actor: &Actor) -> Result<()> {
    let deleted = store::accounts::delete(&mut *tx, account).await;
    if !deleted.map_err(Error::on("clusters_need_their_account", Error::AccountInUse))? {
        return Err(Error::Changed);
    }
    Ok(store::events::record(tx, event("deleted", actor, account)).await?)
}

/// Re-encrypts all credentials, kubeconfigs and webhook secrets with the newest key, so that
/// older keys can be dropped. Returns the accounts whose credentials no key can decrypt.
pub async fn reencrypt_secrets(app: &App) -> sqlx::Result<Vec<Name>> {
    kubeconfigs::reencrypt(app).await?;
    webhooks::reencrypt(app).await?;
    let mut unreadable = Vec::new();
    for stored in
        store::accounts::encrypted_with_other_keys(&app.db, &app.keyring.newest_id()).await?
    {
        let name = &stored.account.name;
        let Some(encrypted) = app.keyring.reencrypt(name.as_str(), &stored.credentials) else {
            unreadable.push(stored.account.name);
            continue;
        };
        store::accounts::save_reencrypted(&app.db, name, &stored.credentials, &encrypted).await?;
        tracing::info!(account = %name, "re-encrypted the account's credentials with the newest key");
    }
    Ok(unreadable)
}

async fn verify(
    app: &App,
    account: &Account,
    credentials: &Credentials,
) -> Result<(Arc<dyn Vendor>, Encrypted)> {
    let vendor = app.connections.connector.connect(account, credentials)?;
    vendor.verify().await.map_err(rejection)?;
    Ok((vendor, app.keyring.encrypt(account.name.as_str(), credentials.0.to_string().into_bytes())))
}

/// Checks that new credentials can read one of the clusters that are being upgraded. Valid
/// credentials for the wrong tenant would make those clusters look deleted, and fail their
/// upgrades.
async fn ensure_reads_upgrading_clusters(
    app: &App,
    account: &Name,
    vendor: &dyn Vendor,
) -> Result<()> {
    const SAMPLE: i64 = 3;
    let mut result = Ok(());
    for cluster in store::clusters::being_upgraded(&app.db, account, SAMPLE).await? {
        match vendor.observe(&cluster.vendor_ref).await {
            Ok(_) => return Ok(()),
            Err(mut error) => {
                let name = cluster.name;
                error.message = format!(
                    "These credentials cannot read {name}, which is being upgraded. {}",
                    error.message
                );
                result = Err(rejection(error));
            }
        }
    }
    result
}

fn ensure_vendor_has_tags(account: &Account) -> Result<()> {
    match vendors::profile(&account.vendor).filter(|it| !it.features.tags) {
        Some(Profile { title, .. }) if !account.labels_from_tags.is_empty() => Err(Error::invalid(
            "/labels_from_tags",
            format!("clusters at {title} have no tags; label them with kratchet clusters label"),
        )),
        _ => Ok(()),
    }
}

fn rejection(error: VendorError) -> Error {
    match error.fault {
        Fault::Credentials | Fault::NotFound | Fault::Refused => Error::CredentialsRejected(error),
        Fault::NotSent | Fault::Unanswered | Fault::Throttled | Fault::Busy => Error::Vendor(error),
    }
}

fn event(verb: &str, actor: &Actor, account: &Account) -> NewEvent {
    let name = &account.name;
    let event =
        NewEvent::new(format!("account.{verb}"), actor, format!("Account {name} was {verb}"));
    (event.with("account", name))
        .with("base_url", &account.base_url)
        .with("allow_rollback", account.allow_rollback)
        .with("labels_from_tags", &account.labels_from_tags)
}
