//! The checks that an upgrade's pass runs: readiness checks before a step, a search for stuck
//! drains during it, and node verification after it.

use super::pass::{Interruption, Next, Pass};
use crate::{
    app::{self, Restrictions, readiness::Readiness},
    checks::{self, ClusterClient, NodeVerification, ReadError},
    domain::{
        CheckCode, CheckStatus, Evidence, Failure, FailureCode, Intent, Observation, Plan,
        Settlement, Step, Survey, Time, VendorMessage, WaitCode,
    },
    vendors::Vendor,
};

/// Poll intervals between runs of failing checks, which load a cluster much more than a poll does.
const POLLS_BETWEEN_CHECKS: u32 = 6;

/// What node verification means for a step that the vendor reports as done.
pub(super) enum KubeletVerdict {
    /// The step succeeded, on this evidence. The text says why the nodes were not fully verified.
    Accepted(Evidence, Option<String>),
    /// The nodes contradict the vendor, for this reason.
    Disputed(String),
    /// The nodes contradict the vendor, and a waiver of `nodes_ready` is waiting for approval.
    AwaitsApproval,
}

impl Pass<'_> {
    /// Runs the checks before a step. Returns `None` if they let it start.
    ///
    /// A cluster may still be recovering from the previous step. Within the settle time after that
    /// step, a failing check therefore only makes the upgrade wait.
    pub async fn check_again(
        &mut self,
        vendor: &dyn Vendor,
        plan: &Plan,
        survey: &Survey,
        restrictions: &Restrictions,
    ) -> Result<Option<Next>, Interruption> {
        let facts = (&self.upgrade.goal, plan, survey);
        // After a hop, the record still has the support dates of the minor before it.
        if let Some(dates) = &self.support {
            self.cluster.vendor_support = Some(dates.clone());
        }
        let Readiness { checks, outside_nodes } = app::readiness::run_checks(
            &self.engine.app,
            vendor,
            &self.cluster,
            facts,
            true,
            self.now,
        )
        .await?;
        self.upgrade.note_checks(checks);
        self.upgrade.outside_nodes = outside_nodes;
        let blockers = self.upgrade.check_blockers(&restrictions.rules(&self.upgrade));
        if blockers.is_empty() {
            return Ok(None);
        }
        let failure = Failure::of_blockers(&blockers);
        if self.upgrade.fails_when_blocked() {
            return Ok(Some(self.fail(failure)));
        }
        let last_step = self.upgrade.steps.iter().filter_map(|it| it.finished_at).max();
        match last_step.map(|end| end + self.engine.timing.settle).filter(|it| self.now < *it) {
            Some(until) => self.upgrade.wait_for(
                WaitCode::AwaitingChecks,
                failure.message,
                Some(until),
                self.now,
            ),
            None => self.upgrade.raise(failure, self.now),
        }
        Ok(Some(Next::At(self.now + self.poll_interval() * POLLS_BETWEEN_CHECKS)))
    }

    pub fn stopped_by_precheck(&mut self, step: &Step, words: VendorMessage) -> Next {
        let check = CheckCode::VendorPrecheck.is(CheckStatus::Fail, &words.message, self.now);
        let message = format!(
            "The vendor's precheck stopped the step \"{step}\" before anything changed. Remove the cause and retry, or start again and waive {}. The vendor said: {}",
            check.code, check.message
        );
        self.upgrade.checks.retain(|it| it.code != check.code);
        self.upgrade.checks.push(check);
        self.settle_intent(Settlement::Declined);
        self.fail(FailureCode::CheckFailed.because(message).quoting(Some(words)))
    }

    /// Describes the pods that keep `step` from draining a node, if the cluster's API server shows
    /// any. This only adds detail to a message, so a read that fails or is throttled is not
    /// retried.
    pub async fn stuck_drains(
        &self,
        step: &Step,
        has_failed: bool,
    ) -> Result<Option<String>, Interruption> {
        Ok(match self.cluster_client_for(step).await? {
            Some(Ok(client)) => {
                checks::stuck_drains(&client, step, &self.cluster.observed, has_failed)
                    .await
                    .ok()
                    .flatten()
            }
            _ => None,
        })
    }

    /// Checks the kubelets after a step that the vendor has reported as done since `ended`. A
    /// throttled read decides nothing: it interrupts the pass, and a later pass tries again.
    pub async fn verify_kubelets(
        &mut self,
        intent: &Intent,
        observed: &Observation,
        ended: Time,
    ) -> Result<KubeletVerdict, Interruption> {
        let step = &intent.step;
        let is_waived = self.upgrade.waived().contains(&CheckCode::NodesReady);
        // A waiver that still needs approval does not count. Otherwise the requester alone could
        // turn a canary with broken nodes into a success.
        let is_unapproved = is_waived && {
            let db = &mut *self.engine.app.db.acquire().await?;
            Restrictions::read(db, &self.cluster, &self.upgrade)
                .await?
                .awaits_approval(&self.upgrade)
        };
        let accepts_unready = is_waived && !is_unapproved;
        let verification = match self.cluster_client_for(step).await? {
            None => return Ok(KubeletVerdict::Accepted(Evidence::VendorReported, None)),
            Some(Ok(client)) => {
                checks::verify_nodes(&client, step, observed, ended, accepts_unready).await
            }
            Some(Err(why)) => Err(why),
        };
        let verification = verification
            .or_else(|why| why.unless_throttled().map(NodeVerification::Inconclusive))?;
        let verdict = match verification {
            NodeVerification::Verified => KubeletVerdict::Accepted(Evidence::NodesVerified, None),
            NodeVerification::Mismatch(objection) => KubeletVerdict::Disputed(objection),
            NodeVerification::Inconclusive(why) if intent.disputed.is_some() => {
                KubeletVerdict::Disputed(format!(
                    "the nodes contradicted that when they were last read. {why}"
                ))
            }
            NodeVerification::Inconclusive(why) | NodeVerification::PartlyVerified(why) => {
                let remark = format!("The nodes were not verified. {why}");
                KubeletVerdict::Accepted(Evidence::VendorReported, Some(remark))
            }
        };
        let is_disputed = matches!(verdict, KubeletVerdict::Disputed(_));
        let roll_marker = step.resource().roll_marker_in(observed).cloned().unwrap_or_default();
        self.edit_intent(|intent| intent.disputed = is_disputed.then_some(roll_marker));
        let can_be_approved = is_unapproved && !self.upgrade.cancel_requested;
        Ok(if is_disputed && can_be_approved { KubeletVerdict::AwaitsApproval } else { verdict })
    }

    async fn cluster_client_for(
        &self,
        step: &Step,
    ) -> Result<Option<Result<ClusterClient, ReadError>>, Interruption> {
        if !step.rolls_nodes() || !self.account.in_cluster_checks {
            return Ok(None);
        }
        Ok(app::readiness::cluster_client(&self.engine.app, &*self.vendor().await?, &self.cluster)
            .await?)
    }
}
