//! The NodePools, NodeClaims and EC2NodeClasses of the groups that Karpenter or Auto Mode runs.

use serde_json::{Value, json};

use super::outside::{Group, Kind};
use crate::sim::version::Version;

/// The objects of `resource` that `group` has.
pub fn objects(group: &Group, resource: &str, control_plane: &Version) -> Vec<Value> {
    let name = &group.name.0;
    let class = match group.kind {
        Kind::Karpenter => {
            json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": name})
        }
        Kind::AutoMode => {
            json!({"group": "eks.amazonaws.com", "kind": "NodeClass", "name": "default"})
        }
        Kind::Fargate | Kind::SelfManaged => return Vec::new(),
    };
    let is_ready = group.kind == Kind::AutoMode || !group.has_unsupported_alias(control_plane);
    let ready = |r#type: &str, reason: &str| {
        let (status, reason) = if is_ready { ("True", r#type) } else { ("False", reason) };
        json!({"type": r#type, "status": status, "reason": reason})
    };
    match (resource, group.kind) {
        ("nodepools", _) => vec![json!({
            "metadata": {"name": name},
            "spec": {
                "template": {"spec": {"nodeClassRef": class}},
                "disruption": {"budgets": [{"nodes": group.budget.as_deref().unwrap_or("10%")}]},
            },
            "status": {"conditions": [ready("Ready", "UnhealthyDependents")]},
        })],
        ("ec2nodeclasses", Kind::Karpenter) => {
            let term = if group.ami.contains('@') { "alias" } else { "id" };
            vec![json!({
                "metadata": {"name": name},
                "spec": {"amiSelectorTerms": [{term: group.ami}]},
                "status": {"conditions": [ready("AMIsReady", "UnsupportedAlias"), ready("Ready", "UnhealthyDependents")]},
            })]
        }
        ("nodeclaims", _) => (group.nodes.iter())
            .map(|node| {
                let drifted = json!({"type": "Drifted", "status": "True", "reason": "AMIDrift"});
                let conditions =
                    Vec::from_iter(group.is_drifted(node, control_plane).then_some(drifted));
                json!({
                    "metadata": {"name": node.name, "labels": {"karpenter.sh/nodepool": name}},
                    "spec": {"nodeClassRef": class},
                    "status": {"nodeName": node.name, "conditions": conditions},
                })
            })
            .collect(),
        _ => Vec::new(),
    }
}
