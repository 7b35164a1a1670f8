//! What the two upgrade actions share, and `UpdateTask`.

use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    action::Action,
    control_plane,
    envelope::{Refusal, parse},
    nodes,
    region::Region,
    setup::ClusterType,
    status::Status,
    switches::{STANDARD_CLUSTERS, TASK_ABORT, TOKEN_REPLAY},
    task::Task,
    view::View,
};
use crate::sim::work::{Initiator, Work};

const LONGEST_TOKEN: usize = 64;

pub enum Effect {
    Start(Box<Task>, Vec<Work>),
    Abort(Vec<Uuid>),
}

#[derive(Default, PartialEq, Eq, Deserialize)]
enum Operation {
    #[default]
    Precheck,
    Upgrade,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Options {
    operation: Operation,
    ignore_precheck_warning: bool,
    client_token: String,
}

pub fn upgrade(
    region: Region,
    action: Action,
    body: &Value,
) -> Result<(Value, Option<Effect>), Refusal> {
    let options: Options = parse(body)?;
    if options.client_token.len() > LONGEST_TOKEN || !options.client_token.is_ascii() {
        return Err(Refusal::invalid("ClientToken holds at most 64 ASCII characters."));
    }
    let is_control_plane = action == Action::UpdateClusterVersion;
    let field = if is_control_plane { "Id" } else { "ClusterId" };
    let id =
        body[field].as_str().ok_or_else(|| Refusal::invalid(format!("{field} is required.")))?;
    let view = region.cluster(id)?;
    if let Some(first) = first_use_of_token(view, body)
        && view.is(&TOKEN_REPLAY, "same_task")
    {
        return replay(first, body);
    }
    require_upgradable(view, is_control_plane)?;
    let (mut task, changes) = if is_control_plane {
        control_plane::accept(view, &parse(body)?)?
    } else {
        nodes::accept(view, &parse(body)?)?
    };
    task.request = body.clone();
    task.upgrades = options.operation == Operation::Upgrade;
    task.stopped_by =
        view.setup.precheck_warning.clone().filter(|_| !options.ignore_precheck_warning);
    let changes = changes.into_iter().filter(|_| task.upgrades && task.stopped_by.is_none());
    let work: Vec<_> = changes.map(|it| Work::new(view.cluster, it, Initiator::Client)).collect();
    task.work_ids = work.iter().map(|work| work.id).collect();
    Ok((json!({ "TaskId": task.id }), Some(Effect::Start(Box::new(task), work))))
}

pub fn first_use_of_token<'a>(view: View<'a>, body: &Value) -> Option<&'a Task> {
    let token = body["ClientToken"].as_str().filter(|token| !token.is_empty())?;
    view.client_tasks().find(|task| task.request["ClientToken"] == token)
}

fn replay(first: &Task, body: &Value) -> Result<(Value, Option<Effect>), Refusal> {
    if first.request != *body {
        let message = "This ClientToken was used with other parameters.";
        return Err(Refusal::bad_request("IdempotentParameterMismatch", message));
    }
    Ok((json!({ "TaskId": first.id }), None))
}

fn require_upgradable(view: View, is_control_plane: bool) -> Result<(), Refusal> {
    let kind = view.setup.r#type;
    if kind.runs_elsewhere()
        || (kind == ClusterType::Standard && view.is(&STANDARD_CLUSTERS, "refused"))
    {
        return Err(Refusal::denied("ClusterType", format!("{kind:?} clusters are not upgraded.")));
    }
    let status = view.status();
    let is_upgradable =
        if is_control_plane { status == Status::HEALTHY } else { status.phase == "Running" };
    if view.is_busy() || !is_upgradable {
        return Err(Refusal::denied("ClusterStatus", "The cluster's status allows no upgrade."));
    }
    Ok(())
}

#[derive(PartialEq, Eq, Deserialize)]
enum TaskOperation {
    Pause,
    Resume,
    Abort,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TaskUpdate {
    id: String,
    operation: TaskOperation,
}

/// Serves `UpdateTask`. VKE does not document which tasks can be paused or aborted, so a successful
/// response does not mean that the task was affected.
pub fn update_task(region: Region, body: &Value) -> Result<(Value, Option<Effect>), Refusal> {
    if is_forbidden_task_update(region, body) {
        return Err(Refusal::access_denied("Only the operation of a client's task may be set."));
    }
    let TaskUpdate { id, operation } = parse(body)?;
    let task = region.task(&id).ok_or_else(|| region.not_found("Task", &id))?;
    let view = region.cluster(&task.cluster_id)?;
    let aborts = operation == TaskOperation::Abort;
    if !task.is_live(region.fleet) || (aborts && view.is(&TASK_ABORT, "refused")) {
        return Err(Refusal::denied("TaskStatus", "The task does not allow this operation."));
    }
    let effect = (aborts && view.is(&TASK_ABORT, "obeyed")).then_some(Effect::Abort(task.work_ids));
    Ok((json!({ "Id": id, "Operation": body["Operation"] }), effect))
}

pub fn is_forbidden_task_update(region: Region, body: &Value) -> bool {
    let task = body["Id"].as_str().and_then(|id| region.task(id));
    body.get("Status").is_some() || task.is_some_and(|task| task.initiator == Initiator::Vendor)
}
