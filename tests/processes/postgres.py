"""A throwaway Postgres that can be stopped, frozen and crashed, and comes back on its port."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import psycopg

from simulator import poll


class Postgres:
    def __init__(self, folder: Path) -> None:
        self.log = folder / "log"
        self.password = secrets.token_hex(16)
        self._folder = folder
        self._port = _free_port()
        self.url = f"postgres://postgres:{self.password}@127.0.0.1:{self._port}/postgres"
        self._owner: dict[str, Any] = {}
        # Postgres refuses to run as root.
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            self._owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        (folder / "password").write_text(self.password)
        (folder / "password").chmod(0o644)
        access = ["--username=postgres", "--auth=password", "--pwfile=password"]
        initdb = self._run("initdb", *access, "--encoding=UTF8", "--no-locale", "--no-sync")
        assert initdb.wait() == 0, self.log.read_text()
        self.start()

    def start(self) -> None:
        self._postmaster = self._run(
            "postgres",
            f"--port={self._port}",
            "--listen_addresses=127.0.0.1",
            "--unix_socket_directories=",
            "--fsync=on",
            "--log_statement=ddl",
        )
        poll(self._answers)

    @property
    def pid(self) -> int:
        return self._postmaster.pid

    def stop(self) -> None:
        """Postgres's fast shutdown, which ends its sessions."""
        self._postmaster.send_signal(signal.SIGINT)
        self._postmaster.wait(60)

    def freeze(self) -> None:
        self._signal_all(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal_all(signal.SIGCONT)

    def crash(self) -> None:
        killed = self._signal_all(signal.SIGKILL)
        self._postmaster.wait(60)
        # A new postmaster refuses to start while one of them is attached to the shared memory.
        poll(lambda: all(map(_has_ended, killed)))

    def close(self) -> None:
        if self._postmaster.poll() is None:
            self.thaw()
            self._postmaster.send_signal(signal.SIGQUIT)
            self._postmaster.wait(60)

    def connect(self) -> psycopg.Connection[tuple[Any, ...]]:
        return psycopg.connect(self.url, autocommit=True, connect_timeout=30)

    def rows(self, query: str, *values: object) -> list[tuple[Any, ...]]:
        with self.connect() as connection:
            return connection.execute(query.encode(), values or None).fetchall()

    def value(self, query: str, *values: object) -> Any:
        [(value,)] = self.rows(query, *values)
        return value

    def _run(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            return subprocess.Popen(
                [find_program(program), "-D", "data", *arguments],
                cwd=self._folder,
                env={},
                stdout=log,
                stderr=log,
                **self._owner,
            )

    def _answers(self) -> bool:
        assert self._postmaster.poll() is None, self.log.read_text()
        with suppress(psycopg.OperationalError), self.connect():
            return True
        return False

    def _signal_all(self, number: signal.Signals) -> list[psutil.Process]:
        """Each child has a process group of its own, so they are signalled one by one."""
        postmaster = psutil.Process(self._postmaster.pid)
        # Held still, it forks no child that the list would miss.
        postmaster.suspend()
        poll(lambda: postmaster.status() == psutil.STATUS_STOPPED)
        family = [*postmaster.children(), postmaster]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return family


@contextmanager
def postgres() -> Iterator[Postgres]:
    with TemporaryDirectory(prefix="kratchet-postgres-") as folder:
        server = Postgres(Path(folder))
        try:
            yield server
        finally:
            server.close()


def find_program(program: str) -> str:
    installed = Path("/usr/lib/postgresql").glob(f"*/bin/{program}")
    found = max(map(str, installed), default=None) or shutil.which(program)
    assert found, f"{program} is not installed"
    return found


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _has_ended(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
