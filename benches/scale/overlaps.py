"""Many rollouts of the same clusters to the same version, all at once."""

import time
from collections.abc import Iterator

from client import Client
from deployment import deployment
from figures import Figure, Sizes
from population import ensure_upgraded_once, register

ROLLOUTS, CLUSTERS = 50, 100


def measure(_: Sizes) -> Iterator[Figure]:
    with deployment() as deployed:
        api = Client.of(deployed.replica(echo=False, KRATCHET_POLL_INTERVAL="1s"))
        clusters = register(deployed.sim, api, CLUSTERS, "vultr")
        stage = {"name": "all", "max_parallel": "100%"}
        order = {"selector": "*", "upgrade": {"version": "1.34"}, "stages": [stage]}
        # The vendor's work stands still until all are planned, so each has every cluster to do.
        ids = [
            api.call("POST", "/v1/rollouts", order | {"name": f"r{n}"})["id"]
            for n in range(ROLLOUTS)
        ]
        began = time.monotonic()
        deployed.sim.pace("0s")
        for rollout in ids:
            ended = api.call("GET", f"/v1/rollouts/{rollout}?wait=5m")
            assert ended["state"] == "succeeded", ended
        lasted = time.monotonic() - began
        ensure_upgraded_once(deployed.sim, clusters)
        stored = deployed.postgres.value("select count(*) from upgrades")
    yield Figure(f"Upgrades stored for {CLUSTERS} writes", stored, "", at_most=CLUSTERS)
    yield Figure(f"From the vendor's first answer until all {ROLLOUTS} have ended", lasted, "s")
