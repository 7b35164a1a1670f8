"""GET of one upgrade under wrk, against bare axum and sqlx reading its row."""

import os
import re
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from client import Client, each
from deployment import deployment
from figures import Figure, Sizes
from population import register, start

ROUNDS, SECONDS = 3, 5


def measure(sizes: Sizes) -> Iterator[Figure]:
    with deployment() as deployed:
        replica = deployed.api_only(echo=False)
        api = Client.of(replica)
        each(lambda it: start(api, it), register(deployed.sim, api, sizes.in_flight, "gke"))
        newest = api.call("GET", "/v1/upgrades?limit=1")["items"][0]["id"]
        row = deployed.postgres.value("select id from upgrades order by id desc limit 1")
        viewer = api.call("POST", "/v1/tokens", {"name": "viewer", "roles": ["viewer"]})["token"]
        with bare(deployed.postgres.url) as origin:
            urls = f"{replica.origin}/v1/upgrades/{newest}", f"{origin}/{row}"
            rounds = [[wrk(url, viewer) for url in urls] for _ in range(ROUNDS)]
    ours, baseline = map(statistics.median, zip(*rounds, strict=True))
    yield Figure("GET of an upgrade, with a stored token", ours, "/s", baseline, at_least=0.7)


@contextmanager
def bare(database: str) -> Iterator[str]:
    settings = {"BARE_DATABASE_URL": database}
    with subprocess.Popen([os.environ["BARE_BIN"]], env=settings, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().decode().strip()
        finally:
            server.kill()


def wrk(url: str, token: str) -> float:
    command = ["wrk", "-t1", "-c32", f"-d{SECONDS}s", "-H", f"Authorization: Bearer {token}", url]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rate = re.search(r"Requests/sec:\s*([\d.]+)", said)
    assert rate and "Non-2xx" not in said and "Socket errors" not in said, said
    return float(rate[1])
