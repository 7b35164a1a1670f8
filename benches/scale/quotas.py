"""Single upgrades in one Vultr account, on three replicas that have to share its quota."""

import json
import time
from collections.abc import Iterator

from client import Client, each
from figures import Figure, Sizes
from gauges import await_upgrades
from one_account import LIMIT_SECONDS, account
from population import clusters_on

REPLICAS = 3


def measure(sizes: Sizes) -> Iterator[Figure]:
    clusters = clusters_on(["vultr"], sizes.in_account)
    with account(clusters, sizes.operation_seconds, checks=False) as own:
        replicas = [own.deployed.replica(echo=False) for _ in range(REPLICAS)]
        apis = [Client.of(replica) for replica in replicas]
        began = time.monotonic()

        def start(n: int) -> None:
            """Kratchet itself refuses a request that would queue too long for the quota."""
            api, path = apis[n % REPLICAS], f"/v1/clusters/{clusters[n].name}/upgrades"
            while (answer := api.send("POST", path, clusters[n].request))[0] >= 300:
                assert json.loads(answer[1])["code"] == "vendor_throttled", answer
                assert time.monotonic() < began + LIMIT_SECONDS, answer
                time.sleep(1)

        each(start, range(len(clusters)))
        await_upgrades(own.deployed.postgres, LIMIT_SECONDS)
        yield Figure(f"Time for {len(clusters)} upgrades", time.monotonic() - began, "s")
        yield from own.spending()
