"""Runs each vendor's scene once, and hands the tests what its adapter sent."""

import pytest

from service import service
from sheets import WITH_A_SPEC, Sheets
from simulator import simulator
from specs.checker import Checker
from specs.formats import checker
from specs.scenes import SCENES, Stage
from specs.traffic import Traffic


@pytest.fixture(scope="session", params=WITH_A_SPEC)
def vendor(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture(scope="session")
def spec(vendor: str, sheets: Sheets) -> Checker:
    return checker(vendor, sheets)


@pytest.fixture(scope="session")
def traffic(vendor: str) -> Traffic:
    with (
        simulator("--no-quotas", "--operation-time", "300ms") as sim,
        service(sim.origin) as kratchet,
    ):
        kratchet.add_account(**sim.account(vendor))
        stage = Stage(vendor, sim, kratchet)
        SCENES[vendor](stage)
        ledger, reads = sim.call("GET", "/ledger"), sim.call("GET", "/reads")
    assert ledger["violations"] == []
    assert len(reads) >= ledger["reads"], "the simulator has forgotten the oldest reads"
    return Traffic(reads, ledger["writes"], stage.kinds)
