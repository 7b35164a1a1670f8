//! The pre-write check, which validates each step just before it is sent to the vendor. It shares
//! no logic with the code that chose the step, so a single bug cannot both produce a bad step and
//! approve it.

mod releases;

use crate::domain::{Blocker, BlockerCode, Goal, Resource, Resumes, Step, Survey, Version};

pub fn check_step(step: &Step, goal: &Goal, survey: &Survey) -> Result<(), Blocker> {
    why_unsafe(step, goal, survey).map_or(Ok(()), |why| Err(unsafe_step(step, why)))
}

pub(super) fn unsafe_step(step: &Step, why: &str) -> Blocker {
    BlockerCode::UnsafeStep.because(format!(
        "The step \"{step}\" was not sent, because {why}. This is a bug in Kratchet; please report it."
    ))
}

/// Why `step` is unsafe, worded to follow "because". `None` if it is safe.
fn why_unsafe(step: &Step, goal: &Goal, survey: &Survey) -> Option<&'static str> {
    let observed = &survey.observed;
    if step.undoes().is_some() {
        return Some("an upgrade never goes backwards");
    }
    if let Some((pool, change)) = step.pool().zip(step.pace()) {
        let stored = observed.pool(pool).and_then(|it| Some(it.pace.as_ref()?.stored));
        let asked = goal.request.pace;
        if stored != Some(change.from) || asked.is_empty() || asked.or(change.to) != change.to {
            return Some("it sets another pace than the request's");
        }
        if step.is_pace() {
            return None;
        }
    }
    let is_covered = match step.resource() {
        Resource::Pool(name) => goal.request.covers_pool(name) && observed.pool(name).is_some(),
        Resource::ControlPlane | Resource::Addon(_) => goal.request.covers_control_plane(),
    };
    if !is_covered {
        return Some("the request does not cover it");
    }
    let Some(control_plane) = &observed.control_plane.version else {
        return Some("the control plane's version is unknown");
    };
    if let Some(why) = releases::why_unsafe(step, survey) {
        return Some(why);
    }
    let to = match (step, step.new_version()) {
        (Step::NodeImage { .. }, _) => return None,
        (_, Some(to)) => to,
        (_, None) if goal.unnamed_patch => &Version::from(control_plane.minor()),
        (_, None) => return Some("it names no version"),
    };
    match (step.resource(), step.resource().version_in(observed)) {
        (_, Some(current)) if current.against(to).is_gt() => return Some("it is a downgrade"),
        (Resource::Pool(_), None) if !to.contains(control_plane) => {
            return Some("it may be a downgrade");
        }
        _ => {}
    }
    let is_beyond_goal = goal.resolved.as_ref().is_none_or(|goal| to.minor() > goal.minor());
    match step.resource() {
        Resource::Addon(name) => {
            let is_jump =
                observed.addon(name).is_none_or(|it| it.version.minor().behind(to.minor()) > 1);
            (is_jump && survey.offers.stepwise_addons.contains(name))
                .then_some("the add-on would skip a minor")
        }
        _ if is_beyond_goal => Some("it goes beyond the minor that was asked for"),
        Resource::Pool(_) => {
            let passes_emulated =
                observed.control_plane.emulated_minor().is_some_and(|it| to.minor() > it);
            if passes_emulated || to.against(control_plane).is_gt() {
                return Some("the pool would be newer than the control plane");
            }
            (survey.rules.pools_only_catch_up && to != control_plane)
                .then_some("a pool can go only to the control plane's version")
        }
        Resource::ControlPlane => why_hop_is_unsafe(step, control_plane, to, goal, survey),
    }
}

fn why_hop_is_unsafe(
    step: &Step,
    from: &Version,
    to: &Version,
    goal: &Goal,
    survey: &Survey,
) -> Option<&'static str> {
    let rules = &survey.rules;
    if to.minor() == from.minor() {
        let is_resume = step.new_version().is_some_and(|to| to.contains(from));
        return (is_resume && rules.resumes == Resumes::Never)
            .then_some("the control plane already shows that version");
    }
    let direct = &survey.offers.direct;
    let is_allowed_jump = goal.request.allow_jump
        && direct.contains(to)
        && !direct.iter().any(|it| from.minor() < it.minor() && it.minor() < to.minor());
    if rules.succession.after(from.minor()) != Some(to.minor()) && !is_allowed_jump {
        return Some("it skips a minor");
    }
    let mut offers = survey.offers.control_plane.iter().filter(|it| !it.preview);
    if rules.newest_patch_first
        && offers.any(|it| it.version.minor() == from.minor() && it.version > *from)
    {
        return Some("the newest patch has to come first");
    }
    let mut pools = survey.observed.pools.iter().filter_map(|pool| pool.version.as_ref());
    match step {
        Step::ControlPlane { .. } => pools
            .any(|pool| {
                !rules.skew.allows(pool, from, to.minor()) && !pool.reaches_but_for_build(from)
            })
            .then_some("a pool would be too far behind the control plane"),
        _ => pools
            .any(|pool| rules.would_skip(pool, to.minor()))
            .then_some("a pool would skip a minor"),
    }
}
