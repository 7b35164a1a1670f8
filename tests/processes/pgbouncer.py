"""PgBouncer in front of a throwaway Postgres, with its defaults but for what a test names."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from ports import free_port
from postgres import Postgres, unprivileged_owner
from simulator import poll


@contextmanager
def pgbouncer(database: Postgres, **settings: str) -> Iterator[str]:
    """Gives the URL that leads through it."""
    program = shutil.which(os.environ.get("PGBOUNCER", "pgbouncer"))
    assert program, "Put pgbouncer on the PATH, or name it in PGBOUNCER"
    port = free_port()
    settings = {
        "listen_addr": "127.0.0.1",
        "listen_port": str(port),
        "unix_socket_dir": "",
        "auth_file": "users",
        **settings,
    }
    with TemporaryDirectory(prefix="kratchet-pgbouncer-") as name:
        folder = Path(name)
        # Its own folder may be closed to the user that it runs as.
        program = shutil.copy(program, folder)
        (folder / "users").write_text(f'"postgres" "{database.password}"\n')
        lines = ["[databases]", f"postgres = host=127.0.0.1 port={database.port}", "[pgbouncer]"]
        lines += [f"{key} = {value}" for key, value in settings.items()]
        (folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        owner = unprivileged_owner(folder)
        process = subprocess.Popen([program, "pgbouncer.ini"], cwd=folder, env={}, **owner)
        url = database.url_for(port=port)

        def answers() -> bool:
            assert process.poll() is None
            with suppress(psycopg.OperationalError), psycopg.connect(url):
                return True
            return False

        try:
            poll(answers)
            yield url
        finally:
            process.kill()
            process.wait()
