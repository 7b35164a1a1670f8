"""No vendor that the service supports is left out of the Python tests."""

from pathlib import Path

import pytest

from deployment import Deployment
from vendors import assert_covers_every_vendor, assert_matches_the_service


def test_the_list_of_vendors_matches_the_service(deployed: Deployment) -> None:
    assert_matches_the_service(deployed.api_only().api.call("GET", "/vendors"))


@pytest.mark.parametrize("folder", ["clients", "reference/samples"])
def test_every_vendor_has_a_test_file(folder: str) -> None:
    files = (Path(__file__).parents[1] / folder).glob("test_*.py")
    assert_covers_every_vendor(f"tests/{folder}", (it.stem.split("_")[1] for it in files))
