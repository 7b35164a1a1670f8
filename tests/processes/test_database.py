"""Replicas and their Postgres: its outages, and its first migration."""

import re
from collections.abc import Callable
from pathlib import Path

import psycopg
import pytest
import requests

from deployment import Deployment
from fleet import Cluster, add_accounts
from postgres import Postgres
from prometheus import scrape
from simulator import Simulator, poll

MIGRATIONS = Path(__file__).parents[2] / "migrations"

Action = Callable[[Postgres], None]


def assert_unavailable(answer: requests.Response) -> None:
    outcome = answer.status_code, answer.json().get("code")
    assert outcome == (503, "database_unavailable"), (answer.url, answer.text)


@pytest.mark.parametrize(
    ("take_away", "bring_back"),
    [(Postgres.stop, Postgres.start), (Postgres.freeze, Postgres.thaw)],
    ids=["stopped", "frozen"],
)
def test_an_outage_is_reported_and_survived(
    deployed: Deployment, sim: Simulator, take_away: Action, bring_back: Action
) -> None:
    replica = deployed.replica()
    add_accounts(sim, replica.api, "gke")
    cluster = Cluster("shop", "gke").register(sim, replica.api)
    upgrade = cluster.start(replica.api)
    upgrade.until(lambda it: it["steps"][0]["operation"])
    assert scrape(replica).value("kratchet_database_up") == 1

    take_away(deployed.postgres)
    # This one comes before the replica can know of the outage.
    assert_unavailable(replica.request("GET", f"/v1/upgrades/{upgrade.id}"))
    poll(lambda: replica.request("GET", "/readyz").status_code != 200)
    assert_unavailable(replica.request("GET", "/readyz"))
    paths = replica.request("GET", "/openapi.json").json()["paths"]
    routes = [(verb, path) for path in paths if path.startswith("/v1/") for verb in paths[path]]
    assert routes
    for verb, path in routes:
        filled = re.sub(r"\{\w+\}", cluster.name, path.replace("{id}", upgrade.id))
        assert_unavailable(replica.request(verb, filled))
    assert replica.request("GET", "/healthz").status_code == 200
    assert scrape(replica).value("kratchet_database_up") == 0
    sim.pace("300ms")
    poll(lambda: not sim.truth(cluster.name)["busy"])

    bring_back(deployed.postgres)
    poll(lambda: replica.request("GET", "/readyz").status_code == 200)
    upgrade.ends("succeeded")
    cluster.assert_upgraded_once(sim)
    assert scrape(replica).value("kratchet_database_up") == 1


def test_replicas_that_start_together_migrate_once(deployed: Deployment) -> None:
    database = deployed.postgres
    blocked = "select count(*) from pg_stat_activity where wait_event_type = 'Lock'"
    with database.connect() as gate, gate.transaction():
        # Nobody can create a table until this is undone, so all three find the database empty.
        gate.execute("drop schema public")
        replicas = [deployed.replica() for _ in range(3)]
        poll(lambda: database.value(blocked), lambda count: count == len(replicas))
        raise psycopg.Rollback

    for replica in replicas:
        assert replica.api.call("GET", "/upgrades")["items"] == []
    # Postgres logs each attempt, even one that is rolled back.
    log = database.log.read_text()
    scripts = "\n".join(path.read_text() for path in MIGRATIONS.glob("*.sql"))
    creations = re.findall(r"create table \w+ \(", scripts)
    assert creations
    assert {it: log.count(it) for it in creations} == dict.fromkeys(creations, 1)
    assert "ERROR" not in log
