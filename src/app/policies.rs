//! Policies, and the rollouts that they start on a schedule.

use sqlx::PgConnection;

use super::{
    App, Error, Result,
    rollouts::{self, Accepted, NewPlan},
    rules::{self, Matched},
};
use crate::{
    domain::{Actor, Caller, Name, NewEvent, Policy, Run, Saved, Time, may},
    store::{self, jobs::Subject},
};

/// Policy jobs share the workers as if they were one account. No real account can have this name.
const PSEUDO_ACCOUNT: &str = "/policies";

/// The rollout that a policy's scheduled run would start, or the reason why it starts none.
pub struct Draft(Result<Accepted, String>);

pub async fn put(
    app: &App,
    caller: &Caller<may::Administer>,
    name: &Name,
    mut policy: Policy,
    revision: Option<i64>,
) -> Result<Matched<Policy>> {
    let now = check(app, &policy).await?;
    let mut tx = app.db.begin().await?;
    let old = rules::lock(&mut tx, name, revision).await?;
    let replaces = old.is_some();
    policy.inherit_schedule(old, now);
    let saved = rules::save(&mut tx, name, &policy, replaces, &caller.actor).await?;
    schedule(&mut tx, &saved).await?;
    let matched = rules::with_matches(&mut tx, caller, saved).await?;
    tx.commit().await?;
    Ok(matched)
}

/// Refuses a policy that could never start a rollout. Returns the time.
pub(super) async fn check(app: &App, policy: &Policy) -> Result<Time> {
    let now = store::now(&app.db).await?;
    if policy.tick_after(now).is_none() {
        return Err(Error::invalid("/schedule", "this schedule has no run in the future"));
    }
    rollouts::choose_members(app, policy.rollout.clone(), None)
        .await
        .map_err(|it| it.under("/rollout"))?;
    Ok(now)
}

pub(super) async fn schedule(tx: &mut PgConnection, policy: &Saved<Policy>) -> sqlx::Result<()> {
    store::jobs::enqueue(tx, Subject::Policy(policy.id), PSEUDO_ACCOUNT, None).await
}

/// Chooses the members for a policy's run, and stores nothing. Once the draft is committed, its
/// rollout waits while the workers plan those members.
pub async fn draft_run(app: &App, policy: &Saved<Policy>) -> Result<Draft> {
    let mut order = policy.rule.rollout.clone();
    order.upgrade.is_unattended = true;
    order.upgrade.taken_back =
        store::stage_rollbacks::steps_of_policy(&app.db, &policy.name).await?;
    if let Some(live) =
        store::rollouts::find_conflicting(&app.db, &order.name, Some(&policy.name)).await?
    {
        return Ok(Draft(Err(format!("The rollout {} ({}) is still live", live.name, live.id))));
    }
    match rollouts::choose_members(app, order, None).await {
        Ok(choice) => {
            let now = store::now(&app.db).await?;
            let mut accepted = Accepted::of(NewPlan::of_choice(choice, &policy.updated_by, now));
            accepted.rollout.policy = Some(policy.name.clone());
            Ok(Draft(Ok(accepted)))
        }
        Err(Error::Invalid { pointer, detail }) => {
            Ok(Draft(Err(format!("/rollout{pointer}: {detail}"))))
        }
        Err(error) => Err(error),
    }
}

impl Draft {
    /// Stores the run, and returns the time of the next. Runs that were missed during downtime are
    /// covered by this one.
    ///
    /// The draft was made without a lock. Meanwhile an admin may have edited or deleted the policy,
    /// or another worker may have stored the same run. Storing the draft would then start an
    /// outdated or a second rollout. So the policy is locked and compared with `as_read`. If it
    /// differs, nothing is stored, and the current time is returned so that the job runs again.
    pub async fn commit(
        self,
        tx: &mut PgConnection,
        as_read: &Saved<Policy>,
    ) -> Result<Option<Time>> {
        let (locked, now) =
            (store::rules::lock::<Policy>(tx, &as_read.name).await?, store::now(&mut *tx).await?);
        let mark = |it: &Saved<Policy>| (it.id, it.revision, it.rule.next_run);
        let current = locked.filter(|it| mark(it) == mark(as_read));
        let Some((mut policy, tick)) = current.zip(as_read.rule.next_run) else {
            return Ok(Some(now));
        };
        let rollout = match self.0 {
            Ok(mut accepted) => {
                accepted.store(tx).await?;
                Ok(accepted.rollout.id)
            }
            Err(why) => {
                let message = format!("The policy {} started no rollout. {why}", policy.name);
                let event = NewEvent::new("policy.skipped", &Actor::system(), message);
                store::events::record(tx, event.with("name", &policy.name).with("tick", tick))
                    .await?;
                Err(why)
            }
        };
        policy.rule.last_run = Some(Run { tick, rollout });
        policy.rule.next_run = policy.rule.tick_after(now);
        store::rules::save_run(tx, &policy).await?;
        Ok(policy.rule.next_run)
    }
}
