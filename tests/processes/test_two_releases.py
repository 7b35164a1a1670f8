"""This release beside 0.1.0, and beside a newer one whose migration the test applies itself."""

from pathlib import Path

import psycopg
import pytest

from deployment import Deployment
from fleet import Cluster, add_accounts, assert_a_rollout_succeeds
from postgres import Postgres
from simulator import Simulator, poll

MIGRATIONS = Path(__file__).parents[2] / "migrations"
# What an older release's statements might not survive.
CHANGES = [
    "drop ",
    "rename ",
    "alter column",
    "or replace",
    "add constraint",
    "update ",
    "delete from",
]


def test_each_migration_declares_whether_older_releases_can_work_with_it() -> None:
    scripts = {int(path.name[:4]): path.read_text() for path in MIGRATIONS.glob("*.sql")}
    for number in range(8, max(scripts) + 1):
        script = scripts[number]
        declaration = f"required_migration() returns bigint immutable language sql return {number};"
        only_adds = script.startswith("-- Only adds.")
        assert only_adds != (declaration in script), f"See docs/contributing.md about {number}"
        if only_adds:
            lines = [it.partition("--")[0] for it in script.lower().splitlines()]
            assert not [line for line in lines if any(change in line for change in CHANGES)]


def migrate(database: Postgres, statements: str) -> None:
    database.execute(
        f"""{statements};
            insert into _sqlx_migrations (version, description, success, checksum, execution_time)
            values (9000, 'from a newer release', true, '', 0)"""
    )


def test_an_older_replica_runs_and_restarts_after_a_migration_that_only_adds(
    deployed: Deployment, sim: Simulator
) -> None:
    database, running = deployed.postgres, deployed.replica()
    assert running.is_ready()
    tables = "select tablename from pg_tables where schemaname = 'public' and tablename !~ '^_'"
    additions = [
        f"alter table {table} add column new_in_{table} boolean not null default false"
        for (table,) in database.rows(tables)
    ]
    for addition in additions:
        database.execute(addition)
    migrate(database, "create table novelties (name text)")

    restarted = deployed.api_only()
    assert_a_rollout_succeeds(sim, restarted.api, Cluster("shop", "gke"))
    assert running.is_ready()


def test_an_older_replica_stops_working_after_an_incompatible_migration(
    deployed: Deployment, sim: Simulator
) -> None:
    running = deployed.replica()
    add_accounts(sim, running.api, "gke")
    cluster = Cluster("shop", "gke").register(sim, running.api)
    cluster.start(running.api).until(lambda it: it["steps"][0]["operation"])
    migrate(
        deployed.postgres,
        "create or replace function required_migration() returns bigint immutable language sql "
        "return 9000",
    )
    sim.pace("1ms")

    poll(lambda: not running.is_ready())
    said = deployed.replica().refusal()
    assert "a newer release of Kratchet has migrated it" in said and "migration 9000" in said
    assert len(sim.ledger(cluster.name)["writes"]) == 1


def test_a_session_of_0_1_0_can_record_an_answer_but_can_move_nothing(deployed: Deployment) -> None:
    assert deployed.api_only().is_ready()
    # That release names its sessions, and does not say which migrations it has.
    url = deployed.postgres.url
    with psycopg.connect(url, application_name="kratchet", autocommit=True) as old:
        for refused in (
            "update jobs set epoch = epoch + 1",
            "update upgrades set steps = steps, pause_requested = true",
            "update rollouts set pause_requested = true",
            *(f"insert into {it} default values" for it in ("intents", "upgrades", "members")),
        ):
            with pytest.raises(psycopg.errors.CannotConnectNow, match="replace this replica"):
                old.execute(refused.encode())
        old.execute("update upgrades set revision = revision + 1")
        old.execute("update intents set answer = answer, answered_at = answered_at")
        old.execute("update jobs set due_at = now(), woken = true")


def test_a_migration_that_waits_for_a_table_lets_other_queries_by(deployed: Deployment) -> None:
    database, first = deployed.postgres, deployed.api_only()
    assert first.is_ready() and first.stop() == 0
    database.execute(
        """drop table write_probe;
           drop function required_migration, session_is_outdated, refuse_outdated_session cascade;
           delete from _sqlx_migrations where version = 8"""
    )
    with database.connect() as slow, slow.transaction():
        slow.execute("lock table members in row exclusive mode")
        newer, stopped_early = deployed.api_only(), deployed.api_only()
        poll(lambda: any("a migration waits" in line for line in newer.log + stopped_early.log))
        # The migration locks this table before it gets to the one that is held.
        database.execute("set lock_timeout = '10s'; update jobs set woken = true")
        assert stopped_early.stop() == 0
    assert newer.is_ready()
