//! Counts the nodes outside the vendor's pools, and says whether they are following the control plane.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    ClusterClient, ReadError,
    karpenter::{Lagging, Verdicts},
    node::{Node, Readiness},
};
use crate::domain::{
    CatchUp, Minor, NodeCensus, NodeGroup, NodeKind, Observation, Time, VendorError,
    text::printable,
};

/// These bound what is stored for a group, since a node's owner chooses its `osImage`.
const MOST_IMAGES: usize = 20;
const LONGEST_IMAGE: usize = 128;

/// Takes a census that follows the `last` one. If the nodes cannot be read, its `error` says why, so
/// the only error here is throttling. `None` if the control plane's version is not known.
pub async fn take_census(
    client: Result<&ClusterClient, &ReadError>,
    observed: &Observation,
    last: Option<&NodeCensus>,
    now: Time,
) -> Result<Option<NodeCensus>, VendorError> {
    let Some(version) = &observed.control_plane.version else { return Ok(None) };
    let mut census = NodeCensus::after(last, version.minor(), now);
    let groups = async { read_groups(client.map_err(ReadError::clone)?, observed, &census).await };
    match groups.await {
        Ok(groups) => census.groups = groups,
        Err(why) => census.error = Some(why.unless_throttled()?),
    }
    Ok(Some(census))
}

async fn read_groups(
    client: &ClusterClient,
    observed: &Observation,
    census: &NodeCensus,
) -> Result<Vec<NodeGroup>, ReadError> {
    let minor = census.control_plane;
    // A node that is being drained still runs its old kubelet, and its drain may never end.
    let counts = |node: &&Node| !node.is_terminating || is_old(node, minor);
    let mut by_group = BTreeMap::<_, Vec<&Node>>::new();
    for node in client.nodes_with_terminating().await?.iter().filter(counts) {
        if let Some(kind) = node.outside_kind(observed) {
            by_group.entry((kind, node.karpenter_pool.as_deref())).or_default().push(node);
        }
    }

    let (verdicts, mut groups) = (Verdicts::new(client, census.at), Vec::new());
    for ((kind, pool), nodes) in by_group {
        let old: Vec<_> = nodes.iter().copied().filter(|node| is_old(node, minor)).collect();
        let lagging = Lagging {
            pool: pool.unwrap_or_default(),
            nodes: &nodes,
            old: &old,
            since: census.since,
        };
        let (verdict, detail) = match judge(&verdicts, kind, &lagging).await {
            Err(why @ ReadError::Throttled(_)) => return Err(why),
            verdict => verdict.unwrap_or_else(|why| (CatchUp::Unknown, why.to_string())),
        };
        let mut kubelets = BTreeMap::new();
        for version in nodes.iter().filter_map(|node| node.version.as_ref()) {
            *kubelets.entry(version.without_build()).or_default() += 1;
        }
        let images: BTreeSet<_> =
            nodes.iter().map(|it| &it.system.os_image).filter(|it| !it.is_empty()).collect();
        groups.push(NodeGroup {
            kind,
            node_pool: pool.map(printable),
            kubelets,
            unreadable: count(&nodes, |node| node.version.is_none()),
            unready: count(&nodes, is_unready),
            images: images
                .iter()
                .take(MOST_IMAGES)
                .map(|it| printable(&format!("{it:.LONGEST_IMAGE$}")))
                .collect(),
            verdict,
            detail: printable(&detail),
        });
    }
    Ok(groups)
}

async fn judge(
    verdicts: &Verdicts<'_>,
    kind: NodeKind,
    lagging: &Lagging<'_>,
) -> Result<(CatchUp, String), ReadError> {
    let (verdict, detail) = match kind {
        _ if lagging.old.is_empty() => match count(lagging.nodes, is_unready) {
            0 => (CatchUp::CaughtUp, "Every node is on the control plane's minor"),
            unready => {
                return Ok((
                    CatchUp::Moving,
                    format!("Every kubelet has followed, but some nodes are not ready: {unready}"),
                ));
            }
        },
        _ if lagging.old.iter().all(|node| node.version.is_none()) => {
            (CatchUp::Unknown, "Their kubelets show no version")
        }
        NodeKind::Karpenter => return verdicts.on_karpenter(lagging).await,
        NodeKind::AutoMode => return verdicts.on_auto_mode(lagging).await,
        NodeKind::Autopilot => (
            CatchUp::Moving,
            "The vendor replaces them when the cluster's own maintenance windows and exclusions allow",
        ),
        NodeKind::Fargate => (
            CatchUp::Never,
            "Each keeps its kubelet until its pod is recreated. Restart those workloads",
        ),
        NodeKind::SelfManaged => {
            (CatchUp::Never, "Neither the vendor nor Kratchet upgrades them. Replace them yourself")
        }
    };
    Ok((verdict, detail.to_owned()))
}

fn is_old(node: &Node, minor: Minor) -> bool {
    node.version.as_ref().is_none_or(|version| version.minor() < minor)
}

/// A machine that its owner has shut down is not going to become ready.
fn is_unready(node: &Node) -> bool {
    matches!(node.readiness, Readiness::NotReady | Readiness::Unreachable)
}

fn count(nodes: &[&Node], holds: impl Fn(&Node) -> bool) -> u32 {
    nodes.iter().filter(|node| holds(node)).count().try_into().unwrap_or(u32::MAX)
}
