//! The readiness checks that need only a survey, and the `PlanImpact` that tells the vendor's checks
//! and the in-cluster checks what a plan will change.

use super::image_support;
use crate::domain::{
    BlockerCode, Check, CheckCode, CheckStatus::*, Goal, Plan, PlanImpact, Resource, Support,
    SupportStatus, Survey, Time, VendorSupport,
};

/// What `plan` will change. A blocked plan has no steps, so its goal is used instead. The checks
/// then still run, and the user sees their findings together with the blockers.
pub fn impact(goal: &Goal, plan: &Plan, survey: &Survey) -> PlanImpact {
    let (request, observed, steps) = (&goal.request, &survey.observed, &plan.steps);
    let is_blocked = !plan.blockers.is_empty();
    let hops: Vec<_> = steps.iter().filter(|it| it.resource() == Resource::ControlPlane).collect();
    let moves_control_plane = !hops.is_empty() || (is_blocked && request.covers_control_plane());
    let end = hops.last().map_or(goal.resolved.as_ref(), |hop| hop.new_version());
    let ends = observed.control_plane.version.as_ref().zip(end).filter(|_| moves_control_plane);
    let is_rolled = |name: &&String| {
        steps.iter().any(|step| step.rolls(name)) || (is_blocked && request.covers_pool(name))
    };
    PlanImpact {
        moves_control_plane,
        minors: ends.map(|(from, to)| (from.minor(), to.minor())).filter(|(from, to)| from < to),
        rolled: observed.pools.iter().map(|pool| &pool.name).filter(is_rolled).cloned().collect(),
        custom_images: survey.offers.fixed_pools.keys().cloned().collect(),
        waits_for_outside_nodes: request.outside_nodes_wait.is_some(),
        starts_with_hop: steps.first().is_none_or(|it| it.resource() == Resource::ControlPlane),
        moved_addons: super::addons::moved(goal, steps, survey),
        needs_verdict: false,
    }
}

pub fn of_survey(
    plan: &Plan,
    survey: &Survey,
    impact: &PlanImpact,
    dates: Option<&VendorSupport>,
    now: Time,
) -> Vec<Check> {
    let auto_upgrade = if survey.observed.auto_upgrades {
        CheckCode::AutoUpgrade.is(Warn, "The vendor also upgrades this cluster by itself, and ignores Kratchet's windows and freezes. To control when it does so, narrow the vendor's own maintenance settings.", now)
    } else {
        CheckCode::AutoUpgrade.is(
            Pass,
            "The vendor is not set to upgrade this cluster by itself.",
            now,
        )
    };
    let checks = [
        Some(health(plan, survey, now)),
        image_support::check(plan, survey, impact, now),
        Some(support(survey, impact, dates, now)),
        Some(auto_upgrade),
    ];
    checks.into_iter().flatten().collect()
}

fn health(plan: &Plan, survey: &Survey, now: Time) -> Check {
    let problems: Vec<_> =
        survey.observed.healths().filter_map(|it| it.detail().map(str::to_owned)).collect();
    let pass_message = "The vendor shows the cluster and all its parts as healthy.";
    let mut check = CheckCode::VendorHealth.finds(
        &problems,
        "Check the cluster at the vendor.",
        pass_message,
        now,
    );
    // If nothing blocks the plan, it waits for a busy resource or repairs a failed one by upgrading
    // it again, so a warning is enough.
    if check.status == Fail
        && !plan.is_blocked_by(&[BlockerCode::ClusterStopped, BlockerCode::ClusterUnhealthy])
    {
        check.status = Warn;
    }
    check
}

fn support(
    survey: &Survey,
    impact: &PlanImpact,
    dates: Option<&VendorSupport>,
    now: Time,
) -> Check {
    let current = survey.observed.control_plane.version.as_ref().map(|it| it.minor());
    let minor = impact.minors.map(|(_, to)| to).or(current);
    let Some((minor, support)) = minor.and_then(|minor| Some((minor, Support::of(minor, dates)?)))
    else {
        return CheckCode::EndOfSupport.is(
            Unknown,
            "Kratchet knows no end-of-support date for the target version.",
            now,
        );
    };
    let whose = if support.is_from_vendor { "The vendor's" } else { "Upstream" };
    let (ends, by) = (support.ends, if support.is_exact { "on" } else { "before" });
    if let (SupportStatus::Extended, until) = support.on(now.date_naive()) {
        let message =
            format!("{minor} has only the vendor's paid extended support, which ends on {until}.");
        // A cluster on a long-term plan is meant to stay on such a minor.
        CheckCode::EndOfSupport.is(if ends < until { Warn } else { Pass }, message, now)
    } else if ends < now.date_naive() {
        CheckCode::EndOfSupport.is(
            Warn,
            format!(
                "{whose} support for {minor} ended {by} {ends}. Plan an upgrade to a newer minor."
            ),
            now,
        )
    } else {
        CheckCode::EndOfSupport.is(
            Pass,
            format!("{whose} support for {minor} ends on {ends}."),
            now,
        )
    }
}
