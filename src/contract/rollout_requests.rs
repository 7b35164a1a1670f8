use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    FieldError, UpgradeRequest, ensure_waivable,
    values::{MaxParallel, Span},
};
use crate::domain::{
    self, CheckCode, LabelKey, Name, Parallelism, PlanId, Reason, Selector, text::as_keyword,
};

const MOST_STAGES: usize = 50;

/// The body of both a rollout's plan and a rollout.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({
    "name": "q1", "selector": "team=shop", "upgrade": {"version": "1.34"},
    "stages": [
        {"name": "canary", "selector": "env=dev", "max_parallel": 5, "soak": "48h"},
        {"name": "prod", "selector": "env=prod", "max_parallel": "10%", "approval": true}
    ]
}))]
pub struct RolloutRequest {
    /// Needed to start one, and unique among those that are live.
    #[schema(value_type = Option<String>)]
    pub name: Option<Name>,
    /// `*` for every cluster.
    #[schema(value_type = String)]
    pub selector: Selector,
    /// As for one cluster. It is resolved for each member, and pinned.
    pub upgrade: UpgradeRequest,
    /// A cluster belongs to the first that matches it. By default there is one, named `all`.
    pub stages: Option<Vec<StageRequest>>,
    /// Refuse unless the plan is still the one that had this hash.
    pub plan_hash: Option<String>,
    /// The same as `upgrade.reason`.
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
}

/// Either the id of a stored `plan`, or a `selector` and an `upgrade` to plan now.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({
    "name": "q1", "selector": "team=shop", "upgrade": {"version": "1.34"},
    "stages": [
        {"name": "canary", "selector": "env=dev", "max_parallel": 5, "soak": "48h"},
        {"name": "prod", "selector": "env=prod", "max_parallel": "10%", "approval": true}
    ]
}))]
pub struct StartRollout {
    /// A plan that is ready. Only `name`, `reason` and `plan_hash` can go with it.
    #[schema(value_type = Option<String>)]
    pub plan: Option<PlanId>,
    /// Unique among the rollouts that are live. With `plan`, by default the name in that plan.
    #[schema(value_type = Option<String>)]
    pub name: Option<Name>,
    /// `*` for every cluster.
    #[schema(value_type = String, required = false)]
    pub selector: Option<Selector>,
    /// As for one cluster. It is resolved for each member, and pinned.
    #[schema(value_type = UpgradeRequest, required = false)]
    pub upgrade: Option<UpgradeRequest>,
    /// A cluster belongs to the first that matches it. By default there is one, named `all`.
    pub stages: Option<Vec<StageRequest>>,
    /// Refuse unless the plan is still the one that had this hash.
    pub plan_hash: Option<String>,
    /// The same as `upgrade.reason`.
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
}

impl StartRollout {
    /// A stored plan is started as it was reviewed, so nothing that it covers can be changed.
    pub fn ensure_only_plan(&self) -> Result<(), FieldError> {
        let covered = [
            ("/selector", self.selector.is_some()),
            ("/upgrade", self.upgrade.is_some()),
            ("/stages", self.stages.is_some()),
        ];
        match covered.into_iter().find(|(_, is_given)| *is_given) {
            Some((field, _)) => Err(FieldError::at(field, "the plan has its own; leave this out")),
            None => Ok(()),
        }
    }

    pub fn into_request(self) -> Result<RolloutRequest, FieldError> {
        let missing = |field: &str| {
            let detail = format!("missing field `{field}`; give it, or the id of a stored `plan`");
            FieldError::at(format!("/{field}"), detail)
        };
        Ok(RolloutRequest {
            name: self.name,
            selector: self.selector.ok_or_else(|| missing("selector"))?,
            upgrade: self.upgrade.ok_or_else(|| missing("upgrade"))?,
            stages: self.stages,
            plan_hash: self.plan_hash,
            reason: self.reason,
        })
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StageRequest {
    #[schema(value_type = String)]
    pub name: Name,
    /// By default `*`: all that the stages before it leave.
    #[schema(value_type = Option<String>)]
    pub selector: Option<Selector>,
    /// By default 1.
    pub max_parallel: Option<MaxParallel>,
    /// By default 0. With more, the rollout needs attention.
    pub max_failures: Option<u32>,
    /// How long to wait after the stage's last member has ended.
    #[schema(value_type = Option<String>)]
    pub soak: Option<Span>,
    /// Whether the stage waits for a second person before it starts.
    #[serde(default)]
    pub approval: bool,
    /// A label. Members that have the same value for it never move together.
    #[schema(value_type = Option<String>)]
    pub one_at_a_time_by: Option<LabelKey>,
    pub gate: Option<Gate>,
}

/// The next stage waits for an outside verdict on this one.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Gate {
    /// From the end of the stage's last member. With no verdict by then, the rollout needs attention.
    #[schema(value_type = String, example = "30m")]
    pub timeout: Span,
}

impl RolloutRequest {
    pub fn into_order(
        mut self,
        default_name: Option<&Name>,
    ) -> Result<domain::RolloutOrder, FieldError> {
        let name = self.name.or(default_name.cloned());
        let name = name.ok_or_else(|| FieldError::at("/name", "give the rollout a name"))?;
        if self.upgrade.plan_hash.is_some() {
            return Err(FieldError::at(
                "/upgrade/plan_hash",
                "a rollout's plan_hash goes beside its name",
            ));
        }
        if self.reason.is_some() && self.upgrade.reason.is_some() {
            return Err(FieldError::at(
                "/reason",
                "give the reason here or in upgrade, and not in both",
            ));
        }
        self.upgrade.reason = self.upgrade.reason.or(self.reason);
        let upgrade = domain::MemberOrder {
            request: self.upgrade.to_request().map_err(|error| error.under("/upgrade"))?,
            terms: self.upgrade.to_terms().map_err(|error| error.under("/upgrade"))?,
            expect_version: self.upgrade.expect_version,
            waive: self.upgrade.waive,
        };
        let stages = stages(self.stages.unwrap_or_else(|| vec![StageRequest::for_all()]))?;
        Ok(domain::RolloutOrder { name, selector: self.selector, upgrade, stages })
    }
}

fn stages(given: Vec<StageRequest>) -> Result<Vec<domain::Stage>, FieldError> {
    if !(1..=MOST_STAGES).contains(&given.len()) {
        let detail = format!("give 1 to {MOST_STAGES} stages, or leave stages out to have one");
        return Err(FieldError::at("/stages", detail));
    }
    let mut stages: Vec<domain::Stage> = Vec::new();
    for (index, stage) in given.into_iter().enumerate() {
        if stages.iter().any(|earlier| earlier.name == stage.name) {
            let detail = format!("an earlier stage is named {} too", stage.name);
            return Err(FieldError::at(format!("/stages/{index}/name"), detail));
        }
        let gate = stage.gate.map(|gate| gate.timeout.0);
        if gate.is_some_and(|timeout| timeout.as_millis() == 0) {
            return Err(FieldError::at(
                format!("/stages/{index}/gate/timeout"),
                "this leaves no time for a verdict",
            ));
        }
        stages.push(domain::Stage {
            name: stage.name,
            selector: stage.selector.unwrap_or_else(Selector::all),
            max_parallel: stage.max_parallel.map_or(Parallelism::ONE, |it| it.0),
            max_failures: stage.max_failures.unwrap_or_default(),
            soak: stage.soak.map(|it| it.0).unwrap_or_default(),
            approval: stage.approval,
            one_at_a_time_by: stage.one_at_a_time_by,
            gate,
        });
    }
    Ok(stages)
}

impl StageRequest {
    fn for_all() -> Self {
        Self {
            name: Name::from_any("all", ""),
            selector: None,
            max_parallel: None,
            max_failures: None,
            soak: None,
            approval: false,
            one_at_a_time_by: None,
            gate: None,
        }
    }
}

impl From<domain::RolloutOrder> for RolloutRequest {
    fn from(order: domain::RolloutOrder) -> Self {
        let stage = |stage: domain::Stage| StageRequest {
            name: stage.name,
            selector: Some(stage.selector),
            max_parallel: Some(MaxParallel(stage.max_parallel)),
            max_failures: Some(stage.max_failures),
            soak: Some(Span(stage.soak)),
            approval: stage.approval,
            one_at_a_time_by: stage.one_at_a_time_by,
            gate: stage.gate.map(|timeout| Gate { timeout: Span(timeout) }),
        };
        Self {
            name: Some(order.name),
            selector: order.selector,
            upgrade: order.upgrade.into(),
            stages: Some(order.stages.into_iter().map(stage).collect()),
            plan_hash: None,
            reason: None,
        }
    }
}

/// The body may be left out.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"max_failures": 1, "reason": "That cluster is being retired"}))]
pub struct ResumeRollout {
    /// A new budget for the stage that has exceeded its own, or else for the one that is paused. It
    /// has to cover the failures that the stage already has.
    pub max_failures: Option<u32>,
    /// After `image_changed`: every member may take the releases that some have stopped for. It
    /// needs a `reason`, and withdraws the approvals of the stages that have work left.
    #[serde(default)]
    pub accept_images: bool,
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
}

impl ResumeRollout {
    pub fn ensure_valid(&self) -> Result<(), FieldError> {
        if self.accept_images && self.reason.is_none() {
            return Err(FieldError::at("/reason", "accepting images needs a reason"));
        }
        Ok(())
    }
}

/// The body may be left out.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"reason": "CHG-1042"}))]
pub struct RetryRollout {
    /// For the audit trail.
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
    /// The codes of checks to waive, by the name of a member that is retried. It needs a `reason`.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, Vec<String>>)]
    pub waive: BTreeMap<Name, Vec<CheckCode>>,
}

impl RetryRollout {
    pub fn ensure_valid(&self) -> Result<(), FieldError> {
        if !self.waive.is_empty() && self.reason.is_none() {
            return Err(FieldError::at("/reason", "a waiver needs a reason"));
        }
        (self.waive.iter())
            .try_for_each(|(cluster, checks)| ensure_waivable(checks, &format!("/waive/{cluster}")))
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"result": "pass", "reason": "Smoke run 4211: 86 of 86"}))]
pub struct VerdictRequest {
    pub result: GateResult,
    /// For the report, such as a link to the test run.
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
}

#[derive(Clone, Copy, PartialEq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum GateResult {
    Pass,
    Fail,
}

as_keyword!(GateResult);
