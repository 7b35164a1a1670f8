"""DigitalOcean's samples, which follow its API description, and its recorded errors."""

import pytest

from samples.errors import assert_all_picked, assert_outcome, pick
from samples.stub import Stub
from service import Json, Kratchet, codes, outline
from sheets import Sheets

CLUSTERS = "/v2/kubernetes/clusters"
CASES = [
    (422, "path", "vendor_refused"),
    (404, "cluster", "vendor_refused"),
    (401, "authenticate", "credentials_rejected"),
    (429, "limit", "vendor_throttled"),
]


def register(stub: Stub, kratchet: Kratchet, sheets: Sheets) -> tuple[str, Json]:
    """Returns the cluster's path, and its record."""
    cluster = sheets.sample("digitalocean", "cluster")
    path = f"{CLUSTERS}/{cluster['kubernetes_cluster']['id']}"
    catalogue = [{"slug": "1.34.1-do.2"}, {"slug": "1.33.6-do.0"}]
    stub.on("GET", CLUSTERS, sheets.sample("digitalocean", "clusters-page"))
    stub.on("GET", path, cluster)
    stub.on("GET", f"{path}/upgrades", sheets.sample("digitalocean", "upgrades"))
    stub.on("GET", "/v2/kubernetes/options", {"options": {"versions": catalogue}})
    kratchet.add_account(vendor="digitalocean", base_url=stub.origin, credentials={"token": "stub"})
    return path, kratchet.register(cluster["kubernetes_cluster"]["id"])


def test_a_cluster_is_understood_and_planned(
    stub: Stub, kratchet: Kratchet, sheets: Sheets
) -> None:
    _, shop = register(stub, kratchet, sheets)
    assert shop["observed"]["status"] == "ready"
    assert "not_understood" not in shop
    assert shop["maintenance"]["windows"][0]["next_start"]
    plan = kratchet.plan(version="1.34")
    assert outline(plan) == [("cluster", None, "1.33.6-do.0"), ("cluster", None, "1.34.1-do.2")]
    assert {"patch_first", "blocked_drain"} <= set(codes(plan["warnings"]))


def test_pages_are_counted_and_their_links_are_not_followed(
    stub: Stub, kratchet: Kratchet, sheets: Sheets
) -> None:
    register(stub, kratchet, sheets)
    kratchet.discover()
    pages = [it.target.partition("?")[2] for it in stub.sent("GET", CLUSTERS)]
    assert pages[-2:] == ["page=1&per_page=200", "page=2&per_page=200"]


def test_the_target_version_with_an_old_node_is_not_a_success(
    stub: Stub, kratchet: Kratchet, sheets: Sheets
) -> None:
    path, _ = register(stub, kratchet, sheets)
    during = sheets.sample("digitalocean", "cluster-upgrading")
    stub.on("POST", f"{path}/upgrade", None, 202, effect=lambda: stub.on("GET", path, during))
    upgrade = kratchet.start(version="latest-patch")
    progress = upgrade.until(lambda it: it["steps"][0]["progress"])["steps"][0]["progress"]
    assert progress.startswith("0 of 1 nodes replaced")

    during["kubernetes_cluster"]["status"]["state"] = "running"
    stub.on("GET", path, during)
    stub.wait_until_judged(path)
    assert not upgrade.now()["done"]
    del during["kubernetes_cluster"]["node_pools"][0]["nodes"][0]
    stub.on("GET", path, during)
    upgrade.ends("succeeded")
    assert [it.json() for it in stub.sent("POST", f"{path}/upgrade")] == [
        {"version": "1.33.6-do.0"}
    ]


def test_every_recorded_error_has_a_case(sheets: Sheets) -> None:
    assert_all_picked(sheets.sample("digitalocean", "errors"), CASES)


@pytest.mark.parametrize(("status", "word", "outcome"), CASES)
def test_an_error_is_classed_and_quoted(
    stub: Stub, kratchet: Kratchet, sheets: Sheets, status: int, word: str, outcome: str
) -> None:
    error = pick(sheets.sample("digitalocean", "errors"), status, word)
    path, _ = register(stub, kratchet, sheets)
    stub.on("POST", f"{path}/upgrade", error["body"], status, error.get("headers"))
    words = (status, error["body"]["id"], error["body"]["message"])
    assert_outcome(kratchet.start(version="latest-patch"), outcome, words)
