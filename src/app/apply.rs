//! Makes accounts, tokens, webhooks and rules match their declarations, in one transaction.
//!
//! A dry run does the same work and rolls it back, so it cannot report anything that the real run
//! would not do.

use std::collections::BTreeSet;

use sqlx::PgConnection;

use super::{
    App, Error, NewToken, Result,
    accounts::{self, Verified},
    connections, policies, rules, tokens, waiting,
    webhooks::{self, Replacement},
};
use crate::{
    domain::{
        Account, Actor, Block, Caller, Declaration, Declared, Freeze, Name, Policy, Protection,
        ResourceKind, Rule, Saved, Selector, Token, Webhook, WebhookOrder, Window, may,
        text::listed,
    },
    store::{self, accounts::StoredAccount},
    vendors::Credentials,
};

pub struct Options {
    pub set: Name,
    pub prune: bool,
    pub require_matches: bool,
    pub dry_run: bool,
}

#[derive(Clone)]
pub enum Resource {
    Account(Account),
    Token(Token),
    Webhook(Webhook),
    Window(Saved<Window>),
    Freeze(Saved<Freeze>),
    Protection(Saved<Protection>),
    VersionBlock(Saved<Block>),
    Policy(Box<Saved<Policy>>),
}

/// What became of one resource.
pub struct Applied {
    pub kind: ResourceKind,
    pub name: Name,
    pub change: Change,
    /// How many clusters its selector matches, if it has one.
    pub matches: Option<i64>,
}

#[derive(Default)]
pub struct Change {
    pub before: Option<Resource>,
    pub after: Option<Resource>,
    pub is_real: bool,
    /// The fields that changed and whose values cannot be shown.
    pub secrets: Vec<&'static str>,
    pub note: Option<String>,
}

pub async fn apply(
    app: &App,
    caller: &Caller<may::Administer>,
    declarations: Vec<Declaration>,
    options: Options,
) -> Result<Vec<Applied>> {
    let declared: Vec<_> = declarations.iter().map(|it| (it.kind, it.name.clone())).collect();
    let mut seen = BTreeSet::new();
    if let Some(index) = declared.iter().position(|it| !seen.insert(it)) {
        return Err(about(&declared, index)(Error::invalid("", "it is given twice")));
    }
    // Whatever calls a vendor or reads the whole fleet comes before any lock is taken.
    let mut verified = Vec::new();
    for (index, it) in declarations.iter().enumerate() {
        verified.push(check(app, &it.resource).await.map_err(about(&declared, index))?);
    }

    let (mut tx, actor) = (app.db.begin().await?, &caller.actor);
    store::locks::fleet_and_calendar(&mut tx).await?;
    let mut applied = Vec::new();
    for (index, (declaration, account)) in declarations.into_iter().zip(verified).enumerate() {
        let (kind, name) = declared[index].clone();
        let change = put(app, &mut tx, declaration, account, actor)
            .await
            .map_err(about(&declared, index))?;
        applied.push(Applied { kind, name, change, matches: None });
    }
    count_matches(&mut tx, &mut applied, options.require_matches).await?;
    store::applied::claim(&mut tx, &options.set, &declared).await?;
    if options.prune {
        let mut members = store::applied::members(&mut tx, &options.set).await?;
        members.retain(|it| !seen.contains(it));
        for (kind, name) in members {
            let subject = kind.subject(&name);
            let before = remove(&mut tx, kind, &name, actor)
                .await
                .map_err(|cause| Error::About { subject, cause: cause.into() })?;
            let change = Change { before: Some(before), is_real: true, ..Change::default() };
            applied.push(Applied { kind, name, change, matches: None });
        }
    }
    if options.dry_run {
        tx.rollback().await?;
        return Ok(applied);
    }

    // Jobs come last in the lock order.
    let changed: Vec<_> = applied.iter().filter(|it| it.change.is_real).collect();
    if !changed.is_empty() {
        store::jobs::wake_held(&mut tx, None).await?;
    }
    for it in &changed {
        match &it.change.after {
            Some(Resource::Account(_)) => store::jobs::wake_account(&mut tx, &it.name).await?,
            Some(Resource::Policy(saved)) => policies::schedule(&mut tx, saved).await?,
            _ => {}
        }
    }
    let now = store::now(&mut *tx).await?;
    tx.commit().await?;
    for account in changed.iter().filter(|it| it.kind == ResourceKind::Account) {
        app.connections.forget(&account.name);
    }
    if !changed.is_empty() {
        waiting::wait_for_writes_in_flight(app, now).await;
    }
    Ok(applied)
}

fn about(declared: &[(ResourceKind, Name)], index: usize) -> impl FnOnce(Error) -> Error {
    move |cause| {
        let (kind, name) = &declared[index];
        let cause = cause.under(&format!("/items/{index}")).into();
        Error::About { subject: kind.subject(name), cause }
    }
}

/// Returns the account to store, if this declares one that is new or has changed.
async fn check(app: &App, resource: &Declared) -> Result<Option<Verified>> {
    match resource {
        Declared::Account { account, credentials } => {
            verify(app, account, credentials.clone().map(Credentials)).await
        }
        Declared::Policy(policy) => policies::check(app, policy).await.map(|_| None),
        _ => Ok(None),
    }
}

async fn verify(
    app: &App,
    wanted: &Account,
    credentials: Option<Credentials>,
) -> Result<Option<Verified>> {
    let Some(stored) = store::accounts::find(&app.db, &wanted.name).await? else {
        let credentials = credentials
            .ok_or(Error::invalid("/credentials", "a new account needs its credentials"))?;
        return Verified::of_new(app, wanted.clone(), &credentials).await.map(Some);
    };
    let old = &stored.account;
    for (field, differs) in
        [("/vendor", old.vendor != wanted.vendor), ("/settings", old.settings != wanted.settings)]
    {
        if differs {
            return Err(Error::invalid(
                field,
                "this cannot change, because the account's clusters depend on it; declare another account",
            ));
        }
    }
    let is_moved = old.base_url != wanted.base_url;
    let credentials = credentials.filter(|given| is_moved || !has_credentials(app, &stored, given));
    let options = |it: &Account| {
        (it.rate_limit, it.in_cluster_checks, it.allow_rollback, it.labels_from_tags.clone())
    };
    if credentials.is_none() && !is_moved && options(old) == options(wanted) {
        return Ok(None);
    }
    let account = Account { revision: old.revision, ..wanted.clone() };
    Verified::of_edit(app, stored, account, credentials.as_ref()).await.map(Some)
}

fn has_credentials(app: &App, stored: &StoredAccount, given: &Credentials) -> bool {
    connections::decrypt_credentials(app, stored).is_ok_and(|it| it.0 == given.0)
}

async fn put(
    app: &App,
    tx: &mut PgConnection,
    declaration: Declaration,
    account: Option<Verified>,
    actor: &Actor,
) -> Result<Change> {
    let name = &declaration.name;
    match declaration.resource {
        Declared::Account { .. } => put_account(tx, name, account, actor).await,
        Declared::Token { roles, selector, expires_at } => {
            put_token(tx, NewToken { name: name.clone(), roles, selector, expires_at }, actor).await
        }
        Declared::Webhook(order) => put_webhook(app, tx, name, order, actor).await,
        Declared::Window(rule) => put_rule(tx, name, rule, actor, Resource::Window).await,
        Declared::Freeze(rule) => put_rule(tx, name, rule, actor, Resource::Freeze).await,
        Declared::Protection(rule) => put_rule(tx, name, rule, actor, Resource::Protection).await,
        Declared::VersionBlock(rule) => {
            put_rule(tx, name, rule, actor, Resource::VersionBlock).await
        }
        Declared::Policy(mut policy) => {
            let old = rules::lock(tx, name, None).await?;
            policy.inherit_schedule(old, store::now(&mut *tx).await?);
            put_rule(tx, name, *policy, actor, |it| Resource::Policy(it.into())).await
        }
    }
}

impl Change {
    fn none(resource: Resource) -> Self {
        Self { before: Some(resource.clone()), after: Some(resource), ..Self::default() }
    }

    fn of<T>(before: Option<T>, after: T, wrap: fn(T) -> Resource) -> Self {
        Self {
            before: before.map(wrap),
            after: Some(wrap(after)),
            is_real: true,
            ..Self::default()
        }
    }
}

async fn put_account(
    tx: &mut PgConnection,
    name: &Name,
    verified: Option<Verified>,
    actor: &Actor,
) -> Result<Change> {
    let Some(verified) = verified else {
        let stored = store::accounts::find(tx, name).await?.ok_or(Error::Changed)?;
        return Ok(Change::none(Resource::Account(stored.account)));
    };
    let after = verified.store(tx, actor).await?;
    let secrets = Vec::from_iter(
        (verified.old.is_some() && verified.has_new_credentials).then_some("credentials"),
    );
    Ok(Change { secrets, ..Change::of(verified.old, after, Resource::Account) })
}

async fn put_token(tx: &mut PgConnection, new: NewToken, actor: &Actor) -> Result<Change> {
    let name = new.name.clone();
    let before = store::tokens::find(&mut *tx, &name).await?;
    let is_real = tokens::declare(tx, before.as_ref(), new, actor).await?;
    let after = store::tokens::find(tx, &name).await?.ok_or(Error::Changed)?;
    let note =
        before.is_none().then(|| format!("Get its secret with: kratchet tokens rotate {name}"));
    Ok(Change { is_real, note, ..Change::of(before, after, Resource::Token) })
}

async fn put_webhook(
    app: &App,
    tx: &mut PgConnection,
    name: &Name,
    order: WebhookOrder,
    actor: &Actor,
) -> Result<Change> {
    let replacement = Replacement::lock(app, tx, name, order).await?;
    if let Some(old) = replacement.old.clone().filter(|_| replacement.changes_nothing()) {
        return Ok(Change::none(Resource::Webhook(old)));
    }
    let after = replacement.store(app, tx, actor).await?;
    let Replacement { old, changed_secrets: secrets, generated_secret, .. } = replacement;
    let note = generated_secret.map(|_| "Its signing secret is not shown. To verify its signatures, give it a secret of your own.".to_owned());
    Ok(Change { secrets, note, ..Change::of(old, after, Resource::Webhook) })
}

async fn put_rule<R: Rule + Clone>(
    tx: &mut PgConnection,
    name: &Name,
    rule: R,
    actor: &Actor,
    wrap: fn(Saved<R>) -> Resource,
) -> Result<Change> {
    Ok(match store::rules::lock::<R>(tx, name).await? {
        Some(old) if rules::are_alike(&old.rule, &rule) => Change::none(wrap(old)),
        old => {
            let saved = rules::save(tx, name, &rule, old.is_some(), actor).await?;
            Change::of(old, saved, wrap)
        }
    })
}

async fn remove(
    tx: &mut PgConnection,
    kind: ResourceKind,
    name: &Name,
    actor: &Actor,
) -> Result<Resource> {
    async fn rule<R: Rule>(tx: &mut PgConnection, name: &Name, actor: &Actor) -> Result<Saved<R>> {
        let old = store::rules::lock(tx, name).await?.ok_or(Error::Changed)?;
        rules::remove(tx, &old, actor).await.map(|()| old)
    }
    Ok(match kind {
        ResourceKind::Account => {
            let old = store::accounts::find(&mut *tx, name).await?.ok_or(Error::Changed)?.account;
            accounts::remove(tx, &old, actor).await?;
            Resource::Account(old)
        }
        ResourceKind::Token => {
            let old = store::tokens::find(&mut *tx, name).await?.ok_or(Error::Changed)?;
            tokens::remove(tx, name, actor).await?;
            Resource::Token(old)
        }
        ResourceKind::Webhook => {
            let old = store::webhooks::lock(tx, name).await?.ok_or(Error::Changed)?;
            webhooks::remove(tx, &old, actor).await?;
            Resource::Webhook(old.webhook)
        }
        ResourceKind::Window => Resource::Window(rule(tx, name, actor).await?),
        ResourceKind::Freeze => Resource::Freeze(rule(tx, name, actor).await?),
        ResourceKind::Protection => Resource::Protection(rule(tx, name, actor).await?),
        ResourceKind::VersionBlock => Resource::VersionBlock(rule(tx, name, actor).await?),
        ResourceKind::Policy => Resource::Policy(rule(tx, name, actor).await?.into()),
    })
}

/// This comes after every change, because an account's tags may have changed some labels.
async fn count_matches(
    tx: &mut PgConnection,
    applied: &mut [Applied],
    are_required: bool,
) -> Result<()> {
    let selector = |it: &Applied| it.change.after.as_ref().and_then(Resource::selector).cloned();
    let selecting: Vec<_> = applied.iter_mut().filter_map(|it| Some((selector(it)?, it))).collect();
    let selectors: Vec<_> = selecting.iter().map(|it| &it.0).collect();
    let counts = store::inventory::matching(tx, &selectors, None).await?;
    let mut idle = Vec::new();
    for ((selector, it), count) in selecting.into_iter().zip(counts) {
        it.matches = Some(count);
        idle.extend((count == 0).then(|| format!("{} ({selector})", it.kind.subject(&it.name))));
    }
    if are_required && !idle.is_empty() {
        return Err(Error::invalid("/items", format!("these match no cluster: {}", listed(idle))));
    }
    Ok(())
}

impl Resource {
    fn selector(&self) -> Option<&Selector> {
        match self {
            Self::Account(_) => None,
            Self::Token(it) => it.selector.as_ref(),
            Self::Webhook(it) => it.selector.as_ref(),
            Self::Window(it) => Some(it.rule.selector()),
            Self::Freeze(it) => Some(it.rule.selector()),
            Self::Protection(it) => Some(it.rule.selector()),
            Self::VersionBlock(it) => Some(it.rule.selector()),
            Self::Policy(it) => Some(it.rule.selector()),
        }
    }
}
