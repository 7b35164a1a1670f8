//! The audit trail.

use serde_json::{Value, json};

use super::{
    Actor, ClusterId, EventId, Name, State, StepRecord, StepState, Time, Upgrade, UpgradeId,
};

#[derive(Debug, Clone)]
pub struct Event {
    pub id: EventId,
    pub kind: String,
    pub at: Time,
    pub actor: Actor,
    pub cluster: Option<Name>,
    pub upgrade: Option<UpgradeId>,
    pub message: String,
    pub data: Value,
}

#[derive(Debug, Clone)]
pub struct NewEvent {
    pub kind: String,
    pub actor: Actor,
    pub cluster: Option<ClusterId>,
    pub upgrade: Option<UpgradeId>,
    pub message: String,
    pub data: Value,
}

impl NewEvent {
    pub fn new(kind: impl Into<String>, actor: &Actor, message: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            actor: actor.clone(),
            cluster: None,
            upgrade: None,
            message: message.into(),
            data: json!({}),
        }
    }

    pub fn on_cluster(mut self, cluster: ClusterId) -> Self {
        self.cluster = Some(cluster);
        self
    }

    pub fn on_upgrade(mut self, upgrade: &Upgrade) -> Self {
        self.upgrade = Some(upgrade.id);
        self.on_cluster(upgrade.cluster_id)
    }

    pub fn with(mut self, field: &str, value: impl serde::Serialize) -> Self {
        self.data[field] = json!(value);
        self
    }

    pub fn of_creation(upgrade: &Upgrade) -> Vec<Self> {
        let actor = &upgrade.requested_by;
        let message = format!("An upgrade of {} was accepted", upgrade.cluster);
        let created = (Self::new("upgrade.created", actor, message))
            .with("version", &upgrade.goal.request.version)
            .with("resolved", &upgrade.goal.resolved)
            .with("image", &upgrade.goal.request.image)
            .with("retry_of", upgrade.retry_of)
            .with("reason", &upgrade.reason);
        let ended = (upgrade.is_done())
            .then(|| Self::new("upgrade.succeeded", actor, "There was nothing to do"));
        let events = [created].into_iter().chain(ended);
        events.map(|event| event.on_upgrade(upgrade)).collect()
    }

    /// The events that tell how an upgrade got from `before` to `after`. Deriving them from the
    /// change itself means that no change can be stored without its event.
    pub fn between(before: &Upgrade, after: &Upgrade, actor: &Actor) -> Vec<Self> {
        let mut events = Vec::new();
        let is_replanned = before.steps.len() < after.steps.len();
        if is_replanned {
            let message = "The cluster changed, and the plan gained steps";
            events.push(Self::new("upgrade.replanned", actor, message));
        }
        let (state, steps) = (state_event(before, after, actor), step_events(before, after, actor));
        match after.state() {
            State::Running => events.extend(state.into_iter().chain(steps)),
            _ => events.extend(steps.chain(state)),
        }
        events.into_iter().map(|it| it.on_upgrade(after)).collect()
    }
}

fn state_event(before: &Upgrade, after: &Upgrade, actor: &Actor) -> Option<NewEvent> {
    let (state, code) = (after.state(), after.code());
    if (before.state(), before.code()) == (state, code.clone()) {
        return None;
    }
    let message = match (state, &after.wait, &after.error) {
        (State::Waiting, Some(wait), _) => wait.message.clone(),
        (_, _, Some(error)) => error.message.clone(),
        _ => format!("The upgrade's state is now {state}"),
    };
    Some(NewEvent::new(format!("upgrade.{state}"), actor, message).with("code", code))
}

fn step_events<'a>(
    before: &'a Upgrade,
    after: &'a Upgrade,
    actor: &'a Actor,
) -> impl Iterator<Item = NewEvent> + 'a {
    let event = move |(index, record): (usize, &StepRecord)| {
        let old = before.steps.get(index);
        let old_state = old.map_or(StepState::Pending, |old| old.state);
        let old_operation = old.and_then(|old| old.operation.as_ref());
        let verb = match record.state {
            StepState::Running if old_state != StepState::Running => "started".to_owned(),
            StepState::Running if old_operation != record.operation.as_ref() => {
                "accepted".to_owned()
            }
            state if state == old_state => return None,
            StepState::Pending => "postponed".to_owned(),
            state => state.to_string(),
        };
        let event =
            NewEvent::new(format!("step.{verb}"), actor, format!("Step {verb}: {}", record.step));
        Some(
            (event.with("step", index))
                .with("operation", &record.operation)
                .with("evidence", record.evidence),
        )
    };
    after.steps.iter().enumerate().filter_map(event)
}
