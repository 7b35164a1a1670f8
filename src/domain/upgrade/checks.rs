//! An upgrade's readiness checks and waivers.

use super::Upgrade;
use crate::domain::{ApplicableRules, Blocker, Check, CheckCode, CheckStatus, Signature, Waiver};

impl Upgrade {
    pub fn waived(&self) -> Vec<CheckCode> {
        self.waivers.iter().map(|waiver| waiver.check).collect()
    }

    pub fn waive(&mut self, checks: &[CheckCode], signature: &Signature) {
        self.add_waivers(Waiver::of_each(checks, signature));
    }

    /// Adds the waivers that came with the request, signed by the requester.
    pub fn waive_as_requested(&mut self, checks: &[CheckCode]) {
        let (by, reason) = (self.requested_by.clone(), self.terms.reason.clone());
        self.waive(checks, &Signature { by, at: self.created_at, reason });
    }

    /// Returns whether any of `waivers` is new. If so, an existing approval is withdrawn, because
    /// it did not cover the new waiver.
    pub fn add_waivers(&mut self, waivers: Vec<Waiver>) -> bool {
        let has_new_waiver = Waiver::merge(&mut self.waivers, waivers);
        self.earlier_approvals
            .extend(self.approval.take_if(|it| has_new_waiver && it.is_favourable));
        has_new_waiver
    }

    /// The blockers for the next step, from the latest results of the checks.
    pub fn check_blockers(&self, rules: &ApplicableRules) -> Vec<Blocker> {
        let waived = self.waived();
        let failed = self.checks.iter().filter_map(|check| check.blocker(&waived));
        let required = self.checks.iter().filter(|_| rules.require_checks());
        failed.chain(required.filter_map(|check| check.blocker_if_unknown(&waived))).collect()
    }

    /// Stores new results. A failed check whose new result is `unknown` stays failed, because a
    /// cluster that stops answering has not been fixed.
    pub fn note_checks(&mut self, fresh: Vec<Check>) {
        let keep_known_failure = |check: Check| {
            let failed = self
                .checks
                .iter()
                .find(|it| (it.code, it.status) == (check.code, CheckStatus::Fail));
            failed.filter(|_| check.status == CheckStatus::Unknown).cloned().unwrap_or(check)
        };
        self.checks = fresh.into_iter().map(keep_known_failure).collect();
    }
}
