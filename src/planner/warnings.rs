//! A plan's warnings: what a user should know before starting it. They block nothing.

use std::collections::BTreeSet;

use super::{images, pins, projection::Projection};
use crate::domain::{Occasion, Resource, Scope, Step, Target, Warning, text::listed};

pub fn of_plan(start: &Projection, steps: &[Step], busy: Option<&str>) -> Vec<Warning> {
    let hops: Vec<_> = steps.iter().filter(|it| it.resource() == Resource::ControlPlane).collect();
    let mut warnings = Vec::new();
    let mut warn = |code, message: String| warnings.push(Warning::new(code, message));

    if steps.iter().any(|step| step.old_version().is_some()) {
        let message = match start.rules().rollback {
            None => {
                "A change of version cannot be undone, and cancelling does not stop a step that the vendor has begun."
            }
            Some(_) => {
                "A change of version can be undone only as far as the plan's rollback says, and cancelling does not undo a step that the vendor has begun."
            }
        };
        warn("irreversible", message.into());
    }
    if hops.len() > 1 {
        let count = hops.len();
        warn(
            "several_hops",
            format!(
                "The control plane is upgraded in {count} hops. Each hop except the last goes to the newest patch that the vendor offers when that hop starts."
            ),
        );
    }
    if let Some(patch) = start.offered_versions().required_patch(&start.control_plane)
        && steps.iter().any(|step| step.hop().is_some())
    {
        warn(
            "patch_first",
            format!(
                "The vendor allows a new minor only from the newest patch, so the cluster goes to {patch} first. Its nodes are replaced for that hop too."
            ),
        );
    }
    if let (Some(from), false) = (&start.unfinished_from, hops.is_empty()) {
        let shown = &start.control_plane;
        warn(
            "unfinished_hop",
            format!(
                "The cluster shows {shown}, but the step from {from} to {shown} is not known to have succeeded, so Kratchet sends it again. If you have checked that it is complete, vouch for the cluster instead."
            ),
        );
    }
    if let Some(soak) = steps.iter().find_map(Step::control_plane_soak) {
        warn(
            "two_step_upgrade",
            format!(
                "After each hop the control plane emulates its old minor for {}. The upgrade waits for that, and rolls no pool to the new minor meanwhile.",
                humantime::format_duration(soak)
            ),
        );
    }
    if let Some(work) = busy {
        warn(
            "vendor_busy",
            format!("{work}. The upgrade waits for that to end, and then plans again."),
        );
    }
    if images::only_images_change(start.goal, start.rules()) {
        warn(
            "vendor_managed_patch",
            "The vendor patches the control plane itself. This plan only refreshes the nodes."
                .into(),
        );
        let fixed = start.survey.offers.fixed_pools.keys();
        let skipped: Vec<_> = fixed
            .filter(|name| {
                start.goal.request.image.is_none() && start.goal.request.covers_pool(name)
            })
            .collect();
        if !skipped.is_empty() {
            warn(
                "pools_not_refreshed",
                format!(
                    "The vendor has no latest image for these pools, so they are not refreshed: {}.",
                    listed(skipped)
                ),
            );
        }
    }
    if images::follows_version(start.goal, start.rules()) {
        let message = match start.survey.offers.fixed_images.values().next() {
            Some(why) => format!("The nodes get the newest patch, and keep their image: {why}"),
            None => "This vendor has no call for a node image alone. Nodes get the image that comes with the newest patch, and those that already run that patch are not replaced.".to_owned(),
        };
        warn("image_not_refreshed", message);
    }
    warnings.extend(newer_patch(start));
    warnings.extend(of_pools(start, steps));
    warnings.extend(unknown_releases(start, steps));

    let applies = |occasion| match occasion {
        Occasion::AnyPlan => true,
        Occasion::ControlPlaneMoves => !hops.is_empty(),
        Occasion::Reaching(minor) => steps.iter().any(|step| {
            let ends = step.old_version().zip(step.new_version());
            let crosses =
                ends.is_some_and(|(from, to)| from.minor() < minor && minor <= to.minor());
            crosses && !matches!(step, Step::Addon { .. })
        }),
        Occasion::NodesRoll => steps.iter().any(Step::rolls_nodes),
    };
    let notices = start.survey.offers.notices.iter();
    warnings.extend(notices.filter(|it| applies(it.occasion)).map(|it| it.warning.clone()));
    warnings
}

fn newer_patch(start: &Projection) -> Option<Warning> {
    let current = &start.control_plane;
    let Some(Target::Version(alias)) = &start.goal.request.version else {
        return None;
    };
    if !alias.contains(current) {
        return None;
    }
    let named =
        start.offered_versions().newest_in(&current.minor().into()).filter(|it| *it > current);
    let patch = match (named, start.survey.observed.control_plane.patch_pending) {
        (Some(version), _) => version.to_string(),
        (None, Some(true)) => "A newer patch".to_owned(),
        (None, _) => return None,
    };
    Some(Warning::new(
        "newer_patch",
        format!(
            "{current} already satisfies {alias}. {patch} is available. To upgrade to it, set version to latest-patch."
        ),
    ))
}

fn unknown_releases(start: &Projection, steps: &[Step]) -> Option<Warning> {
    let pools = pins::unpinned(start, steps);
    let offered = pools.iter().filter_map(|pool| start.survey.offers.releases_by_minor.get(*pool));
    let reasons: BTreeSet<_> = offered.filter_map(|it| it.why_unknown.as_deref()).collect();
    let message = format!(
        "The image release of these pools is not known in advance, so each is rolled onto the release that is newest at that time, even if it already runs it: {}.",
        listed(&pools)
    );
    let message = reasons.into_iter().fold(message, |all, why| format!("{all} {why}"));
    (!pools.is_empty()).then(|| Warning::new(pins::NEWEST_RELEASE_UNKNOWN, message))
}

fn of_pools(start: &Projection, steps: &[Step]) -> Vec<Warning> {
    let (request, goal) = (&start.goal.request, start.goal.resolved.as_ref());
    let (mut unfinished, mut unknown_version, mut changing_minor, mut left) =
        (vec![], vec![], vec![], vec![]);
    for pool in &start.pools {
        let name = &pool.shown.name;
        let rolls = || steps.iter().filter(|step| step.pool() == Some(name) && !step.is_pace());
        if pool.is_unfinished && rolls().next().is_some() {
            unfinished.push(name);
        }
        let (Some(goal), Some(version)) = (goal, &pool.shown.version) else {
            unknown_version.extend(goal.and(Some(name)));
            continue;
        };
        let is_on_older_minor = version.minor() < goal.minor();
        if is_on_older_minor
            && request.version == Some(Target::LatestPatch)
            && rolls().any(|it| it.new_version().is_some())
        {
            changing_minor.push(name);
        }
        if is_on_older_minor && request.scope == Scope::ControlPlane {
            left.push(name);
        }
    }
    let groups = [
        (
            "unfinished_pool",
            unfinished,
            "These pools have failed or are half upgraded, so they are rolled again even if they show the target version",
        ),
        ("pool_version_unknown", unknown_version, "The version of these pools cannot be read"),
        (
            "pool_changes_minor",
            changing_minor,
            "These pools are on an older minor, and are upgraded to the target's minor, not just patched",
        ),
        ("pools_left_behind", left, "These pools stay on an older minor than the control plane"),
    ];
    let found = groups.into_iter().filter(|(_, pools, _)| !pools.is_empty());
    found
        .map(|(code, pools, message)| Warning::new(code, format!("{message}: {}.", listed(pools))))
        .collect()
}
