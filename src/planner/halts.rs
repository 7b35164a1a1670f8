//! Why a rollout stops for a person. Each message names the clusters and their causes.

use crate::domain::{
    ChangedImage, Failure, MemberState, Rollout, StageRecord, Standing, Time, Verdict,
};

/// Enough to act on. The list of members has the rest.
const NAMED: usize = 3;

/// No failure budget covers this, since every later member would get the same image.
pub fn changed_image(members: &[Standing]) -> Option<Failure> {
    let mut stopped = members.iter().filter_map(|it| {
        let cause = it.cause.as_ref().filter(|cause| cause.code == ChangedImage::CODE)?;
        (it.state == MemberState::NeedsAttention).then_some((&it.name, &cause.message))
    });
    let (name, why) = stopped.next()?;
    let others = match stopped.count() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    let message = format!("No member starts, because of a new image on {name}{others}. {why}");
    Some(Failure::new(ChangedImage::CODE, message))
}

pub fn spent_budget(rollout: &Rollout, members: &[Standing]) -> Option<Failure> {
    let (stage, spent) = rollout.over_budget(members)?;
    let record = &rollout.stages[stage];
    let message = format!(
        "Stage {} allows {} failures and has {spent}. {} Retry or skip them, or resume with a higher max_failures.",
        record.stage.name,
        record.max_failures(),
        causes(members.iter().filter(|it| it.stage == stage && it.state.spends_budget()))
    );
    Some(Failure::new("failure_budget_exceeded", message))
}

/// The first stage whose members have all ended with no success, while a later one has yet to start
/// and has work. The stages before it still run.
/// A stage whose members have all been skipped is one that a person chose to do without.
pub fn unproven_stage(rollout: &Rollout, members: &[Standing]) -> Option<usize> {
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

pub fn proved_nothing(stage: usize, rollout: &Rollout, members: &[Standing]) -> Failure {
    let message = format!(
        "No member of stage {} succeeded, so it proves nothing and the later stages are held. {} Retry them, or skip them to go on.",
        rollout.stages[stage].stage.name,
        causes(members.iter().filter(|it| it.stage == stage && it.state.is_left_over()))
    );
    Failure::new("stage_unproven", message)
}

pub fn shut_gate(record: &StageRecord, now: Time) -> Option<Failure> {
    let (code, what) = match &record.verdict {
        Some(Verdict { is_favourable: false, signature }) => {
            let why = signature.reason.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
            ("gate_failed", format!("failed its gate{why}"))
        }
        None if record.verdict_due()? <= now => ("gate_timed_out", "got no verdict in time".into()),
        _ => return None,
    };
    let name = &record.stage.name;
    Some(Failure::new(
        code,
        format!("Stage {name} {what}. Post a pass to go on, or cancel the rollout."),
    ))
}

pub fn members_in_need(members: &[Standing], advice: &str) -> Option<Failure> {
    let mut in_need =
        members.iter().filter(|it| it.state == MemberState::NeedsAttention).peekable();
    in_need.peek()?;
    Some(Failure::new("member_needs_attention", format!("{} {advice}", causes(in_need))))
}

pub fn left_over(members: &[Standing]) -> Option<Failure> {
    let left: Vec<_> = members.iter().filter(|it| it.state.is_left_over()).collect();
    let message = format!(
        "{} of {} members failed, were cancelled or are blocked. {} Remove the causes, then retry the rollout.",
        left.len(),
        members.len(),
        causes(left.iter().copied())
    );
    (!left.is_empty()).then(|| Failure::new("members_left_over", message))
}

fn causes<'a>(mut members: impl Iterator<Item = &'a Standing>) -> String {
    let sentence = |Standing { name, state, cause, .. }: &Standing| {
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
    let mut sentences: Vec<_> = members.by_ref().take(NAMED).map(sentence).collect();
    match members.count() {
        0 => {}
        more => sentences.push(format!("The list of members has {more} more.")),
    }
    sentences.join(" ")
}
