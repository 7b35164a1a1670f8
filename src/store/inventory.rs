//! Counts of clusters.

use sqlx::PgExecutor;

use super::selector::predicate;
use crate::domain::{LabelKey, Name, Selector};

/// A number of clusters that have the same value for every attribute that the summary counts by.
pub struct Group {
    pub vendor: String,
    pub minor: Option<String>,
    pub drift: Option<String>,
    pub status: String,
    pub support: String,
    pub is_past_support: bool,
    pub auto_upgrades: bool,
    pub is_half_upgraded: bool,
    /// The value of the label that was asked for.
    pub label: Option<String>,
    pub clusters: i64,
}

/// The clusters that match, in groups. The whole fleet is not counted, because its counts are kept.
pub async fn groups(
    db: impl PgExecutor<'_>,
    selector: Option<&Selector>,
    within: Option<&Selector>,
    label: Option<&LabelKey>,
) -> sqlx::Result<Vec<Group>> {
    sqlx::query_as!(
        Group,
        r#"select vendor as "vendor!", minor, drift, status as "status!",
                  support_status(support_ends, standard_support_ends, extended_support_ends, today) as "support!",
                  coalesce(support_ends < today, false) as "is_past_support!",
                  auto_upgrades as "auto_upgrades!", is_half_upgraded as "is_half_upgraded!",
                  label, sum(clusters)::bigint as "clusters!"
           from (select vendor, minor, drift, status, support_ends, standard_support_ends, extended_support_ends,
                        auto_upgrades, is_half_upgraded, clusters, null as label
                 from cluster_counts where $1::text is null and $2::text is null
                 union all
                 select it.*, all_labels ->> $2 from clusters c, counted_as(c, 1) it
                 where ($1 is not null or $2 is not null) and ($1 is null or all_labels @@ $1::jsonpath)) counts,
                cast(now() at time zone 'UTC' as date) as today
           group by 1, 2, 3, 4, 5, 6, 7, 8, 9 having sum(clusters) <> 0"#,
        predicate([selector, within]),
        label.map(LabelKey::as_str),
    )
    .fetch_all(db)
    .await
}

/// Replaces the rows that changes have appended to `cluster_counts` with their sums.
pub async fn fold_counts(db: impl PgExecutor<'_>) -> sqlx::Result<()> {
    sqlx::query!(
        "with taken as (
             delete from cluster_counts
             where exists (select from cluster_counts where not is_folded)
               and ctid = any (array(select ctid from cluster_counts for update skip locked))
             returning *)
         insert into cluster_counts
         select vendor, minor, drift, status, support_ends, standard_support_ends, extended_support_ends,
                auto_upgrades, is_half_upgraded, sum(clusters), true
         from taken group by 1, 2, 3, 4, 5, 6, 7, 8, 9 having sum(clusters) <> 0"
    )
    .execute(db)
    .await
    .map(drop)
}

/// How many of the clusters that match have a live upgrade.
pub async fn upgrading(
    db: impl PgExecutor<'_>,
    selector: Option<&Selector>,
    within: Option<&Selector>,
) -> sqlx::Result<i64> {
    sqlx::query_scalar!(
        r#"select count(*) as "count!" from upgrades
           where outcome is null
             and ($1::text is null or cluster_id in (select id from clusters where all_labels @@ $1::jsonpath))"#,
        predicate([selector, within]),
    )
    .fetch_one(db)
    .await
}

/// The clusters on one minor that run one version of a managed add-on.
pub struct AddonGroup {
    pub name: String,
    pub minor: Option<String>,
    pub version: String,
    pub clusters: i64,
}

pub async fn addons(
    db: impl PgExecutor<'_>,
    selector: Option<&Selector>,
    within: Option<&Selector>,
) -> sqlx::Result<Vec<AddonGroup>> {
    sqlx::query_as!(
        AddonGroup,
        r#"select addon ->> 'name' as "name!", substring(observed #>> '{control_plane,version}' from '\d+\.\d+') as minor,
                  addon ->> 'version' as "version!", count(*) as "clusters!"
           from clusters, jsonb_array_elements(observed -> 'addons') as addon
           where forgotten_at is null and ($1::text is null or all_labels @@ $1::jsonpath)
           group by 1, 2, 3 order by 1, 2, sortable_version(addon ->> 'version') desc"#,
        predicate([selector, within]),
    )
    .fetch_all(db)
    .await
}

/// How many clusters each of `selectors` matches.
pub async fn matching(
    db: impl PgExecutor<'_>,
    selectors: &[&Selector],
    within: Option<&Selector>,
) -> sqlx::Result<Vec<i64>> {
    let predicates: Vec<_> = selectors.iter().map(|it| predicate([Some(*it), within])).collect();
    sqlx::query_scalar!(
        r#"select (select count(*) from clusters
                   where forgotten_at is null and (predicate is null or all_labels @@ predicate)) as "count!"
           from unnest($1::text[]::jsonpath[]) with ordinality as given (predicate, place) order by place"#,
        &predicates as &[Option<String>],
    )
    .fetch_all(db)
    .await
}

pub async fn in_account(db: impl PgExecutor<'_>, account: &Name) -> sqlx::Result<i64> {
    let count = sqlx::query_scalar!(
        r#"select count(*) as "count!" from clusters where account_in_use = $1"#,
        account.as_str()
    );
    count.fetch_one(db).await
}
