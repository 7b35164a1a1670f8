use std::collections::BTreeMap;

use super::{
    Described, Listed, counts, joined, or_blank, row, time,
    upgrades::{decided, overridden, pinned},
    waiting_for,
};
use crate::{
    cli::output::Page,
    contract::{
        Finding, Member, MemberReport, PlannedMember, PlannedStage, Rollout, RolloutPlan,
        RolloutReport, Stage, UpgradeRequest,
    },
    domain::text::listed,
};

pub(super) fn goal(request: &UpgradeRequest) -> String {
    let version = request.version.iter().map(ToString::to_string);
    joined(version.chain(request.image.iter().map(|image| format!("image={image}"))))
}

/// Each finding once, with the members that share it: a fleet repeats the same few.
fn shared(members: &[PlannedMember], of: fn(&PlannedMember) -> &[Finding]) -> Vec<String> {
    const NAMED: usize = 3;
    let mut clusters = BTreeMap::<_, Vec<_>>::new();
    for member in members {
        for it in of(member) {
            clusters.entry((&it.code, &it.message)).or_default().push(&member.cluster);
        }
    }
    let line = |((code, message), names): (_, Vec<_>)| {
        let more =
            or_blank((names.len() > NAMED).then(|| format!(" and {} more", names.len() - NAMED)));
        format!("{code} ({}{more}): {message}", listed(names.iter().take(NAMED)))
    };
    clusters.into_iter().map(line).collect()
}

impl Described for RolloutPlan {
    fn page(&self) -> Page {
        let mut page = Page::default();
        let finish = self.forecast.earliest_finish.map(time);
        page.field("Plan hash", Some(&self.hash));
        page.field(
            "Earliest end",
            Some(finish.as_deref().unwrap_or("none, behind a freeze with no end")),
        );
        let stage = |it: &PlannedStage| {
            let finish = or_blank(it.earliest_finish.map(time));
            row![it.name, it.members, it.up_to_date, it.blocked, it.max_parallel, finish]
        };
        let header = ["STAGE", "MEMBERS", "UP-TO-DATE", "BLOCKED", "AT-ONCE", "EARLIEST-END"];
        page.table(&header, self.stages.iter().map(stage));
        let member = |it: &PlannedMember| {
            let blockers = joined(it.blockers.iter().map(|it| &it.code));
            row![
                it.cluster,
                it.stage,
                or_blank(pinned(it.target.as_ref())),
                it.steps.len(),
                blockers
            ]
        };
        page.table(
            &["CLUSTER", "STAGE", "TARGET", "STEPS", "BLOCKERS"],
            self.members.iter().map(member),
        );
        page.section("In no stage, and not upgraded", &self.unmatched);
        page.section(
            "Out of support first",
            self.forecast.past_support.iter().map(|it| &it.cluster),
        );
        page.findings("Warnings", &self.warnings);
        page.section("Members' warnings", shared(&self.members, |it| &it.warnings));
        page.section("Members' blockers", shared(&self.members, |it| &it.blockers));
        page
    }
}

impl Listed for Rollout {
    const HEADER: &[&str] = &["ID", "NAME", "TARGET", "STATE", "WHY", "SUCCEEDED", "BY", "CREATED"];

    fn row(&self) -> Vec<String> {
        let why = self.error.as_ref().map(|it| &it.code).or(self.wait.as_ref().map(|it| &it.code));
        let succeeded: u32 = self.stages.iter().filter_map(|it| it.counts.get("succeeded")).sum();
        let members: u32 = self.stages.iter().map(|it| it.members).sum();
        row![
            self.id,
            self.name,
            goal(&self.upgrade),
            self.state,
            or_blank(why),
            format!("{succeeded}/{members}"),
            self.requested_by.name,
            time(self.created_at),
        ]
    }
}

impl Described for Rollout {
    fn page(&self) -> Page {
        let mut page = Page::default();
        let cancelling = if self.cancel_requested && !self.done { ", cancelling" } else { "" };
        page.field("Rollout", Some(&self.id));
        page.field("Name", Some(&self.name));
        page.field("Selector", Some(&self.selector));
        page.field("Target", Some(goal(&self.upgrade)));
        page.field("State", Some(format!("{}{cancelling}", self.state)));
        page.field("Waiting", self.wait.as_ref().map(waiting_for));
        page.field("Error", self.error.as_ref().map(|it| format!("{}: {}", it.code, it.message)));
        page.field(
            "Requested",
            Some(format!("by {} at {}", self.requested_by.name, time(self.created_at))),
        );
        page.field("Reason", self.upgrade.reason.as_ref());
        page.field("Overrides", self.upgrade.r#override.as_ref().map(overridden));
        page.field("Waives", Some(joined(&self.upgrade.waive)).filter(|it| !it.is_empty()));
        page.field("Policy", self.policy.as_ref());
        page.field("Retry of", self.retry_of.as_ref());
        page.field("Finished", self.finished_at.map(time));
        page.field("Plan hash", Some(&self.plan_hash));
        let stage = |it: &Stage| {
            let [approval, gate] =
                [&it.decision, &it.verdict].map(|it| or_blank(it.as_ref().map(decided)));
            row![it.name, counts(&it.counts), it.max_failures, it.soak, approval, gate]
        };
        let header = ["STAGE", "MEMBERS", "MAX-FAILURES", "SOAK", "APPROVAL", "GATE"];
        page.table(&header, self.stages.iter().map(stage));
        page.section("In no stage, and not upgraded", &self.unmatched);
        page
    }
}

impl Listed for Member {
    const HEADER: &[&str] = &["CLUSTER", "STAGE", "STATE", "TARGET", "UPGRADE", "WHY"];

    fn row(&self) -> Vec<String> {
        let why = (self.blockers.first().map(|it| &it.message))
            .or(self.error.as_ref().map(|it| &it.message))
            .or(self.wait.as_ref().map(|it| &it.message));
        let (target, upgrade) = (pinned(self.target.as_ref()), self.upgrade.as_ref());
        row![
            self.cluster,
            self.stage,
            self.state,
            or_blank(target),
            or_blank(upgrade),
            or_blank(why)
        ]
    }
}

impl Described for RolloutReport {
    fn page(&self) -> Page {
        let mut page = self.rollout.page();
        let member = |MemberReport { member, before, after, upgrades }: &MemberReport| {
            let before = or_blank(before.control_plane.as_ref());
            let after = or_blank(after.as_ref().and_then(|it| it.control_plane.as_ref()));
            row![member.cluster, member.stage, member.state, before, after, upgrades.len()]
        };
        let header = ["CLUSTER", "STAGE", "STATE", "BEFORE", "AFTER", "TRIES"];
        page.table(&header, self.members.iter().map(member));
        page
    }
}
