"""Many upgrades in one account on three replicas, with the vendor's published limits enforced."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from client import Client, each
from deployment import deployment
from figures import Figure, Sizes
from gauges import await_upgrades, count
from population import clusters_on, create, ensure_upgraded_once, kept_open
from service import Json

# Those that publish their limits.
VENDORS = ("vultr", "gke", "aks")
# AKS allows one call a second of the kind that plans and writes need.
LIMIT_SECONDS = 6 * 3600


def measure(sizes: Sizes) -> Iterator[Figure]:
    with ThreadPoolExecutor(len(VENDORS)) as pool:
        for figures in pool.map(lambda vendor: in_one_account(vendor, sizes), VENDORS):
            yield from figures


def in_one_account(vendor: str, sizes: Sizes) -> list[Figure]:
    with deployment(quotas=True) as deployed:
        replicas = [deployed.replica(echo=False) for _ in range(3)]
        apis, sim = [Client.of(replica) for replica in replicas], kept_open(deployed.sim)
        apis[0].call("POST", "/v1/accounts", sim.account(vendor) | {"name": vendor})
        clusters, end = (
            clusters_on([vendor], sizes.in_flight // 4),
            time.monotonic() + LIMIT_SECONDS,
        )

        def post(n: int, path: str, body: Json) -> None:
            """Kratchet itself refuses a request that would queue too long for the quota."""
            while (answer := apis[n % 3].send("POST", path, body))[0] >= 300:
                assert json.loads(answer[1])["code"] == "vendor_throttled", answer
                assert time.monotonic() < end, answer
                time.sleep(1)

        def calls(**labels: str) -> float:
            return sum(count(it, "kratchet_vendor_calls_total", **labels) for it in replicas)

        numbers = range(len(clusters))
        each(lambda n: post(n, "/v1/clusters", create(sim, clusters[n], n)), numbers)
        sim.pace(f"{sizes.operation_seconds}s")
        began, before = time.monotonic(), calls()
        each(
            lambda n: post(n, f"/v1/clusters/{clusters[n].name}/upgrades", clusters[n].request),
            numbers,
        )
        await_upgrades(deployed.postgres, LIMIT_SECONDS)
        lasted = time.monotonic() - began
        ensure_upgraded_once(sim, clusters)
        return [
            Figure(
                f"429s from {vendor}, in {len(clusters)} upgrades",
                calls(outcome="throttled"),
                "",
                at_most=0,
            ),
            Figure("  calls for each upgrade", (calls() - before) / len(clusters), ""),
            Figure("  time for all", lasted, "s"),
        ]
