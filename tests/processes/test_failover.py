"""A Postgres that is up but accepts no writes, and one that vanishes with connections open."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from database_proxy import Proxy, proxy
from deployment import Deployment, Replica
from fleet import Cluster, add_accounts
from postgres import Postgres, postgres
from prometheus import scrape
from simulator import Simulator, poll

SESSIONS = "pg_stat_activity where application_name = 'kratchet'"


@pytest.fixture
def address(deployed: Deployment) -> Iterator[Proxy]:
    with proxy(deployed.postgres.port) as running:
        deployed.settings["DATABASE_URL"] = deployed.postgres.url_for(port=running.port)
        yield running


@contextmanager
def within(seconds: float) -> Iterator[None]:
    began = time.monotonic()
    yield
    took = time.monotonic() - began
    print(f"took {took:.1f} s of {seconds} s")
    assert took < seconds


def freeze(replica: Replica) -> int:
    rule = {"selector": "nothing", "reason": f"At {time.time()}"}
    return replica.request("PUT", "/v1/freezes/audit", rule).status_code


def assert_goes_down(replica: Replica, cause: str) -> None:
    with within(10):
        poll(lambda: not replica.is_ready())
    assert scrape(replica).value("kratchet_database_up") == 0
    assert freeze(replica) == 503
    poll(lambda: any(cause in record.get("cause", "") for record in replica.records()))


def assert_comes_back(replica: Replica) -> None:
    with within(10):
        poll(replica.is_ready)
    # More often than it has connections, so that no bad one can be left among them.
    assert {freeze(replica) for _ in range(25)} == {200}
    assert scrape(replica).value("kratchet_database_up") == 1


def test_a_replica_is_not_ready_while_the_address_leads_to_a_standby(
    deployed: Deployment, sim: Simulator, address: Proxy
) -> None:
    replica = deployed.replica(KRATCHET_LEASE="3s")
    add_accounts(sim, replica.api, "gke")
    cluster = Cluster("shop", "gke").register(sim, replica.api)
    upgrade = cluster.start(replica.api)
    upgrade.until(lambda it: it["steps"][0]["operation"])

    with postgres(standby_of=deployed.postgres) as standby:
        address.leads_to = standby.port
        address.reset()
        assert_goes_down(replica, "read-only")
        assert "read-only: a standby" in deployed.replica().refusal()

        # The standby stays up, and so would any connection to it.
        address.leads_to = deployed.postgres.port
        assert_comes_back(replica)
        sim.pace("300ms")
        upgrade.ends("succeeded")
    cluster.assert_upgraded_once(sim)


def test_a_replica_is_not_ready_while_the_server_is_read_only(deployed: Deployment) -> None:
    replica = deployed.replica()
    assert replica.is_ready()
    deployed.postgres.configure(default_transaction_read_only="on")
    assert_goes_down(replica, "read-only")
    deployed.postgres.configure(default_transaction_read_only="off")
    assert_comes_back(replica)


@pytest.mark.parametrize(
    ("harm", "cure", "cause"),
    [
        ("connection limit 1", "connection limit -1", "too many connections"),
        ("set default_transaction_read_only = on", "reset all", "read-only"),
    ],
    ids=["out of connections", "new sessions are read-only"],
)
def test_a_replica_is_not_ready_when_only_its_probe_can_write(
    deployed: Deployment, harm: str, cure: str, cause: str
) -> None:
    database = deployed.postgres
    database.add_role("app")
    replica = deployed.replica(DATABASE_URL=database.url_for("app"))
    poll(lambda: database.rows(f"select from {SESSIONS} and query like 'insert into write_probe%'"))

    database.execute(f"alter role app {harm}")
    database.rows(f"select pg_terminate_backend(pid) from {SESSIONS} and query !~ 'write_probe'")
    assert_goes_down(replica, cause)
    database.execute(f"alter role app {cure}")
    assert_comes_back(replica)


def test_a_replica_is_not_ready_while_commits_wait_for_a_standby(deployed: Deployment) -> None:
    replica = deployed.api_only()
    assert replica.is_ready()
    deployed.postgres.configure(synchronous_standby_names="absent")
    assert_goes_down(replica, "lock timeout")
    # Later probes give up instead of piling up. The heartbeat's commit may be waiting too.
    waiting = f"{SESSIONS} and wait_event = 'SyncRep' and query ~ 'write_probe'"
    assert deployed.postgres.value(f"select count(*) from {waiting}") == 1
    deployed.postgres.configure(synchronous_standby_names="")
    assert_comes_back(replica)


@contextmanager
def a_pass_in_a_query(database: Postgres) -> Iterator[None]:
    with database.connect() as blocker:
        blocker.execute("begin; lock table accounts")
        blocked = f"select from {SESSIONS} and wait_event_type = 'Lock' and query ~ 'lateral'"
        poll(lambda: database.rows(blocked))
        yield


@pytest.mark.parametrize("sends_reset", [True, False], ids=["with a reset", "with no reset"])
def test_an_upgrade_goes_on_within_30_seconds_of_a_failover(
    deployed: Deployment, sim: Simulator, address: Proxy, sends_reset: bool
) -> None:
    primary, replica = deployed.postgres, deployed.replica()
    add_accounts(sim, replica.api, "gke")
    cluster = Cluster("shop", "gke").register(sim, replica.api)
    upgrade = cluster.start(replica.api)
    upgrade.until(lambda it: it["steps"][0]["operation"])

    with postgres(standby_of=primary) as standby:
        primary.configure(synchronous_standby_names="*")
        poll(lambda: primary.rows("select from pg_stat_replication where sync_state = 'sync'"))
        with a_pass_in_a_query(primary):
            address.leads_to = standby.port
            if sends_reset:
                address.reset()
            else:
                address.silence()
        with within(30):
            primary.crash()
            assert standby.value("select pg_promote()")
            sim.pace("100ms")
            poll(lambda: len(sim.ledger(cluster.name)["writes"]) > 1)
            poll(lambda: address.carries(b"LISTEN"))
        assert_comes_back(replica)
        upgrade.ends("succeeded")
        with within(10):
            assert replica.stop() == 0
    cluster.assert_upgraded_once(sim)


def test_connections_that_go_silent_are_replaced_although_the_probe_is_answered(
    deployed: Deployment, sim: Simulator, address: Proxy
) -> None:
    replica = deployed.replica(KRATCHET_LEASE="3s")
    add_accounts(sim, replica.api, "gke")
    cluster = Cluster("shop", "gke").register(sim, replica.api)
    upgrade = cluster.start(replica.api)
    upgrade.until(lambda it: it["steps"][0]["operation"])

    with a_pass_in_a_query(deployed.postgres):
        address.silence(lambda link: b"write_probe" not in link.sent)
    with within(30):
        sim.pace("100ms")
        poll(lambda: len(sim.ledger(cluster.name)["writes"]) > 1)
        poll(lambda: address.carries(b"LISTEN"))
    poll(lambda: replica.request("GET", f"/v1/upgrades/{upgrade.id}").json().get("done"))
    upgrade.ends("succeeded")
    cluster.assert_upgraded_once(sim)
