//! What an upgrade does when a vendor that only installs its newest node image publishes a newer
//! one than was planned.

use super::Upgrade;
use crate::domain::{ChangedImage, Failure, FailureCode, Release};

impl Upgrade {
    /// Whether the upgrade must stop if the image changes. A rollout's member must get the same
    /// image as the others, and an approval only covers the planned release. Any other upgrade
    /// continues with a warning, because a routine image release is not worth an operator's
    /// attention.
    pub fn is_bound_to_images(&self) -> bool {
        self.rollout.is_some() || self.approval.is_some()
    }

    /// Puts the upgrade in `needs_attention` with `image_changed`. This ignores `keep_watching`,
    /// because waiting cannot bring the planned image back.
    pub fn stop_for_images(&mut self, changed: &[ChangedImage]) {
        let advice = match self.rollout {
            Some(_) => "Resume the rollout with accept_images, or cancel it and plan again.",
            None => {
                "Resolve the upgrade with accept_images, which needs a new approval, or cancel it."
            }
        };
        let found = ChangedImage::describe(changed);
        let mut images: Vec<_> = changed.iter().map(|it| it.newest.clone()).collect();
        images.sort();
        images.dedup();
        let message = format!("{found} The upgrade has stopped before its next step. {advice}");
        self.error = Some(Failure { images, ..FailureCode::ImageChanged.because(message) });
        (self.wait, self.watch_until) = (None, None);
    }

    /// Records the change as a warning, for an upgrade that is not bound to its images.
    pub fn note_images(&mut self, changed: &[ChangedImage]) {
        if let Some(warning) = ChangedImage::warning(changed) {
            self.warnings.retain(|it| it.code != warning.code);
            self.warnings.push(warning);
        }
    }

    /// Returns whether any of `releases` is new. If so, an existing approval is withdrawn, because
    /// it did not cover them.
    pub fn accept_images(&mut self, releases: &[Release]) -> bool {
        if !self.goal.pins.accept(releases) {
            return false;
        }
        self.earlier_approvals.extend(self.approval.take_if(|it| it.is_favourable));
        self.error.take_if(|it| it.is(FailureCode::ImageChanged));
        true
    }

    /// The new releases that the upgrade has stopped for, until an operator accepts them.
    pub fn images_awaiting_acceptance(&self) -> &[Release] {
        self.error.as_ref().filter(|_| !self.is_done()).map_or(&[], |it| &it.images)
    }
}
