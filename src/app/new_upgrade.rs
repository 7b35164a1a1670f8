//! Builds an upgrade from an accepted plan.

use uuid::Uuid;

use crate::{
    domain::{Actor, CheckCode, Cluster, RolloutId, Terms, Time, Upgrade, UpgradeId, Waiver},
    planner::{self, Proposal},
};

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
            outside_nodes: plan.outside_nodes,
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
