"""Kills and freezes replicas and crashes Postgres, each timed to a cluster's first write."""

import json
import random
import signal
import time
from collections import Counter
from collections.abc import Callable

import requests

from binary import Process
from deployment import Deployment, Replica
from fleet import Cluster
from simulator import poll

SENDING = "sending a write"

# Starts the upgrades that the fault is to interrupt.
Begin = Callable[[], None]


class Storm:
    def __init__(self, deployed: Deployment, replicas: int, freeze_seconds: float) -> None:
        self.deployed = deployed
        self.replicas = [deployed.replica() for _ in range(replicas)]
        self.tally: Counter[str] = Counter()
        # How many upgrades had a step under way, at each strike.
        self.in_flight: list[int] = []
        self._freeze_seconds = freeze_seconds

    def start_upgrade(self, cluster: Cluster) -> str:
        """Retries with the same idempotency key until a replica accepts the upgrade."""

        def ask() -> str | None:
            path, key = f"/v1/clusters/{cluster.name}/upgrades", {"Idempotency-Key": cluster.name}
            try:
                answer = random.choice(self.replicas).request("POST", path, cluster.request, key)
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                return None
            if answer.status_code == 503:
                return None
            assert answer.status_code == 202, answer.text
            return answer.json()["id"]

        return poll(ask)

    def kill_before_sending(self, mark: Cluster, begin: Begin) -> None:
        """The log line follows the intent, so this races the write and may fall on either side."""

        def kill_sender(replica: Process, line: str) -> None:
            if _announces(line, mark):
                replica.send(signal.SIGKILL)
                for each in self.replicas:
                    each.on_line = None

        for replica in self.replicas:
            replica.on_line = kill_sender
        begin()
        self._kill_and_restart(self._sender(mark))

    def kill_before_the_answer(self, mark: Cluster, begin: Begin) -> None:
        self._kill_and_restart(self._hold_write(mark, begin))
        self.deployed.sim.clear_faults()

    def kill_any(self) -> None:
        self._kill_and_restart(random.choice(self.replicas))

    def freeze(self, mark: Cluster, begin: Begin) -> None:
        """The replica wakes with an answer in hand, for a job that is no longer its own."""
        replica = self._hold_write(mark, begin)
        self._note("freezes")
        replica.send(signal.SIGSTOP)
        self.deployed.sim.clear_faults()
        time.sleep(self._freeze_seconds)
        replica.send(signal.SIGCONT)

    def crash_postgres(self, mark: Cluster, begin: Begin) -> None:
        """The vendor's response arrives while Postgres is down."""
        self._hold_write(mark, begin)
        self._note("crashes of Postgres")
        self.deployed.postgres.crash()
        self.deployed.sim.clear_faults()
        for replica in self.replicas:
            poll(lambda it=replica: it.request("GET", "/readyz").status_code == 503)
        self.deployed.postgres.start()

    def _hold_write(self, mark: Cluster, begin: Begin) -> Replica:
        sim = self.deployed.sim
        sim.fault("write", mark.name, kind="hold", applied=True)
        begin()
        poll(lambda: sim.ledger(mark.name)["writes"])
        return self._sender(mark)

    def _sender(self, mark: Cluster) -> Replica:
        def announcements() -> dict[str, Replica]:
            lines = ((line, replica) for replica in self.replicas for line in list(replica.log))
            return {json.loads(it)["timestamp"]: who for it, who in lines if _announces(it, mark)}

        by_time = poll(announcements)
        return by_time[max(by_time)]

    def _kill_and_restart(self, replica: Replica) -> None:
        self._note("kills")
        replica.kill()
        successor = self.deployed.replica()
        assert successor.origin
        self.replicas[self.replicas.index(replica)] = successor

    def _note(self, strike: str) -> None:
        self.tally[strike] += 1
        under_way = "select count(*) from intents where settlement is null"
        self.in_flight.append(self.deployed.postgres.value(under_way))


def _announces(line: str, cluster: Cluster) -> bool:
    return SENDING in line and f'"{cluster.name}"' in line
