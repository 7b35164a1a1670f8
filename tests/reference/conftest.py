"""The real binary against vendors' specs and recorded answers, which are not ours to ship.

KRATCHET_VENDOR_SHEETS names a folder with <vendor>/spec.json and <vendor>/samples/.
"""

import os
from pathlib import Path

import pytest

from sheets import Sheets


@pytest.fixture(scope="session", autouse=True)
def sheets() -> Sheets:
    folder = os.environ.get("KRATCHET_VENDOR_SHEETS")
    if not folder:
        pytest.skip("KRATCHET_VENDOR_SHEETS is not set")
    assert Path(folder).is_dir(), f"KRATCHET_VENDOR_SHEETS: {folder} is not a folder"
    return Sheets(Path(folder))
