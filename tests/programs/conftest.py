"""Real programs beside Kratchet. KRATCHET_TEST_PROGRAMS names the folder that holds them."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def programs() -> Path:
    folder = os.environ.get("KRATCHET_TEST_PROGRAMS")
    assert folder, "set KRATCHET_TEST_PROGRAMS; .ci/run shows what to install there"
    return Path(folder)
