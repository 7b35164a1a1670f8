"""What the processes and the database have used."""

import re
import time
from contextlib import suppress
from pathlib import Path

import psutil

from deployment import Deployment, Replica
from postgres import Postgres
from prometheus import scrape
from simulator import poll


class Cores:
    """The share of a core that the service and Postgres have each used since this was made."""

    def __init__(self, deployed: Deployment, replica: Replica) -> None:
        self._pids = {"Kratchet": replica.pid, "Postgres": deployed.postgres.pid}
        self._began = time.monotonic()
        self._before = {name: _seconds(pid) for name, pid in self._pids.items()}

    def percent(self) -> dict[str, float]:
        lasted = time.monotonic() - self._began
        return {
            it: (_seconds(pid) - self._before[it]) / lasted * 100 for it, pid in self._pids.items()
        }


def _seconds(pid: int) -> float:
    parent, seconds = psutil.Process(pid), 0.0
    for process in [parent, *parent.children()]:
        with suppress(psutil.NoSuchProcess):
            used = process.cpu_times()
            seconds += used.user + used.system + used.children_user + used.children_system
    return seconds


def peak_megabytes(replica: Replica) -> float:
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{replica.pid}/status").read_text())
    assert peak
    return int(peak[1]) * 1024 / 1e6


def count(replica: Replica, metric: str, **labels: str) -> float:
    samples = (it for it in scrape(replica).samples() if it.name == metric)
    return sum(it.value for it in samples if labels.items() <= it.labels.items())


def rows_scanned(postgres: Postgres) -> dict[str, int]:
    """By table, the rows that sequential scans have read."""
    return dict(postgres.rows("select relname, seq_tup_read from pg_stat_user_tables"))


def await_upgrades(postgres: Postgres, limit: float) -> None:
    with postgres.connect() as connection:
        live = "select from upgrades where outcome is null limit 1"
        poll(lambda: not connection.execute(live).fetchall(), limit=limit)
    assert postgres.rows("select distinct outcome from upgrades") == [("succeeded",)]
