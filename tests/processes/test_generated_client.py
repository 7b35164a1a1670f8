"""A client that openapi-python-client makes from the committed document runs an upgrade."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from deployment import Deployment
from fleet import Cluster, add_accounts

DOCUMENT = Path(__file__).parents[2] / "openapi" / "kratchet.json"


def test_a_generated_client_runs_an_upgrade(
    deployed: Deployment, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    (config := tmp_path / "config.yml").write_text("post_hooks: []")
    generate = [sys.executable, "-m", "openapi_python_client", "generate", "--fail-on-warning"]
    options = ["--path", DOCUMENT, "--config", config, "--meta", "none"]
    subprocess.run([*generate, *options, "--output-path", tmp_path / "generated"], check=True)
    monkeypatch.syspath_prepend(tmp_path)
    models = import_module("generated.models")
    plan_upgrade, start_upgrade, get_upgrade = (
        import_module(f"generated.api.upgrades.{name}").sync
        for name in ("plan_upgrade", "start_upgrade", "get_upgrade")
    )

    sim, replica = deployed.sim, deployed.replica()
    add_accounts(sim, replica.api, "gke")
    shop = Cluster("shop", "gke").register(sim, replica.api)
    sim.pace("200ms")
    client = import_module("generated").AuthenticatedClient(
        replica.origin, replica.token, httpx_args={"trust_env": False}
    )

    plan = plan_upgrade("shop", client=client, body=models.UpgradeRequest(**shop.request))
    request = models.UpgradeRequest(**shop.request, plan_hash=plan.hash_)
    started = start_upgrade("shop", client=client, body=request)
    ended = get_upgrade(started.id, client=client, wait="2m")

    assert ended.state == models.State.SUCCEEDED
    assert [step.to for step in ended.steps] == [step.to for step in plan.steps] != []
    assert get_upgrade("upg_none", client=client).code == "not_found"
    shop.assert_upgraded_once(sim)
