"""One rollout over one account on each vendor, within its quotas and with in-cluster checks."""

import resource
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field

from client import Client
from figures import Figure, Sizes
from floors import BUCKETS
from one_account import LIMIT_SECONDS, account
from planning import plan_and_start
from population import clusters_on, writes_of
from service import Json
from vendors import assert_covers_every_vendor

VENDORS = tuple(BUCKETS)
# floors.py has no quota buckets for these, so there is no baseline to compare them with.
NOT_MEASURED = ("volcengine", "vultr")
assert_covers_every_vendor("floors.BUCKETS", VENDORS + NOT_MEASURED)
# These get only a share of the number of clusters that the other vendors get.
SHARES = {"digitalocean": 0.4, "ovh": 0.12}
MOST_CALLS = {"aks": 30, "gke": 25}


def measure(sizes: Sizes) -> Iterator[Figure | str]:
    # Each simulated cluster listens on a port of its own.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with ThreadPoolExecutor(len(sizes.vendors)) as pool:
        runs = {pool.submit(on_one_vendor, vendor, sizes): vendor for vendor in sizes.vendors}
        for run in as_completed(runs):
            # Report a failure at once, since the other vendors may run for most of an hour.
            if error := run.exception():
                yield f"  {runs[run]} FAILED: {error!r}"
            else:
                yield from run.result()
    for run in runs:
        run.result()


def on_one_vendor(vendor: str, sizes: Sizes) -> list[Figure | str]:
    count = max(1, round(sizes.in_account * SHARES.get(vendor, 1)))
    clusters = clusters_on([vendor], count)
    stage = {"name": "all", "max_parallel": "100%"}
    order = {"name": "all", "selector": "*", "upgrade": {"version": "1.34"}, "stages": [stage]}

    with account(clusters, sizes.operation_seconds, checks=True) as own:
        api = Client.of(own.deployed.replica(echo=False))
        began = time.monotonic()
        started = plan_and_start(api, order, LIMIT_SECONDS)
        missed = follow(api, started.rollout)
        lasted = missed.ended - began
        spending = own.spending(MOST_CALLS.get(vendor))
        members = api.all(f"/v1/rollout-plans/{started.plan}/members")
        assert len(members) == count and all(it["checks"] for it in members), members[:3]

    lines: list[Figure | str] = [f"  {vendor}, {count} clusters"]
    for bucket in BUCKETS[vendor]:
        lines.append(f"    {bucket}: {bucket.seconds_for(count):,.0f} s")
    floor = max(bucket.seconds_for(count) for bucket in BUCKETS[vendor])
    vendors_time = writes_of(clusters[0]) * sizes.operation_seconds
    in_plan = sum(len(unknown_checks(member)) for member in members)
    return [
        *lines,
        Figure("The floor that the quota sets", floor, "s"),
        Figure("The vendor's own time", vendors_time, "s"),
        Figure("Accepting the request for a plan", started.accepting, "s", at_most=2),
        Figure("Accepting the rollout", started.starting, "s", at_most=2),
        Figure("Planned and run", lasted, "s", max(floor, vendors_time), at_most=1.5),
        Figure("  of which planning", started.planning, "s"),
        *spending,
        Figure("Checks unknown in the plan", in_plan, "", at_most=0),
        Figure("Checks unknown on the upgrades", len(missed.checks), "", at_most=0),
        Figure("Rolls whose kubelets were not verified", missed.rolls, "", at_most=0),
    ]


@dataclass
class MissedChecks:
    """The checks that could not be made during the upgrades."""

    # Each as its upgrade and its code.
    checks: set[tuple[str, str]] = field(default_factory=set)
    rolls: int = 0
    ended: float = 0


def follow(api: Client, rollout: str) -> MissedChecks:
    """An upgrade shows only the checks of its latest step, so they are read as it goes."""
    missed, end = MissedChecks(), time.monotonic() + LIMIT_SECONDS
    while True:
        now = api.call("GET", f"/v1/rollouts/{rollout}?wait=15s")
        missed.ended = time.monotonic()
        assert not now["error"] and missed.ended < end, now
        upgrades = api.all("/v1/upgrades")
        missed.checks |= {(it["id"], code) for it in upgrades for code in unknown_checks(it)}
        if now["done"]:
            break
    assert now["state"] == "succeeded" and all(it["checks"] for it in upgrades), now
    rolls = [step for it in upgrades for step in it["steps"] if step["kind"] != "control_plane"]
    missed.rolls = sum(step["evidence"] != "nodes_verified" for step in rolls)
    return missed


def unknown_checks(subject: Json) -> list[str]:
    return [check["code"] for check in subject["checks"] if check["status"] == "unknown"]
