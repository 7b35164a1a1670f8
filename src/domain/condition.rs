//! Conditions: problems with a cluster that Kratchet knows of, whatever status its vendor shows.

use serde::{Deserialize, Serialize};

use super::{Attempt, DataLossCause, History, Observation, Step, Unreviewed, text::as_keyword};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    pub code: ConditionCode,
    /// `None` if it is about the control plane, an add-on or the whole cluster.
    pub pool: Option<String>,
    pub message: String,
    /// The image types and releases that the unfinished roll was replacing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub old_images: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum ConditionCode {
    /// A step did not finish, so the nodes may run a mix of old and new versions.
    HalfUpgraded,
    /// A write was abandoned, and the vendor may still act on it.
    WriteUnconfirmed,
    /// The database may have lost the record of writes to the cluster, for example in a restore.
    AwaitingReview,
}

as_keyword!(ConditionCode);

impl Condition {
    pub fn of(observed: &Observation, history: &History, review: Option<&Unreviewed>) -> Vec<Self> {
        let ours = history.0.iter().filter_map(|it| Self::caused_by(it, observed, history));
        let mut all: Vec<_> = ours.collect();
        for pool in observed.pools.iter().filter(|it| it.roll_failed) {
            if all.iter().all(|it| it.pool.as_ref() != Some(&pool.name)) {
                all.push(Self {
                    code: ConditionCode::HalfUpgraded,
                    pool: Some(pool.name.clone()),
                    message: format!(
                        "The vendor shows that a roll of pool {} did not finish.",
                        pool.name
                    ),
                    old_images: Vec::new(),
                });
            }
        }
        all.extend(review.map(|it| Self::awaiting_review(it.cause)));
        all
    }

    pub fn write_unconfirmed(step: &Step) -> Self {
        Self {
            code: ConditionCode::WriteUnconfirmed,
            pool: step.pool().map(str::to_owned),
            message: format!(
                "The write for the step \"{step}\" was given up, and the vendor may still act on it. Kratchet sends nothing more to this cluster until the write's effect is visible. If the vendor's console and audit log show that nothing is pending, vouch for the cluster."
            ),
            old_images: Vec::new(),
        }
    }

    pub fn awaiting_review(cause: DataLossCause) -> Self {
        let message = format!(
            "{cause}, and this cluster has not been reviewed against its vendor's records since."
        );
        Self { code: ConditionCode::AwaitingReview, pool: None, message, old_images: Vec::new() }
    }

    fn caused_by(attempt: &Attempt, observed: &Observation, history: &History) -> Option<Self> {
        let (step, write_status) = (&attempt.step, &attempt.write_status);
        if attempt.blocks_new_writes(observed) {
            return Some(Self::write_unconfirmed(step));
        }
        let resource = step.resource();
        history.unfinished(resource, observed).filter(|_| !write_status.is_open)?;
        step.health_in(observed)?;
        // A roll can fail with some nodes replaced while the vendor still shows the old version.
        let versions = resource.version_in(observed).zip(step.new_version());
        let has_moved_on = versions.is_some_and(|(shown, to)| shown.against(to).is_gt());
        let has_effect =
            write_status.abandoned.as_ref().is_some_and(|it| it.has_visible_effect(step, observed));
        let has_begun =
            step.rolls_nodes() && (write_status.was_taken || has_effect) && !has_moved_on;
        (has_begun || history.half_done(resource, observed).is_some()).then(|| Self {
            code: ConditionCode::HalfUpgraded,
            pool: step.pool().map(str::to_owned),
            message: format!("The step \"{step}\" did not finish, and may be half done."),
            old_images: step.old_images().cloned().collect(),
        })
    }
}
