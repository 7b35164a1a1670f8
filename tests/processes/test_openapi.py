"""schemathesis against the served document: no 5xx, and nothing that it does not describe."""

import json
import os
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import hypothesis
import pytest
import requests
import schemathesis
from schemathesis import Case, CheckContext, HookContext, Response
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from binary import BINARY
from confinement import Dropped, Gate, confine
from deployment import Replica, deployment
from listeners import receiver, refusing_proxy
from scene import Scene, cluster_with_an_api
from service import Json

SEED = int(os.environ.get("KRATCHET_FUZZ_SEED", "1"))
EXAMPLES = int(os.environ.get("KRATCHET_FUZZ_EXAMPLES", "60"))
# These belong to HTTP, and not to an operation.
FRAMING = {"allow", "connection", "content-length", "content-type", "date", "transfer-encoding"}
# The tests are made before any replica runs. The fixture checks that it serves this document.
DOCUMENT = json.loads(subprocess.check_output([BINARY, "openapi"]))


@dataclass
class Run:
    replica: Replica
    session: requests.Session
    answers: Counter[tuple[str, int]] = field(default_factory=Counter)


def resolved(schema: Json) -> Json:
    name = schema.get("$ref", "").removeprefix("#/components/schemas/")
    return DOCUMENT["components"]["schemas"][name] if name else schema


def closed(schema: Any) -> Any:
    """The document leaves objects open so that they may grow, which would hide a missing field."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    if "allOf" in schema:
        # A part cannot know of the other parts' fields, so only the whole is closed.
        parts = map(resolved, schema["allOf"])
        inner["allOf"] = [{key: closed(value) for key, value in it.items()} for it in parts]
    is_record = "properties" in schema or "allOf" in schema
    is_open = "additionalProperties" not in schema
    return inner | {"unevaluatedProperties": False} if is_record and is_open else inner


SCHEMA = schemathesis.openapi.from_dict(
    closed(DOCUMENT), config=schemathesis.Config.from_dict({"seed": SEED})
).exclude(path="/v1/events/stream")  # It has no end to wait for.


@pytest.fixture(scope="module")
def run() -> Iterator[Run]:
    with (
        refusing_proxy() as proxy,
        receiver() as portal,
        deployment() as deployed,
        requests.Session() as session,
    ):
        sim = deployed.sim
        inside = cluster_with_an_api(sim)
        replica = deployed.replica(
            # It outlives each test's capture of output.
            echo=False,
            KRATCHET_ALLOWED_ORIGINS=f"{sim.origin},{inside['server']},{portal.origin}",
            HTTP_PROXY=proxy.origin,
            HTTPS_PROXY=proxy.origin,
            KRATCHET_POLL_INTERVAL="2s",
            KRATCHET_SETTLE="3s",
        )
        assert replica.request("GET", "/openapi.json").json() == DOCUMENT
        scene = Scene(sim, replica.api, inside, portal.origin)
        session.adapters.clear()
        session.mount(f"{replica.origin}/", Gate(sim.origin))

        @schemathesis.hook
        def before_call(context: HookContext, case: Case, kwargs: dict[str, Any]) -> None:
            scene.point_at_real_things(case)
            confine(case, sim.origin)

        run = Run(replica, session)
        yield run
        schemathesis.hooks.unregister(before_call)

        assert proxy.received == []
        assert deployed.postgres.rows("select distinct base_url from accounts") == [(sim.origin,)]
        assert sim.violations() == []
        assert replica.request("GET", "/v1/tokens").status_code == 200
        # Shown when a test fails.
        print(Counter(status for _, status in run.answers.elements()))
        print(*(line for line in replica.log if '"level":"ERROR"' in line))
        tried = {label for label, _ in run.answers}
        succeeded = {label for label, status in run.answers if status < 300}
        assert tried == succeeded, f"no request got through to {sorted(tried - succeeded)}"


def headers_are_described(context: CheckContext, response: Response, case: Case) -> None:
    """schemathesis only checks the headers that the document names."""
    responses = case.operation.definition.raw["responses"]
    described = responses.get(str(response.status_code)) or responses["default"]
    unknown = set(response.headers) - FRAMING - set(map(str.lower, described.get("headers", {})))
    assert not unknown, f"a {response.status_code} has undescribed headers: {sorted(unknown)}"


CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
    headers_are_described,
]


@SCHEMA.parametrize()
@hypothesis.settings(
    max_examples=EXAMPLES,
    database=None,
    deadline=None,
    # Shrinking would replay requests against a service that they have changed.
    phases=[hypothesis.Phase.explicit, hypothesis.Phase.generate],
    suppress_health_check=list(hypothesis.HealthCheck),
)
def test_every_answer_is_described(case: Case, run: Run) -> None:
    headers = {"Authorization": f"Bearer {run.replica.token}"}
    try:
        response = case.call(run.replica.origin, run.session, headers, timeout=90)
    except Dropped:
        return
    if case.method.upper() == case.operation.method.upper():
        run.answers[case.operation.label, response.status_code] += 1
    case.validate_response(response, checks=CHECKS)
