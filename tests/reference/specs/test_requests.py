"""What the adapters send in real upgrades agrees with their vendors' specs."""

from specs.checker import Checker
from specs.exceptions import EXCUSES
from specs.traffic import Traffic

KINDS = {
    "aks": {"cluster", "control_plane", "node_pool", "node_image", "restore_pace"},
    "eks": {"control_plane", "node_pool", "node_image", "addon", "pace", "restore_pace"},
    "gke": {"control_plane", "node_pool", "node_image", "pace", "restore_pace"},
    "ovh": {"cluster"},
    "volcengine": {"control_plane", "node_pool"},
    "vultr": {"cluster"},
}
# Every call on each adapter's allow-list, by its name in the spec.
OPERATIONS = {
    "aks": """
        ManagedClusters_List ManagedClusters_Get ManagedClusters_CreateOrUpdate
        ManagedClusters_GetUpgradeProfile ManagedClusters_ListKubernetesVersions AgentPools_Get
        AgentPools_CreateOrUpdate AgentPools_GetUpgradeProfile AgentPools_UpgradeNodeImageVersion
        AgentPools_AbortLatestOperation
    """,
    "eks": """
        ListClusters DescribeCluster ListNodegroups DescribeNodegroup ListAddons DescribeAddon
        ListFargateProfiles ListUpdates DescribeUpdate DescribeClusterVersions
        DescribeAddonVersions ListInsights DescribeInsight DescribeInsightsRefresh
        StartInsightsRefresh UpdateClusterVersion UpdateNodegroupVersion UpdateAddon
    """,
    "gke": """
        clusters.list clusters.get clusters.update locations.getServerConfig nodePools.update
        operations.list operations.get clusters.fetchClusterUpgradeInfo nodePools.rollback
        operations.cancel
    """,
    "ovh": "GET:kube GET:{kubeId} GET:nodepool GET:node POST:update",
    "volcengine": """
        ListClusters ListNodePools ListNodes ListTasks ForwardKubernetesApi UpdateClusterVersion
        UpgradeNodePools
    """,
    "vultr": """
        list-kubernetes-clusters get-kubernetes-clusters get-kubernetes-available-upgrades
        start-kubernetes-cluster-upgrade
    """,
}


def test_every_request_agrees_with_the_spec(vendor: str, spec: Checker, traffic: Traffic) -> None:
    unexcused = {
        f"{request['method']} {request['path']}: {problem}"
        for request in traffic.requests
        for problem in spec.problems(request)
        if not any(excuse.covers(request, problem) for excuse in EXCUSES[vendor])
    }
    assert sorted(unexcused) == []


def test_every_exception_is_still_needed(vendor: str, spec: Checker, traffic: Traffic) -> None:
    found = [(each, problem) for each in traffic.requests for problem in spec.problems(each)]
    assert [it for it in EXCUSES[vendor] if not any(it.covers(*each) for each in found)] == []


def test_the_scene_takes_every_step_and_call(vendor: str, spec: Checker, traffic: Traffic) -> None:
    assert traffic.kinds == KINDS[vendor]
    called = {it.name for it in map(spec.operation, traffic.requests) if it}
    assert called == set(OPERATIONS[vendor].split())
