//! Judges a roll at a vendor that keeps no record of its upgrades and shows no version on a node.
//! Such a vendor replaces every machine, so the roll is over when none of the old nodes is left.

use std::time::Duration;

use super::{Cadence, Progress, Recovery};
use crate::domain::{
    FoundWork, Health, Intent, Observation, Receipt, Review, RollMarker, Step, Time,
};

fn nodes(step: &Step, observed: &Observation) -> RollMarker {
    step.resource().roll_marker_in(observed).cloned().unwrap_or_default()
}

/// Neither a healthy status nor the new version proves that the roll is done, because either may
/// show from its start. The old nodes must be gone too.
pub fn progress(intent: &Intent, observed: &Observation) -> Progress {
    let Intent { step, before, .. } = intent;
    let (old, new) = (nodes(step, before), nodes(step, observed));
    let (left, total) = (new.ids_remaining_from(&old), old.0.len());
    let replaced = format!("{} of {total} nodes replaced", total.saturating_sub(left));
    // A response with no nodes at all lacks the old ones too, so `has_replaced` also requires new
    // ones.
    let are_replaced = total == 0 || new.has_replaced(&old);
    match step.health_in(observed).map(Health::detail) {
        // The engine skips the step of a pool that has been deleted.
        None => Progress::Finished,
        Some(None) if are_replaced && step.is_shown(before, observed) => Progress::Finished,
        Some(None) => Progress::Running(Some(replaced)),
        Some(Some(status)) => Progress::Running(Some(format!("{replaced}; {status}"))),
    }
}

/// For a step on the whole cluster. Any sign of an upgrade is assumed to come from Kratchet's write.
/// If it was really a repair, that costs only time: the work is polled until it is overdue, and
/// never sent again.
pub fn recovery(intent: &Intent, observed: &Observation) -> Recovery {
    let Intent { step, before, .. } = intent;
    let (old, new) = (nodes(step, before), nodes(step, observed));
    let signs = [
        step.is_shown(before, observed) && !step.is_shown(before, before),
        observed.control_plane.health != Health::Ready,
        new.ids_remaining_from(&old) < old.0.len().min(new.0.len()),
    ];
    if signs.contains(&true) { Recovery::Applied(Receipt::default()) } else { Recovery::Unclear }
}

/// The time between the creation of the oldest node and that of the newest. `None` if there are no
/// nodes, or if one has no readable date.
pub fn age_range<'a>(created: impl IntoIterator<Item = Option<&'a str>>) -> Option<Duration> {
    let created = created.into_iter().map(|time| time?.parse::<Time>().ok());
    let created: Vec<Time> = created.collect::<Option<_>>()?;
    (*created.iter().max()? - *created.iter().min()?).to_std().ok()
}

/// A change of version that the vendor shows after a database restore, and that Kratchet has no
/// record of.
pub struct Unrecorded {
    /// From the last known version to today's.
    pub step: Step,
    pub node_age_range: Option<Duration>,
    /// Whether the vendor may have needed a roll to a patch before the roll to the new minor.
    pub may_include_a_patch: bool,
}

impl Unrecorded {
    /// The change of a whole cluster's version since it was in the state `known`, if any.
    pub fn of_cluster(known: &Observation, observed: &Observation) -> Option<Step> {
        let (from, to) =
            known.control_plane.version.clone().zip(observed.control_plane.version.clone())?;
        (from < to).then(|| Step::Cluster { from, to: Some(to), releases: Default::default() })
    }

    /// If every node has a new id, that proves one roll but not a second. There were several if the
    /// version has moved by more than one minor, and may have been if the nodes differ more in age
    /// than one roll can take. A response with no nodes proves nothing.
    pub fn add_to(self, review: &mut Review, known: &Observation, cadence: &Cadence) {
        let step = self.step;
        let (old, new) = (nodes(&step, known), nodes(&step, &review.observed));
        let (had_nodes, has_nodes) = (!old.0.is_empty(), !new.0.is_empty());
        let ends = step.old_version().zip(step.new_version());
        let minors = ends.map_or(0, |(from, to)| from.minor().behind(to.minor()));
        let may_be_several = minors > 1 || (minors == 1 && self.may_include_a_patch);
        let longest_roll = cadence.step_timeout(&step, &review.observed);
        let are_of_one_age = self.node_age_range.is_some_and(|range| range <= longest_roll);
        let is_ready = step.health_in(&review.observed) == Some(&Health::Ready);
        if step.pool().is_some() && !has_nodes && is_ready {
            // A pool that is healthy with no nodes has been scaled to zero, and has none to upgrade.
        } else if may_be_several && had_nodes && !has_nodes {
            // If the last hop has to be sent again, only today's node ids can show that it worked.
            review.running = Some("The vendor does not list the cluster's nodes".into());
        } else if new.ids_remaining_from(&old) > 0 {
            // If the last read was in mid-roll, the nodes that remain from it may be the new ones.
            match step.health_in(known).and_then(Health::busy_with) {
                Some(_) => review.unproven.push(step),
                None => review.found.push(FoundWork::unfinished(step)),
            }
        } else if may_be_several || ((had_nodes || has_nodes) && !are_of_one_age) {
            review.unproven.push(step);
        }
    }
}
