//! GKE's writes: what each one does, and which requests are violations.

use axum::http::{Method, StatusCode};
use uuid::Uuid;

use super::{
    catalogue::Catalogue,
    errors, operations,
    project::Project,
    resolve,
    route::{Resource, Route},
    rules,
    switches::CANCEL_OTHER,
    update::{Form, UpdateTarget},
    view::View,
};
use crate::sim::{
    change::Change,
    client_rules::{self, Attempt, Code, Violation},
    vendor::{Call, Reply},
    work::{Initiator, Work},
};

enum Write<'a> {
    Update(Form<'a>),
    Cancel { operation: &'a str },
    Rollback { pool: &'a str },
}

impl<'a> Write<'a> {
    fn of(call: &Call, route: &Route<'a>) -> Option<Write<'a>> {
        Some(match (&call.method, route.resource, route.verb) {
            (&Method::PUT, Resource::Cluster(_), None) => Write::Update(Form::PutCluster),
            (&Method::PUT, Resource::Pool(_, pool), None) => Write::Update(Form::PutPool(pool)),
            (&Method::POST, Resource::Cluster(_), Some("updateMaster")) => {
                Write::Update(Form::UpdateMaster)
            }
            (&Method::POST, Resource::Pool(_, pool), Some("rollback")) => Write::Rollback { pool },
            (&Method::POST, Resource::Operation(operation), Some("cancel")) => {
                Write::Cancel { operation }
            }
            _ => return None,
        })
    }
}

pub enum Action {
    Begin(Box<Work>),
    Cancel(Uuid),
    Nothing,
}

pub fn accept(project: Project, call: &Call, route: &Route) -> Result<Action, Reply> {
    let write = Write::of(call, route)
        .ok_or_else(|| errors::denied("The simulator carries out upgrades only."))?;
    let (view, change) = match write {
        Write::Cancel { operation } => {
            return cancel(project, operations::find(project, route, operation)?);
        }
        Write::Rollback { pool } => {
            let view = project.cluster(route)?;
            (view, rollback(view, pool)?)
        }
        Write::Update(form) => {
            let view = project.cluster(route)?;
            (view, update(view, call, form)?)
        }
    };
    let work = Work::new(view.cluster, change, Initiator::Client);
    Ok(Action::Begin(Box::new(work)))
}

fn update(view: View, call: &Call, form: Form) -> Result<Change, Reply> {
    let update = form.read(view, &call.json().unwrap_or_default())?;
    let catalogue = Catalogue::of(view.project, &view.cluster.location);
    let change = resolve::change(view, &catalogue, &update.target)?;
    rules::check_ready(view, &change)?;
    if update.has_stale_etag {
        return Err(errors::usual(StatusCode::CONFLICT));
    }
    rules::check_target(view, &catalogue, &change)?;
    Ok(change)
}

/// Rolls a pool back to the last template that all its nodes reached. After a successful upgrade
/// that is the new template, so the version does not change.
fn rollback(view: View, pool: &str) -> Result<Change, Reply> {
    let change = Change::Pool { template: view.pool(pool)?.settled.clone(), pool: pool.to_owned() };
    rules::check_ready(view, &change)?;
    Ok(change)
}

fn cancel(project: Project, work: &Work) -> Result<Action, Reply> {
    if work.is_live() && matches!(work.change, Change::Pool { .. }) {
        Ok(Action::Cancel(work.id))
    } else if operations::switch(project, work, &CANCEL_OTHER) == "ignored" {
        Ok(Action::Nothing)
    } else {
        let message = "Only a running node upgrade can be cancelled.";
        Err(errors::precondition(message))
    }
}

pub fn violations(project: Project, call: &Call, route: &Route) -> Vec<Violation> {
    let body = call.json().unwrap_or_default();
    match Write::of(call, route) {
        None => vec![client_rules::forbidden_call(call)],
        Some(Write::Rollback { pool }) => {
            vec![Code::Downgrade.because(format!("requested a rollback of pool {pool}"))]
        }
        Some(Write::Cancel { operation }) => match operations::find(project, route, operation) {
            Ok(work) if work.initiator == Initiator::Vendor => {
                let message = format!("asked to cancel {operation}, which GKE started");
                vec![Code::ForbiddenCall.because(message)]
            }
            _ => Vec::new(),
        },
        Some(Write::Update(form)) => {
            let mut found = form.forbidden_fields(&body);
            if let Ok(view) = project.cluster(route)
                && let Ok(update) = form.read(view, &body)
            {
                found.extend(target_violations(view, &update.target, update.has_stale_etag));
            }
            found
        }
    }
}

fn target_violations(view: View, target: &UpdateTarget, is_stale: bool) -> Vec<Violation> {
    let catalogue = Catalogue::of(view.project, &view.cluster.location);
    let (UpdateTarget::ControlPlane { version } | UpdateTarget::Pool { version, .. }) = target;
    if resolve::exact(view, &catalogue, version).is_none() {
        let message = format!("the version \"{version}\" is not exact, so GKE would choose one");
        return vec![Code::InexactVersion.because(message)];
    }
    let Ok(change) = resolve::change(view, &catalogue, target) else {
        return Vec::new();
    };
    let attempt = Attempt {
        max_hop: 1,
        cluster: view.cluster,
        change: &change,
        effective_version: view.effective_version(),
        max_skew: (!view.setup.autopilot).then_some(rules::MAX_SKEW),
        is_stale,
    };
    attempt.violations(view.project.fleet)
}
