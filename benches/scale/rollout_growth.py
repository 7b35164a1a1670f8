"""A rollout's pass and its reads at full size, against the same at a tenth of it."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from client import Client
from deployment import deployment
from figures import Figure, Sizes
from growth import Probes, compare
from planning import plan_and_start
from population import register
from simulator import poll

# A pass lasts from the claim of its job to the release.
STOPWATCH = """
create table stopwatch (claimed_at timestamptz, released_at timestamptz);
insert into stopwatch default values;
create function time_pass() returns trigger language plpgsql as $$
begin
    if new.epoch > old.epoch then
        update stopwatch set claimed_at = clock_timestamp(), released_at = null;
    elsif new.leased_until is null and old.leased_until is not null then
        update stopwatch set released_at = clock_timestamp();
    end if;
    return null;
end $$;
create trigger time_pass after update on jobs
    for each row when (new.kind = 'rollout') execute function time_pass();
"""
WAKE = """
update stopwatch set released_at = null;
update jobs set due_at = now() where kind = 'rollout';
notify kratchet_job_is_due;
"""
LASTED = "select extract(epoch from released_at - claimed_at)::float8 * 1000 from stopwatch"


def measure(sizes: Sizes) -> Iterator[Figure]:
    with (
        running(sizes.clusters // 10, sizes.in_flight // 10) as small,
        running(sizes.clusters, sizes.in_flight) as large,
    ):
        yield from compare(large, small)


@contextmanager
def running(size: int, in_flight: int) -> Iterator[Probes]:
    """A rollout whose first wave runs at the vendors for ever, and is no longer polled."""
    with deployment() as deployed, deployed.postgres.connect() as connection:
        api = Client.of(deployed.replica(echo=False, KRATCHET_REFRESH_INTERVAL="never"))
        clusters = register(deployed.sim, api, size)
        stage = {"name": "all", "max_parallel": in_flight}
        order = {"name": "all", "selector": "*", "upgrade": {"version": "1.34"}, "stages": [stage]}
        path = f"/v1/rollouts/{plan_and_start(api, order, limit=1800).rollout}"
        answered = "select count(*) from intents where answer is not null"
        poll(lambda: deployed.postgres.value(answered) == in_flight, limit=600)
        connection.execute("delete from jobs where kind = 'upgrade'")
        connection.execute("vacuum analyze")
        connection.execute(STOPWATCH)

        def name() -> str:
            """Beyond the first wave, and early enough for a full page to follow it."""
            return random.choice(clusters[in_flight : size // 2]).name

        yield {
            "A rollout's pass": lambda: time_a_pass(connection),
            "Its GET": lambda: api.milliseconds(path),
            "100 of its members": lambda: api.milliseconds(f"{path}/members?cursor={name()}"),
            "The summary meanwhile": lambda: api.milliseconds("/v1/summary"),
        }


def time_a_pass(connection: psycopg.Connection[Any]) -> float:
    connection.execute(WAKE)
    while True:
        time.sleep(0.02)
        [(lasted,)] = connection.execute(LASTED)
        if lasted is not None:
            return float(lasted)
