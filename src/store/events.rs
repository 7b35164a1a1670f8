//! The event log.

use std::time::Duration;

use sqlx::{PgConnection, PgExecutor, PgPool, types::Json};
use uuid::Uuid;

use super::{clusters, parse, selector::predicate};
use crate::domain::{
    Actor, Event, EventId, Name, NewEvent, Rollout, RolloutId, Selector, UpgradeId,
};

/// Up to this many clusters, merging their events is cheaper than searching the whole log for them.
const FEW_CLUSTERS: usize = 200;

/// A rollout's error message can name members that the reader's selector hides. Such a reader gets a
/// generic message for the error's code.
macro_rules! event_in {
    ($row:ident) => {{
        let hidden_code = $row.data["code"].as_str().filter(|_| $row.tells_of_others);
        Event {
            id: EventId($row.position),
            kind: $row.kind,
            at: $row.at,
            actor: $row.actor.0,
            cluster: $row.cluster.map(parse).transpose()?,
            upgrade: $row.upgrade_id.map(UpgradeId),
            rollout: $row.rollout_id.map(RolloutId),
            message: hidden_code.and_then(Rollout::error_without_members).unwrap_or($row.message),
            data: $row.data,
        }
    }};
}

/// Inserts an event, and queues a delivery for each webhook that subscribes to it.
///
/// In a chat channel, the event of a rollout's member is not due until five minutes after the last
/// message. It goes out earlier if another event brings about a message, or the rollout ends.
pub async fn record(db: &mut PgConnection, event: NewEvent) -> sqlx::Result<()> {
    let is_for_people = event.is_for_people();
    sqlx::query!(
        "with event as (
             insert into events (type, actor, cluster_id, upgrade_id, message, data, rollout_id)
             values ($1, $2, $3, $4, $5, $6, $7) returning id)
         insert into deliveries (webhook_id, event_id, due_at)
         select w.id, event.id,
                greatest(now(), case when format <> 'standard' and $3::uuid is not null and $7::uuid is not null
                                     then last_sent_at + interval '5 min' end)
         from event, webhooks w
         where disabled_at is null
           and coalesce(types && array[$1, split_part($1, '.', 1) || '.*'], format = 'standard' or $8)
           and case when predicate is null then true
                    when $3 is not null then (select all_labels @@ predicate from clusters where id = $3)
                    else exists (select from members m join clusters c on c.id = m.cluster_id
                                 where m.rollout_id = $7 and c.all_labels @@ predicate) end",
        event.kind,
        Json(event.actor) as _,
        event.cluster.map(|id| id.0),
        event.upgrade.map(|id| id.0),
        event.message,
        event.data,
        event.rollout.map(|id| id.0),
        is_for_people,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Gives a `position` to every committed event that has none.
///
/// Readers cannot page by row id. Transaction A can take id 1 and commit after B has committed id
/// 2, and a reader whose cursor had reached 2 would never see 1. So positions are assigned after
/// the commit, by one transaction at a time under an advisory lock. A position thus never becomes
/// visible after a higher one.
pub async fn publish(db: impl PgExecutor<'_>) -> sqlx::Result<()> {
    sqlx::query!("select publish_events()").execute(db).await.map(drop)
}

/// The newest event's position. Every event up to it can be read.
pub async fn head(db: &PgPool) -> sqlx::Result<EventId> {
    publish(db).await?;
    let last = sqlx::query_scalar!("select max(position) from events").fetch_one(db).await?;
    Ok(EventId(last.unwrap_or_default()))
}

/// An event, with what a message about it needs besides.
pub struct Announcement {
    pub event: Event,
    pub rollout_name: Option<String>,
    /// What the vendor said of the failure that the event reports.
    pub vendor_message: Option<String>,
}

/// Reads events that have been queued for a webhook, oldest first. `within` is the webhook's selector.
pub async fn announcements(
    db: impl PgExecutor<'_>,
    ids: &[EventId],
    within: Option<&Selector>,
) -> sqlx::Result<Vec<Announcement>> {
    sqlx::query!(
        r#"select position as "position!", type as kind, at, actor as "actor: Json<Actor>",
                  c.name as "cluster?", e.upgrade_id, e.rollout_id, message, data, r.name as "rollout_name?",
                  tells_of_others(e, $2) as "tells_of_others!",
                  case when u.error -> 'code' = data -> 'code' then u.error #>> '{vendor,message}' end as vendor_message
           from events e left join clusters c on c.id = e.cluster_id left join upgrades u on u.id = e.upgrade_id
                left join rollouts r on r.id = e.rollout_id
           where position = any ($1) order by position"#,
        &ids.iter().map(|id| id.0).collect::<Vec<_>>(),
        predicate([within]),
    )
    .try_map(|row| Ok(Announcement { event: event_in!(row), rollout_name: row.rollout_name, vendor_message: row.vendor_message }))
    .fetch_all(db)
    .await
}

#[derive(Default)]
pub struct Filter {
    pub cluster: Option<Name>,
    pub upgrade: Option<UpgradeId>,
    pub rollout: Option<RolloutId>,
    pub types: Option<Vec<String>>,
}

pub struct Visibility<'a> {
    pub within: Option<&'a Selector>,
    /// Whether to include the events of accounts, tokens and rules, which belong to no cluster or rollout.
    pub beyond_clusters: bool,
}

/// Oldest first.
pub async fn page(
    db: &PgPool,
    filter: &Filter,
    visibility: Visibility<'_>,
    after: Option<EventId>,
    limit: i64,
) -> sqlx::Result<Vec<Event>> {
    // Read before the clusters. A later event could belong to a cluster that is not among them yet, and
    // the page would pass over it.
    let head = head(db).await?;
    // A separate query, because Postgres would estimate that a subquery returns ten clusters, and
    // would then scan a whole table.
    let clusters = match &filter.cluster {
        Some(name) => Some(clusters::ever_named(db, name).await?),
        None => None,
    };
    let few = match visibility.within.filter(|_| clusters.is_none() && filter.upgrade.is_none()) {
        Some(within) => clusters::few_matching(db, within, FEW_CLUSTERS).await?,
        None => None,
    };
    let positions = match few {
        Some(few) => Some(positions_among(db, &few, filter, (after, head), limit).await?),
        None => None,
    };
    sqlx::query!(
        r#"select position as "position!", type as kind, at, actor as "actor: Json<Actor>",
                  c.name as "cluster?", upgrade_id, rollout_id, message, data,
                  tells_of_others(e, $4) as "tells_of_others!"
           from events e left join clusters c on c.id = cluster_id
           where position > $1
             and ($2::uuid[] is null or cluster_id = any ($2))
             and ($3::uuid is null or upgrade_id = $3)
             and ($7::uuid is null or rollout_id = $7)
             and ($8::text[] is null or type = any ($8) or split_part(type, '.', 1) || '.*' = any ($8))
             and ($9::bigint[] is null or position = any ($9))
             and ($4::text is null or $9 is not null or all_labels @@ (select $4::jsonpath) or (cluster_id is null and exists (
                 select from members m join clusters mc on mc.id = m.cluster_id
                 where m.rollout_id = e.rollout_id and mc.all_labels @@ (select $4::jsonpath))))
             and ($5 or cluster_id is not null or rollout_id is not null)
           order by position limit $6"#,
        after.map_or(0, |id| id.0),
        clusters.as_deref(),
        filter.upgrade.map(|id| id.0),
        predicate([visibility.within]),
        visibility.beyond_clusters,
        limit,
        filter.rollout.map(|id| id.0),
        filter.types.as_deref(),
        positions.as_deref(),
    )
    .try_map(|row| Ok(event_in!(row)))
    .fetch_all(db)
    .await
}

/// The positions of a page of the events of these clusters and of their rollouts. It merges the first
/// page of each, so it reads none of the other clusters' events.
async fn positions_among(
    db: &PgPool,
    clusters: &[Uuid],
    filter: &Filter,
    (after, up_to): (Option<EventId>, EventId),
    limit: i64,
) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar!(
        r#"with wanted as not materialized (
               select position, cluster_id, rollout_id from events
               where position > $2 and position <= $6 and ($3::uuid is null or rollout_id = $3)
                 and ($4::text[] is null or type = any ($4) or split_part(type, '.', 1) || '.*' = any ($4)))
           select position as "position!"
           from unnest($1::uuid[]) as cluster,
                lateral (select position from wanted where cluster_id = cluster order by position limit $5) own
           union all
           select position
           from (select distinct rollout_id as rollout from members where cluster_id = any ($1)) rollouts,
                lateral (select position from wanted where rollout_id = rollout and cluster_id is null
                         order by position limit $5) own
           order by 1 limit $5"#,
        clusters,
        after.map_or(0, |id| id.0),
        filter.rollout.map(|id| id.0),
        filter.types.as_deref(),
        limit,
        up_to.0,
    )
    .fetch_all(db)
    .await
}

/// Deletes up to 5000 events that are older than `retention`, and returns how many. It keeps the
/// events of live upgrades and rollouts, and events that a webhook has yet to be sent.
pub async fn prune(db: impl PgExecutor<'_>, retention: Duration) -> sqlx::Result<u64> {
    let pruned = sqlx::query!(
        "delete from events where id in (
             select id from events
             where at < now() - make_interval(secs => $1)
               and (select outcome is null from upgrades u where u.id = upgrade_id) is not true
               and not exists (select from rollouts r where r.id = rollout_id and outcome is null)
               and not exists (select from deliveries d join webhooks w on w.id = webhook_id
                               where event_id = events.id and due_at is not null)
             limit 5000 for update skip locked)",
        retention.as_secs_f64(),
    );
    Ok(pruned.execute(db).await?.rows_affected())
}
