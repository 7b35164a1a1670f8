"""Postgres as companies set it up: behind a pooler, with few rights, and with other defaults."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest

from deployment import Deployment
from fleet import Cluster, assert_a_rollout_succeeds
from pgbouncer import pgbouncer
from simulator import Simulator


def test_it_works_through_pgbouncer_in_session_mode(deployed: Deployment, sim: Simulator) -> None:
    with pgbouncer(deployed.postgres) as url:
        replica = deployed.replica(DATABASE_URL=url)
        assert_a_rollout_succeeds(sim, replica.api, Cluster("shop", "gke"))
        # Enough at once to open every connection, all of which PgBouncer's default pool must hold.
        paths = ["/v1/clusters/shop", "/v1/upgrades"] * 100
        with ThreadPoolExecutor(60) as callers:
            answers = callers.map(lambda path: replica.request("GET", path), paths)
            assert {answer.status_code for answer in answers} == {200}
        assert replica.stop() == 0
        assert deployed.replica(DATABASE_URL=url).is_ready()


@pytest.mark.parametrize(
    ("mode", "round_robin"), [("transaction", "0"), ("transaction", "1"), ("statement", "0")]
)
def test_a_pooler_that_gives_no_session_is_named(
    deployed: Deployment, mode: str, round_robin: str
) -> None:
    with pgbouncer(deployed.postgres, pool_mode=mode, server_round_robin=round_robin) as url:
        if round_robin == "1":
            # It then has several server connections to go round.
            with ExitStack() as others:
                for _ in range(4):
                    others.enter_context(psycopg.connect(url)).execute("select 1")
        said = deployed.replica(DATABASE_URL=url).refusal()
    assert "PgBouncer" in said and "transaction mode" in said and "pool_mode = session" in said
    assert deployed.postgres.value("select to_regclass('_sqlx_migrations')") is None


def test_a_role_needs_only_a_schema_of_its_own(deployed: Deployment, sim: Simulator) -> None:
    database = deployed.postgres
    database.add_role("app")
    database.execute("revoke all on schema public from public, app")
    database.execute("create schema app; grant usage on schema app to app")
    deployed.settings["DATABASE_URL"] = database.url_for("app")
    assert "the role needs CREATE on its schema" in deployed.replica().refusal()

    database.execute("grant create on schema app to app")
    assert_a_rollout_succeeds(sim, deployed.replica().api, Cluster("shop", "gke"))


def test_a_role_that_cannot_migrate_runs_on_a_schema_that_is_up_to_date(
    deployed: Deployment, sim: Simulator
) -> None:
    database, migrator = deployed.postgres, deployed.api_only()
    assert migrator.is_ready() and migrator.stop() == 0
    database.add_role("app")
    database.execute(
        """revoke create on schema public from app;
           revoke temporary on database postgres from public;
           grant select, insert, update, delete on all tables in schema public to app;
           grant usage, select, update on all sequences in schema public to app"""
    )
    replica = deployed.replica(DATABASE_URL=database.url_for("app"))
    assert_a_rollout_succeeds(sim, replica.api, Cluster("shop", "gke"))


def test_the_servers_defaults_do_not_weaken_a_commit(deployed: Deployment) -> None:
    database = deployed.postgres
    database.configure(synchronous_commit="off", default_transaction_isolation="repeatable read")
    replica = deployed.api_only()
    assert replica.is_ready()
    database.execute(
        """alter table rules add column written_with text default
           current_setting('synchronous_commit') || ', ' ||
           current_setting('transaction_isolation')"""
    )
    replica.api.call("PUT", "/freezes/audit", {"selector": "*", "reason": "Audit"})
    assert database.value("select written_with from rules") == "on, read committed"


def test_it_connects_over_a_unix_socket(deployed: Deployment) -> None:
    database = deployed.postgres
    url = f"{database.url}?host={database.socket_folder}&sslmode=require"
    assert deployed.api_only(DATABASE_URL=url).is_ready()
    by_address = (
        "select from pg_stat_activity where application_name = 'kratchet' and client_port > 0"
    )
    assert database.rows(by_address) == []
