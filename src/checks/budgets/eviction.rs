//! How the API server answers the eviction of one pod, worked out from what it stores. Only the
//! fields that the answer rests on are parsed, since a large cluster has gigabytes of pods.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference};
use kube::core::{Expression, Selector, SelectorExt};
use serde::{Deserialize, de::IgnoredAny};

use crate::checks::Unseen;

/// The API server refuses every eviction while a budget's `disruptedPods` has more than this.
const MOST_DISRUPTED_PODS: usize = 2000;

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
    /// The field selector for the phases in which a budget applies.
    pub const PROTECTED_PHASES: &str =
        "status.phase!=Pending,status.phase!=Succeeded,status.phase!=Failed";

    pub fn node_name(&self) -> Option<&str> {
        self.spec.node_name.as_deref()
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    /// What a person would scale or repair, as in `the Deployment web`.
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

    /// A drain asks to evict every pod but those of DaemonSets and the mirrors of static pods.
    /// Other API groups have a kind named DaemonSet too, and their pods are evicted.
    pub fn is_left_by_a_drain(&self) -> bool {
        let is_daemon_set = |owner: &OwnerReference| {
            owner.kind == "DaemonSet" && owner.api_version.starts_with("apps/")
        };
        self.controller().is_some_and(is_daemon_set) || self.metadata.annotations.mirror.is_some()
    }

    fn controller(&self) -> Option<&OwnerReference> {
        self.metadata.owner_references.iter().find(|owner| owner.controller == Some(true))
    }

    fn ignores_budgets(&self) -> bool {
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
    spec: BudgetSpec,
    /// Without one, the controller has allowed no eviction yet.
    #[serde(default)]
    status: BudgetStatus,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BudgetSpec {
    selector: Option<LabelSelector>,
    unhealthy_pod_eviction_policy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetStatus {
    observed_generation: i64,
    disruptions_allowed: i64,
    current_healthy: i64,
    desired_healthy: i64,
    disrupted_pods: BTreeMap<String, IgnoredAny>,
}

/// A PodDisruptionBudget that can select a pod.
pub struct Budget {
    pub namespace: String,
    name: String,
    selector: Selector,
    /// The labels that each of its pods has, with the values that they may have.
    pub required_labels: BTreeMap<String, BTreeSet<String>>,
    /// Why it refuses to evict a ready pod, if it does.
    objection: Option<Objection>,
    releases_unready_pods: bool,
}

#[derive(Clone, Copy)]
pub enum Objection {
    NoDisruptionsAllowed,
    StaleStatus,
    TooManyDisruptedPods,
}

impl Budget {
    /// `None` for one that selects no pod: its selector is null, or has a value that is not valid
    /// in a label, which old API servers accepted. An empty selector selects the whole namespace.
    pub fn new(stored: PodDisruptionBudget) -> Result<Option<Self>, Unseen> {
        let PodDisruptionBudget { metadata, spec, status } = stored;
        let Metadata { name, namespace, generation, .. } = metadata;
        let Some(selector) = spec.selector.filter(has_valid_values) else {
            return Ok(None);
        };
        let selector = Selector::try_from(selector).map_err(|_| {
            Unseen::Because(format!(
                "The selector of the budget {namespace}/{name} is not understood"
            ))
        })?;
        let required = selector.clone().into_iter().filter_map(|expression| match expression {
            Expression::Equal(key, value) => Some((key, BTreeSet::from([value]))),
            Expression::In(key, values) => Some((key, values)),
            _ => None,
        });
        let objection = if status.observed_generation < generation {
            Some(Objection::StaleStatus)
        } else if status.disrupted_pods.len() > MOST_DISRUPTED_PODS {
            Some(Objection::TooManyDisruptedPods)
        } else {
            (status.disruptions_allowed <= 0).then_some(Objection::NoDisruptionsAllowed)
        };
        let has_enough_healthy_pods =
            status.desired_healthy > 0 && status.current_healthy >= status.desired_healthy;
        Ok(Some(Self {
            namespace,
            name,
            required_labels: required.collect(),
            selector,
            objection,
            releases_unready_pods: has_enough_healthy_pods
                || spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow"),
        }))
    }

    pub fn allows_an_eviction(&self) -> bool {
        self.objection.is_none()
    }

    /// False only where the two selectors certainly have no pod in common.
    pub fn may_overlap(&self, other: &Self) -> bool {
        self.required_labels.iter().all(|(key, values)| {
            other.required_labels.get(key).is_none_or(|others| !values.is_disjoint(others))
        })
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

fn has_valid_values(selector: &LabelSelector) -> bool {
    const LONGEST: usize = 63;
    let is_inner_only = |c| matches!(c, '-' | '_' | '.');
    let expressions = selector.match_expressions.iter().flatten();
    expressions.flat_map(|it| it.values.iter().flatten()).all(|value| {
        value.len() <= LONGEST
            && value.chars().all(|c| c.is_ascii_alphanumeric() || is_inner_only(c))
            && value.trim_matches(is_inner_only) == value
    })
}

pub enum Refusal<'a> {
    /// Whatever each of them allows.
    Overlap(&'a Budget, &'a Budget),
    By(&'a Budget, Objection),
}

/// Reads as a sentence between "the" and the pod.
impl fmt::Display for Refusal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Overlap(one, other) => write!(f, "budgets {one} and {other} overlap, which")?,
            Self::By(budget, Objection::NoDisruptionsAllowed) => write!(f, "budget {budget}")?,
            Self::By(budget, Objection::StaleStatus) => {
                write!(f, "budget {budget} has a status older than its spec, and so")?;
            }
            Self::By(budget, Objection::TooManyDisruptedPods) => {
                write!(f, "budget {budget} has over {MOST_DISRUPTED_PODS} disruptedPods, and so")?;
            }
        }
        f.write_str(" allows no eviction of")
    }
}

/// A cluster's budgets, by namespace.
#[derive(Default)]
pub struct Budgets(pub BTreeMap<String, Vec<Budget>>);

impl Budgets {
    pub fn add(&mut self, budget: Budget) {
        self.0.entry(budget.namespace.clone()).or_default().push(budget);
    }

    /// Why the API server would refuse to evict `pod`, in the order in which it decides.
    pub fn refusal(&self, pod: &Pod) -> Option<Refusal<'_>> {
        if pod.ignores_budgets() {
            return None;
        }
        let budgets = self.0.get(&pod.metadata.namespace)?;
        let mut selecting = budgets.iter().filter(|it| it.selector.matches(&pod.metadata.labels));
        let budget = selecting.next()?;
        if let Some(other) = selecting.next() {
            return Some(Refusal::Overlap(budget, other));
        }
        if !pod.is_ready() && budget.releases_unready_pods {
            return None;
        }
        Some(Refusal::By(budget, budget.objection?))
    }
}
