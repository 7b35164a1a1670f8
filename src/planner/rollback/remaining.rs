//! Compares each change that a rollback reverses with the cluster as it is now.

use std::collections::BTreeMap;

use crate::{
    domain::{ImageChange, Pool, Resource, RollbackGoal, Step, Time, Undo, Version, WayBack},
    planner::Facts,
};

/// The steps that a rollback has left, before the vendor has been asked about them.
#[derive(Debug, Default)]
pub struct Remaining {
    pub steps: Vec<Step>,
    pub refusals: Vec<String>,
}

/// Where a resource stands in relation to one `Undo`.
enum UndoState {
    Back,
    AsLeft,
    /// A roll stopped half way. If `was_upgrading`, the vendor still takes it for the upgrade's.
    Mixed {
        was_upgrading: bool,
    },
    /// Someone else has changed it. The text says what it is on now.
    Moved(String),
}

impl Remaining {
    pub fn of(goal: &RollbackGoal, facts: Facts, now: Time) -> Self {
        let observed = &facts.survey.observed;
        let mut remaining = Self::default();
        if goal.undo.is_empty() {
            remaining.refusals.push("Nothing of the upgrade can be taken back.".to_owned());
        }
        let mut addons: BTreeMap<_, _> =
            observed.addons.iter().map(|it| (it.name.as_str(), &it.version)).collect();
        for undo in &goal.undo {
            let resource = undo.upgraded.resource();
            let (subject, state) = match resource {
                Resource::ControlPlane => (
                    "The control plane".to_owned(),
                    by_version(undo, resource.version_in(observed)),
                ),
                Resource::Pool(name) => {
                    let state = observed.pool(name).map(|pool| of_pool(undo, pool, facts));
                    (format!("Pool {name}"), state.unwrap_or(UndoState::Back))
                }
                Resource::Addon(name) => {
                    let state = addons.get_mut(name).map(|shown| of_addon(undo, shown, facts));
                    (format!("The add-on {name}"), state.unwrap_or(UndoState::Back))
                }
            };
            let is_partial = match state {
                UndoState::Back => continue,
                UndoState::AsLeft => false,
                UndoState::Mixed { was_upgrading } => was_upgrading,
                UndoState::Moved(state) => {
                    remaining.refusals.push(format!(
                        "{subject} {state}, which is not how this upgrade left it. Kratchet does not revert what someone else has changed."
                    ));
                    continue;
                }
            };
            let passed = undo.until.filter(|until| *until <= now);
            remaining.refusals.extend(passed.map(WayBack::too_late));
            remaining.steps.push(undo.step(is_partial));
        }

        let is_control_plane = |it: &Step| it.resource() == Resource::ControlPlane;
        let takes_it_back = goal.undo.iter().any(|it| is_control_plane(&it.upgraded));
        let shown = observed.control_plane.version.as_ref();
        if takes_it_back && !remaining.steps.iter().any(is_control_plane) {
            // The control plane goes last, so an add-on that is still new was meant to stay.
            remaining.steps.retain(|it| it.pool().is_some());
        } else if let Some((reached, shown)) = goal.reached.zip(shown).filter(|_| !takes_it_back)
            && shown.minor() > reached
        {
            remaining.refusals.push(format!(
                "The control plane has moved on to {shown} since this upgrade took it to {reached}."
            ));
        }
        remaining.refusals.dedup();
        remaining
    }
}

fn by_version(undo: &Undo, shown: Option<&Version>) -> UndoState {
    match shown {
        None => UndoState::Moved("has a version that cannot be read".to_owned()),
        _ if shown == undo.upgraded.new_version() => UndoState::AsLeft,
        _ if shown == undo.upgraded.old_version() => UndoState::Back,
        Some(other) => UndoState::Moved(format!("is on {other}")),
    }
}

/// Moves `shown` to where the step would leave it, since one add-on may have several.
fn of_addon<'a>(undo: &'a Undo, shown: &mut &'a Version, facts: Facts) -> UndoState {
    let (observed, step) = (&facts.survey.observed, undo.step(false));
    let Some(old) = undo.upgraded.old_version() else { return UndoState::Back };
    let last = facts.history.last(step.resource()).filter(|it| !it.succeeded && it.step == step);
    if last.is_some() && *shown == old && step.health_in(observed).is_some_and(|it| it.is_failed())
    {
        return UndoState::Mixed { was_upgrading: false };
    }
    if *shown <= old {
        return UndoState::Back;
    }
    by_version(undo, Some(std::mem::replace(shown, old)))
}

fn of_pool(undo: &Undo, pool: &Pool, facts: Facts) -> UndoState {
    let (observed, resource) = (&facts.survey.observed, Resource::Pool(&pool.name));
    let state = by_version(undo, pool.version.as_ref());
    let unfinished = facts.history.unfinished(resource, observed);
    let is_ours = unfinished.is_some_and(|it| {
        it.new_version().or(pool.version.as_ref()) == undo.upgraded.new_version()
    });
    let is_done = facts.done.iter().any(|it| it.undoes() == Some(&undo.upgraded));
    match (state, &undo.image) {
        (UndoState::Moved(state), _) => UndoState::Moved(state),
        _ if is_ours => {
            // A rollback that has stopped is sent again in the same way.
            let last = facts.history.last(resource).map(|it| &it.step);
            UndoState::Mixed {
                was_upgrading: !matches!(last, Some(Step::Rollback { is_partial: false, .. })),
            }
        }
        _ if unfinished.is_some() || (pool.roll_failed && !is_done) => {
            UndoState::Moved("is half upgraded by another roll".to_owned())
        }
        (UndoState::AsLeft, Some(ImageChange { from: left, to })) => {
            let shown = to.current(pool);
            let is_as_left =
                left.as_deref().zip(shown).is_none_or(|(left, it)| left.eq_ignore_ascii_case(it));
            match shown {
                _ if to.is_on(pool) && !undo.upgraded.changes_version() => UndoState::Back,
                Some(other) if !is_as_left => UndoState::Moved(format!("is on the image {other}")),
                _ => UndoState::AsLeft,
            }
        }
        (state, _) => state,
    }
}
