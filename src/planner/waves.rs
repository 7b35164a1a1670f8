//! What a rollout may start next. Its limits are kept by this one function, from stored facts alone,
//! so they hold whichever replica asks and however often.

use std::collections::HashSet;

use crate::domain::{
    Calendar, ClusterId, Failure, Hold, MemberState, Outcome, Rollout, StageRecord, Standing, Time,
    Verdict, WaitCode,
};

#[derive(Debug, Default, PartialEq)]
pub struct Wave {
    pub start: Vec<ClusterId>,
    /// When time alone will change the answer.
    pub look_again: Option<Time>,
}

/// Also brings the rollout's own state up to date. Members start in the order given.
pub fn next_wave(
    rollout: &mut Rollout,
    members: &[Standing],
    calendar: &Calendar,
    now: Time,
) -> Wave {
    if rollout.cancel_requested {
        match members.iter().any(|it| it.state.is_live()) {
            true => rollout.proceed(),
            false => rollout.finish(Outcome::Cancelled, None, now),
        }
        return Wave::default();
    }
    pass_stages(rollout, members, now);
    let front = rollout.stages.get(rollout.front());
    if let Some(failure) = spent_budget(rollout, members).or_else(|| shut_gate(front?, now)) {
        rollout.raise(failure);
        return Wave::default();
    }

    // A retry can bring work to a stage that was passed. The earliest with work has the turn.
    let unsettled = members.iter().filter(|it| !it.state.is_settled());
    let stage = unsettled.map(|it| it.stage).min().filter(|stage| *stage <= rollout.front());
    let deadlines = front.map(|it| [it.soak_ends(), it.verdict_due()]).unwrap_or_default();
    let mut wave = Wave::default();
    match (stage, front) {
        (Some(stage), _) => wave = work_on(stage, rollout, members, calendar, now),
        (None, Some(front)) => rollout.wait_for(after_stage(front), now),
        (None, None) => finish(rollout, members, now),
    }
    let times = deadlines.into_iter().chain([wave.look_again]).flatten();
    Wave { look_again: times.filter(|time| now < *time).min(), ..wave }
}

fn pass_stages(rollout: &mut Rollout, members: &[Standing], now: Time) {
    // Until a later stage has begun, a retried member is proved like any other.
    let last_begun = rollout.stages.iter().rposition(|it| it.started_at.is_some()).unwrap_or(0);
    for member in members.iter().filter(|it| it.stage >= last_begun && !it.state.is_settled()) {
        rollout.stages[member.stage].passed_at = None;
    }
    let halted_at = rollout.over_budget(members).map_or(usize::MAX, |(stage, _)| stage);
    for (index, record) in
        rollout.stages.iter_mut().enumerate().skip_while(|it| it.1.passed_at.is_some())
    {
        if members.iter().any(|it| it.stage == index && !it.state.is_settled())
            || halted_at == index
        {
            // A soak or a verdict speaks only for a stage that is whole.
            (record.finished_at, record.verdict) = (None, None);
            return;
        }
        record.finished_at.get_or_insert(now);
        let is_judged = record.stage.gate.is_none() || Verdict::allows(&record.verdict);
        if !is_judged || record.soak_ends().is_some_and(|end| now < end) || halted_at < index {
            return;
        }
        record.passed_at = Some(now);
    }
}

fn spent_budget(rollout: &Rollout, members: &[Standing]) -> Option<Failure> {
    let (stage, spent) = rollout.over_budget(members)?;
    let record = &rollout.stages[stage];
    let message = format!(
        "Stage {} allows {} failures and has {spent}, counting members that were cancelled or need attention. Retry or skip them, or resume with a higher max_failures.",
        record.stage.name,
        record.max_failures()
    );
    Some(Failure::new("failure_budget_exceeded", message))
}

fn shut_gate(record: &StageRecord, now: Time) -> Option<Failure> {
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

fn after_stage(record: &StageRecord) -> Hold {
    let name = &record.stage.name;
    match record.verdict_due().filter(|_| record.verdict.is_none()) {
        Some(due) => Hold {
            code: WaitCode::AwaitingVerdict,
            message: format!("Stage {name} has finished, and waits for its gate's verdict"),
            until: Some(due),
        },
        None => Hold {
            code: WaitCode::Soaking,
            message: format!("Stage {name} has finished, and is soaking"),
            until: record.soak_ends(),
        },
    }
}

fn finish(rollout: &mut Rollout, members: &[Standing], now: Time) {
    match members.iter().filter(|it| it.state.is_left_over()).count() {
        0 => rollout.finish(Outcome::Succeeded, None, now),
        left => {
            let message = format!(
                "{left} of {} members failed, were cancelled or are blocked. Remove the causes, then retry the rollout.",
                members.len()
            );
            rollout.finish(Outcome::Failed, Some(Failure::new("members_left_over", message)), now);
        }
    }
}

fn work_on(
    index: usize,
    rollout: &mut Rollout,
    members: &[Standing],
    calendar: &Calendar,
    now: Time,
) -> Wave {
    if rollout.pause_requested {
        rollout.proceed();
        return Wave::default();
    }
    let hold_of = |member: &Standing| hold(member, rollout, calendar, now);
    let (start, mut holds) = choose(&rollout.stages[index], index, members, hold_of);
    let look_again = holds.iter().filter_map(|hold| hold.until).min();

    let live: Vec<_> = members.iter().filter(|it| it.state.is_live()).collect();
    let mut is_moving = !start.is_empty();
    for member in &live {
        let hold = match member.state {
            MemberState::NeedsAttention => continue,
            MemberState::Waiting => hold_of(member),
            MemberState::Paused => hold_of(member).or(Some(member_paused())),
            _ => None,
        };
        is_moving |= hold.is_none();
        holds.extend(hold);
    }
    // What a person can end comes first, then what ends soonest.
    let most_telling = holds
        .into_iter()
        .min_by_key(|it| (it.code != WaitCode::ApprovalRequired, it.until.is_none(), it.until));
    match most_telling {
        _ if is_moving => rollout.proceed(),
        _ if live.iter().any(|it| it.state == MemberState::NeedsAttention) => {
            let message =
                "Nothing moves but for members that need attention. Resolve or skip them.";
            rollout.raise(Failure::new("member_needs_attention", message));
        }
        Some(hold) => rollout.wait_for(hold, now),
        None => rollout.proceed(),
    }
    if !start.is_empty() {
        rollout.started_at.get_or_insert(now);
        rollout.stages[index].started_at.get_or_insert(now);
    }
    Wave { start, look_again }
}

fn member_paused() -> Hold {
    Hold::open_ended(WaitCode::MemberPaused, "A member's upgrade is paused")
}

/// The members that fit into the stage's limits, and what holds those that were passed over.
fn choose(
    StageRecord { stage, .. }: &StageRecord,
    index: usize,
    members: &[Standing],
    hold_of: impl Fn(&Standing) -> Option<Hold>,
) -> (Vec<ClusterId>, Vec<Hold>) {
    let (mut start, mut holds) = (Vec::new(), Vec::new());
    let (own, live) = (|it: &&Standing| it.stage == index, |it: &&Standing| it.state.is_live());
    if members.iter().filter(live).any(|it| !own(&it)) {
        return (start, holds);
    }
    let limit = stage.max_parallel.of(members.iter().filter(own).count());
    let room = limit.saturating_sub(members.iter().filter(live).count());
    let group = |it: &Standing| it.labels.get(stage.one_at_a_time_by.as_ref()?.as_str()).cloned();
    let mut moving: HashSet<_> = members.iter().filter(live).filter_map(group).collect();
    let taken: HashSet<_> = members.iter().filter(|it| it.is_taken).filter_map(group).collect();

    for member in members.iter().filter(own).filter(|it| it.state == MemberState::Pending) {
        if start.len() == room {
            break;
        }
        if let Some(hold) = hold_of(member) {
            holds.push(hold);
        } else if member.is_taken || group(member).is_some_and(|it| taken.contains(&it)) {
            let message = "A member has to wait for an upgrade from outside this rollout";
            holds.push(Hold::open_ended(WaitCode::UpgradeInProgress, message));
        } else if group(member).is_none_or(|it| moving.insert(it)) {
            start.push(member.cluster);
        }
    }
    (start, holds)
}

fn hold(member: &Standing, rollout: &Rollout, calendar: &Calendar, now: Time) -> Option<Hold> {
    let StageRecord { stage, approval, .. } = &rollout.stages[member.stage];
    let (guards, is_approved) =
        (calendar.guards(&member.labels, &rollout.upgrade.terms), Verdict::allows(approval));
    if (stage.approval || guards.needs_approval()) && !is_approved {
        let message =
            format!("Stage {} needs the approval of someone other than the requester", stage.name);
        return Some(Hold::open_ended(WaitCode::ApprovalRequired, message));
    }
    guards.hold(is_approved, now)
}
