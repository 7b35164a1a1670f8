"""Three-step upgrades with an instant vendor, against Temporal's three-activity workflows."""

import time
from collections.abc import Iterator

from client import Client, each
from deployment import deployment
from figures import Figure, Sizes
from gauges import await_upgrades
from population import ensure_upgraded_once, register, start
from temporal import workflows_a_second

AT_ONCE = 16


def measure(sizes: Sizes) -> Iterator[Figure]:
    on_disk = workflows_a_second(sizes.in_flight // 10, AT_ONCE, durable=True)
    in_memory = workflows_a_second(sizes.in_flight // 10, AT_ONCE, durable=False)
    with deployment() as deployed:
        api = Client.of(deployed.replica(echo=False, KRATCHET_POLL_INTERVAL="100ms"))
        clusters = register(deployed.sim, api, sizes.in_flight, "gke")
        deployed.sim.pace("0s")
        began = time.monotonic()
        each(lambda cluster: start(api, cluster), clusters, AT_ONCE)
        await_upgrades(deployed.postgres, limit=600)
        rate = len(clusters) / (time.monotonic() - began)
        ensure_upgraded_once(deployed.sim, clusters)
    yield Figure(
        "GKE upgrades, against Temporal's dev server on disk", rate, "/s", on_disk, at_least=3
    )
    yield Figure("  against it in memory", rate, "/s", in_memory)
