"""DigitalOcean's Python client against the simulator."""

from base64 import b64decode
from pathlib import Path
from typing import Any

import pydo
import pytest
import requests
import yaml
from azure.core.exceptions import ClientAuthenticationError, HttpResponseError
from azure.core.rest import HttpRequest

from simulator import Simulator, poll

OLD, PATCH, NEXT = "1.33.1-do.3", "1.33.6-do.0", "1.34.1-do.2"
# The client refuses plain HTTP, and resends after a 429 or a 500, unless each call says otherwise.
ONCE: dict[str, Any] = {"enforce_https": False, "retry_total": 0}


def connect(sim: Simulator, token: str | None = None) -> pydo.Client:
    account = sim.account("digitalocean")
    return pydo.Client(token=token or account["credentials"]["token"], endpoint=account["base_url"])


def create(sim: Simulator, name: str = "shop", **fields: Any) -> str:
    fields = {"version": OLD, "offered": [PATCH, NEXT]} | fields
    return sim.create(vendor="digitalocean", name=name, **fields)["vendor_ref"]


def read(client: pydo.Client, cluster_id: str) -> dict[str, Any]:
    return client.kubernetes.get_cluster(cluster_id, **ONCE)["kubernetes_cluster"]


def offers(client: pydo.Client, cluster_id: str) -> list[str] | None:
    listed = client.kubernetes.get_available_upgrades(cluster_id, **ONCE)
    versions = listed["available_upgrade_versions"]
    return versions and [version["slug"] for version in versions]


def upgrade(client: pydo.Client, cluster_id: str, slug: str) -> Any:
    return client.kubernetes.upgrade_cluster(cluster_id, {"version": slug}, **ONCE)


def droplets(cluster: dict[str, Any]) -> set[str]:
    return {node["droplet_id"] for pool in cluster["node_pools"] for node in pool["nodes"]}


@pytest.mark.parametrize(("no_clusters", "empty"), [("empty_list", []), ("null", None)])
def test_lists_clusters_in_pages(sim: Simulator, no_clusters: str, empty: object) -> None:
    for name in "abc":
        create(sim, name, switches={"no_clusters": no_clusters})
    list_clusters = connect(sim).kubernetes.list_clusters

    first, last, beyond = (list_clusters(per_page=2, page=page, **ONCE) for page in (1, 2, 3))

    clusters = first["kubernetes_clusters"] + last["kubernetes_clusters"]
    assert [cluster["name"] for cluster in clusters] == ["a", "b", "c"]
    assert first["meta"]["total"] == 3
    base_url = sim.account("digitalocean")["base_url"]
    assert first["links"]["pages"]["next"] == f"{base_url}/v2/kubernetes/clusters?page=2&per_page=2"
    assert "next" not in last["links"]["pages"]
    assert beyond["kubernetes_clusters"] == empty


def test_reads_a_cluster_and_what_is_under_it(sim: Simulator) -> None:
    cluster_id = create(
        sim,
        tags={"env": "prod", "pci": ""},
        maintenance=None,
        status_messages=["A node is slow."],
        lint_errors=["A webhook is slow."],
    )
    client = connect(sim)
    api, cluster = client.kubernetes, read(client, cluster_id)

    assert cluster["tags"] == ["env:prod", "pci", "k8s", f"k8s:{cluster_id}"]
    assert cluster["maintenance_policy"] is None
    [pool] = api.list_node_pools(cluster_id, **ONCE)["node_pools"]
    assert [api.get_node_pool(cluster_id, pool["id"], **ONCE)["node_pool"]] == cluster["node_pools"]
    [message] = api.get_status_messages(cluster_id, **ONCE)["messages"]
    assert message["message"] == "A node is slow."
    [diagnostic] = api.get_cluster_lint_results(cluster_id, **ONCE)["diagnostics"]
    assert diagnostic["severity"] == "error"
    assert [it["slug"] for it in api.list_options(**ONCE)["options"]["versions"]] == [NEXT, PATCH]


def test_shows_the_firewall_and_which_pools_autoscale(sim: Simulator) -> None:
    cluster_id = create(
        sim,
        node_pools=[{"name": "web"}, {"name": "db"}],
        autoscaled_pools=["web"],
        allowed_addresses=["192.0.2.0/24"],
    )
    cluster = read(connect(sim), cluster_id)

    assert [pool["auto_scale"] for pool in cluster["node_pools"]] == [True, False]
    firewall = cluster["control_plane_firewall"]
    assert (firewall["enabled"], firewall["allowed_addresses"]) == (True, ["192.0.2.0/24"])


@pytest.mark.parametrize("node_ids", ["replaced", "kept"])
def test_upgrades_to_the_newest_patch_and_then_a_minor(sim: Simulator, node_ids: str) -> None:
    cluster_id, client = create(sim, switches={"node_ids": node_ids}), connect(sim)
    with pytest.raises(HttpResponseError, match="invalid upgrade path"):
        upgrade(client, cluster_id, NEXT)

    for slug in (PATCH, NEXT):
        assert offers(client, cluster_id) == [slug]
        before = read(client, cluster_id)
        assert upgrade(client, cluster_id, slug) is None
        after = poll(
            lambda: read(client, cluster_id), lambda it: it["status"]["state"] == "running"
        )
        assert after["version"] == slug
        assert droplets(after).isdisjoint(droplets(before))

    assert offers(client, cluster_id) is None
    assert sim.violations() == []


def test_switches_change_the_offers_and_what_a_bad_target_gets(sim: Simulator) -> None:
    switches = {
        "offers_before_patch": "with_next_minor",
        "offer_order": "descending",
        "unoffered_version_call": "ignored",
    }
    cluster_id, client = create(sim, switches=switches), connect(sim)
    assert offers(client, cluster_id) == [NEXT, PATCH]
    assert upgrade(client, cluster_id, "1.33.9-do.0") is None
    assert not sim.truth("shop")["busy"]


@pytest.mark.parametrize("status", [422, 409, 412])
def test_a_busy_cluster_refuses_an_upgrade(sim: Simulator, status: int) -> None:
    sim.pace(None)
    cluster_id, client = create(sim, switches={"busy_call": str(status)}), connect(sim)
    upgrade(client, cluster_id, PATCH)
    with pytest.raises(HttpResponseError) as caught:
        upgrade(client, cluster_id, PATCH)
    assert caught.value.status_code == status
    assert sim.violations() == ["repeated_write"]


def test_errors(sim: Simulator) -> None:
    cluster_id = create(sim)
    with pytest.raises(ClientAuthenticationError):
        read(connect(sim, "dop_v1_wrong"), cluster_id)
    # The client returns a 404's body instead of raising.
    assert upgrade(connect(sim), cluster_id, "latest")["message"] == "cluster not found"


def test_created_tokens_open_the_cluster_until_they_expire(sim: Simulator, tmp_path: Path) -> None:
    cluster_id, client = create(sim, kubernetes={}), connect(sim)
    access = client.kubernetes.get_credentials(cluster_id, expiry_seconds=600, **ONCE)
    # The client cannot decode YAML, so this reads the response as a stream.
    request = HttpRequest("GET", f"/v2/kubernetes/clusters/{cluster_id}/kubeconfig")
    kubeconfig = yaml.safe_load(client.send_request(request, stream=True, **ONCE).read())
    authority = tmp_path / "ca.pem"
    authority.write_bytes(b64decode(access["certificate_authority_data"]))

    def nodes(token: str) -> requests.Response:
        url, headers = f"{access['server']}/api/v1/nodes", {"Authorization": f"Bearer {token}"}
        return requests.get(url, headers=headers, verify=str(authority), timeout=30)

    node = nodes(access["token"]).json()["items"][0]
    [pool] = read(client, cluster_id)["node_pools"]
    assert node["status"]["nodeInfo"]["kubeletVersion"] == "v1.33.1"
    assert node["metadata"]["labels"] == {
        "doks.digitalocean.com/node-pool": "main",
        "doks.digitalocean.com/node-pool-id": pool["id"],
        "doks.digitalocean.com/node-id": pool["nodes"][0]["id"],
        "doks.digitalocean.com/version": OLD,
    }
    assert nodes(kubeconfig["users"][0]["user"]["token"]).ok
    assert [it["lifetime_seconds"] for it in sim.truth("shop")["created_tokens"]] == [600, 604800]

    sim.call("POST", "/accounts/digitalocean/expire-tokens")
    assert nodes(access["token"]).status_code == 401
