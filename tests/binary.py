"""Runs the real binary on a free loopback port."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

BINARY = os.environ.get("KRATCHET_BIN", Path(__file__).parents[1] / "target/debug/kratchet")


@contextmanager
def listening(*arguments: str, **settings: str) -> Iterator[str]:
    """Gives the origin. The process inherits no credentials, proxies or settings."""
    command = [BINARY, *arguments, "--listen", "127.0.0.1:0"]
    environment = {"PATH": os.environ["PATH"], "RUST_LOG": "info", "NO_COLOR": "1", **settings}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        assert process.stdout
        # A full pipe would block the process, and pytest shows its log when a test fails.
        relay = threading.Thread(target=_relay, args=[process.stdout], daemon=True)
        try:
            origin = _origin_in(process.stdout)
            relay.start()
            yield origin
        finally:
            process.terminate()
            if relay.is_alive():
                relay.join()


def _origin_in(log: Iterable[str]) -> str:
    seen = ""
    for line in log:
        if origin := re.search(r"http://127\.0\.0\.1:\d+", line):
            return origin.group()
        seen += line
    raise AssertionError(f"kratchet ended before it listened:\n{seen}")


def _relay(log: Iterable[str]) -> None:
    for line in log:
        sys.stderr.write(line)
