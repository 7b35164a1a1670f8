//! What a rollout's plan found on its members. Many clusters of a fleet usually have the same finding,
//! so each is listed once, with the clusters that have it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{
    contract::{self, Check, PlannedMember},
    domain::{
        CheckCode, CheckStatus,
        text::{listed, listed_up_to},
    },
};

/// The gravest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    Blocker,
    /// A check that fails and does not block, because it is waived.
    Waived,
    /// A check that could not run.
    Unknown,
    Warning,
}

#[derive(Clone, Serialize)]
pub struct Finding<'a> {
    pub cluster: &'a str,
    pub severity: Severity,
    pub code: &'a str,
    pub message: &'a str,
}

/// How much of a long list to show.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Brief,
    Full,
}

/// A check that blocks is listed once, under its own code.
pub fn of_member(member: &PlannedMember) -> Vec<Finding<'_>> {
    let finding =
        |severity, code, message| Finding { cluster: &member.cluster, severity, code, message };
    let stems_from = |blocker: &contract::Finding, check: &Check| {
        blocker.code == "check_failed"
            && blocker.message.contains(&check.code)
            && blocker.message.ends_with(&check.message)
    };
    let doubtful: Vec<_> =
        member.checks.iter().filter(|it| it.status != CheckStatus::Pass).collect();
    let blockers =
        member.blockers.iter().filter(|it| !doubtful.iter().any(|check| stems_from(it, check)));
    let checks = doubtful.iter().map(|check| {
        let is_waivable = check.code.parse().is_ok_and(|code: CheckCode| code.is_waivable());
        let severity = match check.status {
            _ if member.blockers.iter().any(|it| stems_from(it, check)) => Severity::Blocker,
            CheckStatus::Fail if is_waivable => Severity::Waived,
            CheckStatus::Fail => Severity::Blocker,
            CheckStatus::Unknown => Severity::Unknown,
            _ => Severity::Warning,
        };
        finding(severity, &check.code, &check.message)
    });
    let mut all: Vec<_> = (blockers.map(|it| finding(Severity::Blocker, &it.code, &it.message)))
        .chain(checks)
        .chain(member.warnings.iter().map(|it| finding(Severity::Warning, &it.code, &it.message)))
        .collect();
    all.sort_by_key(|it| it.severity);
    all
}

/// One line for each finding of this severity. In brief, one line stands for all the messages of a
/// code, and only blocked clusters are all named.
pub fn lines(findings: &[Finding], severity: Severity, detail: Detail) -> Vec<String> {
    // Each vendor words some warnings in its own way, and one vendor's cannot stand for another's.
    const MOST_MESSAGES: usize = 8;
    let mut by_code = BTreeMap::<_, BTreeMap<_, BTreeSet<_>>>::new();
    for it in findings.iter().filter(|it| it.severity == severity) {
        by_code.entry(it.code).or_default().entry(it.message).or_default().insert(it.cluster);
    }
    let most_names = match (detail, severity) {
        (Detail::Full, _) => usize::MAX,
        (Detail::Brief, Severity::Blocker) => 20,
        (Detail::Brief, _) => 3,
    };
    let mut lines = Vec::new();
    for (code, messages) in by_code {
        let example = messages.iter().max_by_key(|(_, clusters)| clusters.len());
        match example.filter(|_| detail == Detail::Brief && messages.len() > MOST_MESSAGES) {
            Some((message, own)) => {
                let clusters: BTreeSet<_> = messages.values().flatten().collect();
                let (names, one) = (listed_up_to(most_names, clusters), listed(own.first()));
                lines.push(format!("{code} ({names}). For {one}: {message}"));
            }
            None => lines.extend(messages.iter().map(|(message, clusters)| {
                format!("{code} ({}): {message}", listed_up_to(most_names, clusters))
            })),
        }
    }
    lines
}

/// The findings of this severity, for one cell of a spreadsheet.
pub fn cell(findings: &[Finding], severity: Severity) -> String {
    let own = findings.iter().filter(|it| it.severity == severity);
    super::in_one_cell(own.map(|it| format!("{}: {}", it.code, it.message)))
}
