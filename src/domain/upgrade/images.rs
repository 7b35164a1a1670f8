//! What an upgrade does when a vendor that only gives its newest image has published another.

use super::Upgrade;
use crate::domain::{ChangedImage, Failure, Release};

impl Upgrade {
    /// A rollout's member has to get what the others got, and an approval was for the planned
    /// release. Anyone else asked for new nodes, and is not woken for a routine image.
    pub fn is_bound_to_images(&self) -> bool {
        self.rollout.is_some() || self.approval.is_some()
    }

    /// Calls for a decision. Watching cannot end this trouble, so it does not quiet the call.
    pub fn stop_for_images(&mut self, changed: &[ChangedImage]) {
        let advice = match self.rollout {
            Some(_) => "Resume the rollout with accept_images, or cancel it and plan again.",
            None => "Resolve with accept_images, which needs a new approval, or cancel.",
        };
        let found = ChangedImage::describe(changed);
        let mut images: Vec<_> = changed.iter().map(|it| it.newest.clone()).collect();
        images.sort();
        images.dedup();
        let message = format!("{found} Nothing more is written. {advice}");
        self.error = Some(Failure { images, ..Failure::new(ChangedImage::CODE, message) });
        (self.wait, self.watch_until) = (None, None);
    }

    /// For one that is not bound to its images.
    pub fn note_images(&mut self, changed: &[ChangedImage]) {
        if let Some(warning) = ChangedImage::warning(changed) {
            self.warnings.retain(|it| it.code != warning.code);
            self.warnings.push(warning);
        }
    }

    /// Says whether any of `releases` is news to it. If so, an approval no longer counts, since it
    /// was not given for those.
    pub fn accept_images(&mut self, releases: &[Release]) -> bool {
        if !self.goal.pins.accept(releases) {
            return false;
        }
        self.earlier_approvals.extend(self.approval.take_if(|it| it.is_favourable));
        self.error.take_if(|it| it.code == ChangedImage::CODE);
        true
    }

    /// The releases that it has stopped for.
    pub fn images_in_question(&self) -> &[Release] {
        self.error.as_ref().filter(|_| !self.is_done()).map_or(&[], |it| &it.images)
    }
}
