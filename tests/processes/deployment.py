"""Replicas that share one Postgres and one simulator."""

import base64
import json
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import requests

from binary import Process
from postgres import Postgres, postgres
from service import Json, Kratchet
from simulator import Simulator, simulator


class Replica(Process):
    def __init__(self, settings: Mapping[str, str], echo: bool) -> None:
        super().__init__("serve", settings=settings, echo=echo)
        self.token = settings["KRATCHET_ADMIN_TOKEN"]

    @property
    def api(self) -> Kratchet:
        return Kratchet(self.origin, self.token)

    def request(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> requests.Response:
        """Returns the raw response, for tests that check the status."""
        headers = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        return requests.request(method, self.origin + path, json=body, headers=headers, timeout=90)

    def is_ready(self) -> bool:
        return self.request("GET", "/readyz").status_code == 200

    def refusal(self) -> str:
        """Returns the log of a replica that must fail to start."""
        assert self.wait() != 0
        return "".join(self.log)

    def records(self) -> list[Json]:
        return [json.loads(line) for line in list(self.log)]


class Deployment:
    def __init__(self, database: Postgres, sim: Simulator) -> None:
        self.postgres = database
        self.sim = sim
        self.settings = {
            "DATABASE_URL": database.url,
            "KRATCHET_ADMIN_TOKEN": secrets.token_hex(24),
            "KRATCHET_ENCRYPTION_KEY": base64.b64encode(secrets.token_bytes(32)).decode(),
            "KRATCHET_ALLOWED_ORIGINS": sim.origin,
        }
        self.started: list[Replica] = []

    def replica(self, *, echo: bool = True, **settings: str) -> Replica:
        """Does not wait for it to listen."""
        self.started.append(replica := Replica(self.settings | settings, echo))
        return replica

    def api_only(self, *, echo: bool = True, **settings: str) -> Replica:
        return self.replica(echo=echo, KRATCHET_WORKERS="0", **settings)


@contextmanager
def deployment() -> Iterator[Deployment]:
    """The simulator's work stands still until it is given a pace."""
    with postgres() as database, simulator("--manual", "--no-quotas") as sim:
        deployed = Deployment(database, sim)
        try:
            yield deployed
        finally:
            for replica in deployed.started:
                replica.kill()
