"""Nothing is lost or repeated, whichever process dies."""

import random
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import cycle

import pytest

from deployment import Deployment
from fleet import VENDORS, Cluster, add_accounts
from service import Json, Kratchet
from simulator import Simulator, poll
from storm import Storm
from vendors import assert_covers_every_vendor

UPGRADES = 200
LEASE, FREEZE, OPERATION = 3, 5, 3
# A write may leave up to a third of this after its intent, then sit out a freeze, and then take a
# third of an operation to show. The rest is room for a busy machine.
SETTLE = 24

STRIKES = [
    (Storm.kill_before_sending, "vultr"),
    (Storm.kill_before_the_answer, "gke"),
    (Storm.freeze, "ovh"),
    (Storm.kill_before_sending, "ovh"),
    (Storm.kill_before_the_answer, "vultr"),
    (Storm.kill_before_sending, "eks"),
    (Storm.kill_before_the_answer, "aks"),
    (Storm.crash_postgres, "vultr"),
    (Storm.kill_before_sending, "gke"),
    (Storm.kill_before_the_answer, "ovh"),
    (Storm.freeze, "aks"),
    (Storm.kill_before_the_answer, "eks"),
    (Storm.kill_before_the_answer, "volcengine"),
    (Storm.freeze, "vultr"),
    (Storm.kill_before_the_answer, "digitalocean"),
    (Storm.kill_before_sending, "scaleway"),
]
assert_covers_every_vendor("STRIKES", (vendor for _, vendor in STRIKES))


def test_every_accepted_upgrade_ends_once(
    deployed: Deployment, sim: Simulator, capsys: pytest.CaptureFixture[str]
) -> None:
    deployed.settings |= {
        "KRATCHET_LEASE": f"{LEASE}s",
        "KRATCHET_SETTLE": f"{SETTLE}s",
        "KRATCHET_POLL_INTERVAL": "2s",
    }
    sim.pace(f"{OPERATION}s")
    storm = Storm(deployed, replicas=3, freeze_seconds=FREEZE)
    marks = [Cluster(f"mark-{n}", vendor) for n, (_, vendor) in enumerate(STRIKES)]
    others = [
        Cluster(f"fleet-{n}", vendor, hops=2 if n % 5 == 0 else 1)
        for n, vendor in zip(range(UPGRADES - len(marks)), cycle(VENDORS))
    ]
    add_accounts(sim, storm.replicas[0].api, *VENDORS)
    for cluster, replica in zip(marks + others, cycle(storm.replicas)):
        cluster.register(sim, replica.api)

    began = time.monotonic()
    accepted: list[Future[str]] = []
    with ThreadPoolExecutor(4) as clients:
        for n, ((strike, _), mark) in enumerate(zip(STRIKES, marks, strict=True)):
            batch = others[n :: len(STRIKES)]
            # In the middle, so that some upgrades have begun and some are still being asked for.
            batch.insert(len(batch) // 2, mark)

            def begin(batch: list[Cluster] = batch) -> None:
                accepted.extend(clients.submit(storm.start_upgrade, it) for it in batch)

            strike(storm, mark, begin)
            time.sleep(random.random())
            storm.kill_any()

    api = storm.replicas[0].api
    resent: list[str] = []
    poll(lambda: attend_to_live_upgrades(api, sim, resent), lambda live: not live, limit=300)

    ended = {it["id"]: it["state"] for it in upgrades(api)}
    assert ended == {it.result(): "succeeded" for it in accepted}
    assert len(ended) == UPGRADES
    assert sim.violations() == []
    for cluster in marks + others:
        cluster.assert_upgraded_once(sim)
    # An upgrade that needed attention and recovered by itself between two polls counts too.
    calls = deployed.postgres.rows(
        "select name from events join clusters on clusters.id = cluster_id"
        " where type = 'upgrade.needs_attention'"
    )
    assert Counter(name for (name,) in calls) == Counter(resent)

    assert min(storm.in_flight) > 0, "a strike fell on no work"
    assert all(replica.is_running for replica in storm.replicas)
    adopted = adoptions(deployed)
    for (strike, _), mark in zip(STRIKES, marks, strict=True):
        assert strike is not Storm.kill_before_the_answer or mark.name in adopted

    never_arrived = "select count(*) from intents where settlement = 'not_applied'"
    story = dict(storm.tally)
    story["writes applied"] = sum(it["applied"] for it in sim.ledger()["writes"])
    story["adoptions"] = len(adopted)
    story["writes proved absent and sent again"] = deployed.postgres.value(never_arrived)
    story["people called"] = len(resent)
    with capsys.disabled():
        print(f"\n{UPGRADES} upgrades succeeded in {time.monotonic() - began:.0f} s")
        print(f"steps under way at a strike: {min(storm.in_flight)} to {max(storm.in_flight)}")
        print("\n".join(f"{what}: {count}" for what, count in story.items()))


def upgrades(api: Kratchet) -> list[Json]:
    return api.call("GET", "/upgrades?limit=1000")["items"]


def attend_to_live_upgrades(api: Kratchet, sim: Simulator, resent: list[str]) -> list[Json]:
    """Acts as the operator on call, who resends only a write that the vendor never got."""
    # Listing all upgrades is expensive, so do it at most once a second.
    time.sleep(1)
    live = [it for it in upgrades(api) if not it["done"]]
    for upgrade in (it for it in live if it["state"] == "needs_attention"):
        cluster = upgrade["cluster"]
        assert upgrade["error"]["code"] == "write_unconfirmed", upgrade
        assert sim.truth(cluster)["vendor"] in ("digitalocean", "ovh", "vultr"), upgrade
        earlier_steps = sum(step["state"] == "succeeded" for step in upgrade["steps"])
        assert len(sim.ledger(cluster)["writes"]) == earlier_steps, upgrade
        resolution = {"action": "resend", "reason": "The vendor never got the write"}
        api.call("POST", f"/upgrades/{upgrade['id']}/resolve", resolution)
        resent.append(cluster)
    return live


def adoptions(deployed: Deployment) -> list[str]:
    """The cluster of each write that lost its response and was then found at the vendor."""
    rows = deployed.postgres.rows(
        "select name from intents join upgrades on upgrades.id = upgrade_id"
        " join clusters on clusters.id = cluster_id where adopted is not null"
    )
    return [name for (name,) in rows]
