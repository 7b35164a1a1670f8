"""Keeps every Python test, and the vendors' clients, on loopback."""

import os
import socket
from typing import Any

import pytest

VENDOR_VARIABLES = ("AWS_", "AZURE_", "GCE_", "GOOGLE_", "OVH_", "VOLC")


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch: pytest.MonkeyPatch) -> None:
    """Hides this machine's credentials and proxies, and fails a look-up of any other host."""
    for name in list(os.environ):
        if name.startswith(VENDOR_VARIABLES) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    resolve = socket.getaddrinfo

    def resolve_loopback(host: str, *args: Any, **kwargs: Any) -> Any:
        assert host in ("127.0.0.1", "localhost"), f"a client tried to reach {host}"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
