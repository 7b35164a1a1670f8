"""Each test has its own stub and service, since many samples describe the same cluster."""

from collections.abc import Iterator

import pytest

from samples.aks import Azure
from samples.gke import Google
from samples.stub import Stub, serving
from service import Kratchet, service
from sheets import Sheets


@pytest.fixture
def stub() -> Iterator[Stub]:
    with serving() as running:
        yield running


@pytest.fixture
def kratchet(stub: Stub) -> Iterator[Kratchet]:
    with service(stub.origin) as running:
        yield running


@pytest.fixture
def azure(stub: Stub, sheets: Sheets, kratchet: Kratchet) -> Azure:
    return Azure(stub, sheets, kratchet)


@pytest.fixture
def google(stub: Stub, sheets: Sheets, kratchet: Kratchet) -> Google:
    return Google(stub, sheets, kratchet)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """The census counts what the other tests have read, so it goes last."""
    items.sort(key=lambda item: item.path.name == "test_census.py")
