//! Changes to clusters' labels: by hand, for many clusters at once, and from the vendors' tags.

use std::collections::BTreeMap;

use sqlx::PgConnection;

use super::{App, Error, Result};
use crate::{
    domain::{
        Account, Actor, Caller, Cluster, LabelKey, LabelValue, Labels, MOST_LABELS, Name, NewEvent,
        Selector, VendorTags, may,
    },
    store::{self, jobs::Subject},
};

/// How many clusters are in memory at once, however many are labelled.
const PAGE: i64 = 500;

/// Merged into a cluster's labels. `None` removes a label.
pub type LabelChanges = BTreeMap<LabelKey, Option<LabelValue>>;

#[derive(Default)]
pub struct Labelled {
    pub matched: usize,
    pub changed: Vec<Name>,
}

/// Changes the labels of every cluster that matches, or of none.
pub async fn label_clusters(
    app: &App,
    caller: &Caller<may::Administer>,
    (selector, names): (&Selector, Option<&[Name]>),
    changes: &LabelChanges,
    dry_run: bool,
) -> Result<Labelled> {
    if changes.is_empty() {
        return Err(Error::invalid("/labels", "name at least one label to set or remove"));
    }
    let mut tx = app.db.begin().await?;
    store::locks::fleet_and_calendar(&mut tx).await?;
    let labelled =
        edit_matching(&mut tx, (selector, names), &caller.actor, |it| merge(it, changes)).await?;
    if labelled.matched == 0 {
        return Err(Error::invalid("/selector", "the selector matches no cluster"));
    }
    if !dry_run {
        store::jobs::wake_held(&mut tx, None).await?;
        tx.commit().await?;
    }
    Ok(labelled)
}

/// Labels an account's clusters from the tags that they had at their last read. The caller must have
/// taken `locks::fleet_and_calendar`, and must wake the upgrades and rollouts that are held.
pub(super) async fn follow_tags_of_account(
    tx: &mut PgConnection,
    account: &Account,
    actor: &Actor,
) -> Result<()> {
    let selector = format!("account={}", account.name).parse();
    let follow = |cluster: &mut Cluster| {
        cluster.tags.update_labels(&account.labels_from_tags, &mut cluster.labels);
        Ok(())
    };
    edit_matching(tx, (&selector.expect("a name is a label value"), None), actor, follow)
        .await
        .map(drop)
}

/// Takes in the tags that a read of a locked cluster has shown. The caller has to save the cluster,
/// and then to call `announce` if this returns true.
pub(super) async fn follow_tags(
    tx: &mut PgConnection,
    cluster: &mut Cluster,
    tags: VendorTags,
) -> sqlx::Result<bool> {
    let wanted =
        store::accounts::find(tx, &cluster.account).await?.map(|it| it.account.labels_from_tags);
    let before = (cluster.labels.clone(), cluster.tags.skipped.clone());
    cluster.tags.at_vendor = Some(tags);
    cluster.tags.update_labels(&wanted.unwrap_or_default(), &mut cluster.labels);
    let has_changed = (&cluster.labels, &cluster.tags.skipped) != (&before.0, &before.1);
    cluster.revision += i64::from(has_changed);
    Ok(has_changed)
}

/// Records that a cluster was updated. Labels decide which calendar rules apply, so that may have
/// ended a hold.
pub(super) async fn announce(
    tx: &mut PgConnection,
    cluster: &Cluster,
    actor: &Actor,
) -> sqlx::Result<()> {
    store::events::record(tx, event("updated", actor, cluster)).await?;
    if let Some(upgrade) = cluster.live_upgrade {
        store::jobs::wake(tx, Subject::Upgrade(upgrade)).await?;
    }
    store::jobs::wake_rollouts_of(tx, &[cluster.id]).await
}

pub(super) fn merge(cluster: &mut Cluster, changes: &LabelChanges) -> Result<()> {
    for (key, value) in changes {
        let old = match value {
            Some(value) => cluster.labels.insert(key.clone(), value.clone()),
            None => cluster.labels.remove(key),
        };
        if old != *value && cluster.tags.labels.contains(key) {
            let (name, account) = (&cluster.name, &cluster.account);
            return Err(Error::invalid(
                &format!("/labels/{}", key.as_str().replace('/', "~1")),
                format!(
                    "on {name}, {key} follows a tag. Change the tag at the vendor, or take it out of labels_from_tags on the account {account}"
                ),
            ));
        }
    }
    check(&cluster.labels)
}

pub(super) fn check(labels: &Labels) -> Result<()> {
    if let Some(key) = labels.keys().find(|key| key.is_built_in()) {
        return Err(Error::invalid(
            &format!("/labels/{key}"),
            format!("{key} is a built-in label, which Kratchet sets"),
        ));
    }
    if labels.len() > MOST_LABELS {
        return Err(Error::invalid(
            "/labels",
            format!("a cluster has at most {MOST_LABELS} labels"),
        ));
    }
    Ok(())
}

/// An event about a cluster's record, with the labels that it then had.
pub(super) fn event(verb: &str, actor: &Actor, cluster: &Cluster) -> NewEvent {
    let mut message = format!("Cluster {} was {verb}", cluster.name);
    if !cluster.tags.skipped.is_empty() {
        let skipped: Vec<_> = cluster.tags.skipped.iter().map(|it| it.message.as_str()).collect();
        message = format!("{message}. {}", skipped.join(" "));
    }
    (NewEvent::new(format!("cluster.{verb}"), actor, message).on_cluster(cluster.id))
        .with("labels", &cluster.labels)
        .with("desired_version", &cluster.desired_version)
}

async fn edit_matching(
    tx: &mut PgConnection,
    (selector, names): (&Selector, Option<&[Name]>),
    actor: &Actor,
    edit: impl Fn(&mut Cluster) -> Result<()>,
) -> Result<Labelled> {
    let (mut labelled, mut last) = (Labelled::default(), None);
    loop {
        let page = store::clusters::lock_matching(tx, selector, names, last.as_ref(), PAGE).await?;
        let Some(end) = page.last() else { return Ok(labelled) };
        last = Some(end.name.clone());
        labelled.matched += page.len();
        for mut cluster in page {
            let before = (cluster.labels.clone(), cluster.tags.clone());
            edit(&mut cluster)?;
            if (&cluster.labels, &cluster.tags) != (&before.0, &before.1) {
                cluster.revision += 1;
                store::clusters::save(tx, &cluster).await?;
                store::events::record(tx, event("updated", actor, &cluster)).await?;
                labelled.changed.push(cluster.name);
            }
        }
    }
}
