//! A cluster's list of nodes. Scaleway goes on listing the last old node as `deleting` after its
//! pool has become `ready`.

use std::collections::HashMap;

use serde_json::Value;
use uuid::Uuid;

use super::{documents, paging::Page, pools::PoolState, view::View};
use crate::sim::{
    model::{Cluster, Node, Pool},
    vendor::{Call, Reply},
    work::{Work, WorkOutcome},
};

/// By pool id, the last node that a client's upgrade replaces.
#[derive(Default)]
pub struct DeletedNodes(HashMap<Uuid, DeletedNode>);

struct DeletedNode {
    node: Node,
    work: Uuid,
    /// How many times a client has begun to list the pool's nodes since the upgrade succeeded.
    listings: u32,
}

impl DeletedNodes {
    /// Remembers the nodes now, because the cluster forgets a node when it is replaced.
    pub fn expect(&mut self, cluster: &Cluster, work: &Work) {
        for pool in cluster.pools.iter().filter(|pool| work.change.rolls(&pool.name)) {
            if let Some(node) = pool.nodes.last().cloned() {
                self.0.insert(pool.id, DeletedNode { node, work: work.id, listings: 0 });
            }
        }
    }

    /// The old node, on every page of the first listing after the upgrade. Listings are counted
    /// instead of time, so that a test sees the node whatever the pace of operations.
    fn still_listed(&mut self, view: View, pool: &Pool, page: &Page) -> Option<Node> {
        let deleted = self.0.get_mut(&pool.id)?;
        let work = view.fleet.work_by_id(deleted.work)?;
        let has_succeeded = !work.is_live() && work.outcome == WorkOutcome::Succeed;
        if !has_succeeded || pool.nodes.iter().any(|node| node.id == deleted.node.id) {
            return None;
        }
        deleted.listings = deleted.listings.saturating_add(page.is_first().into());
        (deleted.listings <= 1).then(|| deleted.node.clone())
    }
}

struct ListedNode<'a> {
    pool: &'a Pool,
    node: Node,
    status: &'a str,
    error: &'a str,
}

pub fn list(call: &Call, view: View, deleted: &mut DeletedNodes) -> Result<Value, Reply> {
    let (page, only_pool) = (Page::of(call, view.fleet)?, call.query("pool_id"));
    let is_wanted = |pool: &&Pool| only_pool.as_ref().is_none_or(|id| *id == pool.id.to_string());
    let mut listed = Vec::new();
    for pool in view.cluster.pools.iter().filter(is_wanted) {
        let state = PoolState::of(view, pool);
        for (index, node) in pool.nodes.iter().cloned().enumerate() {
            let (status, error) = state.node_status(pool, index);
            listed.push(ListedNode { pool, node, status, error });
        }
        let old = deleted.still_listed(view, pool, &page);
        listed.extend(old.map(|node| ListedNode { pool, node, status: "deleting", error: "" }));
    }
    listed.sort_by_key(|it| it.node.created_at);
    Ok(page.render("nodes", &listed, |it| {
        documents::node(view, it.pool, &it.node, it.status, it.error)
    }))
}
