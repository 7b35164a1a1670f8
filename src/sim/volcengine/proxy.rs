//! `ForwardKubernetesApi`, VKE's proxy to a cluster's API server. It is the only VKE action that
//! shows a node's version.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    PROFILE,
    envelope::{Refusal, parse},
    region::Region,
    switches::{KUBELET_VERSION, PROXY_BODY, PROXY_REFUSAL},
    view::{ShownNode, View},
};
use crate::sim::kubernetes;

/// The kubelet version of every virtual node. Upgrades do not change it.
const VIRTUAL_KUBELET: &str = "v1.20.15";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request {
    cluster_id: String,
    method: String,
    path: String,
}

pub fn forward(region: Region, body: &Value) -> Result<Value, Refusal> {
    let request: Request = parse(body)?;
    if request.method != "GET" {
        return Err(Refusal::access_denied("The simulator forwards reads only."));
    }
    let view = region.cluster(&request.cluster_id)?;
    let (code, text) = match (view.setup.proxy, view.cluster.switches.get(&PROXY_REFUSAL)) {
        (true, _) => read(view, &request.path),
        (false, "rbac") => failure(403, "Forbidden"),
        (false, "unknown_action") => return Err(Refusal::unknown_action()),
        (false, _) => return Err(Refusal::access_denied("The caller may not use the proxy.")),
    };
    let body = if view.is(&PROXY_BODY, "base64") { STANDARD.encode(text) } else { text };
    Ok(json!({ "Code": code, "Body": body }))
}

fn read(view: View, target: &str) -> (u16, String) {
    match target.split_once('?').map_or(target, |(path, _)| path) {
        "/version" => (200, json!({ "gitVersion": view.cluster.version }).to_string()),
        "/api/v1/nodes" => {
            // Reverse the order of `ListNodes`, so that a client has to match the two lists by
            // name.
            let items: Value = view.nodes().iter().rev().map(|each| node(view, each)).collect();
            (
                200,
                json!({ "kind": "NodeList", "apiVersion": "v1", "metadata": {}, "items": items })
                    .to_string(),
            )
        }
        _ => {
            let register =
                |pool: &_, node: &_| kubernetes::Registration::usual(&PROFILE, pool, node);
            kubernetes::answer(view.region.fleet, view.cluster, &register, target)
                .unwrap_or_else(|| failure(404, "NotFound"))
        }
    }
}

fn node(view: View, node: &ShownNode) -> Value {
    let full = node.machine.map_or(VIRTUAL_KUBELET, |machine| machine.template.version.as_str());
    let bare = full.split_once('-').map_or(full, |(release, _)| release);
    let is_last = node.machine.map(|it| it.id) == node.pool.nodes.last().map(|it| it.id);
    let mut unready_pools =
        view.cluster.kubernetes.iter().flat_map(|it| &it.contents.unready_pools);
    let is_ready = node.status.phase == "Running"
        && !(is_last && unready_pools.any(|name| *name == node.pool.name));
    json!({
        "metadata": { "name": node.name },
        "spec": { "unschedulable": node.status.conditions.contains("Unschedulable") },
        "status": {
            "conditions": [{ "type": "Ready", "status": if is_ready { "True" } else { "False" } }],
            "nodeInfo": {
                "kubeletVersion": if view.is(&KUBELET_VERSION, "bare") { bare } else { full },
                "containerRuntimeVersion": format!("containerd://{}", view.runtime(node.pool)),
            },
        },
    })
}

fn failure(code: u16, reason: &str) -> (u16, String) {
    let status = json!({
        "kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": reason, "code": code,
    });
    (code, status.to_string())
}
