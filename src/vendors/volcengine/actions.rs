//! Every action that is asked of Volcengine. All are a POST to one path, so the query names them.

use crate::vendors::transport::{Endpoint, Verb};

macro_rules! vke {
    ($action:literal) => {
        concat!("Action=", $action, "&Version=2022-05-12")
    };
}

pub const CALLER: Endpoint =
    Endpoint::ask("/", &[]).query("Action=GetCallerIdentity&Version=2018-01-01");

pub const CLUSTERS: Endpoint =
    Endpoint::ask("/", &["Filter.Ids", "PageNumber", "PageSize"]).query(vke!("ListClusters"));
pub const POOLS: Endpoint =
    Endpoint::ask("/", &["Filter.ClusterIds", "Filter.Ids", "PageNumber", "PageSize"])
        .query(vke!("ListNodePools"));
pub const NODES: Endpoint =
    Endpoint::ask("/", &["Filter.ClusterIds", "Filter.NodePoolIds", "PageNumber", "PageSize"])
        .query(vke!("ListNodes"));
pub const TASKS: Endpoint = Endpoint::ask(
    "/",
    &["AccountId", "Filter.Ids", "Filter.ClusterIds", "Filter.Types", "PageNumber", "PageSize"],
)
.query(vke!("ListTasks"));
/// The proxy would pass on any request to Kubernetes, a delete included.
pub const FORWARD: Endpoint =
    Endpoint::ask("/", &["ClusterId", "Method=GET", "Path"]).query(vke!("ForwardKubernetesApi"));

// Without `Operation`, both of these only run a precheck.
pub const UPGRADE_CONTROL_PLANE: Endpoint = Endpoint::write(
    Verb::Post,
    "/",
    &["Id", "KubernetesVersion", "ClientToken", "Operation=Upgrade", "IgnorePrecheckWarning"],
)
.query(vke!("UpdateClusterVersion"));
/// Left to itself, the vendor takes ten nodes down at a time.
pub const UPGRADE_NODES: Endpoint = Endpoint::write(
    Verb::Post,
    "/",
    &[
        "ClusterId",
        "KubernetesVersion",
        "ClientToken",
        "NodePools.NodePoolId",
        "NodePools.NodeIds",
        "Operation=Upgrade",
        "IgnorePrecheckWarning",
        "UpgradePolicy.MaxUnavailable=1",
        "UpgradePolicy.MaxFailed=0",
    ],
)
.query(vke!("UpgradeNodePools"));

pub const ALLOWED: &[&Endpoint] =
    &[&CLUSTERS, &POOLS, &NODES, &TASKS, &FORWARD, &UPGRADE_CONTROL_PLANE, &UPGRADE_NODES];
