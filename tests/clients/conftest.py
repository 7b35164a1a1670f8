"""Starts a simulator for each test, and keeps the vendors' clients on loopback."""

import os
import re
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from simulator import Simulator

BINARY = os.environ.get("KRATCHET_BIN", Path(__file__).parents[2] / "target/debug/kratchet")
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


@pytest.fixture
def sim() -> Iterator[Simulator]:
    command = [BINARY, "sim", "--listen", "127.0.0.1:0", "--operation-time", "600ms"]
    environment = {"RUST_LOG": "info", "NO_COLOR": "1"}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            assert process.stdout
            greeting = process.stdout.readline()
            origin = re.search(r"http://127\.0\.0\.1:\d+", greeting)
            assert origin, greeting
            yield Simulator(origin.group())
        finally:
            process.terminate()
