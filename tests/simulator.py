"""The simulator's control API."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import requests

from binary import listening

T = TypeVar("T")


@dataclass
class Simulator:
    origin: str

    def call(self, method: str, path: str, body: Any = None) -> Any:
        response = requests.request(method, f"{self.origin}/_sim{path}", json=body, timeout=30)
        assert response.ok, response.text
        return response.json()

    def account(self, vendor: str) -> dict[str, Any]:
        return self.call("GET", f"/accounts/{vendor}")

    def create(self, **cluster: Any) -> dict[str, Any]:
        return self.call("POST", "/clusters", cluster)

    def truth(self, name: str) -> dict[str, Any]:
        return self.call("GET", f"/clusters/{name}")

    def violations(self) -> list[str]:
        return [each["code"] for each in self.call("GET", "/ledger")["violations"]]


@contextmanager
def simulator(*options: str) -> Iterator[Simulator]:
    with listening("sim", *options) as origin:
        yield Simulator(origin)


def poll(look: Callable[[], T], until: Callable[[T], bool]) -> T:
    """Looks until the state is reached. The limit only keeps a broken test from hanging."""
    limit = time.monotonic() + 60
    while not until(seen := look()):
        assert time.monotonic() < limit, f"still {seen}"
        time.sleep(0.1)
    return seen
