"""Each test has its own Postgres, simulator and replicas, since most tests kill or break them."""

from collections.abc import Iterator

import pytest

from deployment import Deployment, deployment
from simulator import Simulator


@pytest.fixture
def deployed() -> Iterator[Deployment]:
    with deployment() as running:
        running.settings["KRATCHET_POLL_INTERVAL"] = "200ms"
        yield running


@pytest.fixture
def sim(deployed: Deployment) -> Simulator:
    return deployed.sim
