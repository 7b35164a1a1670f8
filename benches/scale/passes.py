"""Passes over work that never ends, against pgbench doing the database's part alone."""

import re
import subprocess
import time
from collections.abc import Iterator

from client import Client, each
from deployment import deployment
from figures import Figure, Sizes
from gauges import Cores, count
from population import register, start
from postgres import find_program, postgres
from simulator import poll

SECONDS = 15
TABLES = """
create table jobs (id int primary key, due_at timestamptz, leased_until timestamptz, epoch bigint);
create index on jobs (due_at);
create table events (id bigint primary key generated always as identity, job int, at timestamptz);
"""
PASS = """
update jobs set leased_until = now() + interval '8 s', epoch = epoch + 1
  where id = (select id from jobs where due_at <= now() and leased_until is null
              order by due_at limit 1 for update skip locked) returning id, epoch \\gset
begin;
update jobs set leased_until = null, due_at = now() where id = :id and epoch = :epoch;
insert into events (job, at) values (:id, now());
commit;
"""


def measure(sizes: Sizes) -> Iterator[Figure]:
    baseline = pgbench(sizes.in_flight)
    yield from engine("Passes on Vultr, with one read each", sizes, (baseline, 0.6), "vultr")
    yield from engine("Passes on all vendors", sizes, (baseline, 0.4))


def engine(
    what: str, sizes: Sizes, against: tuple[float, float], *vendors: str
) -> Iterator[Figure]:
    baseline, target = against
    with deployment() as deployed:
        front = Client.of(deployed.api_only(echo=False))
        clusters = register(deployed.sim, front, sizes.in_flight, *vendors)
        each(lambda cluster: start(front, cluster), clusters)
        replica = deployed.replica(echo=False, KRATCHET_POLL_INTERVAL="10ms")
        answered = "select count(*) from intents where answer is not null"
        poll(lambda: deployed.postgres.value(answered) == len(clusters), limit=300)
        settled = count(replica, "kratchet_passes_total") + 2 * len(clusters)
        poll(lambda: count(replica, "kratchet_passes_total") > settled, limit=300)

        def counts() -> tuple[float, float, float]:
            passes = count(replica, "kratchet_passes_total", outcome="ok")
            return time.monotonic(), passes, count(replica, "kratchet_vendor_calls_total")

        before, cores = counts(), Cores(deployed, replica)
        time.sleep(SECONDS)
        lasted, passes, calls = (now - then for now, then in zip(counts(), before, strict=True))
        yield Figure(what, passes / lasted, "/s", baseline, at_least=target)
        yield Figure("  vendor calls in each", calls / passes, "")
        for name, percent in cores.percent().items():
            yield Figure(f"  {name}'s share of a core", percent, "%")


def pgbench(jobs: int) -> float:
    with postgres() as database:
        with database.connect() as connection:
            connection.execute(TABLES)
            fill = "insert into jobs select n, now(), null, 0 from generate_series(1, %s) n"
            connection.execute(fill, [jobs])
        options = ["--no-vacuum", "--protocol=prepared", "--client=16", f"--time={SECONDS}"]
        command = [find_program("pgbench"), *options, "--file=-", database.url]
        said = subprocess.run(command, input=PASS, capture_output=True, text=True)
    rate = re.search(r"tps = ([\d.]+)", said.stdout)
    assert rate and said.returncode == 0, said.stderr
    return float(rate[1])
