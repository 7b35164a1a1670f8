"""One rollout over the whole fleet, against the time that the vendors alone would take."""

import heapq
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from client import Client
from deployment import Deployment, deployment
from figures import Figure, Sizes
from fleet import Cluster
from gauges import Cores, count, peak_megabytes, rows_scanned
from planning import plan_and_start
from population import Scope, ensure_upgraded_once, register, vendors_that_allow, writes_of

READS_A_SECOND = 20
FREEZE, FREEZE_EVERY_SECONDS = "a freeze", 5
PLANNING_LIMIT_SECONDS = 1800
STEP_TIMES = """
select vendor, avg(extract(epoch from after_at - i.created_at))::float8
from intents i join upgrades u on u.id = upgrade_id join clusters c on c.id = cluster_id
group by vendor order by vendor
"""


def measure(sizes: Sizes) -> Iterator[Figure]:
    yield from roll_out(sizes, "cluster", 150, KRATCHET_POLL_INTERVAL="2s")


def measure_large(sizes: Sizes) -> Iterator[Figure]:
    """With the vendors' own poll intervals. Only control planes are upgraded, so that an operation
    can take eight minutes and the run still ends within two hours. The simulated Volcengine hides a
    task for the first third of its operation, which has to stay below KRATCHET_SETTLE."""
    yield from roll_out(enlarged(sizes, slower_by=8), "control_plane", 250)


def measure_large_with_pools(sizes: Sizes) -> Iterator[Figure]:
    """Three steps on most clusters, in about the same time. This needs more than two cores."""
    yield from roll_out(enlarged(sizes, slower_by=4), "cluster", 250)


def enlarged(sizes: Sizes, slower_by: int) -> Sizes:
    return replace(
        sizes,
        clusters=sizes.clusters * 10,
        in_flight=sizes.in_flight * 5,
        operation_seconds=sizes.operation_seconds * slower_by,
    )


def roll_out(sizes: Sizes, scope: Scope, most_megabytes: int, **settings: str) -> Iterator[Figure]:
    with deployment() as deployed:
        replica = deployed.replica(echo=False, **settings)
        api = Client.of(replica)
        clusters = register(deployed.sim, api, sizes.clusters, *vendors_that_allow(scope))
        deployed.sim.pace(f"{sizes.operation_seconds}s")
        stage = {"name": "all", "max_parallel": sizes.in_flight}
        upgrade = {"version": "1.34", "scope": scope}
        order = {"name": "all", "selector": "*", "upgrade": upgrade, "stages": [stage]}

        started = plan_and_start(api, order, PLANNING_LIMIT_SECONDS)
        rollout = started.rollout
        yield Figure("Accepting the request for a plan", started.accepting, "s", at_most=2)
        yield Figure("Planning it", started.planning, "s")
        yield Figure("Accepting the rollout", started.starting, "s", at_most=2)

        ideal = vendors_time(clusters, scope, sizes)
        cores, scanned = Cores(deployed, replica), rows_scanned(deployed.postgres)
        latencies, largest_queue = watch(deployed, api, rollout, clusters, limit=ideal * 3 + 120)
        shares = cores.percent()
        [(outcome, lasted)] = deployed.postgres.rows(
            "select outcome, extract(epoch from finished_at - created_at)::float8 from rollouts"
        )
        assert outcome == "succeeded", api.call("GET", f"/v1/rollouts/{rollout}")
        ensure_upgraded_once(deployed.sim, clusters, scope)

        yield Figure("From acceptance to the end", lasted, "s", ideal, at_most=1.05)
        for vendor, took in deployed.postgres.rows(STEP_TIMES):
            yield Figure(
                f"  a step on {vendor}, until confirmed", took, "s", sizes.operation_seconds
            )
        peak = peak_megabytes(replica)
        yield Figure("Peak memory, planning included", peak, "MB", at_most=most_megabytes)
        freezes = latencies.pop(FREEZE)
        yield Figure(
            f"Acknowledging a freeze, p99 of {len(freezes)}", p99(freezes), "ms", at_most=1000
        )
        together = [it for own in latencies.values() for it in own]
        yield Figure("API reads meanwhile, p99", p99(together), "ms", at_most=50)
        for what, own in latencies.items():
            yield Figure(f"  of {what}", p99(own), "ms")
        yield Figure("Passes", count(replica, "kratchet_passes_total") / lasted, "/s")
        for name, percent in shares.items():
            yield Figure(f"{name}'s share of a core", percent, "%")
        yield Figure("The job table and its indexes at their largest", largest_queue / 1e6, "MB")
        for table, rows in rows_scanned(deployed.postgres).items():
            if (rate := (rows - scanned[table]) / lasted) >= 100:
                yield Figure(f"Rows of {table} read by sequential scans", rate, "/s")


def vendors_time(clusters: list[Cluster], scope: Scope, sizes: Sizes) -> float:
    """The same order and limit, with each write sent at the instant that it can be."""
    free_at = [0] * sizes.in_flight
    for cluster in clusters:
        takes = writes_of(cluster, scope) * sizes.operation_seconds
        heapq.heapreplace(free_at, free_at[0] + takes)
    return max(free_at)


def watch(
    deployed: Deployment, api: Client, rollout: str, clusters: list[Cluster], limit: float
) -> tuple[dict[str, list[float]], int]:
    """Reads as people would until the rollout stops. Also gives the job table's largest size."""
    latencies: dict[str, list[float]] = defaultdict(list)
    largest, began = 0, time.monotonic()
    with deployed.postgres.connect() as connection:
        while True:
            [(is_live, size)] = connection.execute(
                "select outcome is null and error is null, pg_total_relation_size('jobs') "
                "from rollouts"
            )
            if not is_live:
                return latencies, largest
            assert (lasted := time.monotonic() - began) < limit, "the rollout does not end"
            if lasted > len(latencies[FREEZE]) * FREEZE_EVERY_SECONDS:
                latencies[FREEZE].append(freeze(api))
            largest, name = max(largest, size), random.choice(clusters).name
            paths = {
                "a cluster": f"/v1/clusters/{name}",
                "a page of clusters": f"/v1/clusters?selector=env%3Dprod&cursor={name}",
                "a page of upgrades": "/v1/upgrades?state=running",
                "a cluster's events": f"/v1/events?cluster={name}",
            }
            for newest in api.call("GET", "/v1/upgrades?limit=1")["items"]:
                paths["an upgrade"] = f"/v1/upgrades/{newest['id']}"
            if random.random() < 0.25:
                paths["the rollout"] = f"/v1/rollouts/{rollout}"
            for what, path in paths.items():
                latencies[what].append(api.milliseconds(path))
                time.sleep(1 / READS_A_SECOND)


def freeze(api: Client) -> float:
    """Times a freeze of one team's clusters. It lies in the future, so that it delays no step."""
    rule = {"selector": "team=t1", "from": "2999-01-01T00:00:00Z", "reason": "A benchmark"}
    began = time.perf_counter()
    api.call("PUT", "/v1/freezes/benchmark", rule)
    return (time.perf_counter() - began) * 1000


def p99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[98]
