"""Restores with the real tools: pg_dump in mid-rollout, and a copy of the data folder."""

import secrets
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from binary import listening
from deployment import Deployment
from fleet import VENDORS, Cluster, add_accounts
from postgres import find_program
from service import Json, Kratchet
from simulator import Simulator, poll


def breaks(api: Kratchet) -> list[str]:
    events = api.call("GET", "/events?limit=1000")["items"]
    return [it["data"]["cause"] for it in events if it["type"] == "database.interrupted"]


def test_a_dump_from_mid_rollout_repeats_no_write_and_hides_no_failure(
    deployed: Deployment, sim: Simulator, tmp_path: Path
) -> None:
    deployed.settings |= {"KRATCHET_SETTLE": "6s", "KRATCHET_LEASE": "2s"}
    first = deployed.replica()
    add_accounts(sim, first.api, *VENDORS)
    clusters = [Cluster(f"{vendor}-{n}", vendor) for n in range(6) for vendor in VENDORS]
    for cluster in clusters:
        labels = {"wave": str(int(cluster.name[-1]) // 2)}
        first.api.call("POST", "/clusters", cluster.create(sim) | {"labels": labels}, expect=201)
    wave_size = 2 * len(VENDORS)
    early, last_wave = clusters[:-wave_size], clusters[-wave_size:]
    limits = {"max_parallel": "100%", "max_failures": wave_size}
    stages = [{"name": f"wave-{n}", "selector": f"wave={n}", **limits} for n in range(3)]
    order = {"name": "q1", "selector": "*", "upgrade": {"version": "1.34"}, "stages": stages}
    rollout = "/rollouts/" + first.api.call("POST", "/rollouts", order, expect=202)["id"]
    poll(lambda: len(sim.ledger()["writes"]) == wave_size)

    dump = tmp_path / "dump.sql"
    subprocess.run([find_program("pg_dump"), "-f", dump, deployed.postgres.url], check=True)
    # After the dump, two waves end. In the third, one roll fails and every first write is pending.
    sim.fault("operation", "vultr-4", kind="fail")

    def advance_early_waves() -> bool:
        for cluster in early:
            sim.call("POST", "/advance", {"cluster": cluster.name})
        return all(sim.ledger(it.name)["writes"] for it in last_wave)

    poll(advance_early_waves, limit=180)
    sim.call("POST", "/advance", {"cluster": "vultr-4"})
    newest_event = first.api.call("GET", "/events?limit=1000&cluster=ovh-5")["items"][-1]["id"]
    first.kill()

    with deployed.postgres.connect() as connection:
        connection.execute("create database restored")
    url = deployed.postgres.url.removesuffix("postgres") + "restored"
    load = [find_program("psql"), "-qX", "-v", "ON_ERROR_STOP=1", "-f", dump, url]
    subprocess.run(load, check=True, stdout=subprocess.DEVNULL)
    api = deployed.replica(DATABASE_URL=url).api
    assert breaks(api) == ["restored"]
    missed = api.call("GET", f"/events?limit=1000&cursor={newest_event}")["items"]
    assert "database.interrupted" in [it["type"] for it in missed]

    def members() -> dict[str, Json]:
        return {it["cluster"]: it for it in api.call("GET", f"{rollout}/members")["items"]}

    # Only upgrades whose vendor shows no sign of their pending write need attention.
    def in_need() -> set[str]:
        return {name for name, it in members().items() if it["state"] == "needs_attention"}

    sim.call("POST", "/advance", {"cluster": "volcengine-4", "to": "half"})
    sim.call("POST", "/advance", {"cluster": "volcengine-5", "to": "half"})
    poll(in_need, lambda it: it == {"ovh-4", "ovh-5", "vultr-4", "vultr-5"}, limit=180)
    assert all(len(sim.ledger(it.name)["writes"]) == 1 for it in last_wave)

    sim.pace("300ms")
    unfinished = poll(
        lambda: {name for name, it in members().items() if it["state"] != "succeeded"},
        lambda it: len(it) <= 1,
        limit=180,
    )
    assert unfinished == in_need() == {"vultr-4"}
    for cluster in clusters:
        if cluster.name != "vultr-4":
            cluster.assert_upgraded_once(sim)
    assert len(sim.ledger("vultr-4")["writes"]) == 1


def test_a_copy_of_the_data_folder_is_a_restore_and_a_restart_is_not() -> None:
    token = secrets.token_hex(24)

    def breaks_in(folder: Path) -> list[str]:
        with listening("serve", KRATCHET_DATA_DIR=str(folder), KRATCHET_ADMIN_TOKEN=token) as url:
            return breaks(Kratchet(url, token))

    with TemporaryDirectory(prefix="kratchet-") as parent:
        Path(parent).chmod(0o755)
        folder, copy = Path(parent) / "data", Path(parent) / "copy"
        assert breaks_in(folder) == breaks_in(folder) == []
        subprocess.run(["cp", "--archive", folder, copy], check=True)
        shutil.rmtree(folder)
        copy.rename(folder)
        assert breaks_in(folder) == breaks_in(folder) == ["restored"]
