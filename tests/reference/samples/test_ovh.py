"""OVH's recorded errors, and request signatures checked against its client's test vectors."""

import hashlib
import time

import pytest

from samples.errors import assert_all_picked, assert_outcome, pick
from samples.stub import Stub
from service import Json, Kratchet
from sheets import Sheets

PROJECT, ID = "ab" * 16, "0a0a0a0a-0b0b-4c0c-8d0d-0e0e0e0e0e0e"
CLUSTERS = f"/1.0/cloud/project/{PROJECT}/kube"
CLUSTER = f"{CLUSTERS}/{ID}"
KEYS = {
    "application_key": "stub-application",
    "application_secret": "stub-application-secret",
    "consumer_key": "stub-consumer",
}
# The status and a word pick the sample.
CASES = [
    (409, "NEVER_UPDATE", "vendor_refused"),
    (403, "Forbidden", "vendor_refused"),
    (400, "INVALID_SIGNATURE", "credentials_rejected"),
    (400, "QUERY_TIME_OUT", "credentials_rejected"),
]


def signature(keys: Json, method: str, url: str, body: str, timestamp: int | str) -> str:
    parts = [keys["application_secret"], keys["consumer_key"], method, url, body, str(timestamp)]
    return "$1$" + hashlib.sha1("+".join(parts).encode()).hexdigest()


def register(stub: Stub, kratchet: Kratchet, clock: int) -> None:
    cluster = {
        "id": ID,
        "version": "1.33",
        "status": "READY",
        "nextUpgradeVersions": ["1.34"],
        "isUpToDate": True,
        "controlPlaneIsUpToDate": True,
    }
    stub.on("GET", "/1.0/auth/time", clock)
    stub.on("GET", CLUSTERS, [ID])
    stub.on("GET", CLUSTER, cluster)
    stub.on("GET", f"{CLUSTER}/nodepool", [])
    stub.on("GET", f"{CLUSTER}/node", [])
    settings = {"endpoint": "ovh-eu", "project": PROJECT}
    kratchet.add_account(vendor="ovh", base_url=stub.origin, settings=settings, credentials=KEYS)
    kratchet.register(ID)


def test_every_recorded_error_has_a_case(sheets: Sheets) -> None:
    assert_all_picked(sheets.sample("ovh", "errors"), CASES)


@pytest.mark.parametrize(("status", "word", "outcome"), CASES)
def test_an_error_is_classed_and_quoted(
    stub: Stub, kratchet: Kratchet, sheets: Sheets, status: int, word: str, outcome: str
) -> None:
    body = pick(sheets.sample("ovh", "errors"), status, word)["body"]
    stub.on("POST", f"{CLUSTER}/update", body, status)
    register(stub, kratchet, int(time.time()))
    words = (status, body.get("errorCode") or body["class"], body["message"])
    assert_outcome(kratchet.start(version="1.34"), outcome, words)


def test_requests_are_signed_as_the_vectors_are(
    stub: Stub, kratchet: Kratchet, sheets: Sheets
) -> None:
    recorded = sheets.sample("ovh", "signature-vectors")
    assert recorded["vectors"]
    for vector in recorded["vectors"]:
        expected = vector.pop("signature")
        assert signature(recorded, **vector) == expected

    began, clock = time.time(), recorded["server_time"]
    stub.on("POST", f"{CLUSTER}/update", {"message": "Not today"}, 400)
    register(stub, kratchet, clock)
    kratchet.start(version="1.34").ends("failed")

    signed = [each for each in stub.received if each.target != "/1.0/auth/time"]
    assert {each.method for each in signed} == {"GET", "POST"}
    for request in signed:
        headers, url = request.headers, stub.origin + request.target
        timestamp = headers["x-ovh-timestamp"]
        assert clock <= int(timestamp) <= clock + time.time() - began + 1
        assert headers["x-ovh-application"] == KEYS["application_key"]
        assert headers["x-ovh-consumer"] == KEYS["consumer_key"]
        expected = signature(KEYS, request.method, url, request.body.decode(), timestamp)
        assert headers["x-ovh-signature"] == expected
