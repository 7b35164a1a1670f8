//! What a rollout may start next. Its limits are kept by this one function, from stored facts alone,
//! so they hold whichever replica asks and however often.

use std::collections::HashSet;

use super::halts;
use crate::domain::{
    AllLabels, Calendar, ClusterId, Hold, MemberState, Outcome, Rollout, StageRecord, Standing,
    Time, Verdict, WaitCode,
};

#[derive(Debug, Default, PartialEq)]
pub struct Wave {
    pub start: Vec<ClusterId>,
    /// When time alone will change the answer.
    pub look_again: Option<Time>,
}

/// All that decides a wave, apart from the rollout and its members.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub calendar: &'a Calendar,
    /// The labels of the clusters that an upgrade from outside the rollout is moving, whether or not
    /// they are members. Only the keys that a stage names in `one_at_a_time_by` need be there.
    pub moving_outside: &'a [AllLabels],
    pub now: Time,
}

/// Also brings the rollout's own state up to date. Members start in the order given.
pub fn next_wave(rollout: &mut Rollout, members: &[Standing], around: Surroundings) -> Wave {
    let now = around.now;
    if rollout.is_done() {
        return Wave::default();
    }
    if rollout.cancel_requested {
        let advice = "The rollout is cancelled, and ends once that is resolved.";
        match halts::members_in_need(members, advice) {
            Some(failure) => rollout.raise(failure),
            None if members.iter().any(|it| it.state.is_live()) => rollout.proceed(),
            None => rollout.finish(Outcome::Cancelled, None, now),
        }
        return Wave::default();
    }

    let unproven = halts::unproven_stage(rollout, members);
    pass_stages(rollout, members, unproven, now);
    let front = rollout.stages.get(rollout.front());
    let halt = halts::changed_image(members)
        .or_else(|| halts::spent_budget(rollout, members))
        .or_else(|| halts::shut_gate(front?, now));
    if let Some(failure) = halt {
        rollout.raise(failure);
        return Wave::default();
    }
    if members.iter().any(|it| it.is_unplanned) {
        rollout.wait_for(Hold::planning(), now);
        return Wave::default();
    }

    // A retry can bring work to a stage that was passed. The earliest with work has the turn.
    let unsettled = members.iter().filter(|it| !it.state.is_settled());
    let stage = unsettled.map(|it| it.stage).min().filter(|stage| *stage <= rollout.front());
    let deadlines = front.map(|it| [it.soak_ends(), it.verdict_due()]).unwrap_or_default();
    let mut wave = Wave::default();
    match (stage, front) {
        (Some(stage), _) => wave = work_on(stage, rollout, members, around),
        (None, Some(_)) if unproven == Some(rollout.front()) => {
            rollout.raise(halts::proved_nothing(rollout.front(), rollout, members));
        }
        (None, Some(front)) => rollout.wait_for(after_stage(front), now),
        (None, None) => match halts::left_over(members) {
            Some(failure) => rollout.finish(Outcome::Failed, Some(failure), now),
            None => rollout.finish(Outcome::Succeeded, None, now),
        },
    }
    let times = deadlines.into_iter().chain([wave.look_again]).flatten();
    Wave { look_again: times.filter(|time| now < *time).min(), ..wave }
}

fn pass_stages(rollout: &mut Rollout, members: &[Standing], unproven: Option<usize>, now: Time) {
    // Until a later stage has begun, a retried member is proved like any other.
    let last_begun = rollout.stages.iter().rposition(|it| it.started_at.is_some()).unwrap_or(0);
    for member in members.iter().filter(|it| it.stage >= last_begun && !it.state.is_settled()) {
        rollout.stages[member.stage].passed_at = None;
    }
    // It may have been passed while no later stage had work, which a retry has since brought.
    if let Some(stage) = unproven {
        rollout.stages[stage].passed_at = None;
    }

    let over_budget = rollout.over_budget(members).map(|(stage, _)| stage);
    let halted_at = over_budget.into_iter().chain(unproven).min().unwrap_or(usize::MAX);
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

fn work_on(
    index: usize,
    rollout: &mut Rollout,
    members: &[Standing],
    Surroundings { calendar, moving_outside, now }: Surroundings,
) -> Wave {
    if rollout.pause_requested {
        rollout.proceed();
        return Wave::default();
    }
    let hold_of = |member: &Standing| hold(member, rollout, calendar, now);
    let (start, mut holds) =
        choose(&rollout.stages[index], index, members, moving_outside, hold_of);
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
    let in_need = halts::members_in_need(members, "Nothing else moves. Resolve or skip them.");
    match (in_need, most_telling) {
        _ if is_moving => rollout.proceed(),
        (Some(failure), _) => rollout.raise(failure),
        (None, Some(hold)) => rollout.wait_for(hold, now),
        (None, None) => rollout.proceed(),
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
    moving_outside: &[AllLabels],
    hold_of: impl Fn(&Standing) -> Option<Hold>,
) -> (Vec<ClusterId>, Vec<Hold>) {
    let (mut start, mut holds) = (Vec::new(), Vec::new());
    let (own, live) = (|it: &&Standing| it.stage == index, |it: &&Standing| it.state.is_live());
    if members.iter().filter(live).any(|it| !own(&it)) {
        return (start, holds);
    }
    let limit = stage.max_parallel.of(members.iter().filter(own).count());
    let room = limit.saturating_sub(members.iter().filter(live).count());
    let group_in =
        |labels: &AllLabels| labels.get(stage.one_at_a_time_by.as_ref()?.as_str()).cloned();
    let group = |it: &Standing| group_in(&it.labels);
    let mut moving: HashSet<_> = members.iter().filter(live).filter_map(group).collect();
    let taken: HashSet<_> = moving_outside.iter().filter_map(group_in).collect();

    for member in members.iter().filter(own).filter(|it| it.state == MemberState::Pending) {
        if start.len() == room {
            break;
        }
        if let Some(hold) = hold_of(member) {
            holds.push(hold);
        } else if member.is_taken || group(member).is_some_and(|it| taken.contains(&it)) {
            let message = "A member has to wait for an upgrade from outside this rollout, of its own cluster or of one with the same one_at_a_time_by label";
            holds.push(Hold::open_ended(WaitCode::UpgradeInProgress, message));
        } else if group(member).is_none_or(|it| moving.insert(it)) {
            start.push(member.cluster);
        }
    }
    (start, holds)
}

fn hold(member: &Standing, rollout: &Rollout, calendar: &Calendar, now: Time) -> Option<Hold> {
    let StageRecord { stage, approval, .. } = &rollout.stages[member.stage];
    let guards = calendar.guards(&member.labels, &rollout.upgrade.terms);
    let is_approved = Verdict::allows(approval) && !member.is_amended;
    if (stage.approval || guards.needs_approval()) && !is_approved {
        let name = &stage.name;
        let message = if Verdict::allows(approval) {
            format!(
                "A member got a waiver or a new target after stage {name} was approved, so the stage needs approval again"
            )
        } else {
            format!("Stage {name} needs the approval of someone other than the requester")
        };
        return Some(Hold::open_ended(WaitCode::ApprovalRequired, message));
    }
    guards.hold(is_approved, now)
}
