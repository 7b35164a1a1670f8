from collections.abc import Iterator

import pytest

from simulator import Simulator, simulator


@pytest.fixture
def sim() -> Iterator[Simulator]:
    with simulator("--operation-time", "600ms") as running:
        yield running
