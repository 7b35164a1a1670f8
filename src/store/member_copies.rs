//! Copies a plan's members into its rollout, in batches and in order of name.

use sqlx::{PgConnection, PgExecutor};

use super::{members::BATCH, parse};
use crate::domain::{Name, PlanId, RolloutId};

/// Counts a new rollout's members, and notes that they have yet to be copied from `plan`.
pub async fn begin(db: &mut PgConnection, rollout: RolloutId, plan: PlanId) -> sqlx::Result<()> {
    sqlx::query!(
        "with noted as (insert into member_copies (rollout_id, plan_id) values ($1, $2))
         insert into member_counts
         select $1, stage, case phase when 'arrived' then 'succeeded' else phase end, count(*)
         from plan_members where plan_id = $2 group by stage, phase",
        rollout.0,
        plan.0,
    )
    .execute(db)
    .await
    .map(drop)
}

pub async fn is_under_way(db: impl PgExecutor<'_>, rollout: RolloutId) -> sqlx::Result<bool> {
    let copy = sqlx::query!("select plan_id from member_copies where rollout_id = $1", rollout.0);
    Ok(copy.fetch_optional(db).await?.is_some())
}

#[derive(PartialEq)]
pub enum Batch {
    MoreToCome,
    WasTheLast,
    /// Another transaction is copying a batch, or has copied the last.
    NotCopied,
}

/// Copies the next members, whether or not they have been planned yet.
pub async fn copy_batch(tx: &mut PgConnection, rollout: RolloutId) -> sqlx::Result<Batch> {
    let copy = sqlx::query!(
        "select plan_id, copied_to from member_copies where rollout_id = $1 for update skip locked",
        rollout.0
    );
    let Some(copy) = copy.fetch_optional(&mut *tx).await? else { return Ok(Batch::NotCopied) };
    let copied = sqlx::query!(
        r#"with copied as (
               insert into members (rollout_id, cluster_id, name, stage, phase, plan, before, after)
               select $1, cluster_id, name, stage, phase, plan,
                      coalesce(before, (select observed from clusters where id = cluster_id)),
                      case when phase = 'arrived' then before end
               from plan_members where plan_id = $2 and name > $3 and name > '' order by name limit $4
               returning name)
           update member_copies set copied_to = coalesce((select max(name) from copied), copied_to)
           where rollout_id = $1 returning (select count(*) from copied) as "count!""#,
        rollout.0,
        copy.plan_id,
        copy.copied_to,
        BATCH,
    );
    if copied.fetch_one(&mut *tx).await?.count == BATCH {
        return Ok(Batch::MoreToCome);
    }
    sqlx::query!("delete from member_copies where rollout_id = $1", rollout.0).execute(tx).await?;
    Ok(Batch::WasTheLast)
}

/// Copies a finished plan's results to the members that are still unplanned, and returns those that
/// turned out to be blocked.
pub async fn copy_results(
    tx: &mut PgConnection,
    rollout: RolloutId,
    plan: PlanId,
) -> sqlx::Result<Vec<Name>> {
    let (mut blocked, mut after) = (Vec::new(), String::new());
    loop {
        let batch = sqlx::query!(
            r#"with batch as (
                        select *, (select ctid from members where rollout_id = $1 and cluster_id = p.cluster_id) as member
                        from plan_members p where plan_id = $2 and name > $3 and name > '' order by name limit $4),
                    copied as (
                        update members m
                        set phase = p.phase, plan = p.plan, before = p.before,
                            after = case when p.phase = 'arrived' then p.before end
                        from batch p where m.ctid = p.member and m.phase = 'unplanned'
                        returning m.name, m.phase)
               select (select max(name) from batch) as last,
                      array(select name from copied where phase = 'blocked' order by name) as "blocked!""#,
            rollout.0,
            plan.0,
            after,
            BATCH,
        );
        let batch = batch.fetch_one(&mut *tx).await?;
        blocked.extend(batch.blocked);
        match batch.last {
            Some(last) => after = last,
            None => return blocked.into_iter().map(parse).collect(),
        }
    }
}
