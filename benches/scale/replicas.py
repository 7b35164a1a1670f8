"""Upgrades a second on two and three replicas, against one, where the workers are the limit."""

import time
from collections.abc import Iterator

from client import Client, each
from deployment import deployment
from figures import Figure, Sizes
from gauges import await_upgrades
from population import clusters_on, ensure_upgraded_once, kept_open, start
from slow_link import slow_link

UPGRADES, WORKERS, LATENCY_SECONDS = 150, 8, 0.1


def measure(_: Sizes) -> Iterator[Figure]:
    one = upgrades_a_second(1)
    for count, target in ((2, 1.6), (3, 2.4)):
        rate = upgrades_a_second(count)
        yield Figure(f"{count} replicas of {WORKERS} workers", rate, "/s", one, at_least=target)


def upgrades_a_second(replicas: int) -> float:
    with deployment() as deployed, slow_link(deployed.sim.origin, LATENCY_SECONDS) as origin:
        deployed.settings |= {"KRATCHET_ALLOWED_ORIGINS": origin, "KRATCHET_POLL_INTERVAL": "100ms"}
        api, sim = Client.of(deployed.api_only(echo=False)), kept_open(deployed.sim)
        own = {"name": "vultr", "base_url": origin, "rate_limit": 1_000_000}
        api.call("POST", "/v1/accounts", sim.account("vultr") | own)
        clusters = clusters_on(["vultr"], UPGRADES)
        each(lambda it: api.call("POST", "/v1/clusters", it.create(sim)), clusters)
        each(lambda it: start(api, it), clusters)
        sim.pace("0s")

        began = time.monotonic()
        for _ in range(replicas):
            deployed.replica(echo=False, KRATCHET_WORKERS=str(WORKERS))
        await_upgrades(deployed.postgres, limit=600)
        rate = UPGRADES / (time.monotonic() - began)
        ensure_upgraded_once(sim, clusters)
        return rate
