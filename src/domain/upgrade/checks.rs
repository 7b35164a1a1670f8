//! An upgrade's checks, and the waivers of them.

use super::Upgrade;
use crate::domain::{Check, CheckCode, CheckStatus, Signature, Waiver};

impl Upgrade {
    pub fn waived(&self) -> Vec<CheckCode> {
        self.waivers.iter().map(|waiver| waiver.check).collect()
    }

    pub fn waive(&mut self, checks: &[CheckCode], signature: &Signature) {
        for &check in checks {
            if !self.waived().contains(&check) {
                self.waivers.push(Waiver { check, signature: signature.clone() });
            }
        }
    }

    /// For the waivers that came with the request.
    pub fn waive_as_requested(&mut self, checks: &[CheckCode]) {
        let reason = self.terms.reason.clone();
        self.waive(
            checks,
            &Signature { by: self.requested_by.clone(), at: self.created_at, reason },
        );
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
