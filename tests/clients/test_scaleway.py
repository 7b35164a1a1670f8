"""Scaleway's Python client against the simulator."""

from base64 import b64decode
from datetime import date
from pathlib import Path
from typing import Any
from uuid import uuid4

import pytest
import requests
import yaml
from scaleway import Client, ScalewayException
from scaleway.k8s.v1 import K8SV1API

from simulator import Simulator, poll

OLD, PATCH, NEXT = "1.33.4", "1.33.10", "1.34.6"


def connect(sim: Simulator, secret_key: str | None = None) -> K8SV1API:
    account = sim.account("scaleway")
    client = Client(
        access_key="SCW" + "X" * 17,
        secret_key=secret_key or account["credentials"]["secret_key"],
        default_region=account["settings"]["region"],
        api_url=account["base_url"],
    )
    return K8SV1API(client)


def create(sim: Simulator, name: str = "shop", **fields: Any) -> str:
    fields = {"version": OLD, "offered": ["1.33.7", PATCH, NEXT]} | fields
    return sim.create(vendor="scaleway", name=name, **fields)["vendor_ref"]


def offers(api: K8SV1API, cluster_id: str) -> list[str]:
    listed = api.list_cluster_available_versions(cluster_id=cluster_id).versions
    return [version.name for version in listed or []]


def node_ids(api: K8SV1API, cluster_id: str) -> set[str]:
    return {node.id for node in api.list_nodes_all(cluster_id=cluster_id)}


@pytest.mark.parametrize(("page_size", "served"), [("up_to_100", 3), ("capped_at_2", 2)])
def test_lists_clusters_in_pages_oldest_first(sim: Simulator, page_size: str, served: int) -> None:
    project = str(uuid4())
    create(sim, "c", switches={"page_size": page_size})
    create(sim, "a", project_id=project)
    create(sim, "b")
    create(sim, "elsewhere", location="nl-ams")
    api = connect(sim)

    assert [cluster.name for cluster in api.list_clusters_all()] == ["c", "a", "b"]
    page = api.list_clusters(page_size=100)
    assert (page.total_count, len(page.clusters)) == (3, served)
    assert [cluster.name for cluster in api.list_clusters_all(project_id=project)] == ["a"]


def test_reads_a_cluster_and_what_is_under_it(sim: Simulator) -> None:
    cluster_id = create(
        sim,
        tags={"env": "prod", "pci": ""},
        auto_upgrade=True,
        maintenance={"day": "monday", "start_hour": 3},
        node_pools=[
            {"name": "web", "pace": {"max_surge": 2, "max_unavailable": 0}},
            {"name": "db"},
        ],
        max_termination_grace_period={"db": "1800s"},
        support_ends={"1.33": {"deprecated": "2098-01-01", "end_of_life": "2098-03-01"}},
    )
    api = connect(sim)

    cluster = api.get_cluster(cluster_id=cluster_id)
    assert (cluster.type_, cluster.tags) == ("kapsule", ["env=prod", "pci"])
    assert cluster.auto_upgrade.enabled
    assert cluster.auto_upgrade.maintenance_window.start_hour == 3
    web, db = api.list_pools_all(cluster_id=cluster_id)
    assert (web.upgrade_policy.max_surge, web.max_termination_grace_period) == (2, None)
    assert (db.upgrade_policy.max_surge, db.max_termination_grace_period) == (0, "1800s")
    nodes = api.list_nodes_all(cluster_id=cluster_id, pool_id=db.id)
    assert [node.pool_id for node in nodes] == [db.id] * 2
    [rule] = api.list_cluster_acl_rules_all(cluster_id=cluster_id)
    assert rule.ip == "0.0.0.0/0"
    assert [version.name for version in api.list_versions().versions] == [NEXT, PATCH]
    assert api.get_version(version_name=PATCH).end_of_life_at.date() == date(2098, 3, 1)


def test_shows_the_allowed_ranges_and_which_pools_autoscale(sim: Simulator) -> None:
    cluster_id = create(
        sim,
        node_pools=[{"name": "web"}, {"name": "db"}],
        autoscaled_pools=["web"],
        allowed_addresses=["192.0.2.0/24"],
    )
    api = connect(sim)

    assert [pool.autoscaling for pool in api.list_pools_all(cluster_id=cluster_id)] == [True, False]
    [rule] = api.list_cluster_acl_rules_all(cluster_id=cluster_id)
    assert rule.ip == "192.0.2.0/24"


@pytest.mark.parametrize(
    ("switches", "expected"),
    [
        ({}, [NEXT, PATCH]),
        ({"offers": "every_patch", "offer_order": "ascending"}, ["1.33.7", PATCH, NEXT]),
        ({"offers": "patch_before_minor"}, [PATCH]),
    ],
)
def test_offers(sim: Simulator, switches: dict[str, str], expected: list[str]) -> None:
    assert offers(connect(sim), create(sim, switches=switches)) == expected


@pytest.mark.parametrize("no_offers", ["empty_list", "absent"])
def test_upgrades_the_control_plane_and_then_a_pool(sim: Simulator, no_offers: str) -> None:
    cluster_id, api = create(sim, switches={"no_offers": no_offers}), connect(sim)
    old_nodes = node_ids(api, cluster_id)

    cluster = api.upgrade_cluster(cluster_id=cluster_id, version=NEXT, upgrade_pools=False)
    assert (cluster.version, cluster.status) == (NEXT, "updating")
    poll(lambda: api.get_cluster(cluster_id=cluster_id).status == "ready")
    [pool] = api.list_pools_all(cluster_id=cluster_id)
    assert (pool.version, pool.status) == (OLD, "ready")

    pool = api.upgrade_pool(pool_id=pool.id, version=NEXT)
    assert (pool.version, pool.status) == (NEXT, "upgrading")
    poll(lambda: api.get_pool(pool_id=pool.id).status == "ready")
    assert len(node_ids(api, cluster_id) & old_nodes) == 1
    assert node_ids(api, cluster_id).isdisjoint(old_nodes)

    assert offers(api, cluster_id) == []
    assert sim.violations() == []


def test_upgrades_everything_in_one_call(sim: Simulator) -> None:
    cluster_id, api = create(sim), connect(sim)
    api.upgrade_cluster(cluster_id=cluster_id, version=NEXT, upgrade_pools=True)
    poll(lambda: api.list_pools_all(cluster_id=cluster_id)[0].status == "ready")
    assert sim.truth("shop")["node_pools"][0]["version"] == NEXT
    assert sim.violations() == []


@pytest.mark.parametrize(
    ("switches", "is_busy", "status", "kind"),
    [
        ({}, False, 400, "invalid_arguments"),
        ({"invalid_version_status": "412"}, False, 412, "precondition_failed"),
        ({}, True, 409, "transient_state"),
        ({"busy_call": "400"}, True, 400, "invalid_arguments"),
    ],
)
def test_a_refused_upgrade(
    sim: Simulator, switches: dict[str, str], is_busy: bool, status: int, kind: str
) -> None:
    sim.pace(None)
    cluster_id, api = create(sim, switches=switches), connect(sim)
    if is_busy:
        sim.call("POST", "/clusters/shop/operations", {"kind": "repair"})
    with pytest.raises(ScalewayException, match=kind) as caught:
        api.upgrade_cluster(cluster_id=cluster_id, version="1.34.9", upgrade_pools=False)
    assert caught.value.status_code == status


def test_a_wrong_key_and_a_wrong_id(sim: Simulator) -> None:
    with pytest.raises(ScalewayException, match="denied_authentication"):
        connect(sim, str(uuid4())).list_clusters()
    with pytest.raises(ScalewayException, match="not_found"):
        connect(sim).get_cluster(cluster_id=str(uuid4()))


def test_the_admin_token_and_the_key_open_the_cluster(sim: Simulator, tmp_path: Path) -> None:
    cluster_id, api = create(sim, kubernetes={}), connect(sim)
    files = (
        api._get_cluster_kube_config(cluster_id=cluster_id, redacted=it) for it in (None, True)
    )
    full, redacted = (yaml.safe_load(b64decode(file.content)) for file in files)
    cluster = redacted["clusters"][0]["cluster"]
    authority = tmp_path / "ca.pem"
    authority.write_bytes(b64decode(cluster["certificate-authority-data"]))

    def nodes(token: str) -> requests.Response:
        url, headers = f"{cluster['server']}/api/v1/nodes", {"Authorization": f"Bearer {token}"}
        return requests.get(url, headers=headers, verify=str(authority), timeout=30)

    assert nodes(full["users"][0]["user"]["token"]).ok
    assert nodes(redacted["users"][0]["user"]["token"]).status_code == 401
    node = nodes(api.client.secret_key).json()["items"][0]
    assert node["metadata"]["labels"] == {"k8s.scaleway.com/pool-name": "main"}
    assert node["status"]["nodeInfo"]["kubeletVersion"] == f"v{OLD}"
