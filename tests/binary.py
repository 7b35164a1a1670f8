"""Runs the real binary on a free loopback port."""

import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

BINARY = os.environ.get("KRATCHET_BIN", Path(__file__).parents[1] / "target/debug/kratchet")


class Process:
    """A running kratchet process, which inherits no credentials, proxies or settings."""

    def __init__(self, *arguments: str, settings: Mapping[str, str], echo: bool = True) -> None:
        self.log: list[str] = []
        self.on_line: Callable[[Process, str], None] | None = None
        self._origin: str | None = None
        self._listens_or_ended = threading.Event()
        self._child = subprocess.Popen(
            [BINARY, *arguments, "--listen", "127.0.0.1:0"],
            env={"PATH": os.environ["PATH"], "RUST_LOG": "info", "NO_COLOR": "1", **settings},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        # A full pipe would block the process, and pytest shows the echo when a test fails.
        self._reader = threading.Thread(target=self._read, args=[echo], daemon=True)
        self._reader.start()

    @property
    def origin(self) -> str:
        """Waits until the process listens."""
        self._listens_or_ended.wait(120)
        assert self._origin, f"kratchet did not listen:\n{''.join(self.log)}"
        return self._origin

    def has_started(self) -> bool:
        """Waits until the process listens, or has ended without doing so."""
        assert self._listens_or_ended.wait(120)
        return self._origin is not None

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def is_running(self) -> bool:
        return self._child.poll() is None

    def send(self, number: signal.Signals) -> None:
        self._child.send_signal(number)

    def wait(self, limit: float = 60) -> int:
        """Gives the exit code, once the log is complete."""
        code = self._child.wait(limit)
        self._reader.join()
        return code

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        self.wait()

    def stop(self) -> int:
        self.send(signal.SIGTERM)
        try:
            return self.wait()
        finally:
            self.kill()

    def _read(self, echo: bool) -> None:
        assert self._child.stdout
        with self._child.stdout as lines:
            for line in lines:
                if on_line := self.on_line:
                    on_line(self, line)
                self.log.append(line)
                if not self._origin and (said := re.search(r"listening on (http://[\d.:]+)", line)):
                    self._origin = said[1]
                    self._listens_or_ended.set()
                if echo:
                    sys.stderr.write(line)
        self._listens_or_ended.set()


@contextmanager
def listening(*arguments: str, **settings: str) -> Iterator[str]:
    """Gives the origin."""
    process = Process(*arguments, settings=settings)
    try:
        yield process.origin
    finally:
        process.stop()
