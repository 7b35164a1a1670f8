//! Predicts how the API server would answer the eviction of a pod, from the pod and the
//! PodDisruptionBudgets (PDBs) in its namespace. Only the fields that affect the answer are parsed,
//! because a large cluster has gigabytes of pods.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference};
use kube::core::{Expression, Selector, SelectorExt};
use serde::{Deserialize, de::IgnoredAny};

use crate::checks::ReadError;

/// The API server refuses every eviction while a PDB's `disruptedPods` has more entries than this.
const MAX_DISRUPTED_PODS: usize = 2000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: String,
    #[serde(default)]
    generation: i64,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    annotations: Annotations,
    #[serde(default)]
    owner_references: Vec<OwnerReference>,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
    #[serde(rename = "karpenter.sh/do-not-disrupt")]
    do_not_disrupt: Option<String>,
}

#[derive(Deserialize)]
pub struct Pod {
    metadata: Metadata,
    spec: PodSpec,
    #[serde(default)]
    status: PodStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodSpec {
    node_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    phase: String,
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}

impl Pod {
    /// The field selector for the pod phases in which a PDB applies.
    pub const PROTECTED_PHASES: &str =
        "status.phase!=Pending,status.phase!=Succeeded,status.phase!=Failed";

    pub fn node_name(&self) -> Option<&str> {
        self.spec.node_name.as_deref()
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    /// The workload that an operator would scale or repair, as in `the Deployment web`.
    pub fn workload(&self) -> String {
        let Some(owner) = self.controller().or(self.metadata.owner_references.first()) else {
            return format!("the Pod {}", self.metadata.name);
        };
        // A Deployment names its ReplicaSets after itself and this hash.
        let hash = self.metadata.labels.get("pod-template-hash");
        match hash.and_then(|hash| owner.name.strip_suffix(hash.as_str())?.strip_suffix('-')) {
            Some(name) if owner.kind == "ReplicaSet" => format!("the Deployment {name}"),
            _ => format!("the {} {}", owner.kind, owner.name),
        }
    }

    /// A drain evicts every pod except DaemonSet pods and the mirror pods of static pods. Other API
    /// groups also have a kind named DaemonSet, and their pods are evicted.
    pub fn is_skipped_by_drain(&self) -> bool {
        let is_daemon_set = |owner: &OwnerReference| {
            owner.kind == "DaemonSet" && owner.api_version.starts_with("apps/")
        };
        self.controller().is_some_and(is_daemon_set) || self.metadata.annotations.mirror.is_some()
    }

    /// Whether Karpenter leaves the pod's node alone for as long as the pod runs. The annotation may
    /// also be a duration, which ends by itself.
    pub fn has_do_not_disrupt(&self) -> bool {
        self.metadata.annotations.do_not_disrupt.as_deref() == Some("true") && !self.ignores_pdbs()
    }

    fn controller(&self) -> Option<&OwnerReference> {
        self.metadata.owner_references.iter().find(|owner| owner.controller == Some(true))
    }

    fn ignores_pdbs(&self) -> bool {
        matches!(self.status.phase.as_str(), "Pending" | "Succeeded" | "Failed")
            || self.metadata.deletion_timestamp.is_some()
    }

    fn is_ready(&self) -> bool {
        self.status.conditions.iter().any(|it| it.r#type == "Ready" && it.status == "True")
    }
}

#[derive(Deserialize)]
pub struct PodDisruptionBudget {
    metadata: Metadata,
    #[serde(default)]
    spec: PdbSpec,
    /// A PDB with no status yet allows no eviction.
    #[serde(default)]
    status: PdbStatus,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PdbSpec {
    selector: Option<LabelSelector>,
    unhealthy_pod_eviction_policy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PdbStatus {
    observed_generation: i64,
    disruptions_allowed: i64,
    current_healthy: i64,
    desired_healthy: i64,
    disrupted_pods: BTreeMap<String, IgnoredAny>,
}

/// A parsed PodDisruptionBudget whose selector can match a pod.
pub struct Pdb {
    pub namespace: String,
    name: String,
    selector: Selector,
    /// The labels that its selector requires, each with the values that it accepts.
    pub required_labels: BTreeMap<String, BTreeSet<String>>,
    /// Why it refuses to evict a ready pod, if it does.
    refusal_reason: Option<RefusalReason>,
    allows_evicting_unready_pods: bool,
}

#[derive(Clone, Copy)]
pub enum RefusalReason {
    NoDisruptionsAllowed,
    StaleStatus,
    TooManyDisruptedPods,
}

impl Pdb {
    /// `None` for a PDB that selects no pod: its selector is null, or has an invalid label value,
    /// which old API servers accepted. An empty selector selects the whole namespace.
    pub fn new(stored: PodDisruptionBudget) -> Result<Option<Self>, ReadError> {
        let PodDisruptionBudget { metadata, spec, status } = stored;
        let Metadata { name, namespace, generation, .. } = metadata;
        let Some(selector) = spec.selector.filter(has_valid_values) else {
            return Ok(None);
        };
        let selector = Selector::try_from(selector).map_err(|_| {
            ReadError::Other(format!(
                "The selector of the PodDisruptionBudget {namespace}/{name} cannot be parsed"
            ))
        })?;
        let required = selector.clone().into_iter().filter_map(|expression| match expression {
            Expression::Equal(key, value) => Some((key, BTreeSet::from([value]))),
            Expression::In(key, values) => Some((key, values)),
            _ => None,
        });
        let refusal_reason = if status.observed_generation < generation {
            Some(RefusalReason::StaleStatus)
        } else if status.disrupted_pods.len() > MAX_DISRUPTED_PODS {
            Some(RefusalReason::TooManyDisruptedPods)
        } else {
            (status.disruptions_allowed <= 0).then_some(RefusalReason::NoDisruptionsAllowed)
        };
        let has_enough_healthy_pods =
            status.desired_healthy > 0 && status.current_healthy >= status.desired_healthy;
        Ok(Some(Self {
            namespace,
            name,
            required_labels: required.collect(),
            selector,
            refusal_reason,
            allows_evicting_unready_pods: has_enough_healthy_pods
                || spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow"),
        }))
    }

    pub fn allows_an_eviction(&self) -> bool {
        self.refusal_reason.is_none()
    }

    /// False only where the two selectors certainly have no pod in common.
    pub fn may_overlap(&self, other: &Self) -> bool {
        self.required_labels.iter().all(|(key, values)| {
            other.required_labels.get(key).is_none_or(|others| !values.is_disjoint(others))
        })
    }
}

impl fmt::Display for Pdb {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

fn has_valid_values(selector: &LabelSelector) -> bool {
    const MAX_LABEL_VALUE_LEN: usize = 63;
    let is_inner_only = |c| matches!(c, '-' | '_' | '.');
    let expressions = selector.match_expressions.iter().flatten();
    expressions.flat_map(|it| it.values.iter().flatten()).all(|value| {
        value.len() <= MAX_LABEL_VALUE_LEN
            && value.chars().all(|c| c.is_ascii_alphanumeric() || is_inner_only(c))
            && value.trim_matches(is_inner_only) == value
    })
}

pub enum Refusal<'a> {
    /// Two PDBs select the pod. The API server refuses that, even if each allows an eviction.
    Overlap(&'a Pdb, &'a Pdb),
    By(&'a Pdb, RefusalReason),
}

/// Worded to fit between "the" and a pod or workload, as in "the PodDisruptionBudget a/b allows no
/// eviction of the Deployment web".
impl fmt::Display for Refusal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Overlap(one, other) => {
                write!(f, "PodDisruptionBudgets {one} and {other} overlap, which")?
            }
            Self::By(pdb, RefusalReason::NoDisruptionsAllowed) => {
                write!(f, "PodDisruptionBudget {pdb}")?
            }
            Self::By(pdb, RefusalReason::StaleStatus) => {
                write!(f, "PodDisruptionBudget {pdb} has a status older than its spec, and so")?;
            }
            Self::By(pdb, RefusalReason::TooManyDisruptedPods) => {
                write!(
                    f,
                    "PodDisruptionBudget {pdb} has over {MAX_DISRUPTED_PODS} disruptedPods, and so"
                )?;
            }
        }
        f.write_str(" allows no eviction of")
    }
}

/// A cluster's PDBs, by namespace.
#[derive(Default)]
pub struct Pdbs(pub BTreeMap<String, Vec<Pdb>>);

impl Pdbs {
    pub fn add(&mut self, pdb: Pdb) {
        self.0.entry(pdb.namespace.clone()).or_default().push(pdb);
    }

    /// Why the API server would refuse to evict `pod`, in the order in which it decides.
    pub fn refusal(&self, pod: &Pod) -> Option<Refusal<'_>> {
        if pod.ignores_pdbs() {
            return None;
        }
        let pdbs = self.0.get(&pod.metadata.namespace)?;
        let mut selecting = pdbs.iter().filter(|it| it.selector.matches(&pod.metadata.labels));
        let pdb = selecting.next()?;
        if let Some(other) = selecting.next() {
            return Some(Refusal::Overlap(pdb, other));
        }
        if !pod.is_ready() && pdb.allows_evicting_unready_pods {
            return None;
        }
        Some(Refusal::By(pdb, pdb.refusal_reason?))
    }
}
