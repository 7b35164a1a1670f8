"""Vultr's Node client against the simulator, through vultr.js. Needs `npm ci` in this folder."""

import json
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pytest

from simulator import Simulator, poll

SCRIPT = Path(__file__).with_name("vultr.js")
OLD, NEXT = "v1.32.4+1", "v1.33.0+3"


class VultrError(Exception):
    pass


@dataclass
class Client:
    origin: str
    api_key: str
    cluster_id: str

    def call(self, method: str, **parameters: str) -> Any:
        request = {
            "origin": self.origin,
            "apiKey": self.api_key,
            "method": method,
            "parameters": {"vke-id": self.cluster_id, **parameters},
        }
        node = subprocess.run(
            ["node", SCRIPT], input=json.dumps(request), capture_output=True, text=True, timeout=60
        )
        assert node.returncode == 0, node.stderr
        outcome = json.loads(node.stdout)
        if "error" in outcome:
            raise VultrError(outcome["error"])
        return outcome["value"]


@pytest.fixture
def client(sim: Simulator) -> Client:
    cluster = sim.create(vendor="vultr", name="shop", version=OLD, offered=[OLD, NEXT])
    return Client(sim.origin, sim.account("vultr")["credentials"]["api_key"], cluster["vendor_ref"])


def node_ids(cluster: dict[str, Any]) -> set[str]:
    return {node["id"] for pool in cluster["node_pools"] for node in pool["nodes"]}


def test_lists_and_upgrades(sim: Simulator, client: Client) -> None:
    [before] = client.call("listKubernetesClusters")["vke_clusters"]
    assert (before["id"], before["label"], before["version"]) == (client.cluster_id, "shop", OLD)
    assert client.call("getKubernetesAvailableUpgrades") == {"available_upgrades": [NEXT]}

    assert client.call("upgrades", upgrade_version=NEXT) is None
    after = poll(
        lambda: client.call("getKubernetesCluster")["vke_cluster"],
        lambda seen: node_ids(seen).isdisjoint(node_ids(before)),
    )

    assert (after["version"], after["status"], len(node_ids(after))) == (NEXT, "active", 2)
    [pool] = client.call("listNodePools")["node_pools"]
    assert pool["id"] == before["node_pools"][0]["id"]
    assert not sim.truth("shop")["busy"]
    assert sim.violations() == []


def test_a_disruption_budget_refuses_the_upgrade(sim: Simulator, client: Client) -> None:
    sim.call("PATCH", "/clusters/shop", {"blocking_pdb": "default/db"})
    with pytest.raises(VultrError, match="Cannot upgrade vke cluster at this time.*default/db"):
        client.call("upgrades", upgrade_version=NEXT)
    assert sim.truth("shop")["version"] == OLD
    assert sim.violations() == []


def test_a_wrong_key_is_refused(client: Client) -> None:
    with pytest.raises(VultrError, match="Unauthorized: Invalid API token"):
        replace(client, api_key="wrong").call("listKubernetesClusters")
