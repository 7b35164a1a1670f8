"""How soon the vendor gets a write, once what held the work has gone.

Every setting is at its default. The API and the workers are on different replicas. Run it with
the Python packages of tests/requirements.txt:

    KRATCHET_BIN=target/release/kratchet python benches/waking.py [--trials 5]
"""

import argparse
import random
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path

sys.path += [str(Path(__file__).parents[1] / "tests" / it) for it in ("", "processes", "reference")]

from deployment import Deployment, Replica, deployment
from fleet import Cluster, add_accounts
from service import Json, Kratchet

TARGET_SECONDS = 2
# Long enough for the work to be requested and to begin waiting.
LEAD = timedelta(seconds=3)

# Ends the hold on the work at the given path, and gives the moment at which it ended.
Release = Callable[[str], float]


@dataclass
class Trial:
    front: Replica
    cluster: str

    def put(self, kind: str, **rule: str) -> None:
        selector = {"selector": f"trial={self.cluster}"}
        self.front.api.call("PUT", f"/{kind}/{self.cluster}", selector | rule)

    def now(self, method: str, path: str) -> float:
        time.sleep(random.uniform(1, 2))
        asked = time.time()
        self.front.request(method, f"/v1{path}").raise_for_status()
        return asked

    def window_opens(self) -> Release:
        opens = (datetime.now(UTC) + LEAD).replace(microsecond=0)
        start, end = (f"{it:%H:%M:%S}" for it in (opens, opens + timedelta(hours=1)))
        self.put("windows", start=start, end=end, time_zone="UTC")
        return lambda _: opens.timestamp()

    def freeze_runs_out(self) -> Release:
        until = datetime.now(UTC) + LEAD
        self.put("freezes", until=until.isoformat(), reason="Trial")
        return lambda _: until.timestamp()

    def freeze_is_lifted(self) -> Release:
        self.put("freezes", reason="Trial")
        return lambda _: self.now("DELETE", f"/freezes/{self.cluster}")

    def approval_comes(self) -> Release:
        self.put("protections")
        return lambda path: self.now(
            "POST", f"{path}/stages/all/approve" if "rollouts" in path else f"{path}/approve"
        )


def upgrade(api: Kratchet, cluster: str) -> str:
    return f"/upgrades/{api.start(cluster, version='1.34').id}"


def rollout(api: Kratchet, cluster: str) -> str:
    order: Json = {"name": cluster, "selector": f"trial={cluster}", "upgrade": {"version": "1.34"}}
    return f"/rollouts/{api.call('POST', '/rollouts', order, expect=202)['id']}"


def delay(
    deployed: Deployment,
    trial: Trial,
    hold: Callable[[Trial], Release],
    ask: Callable[[str], str],
) -> float:
    body = Cluster(trial.cluster, "gke").create(deployed.sim) | {"labels": {"trial": trial.cluster}}
    trial.front.api.call("POST", "/clusters", body, expect=201)
    release = hold(trial)
    released = release(ask(trial.cluster))
    while not deployed.sim.ledger(trial.cluster)["writes"]:
        assert time.time() - released < 120, "the work never started"
        time.sleep(0.01)
    seconds = time.time() - released
    assert seconds > 0, "the work started while it was held"
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures how soon held work starts.")
    parser.add_argument("--trials", type=int, default=5, help="of each kind (default: 5)")
    trials = parser.parse_args().trials
    if trials < 1:
        parser.error("--trials must be at least 1")

    holds = Trial.window_opens, Trial.freeze_runs_out, Trial.freeze_is_lifted, Trial.approval_comes
    names = (f"trial-{number}" for number in count())
    with deployment() as deployed:
        front = deployed.api_only(echo=False)
        assert deployed.replica(echo=False).origin
        add_accounts(deployed.sim, front.api, "gke")
        token = {"name": "requester", "roles": ["operator"]}
        requester = Kratchet(
            front.origin, front.api.call("POST", "/tokens", token, expect=201)["token"]
        )
        for hold in holds:
            for kind in (upgrade, rollout):
                ask = partial(kind, requester)
                seconds = [
                    delay(deployed, Trial(front, next(names)), hold, ask) for _ in range(trials)
                ]
                verdict = "met" if max(seconds) <= TARGET_SECONDS else "MISSED"
                figures = f"median {statistics.median(seconds):.3f} s, worst {max(seconds):.3f} s"
                what = f"{hold.__name__.replace('_', ' ')}, {kind.__name__}"
                print(f"{what:<28}{figures}; target {TARGET_SECONDS} s {verdict}", flush=True)


if __name__ == "__main__":
    main()
