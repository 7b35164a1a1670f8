//! Whether the kubelets bear out a roll that the vendor reports as done.

use super::{
    Inside, Unseen,
    nodes::Node,
    power::{self, ByPower},
};
use crate::domain::{Observation, Step, Time, Version, first_few, text::printable};

pub enum Testimony {
    Confirms,
    Contradicts(String),
    /// They were heard and deny nothing, but fall short of proof, for this reason.
    AgreesInPart(String),
    /// The nodes neither bear the step out nor deny it, and this is why.
    Silent(String),
}

/// What the nodes say of a step that the vendor has reported as done since `ended`.
pub async fn testimony(
    inside: &Inside,
    step: &Step,
    observed: &Observation,
    ended: Time,
    accepts_unready: bool,
) -> Result<Testimony, Unseen> {
    // A step of the whole cluster does not move the nodes of a pool that the adapter leaves out.
    let is_rolled = |pool: &String| step.rolls(pool) && observed.pool(pool).is_some();
    let is_in_pool = |it: &&Node| it.pool.as_ref().is_some_and(is_rolled);
    let mut nodes = power::split(inside.nodes().await?, observed);
    nodes.on.retain(is_in_pool);
    nodes.off.retain(is_in_pool);
    let target = step.resource().version_in(observed).or(step.new_version());
    Ok(weigh(&nodes, target, ended, accepts_unready))
}

fn weigh(
    ByPower { on: nodes, off }: &ByPower,
    target: Option<&Version>,
    ended: Time,
    accepts_unready: bool,
) -> Testimony {
    // One that has joined since may still be starting, but has no excuse for its version.
    let is_late = |node: &Node| node.created_at.is_some_and(|time| time > ended);
    let is_unready = |node: &Node| !node.is_ready() && !is_late(node);
    let release = target.map(Version::without_build);
    let objection = |node: &&Node| match node.version.as_ref().zip(release.as_ref()) {
        Some((version, release)) if !version.reaches(release) => {
            Some(format!("the {node} runs {version}, and not {release}"))
        }
        _ => (is_unready(node) && !accepts_unready).then(|| format!("the {node} is not ready")),
    };
    // No vendor promises that a kubelet's build is its pool's, so an older one only casts doubt.
    let has_older_build = |node: &&Node| {
        (node.version.as_ref().zip(target))
            .is_some_and(|(version, target)| version.has_build() && !version.reaches(target))
    };
    // A node that is off reports nothing new, whatever the roll has done to its disk.
    let is_unproven = |node: &&Node| {
        (node.version.as_ref().zip(release.as_ref()))
            .is_none_or(|(version, release)| !version.reaches(release))
    };
    let unproven = off.iter().find(|node| is_unproven(node)).map(|node| {
        format!("The {node} is powered off, and shows its new version only once it is started")
    });
    let objections: Vec<_> = nodes.iter().filter_map(objection).collect();
    match () {
        () if !objections.is_empty() => Testimony::Contradicts(printable(&first_few(&objections))),
        () if nodes.is_empty() && !off.is_empty() => {
            Testimony::AgreesInPart("Every node of this pool is powered off".to_owned())
        }
        () if nodes.iter().all(|it| is_late(it) && !it.is_ready()) => {
            Testimony::Silent("The cluster shows no started node of this pool".to_owned())
        }
        () if target.is_none() || nodes.iter().any(|it| it.version.is_none()) => {
            Testimony::Silent("A version cannot be read".to_owned())
        }
        () if nodes.iter().any(|it| is_unready(it)) => {
            Testimony::AgreesInPart("A node is not ready, which was waived".to_owned())
        }
        () if nodes.iter().any(has_older_build) => {
            Testimony::AgreesInPart("A kubelet shows an older build than its pool".to_owned())
        }
        () => unproven.map_or(Testimony::Confirms, Testimony::AgreesInPart),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::nodes::Readiness;

    #[test]
    fn a_late_node_is_excused_only_its_start_and_an_old_build_proves_nothing() {
        let ended = Time::UNIX_EPOCH;
        let node = |version: &str, is_ready, second| Node {
            name: "a".to_owned(),
            pool: None,
            is_cordoned: false,
            is_quarantined: false,
            version: version.parse().ok(),
            readiness: if is_ready { Readiness::Ready } else { Readiness::NotReady },
            created_at: Time::from_timestamp(second, 0),
        };
        let (good, target) =
            (node("v1.34.2-build.700", true, 0), "1.34.2-build.700".parse().unwrap());
        let beside = |other| {
            weigh(&ByPower { on: vec![&good, &other], off: vec![] }, Some(&target), ended, false)
        };
        assert!(matches!(beside(node("v1.34.2", false, 1)), Testimony::Confirms));
        assert!(matches!(beside(node("v1.34.2", false, 0)), Testimony::Contradicts(_)));
        assert!(matches!(beside(node("v1.33.4", true, 1)), Testimony::Contradicts(_)));
        assert!(matches!(beside(node("v1.34.2-build.90", true, 0)), Testimony::AgreesInPart(_)));
    }
}
