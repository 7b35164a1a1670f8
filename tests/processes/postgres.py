"""A throwaway Postgres that can be stopped, frozen and crashed, and comes back on its port."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import psycopg

from ports import free_port
from simulator import poll


class Postgres:
    def __init__(self, folder: Path, standby_of: "Postgres | None" = None) -> None:
        self.log = folder / "log"
        self.password: str = standby_of.password if standby_of else secrets.token_hex(16)
        self._folder = self.socket_folder = folder
        self.port = free_port()
        self.url: str = self.url_for()
        self._owner = unprivileged_owner(folder)
        if standby_of:
            copy = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
            making = self._run("pg_basebackup", f"--dbname={standby_of.url}", *copy)
        else:
            (folder / "password").write_text(self.password)
            (folder / "password").chmod(0o644)
            access = ["--username=postgres", "--auth=password", "--pwfile=password"]
            making = self._run("initdb", *access, "--encoding=UTF8", "--no-locale", "--no-sync")
        assert making.wait() == 0, self.log.read_text()
        self.start()

    def url_for(self, role: str = "postgres", *, port: int | None = None) -> str:
        """Every role has the same password. `port` is that of something in front of the server."""
        return f"postgres://{role}:{self.password}@127.0.0.1:{port or self.port}/postgres"

    def add_role(self, name: str) -> None:
        """It is no superuser, and has no rights but those of every role, and CREATE on `public`."""
        self.execute(f"create role {name} login password '{self.password}'")
        self.execute(f"grant create on schema public to {name}")

    def configure(self, **settings: str) -> None:
        """Returns once new sessions have the settings, and whatever else a reload reads."""
        for name, value in settings.items():
            self.execute(f"alter system set {name} = '{value}'")
        before = self.value("select pg_conf_load_time()")
        self.value("select pg_reload_conf()")
        poll(lambda: self.value("select pg_conf_load_time()") > before)

    def write(self, name: str, text: str) -> None:
        """A file in the data folder."""
        path = self._folder / "data" / name
        path.write_text(text)
        path.chmod(0o600)
        os.chown(path, self._owner.get("user", -1), -1)

    def start(self) -> None:
        self._postmaster = self._run(
            "postgres",
            f"--port={self.port}",
            "--listen_addresses=127.0.0.1",
            f"--unix_socket_directories={self.socket_folder}",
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

    def execute(self, statements: str) -> None:
        with self.connect() as connection:
            connection.execute(statements.encode())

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
        # While the postmaster is stopped, it cannot fork a child that the list would miss.
        postmaster.suspend()
        poll(lambda: postmaster.status() == psutil.STATUS_STOPPED)
        family = [*postmaster.children(), postmaster]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return family


@contextmanager
def postgres(standby_of: Postgres | None = None) -> Iterator[Postgres]:
    with TemporaryDirectory(prefix="kratchet-postgres-") as folder:
        server = Postgres(Path(folder), standby_of)
        try:
            yield server
        finally:
            server.close()


def find_program(program: str) -> str:
    installed = Path("/usr/lib/postgresql").glob(f"*/bin/{program}")
    found = max(map(str, installed), default=None) or shutil.which(program)
    assert found, f"{program} is not installed"
    return found


def unprivileged_owner(folder: Path) -> dict[str, Any]:
    """Postgres and PgBouncer refuse to run as root. Gives what `Popen` needs to avoid that."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _has_ended(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
