"""OVH's Python client against the simulator."""

from typing import Any

import ovh
import pytest

from simulator import Simulator, poll


@pytest.fixture(autouse=True)
def only_the_simulator(sim: Simulator, monkeypatch: pytest.MonkeyPatch) -> None:
    """The client takes an endpoint name and no URL, so its real hosts are replaced."""
    monkeypatch.setattr(ovh.client, "ENDPOINTS", {"sim": f"{sim.origin}/1.0"})
    monkeypatch.setattr(ovh.client, "OAUTH2_TOKEN_URLS", {"sim": f"{sim.origin}/auth/oauth2/token"})
    monkeypatch.setattr(ovh.config, "CONFIG_PATH", [])
    monkeypatch.setenv("OAUTHLIB_INSECURE_TRANSPORT", "1")


def connect(sim: Simulator, method: str, **overrides: str) -> ovh.Client:
    keys = sim.account("ovh")["credentials"] | overrides
    if method == "oauth2":
        keys = {"client_id": keys["application_key"], "client_secret": keys["application_secret"]}
    return ovh.Client("sim", **keys)


def create(sim: Simulator, **fields: Any) -> str:
    """Returns the cluster's path."""
    offered = ["1.28.10-2", "1.29.1-1", "1.29.3-1", "1.30.1-1"]
    cluster = sim.create(vendor="ovh", name="shop", version="1.28.3-1", offered=offered, **fields)
    project = sim.account("ovh")["settings"]["project"]
    return f"/cloud/project/{project}/kube/{cluster['vendor_ref']}"


def nodes(client: ovh.Client, path: str) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    headers: dict[str, str] = {}
    while True:
        page = client.raw_call("GET", f"{path}/node?history=false", headers=headers)
        assert page.ok, page.text
        found += page.json()
        if not (cursor := page.headers.get("X-Pagination-Cursor-Next")):
            return found
        headers = {"X-Pagination-Cursor": cursor}


def wait_for_nodes(client: ovh.Client, path: str, minor: str) -> list[dict[str, Any]]:
    """The cluster's own status and flags report the end too early to be relied on."""
    return poll(
        lambda: nodes(client, path),
        lambda seen: all(node["isUpToDate"] and node["version"] == minor for node in seen),
    )


@pytest.mark.parametrize("method", ["application_key", "oauth2"])
def test_lists_and_upgrades_a_minor(sim: Simulator, method: str) -> None:
    path = create(sim, node_pools=[{"name": "web", "nodes": 3}], clock_offset=3600)
    client = connect(sim, method)

    [project] = client.get("/cloud/project")
    [cluster_id] = client.get(f"/cloud/project/{project}/kube")
    assert path == f"/cloud/project/{project}/kube/{cluster_id}"
    cluster = client.get(path)
    assert (cluster["version"], cluster["nextUpgradeVersions"]) == ("1.28.3-1", ["1.29", "1.30"])
    [pool] = client.get(f"{path}/nodepool")
    assert (pool["name"], pool["currentNodes"]) == ("web", 3)

    assert client.post(f"{path}/update", strategy="NEXT_MINOR") is None
    upgraded = wait_for_nodes(client, path, "1.29")

    assert [node["nodePoolId"] for node in upgraded] == [pool["id"]] * 3
    cluster = client.get(path)
    assert (cluster["status"], cluster["version"]) == ("READY", "1.29.3-1")
    assert "kind: Config" in client.post(f"{path}/kubeconfig")["content"]
    assert not sim.truth("shop")["busy"]
    assert sim.violations() == []


def test_lists_the_ip_restrictions(sim: Simulator) -> None:
    path = create(sim, ip_restrictions=["192.0.2.0/24"])
    assert connect(sim, "application_key").get(f"{path}/ipRestrictions") == ["192.0.2.0/24"]


def test_never_update_refuses_a_minor_and_allows_a_patch(sim: Simulator) -> None:
    path = create(sim, update_policy="NEVER_UPDATE")
    client = connect(sim, "application_key")

    with pytest.raises(ovh.exceptions.ResourceConflictError, match="policy NEVER_UPDATE") as caught:
        client.post(f"{path}/update", strategy="NEXT_MINOR")
    assert caught.value.query_id

    client.post(f"{path}/update", strategy="LATEST_PATCH")
    wait_for_nodes(client, path, "1.28")
    cluster = client.get(path)
    assert (cluster["version"], cluster["isUpToDate"]) == ("1.28.10-2", True)
    assert cluster["updatePolicy"] == "NEVER_UPDATE"
    assert sim.violations() == []


@pytest.mark.parametrize(
    ("method", "key", "error", "message"),
    [
        ("application_key", "application_key", ovh.exceptions.InvalidKey, "key is invalid"),
        ("application_key", "consumer_key", ovh.exceptions.NotCredential, "does not exist"),
        ("application_key", "application_secret", ovh.exceptions.BadParametersError, "signature"),
        ("oauth2", "application_secret", ovh.exceptions.OAuth2FailureError, "invalid_client"),
    ],
)
def test_a_wrong_credential_is_refused(
    sim: Simulator, method: str, key: str, error: type[Exception], message: str
) -> None:
    with pytest.raises(error, match=message):
        connect(sim, method, **{key: "wrong"}).get("/cloud/project")
