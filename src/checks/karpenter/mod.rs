//! Karpenter's custom resources, which tell whether its nodes will follow the control plane.

mod budgets;
mod verdict;

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::apps;
use kube::core::params::ListParams;
use serde::{Deserialize, de::DeserializeOwned};

use self::budgets::Budget;
pub(super) use self::verdict::{Lagging, Verdicts};
use super::{ClusterClient, ReadError, client::List, discovery::served_versions, node::Conditions};

const CORE_GROUP: &str = "karpenter.sh";
const AWS_GROUP: &str = "karpenter.k8s.aws";

#[derive(Deserialize)]
struct Resource<Spec, Status> {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolSpec {
    template: Template,
    disruption: Disruption,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: ClaimSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Disruption {
    budgets: Option<Vec<Budget>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSpec {
    node_class_ref: ClassReference,
    termination_grace_period: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClassReference {
    /// The beta API lets this be left out.
    kind: Option<String>,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClassSpec {
    ami_selector_terms: Vec<AmiTerm>,
}

#[derive(Deserialize)]
struct AmiTerm {
    alias: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    conditions: Conditions,
    /// Only a NodeClaim has this.
    node_name: String,
}

impl Status {
    /// The reasons why the resource is not ready, if it is not.
    fn why_not_ready(&self) -> Option<String> {
        let failing = self.conditions.iter().filter(|it| it.status == "False");
        let reasons = failing.map(|it| format!("{}=False, {}", it.r#type, it.reason));
        let is_ready =
            ["Ready", "AMIsReady"].iter().all(|it| self.conditions.status_of(it) != Some("False"));
        (!is_ready).then(|| reasons.collect::<Vec<_>>().join("; "))
    }
}

pub(super) struct NodePool {
    /// `None` if its class is not an EC2NodeClass.
    pub ec2_class: Option<String>,
    budgets: Vec<Budget>,
    why_not_ready: Option<String>,
}

impl NodePool {
    /// Whether a budget stops all drift, at any time.
    pub fn never_allows_drift(&self) -> bool {
        self.budgets.iter().any(Budget::always_stops_drift)
    }
}

pub(super) struct NodeClass {
    pub amis: AmiChoice,
    why_not_ready: Option<String>,
}

/// How an EC2NodeClass chooses its AMIs.
pub(super) enum AmiChoice {
    /// An alias, such as `al2023@latest`. It takes the AMI of the cluster's minor.
    Alias { family: String, release: String },
    /// By id, name, tags or SSM parameter, whatever the cluster's version.
    Fixed,
    /// The beta API takes the newest AMI of its `amiFamily` if it has no terms.
    Default,
}

impl AmiChoice {
    /// Whether new nodes may have as old an OS as the present ones.
    pub fn keeps_image(&self) -> bool {
        match self {
            Self::Alias { release, .. } => release != "latest",
            Self::Fixed => true,
            Self::Default => false,
        }
    }
}

struct NodeClaim {
    is_drifted: bool,
    /// With one, no pod can hold the node for longer than that.
    has_grace_period: bool,
}

impl ClusterClient {
    /// Visits nothing if the cluster does not serve `group`.
    async fn for_each_custom<Spec: DeserializeOwned + Default>(
        &self,
        group: &str,
        resource: &str,
        visit: impl FnMut(Resource<Spec, Status>),
    ) -> Result<(), ReadError> {
        match served_versions(self, group).await?.first() {
            Some(version) => {
                self.for_each(List::at(format!("/apis/{group}/{version}/{resource}")), visit).await
            }
            None => Ok(()),
        }
    }

    pub(super) async fn node_pools(&self) -> Result<BTreeMap<String, NodePool>, ReadError> {
        let mut pools = BTreeMap::new();
        let add = |Resource { metadata, spec, status }: Resource<PoolSpec, Status>| {
            let ClassReference { kind, name } = spec.template.spec.node_class_ref;
            let pool = NodePool {
                ec2_class: kind.is_none_or(|it| it == "EC2NodeClass").then_some(name),
                budgets: spec.disruption.budgets.unwrap_or_else(|| vec![Budget::default()]),
                why_not_ready: status.why_not_ready(),
            };
            pools.insert(metadata.name, pool);
        };
        self.for_each_custom(CORE_GROUP, "nodepools", add).await?;
        Ok(pools)
    }

    pub(super) async fn ec2_node_classes(&self) -> Result<BTreeMap<String, NodeClass>, ReadError> {
        let mut classes = BTreeMap::new();
        let add = |Resource { metadata, spec, status }: Resource<ClassSpec, Status>| {
            let terms = spec.ami_selector_terms;
            let amis = match terms.iter().find_map(|it| it.alias.as_ref()?.split_once('@')) {
                Some((family, release)) => {
                    AmiChoice::Alias { family: family.into(), release: release.into() }
                }
                None if terms.is_empty() => AmiChoice::Default,
                None => AmiChoice::Fixed,
            };
            classes
                .insert(metadata.name, NodeClass { amis, why_not_ready: status.why_not_ready() });
        };
        self.for_each_custom(AWS_GROUP, "ec2nodeclasses", add).await?;
        Ok(classes)
    }

    /// By the name of each claim's Node.
    async fn node_claims(&self) -> Result<HashMap<String, NodeClaim>, ReadError> {
        let mut claims = HashMap::new();
        let add = |Resource { spec, status, .. }: Resource<ClaimSpec, Status>| {
            let is_drifted = status.conditions.status_of("Drifted") == Some("True");
            let has_grace_period = spec.termination_grace_period.is_some();
            claims.insert(status.node_name, NodeClaim { is_drifted, has_grace_period });
        };
        self.for_each_custom(CORE_GROUP, "nodeclaims", add).await?;
        Ok(claims)
    }

    /// False too if there is no such Deployment, because a vendor may run Karpenter outside the cluster.
    async fn is_karpenter_down(&self) -> Result<bool, ReadError> {
        const NAME: (&str, &str) = ("app.kubernetes.io/name", "karpenter");
        let params = ListParams::default().labels(&format!("{}={}", NAME.0, NAME.1));
        let mut ready_replicas = None;
        let add = |it: apps::v1::Deployment| {
            if it
                .metadata
                .labels
                .is_some_and(|labels| labels.get(NAME.0).is_some_and(|it| it == NAME.1))
            {
                *ready_replicas.get_or_insert(0) +=
                    it.status.and_then(|it| it.ready_replicas).unwrap_or(0);
            }
        };
        self.for_each(List::of::<apps::v1::Deployment>(None).with(params), add).await?;
        Ok(ready_replicas == Some(0))
    }
}
