//! An upgrade's checks, and the waivers of them.

use super::Upgrade;
use crate::domain::{Blocker, Check, CheckCode, CheckStatus, Guards, Signature, Waiver};

impl Upgrade {
    pub fn waived(&self) -> Vec<CheckCode> {
        self.waivers.iter().map(|waiver| waiver.check).collect()
    }

    pub fn waive(&mut self, checks: &[CheckCode], signature: &Signature) {
        self.add_waivers(Waiver::of_each(checks, signature));
    }

    /// For the waivers that came with the request.
    pub fn waive_as_requested(&mut self, checks: &[CheckCode]) {
        let (by, reason) = (self.requested_by.clone(), self.terms.reason.clone());
        self.waive(checks, &Signature { by, at: self.created_at, reason });
    }

    /// Says whether any of `waivers` is new. If so, an approval no longer counts, since it was not
    /// given for that.
    pub fn add_waivers(&mut self, waivers: Vec<Waiver>) -> bool {
        let is_amended = Waiver::merge(&mut self.waivers, waivers);
        self.earlier_approvals.extend(self.approval.take_if(|it| is_amended && it.is_favourable));
        is_amended
    }

    /// What the checks, as they were last run, have against the next step.
    pub fn check_blockers(&self, guards: &Guards) -> Vec<Blocker> {
        let waived = self.waived();
        let failed = self.checks.iter().filter_map(|check| check.blocker(&waived));
        let required = self.checks.iter().filter(|_| guards.require_checks());
        failed.chain(required.filter_map(|check| check.blocker_if_unknown(&waived))).collect()
    }

    /// A failure stands until it is seen to be gone: a cluster that stops answering is not mended.
    pub fn note_checks(&mut self, fresh: Vec<Check>) {
        let standing = |check: Check| {
            let failed = self
                .checks
                .iter()
                .find(|it| (it.code, it.status) == (check.code, CheckStatus::Fail));
            failed.filter(|_| check.status == CheckStatus::Unknown).cloned().unwrap_or(check)
        };
        self.checks = fresh.into_iter().map(standing).collect();
    }
}
