//! Accepting rollouts, and reading them.

mod advance;
mod drafting;
mod retry;
mod steering;

use std::time::Duration;

pub use advance::advance_rollout;
pub(super) use drafting::Purpose;
pub(super) use retry::Rejoining;
use sqlx::PgConnection;
pub use steering::RolloutSteering;
use uuid::Uuid;

use super::{
    App, Error, Expectations, IdempotencyKey, Result, UpgradeFilter,
    idempotency::{Creation, Once},
    upgrades::ensure_guarded,
};
use crate::{
    domain::{
        Actor, Caller, Failure, Member, Name, NewEvent, NotAllowed, Rollout, RolloutId,
        RolloutOrder, RolloutPlan, Selector, Tally, Time, Upgrade, may,
    },
    store::{self, jobs::Subject},
    telemetry,
};

/// No account can have this name.
const LANE: &str = "/rollouts";

#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    pub actor: &'a Actor,
    pub policy: Option<&'a Name>,
}

/// A rollout with its members pinned, ready to be stored.
pub(super) struct Accepted {
    rollout: Rollout,
    members: Vec<Member>,
}

impl Accepted {
    pub fn of(plan: RolloutPlan, origin: Origin, now: Time) -> Self {
        let id = RolloutId(Uuid::now_v7());
        let rollout = Rollout {
            unmatched: plan.unmatched.iter().map(|cluster| cluster.id).collect(),
            policy: origin.policy.cloned(),
            ..Rollout::new(id, plan.order, plan.hash, origin.actor.clone(), now)
        };
        Self { rollout, members: plan.members.into_iter().map(Member::from).collect() }
    }

    pub async fn store(&self, tx: &mut PgConnection) -> Result<RolloutId> {
        let Self { rollout, members } = self;
        store::rollouts::insert(tx, rollout).await.map_err(
            |error| match store::broken_constraint(&error) {
                Some("one_live_rollout_per_name" | "one_live_rollout_per_policy") => {
                    Error::NameTaken("live rollout")
                }
                Some("one_retry_per_rollout") => {
                    let refusal =
                        "This rollout has been retried already. Retry the one that followed it.";
                    NotAllowed::InRollout(refusal.to_owned()).into()
                }
                _ => Error::Database(error),
            },
        )?;
        store::members::save(tx, rollout.id, members).await?;
        let message = format!("The rollout {} was accepted", rollout.name);
        let created = (NewEvent::new("rollout.created", &rollout.requested_by, message))
            .with("version", &rollout.upgrade.request.version)
            .with("image", &rollout.upgrade.request.image)
            .with("policy", &rollout.policy)
            .with("retry_of", rollout.retry_of)
            .with("override", &rollout.upgrade.terms.overrides)
            .with("waive", &rollout.upgrade.waive)
            .with("reason", &rollout.upgrade.terms.reason);
        store::events::record(tx, created.on_rollout(rollout.id)).await?;
        for member in members {
            record_if_blocked(tx, rollout.id, member).await?;
        }
        store::jobs::enqueue(tx, Subject::Rollout(rollout.id), LANE, telemetry::traceparent())
            .await?;
        tracing::info!(rollout_id = %rollout.id, members = members.len(), "accepted a rollout");
        Ok(rollout.id)
    }
}

async fn record_if_blocked(
    tx: &mut PgConnection,
    rollout: RolloutId,
    member: &Member,
) -> sqlx::Result<()> {
    if member.plan.blockers.is_empty() {
        return Ok(());
    }
    let Failure { code, message, .. } = Failure::of_blockers(&member.plan.blockers);
    let event = NewEvent::new("member.blocked", &Actor::system(), message).with("code", code);
    store::events::record(tx, event.on_rollout(rollout).on_cluster(member.cluster_id)).await
}

impl App {
    /// Writes nothing, here or at any vendor.
    pub async fn plan_rollout(
        &self,
        caller: &Caller<may::Plan>,
        order: RolloutOrder,
    ) -> Result<RolloutPlan> {
        self.draft_rollout(order, caller.selector.as_ref(), Purpose::Review).await
    }

    pub async fn start_rollout(
        &self,
        caller: &Caller<may::Operate>,
        order: RolloutOrder,
        plan_hash: Option<String>,
        key: Option<&IdempotencyKey>,
    ) -> Result<Tally> {
        let expected = Expectations { version: order.upgrade.expect_version.clone(), plan_hash };
        ensure_guarded(&order.upgrade.request, &expected, key)?;
        let creation = Creation { actor: &caller.actor, key };
        let accept = async {
            if store::rollouts::rival(&self.db, &order.name, None).await?.is_some() {
                return Err(Error::NameTaken("live rollout"));
            }
            let plan = self.draft_rollout(order, caller.selector.as_ref(), Purpose::Start).await?;
            Error::if_stale(expected.plan_hash.as_deref(), &plan.hash)?;
            let origin = Origin { actor: &caller.actor, policy: None };
            self.store_rollout(Accepted::of(plan, origin, store::now(&self.db).await?), creation)
                .await
        };
        let (Once::Created(id) | Once::Before(id)) = self.once(creation, accept).await?;
        self.tally(caller, id).await
    }

    async fn store_rollout(&self, accepted: Accepted, creation: Creation<'_>) -> Result<RolloutId> {
        let mut tx = self.begin_creating(creation, &accepted.rollout.id.to_string()).await?;
        let id = accepted.store(&mut tx).await?;
        tx.commit().await?;
        Ok(id)
    }

    /// A rollout exists for a caller who can see at least one of its members.
    pub(super) async fn rollout<P>(&self, caller: &Caller<P>, id: RolloutId) -> Result<Rollout> {
        let rollout = store::rollouts::find(&self.db, id, caller.selector.as_ref()).await?;
        rollout.ok_or(Error::NotFound("rollout"))
    }

    /// Answers as soon as the rollout has ended or needs a person, and after `patience` otherwise.
    pub async fn await_rollout(
        &self,
        caller: &Caller<may::Read>,
        id: RolloutId,
        patience: Duration,
    ) -> Result<Tally> {
        let rollout = self
            .until_at_rest(id.0, patience, || self.rollout(caller, id), Rollout::is_at_rest)
            .await?;
        self.tally_of(rollout, caller.selector.as_ref()).await
    }

    /// The rollout, its members, and every upgrade that it has had, oldest first.
    pub async fn rollout_report(
        &self,
        caller: &Caller<may::Read>,
        id: RolloutId,
    ) -> Result<(Tally, Vec<Member>, Vec<Upgrade>)> {
        let (tally, within) = (self.tally(caller, id).await?, caller.selector.as_ref());
        let members =
            store::members::page(&self.lists, id, &Default::default(), within, None, None).await?;
        let filter = UpgradeFilter { rollout: Some(id), ..Default::default() };
        let mut upgrades =
            store::upgrades::page(&self.lists, &filter, within, None, i64::MAX).await?;
        upgrades.reverse();
        Ok((tally, members, upgrades))
    }

    async fn tally<P>(&self, caller: &Caller<P>, id: RolloutId) -> Result<Tally> {
        self.tally_of(self.rollout(caller, id).await?, caller.selector.as_ref()).await
    }

    async fn tally_of(&self, rollout: Rollout, within: Option<&Selector>) -> Result<Tally> {
        self.tallies(vec![rollout], within).await?.pop().ok_or(Error::NotFound("rollout"))
    }

    pub(super) async fn tallies(
        &self,
        rollouts: Vec<Rollout>,
        within: Option<&Selector>,
    ) -> Result<Vec<Tally>> {
        fn of<T>(rollout: &Rollout, rows: &mut Vec<(RolloutId, T)>) -> Vec<T> {
            rows.extract_if(.., |(id, _)| *id == rollout.id).map(|(_, row)| row).collect()
        }
        let ids: Vec<_> = rollouts.iter().map(|rollout| rollout.id.0).collect();
        let mut counts = store::members::count(&self.lists, &ids, within).await?;
        let mut unmatched = store::rollouts::unmatched(&self.db, &ids, within).await?;
        let tally = |rollout| Tally {
            counts: of(&rollout, &mut counts),
            unmatched: of(&rollout, &mut unmatched),
            rollout,
        };
        Ok(rollouts.into_iter().map(tally).collect())
    }
}
