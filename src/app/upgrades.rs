//! Planning, starting and retrying upgrades, and waiting for them.

use std::time::Duration;

use uuid::Uuid;

use super::{
    App, Error, IdempotencyKey, Result,
    clusters::{ensure_idle, lock},
    guards::bind_override,
    idempotency::{Creation, Once},
    record::{Seen, record_new_upgrade, record_observation},
    rollouts::Rejoining,
};
use crate::{
    domain::{
        Actor, Blocker, Caller, CheckCode, Cluster, Goal, Name, NotAllowed, Observation, Reason,
        Request, RolloutId, Selector, Target, Terms, Time, Upgrade, UpgradeId, Waiver, may,
    },
    planner::{self, Expectations, Facts, Proposal},
    store,
    vendors::as_one_errand,
};

pub struct UpgradeOrder {
    pub request: Request,
    pub expectations: Expectations,
    pub terms: Terms,
    pub waive: Vec<CheckCode>,
}

enum Wish {
    New(Request, Expectations),
    RestOf(Goal),
}

/// The one way in which an upgrade is made, for a person or for a rollout.
pub(super) struct NewUpgrade<'a> {
    /// With the hash of its target and steps alone.
    pub proposal: Proposal,
    pub requested_by: &'a Actor,
    pub terms: Terms,
    /// Signed by the requester, with the request's reason.
    pub waive: &'a [CheckCode],
    /// From an earlier try, or given for one member. They keep their own signatures.
    pub earlier_waivers: Vec<Waiver>,
    pub retry_of: Option<UpgradeId>,
    pub rollout: Option<RolloutId>,
}

impl NewUpgrade<'_> {
    pub fn on(self, cluster: &Cluster, now: Time) -> Upgrade {
        let (Proposal { goal, plan, hash }, actor) = (self.proposal, self.requested_by.clone());
        let mut upgrade = Upgrade {
            warnings: plan.warnings,
            checks: plan.checks,
            waivers: self.earlier_waivers,
            terms: self.terms,
            retry_of: self.retry_of,
            rollout: self.rollout,
            ..Upgrade::new(UpgradeId(Uuid::now_v7()), cluster, goal, (plan.steps, hash), actor, now)
        };
        upgrade.waive_as_requested(self.waive);
        upgrade.plan_hash =
            planner::hash_with_terms(&upgrade.plan_hash, &upgrade.terms, &upgrade.waived());
        upgrade
    }
}

/// What an upgrade is asked for with, apart from its goal.
struct Particulars<'a> {
    creation: Creation<'a>,
    terms: Terms,
    waive: Vec<CheckCode>,
    earlier_waivers: Vec<Waiver>,
    retry_of: Option<&'a Upgrade>,
    within: Option<&'a Selector>,
}

impl App {
    /// Writes nothing, here or at the vendor.
    pub async fn plan(
        &self,
        caller: &Caller<may::Plan>,
        cluster: &Name,
        order: UpgradeOrder,
    ) -> Result<Proposal> {
        let cluster = self.cluster(caller, cluster).await?;
        let UpgradeOrder { request, expectations, mut terms, waive } = order;
        let (wish, now) = (Wish::New(request, expectations), store::now(&self.db).await?);
        let (mut proposal, _) = self.propose(&cluster, wish, (&mut terms, &waive), now).await?;
        proposal.hash = planner::hash_with_terms(&proposal.hash, &terms, &waive);
        Ok(proposal)
    }

    pub async fn start_upgrade(
        &self,
        caller: &Caller<may::Operate>,
        cluster: &Name,
        order: UpgradeOrder,
        key: Option<&IdempotencyKey>,
    ) -> Result<Upgrade> {
        let cluster = self.cluster(caller, cluster).await?;
        let UpgradeOrder { request, expectations, terms, waive } = order;
        ensure_guarded(&request, &expectations, key)?;
        let creation = Creation { actor: &caller.actor, key };
        let particulars = Particulars {
            creation,
            terms,
            waive,
            earlier_waivers: Vec::new(),
            retry_of: None,
            within: caller.selector.as_ref(),
        };
        self.accept_once(caller, particulars, cluster, Wish::New(request, expectations)).await
    }

    /// Starts a new upgrade for what is left of an ended one's goal.
    pub async fn retry_upgrade(
        &self,
        caller: &Caller<may::Operate>,
        id: UpgradeId,
        reason: Option<Reason>,
        key: Option<&IdempotencyKey>,
    ) -> Result<Upgrade> {
        let old = self.upgrade(caller, id).await?;
        old.ensure_retryable()?;
        let (mut waivers, within) = (old.waivers.clone(), caller.selector.as_ref());
        let as_member = Rejoining::lock(&mut *self.db.begin().await?, Some(&old), within).await?;
        Waiver::merge(&mut waivers, as_member.into_iter().flat_map(Rejoining::into_waivers));
        let particulars = Particulars {
            creation: Creation { actor: &caller.actor, key },
            terms: Terms { reason: reason.or(old.terms.reason.clone()), ..old.terms.clone() },
            waive: waivers.iter().map(|waiver| waiver.check).collect(),
            earlier_waivers: waivers,
            retry_of: Some(&old),
            within,
        };
        let cluster = store::clusters::by_id(&self.db, old.cluster_id)
            .await?
            .ok_or(Error::NotFound("cluster"))?;
        if cluster.observed.identity != old.cluster_identity {
            return Err(Error::ClusterReplaced);
        }
        self.accept_once(caller, particulars, cluster, Wish::RestOf(old.goal.clone())).await
    }

    pub async fn upgrade<P>(&self, caller: &Caller<P>, id: UpgradeId) -> Result<Upgrade> {
        let upgrade = store::upgrades::find(&self.db, id, caller.selector.as_ref()).await?;
        upgrade.ok_or(Error::NotFound("upgrade"))
    }

    /// Answers as soon as the upgrade has ended or needs a person, and after `patience` otherwise.
    pub async fn await_upgrade(
        &self,
        caller: &Caller<may::Read>,
        id: UpgradeId,
        patience: Duration,
    ) -> Result<Upgrade> {
        self.until_at_rest(id.0, patience, || self.upgrade(caller, id), Upgrade::is_at_rest).await
    }

    async fn propose(
        &self,
        cluster: &Cluster,
        wish: Wish,
        (terms, waived): (&mut Terms, &[CheckCode]),
        now: Time,
    ) -> Result<(Proposal, Observation)> {
        let calendar = store::rules::calendar(&self.db).await?;
        if matches!(wish, Wish::New(..)) {
            bind_override(terms, &calendar)?;
        }
        let (terms, (vendor, _place)) = (&*terms, self.vendor_for_request(&cluster.account).await?);
        as_one_errand(Box::pin(async {
            let (Wish::New(request, _) | Wish::RestOf(Goal { request, .. })) = &wish;
            let survey = self.survey(&*vendor, cluster, request).await?;
            let history = store::history::of(&self.db, cluster).await?;
            let facts = Facts { survey: &survey, history: &history, done: &[] };
            let mut proposal = match wish {
                Wish::New(request, mut expectations) => {
                    let reviewed = expectations.plan_hash.take();
                    let mut proposal = planner::propose(request, &expectations, facts);
                    let stale =
                        reviewed.and_then(|it| stale_plan(&it, &proposal.hash, terms, waived));
                    proposal.plan.blockers.extend(stale);
                    proposal
                }
                Wish::RestOf(goal) => planner::propose_again(goal, facts),
            };
            let guards = calendar.guards(&cluster.all_labels(), terms);
            self.screen(&*vendor, cluster, (&mut proposal, &survey), &guards, waived, now).await?;
            Ok((proposal, survey.observed))
        }))
        .await
    }

    async fn accept_once(
        &self,
        caller: &Caller<may::Operate>,
        particulars: Particulars<'_>,
        cluster: Cluster,
        wish: Wish,
    ) -> Result<Upgrade> {
        match self.once(particulars.creation, self.accept(&cluster, particulars, wish)).await? {
            Once::Created(upgrade) => Ok(upgrade),
            Once::Before(id) => {
                // The name in the path may since have been given to another cluster.
                let upgrade = Some(self.upgrade(caller, id).await?);
                upgrade.filter(|it| it.cluster_id == cluster.id).ok_or(Error::IdempotencyMismatch)
            }
        }
    }

    async fn accept(
        &self,
        cluster: &Cluster,
        mut particulars: Particulars<'_>,
        wish: Wish,
    ) -> Result<Upgrade> {
        ensure_idle(cluster)?;
        let surveyed_at = store::now(&self.db).await?;
        let (proposal, observed) = self
            .propose(cluster, wish, (&mut particulars.terms, &particulars.waive), surveyed_at)
            .await?;
        if let Some(first) = proposal.plan.blockers.first().cloned() {
            return Err(Error::Blocked { first, all: proposal.plan.blockers });
        }

        let Particulars { creation, terms, waive, earlier_waivers, retry_of, within } = particulars;
        let has_arrived = proposal.plan.has_arrived();
        let changed_images = proposal.plan.changed_images.clone();
        let new = NewUpgrade {
            proposal,
            requested_by: creation.actor,
            terms,
            waive: &waive,
            earlier_waivers,
            retry_of: retry_of.map(|old| old.id),
            rollout: None,
        };
        let mut upgrade = new.on(cluster, surveyed_at);
        if has_arrived {
            upgrade.succeed(surveyed_at);
        }
        let mut tx = self.begin_creating(creation, &upgrade.id.to_string()).await?;
        let rejoining = Rejoining::lock(&mut tx, retry_of, within).await?;
        // A member's waiver is approved in its rollout, and does not hold outside it.
        if rejoining.is_none() && retry_of.is_some_and(|old| old.waivers != upgrade.waivers) {
            let refusal = "Its rollout has moved on since this request began. Retry again.";
            return Err(NotAllowed::InRollout(refusal.to_owned()).into());
        }
        upgrade.rollout = rejoining.as_ref().map(Rejoining::rollout);
        if upgrade.rollout.is_none() {
            // A retry's steps show the images as they are now, and it has no approval yet.
            upgrade.goal.pins.accept(changed_images.iter().map(|it| &it.newest));
        }
        let mut cluster = lock(&mut tx, cluster.id).await?;
        ensure_idle(&cluster)?;
        let seen = Seen { observed, at: surveyed_at, is_our_work: false };
        record_observation(&mut tx, &mut cluster, Some(seen), self.settle).await?;
        record_new_upgrade(&mut tx, &upgrade, &cluster).await?;
        if let Some(rejoining) = rejoining {
            rejoining.park(&mut tx, &upgrade).await?;
        }
        tx.commit().await?;
        tracing::info!(upgrade_id = %upgrade.id, cluster = %cluster.name, "accepted an upgrade");
        Ok(upgrade)
    }
}

/// A repeat of a `next-minor` request must not climb again.
pub(super) fn ensure_guarded(
    request: &Request,
    expectations: &Expectations,
    key: Option<&IdempotencyKey>,
) -> Result<()> {
    // The control plane's version is no guard for a request that does not move it.
    let expects_version = expectations.version.is_some() && request.covers_control_plane();
    let is_guarded = key.is_some() || expects_version || expectations.plan_hash.is_some();
    match request.version {
        Some(Target::NextMinor) if !is_guarded => Err(Error::GuardRequired),
        _ => Ok(()),
    }
}

/// A requester often adds a waiver or an override after reading a plan that had none, so the hash
/// of the target and steps alone is good too. An approver's hash always has to cover the terms.
fn stale_plan(reviewed: &str, hash: &str, terms: &Terms, waived: &[CheckCode]) -> Option<Blocker> {
    planner::stale_plan(reviewed, hash)?;
    planner::stale_plan(reviewed, &planner::hash_with_terms(hash, terms, waived))
}
