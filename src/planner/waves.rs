//! Decides which members of a rollout start next. `next_wave` enforces all of a rollout's limits
//! from stored state alone, so they hold whichever replica calls it, and however often.

use std::collections::HashSet;

use super::halts;
use crate::domain::{
    AllLabels, Calendar, ClusterId, Hold, MemberState, MemberSummary, Outcome, Rollout,
    StageRecord, Time, Verdict, WaitCode,
};

/// The members to start now.
#[derive(Debug, Default, PartialEq)]
pub struct Wave {
    pub start: Vec<ClusterId>,
    /// The next time at which the answer can change by itself, such as the end of a soak.
    pub recheck_at: Option<Time>,
    /// Whether there is room for more members than those given could fill, so that members further
    /// back in the queue might start.
    pub has_room: bool,
}

/// The inputs to `next_wave` other than the rollout and its members.
#[derive(Clone, Copy)]
pub struct WaveContext<'a> {
    pub calendar: &'a Calendar,
    /// The labels of each cluster that is being upgraded from outside this rollout, whether or not
    /// it is a member. Only the keys that a stage names in `one_at_a_time_by` have to be present.
    pub moving_outside: &'a [AllLabels],
    pub now: Time,
}

/// Returns the members to start, in the order given, and updates the state of the rollout and its
/// stages.
pub fn next_wave(rollout: &mut Rollout, members: &[MemberSummary], context: WaveContext) -> Wave {
    let now = context.now;
    if rollout.is_done() {
        return Wave::default();
    }
    if rollout.cancel_requested {
        let advice = "The rollout is being cancelled, and ends once these members are resolved.";
        match halts::members_needing_attention(members, advice) {
            Some(failure) => rollout.raise(failure),
            None if members.iter().any(|it| it.state.is_live()) => rollout.proceed(),
            None => rollout.finish(Outcome::Cancelled, None, now),
        }
        return Wave::default();
    }

    let unproven = halts::unproven_stage(rollout, members);
    pass_stages(rollout, members, unproven, now);
    let front = rollout.stages.get(rollout.current_stage());
    let halt = halts::changed_image(members)
        .or_else(|| halts::failure_budget_exceeded(rollout, members))
        .or_else(|| halts::gate_failure(front?, now));
    if let Some(failure) = halt {
        rollout.raise(failure);
        return Wave::default();
    }
    if members.iter().any(|it| it.is_unplanned) {
        rollout.wait_for(Hold::planning(), now);
        return Wave::default();
    }

    // A retry can add work to a stage that has already passed. The earliest stage with work runs
    // first.
    let unsettled = members.iter().filter(|it| !it.state.is_settled());
    let stage =
        unsettled.map(|it| it.stage).min().filter(|stage| *stage <= rollout.current_stage());
    let deadlines = front.map(|it| [it.soak_ends(), it.verdict_due()]).unwrap_or_default();
    let mut wave = Wave::default();
    match (stage, front) {
        (Some(stage), _) => wave = run_stage(stage, rollout, members, context),
        (None, Some(_)) if unproven == Some(rollout.current_stage()) => {
            rollout.raise(halts::unproven_stage_failure(rollout.current_stage(), rollout, members));
        }
        (None, Some(front)) => rollout.wait_for(hold_after_stage(front), now),
        (None, None) => match halts::members_left_over(members) {
            Some(failure) => rollout.finish(Outcome::Failed, Some(failure), now),
            None => rollout.finish(Outcome::Succeeded, None, now),
        },
    }
    let times = deadlines.into_iter().chain([wave.recheck_at]).flatten();
    Wave { recheck_at: times.filter(|time| now < *time).min(), ..wave }
}

/// Marks stages as finished and passed, in order, up to the first one that cannot pass yet.
fn pass_stages(
    rollout: &mut Rollout,
    members: &[MemberSummary],
    unproven: Option<usize>,
    now: Time,
) {
    // Retrying a member reopens its stage, with its soak and gate, unless a later stage has
    // started.
    let last_begun = rollout.stages.iter().rposition(|it| it.started_at.is_some()).unwrap_or(0);
    for member in members.iter().filter(|it| it.stage >= last_begun && !it.state.is_settled()) {
        rollout.stages[member.stage].passed_at = None;
    }
    // A stage with no success may have passed because no later stage had work at the time. A retry
    // has since added such work, so the stage must hold it back.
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
            // A soak or a verdict counts only for a stage that has finished, so both start over.
            (record.finished_at, record.verdict) = (None, None);
            return;
        }
        record.finished_at.get_or_insert(now);
        let has_passed_gate = record.stage.gate.is_none() || Verdict::allows(&record.verdict);
        if !has_passed_gate || record.soak_ends().is_some_and(|end| now < end) || halted_at < index
        {
            return;
        }
        record.passed_at = Some(now);
    }
}

fn hold_after_stage(record: &StageRecord) -> Hold {
    let name = &record.stage.name;
    match record.verdict_due().filter(|_| record.verdict.is_none()) {
        Some(due) => Hold {
            code: WaitCode::AwaitingVerdict,
            message: match &record.stage.judges[..] {
                [] => format!("Stage {name} has finished, and waits for its gate's verdict"),
                judges => format!(
                    "Stage {name} has finished, and waits for a verdict from one of: {}",
                    crate::domain::text::listed(judges)
                ),
            },
            until: Some(due),
        },
        None => Hold {
            code: WaitCode::Soaking,
            message: format!("Stage {name} has finished, and is soaking"),
            until: record.soak_ends(),
        },
    }
}

fn run_stage(
    index: usize,
    rollout: &mut Rollout,
    members: &[MemberSummary],
    WaveContext { calendar, moving_outside, now }: WaveContext,
) -> Wave {
    if rollout.pause_requested {
        rollout.proceed();
        return Wave::default();
    }
    let hold_of = |member: &MemberSummary| hold(member, rollout, calendar, now);
    let record = &rollout.stages[index];
    let Choice { start, mut holds, has_room } =
        choose_members(record, index, members, moving_outside, hold_of);
    let is_approved = Verdict::allows(&record.approval);
    let on_all = calendar.rules_for_all(&rollout.upgrade.terms).hold(is_approved, now);
    let recheck_at = holds.iter().chain(&on_all).filter_map(|hold| hold.until).min();
    let has_room = has_room && on_all.is_none() && (is_approved || !record.stage.approval);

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
    // The rollout shows one hold: an approval first, since an operator can act on it, and otherwise
    // the hold that ends soonest.
    let shown_hold = holds
        .into_iter()
        .min_by_key(|it| (it.code != WaitCode::ApprovalRequired, it.until.is_none(), it.until));
    let needing_attention = halts::members_needing_attention(
        members,
        "No other member can make progress. Resolve or skip these members.",
    );
    match (needing_attention, shown_hold) {
        _ if is_moving => rollout.proceed(),
        (Some(failure), _) => rollout.raise(failure),
        (None, Some(hold)) => rollout.wait_for(hold, now),
        (None, None) => rollout.proceed(),
    }
    if !start.is_empty() {
        rollout.started_at.get_or_insert(now);
        rollout.stages[index].started_at.get_or_insert(now);
    }
    Wave { start, recheck_at, has_room }
}

fn member_paused() -> Hold {
    Hold::open_ended(WaitCode::MemberPaused, "A member's upgrade is paused")
}

/// The members that can start within the stage's limits, and the holds that delay the others.
#[derive(Default)]
struct Choice {
    start: Vec<ClusterId>,
    holds: Vec<Hold>,
    has_room: bool,
}

fn choose_members(
    StageRecord { stage, .. }: &StageRecord,
    index: usize,
    members: &[MemberSummary],
    moving_outside: &[AllLabels],
    hold_of: impl Fn(&MemberSummary) -> Option<Hold>,
) -> Choice {
    let (mut start, mut holds) = (Vec::new(), Vec::new());
    let (own, live) =
        (|it: &&MemberSummary| it.stage == index, |it: &&MemberSummary| it.state.is_live());
    if members.iter().filter(live).any(|it| !own(&it)) {
        return Choice::default();
    }
    let limit = stage.max_parallel.of(MemberSummary::count(members.iter().filter(own)));
    let free_slots = limit.saturating_sub(MemberSummary::count(members.iter().filter(live)));
    let group_in =
        |labels: &AllLabels| labels.get(stage.one_at_a_time_by.as_ref()?.as_str()).cloned();
    let group = |it: &MemberSummary| group_in(&it.labels);
    let mut moving: HashSet<_> = members.iter().filter(live).filter_map(group).collect();
    let groups_busy_outside: HashSet<_> = moving_outside.iter().filter_map(group_in).collect();

    for member in members.iter().filter(own).filter(|it| it.state == MemberState::Pending) {
        if start.len() == free_slots {
            break;
        }
        if let Some(hold) = hold_of(member) {
            holds.push(hold);
        } else if member.is_taken
            || group(member).is_some_and(|it| groups_busy_outside.contains(&it))
        {
            let message = "A member is waiting for an upgrade from outside this rollout, either of its own cluster or of a cluster with the same value of the one_at_a_time_by label";
            holds.push(Hold::open_ended(WaitCode::UpgradeInProgress, message));
        } else if group(member).is_none_or(|it| moving.insert(it)) {
            start.push(member.cluster);
        }
    }
    let has_queue = members.iter().filter(own).any(|it| it.state == MemberState::Pending);
    Choice { has_room: has_queue && start.len() < free_slots, start, holds }
}

/// The approval, freeze or window that keeps `member` from starting, if any.
fn hold(member: &MemberSummary, rollout: &Rollout, calendar: &Calendar, now: Time) -> Option<Hold> {
    let StageRecord { stage, approval, .. } = &rollout.stages[member.stage];
    let rules = calendar.applicable_rules(&member.labels, &rollout.upgrade.terms);
    let is_approved = Verdict::allows(approval) && !member.is_amended;
    if (stage.approval || rules.needs_approval()) && !is_approved {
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
    rules.hold(is_approved, now)
}
