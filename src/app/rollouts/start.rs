//! Starts the members of a wave, by creating their upgrades.

use sqlx::PgConnection;

use super::pins::apply_earlier_images;
use crate::{
    app::{Error, new_upgrade::NewUpgrade, record::record_new_upgrade},
    domain::{
        Actor, BlockerCode, Cluster, ClusterId, Failure, Goal, Member, MemberState, MemberSummary,
        NewEvent, Phase, Plan, Rollout, RolloutId, Time, UpgradeId,
    },
    planner::Proposal,
    store::{self, roster::MOST_STARTS},
};

/// Returns whether every member of `wave` has started. The rollout must be locked, and stored.
pub(super) async fn start_members(
    tx: &mut PgConnection,
    rollout: &mut Rollout,
    mut wave: Vec<ClusterId>,
    roster: &[MemberSummary],
    now: Time,
) -> sqlx::Result<bool> {
    let (stored, mut has_started_all) = (rollout.stages.clone(), wave.len() <= MOST_STARTS);
    wave.truncate(MOST_STARTS);
    // Two rollouts that share clusters would deadlock if they locked them in opposite orders, so
    // every rollout locks them in order of id.
    wave.sort();
    let mut starter = Starter { tx, rollout, roster, now, unparked: Vec::new() };
    for cluster in wave {
        has_started_all &= starter.start(cluster).await?;
    }
    let Starter { tx, rollout, unparked, .. } = starter;
    if rollout.stages != stored {
        store::rollouts::save(tx, rollout).await?;
    }
    // Jobs come after clusters in the lock order.
    store::jobs::wake_upgrades(tx, &unparked).await?;
    Ok(has_started_all)
}

struct Starter<'a> {
    tx: &'a mut PgConnection,
    rollout: &'a mut Rollout,
    roster: &'a [MemberSummary],
    now: Time,
    /// Retries that were waiting for their turn.
    unparked: Vec<UpgradeId>,
}

impl Starter<'_> {
    /// Starts one member's upgrade, and returns whether it did.
    ///
    /// The wave was chosen without locking any cluster. Since then, another upgrade may have taken this
    /// one, or it may have been recreated or forgotten. So it is checked again under its lock. A member
    /// whose cluster is taken stays pending, and in the other two cases it is blocked.
    async fn start(&mut self, id: ClusterId) -> sqlx::Result<bool> {
        let cluster = store::clusters::lock(self.tx, id).await?;
        let mut member = store::members::find(&mut *self.tx, self.rollout.id, id).await?;
        member.phase = match (cluster, member.upgrade, member.plan.goal.clone()) {
            (_, Some(parked), _) => {
                self.unparked.push(parked);
                Phase::Started
            }
            (Some(cluster), ..) if cluster.live_upgrade.is_some() => return Ok(false),
            (Some(cluster), None, Some(goal))
                if cluster.observed.identity == member.before.identity =>
            {
                if self.record_if_upgraded(&member, &cluster).await? {
                    member.after = Some(cluster.observed);
                    Phase::Arrived
                } else {
                    member.upgrade = Some(self.create_upgrade(&member, &cluster, goal).await?);
                    Phase::Started
                }
            }
            (Some(_), ..) => {
                member.plan.blockers =
                    vec![BlockerCode::ClusterReplaced.because(Error::ClusterReplaced.to_string())];
                Phase::Blocked
            }
            (None, ..) => {
                member.plan.blockers = vec![
                    BlockerCode::ClusterForgotten.because("The cluster's record was deleted."),
                ];
                Phase::Blocked
            }
        };
        record_if_blocked(self.tx, self.rollout.id, &member).await?;
        store::members::save(self.tx, self.rollout.id, &member).await?;
        Ok(member.phase == Phase::Started)
    }

    /// Whether another upgrade has done the member's work since it was planned, as when rollouts overlap.
    async fn record_if_upgraded(
        &mut self,
        member: &Member,
        cluster: &Cluster,
    ) -> sqlx::Result<bool> {
        if cluster.observed == member.before {
            return Ok(false);
        }
        let latest = store::upgrades::latest(&mut *self.tx, cluster.id).await?.into_iter().next();
        let Some(latest) = latest.filter(|it| member.was_upgraded_by(it, cluster)) else {
            return Ok(false);
        };
        let message =
            format!("{} needs no upgrade, because {} has done the same", cluster.name, latest.id);
        let event = NewEvent::new("member.already_upgraded", &Actor::system(), message);
        let event = event.with("by", latest.id).on_rollout(self.rollout.id).on_cluster(cluster.id);
        store::events::record(self.tx, event).await?;
        Ok(true)
    }

    async fn create_upgrade(
        &mut self,
        member: &Member,
        cluster: &Cluster,
        goal: Goal,
    ) -> sqlx::Result<UpgradeId> {
        let own = member.plan.clone();
        let plan = Plan {
            steps: own.steps,
            warnings: own.warnings,
            outside_nodes: own.outside_nodes,
            ..Plan::default()
        };
        let mut proposal = Proposal { goal, plan, hash: own.hash };
        let is_earlier_success =
            |it: &&MemberSummary| it.stage < member.stage && it.state == MemberState::Succeeded;
        let successes = MemberSummary::count(self.roster.iter().filter(is_earlier_success));
        apply_earlier_images(self.tx, self.rollout, (member.stage, successes), &mut proposal)
            .await?;
        let new = NewUpgrade {
            proposal,
            requested_by: &self.rollout.requested_by,
            terms: self.rollout.upgrade.terms.clone(),
            waive: &self.rollout.upgrade.waive,
            earlier_waivers: own.waivers,
            retry_of: own.resumes,
            rollout: Some(self.rollout.id),
        };
        let upgrade = new.on(cluster, self.now);
        record_new_upgrade(self.tx, &upgrade, cluster).await?;
        Ok(upgrade.id)
    }
}

pub(super) async fn record_if_blocked(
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
