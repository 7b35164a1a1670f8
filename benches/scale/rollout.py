"""One rollout over the whole fleet, against the time that the vendors alone would take."""

import heapq
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator

from client import Client
from deployment import Deployment, deployment
from figures import Figure, Sizes
from fleet import Cluster
from gauges import Cores, count, peak_megabytes, rows_scanned
from planning import plan_and_start
from population import ensure_upgraded_once, register, writes_of

READS_A_SECOND = 20
PLANNING_LIMIT_SECONDS = 1800


def measure(sizes: Sizes) -> Iterator[Figure]:
    with deployment() as deployed:
        replica = deployed.replica(echo=False, KRATCHET_POLL_INTERVAL="2s")
        api = Client.of(replica)
        clusters = register(deployed.sim, api, sizes.clusters)
        deployed.sim.pace(f"{sizes.operation_seconds}s")
        stage = {"name": "all", "max_parallel": sizes.in_flight}
        order = {"name": "all", "selector": "*", "upgrade": {"version": "1.34"}, "stages": [stage]}

        started = plan_and_start(api, order, PLANNING_LIMIT_SECONDS)
        rollout = started.rollout
        yield Figure("Accepting the request for a plan", started.accepting, "s")
        yield Figure("Planning it", started.planning, "s")
        yield Figure("Accepting the rollout", started.starting, "s")

        ideal = vendors_time(clusters, sizes)
        cores, scanned = Cores(deployed, replica), rows_scanned(deployed.postgres)
        latencies, largest_queue = watch(deployed, api, rollout, clusters, limit=ideal * 3 + 120)
        shares = cores.percent()
        [(outcome, lasted)] = deployed.postgres.rows(
            "select outcome, extract(epoch from finished_at - created_at)::float8 from rollouts"
        )
        assert outcome == "succeeded", api.call("GET", f"/v1/rollouts/{rollout}")
        ensure_upgraded_once(deployed.sim, clusters)

        yield Figure("From acceptance to the end", lasted, "s", ideal, at_most=1.10)
        yield Figure("Peak memory, planning included", peak_megabytes(replica), "MB", at_most=150)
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


def vendors_time(clusters: list[Cluster], sizes: Sizes) -> float:
    """The same order and limit, with each write sent at the instant that it can be."""
    free_at = [0] * sizes.in_flight
    for cluster in clusters:
        heapq.heapreplace(free_at, free_at[0] + writes_of(cluster) * sizes.operation_seconds)
    return max(free_at)


def watch(
    deployed: Deployment, api: Client, rollout: str, clusters: list[Cluster], limit: float
) -> tuple[dict[str, list[float]], int]:
    """Reads as people would until the rollout stops. Also gives the job table's largest size."""
    latencies: dict[str, list[float]] = defaultdict(list)
    largest, end = 0, time.monotonic() + limit
    with deployed.postgres.connect() as connection:
        while True:
            [(is_live, size)] = connection.execute(
                "select outcome is null and error is null, pg_total_relation_size('jobs') "
                "from rollouts"
            )
            if not is_live:
                return latencies, largest
            assert time.monotonic() < end, "the rollout does not end"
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


def p99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[98]
