//! Planning, starting and retrying upgrades, and waiting for them.

use std::time::Duration;

use uuid::Uuid;

use super::{
    App, Error, IdempotencyKey, Result,
    clusters::{ensure_idle, lock},
    guards::ensure_freezes_exist,
    idempotency::{Creation, Once},
    record::{Seen, record_new_upgrade, record_observation},
    rollouts::Rejoining,
};
use crate::{
    domain::{
        Caller, CheckCode, Cluster, Goal, Name, Observation, Reason, Request, Selector, Target,
        Terms, Time, Upgrade, UpgradeId, may,
    },
    planner::{self, Expectations, Facts, Proposal},
    store,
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

/// What an upgrade is created with, apart from its plan.
struct Particulars<'a> {
    creation: Creation<'a>,
    terms: Terms,
    waive: Vec<CheckCode>,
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
        let (wish, now) =
            (Wish::New(order.request, order.expectations), store::now(&self.db).await?);
        Ok(self.propose(&cluster, wish, (&order.terms, &order.waive), now).await?.0)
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
        let particulars = Particulars {
            creation: Creation { actor: &caller.actor, key },
            terms: Terms { reason: reason.or(old.terms.reason.clone()), ..old.terms.clone() },
            waive: old.waived(),
            retry_of: Some(&old),
            within: caller.selector.as_ref(),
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
        (terms, waived): (&Terms, &[CheckCode]),
        now: Time,
    ) -> Result<(Proposal, Observation)> {
        let calendar = store::rules::calendar(&self.db).await?;
        if matches!(wish, Wish::New(..)) {
            ensure_freezes_exist(terms, &calendar)?;
        }
        let (Wish::New(request, _) | Wish::RestOf(Goal { request, .. })) = &wish;
        let survey = self.survey(cluster, request).await?;
        let history =
            store::intents::history(&self.db, &cluster.vendor, &survey.observed.identity).await?;
        let facts = Facts { survey: &survey, history: &history, done: &[] };
        let mut proposal = match wish {
            Wish::New(request, expectations) => planner::propose(request, &expectations, facts),
            Wish::RestOf(goal) => planner::propose_again(goal, facts),
        };
        let guards = calendar.guards(&cluster.all_labels(), terms);
        self.screen(cluster, (&mut proposal, &survey), &guards, waived, now).await?;
        Ok((proposal, survey.observed))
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
        particulars: Particulars<'_>,
        wish: Wish,
    ) -> Result<Upgrade> {
        ensure_idle(cluster)?;
        let surveyed_at = store::now(&self.db).await?;
        let (proposal, observed) = self
            .propose(cluster, wish, (&particulars.terms, &particulars.waive), surveyed_at)
            .await?;
        if let Some(first) = proposal.plan.blockers.first().cloned() {
            return Err(Error::Blocked { first, all: proposal.plan.blockers });
        }

        let Particulars { creation, retry_of, within, .. } = particulars;
        let mut upgrade = new_upgrade(cluster, proposal, particulars, surveyed_at);
        let mut tx = self.begin_creating(creation, &upgrade.id.to_string()).await?;
        let rejoining = Rejoining::lock(&mut tx, retry_of, within).await?;
        upgrade.rollout = rejoining.as_ref().map(Rejoining::rollout);
        let mut cluster = lock(&mut tx, cluster.id).await?;
        ensure_idle(&cluster)?;
        let seen = Seen { observed, at: surveyed_at, is_our_work: false };
        record_observation(&mut tx, &mut cluster, Some(seen)).await?;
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

fn new_upgrade(
    cluster: &Cluster,
    proposal: Proposal,
    particulars: Particulars,
    now: Time,
) -> Upgrade {
    let has_arrived = proposal.plan.has_arrived();
    let (id, actor) = (UpgradeId(Uuid::now_v7()), particulars.creation.actor.clone());
    let mut upgrade = Upgrade {
        warnings: proposal.plan.warnings,
        checks: proposal.plan.checks,
        waivers: particulars.retry_of.map(|old| old.waivers.clone()).unwrap_or_default(),
        terms: particulars.terms,
        retry_of: particulars.retry_of.map(|old| old.id),
        ..Upgrade::new(id, cluster, proposal.goal, (proposal.plan.steps, proposal.hash), actor, now)
    };
    upgrade.waive_as_requested(&particulars.waive);
    if has_arrived {
        upgrade.succeed(now);
    }
    upgrade
}
