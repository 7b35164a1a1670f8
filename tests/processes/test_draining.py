"""SIGTERM, while one pass waits for the answer to a write and others are stuck in reads."""

import signal
import time

import pytest

from deployment import Deployment
from fleet import VENDORS, Cluster, add_accounts
from simulator import Simulator, poll

EXIT_WITHIN = 30


def jobs(deployed: Deployment, column: str) -> dict[str, object]:
    rows = deployed.postgres.rows(
        f"select name, {column} from jobs join upgrades on upgrades.id = subject"
        " join clusters on clusters.id = cluster_id"
    )
    return dict(rows)


def leased(deployed: Deployment) -> set[str]:
    """A lease that has only run out was not handed back, so it counts."""
    return {name for name, until in jobs(deployed, "leased_until").items() if until}


@pytest.mark.parametrize("vendor_answers", [True, False], ids=["answered", "never_answered"])
def test_a_replica_drains(deployed: Deployment, sim: Simulator, vendor_answers: bool) -> None:
    api = deployed.api_only().api
    add_accounts(sim, api, *VENDORS)
    writer = Cluster("writer", "vultr").register(sim, api)
    readers = [Cluster(f"reader-{it}", it).register(sim, api) for it in ("gke", "eks", "ovh")]
    latecomer = Cluster("latecomer", "aks").register(sim, api)
    upgrades = {cluster: cluster.start(api) for cluster in [writer, *readers]}
    sim.fault("write", writer.name, kind="hold", applied=True)
    for reader in readers:
        sim.fault("read", reader.name, times=None, kind="hold")

    worker = deployed.replica()
    poll(lambda: sim.ledger(writer.name)["writes"] and sim.ledger()["held"] >= len(upgrades))
    assert leased(deployed) == {cluster.name for cluster in upgrades}
    claims = jobs(deployed, "epoch")

    worker.send(signal.SIGTERM)
    deadline = time.monotonic() + EXIT_WITHIN
    poll(lambda: leased(deployed), lambda names: names == {writer.name})
    upgrades[latecomer] = latecomer.start(api)
    assert worker.is_running
    assert deployed.postgres.rows("select answer from intents") == [(None,)]
    if vendor_answers:
        sim.clear_faults()

    assert worker.wait(deadline - time.monotonic()) == 0
    assert leased(deployed) == set()
    assert jobs(deployed, "epoch") == claims | {latecomer.name: 0}
    answer = deployed.postgres.value("select answer from intents")
    assert list(answer) == ["accepted" if vendor_answers else "error"]
    assert [write["cluster"] for write in sim.ledger()["writes"]] == [writer.name]

    sim.clear_faults()
    sim.pace("300ms")
    deployed.replica()
    for cluster, upgrade in upgrades.items():
        upgrade.ends("succeeded")
        cluster.assert_upgraded_once(sim)
