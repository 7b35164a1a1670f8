//! Planning, starting and retrying upgrades, and waiting for them.

use std::time::Duration;

use uuid::Uuid;

use super::{
    App, Error, IdempotencyKey, Result,
    clusters::{ensure_idle, lock},
    idempotency::{Creation, Once},
    record::record_observation,
};
use crate::{
    domain::{
        Caller, Cluster, Goal, Name, NewEvent, Observation, Reason, Request, StepRecord, Target,
        Time, Upgrade, UpgradeId, may,
    },
    planner::{self, Expectations, Facts, Proposal},
    store, telemetry,
};

/// How often a waiting reader looks again, in case a notification was lost.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

pub struct UpgradeOrder {
    pub request: Request,
    pub expectations: Expectations,
    pub not_before: Option<Time>,
    pub reason: Option<Reason>,
}

enum Wish {
    New(Request, Expectations),
    RestOf(Goal),
}

/// What an upgrade is created with, apart from its plan.
struct Particulars<'a> {
    creation: Creation<'a>,
    not_before: Option<Time>,
    reason: Option<Reason>,
    retry_of: Option<UpgradeId>,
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
        Ok(self.propose(&cluster, Wish::New(order.request, order.expectations)).await?.0)
    }

    pub async fn start_upgrade(
        &self,
        caller: &Caller<may::Operate>,
        cluster: &Name,
        order: UpgradeOrder,
        key: Option<&IdempotencyKey>,
    ) -> Result<Upgrade> {
        let cluster = self.cluster(caller, cluster).await?;
        let UpgradeOrder { request, expectations, not_before, reason } = order;
        // The control plane's version is no guard for a request that does not move it.
        let expects_version = expectations.version.is_some() && request.covers_control_plane();
        let is_guarded = key.is_some() || expects_version || expectations.plan_hash.is_some();
        if request.version == Some(Target::NextMinor) && !is_guarded {
            return Err(Error::GuardRequired);
        }
        let particulars = Particulars {
            creation: Creation { actor: &caller.actor, key },
            not_before,
            reason,
            retry_of: None,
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
            not_before: old.not_before,
            reason: reason.or(old.reason),
            retry_of: Some(id),
        };
        let cluster = store::clusters::by_id(&self.db, old.cluster_id)
            .await?
            .ok_or(Error::NotFound("cluster"))?;
        if cluster.observed.identity != old.cluster_identity {
            return Err(Error::ClusterReplaced);
        }
        self.accept_once(caller, particulars, cluster, Wish::RestOf(old.goal)).await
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
        let deadline = tokio::time::Instant::now() + patience;
        let mut at_rest = self.signals.upgrade_is_at_rest.subscribe();
        loop {
            let upgrade = self.upgrade(caller, id).await?;
            let now = tokio::time::Instant::now();
            if upgrade.is_at_rest() || now >= deadline || self.stopping.is_cancelled() {
                return Ok(upgrade);
            }
            let announced = async { while at_rest.recv().await.is_ok_and(|other| other != id) {} };
            let _ = tokio::time::timeout_at(deadline.min(now + LOOK_AGAIN), announced).await;
        }
    }

    async fn propose(&self, cluster: &Cluster, wish: Wish) -> Result<(Proposal, Observation)> {
        let (Wish::New(request, _) | Wish::RestOf(Goal { request, .. })) = &wish;
        let survey = self.survey(cluster, request).await?;
        let history =
            store::intents::history(&self.db, &cluster.vendor, &survey.observed.identity).await?;
        let facts = Facts { survey: &survey, history: &history, done: &[] };
        let proposal = match wish {
            Wish::New(request, expectations) => planner::propose(request, &expectations, facts),
            Wish::RestOf(goal) => planner::propose_again(goal, facts),
        };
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
        let (proposal, observed) = self.propose(cluster, wish).await?;
        if let Some(first) = proposal.plan.blockers.first().cloned() {
            return Err(Error::Blocked { first, all: proposal.plan.blockers });
        }

        let creation = particulars.creation;
        let upgrade = new_upgrade(cluster, proposal, particulars, surveyed_at);
        let mut tx = self.begin_creating(creation, &upgrade.id.to_string()).await?;
        let mut cluster = lock(&mut tx, cluster.id).await?;
        ensure_idle(&cluster)?;
        record_observation(&mut tx, &mut cluster, Some((observed, surveyed_at))).await?;
        store::upgrades::insert(&mut *tx, &upgrade).await?;
        for event in NewEvent::of_creation(&upgrade) {
            store::events::record(&mut tx, event).await?;
        }
        if !upgrade.is_done() {
            store::jobs::enqueue(&mut tx, upgrade.id, &cluster.account, telemetry::traceparent())
                .await?;
        }
        tx.commit().await?;
        tracing::info!(upgrade_id = %upgrade.id, cluster = %cluster.name, "accepted an upgrade");
        Ok(upgrade)
    }
}

fn new_upgrade(
    cluster: &Cluster,
    proposal: Proposal,
    particulars: Particulars,
    now: Time,
) -> Upgrade {
    let has_arrived = proposal.plan.has_arrived();
    let mut upgrade = Upgrade {
        id: UpgradeId(Uuid::now_v7()),
        cluster_id: cluster.id,
        cluster: cluster.name.clone(),
        cluster_identity: cluster.observed.identity.clone(),
        goal: proposal.goal,
        plan_hash: proposal.hash,
        warnings: proposal.plan.warnings,
        steps: proposal.plan.steps.into_iter().map(StepRecord::pending).collect(),
        requested_by: particulars.creation.actor.clone(),
        reason: particulars.reason,
        not_before: particulars.not_before,
        retry_of: particulars.retry_of,
        pause_requested: false,
        cancel_requested: false,
        wait: None,
        error: None,
        watch_until: None,
        outcome: None,
        revision: 1,
        created_at: now,
        started_at: None,
        finished_at: None,
    };
    if has_arrived {
        upgrade.succeed(now);
    }
    upgrade
}
