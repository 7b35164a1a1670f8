"""Loopback ports for servers that must be told their port."""

import random
import socket
from itertools import islice

# The kernel gives outgoing connections ports from 32768 up. One of those could be taken before the
# server binds it, or while the server restarts.
_UNASSIGNED = range(12_000, 32_768)


def free_ports(count: int) -> list[int]:
    # At random, so that test runs side by side do not make the same choice.
    candidates = random.SystemRandom().sample(_UNASSIGNED, 100)
    return list(islice(filter(_is_free, candidates), count))


def free_port() -> int:
    [port] = free_ports(1)
    return port


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
