//! The reads under a cluster's path.

use serde_json::{Value, json};

use super::{documents, errors, paging, route::Resource, view::View};
use crate::sim::{
    model::Pool,
    vendor::{Call, Reply},
};

pub fn serve(call: &Call, view: View, resource: Resource) -> Result<Reply, Reply> {
    let View { fleet, cluster, setup, .. } = view;
    let missing = |what, id| errors::not_found(fleet, &format!("{what} {id} not found"));
    let find_pool = |id| {
        let found = cluster.pools.iter().find(|pool| pool.id.to_string() == id);
        found.ok_or_else(|| missing("Node pool", id))
    };
    let node_list = |pools: &[Pool]| {
        // With `history=true` OVH lists deleted nodes instead of live ones. The simulator does not
        // keep deleted nodes, so that list is empty.
        let wants_history = call.query("history").as_deref() == Some("true");
        paging::node_list(call, fleet, if wants_history { Vec::new() } else { nodes(view, pools) })
    };
    match resource {
        Resource::Cluster => Ok(Reply::ok(documents::cluster(view))),
        Resource::Pools => {
            let pools = cluster.pools.iter().map(|pool| documents::pool(view, pool));
            paging::other_list(call, fleet, pools.collect())
        }
        Resource::Pool(id) => Ok(Reply::ok(documents::pool(view, find_pool(id)?))),
        Resource::PoolNodes(id) => node_list(std::slice::from_ref(find_pool(id)?)),
        Resource::Nodes => node_list(&cluster.pools),
        Resource::Node(id) => {
            let found = nodes(view, &cluster.pools).into_iter().find(|node| node["id"] == id);
            found.map(Reply::ok).ok_or_else(|| missing("Node", id))
        }
        Resource::IpRestrictions => Ok(Reply::ok(json!(setup.ip_restrictions))),
        Resource::Kubeconfig => Ok(Reply::ok(json!({ "content": documents::kubeconfig(view) }))),
    }
}

fn nodes(view: View, pools: &[Pool]) -> Vec<Value> {
    let pairs = pools.iter().flat_map(|pool| pool.nodes.iter().map(move |node| (pool, node)));
    pairs.map(|(pool, node)| documents::node(view, pool, node)).collect()
}
