//! Node verification: whether the kubelets confirm a roll that the vendor reports as done.

use super::{
    ClusterClient, ReadError,
    node::Node,
    power::{self, ByPower},
};
use crate::domain::{Observation, Step, Time, Version, first_few, text::printable};

pub enum NodeVerification {
    /// The nodes are ready and run the target version.
    Verified,
    /// Some nodes run an older version or are not ready. The text names them.
    Mismatch(String),
    /// No node contradicts the vendor, but not all of them confirm the roll. The text says why.
    PartlyVerified(String),
    /// The nodes neither confirm nor contradict the roll. The text says why.
    Inconclusive(String),
}

/// Verifies the nodes of a step that the vendor has reported as done since `ended`.
pub async fn verify_nodes(
    client: &ClusterClient,
    step: &Step,
    observed: &Observation,
    ended: Time,
    accepts_unready: bool,
) -> Result<NodeVerification, ReadError> {
    // Even a step for the whole cluster does not roll a pool that the vendor's adapter leaves out
    // of its observation, so that pool's nodes are ignored.
    let is_rolled = |pool: &String| step.rolls(pool) && observed.pool(pool).is_some();
    let is_in_pool = |it: &&Node| it.pool.as_ref().is_some_and(is_rolled);
    let mut nodes = power::split(client.nodes().await?, observed);
    nodes.on.retain(is_in_pool);
    nodes.off.retain(is_in_pool);
    let target = step.resource().version_in(observed).or(step.new_version());
    let newer = step.undoes().and(target).and_then(|target| newer_than(target, &nodes));
    let verdict = newer.unwrap_or_else(|| evaluate(&nodes, target, ended, accepts_unready));

    // A node that is being removed does not fail the roll, but it may still be running pods.
    let release = target.map(Version::without_build);
    let is_lingering = |node: &&Node| {
        node.is_terminating && node.version.as_ref().map(Version::without_build) != release
    };
    let all = client.nodes_with_terminating().await?;
    Ok(match (verdict, all.iter().filter(is_in_pool).find(is_lingering)) {
        (NodeVerification::Verified, Some(node)) => NodeVerification::PartlyVerified(format!(
            "The {node} is still being removed, and runs its old version until then"
        )),
        (verdict, _) => verdict,
    })
}

/// After a rollback, a node that is newer than its pool has not been replaced.
fn newer_than(target: &Version, nodes: &ByPower) -> Option<NodeVerification> {
    let release = target.without_build();
    let describe = |node: &&Node| {
        let version = node.version.as_ref().filter(|it| it.against(&release).is_gt())?;
        Some(format!("the {node} runs {version}, and not {release}"))
    };
    let running: Vec<_> = nodes.on.iter().filter_map(describe).collect();
    if !running.is_empty() {
        return Some(NodeVerification::Mismatch(printable(&first_few(&running))));
    }
    let has_newer_build = |node: &&Node| {
        node.version.as_ref().is_some_and(|it| it.has_build() && it.against(target).is_gt())
    };
    let is_in_doubt =
        nodes.on.iter().chain(&nodes.off).any(|it| has_newer_build(it) || describe(it).is_some());
    is_in_doubt.then(|| {
        NodeVerification::PartlyVerified(
            "A kubelet still shows a newer version than its pool".to_owned(),
        )
    })
}

fn evaluate(
    ByPower { on: nodes, off }: &ByPower,
    target: Option<&Version>,
    ended: Time,
    accepts_unready: bool,
) -> NodeVerification {
    // A node that joined after the roll ended may still be starting, so it need not be ready. It
    // must still run the target version.
    let joined_after_roll = |node: &Node| node.created_at.is_some_and(|time| time > ended);
    let is_unready = |node: &Node| !node.is_ready() && !joined_after_roll(node);
    let release = target.map(Version::without_build);
    let mismatch = |node: &&Node| match node.version.as_ref().zip(release.as_ref()) {
        Some((version, release)) if !version.reaches(release) => {
            Some(format!("the {node} runs {version}, and not {release}"))
        }
        _ => (is_unready(node) && !accepts_unready).then(|| format!("the {node} is not ready")),
    };
    // No vendor promises that a kubelet's build suffix matches its pool's. An older build therefore
    // leaves the roll unconfirmed, but does not fail it.
    let has_older_build = |node: &&Node| {
        (node.version.as_ref().zip(target))
            .is_some_and(|(version, target)| version.has_build() && !version.reaches(target))
    };
    // A node that is powered off still shows its old version, even if the roll has updated its
    // disk.
    let is_unproven = |node: &&Node| {
        (node.version.as_ref().zip(release.as_ref()))
            .is_none_or(|(version, release)| !version.reaches(release))
    };
    let unproven = off.iter().find(|node| is_unproven(node)).map(|node| {
        format!("The {node} is powered off, and shows its new version only once it is started")
    });
    let mismatches: Vec<_> = nodes.iter().filter_map(mismatch).collect();
    match () {
        () if !mismatches.is_empty() => {
            NodeVerification::Mismatch(printable(&first_few(&mismatches)))
        }
        () if nodes.is_empty() && !off.is_empty() => {
            NodeVerification::PartlyVerified("Every node of this pool is powered off".to_owned())
        }
        () if nodes.iter().all(|it| joined_after_roll(it) && !it.is_ready()) => {
            NodeVerification::Inconclusive(
                "The cluster shows no node of this pool that has finished starting".to_owned(),
            )
        }
        () if target.is_none() || nodes.iter().any(|it| it.version.is_none()) => {
            NodeVerification::Inconclusive(
                "The version of the pool or of one of its kubelets cannot be read".to_owned(),
            )
        }
        () if nodes.iter().any(|it| is_unready(it)) => NodeVerification::PartlyVerified(
            "A node is not ready, and the nodes_ready check is waived".to_owned(),
        ),
        () if nodes.iter().any(has_older_build) => NodeVerification::PartlyVerified(
            "A kubelet shows an older build than its pool".to_owned(),
        ),
        () => unproven.map_or(NodeVerification::Verified, NodeVerification::PartlyVerified),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::node::Readiness;

    #[test]
    fn a_new_node_may_be_unready_but_not_old_and_an_older_build_is_only_partly_verified() {
        let ended = Time::UNIX_EPOCH;
        let node = |version: &str, is_ready, second| Node {
            name: "a".to_owned(),
            version: version.parse().ok(),
            readiness: if is_ready { Readiness::Ready } else { Readiness::NotReady },
            created_at: Time::from_timestamp(second, 0),
            ..Node::default()
        };
        let (good, target) =
            (node("v1.34.2-build.700", true, 0), "1.34.2-build.700".parse().unwrap());
        let with_second_node = |other| {
            evaluate(&ByPower { on: vec![&good, &other], off: vec![] }, Some(&target), ended, false)
        };
        assert!(matches!(with_second_node(node("v1.34.2", false, 1)), NodeVerification::Verified));
        assert!(matches!(
            with_second_node(node("v1.34.2", false, 0)),
            NodeVerification::Mismatch(_)
        ));
        assert!(matches!(
            with_second_node(node("v1.33.4", true, 1)),
            NodeVerification::Mismatch(_)
        ));
        assert!(matches!(
            with_second_node(node("v1.34.2-build.90", true, 0)),
            NodeVerification::PartlyVerified(_)
        ));
    }
}
