//! Which calls to upgrade a cluster or a pool Scaleway accepts, and what each one changes.

use serde::Deserialize;

use super::{
    errors,
    pools::{PoolState, UPGRADING, WARNING},
    setup::Permissions,
    switches::{BUSY_CALL, LAGGING_POOLS, NODE_IDS, SAME_VERSION_CALL},
    view::{POOL_REQUIRED, READY, UPDATING, View},
};
use crate::sim::{
    change::Change,
    input,
    model::{Cluster, Pool, Template},
    vendor::{Call, Reply},
    version::Version,
    work::{Initiator, Work},
};

const LOCKED: &str = "locked";

#[derive(Deserialize)]
pub struct Request {
    pub version: Version,
    #[serde(default)]
    pub upgrade_pools: bool,
}

impl Request {
    pub fn of(call: &Call) -> Result<Request, String> {
        input::parse(call.json().unwrap_or_default())
    }

    /// `pool` is `None` for a call to the cluster.
    pub fn change(&self, cluster: &Cluster, pool: Option<&Pool>) -> Change {
        let version = self.version.clone();
        let keeps_node_ids = cluster.switches.is(&NODE_IDS, "kept");
        match pool {
            Some(pool) if keeps_node_ids && !pool.nodes.is_empty() => {
                let ids = pool.nodes.iter().map(|node| node.id).collect();
                Change::Nodes { pool: pool.name.clone(), ids, version }
            }
            Some(pool) => {
                let template = Template { version, ..pool.settled.clone() };
                Change::Pool { pool: pool.name.clone(), template }
            }
            None if self.upgrade_pools => Change::WholeCluster {
                version,
                keeps_node_ids,
                image_release: None,
                skipped_pools: Vec::new(),
            },
            None => Change::ControlPlane { version },
        }
    }
}

/// The operation that the call starts. It is `None` if the call succeeds and does nothing.
pub fn accept(call: &Call, view: View, pool: Option<&Pool>) -> Result<Option<Work>, Reply> {
    let cluster = view.cluster;
    check_access(view, pool)?;
    let request = Request::of(call).map_err(|why| errors::invalid_argument("version", &why))?;
    check_idle(view)?;
    let current = pool.map_or(view.version(), |pool| PoolState::of(view, pool).version);
    if request.version == *current {
        match cluster.switches.get(&SAME_VERSION_CALL) {
            "refused" => return Err(errors::invalid_argument("version", "it is already in use")),
            "ignored" => return Ok(None),
            _ => {}
        }
    } else if pool.is_none() {
        check_control_plane_target(view, &request)?;
    }
    if pool.is_some() && (request.version != *view.version() || current > view.version()) {
        return Err(errors::invalid_version(
            cluster,
            "a pool can only go to its cluster's version",
        ));
    }
    Ok(Some(Work::new(cluster, request.change(cluster, pool), Initiator::Client)))
}

fn check_access(view: View, pool: Option<&Pool>) -> Result<(), Reply> {
    if view.setup.permissions != Permissions::FullAccess {
        return Err(errors::denied("write", if pool.is_some() { "pool" } else { "cluster" }));
    }
    if view.status() == LOCKED {
        return Err(errors::locked("cluster", &view.cluster.id));
    }
    match pool {
        Some(_) if view.setup.is_multicloud() => Err(errors::not_simulated()),
        Some(pool) if PoolState::of(view, pool).status == LOCKED => {
            Err(errors::locked("pool", &pool.id.to_string()))
        }
        _ => Ok(()),
    }
}

fn check_idle(view: View) -> Result<(), Reply> {
    let Some(conflict) = conflict(view) else { return Ok(()) };
    match view.cluster.switches.get(&BUSY_CALL) {
        "409" => Err(conflict),
        "400" => Err(errors::invalid_argument("cluster_id", "another operation is under way")),
        _ => Ok(()),
    }
}

/// The 409 that names what is busy, if anything in the cluster is.
fn conflict(view: View) -> Option<Reply> {
    let cluster = view.cluster;
    if ![READY, POOL_REQUIRED].contains(&view.status()) {
        return Some(errors::transient_state("cluster", &cluster.id, view.status()));
    }
    for pool in &cluster.pools {
        let status = PoolState::of(view, pool).status;
        if ![READY, WARNING, LOCKED].contains(&status) {
            return Some(errors::transient_state("pool", &pool.id.to_string(), status));
        }
    }
    // An operation can be under way although every status reads `ready`.
    let work = view.fleet.live_work_on(cluster).next()?;
    Some(match work.change.pool().and_then(|name| cluster.pool(name)) {
        Some(pool) => errors::transient_state("pool", &pool.id.to_string(), UPGRADING),
        None => errors::transient_state("cluster", &cluster.id, UPDATING),
    })
}

fn check_control_plane_target(view: View, request: &Request) -> Result<(), Reply> {
    let (cluster, target) = (view.cluster, &request.version);
    if !view.offers().contains(&target) {
        return Err(errors::invalid_version(cluster, "the cluster is not offered this version"));
    }
    let allowed_lag = match cluster.switches.get(&LAGGING_POOLS) {
        "refused" => 1,
        "refused_beyond_two_minors" => 2,
        _ => return Ok(()),
    };
    let lags = |pool: &Pool| target.minors_ahead_of(&pool.oldest().version) > allowed_lag;
    if target.minors_ahead_of(view.version()) > 0 && cluster.pools.iter().any(lags) {
        return Err(errors::invalid_version(cluster, "the pools must be upgraded first"));
    }
    Ok(())
}
