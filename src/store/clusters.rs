//! The records of registered clusters. Forgetting a cluster keeps its row, which its upgrades and
//! events refer to.

use std::time::Duration;

use serde::Deserialize;
use sqlx::{PgConnection, PgExecutor, types::Json};
use uuid::Uuid;

use super::{as_text, parse, selector::predicate};
use crate::domain::{
    Cluster, ClusterId, Condition, Labels, Lost, Maintenance, Name, NodeCensus, Observation,
    PaceLoan, Selector, Step, Tags, Time, Unreviewed, UpgradeId, VendorSupport,
};

#[derive(Debug, Deserialize)]
pub(super) struct Row {
    id: Uuid,
    name: String,
    account: String,
    vendor: String,
    vendor_ref: String,
    labels: Json<Labels>,
    tags: Json<Tags>,
    desired_version: Option<String>,
    drift: Option<String>,
    observed: Json<Observation>,
    observed_at: Time,
    lost: Option<Json<Lost>>,
    vendor_support: Option<Json<VendorSupport>>,
    conditions: Json<Vec<Condition>>,
    unreviewed: Option<Json<Box<Unreviewed>>>,
    outside_nodes: Option<Json<NodeCensus>>,
    maintenance: Option<Json<Maintenance>>,
    pace_loans: Json<Vec<PaceLoan>>,
    taken_back: Json<Vec<Step>>,
    live_upgrade: Option<Uuid>,
    revision: i64,
    created_at: Time,
}

pub(super) fn cluster(row: Row) -> sqlx::Result<Cluster> {
    Ok(Cluster {
        id: ClusterId(row.id),
        name: parse(row.name)?,
        account: parse(row.account)?,
        vendor: row.vendor,
        vendor_ref: row.vendor_ref,
        labels: row.labels.0,
        tags: row.tags.0,
        desired_version: row.desired_version.map(parse).transpose()?,
        drift: row.drift.map(parse).transpose()?,
        observed: row.observed.0,
        observed_at: row.observed_at,
        lost: row.lost.map(|it| it.0),
        vendor_support: row.vendor_support.map(|it| it.0),
        conditions: row.conditions.0,
        unreviewed: row.unreviewed.map(|it| it.0),
        outside_nodes: row.outside_nodes.map(|it| it.0),
        maintenance: row.maintenance.map(|it| it.0),
        pace_loans: row.pace_loans.0,
        taken_back: row.taken_back.0,
        live_upgrade: row.live_upgrade.map(UpgradeId),
        revision: row.revision,
        created_at: row.created_at,
    })
}

macro_rules! select {
    (from $clusters:literal, $rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            Row,
            r#"select id, name, account, vendor, vendor_ref, labels as "labels: _", desired_version,
                      drift, observed as "observed: _", observed_at, revision, created_at,
                      lost as "lost: _", vendor_support as "vendor_support: _",
                      conditions as "conditions: _", unreviewed as "unreviewed: _",
                      outside_nodes as "outside_nodes: _", maintenance as "maintenance: _",
                      pace_loans as "pace_loans: _", taken_back as "taken_back: _", tags as "tags: _",
                      (select id from upgrades where cluster_id = clusters.id and outcome is null) as live_upgrade
               from "# + $clusters + " where forgotten_at is null " + $rest
            $(, $arg)*
        )
        .try_map(cluster)
    };
    ($rest:literal $(, $arg:expr)*) => {
        select!(from "clusters", $rest $(, $arg)*)
    };
}

pub async fn insert(db: impl PgExecutor<'_>, cluster: &Cluster) -> sqlx::Result<()> {
    let enrolment = cluster.support().and_then(|it| it.enrolment);
    sqlx::query!(
        "insert into clusters
             (id, name, account, vendor, vendor_ref, labels, desired_version, drift, observed, observed_at,
              created_at, vendor_support, support_ends, conditions, unreviewed, standard_support_ends,
              extended_support_ends, outside_nodes, maintenance, tags)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)",
        cluster.id.0,
        cluster.name.as_str(),
        cluster.account.as_str(),
        cluster.vendor,
        cluster.vendor_ref,
        Json(&cluster.labels) as _,
        as_text(cluster.desired_version.as_ref()),
        as_text(cluster.drift.as_ref()),
        Json(&cluster.observed) as _,
        cluster.observed_at,
        cluster.created_at,
        cluster.vendor_support.as_ref().map(Json) as _,
        cluster.support().map(|it| it.ends),
        Json(&cluster.conditions) as _,
        cluster.unreviewed.as_ref().map(Json) as _,
        enrolment.map(|it| it.standard_ends),
        enrolment.map(|it| it.ends),
        cluster.outside_nodes.as_ref().map(Json) as _,
        cluster.maintenance.as_ref().map(Json) as _,
        Json(&cluster.tags) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The transaction must have locked the cluster, or this could overwrite a concurrent change.
pub async fn save(db: &mut PgConnection, cluster: &Cluster) -> sqlx::Result<()> {
    let enrolment = cluster.support().and_then(|it| it.enrolment);
    sqlx::query!(
        "update clusters
         set labels = $2, desired_version = $3, drift = $4, observed = $5, observed_at = $6, revision = $7,
             lost = $8, vendor_support = $9, support_ends = $10, conditions = $11, unreviewed = $12,
             standard_support_ends = $13, extended_support_ends = $14, outside_nodes = $15, maintenance = $16,
             pace_loans = $17, taken_back = $18, tags = $19
         where id = $1",
        cluster.id.0,
        Json(&cluster.labels) as _,
        as_text(cluster.desired_version.as_ref()),
        as_text(cluster.drift.as_ref()),
        Json(&cluster.observed) as _,
        cluster.observed_at,
        cluster.revision,
        cluster.lost.as_ref().map(Json) as _,
        cluster.vendor_support.as_ref().map(Json) as _,
        cluster.support().map(|it| it.ends),
        Json(&cluster.conditions) as _,
        cluster.unreviewed.as_ref().map(Json) as _,
        enrolment.map(|it| it.standard_ends),
        enrolment.map(|it| it.ends),
        cluster.outside_nodes.as_ref().map(Json) as _,
        cluster.maintenance.as_ref().map(Json) as _,
        Json(&cluster.pace_loans) as _,
        Json(&cluster.taken_back) as _,
        Json(&cluster.tags) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Records a read at `at` that showed no change from `known`, unless another has been stored since. The
/// commit does not wait for the disk, because losing it only makes the record look older.
pub async fn record_unchanged_read(
    db: impl PgExecutor<'_>,
    known: &Cluster,
    at: Time,
) -> sqlx::Result<()> {
    // Upstream's support dates come with the release, so they can change while the cluster does not.
    let enrolment = known.support().and_then(|it| it.enrolment);
    let recorded = sqlx::query!(
        "update clusters set observed_at = $3, support_ends = $4, standard_support_ends = $5, extended_support_ends = $6
         where id = $1 and observed_at = $2 and observed_at < $3 and lost is null
           and set_config('synchronous_commit', 'off', true) = 'off'",
        known.id.0,
        known.observed_at,
        at,
        known.support().map(|it| it.ends),
        enrolment.map(|it| it.standard_ends),
        enrolment.map(|it| it.ends),
    );
    recorded.execute(db).await.map(drop)
}

pub async fn forget(db: &mut PgConnection, id: ClusterId) -> sqlx::Result<()> {
    let forgotten = sqlx::query!("update clusters set forgotten_at = now() where id = $1", id.0);
    forgotten.execute(db).await.map(drop)
}

pub async fn find(
    db: impl PgExecutor<'_>,
    name: &Name,
    within: Option<&Selector>,
) -> sqlx::Result<Option<Cluster>> {
    select!(
        "and name = $1 and ($2::text is null or all_labels @@ $2::jsonpath)",
        name.as_str(),
        predicate([within])
    )
    .fetch_optional(db)
    .await
}

pub async fn by_id(db: impl PgExecutor<'_>, id: ClusterId) -> sqlx::Result<Option<Cluster>> {
    select!(from "(select * from clusters where id = $1 offset 0) clusters", "", id.0)
        .fetch_optional(db)
        .await
}

/// The clusters with these ids, including forgotten ones, sorted by name.
pub async fn by_ids_including_forgotten(
    db: impl PgExecutor<'_>,
    ids: &[ClusterId],
) -> sqlx::Result<Vec<Cluster>> {
    sqlx::query_scalar!(
        r#"select to_json(it) as "cluster!: Json<Row>"
           from (select c.*, (select id from upgrades where cluster_id = c.id and outcome is null) as live_upgrade
                 from clusters c where id = any ($1)) it
           order by name"#,
        &ids.iter().map(|id| id.0).collect::<Vec<_>>(),
    )
    .fetch_all(db)
    .await?
    .into_iter()
    .map(|row| cluster(row.0))
    .collect()
}

/// The sorted names of those of the clusters that match `within`.
pub async fn names(
    db: impl PgExecutor<'_>,
    ids: &[ClusterId],
    within: Option<&Selector>,
) -> sqlx::Result<Vec<Name>> {
    sqlx::query!(
        "select name from clusters
         where id = any ($1) and ($2::text is null or all_labels @@ (select $2::jsonpath)) order by name",
        &ids.iter().map(|id| id.0).collect::<Vec<_>>(),
        predicate([within]),
    )
    .try_map(|row| parse(row.name))
    .fetch_all(db)
    .await
}

pub async fn by_identity(
    db: impl PgExecutor<'_>,
    vendor: &str,
    identity: &str,
) -> sqlx::Result<Option<Cluster>> {
    select!("and vendor = $1 and identity = $2", vendor, identity).fetch_optional(db).await
}

/// Moves a pending post-restore review from a forgotten record of the same cluster to the caller,
/// so that forgetting and registering a cluster again does not skip its review.
pub async fn inherit_review(
    db: &mut PgConnection,
    cluster: &Cluster,
) -> sqlx::Result<Option<Box<Unreviewed>>> {
    let inherited = sqlx::query_scalar!(
        r#"update clusters c set unreviewed = null from clusters old
           where old.id = c.id and c.vendor = $1 and c.identity = $2 and c.unreviewed is not null and c.forgotten_at is not null
           returning old.unreviewed as "unreviewed!: Json<Box<Unreviewed>>""#,
        cluster.vendor,
        cluster.observed.identity,
    );
    Ok(inherited.fetch_optional(db).await?.map(|it| it.0))
}

/// Locks a cluster until the transaction ends, and then reads it.
///
/// This takes two statements on purpose. Suppose that transaction A holds the lock and inserts an
/// upgrade while B waits. B's locking statement took its snapshot before A committed, so its
/// `live_upgrade` subquery would miss A's upgrade. The second statement takes a new snapshot, which
/// includes it.
pub async fn lock(db: &mut PgConnection, id: ClusterId) -> sqlx::Result<Option<Cluster>> {
    sqlx::query_scalar!("select id from clusters where id = $1 for no key update", id.0)
        .fetch_one(&mut *db)
        .await?;
    by_id(db, id).await
}

/// Locks and reads the next page of the clusters that match, by name. A rollout locks its clusters in
/// another order, so the transaction must have taken `locks::fleet_and_calendar`.
pub async fn lock_matching(
    tx: &mut PgConnection,
    selector: &Selector,
    names: Option<&[Name]>,
    after: Option<&Name>,
    limit: i64,
) -> sqlx::Result<Vec<Cluster>> {
    let names: Option<Vec<_>> = names.map(|all| all.iter().map(Name::to_string).collect());
    select!(
        "and name > $1 and ($2::text is null or all_labels @@ $2::jsonpath) and ($4::text[] is null or name = any ($4))
         order by name limit $3 for no key update",
        after.map_or("", Name::as_str),
        predicate([Some(selector)]),
        limit,
        names.as_deref()
    )
    .fetch_all(tx)
    .await
}

/// The account's clusters that have gone longest without a read, and for at least `interval`. A
/// cluster with a step in progress is left out: its upgrade reads it, and uses the record's age to
/// time those reads.
pub async fn stalest(
    db: impl PgExecutor<'_>,
    account: &Name,
    interval: Duration,
    limit: i64,
) -> sqlx::Result<Vec<Cluster>> {
    select!(
        "and account_in_use = $1 and greatest(observed_at, tried_at) <= now() - make_interval(secs => $2)
         and (select (select true from intents where upgrade_id = u.id and settlement is null)
              from upgrades u where cluster_id = clusters.id and outcome is null) is null
         order by greatest(observed_at, tried_at) limit $3",
        account.as_str(),
        interval.as_secs_f64(),
        limit
    )
    .fetch_all(db)
    .await
}

/// The ids of the clusters that match, including forgotten ones. `None` if there are more than `limit`.
pub(super) async fn few_matching(
    db: impl PgExecutor<'_>,
    selector: &Selector,
    limit: usize,
) -> sqlx::Result<Option<Vec<Uuid>>> {
    let Some(predicate) = predicate([Some(selector)]) else { return Ok(None) };
    let ids = sqlx::query_scalar!(
        "select id from clusters where all_labels @@ $1::text::jsonpath limit $2",
        predicate,
        limit as i64 + 1,
    );
    Ok(Some(ids.fetch_all(db).await?).filter(|ids| ids.len() <= limit))
}

/// The ids of all the clusters that have had this name, including forgotten ones.
pub(super) async fn ever_named(db: impl PgExecutor<'_>, name: &Name) -> sqlx::Result<Vec<Uuid>> {
    sqlx::query_scalar!("select id from clusters where name = $1", name.as_str())
        .fetch_all(db)
        .await
}

pub async fn being_upgraded(
    db: impl PgExecutor<'_>,
    account: &Name,
    limit: i64,
) -> sqlx::Result<Vec<Cluster>> {
    select!(
        "and account_in_use = $1 and id in (select cluster_id from upgrades where outcome is null) limit $2",
        account.as_str(),
        limit
    )
    .fetch_all(db)
    .await
}

/// What a discovery needs in order to choose free names: the account's clusters with their
/// `vendor_ref`, and other accounts' clusters whose name begins with this account's, with `None`.
pub async fn references(
    db: impl PgExecutor<'_>,
    account: &Name,
) -> sqlx::Result<Vec<(Name, Option<String>)>> {
    sqlx::query!(
        "select name, case when account = $1 then vendor_ref end as vendor_ref from clusters
         where forgotten_at is null and (account = $1 or starts_with(name, $1)) order by name",
        account.as_str()
    )
    .try_map(|row| Ok((parse(row.name)?, row.vendor_ref)))
    .fetch_all(db)
    .await
}
