"""How soon a job is taken over from a dead or frozen replica, and how soon an outage is told.

Every setting is at its default. Run it with the Python packages of tests/requirements.txt:

    KRATCHET_BIN=target/release/kratchet python benches/takeover.py [--trials 10]
"""

import argparse
import random
import signal
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

sys.path += [str(Path(__file__).parents[1] / "tests" / it) for it in ("", "processes", "reference")]

from deployment import deployment
from fleet import Cluster, add_accounts
from postgres import Postgres
from simulator import poll

TARGET_SECONDS = 5
# Longer than the time between two renewals of a lease, or two checks of the database.
SPREAD_SECONDS = 3


def takeovers(strike: signal.Signals) -> Iterator[float]:
    """Each successor gets stuck in the same read, and is killed or frozen next."""
    with deployment() as deployed, deployed.postgres.connect() as connection:

        def job() -> tuple[int, bool]:
            [(epoch, is_leased)] = connection.execute(
                "select epoch, leased_until > now() from jobs"
            )
            return epoch, is_leased

        front = deployed.api_only(echo=False)
        add_accounts(deployed.sim, front.api, "vultr")
        Cluster("shop", "vultr").register(deployed.sim, front.api).start(front.api)
        front.stop()
        deployed.sim.fault("read", "shop", times=None, kind="hold")
        holder = deployed.replica(echo=False)
        held = poll(job, lambda it: it[1])
        while True:
            successor = deployed.replica(echo=False)
            assert successor.origin
            time.sleep(random.uniform(0, SPREAD_SECONDS))
            assert job() == held, "the job changed hands before the strike"
            struck = time.monotonic()
            holder.send(strike)
            while (seen := job())[0] == held[0]:
                assert time.monotonic() - struck < 120, "nobody took the job over"
                time.sleep(0.01)
            yield time.monotonic() - struck
            holder.kill()
            holder, held = successor, seen


def refusals(
    take_away: Callable[[Postgres], None], bring_back: Callable[[Postgres], None]
) -> Iterator[tuple[float, float]]:
    """The time to a 503 for the first request of an outage, and for the one after it."""
    with deployment() as deployed:
        replica = deployed.replica(echo=False)

        def status() -> int:
            return replica.request("GET", "/v1/upgrades").status_code

        def time_to_refuse() -> float:
            asked = time.monotonic()
            assert status() == 503
            return time.monotonic() - asked

        while True:
            poll(lambda: status() == 200)
            time.sleep(random.uniform(0, SPREAD_SECONDS))
            take_away(deployed.postgres)
            yield time_to_refuse(), time_to_refuse()
            bring_back(deployed.postgres)


def report(what: str, seconds: list[float], note: str = "") -> None:
    figures = f"median {statistics.median(seconds):6.3f} s, worst {max(seconds):6.3f} s"
    print(f"{what:<36}{figures}{note}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures takeover, and the time to a 503.")
    parser.add_argument("--trials", type=int, default=10, help="of each kind (default: 10)")
    trials = parser.parse_args().trials
    if trials < 1:
        parser.error("--trials must be at least 1")

    for strike in (signal.SIGKILL, signal.SIGSTOP):
        seconds = list(islice(takeovers(strike), trials))
        verdict = "met" if max(seconds) <= TARGET_SECONDS else "MISSED"
        report(f"takeover after {strike.name}", seconds, f"; target {TARGET_SECONDS} s {verdict}")
    for outage, take_away, bring_back in (
        ("stopped", Postgres.stop, Postgres.start),
        ("frozen", Postgres.freeze, Postgres.thaw),
    ):
        pairs = list(islice(refusals(take_away, bring_back), trials))
        report(f"first 503 with Postgres {outage}", [first for first, _ in pairs])
        report(f"next 503 with Postgres {outage}", [second for _, second in pairs])


if __name__ == "__main__":
    main()
