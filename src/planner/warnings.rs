//! What a person should know before saying yes.

use std::collections::BTreeSet;

use super::{images, pins, projection::Projection};
use crate::domain::{Occasion, Resource, Scope, Step, Target, Warning, text::listed};

pub fn about(start: &Projection, steps: &[Step], busy: Option<&str>) -> Vec<Warning> {
    let hops: Vec<_> = steps.iter().filter(|it| it.resource() == Resource::ControlPlane).collect();
    let mut warnings = Vec::new();
    let mut warn = |code, message: String| warnings.push(Warning::new(code, message));

    if steps.iter().any(|step| step.old_version().is_some()) {
        warn("irreversible", "A change of version cannot be undone, and cancelling does not stop a step that the vendor has begun.".into());
    }
    if hops.len() > 1 {
        let count = hops.len();
        warn(
            "several_hops",
            format!(
                "The control plane moves in {count} hops. Each but the last takes the newest patch on offer when it starts."
            ),
        );
    }
    if let (Some(from), false) = (&start.unfinished_from, hops.is_empty()) {
        let shown = &start.control_plane;
        warn(
            "unfinished_hop",
            format!(
                "The step from {from} to {shown} is not known to have ended well, whatever the cluster shows, and is sent again. If you have seen that it is complete, vouch for the cluster instead."
            ),
        );
    }
    if let Some(work) = busy {
        warn(
            "vendor_busy",
            format!("{work}. The upgrade waits for that to end, and then plans again."),
        );
    }
    if images::are_all_that_moves(start.goal, start.rules()) {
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
                    "The vendor knows no newest image for these pools, so they stay as they are: {}.",
                    listed(skipped)
                ),
            );
        }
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
    let named = start.menu().newest_in(&current.minor().into()).filter(|it| *it > current);
    let patch = match (named, start.survey.observed.control_plane.patch_pending) {
        (Some(version), _) => version.to_string(),
        (None, Some(true)) => "A newer patch".to_owned(),
        (None, _) => return None,
    };
    Some(Warning::new(
        "newer_patch",
        format!(
            "{current} already satisfies {alias}. {patch} is on offer, and latest-patch takes it."
        ),
    ))
}

fn unknown_releases(start: &Projection, steps: &[Step]) -> Option<Warning> {
    let pools = pins::unpinned(start, steps);
    let offered = pools.iter().filter_map(|pool| start.survey.offers.releases_by_minor.get(*pool));
    let reasons: BTreeSet<_> = offered.filter_map(|it| it.why_unknown.as_deref()).collect();
    let message = format!(
        "The image release of these pools cannot be known beforehand, so each is rolled onto the newest at the time, even if it has that one: {}.",
        listed(&pools)
    );
    let message = reasons.into_iter().fold(message, |all, why| format!("{all} {why}"));
    (!pools.is_empty()).then(|| Warning::new(pins::UNKNOWN, message))
}

fn of_pools(start: &Projection, steps: &[Step]) -> Vec<Warning> {
    let (request, goal) = (&start.goal.request, start.goal.resolved.as_ref());
    let (mut unfinished, mut unread, mut changing_minor, mut left) =
        (vec![], vec![], vec![], vec![]);
    for pool in &start.pools {
        let name = &pool.shown.name;
        let rolls = || steps.iter().filter(|step| step.pool() == Some(name));
        if pool.is_unfinished && rolls().next().is_some() {
            unfinished.push(name);
        }
        let (Some(goal), Some(version)) = (goal, &pool.shown.version) else {
            unread.extend(goal.and(Some(name)));
            continue;
        };
        let trails = version.minor() < goal.minor();
        if trails
            && request.version == Some(Target::LatestPatch)
            && rolls().any(|it| it.new_version().is_some())
        {
            changing_minor.push(name);
        }
        if trails && request.scope == Scope::ControlPlane {
            left.push(name);
        }
    }
    let groups = [
        (
            "unfinished_pool",
            unfinished,
            "These pools are failed or half upgraded, whatever they show, and are rolled again",
        ),
        ("pool_version_unknown", unread, "The version of these pools cannot be read"),
        (
            "pool_changes_minor",
            changing_minor,
            "These pools are on an older minor, and move up to the target's",
        ),
        ("pools_left_behind", left, "These pools stay on an older minor than the control plane"),
    ];
    let found = groups.into_iter().filter(|(_, pools, _)| !pools.is_empty());
    found
        .map(|(code, pools, message)| Warning::new(code, format!("{message}: {}.", listed(pools))))
        .collect()
}
