//! Presents the simulator's `Work` as GKE Operation resources.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use super::{
    NAME, PROJECT_NUMBER,
    documents::{timestamp, without_defaults},
    errors,
    project::Project,
    route::{Route, is_zone, location_path},
    switches::{
        CANCEL_REPORT, CONTROL_PLANE_PROGRESS, FAILURE_REPORT, FIRST_STATUS, OPERATION_APPEARS,
    },
    view::View,
};
use crate::sim::{
    change::Change,
    switches::Switch,
    vendor::Reply,
    work::{Initiator, Stage, Work, WorkOutcome},
};

/// How long a new operation can stay hidden. This is real time, so that the operation appears even
/// if a manual pace never advances it.
const APPEARANCE_DELAY: TimeDelta = TimeDelta::milliseconds(200);
/// How far back the list of operations reaches.
const HISTORY: TimeDelta = TimeDelta::days(12);
const GRPC_ABORTED: u8 = 10;
const GRPC_INTERNAL: u8 = 13;

pub fn name_of(work: &Work) -> String {
    let millis = work.issued_at.timestamp_millis();
    format!("operation-{millis}-{}", work.id)
}

pub fn find<'a>(project: Project<'a>, route: &Route, name: &str) -> Result<&'a Work, Reply> {
    (name.splitn(3, '-').last().and_then(|id| project.fleet.work_by_id(id.parse().ok()?)))
        .filter(|work| {
            work.vendor == NAME && work.location == route.location && name_of(work) == name
        })
        .ok_or_else(|| unknown(name))
}

pub fn get(project: Project, route: &Route, name: &str) -> Result<Value, Reply> {
    let work = find(project, route, name)?;
    if is_brand_new(work) && switch(project, work, &OPERATION_APPEARS) == "found_late" {
        return Err(unknown(name));
    }
    Ok(document(project, work))
}

/// The operations that a list shows for `location`. The location `-` matches every operation.
pub fn listed<'a>(project: Project<'a>, location: &str) -> Vec<&'a Work> {
    let is_listed = |work: &&Work| {
        let begins = project.setups.get(&work.cluster).and_then(|setup| setup.history_begins);
        work.vendor == NAME
            && work.ended_at.is_none_or(|end| Some(end) > begins && Utc::now() - end < HISTORY)
            && (!is_brand_new(work) || switch(project, work, &OPERATION_APPEARS) == "at_once")
    };
    match location {
        "-" => project.fleet.work().filter(is_listed).collect(),
        _ => project.fleet.work_at(NAME, location).filter(is_listed).collect(),
    }
}

/// The operations for edits of a pool's settings. GKE gives them the same type as a roll,
/// `UPGRADE_NODES`, but they have no node counts when no node is replaced.
pub fn edits(view: View) -> impl Iterator<Item = Value> {
    let View { project, cluster, setup } = view;
    let location = location_path(PROJECT_NUMBER, &cluster.location);
    let base = format!("{}/v1/{location}", project.site.origin());
    setup.edits.iter().map(move |(pool, at)| {
        json!({
            "name": format!("operation-{}-{}", at.timestamp_micros(), cluster.id),
            "operationType": "UPGRADE_NODES",
            "status": "DONE",
            "zone": cluster.location,
            "targetLink": format!("{base}/clusters/{}/nodePools/{pool}", cluster.name),
            "startTime": timestamp(*at),
            "endTime": timestamp(*at),
        })
    })
}

fn unknown(name: &str) -> Reply {
    errors::not_found(format!("operation \"{name}\""))
}

fn is_brand_new(work: &Work) -> bool {
    work.initiator == Initiator::Client
        && work.stage == Stage::Accepted
        && Utc::now() - work.started_at < APPEARANCE_DELAY
}

/// The value of a switch on the operation's cluster, or its default if the cluster has been
/// deleted.
pub fn switch(project: Project, work: &Work, switch: &Switch) -> &'static str {
    let cluster = project.fleet.cluster(&work.cluster);
    cluster.map_or(switch.default_value(), |each| each.switches.get(switch))
}

pub fn document(project: Project, work: &Work) -> Value {
    let location = location_path(PROJECT_NUMBER, &work.location);
    let base = format!("{}/v1/{location}", project.site.origin());
    let report = switch(project, work, &FAILURE_REPORT);
    let failure = failure(project, work);
    let error = failure.map(|(code, message)| json!({ "code": code, "message": message }));
    let message = failure.map(|(_, message)| message);
    let name = name_of(work);
    let mut document = json!({
        "name": name,
        "operationType": operation_type(&work.change),
        "status": status(project, work),
        "zone": work.location,
        "location": (!is_zone(&work.location)).then_some(&work.location),
        "selfLink": format!("{base}/operations/{name}"),
        "targetLink": format!("{base}/{}", target_path(work)),
        "startTime": timestamp(work.started_at),
        "endTime": work.ended_at.map(timestamp),
        "error": error.filter(|_| report != "status_message"),
        "statusMessage": message.filter(|_| report != "error"),
    });
    // `json!` would copy it, and a list has hundreds of operations.
    document["progress"] = progress(project, work).into();
    without_defaults(document)
}

fn operation_type(change: &Change) -> &'static str {
    match change {
        Change::ControlPlane { .. } | Change::WholeCluster { .. } => "UPGRADE_MASTER",
        Change::Pool { .. } | Change::Nodes { .. } | Change::Settings { .. } => "UPGRADE_NODES",
        Change::Addon { .. } => "UPDATE_CLUSTER",
        Change::Repair { pool: Some(_) } => "AUTO_REPAIR_NODES",
        Change::Repair { pool: None } => "REPAIR_CLUSTER",
    }
}

fn status(project: Project, work: &Work) -> &'static str {
    match work.stage {
        Stage::Ended => "DONE",
        _ if work.outcome == WorkOutcome::Cancel => "ABORTING",
        Stage::Accepted => switch(project, work, &FIRST_STATUS),
        Stage::UnderWay => "RUNNING",
    }
}

fn target_path(work: &Work) -> String {
    let cluster = &work.cluster;
    match &work.change {
        Change::Pool { pool, .. } | Change::Settings { pool, .. } => {
            format!("clusters/{cluster}/nodePools/{pool}")
        }
        Change::Repair { pool: Some(pool) } => {
            format!("clusters/{cluster}/nodePools/{pool}/node/gke-{cluster}-{pool}-0")
        }
        _ => format!("clusters/{cluster}"),
    }
}

fn failure<'a>(project: Project, work: &'a Work) -> Option<(u8, &'a str)> {
    match &work.outcome {
        _ if work.is_live() => None,
        WorkOutcome::Fail(message) => Some((GRPC_INTERNAL, message)),
        WorkOutcome::Cancel if switch(project, work, &CANCEL_REPORT) == "error" => {
            Some((GRPC_ABORTED, "Operation was aborted."))
        }
        _ => None,
    }
}

fn progress(project: Project, work: &Work) -> Option<Value> {
    match &work.change {
        _ if work.stage == Stage::Accepted => None,
        Change::Pool { pool, .. } => {
            let pool = project.fleet.cluster(&work.cluster)?.pool(pool)?;
            Some(node_metrics(work, pool.nodes.len()))
        }
        Change::ControlPlane { .. } => {
            let stage = json!({ "name": "REPLACE_MASTER", "status": status(project, work) });
            let has_stages = switch(project, work, &CONTROL_PLANE_PROGRESS) == "stages";
            has_stages.then(|| json!({ "stages": [stage] }))
        }
        _ => None,
    }
}

fn node_metrics(work: &Work, total: usize) -> Value {
    let (complete, failed) = match work.outcome {
        _ if work.is_live() => (total / 2, 0),
        WorkOutcome::Fail(_) => (total / 2, total.min(1)),
        WorkOutcome::Cancel => (total / 2, 0),
        _ => (total, 0),
    };
    let metrics = [
        ("NODES_TOTAL", total),
        ("NODES_FAILED", failed),
        ("NODES_COMPLETE", complete),
        ("NODES_DONE", complete + failed),
        ("NODE_PDB_DELAY_SECONDS", 0),
    ];
    let metric = |(name, value): (_, usize)| json!({ "name": name, "intValue": value.to_string() });
    Value::from_iter([("metrics", Value::from_iter(metrics.map(metric)))])
}
