//! The event log.

use std::time::Duration;

use sqlx::{PgConnection, PgExecutor, PgPool, types::Json};

use super::{clusters, parse, selector::predicate};
use crate::domain::{
    Actor, Event, EventId, Name, NewEvent, Rollout, RolloutId, Selector, UpgradeId,
};

/// Inserts an event, and queues a delivery for each webhook that subscribes to its type.
pub async fn record(db: &mut PgConnection, event: NewEvent) -> sqlx::Result<()> {
    sqlx::query!(
        "with event as (
             insert into events (type, actor, cluster_id, upgrade_id, message, data, rollout_id)
             values ($1, $2, $3, $4, $5, $6, $7) returning id)
         insert into deliveries (webhook_id, event_id)
         select w.id, event.id from event, webhooks w
         where types is null or types && array[$1, split_part($1, '.', 1) || '.*']",
        event.kind,
        Json(event.actor) as _,
        event.cluster.map(|id| id.0),
        event.upgrade.map(|id| id.0),
        event.message,
        event.data,
        event.rollout.map(|id| id.0),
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

pub async fn find(db: &PgPool, id: EventId) -> sqlx::Result<Option<Event>> {
    let all = Visibility { within: None, beyond_clusters: true };
    let next = page(db, &Filter::default(), all, Some(EventId(id.0 - 1)), 1).await?.pop();
    Ok(next.filter(|event| event.id == id))
}

#[derive(Default)]
pub struct Filter {
    pub cluster: Option<Name>,
    pub upgrade: Option<UpgradeId>,
    pub rollout: Option<RolloutId>,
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
    publish(db).await?;
    // A separate query, because Postgres would estimate that a subquery returns ten clusters, and
    // would then scan a whole table.
    let clusters = match &filter.cluster {
        Some(name) => Some(clusters::ever_named(db, name).await?),
        None => None,
    };
    sqlx::query!(
        r#"select position as "position!", type as kind, at, actor as "actor: Json<Actor>",
                  c.name as "cluster?", upgrade_id, rollout_id, message, data,
                  case when $4::text is not null and type in ('rollout.needs_attention', 'rollout.failed') then exists (
                      select from members m join clusters mc on mc.id = m.cluster_id
                      where m.rollout_id = e.rollout_id and not mc.all_labels @@ (select $4::jsonpath))
                  else false end as "tells_of_others!"
           from events e left join clusters c on c.id = cluster_id
           where position > $1
             and ($2::uuid[] is null or cluster_id = any ($2))
             and ($3::uuid is null or upgrade_id = $3)
             and ($7::uuid is null or rollout_id = $7)
             and ($4::text is null or all_labels @@ (select $4::jsonpath) or (cluster_id is null and exists (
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
    )
    .try_map(|row| {
        // A rollout's error message can name members that the caller's selector hides. Such a
        // caller gets a generic message for the error's code.
        let hidden_code = row.data["code"].as_str().filter(|_| row.tells_of_others);
        let message = hidden_code.and_then(Rollout::error_without_members).unwrap_or(row.message);
        Ok(Event {
            id: EventId(row.position),
            kind: row.kind,
            at: row.at,
            actor: row.actor.0,
            cluster: row.cluster.map(parse).transpose()?,
            upgrade: row.upgrade_id.map(UpgradeId),
            rollout: row.rollout_id.map(RolloutId),
            message,
            data: row.data,
        })
    })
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
               and not exists (select from upgrades u where u.id = upgrade_id and outcome is null)
               and not exists (select from rollouts r where r.id = rollout_id and outcome is null)
               and not exists (select from deliveries d join webhooks w on w.id = webhook_id
                               where event_id = events.id and due_at is not null)
             limit 5000 for update skip locked)",
        retention.as_secs_f64(),
    );
    Ok(pruned.execute(db).await?.rows_affected())
}
