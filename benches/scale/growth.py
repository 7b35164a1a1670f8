"""Pages and claims at full size, against the same at a tenth of it."""

import json
import random
import re
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg

from client import Client
from deployment import deployment
from figures import Figure, Sizes
from gauges import rows_scanned
from population import CLUSTERS_IN_A_TEAM, register
from postgres import Postgres

EVENTS_FOR_EACH_CLUSTER = 100
TRIALS = 300
RELEASE = "update jobs set leased_until = null, due_at = now() where (kind, subject) = (%s, %s)"
# Timings in milliseconds, by what they time.
Probes = dict[str, Callable[[], float]]


def measure(sizes: Sizes) -> Iterator[Figure]:
    with grown(sizes.clusters // 10) as (small, _), grown(sizes.clusters) as (large, postgres):
        before = scanned_so_far(postgres)
        yield from compare(large, small)
        scanned = scanned_so_far(postgres) - before
        yield Figure("Rows of these read by sequential scans", scanned, "", at_most=0)


def compare(large: Probes, small: Probes) -> Iterator[Figure]:
    for what in large:
        # Alternate between the two, so that both see the same noise.
        trials = [(large[what](), small[what]()) for _ in range(TRIALS)]
        ours, baseline = map(statistics.median, zip(*trials, strict=True))
        yield Figure(what, ours, "ms", baseline, at_most=1.5)


def scanned_so_far(postgres: Postgres) -> int:
    # An idle session reports its counts within ten seconds.
    time.sleep(11)
    return sum(rows_scanned(postgres)[table] for table in ("clusters", "events", "jobs"))


@contextmanager
def grown(size: int) -> Iterator[tuple[Probes, Postgres]]:
    with deployment() as deployed, deployed.postgres.connect() as connection:
        replica = deployed.api_only(echo=False, KRATCHET_REFRESH_INTERVAL="never")
        api = Client.of(replica)
        token = {"name": "team", "roles": ["viewer"], "selector": "team=t1"}
        narrow = Client(replica.origin, api.call("POST", "/v1/tokens", token)["token"])
        clusters = register(deployed.sim, api, size)
        fill(connection)
        first_event = api.call("GET", "/v1/events?limit=1")["items"][0]["id"]
        events = size * EVENTS_FOR_EACH_CLUSTER

        def name() -> str:
            """Early enough for a full page to follow it."""
            return random.choice(clusters[: size // 2]).name

        def cursor() -> str:
            return re.sub(r"\d+$", str(random.randrange(1, events // 2)), first_event)

        def team() -> int:
            return random.randrange(size // CLUSTERS_IN_A_TEAM)

        get = api.milliseconds
        yield (
            {
                "100 clusters, by a selector that most match": lambda: get(
                    f"/v1/clusters?selector=env%3Dprod&cursor={name()}"
                ),
                "10 clusters, by a selector that only they match": lambda: get(
                    f"/v1/clusters?selector=team%3Dt{team()}"
                ),
                "100 events from a cursor": lambda: get(f"/v1/events?cursor={cursor()}"),
                "100 events of one cluster": lambda: get(f"/v1/events?cluster={name()}"),
                "100 events, for a token that sees 10 clusters": lambda: narrow.milliseconds(
                    f"/v1/events?cursor={cursor()}"
                ),
                "The summary": lambda: get("/v1/summary"),
                "A claim of 16 jobs, with a job for each cluster": claims(connection),
            },
            deployed.postgres,
        )


def fill(connection: psycopg.Connection[Any]) -> None:
    connection.execute("select publish_events()")
    connection.execute(
        """insert into events (position, type, actor, cluster_id, message, data)
           select nextval('event_positions'), type, actor, cluster_id, message, data from (
               select e.* from generate_series(2, %s) round, events e
               where cluster_id is not null order by round, id) copies""",
        [EVENTS_FOR_EACH_CLUSTER],
    )
    connection.execute(
        "insert into jobs (kind, subject, lane) select 'upgrade', id, account from clusters"
    )
    connection.execute("vacuum analyze")
    connection.execute("select pg_stat_force_next_flush()")


def claims(connection: psycopg.Connection[Any]) -> Callable[[], float]:
    """The engine's own statement, as it was checked for the build, under its settings."""
    files = (Path(__file__).parents[2] / ".sqlx").glob("*.json")
    queries = [json.loads(file.read_text())["query"] for file in files]
    [claim] = [query for query in queries if "epoch = epoch + 1" in query]
    connection.execute("set enable_seqscan = off; set plan_cache_mode = force_generic_plan")
    connection.execute("set jit = off")
    connection.execute(f"prepare claim as {claim}")

    def timed() -> float:
        began = time.perf_counter()
        jobs = connection.execute("execute claim (16, 8, '{}', '{upgrade}')").fetchall()
        lasted = time.perf_counter() - began
        assert len(jobs) == 16
        for kind, subject, *_ in jobs:
            connection.execute(RELEASE, [kind, subject])
        return lasted * 1000

    return timed
