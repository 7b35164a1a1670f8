"""A service with nothing to upgrade, at its default settings."""

import time
from collections.abc import Iterator

from client import Client
from deployment import deployment
from figures import Figure, Sizes
from gauges import Cores
from population import register

SECONDS = 60


def measure(sizes: Sizes) -> Iterator[Figure]:
    with deployment() as deployed, deployed.postgres.connect() as connection:
        replica = deployed.replica(echo=False)
        register(deployed.sim, Client.of(replica), sizes.clusters)
        # As after its first quarter of an hour: clusters fall due for a refresh all the time.
        connection.execute("update clusters set observed_at = now() - random() * interval '15 min'")
        connection.execute("vacuum analyze")
        time.sleep(20)

        cores, since = Cores(deployed, replica), deployed.postgres.value("select now()")
        time.sleep(SECONDS)
        shares = cores.percent()
        read = deployed.postgres.value(
            "select count(*) from clusters where observed_at > %s", since
        )
        yield Figure("Kratchet's share of a core", shares["Kratchet"], "%", at_most=1)
        yield Figure("Postgres's", shares["Postgres"], "%")
        yield Figure("Clusters refreshed meanwhile", read / SECONDS, "/s")
