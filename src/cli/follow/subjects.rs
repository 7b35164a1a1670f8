//! What following needs to know of an upgrade and of a rollout.

use super::progress::Part;
use crate::{
    cli::{
        output::Page,
        views::{Described, counts, describe_error, summarise_step, waiting_for},
    },
    contract::{Rollout, Stage, Upgrade, UpgradeStep, Wait},
    domain::{RolloutId, State, StepState, UpgradeId},
};

pub trait Followed: Described {
    const NOUN: &str;

    fn id(&self) -> &str;
    /// The id is parsed on the way, so that it cannot lead to another path.
    fn path(&self) -> anyhow::Result<String>;
    fn state(&self) -> State;
    fn parts(&self) -> Vec<Part>;
    /// Why nothing is moving.
    fn hold(&self) -> Option<String>;
    /// How it ended, and what to do next.
    fn ending(&self) -> Page;
}

impl Followed for Upgrade {
    const NOUN: &str = "upgrade";

    fn id(&self) -> &str {
        &self.id
    }

    fn path(&self) -> anyhow::Result<String> {
        Ok(format!("/v1/upgrades/{}", self.id.parse::<UpgradeId>()?))
    }

    fn state(&self) -> State {
        self.state
    }

    fn parts(&self) -> Vec<Part> {
        self.steps.iter().map(step).collect()
    }

    fn hold(&self) -> Option<String> {
        hold(self.state, self.wait.as_ref(), self.cancel_requested && !self.done)
    }

    fn ending(&self) -> Page {
        let Self { id, cluster, state, .. } = self;
        let mut page = Page::of([format!("The upgrade of {cluster} {}.", outcome(*state))]);
        describe_error(&mut page, self.error.as_ref());
        match state {
            State::Failed => page.line(format!("Try again with: kratchet upgrades retry {id}")),
            State::NeedsAttention => page.line(format!(
                "Look at the cluster at the vendor, then: kratchet upgrades resolve {id} keep-watching|resend|fail --reason TEXT"
            )),
            _ => {}
        }
        page
    }
}

impl Followed for Rollout {
    const NOUN: &str = "rollout";

    fn id(&self) -> &str {
        &self.id
    }

    fn path(&self) -> anyhow::Result<String> {
        Ok(format!("/v1/rollouts/{}", self.id.parse::<RolloutId>()?))
    }

    fn state(&self) -> State {
        self.state
    }

    fn parts(&self) -> Vec<Part> {
        self.stages.iter().map(stage).collect()
    }

    fn hold(&self) -> Option<String> {
        hold(self.state, self.wait.as_ref(), self.cancel_requested && !self.done)
    }

    fn ending(&self) -> Page {
        let mut page = Page::of([format!("Rollout {} {}.", self.name, outcome(self.state))]);
        if let Some(error) = &self.error {
            page.field("Error", Some(format!("{}: {}", error.code, error.message)));
            page.line(format!("See which with: kratchet rollouts members {}", self.id));
        }
        page
    }
}

fn outcome(state: State) -> String {
    match state {
        State::Cancelled => "was cancelled".to_owned(),
        other => other.to_string().replace('_', " "),
    }
}

fn hold(state: State, wait: Option<&Wait>, is_cancelling: bool) -> Option<String> {
    match state {
        _ if is_cancelling => Some("Cancelling: what the vendor has begun runs to its end".into()),
        State::Paused => Some("Paused: no new step starts".into()),
        _ => wait.map(|wait| format!("Waiting: {}", waiting_for(wait))),
    }
}

fn step(step: &UpgradeStep) -> Part {
    let told = step.progress.as_deref().filter(|_| step.state == StepState::Running);
    let (done, total) = match step.state {
        StepState::Succeeded | StepState::Skipped => (1, 1),
        _ => told.and_then(fraction).unwrap_or((0, 1)),
    };
    Part {
        label: summarise_step(&step.step),
        status: told.map_or(step.state.to_string(), |told| format!("running, {told}")),
        has_begun: step.state != StepState::Pending,
        is_moving: step.state == StepState::Running,
        done,
        total,
    }
}

fn stage(stage: &Stage) -> Part {
    let count = |state: &str| u64::from(stage.counts.get(state).copied().unwrap_or_default());
    let ended = ["succeeded", "failed", "cancelled", "blocked", "skipped"];
    Part {
        label: format!("stage {}", stage.name),
        status: counts(&stage.counts),
        has_begun: stage.started_at.is_some(),
        is_moving: count("running") > 0,
        done: ended.into_iter().map(count).sum(),
        total: stage.members.into(),
    }
}

/// How far a step is, if its progress begins like `2 of 5 nodes`.
fn fraction(progress: &str) -> Option<(u64, u64)> {
    let (done, rest) = progress.split_once(" of ")?;
    let total = rest.split(' ').next()?.parse().ok().filter(|total| *total > 0)?;
    Some((done.parse().ok()?, total))
}
