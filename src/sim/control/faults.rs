//! Control routes that add and clear faults.

use axum::{extract::State, http::StatusCode};
use serde::Deserialize;

use super::{
    find_cluster,
    request::{Answer, Body, Created, done},
};
use crate::sim::{
    faults::{RequestFault, WorkFault},
    vendor::CallKind,
    world::SharedWorld,
};

#[derive(Deserialize)]
#[serde(tag = "on", rename_all = "snake_case")]
pub enum Fault {
    Read(RequestFault),
    Write(RequestFault),
    Token(RequestFault),
    Operation(WorkFault),
}

pub async fn add(State(world): State<SharedWorld>, Body(mut fault): Body<Fault>) -> Created {
    let mut world = world.lock();
    let cluster = match &fault {
        Fault::Read(fault) | Fault::Write(fault) | Fault::Token(fault) => &fault.cluster,
        Fault::Operation(fault) => &fault.cluster,
    };
    // Reject an unknown cluster. A fault with a misspelt name would never fire, and its test would
    // pass without testing anything.
    if let Some(name) = cluster {
        find_cluster(&world.fleet, name)?;
    }
    // A token request is for the whole account and names no cluster, so a cluster filter would
    // never match.
    if let Fault::Token(fault) = &mut fault {
        fault.cluster = None;
    }
    match fault {
        Fault::Read(fault) => world.request_faults.add(CallKind::Read, fault),
        Fault::Write(fault) => world.request_faults.add(CallKind::Write, fault),
        Fault::Token(fault) => world.request_faults.add(CallKind::Token, fault),
        Fault::Operation(fault) => world.fleet.add_fault(fault),
    }
    Ok((StatusCode::CREATED, done()?))
}

pub async fn clear(State(world): State<SharedWorld>) -> Answer {
    world.lock().clear_faults();
    done()
}
