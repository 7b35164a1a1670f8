use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    FieldError, UpgradeRequest,
    values::{ChosenClusters, MaxParallel, Span},
};
use crate::domain::{
    self, ChangeReference, Judge, LabelKey, Name, Parallelism, PlanId, Reason, Selector,
};

const MAX_STAGES: usize = 50;
const MAX_JUDGES: usize = 50;

/// The request body for planning a rollout, and the rollout that a policy starts.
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
    /// Required to start a rollout. It must be unique among unfinished rollouts.
    #[schema(value_type = Option<String>)]
    pub name: Option<Name>,
    /// A label selector for the clusters to upgrade, or `*` for every cluster.
    #[schema(value_type = String)]
    pub selector: Selector,
    /// Narrows the selector to the clusters with these names, at most 1000.
    // Not serialised when unset, for the same reason as `change_reference`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>)]
    pub clusters: Option<ChosenClusters>,
    /// The same request as for a single cluster. The target version is resolved for each member
    /// separately, and then stays fixed.
    pub upgrade: UpgradeRequest,
    /// The stages, in order. A cluster belongs to the first stage whose selector matches it. The
    /// default is a single stage, named `all`.
    pub stages: Option<Vec<StageRequest>>,
    /// The `hash` of a plan that you have reviewed. If set, the request is refused if the plan has
    /// changed.
    pub plan_hash: Option<String>,
    /// The same as `upgrade.reason`.
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
    /// The ticket in your change process, such as `CHG-1042`. The plan and the report show it.
    // Not serialised when unset, because the 0.1.0 command line rejects unknown fields in this type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub change_reference: Option<ChangeReference>,
}

/// Give either the id of a stored `plan`, or a `selector` and an `upgrade` to plan now.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"plan": "<the id of a plan that you reviewed>"}))]
pub struct StartRollout {
    /// The id of a stored plan that is ready. Only `name`, `reason`, `change_reference` and
    /// `plan_hash` can be sent with it.
    #[schema(value_type = Option<String>)]
    pub plan: Option<PlanId>,
    /// Must be unique among unfinished rollouts. With `plan`, the default is the name in that plan.
    #[schema(value_type = Option<String>)]
    pub name: Option<Name>,
    /// A label selector for the clusters to upgrade, or `*` for every cluster.
    #[schema(value_type = String, required = false)]
    pub selector: Option<Selector>,
    /// Narrows the selector to the clusters with these names, at most 1000.
    #[schema(value_type = Option<Vec<String>>)]
    pub clusters: Option<ChosenClusters>,
    /// The same request as for a single cluster. The target version is resolved for each member
    /// separately, and then stays fixed.
    #[schema(value_type = UpgradeRequest, required = false)]
    pub upgrade: Option<UpgradeRequest>,
    /// The stages, in order. A cluster belongs to the first stage whose selector matches it. The
    /// default is a single stage, named `all`.
    pub stages: Option<Vec<StageRequest>>,
    /// The `hash` of a plan that you have reviewed. If set, the request is refused if the plan has
    /// changed.
    pub plan_hash: Option<String>,
    /// The same as `upgrade.reason`.
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
    /// The ticket in your change process, such as `CHG-1042`. It is not part of `plan_hash`.
    #[schema(value_type = Option<String>)]
    pub change_reference: Option<ChangeReference>,
}

impl StartRollout {
    /// A stored plan must start exactly as it was reviewed, so the request may not set any field
    /// that the plan already has.
    pub fn ensure_only_plan(&self) -> Result<(), FieldError> {
        let covered = [
            ("/selector", self.selector.is_some()),
            ("/clusters", self.clusters.is_some()),
            ("/upgrade", self.upgrade.is_some()),
            ("/stages", self.stages.is_some()),
        ];
        match covered.into_iter().find(|(_, is_given)| *is_given) {
            Some((field, _)) => {
                Err(FieldError::at(field, "the stored plan already sets this field; leave it out"))
            }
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
            clusters: self.clusters,
            stages: self.stages,
            plan_hash: self.plan_hash,
            reason: self.reason,
            change_reference: self.change_reference,
        })
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StageRequest {
    #[schema(value_type = String)]
    pub name: Name,
    /// A label selector. The default is `*`: every cluster that no earlier stage matches.
    #[schema(value_type = Option<String>)]
    pub selector: Option<Selector>,
    /// How many of the stage's members may upgrade at once. The default is 1.
    pub max_parallel: Option<MaxParallel>,
    /// The failure budget: how many of the stage's members may fail, be cancelled or need
    /// attention. If more do, the rollout halts and needs attention. The default is 0.
    pub max_failures: Option<u32>,
    /// How long to wait after the stage's last member has ended, before the next stage starts.
    #[schema(value_type = Option<String>)]
    pub soak: Option<Span>,
    /// Whether someone other than the requester must approve the stage before it starts.
    #[serde(default)]
    pub approval: bool,
    /// A label key. Members that have the same value for this label are never upgraded at the same
    /// time.
    #[schema(value_type = Option<String>)]
    pub one_at_a_time_by: Option<LabelKey>,
    pub gate: Option<Gate>,
}

/// Makes the next stage wait until an external system or a person reports `pass` for this stage.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Gate {
    /// How long to wait for the verdict, counted from when the stage's last member ended. If none
    /// arrives in time, the rollout needs attention.
    #[schema(value_type = String, example = "30m")]
    pub timeout: Span,
    /// Who may give the verdict: tokens' names, or `issuer:subject` for single sign-on. They need no
    /// more than the `viewer` role, and nobody else may, not even an admin. By default any operator may.
    // Not serialised when unset, because the 0.1.0 command line rejects unknown fields in this type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>)]
    pub judges: Option<Vec<Judge>>,
}

impl Gate {
    pub(super) fn of(stage: &domain::Stage) -> Option<Self> {
        let judges = Some(stage.judges.clone()).filter(|it| !it.is_empty());
        Some(Self { timeout: Span(stage.gate?), judges })
    }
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
                "put a rollout's plan_hash at the top level of the request, not inside upgrade",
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
            is_unattended: false,
            taken_back: Vec::new(),
            rollback_of: None,
            chosen: self.clusters.map(|it| it.0).unwrap_or_default(),
            change_reference: self.change_reference,
        };
        let stages = stages(self.stages.unwrap_or_else(|| vec![StageRequest::for_all()]))?;
        Ok(domain::RolloutOrder { name, selector: self.selector, upgrade, stages })
    }
}

fn stages(given: Vec<StageRequest>) -> Result<Vec<domain::Stage>, FieldError> {
    if !(1..=MAX_STAGES).contains(&given.len()) {
        let detail =
            format!("give 1 to {MAX_STAGES} stages, or leave stages out to have a single stage");
        return Err(FieldError::at("/stages", detail));
    }
    let mut stages: Vec<domain::Stage> = Vec::new();
    for (index, stage) in given.into_iter().enumerate() {
        if stages.iter().any(|earlier| earlier.name == stage.name) {
            let detail = format!("an earlier stage is named {} too", stage.name);
            return Err(FieldError::at(format!("/stages/{index}/name"), detail));
        }
        let (gate, judges) = stage.gate.map(|gate| (gate.timeout.0, gate.judges)).unzip();
        let judges = judges.flatten();
        if judges.as_ref().is_some_and(|it| !(1..=MAX_JUDGES).contains(&it.len())) {
            return Err(FieldError::at(
                format!("/stages/{index}/gate/judges"),
                format!(
                    "name 1 to {MAX_JUDGES} judges, or leave judges out to let any operator judge"
                ),
            ));
        }
        if gate.is_some_and(|timeout| timeout.as_millis() == 0) {
            return Err(FieldError::at(
                format!("/stages/{index}/gate/timeout"),
                "a gate's timeout must be at least 1ms, to leave time for a verdict",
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
            judges: judges.unwrap_or_default(),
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
            gate: Gate::of(&stage),
            name: stage.name,
            selector: Some(stage.selector),
            max_parallel: Some(MaxParallel(stage.max_parallel)),
            max_failures: Some(stage.max_failures),
            soak: Some(Span(stage.soak)),
            approval: stage.approval,
            one_at_a_time_by: stage.one_at_a_time_by,
        };
        Self {
            name: Some(order.name),
            selector: order.selector,
            clusters: Some(ChosenClusters(order.upgrade.chosen.clone()))
                .filter(|it| !it.0.is_empty()),
            change_reference: order.upgrade.change_reference.clone(),
            upgrade: order.upgrade.into(),
            stages: Some(order.stages.into_iter().map(stage).collect()),
            plan_hash: None,
            reason: None,
        }
    }
}
