"""An HTTP client with persistent connections, which leaves the CPU to what is measured."""

import json
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from typing import Any, TypeVar
from urllib.parse import quote

from deployment import Replica

T = TypeVar("T")
R = TypeVar("R")


class Client:
    def __init__(self, origin: str, token: str = "") -> None:
        self._address = origin.removeprefix("http://")
        self._headers = {"Authorization": f"Bearer {token}"}
        self._local = threading.local()

    @classmethod
    def of(cls, replica: Replica) -> "Client":
        """Uses a stored token, which costs a database lookup. The first admin token does not."""
        token = {"name": f"bench-{time.monotonic_ns()}", "roles": ["admin"]}
        return cls(replica.origin, replica.api.call("POST", "/tokens", token, expect=201)["token"])

    def send(self, method: str, path: str, body: Any = None) -> tuple[int, bytes]:
        if not hasattr(self._local, "connection"):
            self._local.connection = HTTPConnection(self._address, timeout=400)
        text = None if body is None else json.dumps(body).encode()
        self._local.connection.request(method, path, text, self._headers)
        response = self._local.connection.getresponse()
        return response.status, response.read()

    def call(self, method: str, path: str, body: Any = None) -> Any:
        status, text = self.send(method, path, body)
        assert status < 300, text
        return json.loads(text)

    def all(self, path: str) -> list[Any]:
        """Every page of a list."""
        page = self.call("GET", f"{path}?limit=1000")
        items = list(page["items"])
        while cursor := page["next_cursor"]:
            page = self.call("GET", f"{path}?limit=1000&cursor={quote(cursor)}")
            items += page["items"]
        return items

    def milliseconds(self, path: str) -> float:
        began = time.perf_counter()
        status, text = self.send("GET", path)
        assert status == 200, text
        return (time.perf_counter() - began) * 1000


def each(act: Callable[[T], R], items: Iterable[T], at_once: int = 8) -> list[R]:
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(act, items))
