//! The errors with which a rollout needs attention or fails. A message about members names them and
//! their causes.

use crate::domain::{
    Failure, FailureCode, MemberState, MemberSummary, Rollout, StageRecord, Time, Verdict,
};

/// How many members a message names. The rest are only counted.
const MAX_NAMED_MEMBERS: usize = 3;

/// Halts the rollout when a member would get an image release that is not pinned. The failure
/// budget does not apply, because every later member would get the same release.
pub fn changed_image(members: &[MemberSummary]) -> Option<Failure> {
    let mut stopped = members.iter().filter_map(|it| {
        let cause = it.cause.as_ref().filter(|cause| cause.is(FailureCode::ImageChanged))?;
        (it.state == MemberState::NeedsAttention).then_some((it, &cause.message))
    });
    let (MemberSummary { name, stands_for, .. }, why) = stopped.next()?;
    let others = match stands_for - 1 + MemberSummary::count(stopped.map(|(it, _)| it)) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    let message = format!(
        "No more members start, because the vendor has a new image release for {name}{others}. {why}"
    );
    Some(FailureCode::ImageChanged.because(message))
}

pub fn failure_budget_exceeded(rollout: &Rollout, members: &[MemberSummary]) -> Option<Failure> {
    let (stage, failures) = rollout.over_budget(members)?;
    let record = &rollout.stages[stage];
    let message = format!(
        "Stage {} has exceeded its failure budget: max_failures is {}, and the count of failures is {failures}. {} Retry or skip these members, or resume with a higher max_failures.",
        record.stage.name,
        record.max_failures(),
        causes(members.iter().filter(|it| it.stage == stage && it.state.counts_as_failure()))
    );
    Some(FailureCode::FailureBudgetExceeded.because(message))
}

/// The first stage that ended without a successful member, while a later stage has work and has not
/// started. Earlier stages can still run. A stage whose members were all skipped does not count,
/// because an operator chose to do without it.
pub fn unproven_stage(rollout: &Rollout, members: &[MemberSummary]) -> Option<usize> {
    let last_with_work =
        members.iter().filter(|it| !it.state.is_settled()).map(|it| it.stage).max()?;
    let last_begun = rollout.stages.iter().rposition(|it| it.started_at.is_some()).unwrap_or(0);
    (last_begun..last_with_work).find(|&stage| {
        let own = || members.iter().filter(move |it| it.stage == stage);
        !rollout.stages[stage].was_proven
            && own().all(|it| it.state.is_settled() && it.state != MemberState::Succeeded)
            && own().any(|it| it.state != MemberState::Skipped)
    })
}

pub fn unproven_stage_failure(
    stage: usize,
    rollout: &Rollout,
    members: &[MemberSummary],
) -> Failure {
    let message = format!(
        "No member of stage {} succeeded, so the upgrade is untested and the later stages are held. {} Retry these members, or skip them to continue.",
        rollout.stages[stage].stage.name,
        causes(members.iter().filter(|it| it.stage == stage && it.state.is_left_over()))
    );
    FailureCode::StageUnproven.because(message)
}

pub fn gate_failure(record: &StageRecord, now: Time) -> Option<Failure> {
    let (code, what) = match &record.verdict {
        Some(Verdict { is_favourable: false, signature }) => {
            let why = signature.reason.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
            (FailureCode::GateFailed, format!("failed its gate{why}"))
        }
        None if record.verdict_due()? <= now => {
            (FailureCode::GateTimedOut, "got no verdict before its gate timed out".into())
        }
        _ => return None,
    };
    let name = &record.stage.name;
    Some(code.because(format!(
        "Stage {name} {what}. Post a passing verdict to continue, or cancel the rollout."
    )))
}

pub fn members_needing_attention(members: &[MemberSummary], advice: &str) -> Option<Failure> {
    let mut needing_attention =
        members.iter().filter(|it| it.state == MemberState::NeedsAttention).peekable();
    needing_attention.peek()?;
    Some(
        FailureCode::MemberNeedsAttention
            .because(format!("{} {advice}", causes(needing_attention))),
    )
}

pub fn members_left_over(members: &[MemberSummary]) -> Option<Failure> {
    let left: Vec<_> = members.iter().filter(|it| it.state.is_left_over()).collect();
    let message = format!(
        "{} of {} members failed, were cancelled or are blocked. {} Remove the causes, then retry the rollout.",
        MemberSummary::count(left.iter().copied()),
        MemberSummary::count(members),
        causes(left.iter().copied())
    );
    (!left.is_empty()).then(|| FailureCode::MembersLeftOver.because(message))
}

fn causes<'a>(members: impl Iterator<Item = &'a MemberSummary>) -> String {
    let sentence = |MemberSummary { name, state, cause, .. }: &MemberSummary| {
        let state = match state {
            MemberState::Failed => "failed",
            MemberState::Cancelled => "was cancelled",
            MemberState::Blocked => "is blocked",
            _ => "needs attention",
        };
        match cause {
            Some(Failure { code, message, .. }) => {
                format!("{name} {state} ({code}): {}.", message.trim_end_matches('.'))
            }
            None => format!("{name} {state}."),
        }
    };
    let members: Vec<_> = members.collect();
    let mut sentences: Vec<_> =
        members.iter().copied().take(MAX_NAMED_MEMBERS).map(sentence).collect();
    match MemberSummary::count(members) - sentences.len() {
        0 => {}
        more => sentences.push(format!("See the rollout's members for {more} more.")),
    }
    sentences.join(" ")
}
