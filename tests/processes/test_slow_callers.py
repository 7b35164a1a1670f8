"""Callers who hold requests open, and whether the others can still get in."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack

import pytest
import requests

from deployment import Deployment, Replica
from service import Kratchet
from simulator import poll

LIMIT = 16
SLOW_BODY = "POST /v1/clusters/shop/plan"
FREEZE = {"selector": "*", "reason": "An incident"}


@pytest.fixture
def replica(deployed: Deployment) -> Replica:
    return deployed.api_only(KRATCHET_MAX_REQUESTS=str(LIMIT))


@pytest.fixture
def held() -> Iterator[ExitStack]:
    with ExitStack() as sockets:
        yield sockets


def new_token(replica: Replica, name: str, role: str = "viewer") -> str:
    return replica.api.call("POST", "/tokens", {"name": name, "roles": [role]}, expect=201)["token"]


def begin(replica: Replica, held: ExitStack, token: str, request: str) -> bool:
    """Sends a request's head and none of its body, and says whether it was let in."""
    port = int(replica.origin.rpartition(":")[2])
    caller = held.enter_context(socket.create_connection(("127.0.0.1", port), timeout=30))
    body = "Content-Length: 100\r\nExpect: 100-continue\r\n" if request == SLOW_BODY else ""
    head = f"{request} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {token}\r\n{body}\r\n"
    caller.sendall(head.encode())
    status = caller.recv(4096).split()[1]
    assert status in (b"100", b"200", b"503"), status
    return status != b"503"


def take_all(replica: Replica, held: ExitStack, token: str, request: str = SLOW_BODY) -> int:
    return sum(begin(replica, held, token, request) for _ in range(LIMIT * 2))


def test_one_caller_cannot_keep_the_others_out(replica: Replica, held: ExitStack) -> None:
    slow, operator = new_token(replica, "slow"), new_token(replica, "other", "operator")
    assert take_all(replica, held, slow) == LIMIT

    replica.api.call("PUT", "/freezes/incident", FREEZE)
    Kratchet(replica.origin, operator).call("GET", "/upgrades")
    assert Kratchet(replica.origin, "made-up").call("GET", "/upgrades", expect=503)

    held.close()
    headers = {"Authorization": f"Bearer {slow}"}
    poll(lambda: requests.get(f"{replica.origin}/v1/upgrades", headers=headers, timeout=30).ok)


def test_many_viewers_cannot_keep_an_admin_out(replica: Replica, held: ExitStack) -> None:
    viewers = [new_token(replica, f"slow-{number}") for number in range(5)]
    assert [take_all(replica, held, token) for token in viewers] == [LIMIT, 1, 1, 0, 0]
    replica.api.call("PUT", "/freezes/incident", FREEZE)


def test_one_caller_cannot_take_every_event_stream(replica: Replica, held: ExitStack) -> None:
    greedy, other = new_token(replica, "greedy"), new_token(replica, "other")
    assert take_all(replica, held, greedy, "GET /v1/events/stream") == LIMIT
    assert begin(replica, held, other, "GET /v1/events/stream")
