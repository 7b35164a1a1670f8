"""Real programs beside Kratchet. KRATCHET_TEST_PROGRAMS names the folder that holds them."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from kube_scene import Scene, real_scene


@pytest.fixture(scope="session")
def programs() -> Path:
    folder = os.environ.get("KRATCHET_TEST_PROGRAMS")
    assert folder, "set KRATCHET_TEST_PROGRAMS; .ci/run shows what to install there"
    return Path(folder)


@pytest.fixture
def scene(programs: Path) -> Iterator[Scene]:
    with real_scene(programs) as it:
        yield it
