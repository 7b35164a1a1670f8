"""Volcengine's own SDK against the simulator."""

import base64
import json
import uuid
from typing import Any

import pytest
import volcenginesdkvke as vke
from volcenginesdkcore import ApiClient, Configuration
from volcenginesdkcore.rest import ApiException
from volcenginesdkcore.universal import UniversalApi, UniversalInfo
from volcenginesdksts import GetCallerIdentityRequest, STSApi

from simulator import Simulator, poll

OLD = "v1.30.4-vke.7"
NEW = "v1.32.9-vke.4"


def connect(sim: Simulator, secret: str | None = None, token: str = "") -> ApiClient:
    account = sim.account("volcengine")
    configuration = Configuration()
    configuration.ak = account["credentials"]["access_key_id"]
    configuration.sk = secret or account["credentials"]["secret_access_key"]
    configuration.session_token = token
    configuration.region = account["settings"]["region"]
    configuration.host = account["base_url"]
    configuration.auto_retry = False
    return ApiClient(configuration)


@pytest.fixture
def cluster_id(sim: Simulator) -> str:
    return sim.create(
        vendor="volcengine",
        name="shop",
        version=OLD,
        offered=["v1.32.7-vke.1", NEW],
        node_pools=[{"name": "apps", "nodes": 3}],
    )["vendor_ref"]


def finished_task(client: ApiClient, task_id: str) -> dict[str, Any]:
    account_id = STSApi(client).get_caller_identity(GetCallerIdentityRequest()).account_id
    # The SDK has no generated method for this action.
    action = UniversalInfo("POST", "vke", "2022-05-12", "ListTasks", "application/json")
    body = {"AccountId": account_id, "Filter": {"Ids": [task_id]}}
    (task,) = poll(
        lambda: UniversalApi(client).do_call(action, body)["Items"],
        lambda tasks: any(task["EndTime"] for task in tasks),
    )
    return task


def all_nodes(api: vke.VKEApi, cluster_id: str) -> list[vke.ItemForListNodesOutput]:
    wanted = vke.FilterForListNodesInput(cluster_ids=[cluster_id])
    nodes, number = [], 1
    while items := api.list_nodes(vke.ListNodesRequest(filter=wanted, page_number=number)).items:
        nodes, number = nodes + items, number + 1
    return nodes


def kubelet_versions(api: vke.VKEApi, cluster_id: str) -> dict[str, str]:
    answer = api.forward_kubernetes_api(
        vke.ForwardKubernetesApiRequest(cluster_id=cluster_id, method="GET", path="/api/v1/nodes")
    )
    nodes = json.loads(base64.b64decode(answer.body))["items"]
    return {n["metadata"]["name"]: n["status"]["nodeInfo"]["kubeletVersion"] for n in nodes}


def test_upgrades_the_control_plane_and_then_the_nodes(sim: Simulator, cluster_id: str) -> None:
    client = connect(sim)
    api = vke.VKEApi(client)
    (cluster,) = api.list_clusters(vke.ListClustersRequest()).items
    assert (cluster.id, cluster.name, cluster.kubernetes_version) == (cluster_id, "shop", OLD)
    assert (cluster.status.phase, cluster.node_statistics.running_count) == ("Running", 3)

    started = api.update_cluster_version(
        vke.UpdateClusterVersionRequest(
            id=cluster_id,
            kubernetes_version="1.32",
            operation="Upgrade",
            client_token=str(uuid.uuid4()),
        )
    )
    task = finished_task(client, started.task_id)
    assert (task["Type"], task["Status"]["Phase"]) == ("UpgradeControlPlane", "Succeeded")
    assert api.list_clusters(vke.ListClustersRequest()).items[0].kubernetes_version == NEW
    assert set(kubelet_versions(api, cluster_id).values()) == {"v1.30.4"}

    (pool,) = api.list_node_pools(vke.ListNodePoolsRequest()).items
    assert (pool.name, pool.kubernetes_config.runtime.version) == ("apps", "1.6.38")
    nodes = all_nodes(api, cluster_id)
    named = vke.NodePoolForUpgradeNodePoolsInput(
        node_pool_id=pool.id, node_ids=[node.id for node in nodes]
    )
    started = api.upgrade_node_pools(
        vke.UpgradeNodePoolsRequest(
            cluster_id=cluster_id,
            kubernetes_version=NEW,
            operation="Upgrade",
            node_pools=[named],
            upgrade_policy=vke.UpgradePolicyForUpgradeNodePoolsInput(max_unavailable=1),
            client_token=str(uuid.uuid4()),
        )
    )
    task = finished_task(client, started.task_id)
    assert (task["Type"], task["Status"]["Phase"]) == ("UpgradeDataPlane", "Succeeded")
    assert kubelet_versions(api, cluster_id) == {node.metadata_name: "v1.32.9" for node in nodes}
    assert sim.truth("shop")["node_pools"][0]["version"] == NEW
    assert sim.violations() == []


def test_a_stopped_cluster_is_refused(sim: Simulator, cluster_id: str) -> None:
    sim.call("PATCH", "/clusters/shop", {"status": "Stopped"})
    request = vke.UpdateClusterVersionRequest(
        id=cluster_id, kubernetes_version="1.32", operation="Upgrade"
    )
    with pytest.raises(ApiException, match="OperationDenied.ClusterStatus") as refusal:
        vke.VKEApi(connect(sim)).update_cluster_version(request)
    assert refusal.value.status == 400
    assert sim.violations() == []


def test_a_temporary_key_works_until_it_expires(sim: Simulator, cluster_id: str) -> None:
    secret = sim.account("volcengine")["credentials"]["secret_access_key"]
    api = vke.VKEApi(connect(sim, token=f"session-{secret}"))
    assert api.list_clusters(vke.ListClustersRequest()).items[0].id == cluster_id
    sim.call("POST", "/accounts/volcengine/expire-tokens")
    with pytest.raises(ApiException, match="InvalidSecretToken"):
        api.list_clusters(vke.ListClustersRequest())


def test_a_wrong_secret_is_refused(sim: Simulator) -> None:
    with pytest.raises(ApiException, match="SignatureDoesNotMatch") as refusal:
        vke.VKEApi(connect(sim, secret="wrong")).list_clusters(vke.ListClustersRequest())
    assert refusal.value.status == 401
