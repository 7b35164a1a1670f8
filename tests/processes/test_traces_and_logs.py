"""What an operator's collectors receive, and what they must never."""

import secrets
from collections.abc import Iterator
from urllib.parse import quote_plus

import pytest

from deployment import Deployment
from fleet import VENDORS, Cluster, add_accounts
from listeners import Listener, collector, spans_in
from service import Json, Upgrade
from simulator import Simulator

# The simulator's access tokens begin so, as do a JWT and the signatures of AWS and Volcengine.
DERIVED_SECRETS = ("sim-token-", "eyJ0eXAi", "eyJhbGci", "Signature=")


@pytest.fixture
def traces(deployed: Deployment) -> Iterator[Listener]:
    with collector() as listener:
        deployed.settings["OTEL_EXPORTER_OTLP_ENDPOINT"] = listener.origin
        deployed.sim.pace("300ms")
        yield listener


def stop_all(deployed: Deployment) -> None:
    """A replica sends its last spans as it stops."""
    assert {replica.stop() for replica in deployed.started} == {0}


@pytest.mark.parametrize("passes_by", ["front", "back"], ids=["one_replica", "two_replicas"])
def test_a_request_and_its_work_are_one_trace(
    deployed: Deployment, sim: Simulator, traces: Listener, passes_by: str
) -> None:
    worker = deployed.replica(OTEL_SERVICE_NAME=passes_by)
    front = worker if passes_by == "front" else deployed.api_only(OTEL_SERVICE_NAME="front")
    add_accounts(sim, front.api, "gke")
    cluster = Cluster("shop", "gke").register(sim, front.api)
    calls_before = sim.calls()

    trace_id, caller_id = secrets.token_hex(16), secrets.token_hex(8)
    header = {"traceparent": f"00-{trace_id}-{caller_id}-01"}
    answer = front.request("POST", "/v1/clusters/shop/upgrades", cluster.request, header)
    upgrade = Upgrade(front.api, answer.json()["id"])
    upgrade.ends("succeeded")
    stop_all(deployed)

    spans = list(spans_in(traces.received))
    trace = [it for it in spans if it.trace_id == trace_id]
    [request] = [it for it in trace if it.name == "request"]
    assert (request.service, request.parent_id) == ("front", caller_id)
    assert request.attributes["request_id"] == answer.headers["x-request-id"]

    passes = [it for it in spans if it.name == "pass"]
    assert {
        (it.service, it.trace_id, it.parent_id, it.attributes["upgrade_id"]) for it in passes
    } == {(passes_by, trace_id, request.id, upgrade.id)}

    calls = [it for it in trace if it.name == "vendor_call"]
    assert len(calls) == sim.calls() - calls_before
    by_id = {it.id: it for it in trace}
    assert {(it.service, by_id[it.parent_id].name) for it in calls} == {
        ("front", "request"),
        (passes_by, "pass"),
    }

    [answered] = [it for it in front.records() if it.get("status") == 202]
    assert (answered["request_id"], answered["trace_id"]) == (
        answer.headers["x-request-id"],
        trace_id,
    )
    writes = [it for it in worker.records() if it.get("message") == "sending a write"]
    expected = [(upgrade.id, trace_id)] * len(sim.ledger()["writes"])
    assert [(it["upgrade_id"], it["trace_id"]) for it in writes] == expected


def secrets_of(credentials: Json) -> list[str]:
    if key_file := credentials.get("service_account_key"):
        return [line for line in key_file["private_key"].splitlines() if len(line) == 64]
    return [value for name, value in credentials.items() if name != "client_id"]


def test_no_secret_is_in_a_log_or_a_span(
    deployed: Deployment, sim: Simulator, traces: Listener
) -> None:
    replica = deployed.replica(echo=False, RUST_LOG="trace")
    api = replica.api
    known = [api.token, deployed.settings["KRATCHET_ENCRYPTION_KEY"], deployed.postgres.password]
    add_accounts(sim, api, *VENDORS)
    clusters = [Cluster(vendor, vendor).register(sim, api) for vendor in VENDORS]
    for upgrade in [cluster.start(api) for cluster in clusters]:
        upgrade.ends("succeeded")

    # Errors are where a secret is most likely to be quoted.
    for vendor in VENDORS:
        old = sim.account(vendor)["credentials"]
        sim.call("POST", f"/accounts/{vendor}/rotate")
        new = sim.account(vendor)["credentials"]
        known += secrets_of(old) + secrets_of(new)
        api.call("POST", f"/clusters/{vendor}/refresh", expect=502)
        for refused in (old, [new], new | {"misspelt": new}):
            api.call("PATCH", f"/accounts/{vendor}", {"credentials": refused}, expect=422)
        api.call("PATCH", f"/accounts/{vendor}", {"credentials": new})
    issued = api.call("POST", "/tokens", {"name": "portal", "roles": ["viewer"]}, expect=201)
    rotated = api.call("POST", "/tokens/portal/rotate")
    for token, status in ((issued["token"], 401), (rotated["token"], 200)):
        known.append(token)
        header = {"Authorization": f"Bearer {token}"}
        assert replica.request("GET", "/v1/clusters", headers=header).status_code == status
    stop_all(deployed)

    assert "TRACE" in {record["level"] for record in replica.records()}
    spans = spans_in(traces.received)
    assert {it.attributes["vendor"] for it in spans if it.name == "vendor_call"} == set(VENDORS)
    forbidden = {*known, *map(quote_plus, known), *DERIVED_SECRETS}
    # Protobuf keeps text as it is, so the raw bytes cover every field of a span.
    for told in ("".join(replica.log).encode(), b"".join(traces.received)):
        places = (told.find(secret.encode()) for secret in forbidden)
        assert [told[max(at - 300, 0) : at + 100] for at in places if at >= 0] == []
