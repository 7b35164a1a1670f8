//! What the kubelets say of themselves.

use k8s_openapi::api::core::v1;
use kube::{ResourceExt, core::params::ListParams};

use super::{Inside, Unseen, findings::Findings};
use crate::{
    domain::{
        Check, CheckCode, Minor, Observation, Skew, Step, Time, Version, first_few, text::printable,
    },
    vendors::Membership,
};

pub(super) struct Node {
    pub name: String,
    /// `None` for a node that the vendor's API does not list.
    pub pool: Option<String>,
    pub is_cordoned: bool,
    version: Option<Version>,
    is_ready: bool,
    created_at: Option<Time>,
}

impl std::fmt::Display for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.pool {
            Some(pool) => write!(f, "node {} of pool {pool}", self.name),
            None => write!(f, "node {} (in no pool)", self.name),
        }
    }
}

impl Inside {
    /// The cluster's real nodes, less those on their way out.
    pub(super) async fn nodes(&self) -> Result<&[Node], Unseen> {
        let read = async || {
            let all = self.list::<v1::Node>(None, ListParams::default()).await?;
            Ok(all.into_iter().filter_map(|node| self.node(node)).collect())
        };
        self.nodes.get_or_init(read).await.as_deref().map_err(Unseen::clone)
    }

    /// Whether the cluster lets Kratchet in.
    pub async fn verify(&self) -> Result<(), Unseen> {
        self.nodes().await.map(drop)
    }

    fn node(&self, node: v1::Node) -> Option<Node> {
        let (name, label) = (node.name_any(), |key: &str| node.labels().get(key).cloned());
        if node.metadata.deletion_timestamp.is_some()
            || label("type").as_deref() == Some("virtual-kubelet")
        {
            return None;
        }
        let pool = match &self.membership {
            Membership::Label(key) => label(key),
            Membership::Listed(pools) => {
                pools.get(&name).cloned().map_or(Some(None), |pool| pool.map(Some))?
            }
        };
        let status = node.status.unwrap_or_default();
        Some(Node {
            name,
            pool,
            is_cordoned: node.spec.is_some_and(|spec| spec.unschedulable == Some(true)),
            version: status.node_info.and_then(|info| info.kubelet_version.parse().ok()),
            is_ready: status
                .conditions
                .iter()
                .flatten()
                .any(|it| it.type_ == "Ready" && it.status == "True"),
            created_at: node
                .metadata
                .creation_timestamp
                .and_then(|it| Time::from_timestamp(it.0.as_second(), 0)),
        })
    }
}

pub(super) async fn ready(inside: &Inside, now: Time) -> Result<Check, Unseen> {
    let nodes = inside.nodes().await?;
    let unready: Vec<_> =
        nodes.iter().filter(|it| !it.is_ready).map(|it| format!("The {it} is not ready")).collect();
    let advice =
        "Repair or remove such nodes first, since an upgrade waits for them or leaves them behind.";
    Ok(CheckCode::NodesReady.finds(
        &unready,
        advice,
        &format!("Every node is ready: {}.", nodes.len()),
        now,
    ))
}

pub(super) async fn skew(
    inside: &Inside,
    observed: &Observation,
    rolled: &[String],
    (from, to): (Minor, Minor),
    now: Time,
) -> Result<Check, Unseen> {
    let finding = |node: &Node| {
        let version = node
            .version
            .as_ref()
            .ok_or_else(|| Unseen::Because(format!("The {node} shows no kubelet version")))?;
        // The plan keeps its own pools within skew, as long as they are where the vendor says.
        let pool =
            node.pool.as_ref().filter(|it| rolled.contains(it)).and_then(|it| observed.pool(it));
        let is_planned = pool
            .is_some_and(|it| it.version.as_ref().map_or(from, Version::minor) <= version.minor());
        Ok(if version.minor() > from {
            Some(format!("The {node} runs {version}, which is newer than the control plane"))
        } else if !is_planned && !Skew::Minors(3).allows(version, &from.into(), to) {
            Some(format!("The {node} runs {version}, which is too old for a control plane on {to}"))
        } else {
            None
        })
    };
    let mut findings = Findings::new();
    for node in inside.nodes().await? {
        findings.add(finding(node));
    }
    let clean = format!("Every kubelet stays within skew of {to}.");
    Ok(CheckCode::KubeletSkew.finds(
        &findings.conclude()?,
        "Replace such nodes first, or ask for a nearer version.",
        &clean,
        now,
    ))
}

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
    let is_in_pool = |it: &&Node| it.pool.as_ref().is_some_and(|pool| step.rolls(pool));
    let nodes: Vec<_> = inside.nodes().await?.iter().filter(is_in_pool).collect();
    let target = step.resource().version_in(observed).or(step.new_version());
    Ok(weigh(&nodes, target, ended, accepts_unready))
}

fn weigh(
    nodes: &[&Node],
    target: Option<&Version>,
    ended: Time,
    accepts_unready: bool,
) -> Testimony {
    // One that has joined since may still be starting, but has no excuse for its version.
    let is_late = |node: &Node| node.created_at.is_some_and(|time| time > ended);
    let is_unready = |node: &Node| !node.is_ready && !is_late(node);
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
    let objections: Vec<_> = nodes.iter().filter_map(objection).collect();
    match () {
        () if !objections.is_empty() => Testimony::Contradicts(printable(&first_few(&objections))),
        () if nodes.iter().all(|it| is_late(it) && !it.is_ready) => {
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
        () => Testimony::Confirms,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_node_is_excused_only_its_start_and_an_old_build_proves_nothing() {
        let ended = Time::UNIX_EPOCH;
        let node = |version: &str, is_ready, second| Node {
            name: "a".to_owned(),
            pool: None,
            is_cordoned: false,
            version: version.parse().ok(),
            is_ready,
            created_at: Time::from_timestamp(second, 0),
        };
        let (good, target) =
            (node("v1.34.2-build.700", true, 0), "1.34.2-build.700".parse().unwrap());
        let beside = |other| weigh(&[&good, &other], Some(&target), ended, false);
        assert!(matches!(beside(node("v1.34.2", false, 1)), Testimony::Confirms));
        assert!(matches!(beside(node("v1.34.2", false, 0)), Testimony::Contradicts(_)));
        assert!(matches!(beside(node("v1.33.4", true, 1)), Testimony::Contradicts(_)));
        assert!(matches!(beside(node("v1.34.2-build.90", true, 0)), Testimony::AgreesInPart(_)));
    }
}
