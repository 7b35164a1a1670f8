//! Planning, starting and retrying upgrades, and waiting for them.

use std::time::Duration;

use uuid::Uuid;

use super::{
    App, Error, IdempotencyKey, Result,
    calendar::bind_override,
    clusters::{ensure_idle, lock},
    idempotency::{Creation, Once},
    record::{ClusterRead, record_new_upgrade, record_observation},
    rollouts::MemberRetry,
};
use crate::{
    domain::{
        Actor, Blocker, Caller, CheckCode, Cluster, Goal, Name, NotAllowed, Observation, Reason,
        Request, RolloutId, Selector, Target, Terms, Time, Upgrade, UpgradeId, Waiver, may,
    },
    planner::{self, Expectations, Facts, Proposal},
    store,
    vendors::with_call_group,
};

pub struct UpgradeOrder {
    pub request: Request,
    pub expectations: Expectations,
    pub terms: Terms,
    pub waive: Vec<CheckCode>,
}

/// What to plan for: a new request, or what remains of an earlier upgrade's goal.
enum PlanRequest {
    New(Request, Expectations),
    RemainderOf(Goal),
}

/// The input from which every upgrade is built, whether an API request or a rollout starts it.
pub(super) struct NewUpgrade<'a> {
    /// Its hash covers only the target and the steps, not yet the terms and waivers.
    pub proposal: Proposal,
    pub requested_by: &'a Actor,
    pub terms: Terms,
    /// The checks that this request waives. The waivers are signed by the requester, with the
    /// request's reason.
    pub waive: &'a [CheckCode],
    /// Waivers from an earlier attempt, or given for one member. They keep their own signatures.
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

/// Everything in a request for an upgrade apart from its goal.
struct UpgradeOptions<'a> {
    creation: Creation<'a>,
    terms: Terms,
    waive: Vec<CheckCode>,
    earlier_waivers: Vec<Waiver>,
    retry_of: Option<&'a Upgrade>,
    within: Option<&'a Selector>,
}

impl App {
    /// Plans an upgrade as a dry run. It stores nothing and sends no write to the vendor.
    pub async fn plan(
        &self,
        caller: &Caller<may::Plan>,
        cluster: &Name,
        order: UpgradeOrder,
    ) -> Result<Proposal> {
        let cluster = self.cluster(caller, cluster).await?;
        let UpgradeOrder { request, expectations, mut terms, waive } = order;
        let (plan_request, now) =
            (PlanRequest::New(request, expectations), store::now(&self.db).await?);
        let (mut proposal, _) =
            self.propose(&cluster, plan_request, (&mut terms, &waive), now).await?;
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
        ensure_safe_to_repeat(&request, &expectations, key)?;
        let creation = Creation { actor: &caller.actor, key };
        let options = UpgradeOptions {
            creation,
            terms,
            waive,
            earlier_waivers: Vec::new(),
            retry_of: None,
            within: caller.selector.as_ref(),
        };
        self.accept_once(caller, options, cluster, PlanRequest::New(request, expectations)).await
    }

    /// Starts a new upgrade for what remains of a failed or cancelled upgrade's goal.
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
        let as_member = MemberRetry::lock(&mut *self.db.begin().await?, Some(&old), within).await?;
        Waiver::merge(&mut waivers, as_member.into_iter().flat_map(MemberRetry::into_waivers));
        let options = UpgradeOptions {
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
        self.accept_once(caller, options, cluster, PlanRequest::RemainderOf(old.goal.clone())).await
    }

    pub async fn upgrade<P>(&self, caller: &Caller<P>, id: UpgradeId) -> Result<Upgrade> {
        let upgrade = store::upgrades::find(&self.db, id, caller.selector.as_ref()).await?;
        upgrade.ok_or(Error::NotFound("upgrade"))
    }

    /// Returns as soon as the upgrade has ended or needs an operator, or else after `timeout`.
    pub async fn await_upgrade(
        &self,
        caller: &Caller<may::Read>,
        id: UpgradeId,
        timeout: Duration,
    ) -> Result<Upgrade> {
        self.long_poll(
            id.0,
            timeout,
            || self.upgrade(caller, id),
            Upgrade::is_done_or_needs_operator,
        )
        .await
    }

    async fn propose(
        &self,
        cluster: &Cluster,
        plan_request: PlanRequest,
        (terms, waived): (&mut Terms, &[CheckCode]),
        now: Time,
    ) -> Result<(Proposal, Observation)> {
        let calendar = store::rules::calendar(&self.db).await?;
        if matches!(plan_request, PlanRequest::New(..)) {
            bind_override(terms, &calendar)?;
        }
        let (terms, (vendor, _permit)) =
            (&*terms, self.vendor_for_request(&cluster.account).await?);
        with_call_group(Box::pin(async {
            let (PlanRequest::New(request, _) | PlanRequest::RemainderOf(Goal { request, .. })) =
                &plan_request;
            let survey = self.survey(&*vendor, cluster, request).await?;
            let history = store::history::of(&self.db, cluster).await?;
            let facts = Facts { survey: &survey, history: &history, done: &[] };
            let mut proposal = match plan_request {
                PlanRequest::New(request, mut expectations) => {
                    let reviewed = expectations.plan_hash.take();
                    let mut proposal = planner::propose(request, &expectations, facts);
                    let stale =
                        reviewed.and_then(|it| stale_plan(&it, &proposal.hash, terms, waived));
                    proposal.plan.blockers.extend(stale);
                    proposal
                }
                PlanRequest::RemainderOf(goal) => planner::propose_again(goal, facts),
            };
            let guards = calendar.applicable_rules(&cluster.all_labels(), terms);
            self.apply_rules_and_checks(
                &*vendor,
                cluster,
                (&mut proposal, &survey),
                &guards,
                waived,
                now,
            )
            .await?;
            Ok((proposal, survey.observed))
        }))
        .await
    }

    async fn accept_once(
        &self,
        caller: &Caller<may::Operate>,
        options: UpgradeOptions<'_>,
        cluster: Cluster,
        plan_request: PlanRequest,
    ) -> Result<Upgrade> {
        match self
            .create_once(options.creation, self.accept(&cluster, options, plan_request))
            .await?
        {
            Once::Created(upgrade) => Ok(upgrade),
            Once::Replayed(id) => {
                // The key is tied to the request's path, and the cluster name in that path may
                // since have been given to another cluster.
                let upgrade = Some(self.upgrade(caller, id).await?);
                upgrade.filter(|it| it.cluster_id == cluster.id).ok_or(Error::IdempotencyMismatch)
            }
        }
    }

    async fn accept(
        &self,
        cluster: &Cluster,
        mut options: UpgradeOptions<'_>,
        plan_request: PlanRequest,
    ) -> Result<Upgrade> {
        ensure_idle(cluster)?;
        let surveyed_at = store::now(&self.db).await?;
        let (proposal, observed) = self
            .propose(cluster, plan_request, (&mut options.terms, &options.waive), surveyed_at)
            .await?;
        if let Some(first) = proposal.plan.blockers.first().cloned() {
            return Err(Error::Blocked { first, all: proposal.plan.blockers });
        }

        let UpgradeOptions { creation, terms, waive, earlier_waivers, retry_of, within } = options;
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
        let member_retry = MemberRetry::lock(&mut tx, retry_of, within).await?;
        // The retry may have taken over waivers that were given to its member, and the rollout may
        // have ended or skipped that member while the vendor was being read. Those waivers are
        // approved within the rollout, so they must not be carried into a standalone upgrade.
        if member_retry.is_none() && retry_of.is_some_and(|old| old.waivers != upgrade.waivers) {
            let refusal = "The upgrade's rollout changed while this request was running. Send the retry again.";
            return Err(NotAllowed::InRollout(refusal.to_owned()).into());
        }
        upgrade.rollout = member_retry.as_ref().map(MemberRetry::rollout);
        if upgrade.rollout.is_none() {
            // A standalone retry accepts the newest image releases. Its steps show them, and it has
            // no approval yet that covered only the old ones.
            upgrade.goal.pins.accept(changed_images.iter().map(|it| &it.newest));
        }
        // Two requests can both find the cluster idle above, and then both survey it. Checking
        // again under the cluster's lock lets only the first one create an upgrade.
        let mut cluster = lock(&mut tx, cluster.id).await?;
        ensure_idle(&cluster)?;
        let seen = ClusterRead { observed, at: surveyed_at, is_our_work: false };
        record_observation(&mut tx, &mut cluster, Some(seen), self.settle).await?;
        record_new_upgrade(&mut tx, &upgrade, &cluster).await?;
        if let Some(member_retry) = member_retry {
            member_retry.park(&mut tx, &upgrade).await?;
        }
        tx.commit().await?;
        tracing::info!(upgrade_id = %upgrade.id, cluster = %cluster.name, "accepted an upgrade");
        Ok(upgrade)
    }
}

/// Refuses a `next-minor` request that has no protection against being repeated. A client that
/// retried it after the upgrade had finished would upgrade by a second minor version.
pub(super) fn ensure_safe_to_repeat(
    request: &Request,
    expectations: &Expectations,
    key: Option<&IdempotencyKey>,
) -> Result<()> {
    // `expect_version` is about the control plane, so it cannot detect the repeat of a request that
    // leaves the control plane as it is.
    let expects_version = expectations.version.is_some() && request.covers_control_plane();
    let is_safe = key.is_some() || expects_version || expectations.plan_hash.is_some();
    match request.version {
        Some(Target::NextMinor) if !is_safe => Err(Error::GuardRequired),
        _ => Ok(()),
    }
}

/// The blocker for a requester's `plan_hash` that does not match. Requesters often add a waiver or
/// an override after reading a plan without one, so the hash of the target and steps alone is
/// accepted too. An approver's hash always has to cover the terms.
fn stale_plan(reviewed: &str, hash: &str, terms: &Terms, waived: &[CheckCode]) -> Option<Blocker> {
    planner::stale_plan(reviewed, hash)?;
    planner::stale_plan(reviewed, &planner::hash_with_terms(hash, terms, waived))
}
