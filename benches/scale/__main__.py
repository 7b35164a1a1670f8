"""Benchmarks Kratchet at 10,000 clusters, against baselines. Run it with scripts/benchmark."""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

sys.path += [str(Path(__file__).parents[2] / "tests" / it) for it in ("", "processes", "reference")]

import psutil

import browsing
import fleet_rollout
import growth
import idling
import inside
import one_read
import overlaps
import passes
import quotas
import replicas
import rollout
import rollout_growth
import throughput
from figures import Figure, Sizes

DEFAULTS = Sizes(10_000, 2_000, 60, 500, fleet_rollout.VENDORS)
WORKS: dict[str, Callable[[Sizes], Iterator[Figure | str]]] = {
    "rollout": rollout.measure,
    "throughput": throughput.measure,
    "passes": passes.measure,
    "read": one_read.measure,
    "growth": growth.measure,
    "rollout-growth": rollout_growth.measure,
    "overlaps": overlaps.measure,
    "replicas": replicas.measure,
    "idle": idling.measure,
    "inside": inside.measure,
    "console": browsing.measure,
    "quotas": quotas.measure,
    "fleet": fleet_rollout.measure,
    "large": rollout.measure_large,
    "large-with-pools": rollout.measure_large_with_pools,
}


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("works", nargs="*", metavar="WORK", help=f"of {', '.join(WORKS)} (all)")
    parser.add_argument("--clusters", type=int, default=10_000, help="registered (10000)")
    parser.add_argument("--in-flight", type=int, default=2_000, help="upgrades at once (2000)")
    parser.add_argument("--operation", type=int, default=60, help="seconds in a rollout (60)")
    parser.add_argument("--in-account", type=int, default=500, help="in quotas and fleet (500)")
    parser.add_argument(
        "--vendor", action="append", choices=DEFAULTS.vendors, help="in fleet; repeatable (all)"
    )
    given = parser.parse_args()
    if unknown := set(given.works) - set(WORKS):
        parser.error(f"there is no work named {', '.join(sorted(unknown))}")
    if not (200 <= given.in_flight <= given.clusters and given.operation > 0):
        parser.error("--in-flight is from 200 up to --clusters, and --operation at least 1")
    if given.in_account < 1:
        parser.error("--in-account is at least 1")

    vendors = tuple(it for it in DEFAULTS.vendors if it in (given.vendor or DEFAULTS.vendors))
    sizes = Sizes(given.clusters, given.in_flight, given.operation, given.in_account, vendors)
    if replace(sizes, vendors=DEFAULTS.vendors) != DEFAULTS:
        print("The targets hold for the default sizes, and these are others.")
    for name in given.works or WORKS:
        print(f"\n{name}", flush=True)
        before = psutil.cpu_times()
        for figure in WORKS[name](sizes):
            print(figure, flush=True)
        after = psutil.cpu_times()
        stolen = (after.steal - before.steal) / (sum(after) - sum(before)) * 100
        print(Figure("Processor time lost to other virtual machines", stolen, "%"))


if __name__ == "__main__":
    main()
