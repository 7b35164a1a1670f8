//! Output for rollout plans. What needs a decision comes first.

use std::collections::BTreeMap;

use super::{
    Described, Listed, Paper,
    findings::{self, Detail, Finding, Severity},
    in_one_cell, joined, or_blank,
    rollouts::{describe_options, gate, goal},
    row, summarise_step, time,
    upgrades::pinned,
};
use crate::{
    contract::{
        PlanCounts, PlannedMember, PlannedStage, RolloutPlan, StageRequest, StoredRolloutPlan,
    },
    domain::{
        CheckStatus,
        text::{listed_out_of, listed_up_to},
    },
    views::{Page, spreadsheet::Sheet},
};

/// With more members than this, the text does not give each a line.
const MOST_LISTED: usize = 20;

pub struct PlanPaper<'a> {
    pub plan: &'a StoredRolloutPlan,
    pub members: Vec<&'a PlannedMember>,
}

impl Paper for PlanPaper<'_> {
    fn title(&self) -> String {
        format!("Plan of rollout {}", self.name())
    }

    fn summary(&self) -> Page {
        self.page(
            if self.members.len() > MOST_LISTED { Detail::Brief } else { Detail::Full },
            false,
        )
    }

    fn document(&self) -> Page {
        self.page(Detail::Full, true)
    }

    fn sheet(&self) -> Sheet {
        let request = &self.plan.request;
        let member = |it: &&PlannedMember| {
            let found = findings::of_member(it);
            let stage = self.stages().find(|(planned, _)| planned.name == it.stage);
            let [soak, approval, gate] = stage.map(terms).unwrap_or_default();
            let [blockers, waived, unknown, warnings] =
                [Severity::Blocker, Severity::Waived, Severity::Unknown, Severity::Warning]
                    .map(|severity| findings::cell(&found, severity));
            row![
                it.cluster,
                it.stage,
                state(it),
                or_blank(it.labels.get("vendor")),
                or_blank(it.version.as_ref()),
                or_blank(pinned(it.target.as_ref())),
                in_one_cell(it.steps.iter().map(summarise_step)),
                way_back(it),
                approval,
                gate,
                soak,
                blockers,
                waived,
                unknown,
                warnings,
                self.name(),
                or_blank(request.change_reference.as_ref()),
                or_blank(request.upgrade.reason.as_ref()),
                or_blank(self.plan.hash.as_ref()),
            ]
        };
        let header = [
            "cluster",
            "stage",
            "state",
            "vendor",
            "version",
            "target",
            "steps",
            "way_back",
            "approval",
            "gate",
            "soak",
            "blockers",
            "waived_checks",
            "unknown_checks",
            "warnings",
            "rollout",
            "change_reference",
            "reason",
            "plan_hash",
        ];
        Sheet::new(&header, self.members.iter().map(member))
    }
}

impl PlanPaper<'_> {
    pub fn name(&self) -> &str {
        self.plan.request.name.as_ref().map_or(&self.plan.id, |name| name.as_str())
    }

    fn stages(&self) -> impl Iterator<Item = (&PlannedStage, &StageRequest)> {
        self.plan.stages.iter().zip(self.plan.request.stages.iter().flatten())
    }

    fn page(&self, detail: Detail, is_document: bool) -> Page {
        let (plan, mut page) = (self.plan, self.heading());
        let found: Vec<_> = self.members.iter().flat_map(|it| findings::of_member(it)).collect();
        let decisions = self.decisions(&found, detail);
        if !decisions.text().is_empty() {
            page.heading("Needs a decision");
            page.gap();
            page.append(decisions);
        }

        page.heading("Stages and members");
        let stage = |(it, asked): (&PlannedStage, &StageRequest)| {
            let (finish, [soak, approval, gate]) =
                (or_blank(it.earliest_finish.map(time)), terms((it, asked)));
            let budget = asked.max_failures.unwrap_or_default();
            row![
                it.name,
                it.members,
                it.up_to_date,
                it.blocked,
                it.max_parallel,
                finish,
                budget,
                soak,
                approval,
                gate
            ]
        };
        let header = [
            "STAGE",
            "MEMBERS",
            "UP-TO-DATE",
            "BLOCKED",
            "AT-ONCE",
            "EARLIEST-END",
            "MAX-FAILURES",
            "SOAK",
            "APPROVAL",
            "GATE",
        ];
        page.table(&header, self.stages().map(stage));
        match detail {
            _ if is_document => {
                let member = |it: &&PlannedMember| {
                    let (from, to) =
                        (or_blank(it.version.as_ref()), or_blank(pinned(it.target.as_ref())));
                    row![
                        it.cluster,
                        it.stage,
                        state(it),
                        from,
                        to,
                        in_one_cell(it.steps.iter().map(summarise_step)),
                        way_back(it)
                    ]
                };
                page.table(
                    &["CLUSTER", "STAGE", "STATE", "FROM", "TO", "STEPS", "WAY-BACK"],
                    self.members.iter().map(member),
                );
            }
            Detail::Full => page.table(
                &["CLUSTER", "STAGE", "TARGET", "STEPS", "BLOCKERS"],
                self.members.iter().map(|it| cells(it)),
            ),
            Detail::Brief => self.count_by_target(&mut page),
        }

        page.findings("Warnings", &plan.warnings);
        page.section("Members' warnings", findings::lines(&found, Severity::Warning, detail));
        page.section("Why checks are unknown", findings::lines(&found, Severity::Unknown, detail));
        if detail == Detail::Brief {
            page.gap();
            page.line(format!(
                "For every member and finding: kratchet rollout-plans get {} -o markdown",
                plan.id
            ));
        }
        page
    }

    fn heading(&self) -> Page {
        let (plan, mut page) = (self.plan, Page::default());
        page.field("Id", Some(&plan.id));
        page.field("Plan hash", plan.hash.as_ref());
        page.field("Change", plan.request.change_reference.as_ref());
        page.field("Selector", Some(&plan.request.selector));
        page.field("Target", Some(goal(&plan.request.upgrade)));
        describe_options(&mut page, &plan.request.upgrade);
        if let Some(PlanCounts { members: total, up_to_date, blocked, unknown_checks }) =
            plan.counts
        {
            page.field(
                "Members",
                Some(format!("{total}, with {up_to_date} up to date and {blocked} blocked")),
            );
            let warning =
                format!("unknown on {unknown_checks} of {total} members, which is not a pass");
            page.field("Checks", (unknown_checks > 0).then_some(warning));
        }
        if let Some(forecast) = &plan.forecast {
            let finish = forecast.earliest_finish.map(time);
            let never = "none, because a freeze with no end date applies";
            page.field("Earliest end", Some(finish.as_deref().unwrap_or(never)));
        }
        page.field(
            "Planned",
            Some(format!("by {} at {}", plan.requested_by.name, time(plan.created_at))),
        );
        page.field("Started as", plan.rollout.as_ref());
        page.field("Expires", plan.expires_at.filter(|_| plan.rollout.is_none()).map(time));
        page
    }

    fn decisions(&self, found: &[Finding], detail: Detail) -> Page {
        let (plan, mut page) = (self.plan, Page::default());
        let most = if detail == Detail::Full { usize::MAX } else { MOST_LISTED };
        let in_a_line =
            |names: Vec<&String>| (!names.is_empty()).then(|| listed_up_to(most, names));
        page.section(
            "Blocked, until mended, waived or skipped",
            findings::lines(found, Severity::Blocker, detail),
        );
        page.section(
            "Checks that fail, and are waived",
            findings::lines(found, Severity::Waived, detail),
        );
        page.section("In no stage, and not upgraded", in_a_line(plan.unmatched.iter().collect()));
        let late = plan.forecast.iter().filter(|it| !it.past_support.is_empty()).map(|it| {
            let names = it.past_support.iter().map(|it| &it.cluster).take(most);
            listed_out_of(it.past_support.len() + it.more_past_support, names)
        });
        page.section("Support ends before these clusters would be upgraded", late);
        // A member's row looks the same as if its checks had all passed, so these are named here.
        let mut unknown = BTreeMap::<_, Vec<_>>::new();
        self.members
            .iter()
            .for_each(|it| unknown.entry(unknown_codes(it)).or_default().push(&it.cluster));
        unknown.remove("");
        let unknown = unknown
            .into_iter()
            .map(|(codes, names)| format!("{codes}: {}", listed_up_to(most, names)));
        page.section("Members with unknown checks", unknown);
        let approvals = plan.stages.iter().filter(|it| it.needs_approval);
        page.section(
            "Stages that need a second person's approval",
            in_a_line(approvals.map(|it| &it.name).collect()),
        );
        page
    }

    fn count_by_target(&self, page: &mut Page) {
        let mut targets = BTreeMap::<_, (usize, usize)>::new();
        for it in self.members.iter().filter(|it| it.blockers.is_empty() && !it.steps.is_empty()) {
            let counts = targets
                .entry((or_blank(it.labels.get("vendor")), or_blank(pinned(it.target.as_ref()))))
                .or_default();
            *counts = (counts.0 + 1, counts.1 + it.steps.len());
        }
        let rows = targets
            .into_iter()
            .map(|((vendor, target), (clusters, steps))| row![vendor, target, clusters, steps]);
        page.table(&["VENDOR", "TARGET", "CLUSTERS", "STEPS"], rows);
    }
}

/// A stage's soak, approval and gate.
fn terms((planned, asked): (&PlannedStage, &StageRequest)) -> [String; 3] {
    [
        or_blank(asked.soak),
        or_blank(planned.needs_approval.then_some("required")),
        or_blank(asked.gate.as_ref().map(gate)),
    ]
}

pub(super) fn state(member: &PlannedMember) -> &'static str {
    match member {
        _ if !member.blockers.is_empty() => "blocked",
        _ if member.steps.is_empty() => "up_to_date",
        _ if member.checks.iter().any(|it| it.status == CheckStatus::Unknown) => "unchecked",
        _ => "ready",
    }
}

fn way_back(member: &PlannedMember) -> &'static str {
    match &member.rollback {
        _ if member.steps.is_empty() => "",
        Some(rollback)
            if rollback.available && rollback.steps.iter().all(|it| it.reason.is_none()) =>
        {
            "yes"
        }
        Some(rollback) if rollback.available => "in part",
        _ => "none",
    }
}

/// Only the rollback of a stage is planned in one request.
impl Described for RolloutPlan {
    fn page(&self) -> Page {
        let mut page = Page::default();
        let PlanCounts { members: total, blocked, .. } = self.counts;
        page.field("Plan hash", Some(&self.hash));
        page.field("Members", Some(format!("{total} to take back, with {blocked} blocked")));
        page.field("At once", self.stages.first().map(|it| it.max_parallel));
        page.field("Earliest end", self.forecast.earliest_finish.map(time));
        let found: Vec<_> = self.members.iter().flat_map(findings::of_member).collect();
        page.section("Members' blockers", findings::lines(&found, Severity::Blocker, Detail::Full));
        let steps = |it: &PlannedMember| -> Vec<_> {
            it.steps.iter().map(|step| row![it.cluster, summarise_step(step)]).collect()
        };
        page.table(&["CLUSTER", "STEP"], self.members.iter().flat_map(steps));
        page.findings("Warnings", &self.warnings);
        page.section("Members' warnings", findings::lines(&found, Severity::Warning, Detail::Full));
        page
    }
}

fn cells(member: &PlannedMember) -> Vec<String> {
    let target = or_blank(pinned(member.target.as_ref()));
    let blockers = joined(member.blockers.iter().map(|it| &it.code));
    row![member.cluster, member.stage, target, member.steps.len(), blockers]
}

impl Listed for PlannedMember {
    const HEADER: &[&str] = &["CLUSTER", "STAGE", "TARGET", "STEPS", "BLOCKERS", "UNKNOWN-CHECKS"];

    fn row(&self) -> Vec<String> {
        if self.unplanned {
            return row![self.cluster, self.stage, "unplanned", "?", "?", "?"];
        }
        [cells(self), vec![unknown_codes(self)]].concat()
    }
}

fn unknown_codes(member: &PlannedMember) -> String {
    joined(member.checks.iter().filter(|it| it.status == CheckStatus::Unknown).map(|it| &it.code))
}
