"""Each of Vultr's recorded errors, as the answer to an upgrade."""

import pytest

from samples.errors import assert_all_picked, assert_outcome, pick
from samples.stub import Stub
from service import Kratchet
from sheets import Sheets

ID = "0a0a0a0a-0b0b-4c0c-8d0d-0e0e0e0e0e0e"
CLUSTER = f"/v2/kubernetes/clusters/{ID}"
# The status and a word pick the sample.
CASES = [
    (500, "version", "vendor_refused"),
    (422, "version", "vendor_refused"),
    (422, "PDB", "vendor_refused"),
    (422, "auto_scaler", "vendor_refused"),
    (400, "request", "vendor_refused"),
    (429, "limit", "vendor_throttled"),
    (500, "Internal", "write_unanswered"),
]


def test_every_recorded_error_has_a_case(sheets: Sheets) -> None:
    assert_all_picked(sheets.sample("vultr", "errors"), CASES)


@pytest.mark.parametrize(("status", "word", "outcome"), CASES)
def test_an_error_is_classed_and_quoted(
    stub: Stub, kratchet: Kratchet, sheets: Sheets, status: int, word: str, outcome: str
) -> None:
    body = pick(sheets.sample("vultr", "errors"), status, word)["body"]
    pool = {"id": "p", "status": "active", "nodes": [{"id": "n", "status": "active"}]}
    cluster = {"id": ID, "version": "v1.33.0+1", "status": "active", "node_pools": [pool]}
    stub.on("GET", "/v2/kubernetes/clusters", {"vke_clusters": [cluster]})
    stub.on("GET", CLUSTER, {"vke_cluster": cluster})
    stub.on("GET", f"{CLUSTER}/available-upgrades", {"available_upgrades": ["v1.34.1+2"]})
    stub.on("POST", f"{CLUSTER}/upgrades", body, status)
    credentials = {"api_key": "stub-api-key"}
    kratchet.add_account(vendor="vultr", base_url=stub.origin, credentials=credentials)
    kratchet.register(ID)

    assert_outcome(kratchet.start(version="1.34"), outcome, (status, None, body["error"]))
    if outcome != "vendor_throttled":
        assert len(stub.sent("POST", f"{CLUSTER}/upgrades")) == 1
