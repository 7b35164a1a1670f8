"""The only list of vendors in the Python tests and the benchmarks.

tests/processes/test_vendors.py compares it with the service's own list.
"""

from collections.abc import Iterable
from typing import Any

VENDORS = ("aks", "digitalocean", "eks", "gke", "ovh", "scaleway", "volcengine", "vultr")


def assert_matches_the_service(answer: dict[str, Any]) -> None:
    """`answer` is the body of `GET /v1/vendors`."""
    different = sorted({it["name"] for it in answer["items"]} ^ set(VENDORS))
    assert not different, f"tests/vendors.py and GET /v1/vendors differ in {', '.join(different)}"


def assert_covers_every_vendor(table: str, names: Iterable[str]) -> None:
    """For a table in which each vendor needs a row. `names` are the vendors of its rows."""
    missing = sorted(set(VENDORS) - set(names))
    assert not missing, f"{table} has nothing for {', '.join(missing)}"
