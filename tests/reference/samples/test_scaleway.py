"""A recorded Scaleway upgrade, and the errors of its gateway."""

from dataclasses import dataclass

import pytest

from samples.errors import assert_all_picked, assert_outcome, pick
from samples.stub import Stub
from service import Json, Kratchet, outline
from sheets import Sheets

REGION = "/k8s/v1/regions/fr-par"
CASES = [
    (404, "not_found", "vendor_refused"),
    (409, "transient_state", "vendor_busy"),
    (403, "permissions_denied", "vendor_refused"),
    (401, "denied_authentication", "credentials_rejected"),
    (400, "invalid_arguments", "vendor_refused"),
    (429, "None", "vendor_throttled"),
]


@dataclass
class Kapsule:
    stub: Stub
    cluster: Json
    pool: Json
    # The old node and the new one, as they are listed once the pool reads ready again.
    nodes: list[Json]

    @property
    def path(self) -> str:
        return f"{REGION}/clusters/{self.cluster['id']}"

    @property
    def pool_path(self) -> str:
        return f"{REGION}/pools/{self.pool['id']}"

    def show_pool(self, pool: Json, nodes: list[Json]) -> None:
        self.stub.on("GET", self.pool_path, pool)
        self.stub.on("GET", f"{self.path}/nodes", {"total_count": len(nodes), "nodes": nodes})
        self.stub.on("GET", f"{self.path}/pools", {"total_count": 1, "pools": [pool]})


@pytest.fixture
def kapsule(stub: Stub, kratchet: Kratchet, sheets: Sheets) -> Kapsule:
    cluster, versions = (sheets.sample("scaleway", it) for it in ("cluster-before", "versions"))
    [pool] = sheets.sample("scaleway", "pools-upgrading")["pools"]
    it = Kapsule(stub, cluster, pool, sheets.sample("scaleway", "nodes-after")["nodes"])
    before = pool | {"status": "ready", "version": cluster["version"]}
    it.show_pool(before, [it.nodes[0] | {"status": "ready"}])
    stub.on("GET", f"{REGION}/clusters", {"total_count": 1, "clusters": [cluster]})
    stub.on("GET", f"{REGION}/versions", versions)
    stub.on("GET", it.path, cluster)
    stub.on("GET", f"{it.path}/available-versions", {"versions": versions["versions"][:1]})
    kratchet.add_account(
        vendor="scaleway",
        base_url=stub.origin,
        settings={"region": "fr-par"},
        credentials={"secret_key": "stub"},
    )
    kratchet.register(cluster["id"])
    return it


@pytest.mark.usefixtures("kapsule")
def test_a_cluster_is_understood_and_has_the_vendors_support_date(kratchet: Kratchet) -> None:
    shop = kratchet.call("GET", "/clusters/shop")
    assert "not_understood" not in shop
    assert (shop["support"]["ends"], shop["support"]["source"]) == ("2026-11-29", "vendor")
    steps = [("control_plane", None, "1.35.3"), ("node_pool", "main", "1.35.3")]
    assert outline(kratchet.plan(version="1.35")) == steps


def test_the_recorded_upgrade_succeeds_only_once_the_old_node_is_gone(
    kapsule: Kapsule, stub: Stub, kratchet: Kratchet, sheets: Sheets
) -> None:
    updating = sheets.sample("scaleway", "cluster-upgrade-reply")
    upgrading = sheets.sample("scaleway", "pool-upgrade-reply")
    path, old = kapsule.path, [kapsule.nodes[0] | {"status": "ready"}]
    stub.on("POST", f"{path}/upgrade", updating, effect=lambda: stub.on("GET", path, updating))
    stub.on(
        "POST",
        f"{kapsule.pool_path}/upgrade",
        upgrading,
        effect=lambda: kapsule.show_pool(upgrading, old),
    )
    upgrade = kratchet.start(version="1.35")
    upgrade.until(lambda it: it["steps"][0]["state"] == "running")
    stub.wait_until_judged(path)
    assert upgrade.now()["steps"][0]["state"] == "running"

    stub.on("GET", path, updating | {"status": "ready"})
    upgrade.until(lambda _: stub.sent("GET", kapsule.pool_path))
    for status in ("scaling", "ready"):
        kapsule.show_pool(upgrading | {"status": status}, kapsule.nodes)
        stub.wait_until_judged(kapsule.pool_path)
        assert upgrade.now()["steps"][1]["state"] == "running"
    kapsule.show_pool(upgrading | {"status": "ready"}, kapsule.nodes[1:])
    upgrade.ends("succeeded")


def test_every_recorded_error_has_a_case(sheets: Sheets) -> None:
    assert_all_picked(sheets.sample("scaleway", "errors"), CASES)


@pytest.mark.parametrize(("status", "word", "outcome"), CASES)
def test_an_error_is_classed_and_quoted(
    kapsule: Kapsule, kratchet: Kratchet, sheets: Sheets, status: int, word: str, outcome: str
) -> None:
    body = pick(sheets.sample("scaleway", "errors"), status, word)["body"]
    kapsule.stub.on("POST", f"{kapsule.path}/upgrade", body, status)
    said = body or {"type": None, "message": "HTTP 429"}
    helps = [it["help_message"] for it in said.get("details", []) if "help_message" in it]
    words = (status, said["type"], ": ".join([said["message"], *helps]))
    assert_outcome(kratchet.start(version="1.35"), outcome, words)
