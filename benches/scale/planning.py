"""Starting a rollout by way of a stored plan."""

import time
from dataclasses import dataclass

from client import Client
from service import Json


@dataclass(frozen=True)
class Started:
    plan: str
    rollout: str
    # In seconds: the answer to the request for a plan, the wait until that was ready, and the
    # answer to the request that started it.
    accepting: float
    planning: float
    starting: float


def plan_and_start(api: Client, order: Json, limit: float) -> Started:
    began = time.monotonic()
    plan = api.call("POST", "/v1/rollout-plans", order)
    accepted = time.monotonic()
    while not plan["ready"]:
        assert time.monotonic() < began + limit, plan
        plan = api.call("GET", f"/v1/rollout-plans/{plan['id']}?wait=60s")
    ready = time.monotonic()
    rollout = api.call("POST", "/v1/rollouts", {"plan": plan["id"]})
    return Started(
        plan["id"], rollout["id"], accepted - began, ready - accepted, time.monotonic() - ready
    )
