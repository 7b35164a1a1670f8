"""Planning a rollout is a job, so it outlives the replica that began it."""

from deployment import Deployment
from fleet import Cluster, add_accounts
from simulator import Simulator, poll

VENDORS = ("aks", "eks", "gke", "ovh")


def test_another_replica_finishes_the_plan_of_one_that_is_killed(
    deployed: Deployment, sim: Simulator
) -> None:
    deployed.settings["KRATCHET_LEASE"] = "2s"
    sim.pace("300ms")
    doomed = deployed.replica()
    add_accounts(sim, doomed.api, *VENDORS)
    clusters = [Cluster(f"{vendor}-{n}", vendor) for vendor in VENDORS for n in range(2)]
    for cluster in clusters:
        cluster.register(sim, doomed.api)
    stages = [
        {"name": "canary", "selector": "vendor=gke", "max_parallel": "100%"},
        {"name": "rest", "max_parallel": "100%"},
    ]
    order = {"name": "q1", "selector": "*", "upgrade": {"version": "1.34"}, "stages": stages}

    sim.fault("read", "eks-1", kind="hold")
    plan = doomed.api.call("POST", "/rollout-plans", order, expect=202)["id"]
    poll(lambda: sim.ledger()["held"])
    unfinished = doomed.api.call("GET", f"/rollout-plans/{plan}")
    doomed.kill()
    assert not unfinished["ready"] and unfinished["planned"] < unfinished["total"], unfinished
    sim.clear_faults()

    api = deployed.replica().api
    finished = api.call("GET", f"/rollout-plans/{plan}?wait=50s")
    assert finished["ready"] and finished["planned"] == len(clusters), finished
    members = api.call("GET", f"/rollout-plans/{plan}/members")["items"]
    assert [it["cluster"] for it in members if it["steps"]] == [it.name for it in clusters]
    assert sim.ledger()["writes"] == []

    rollout = api.call("POST", "/rollouts", {"plan": plan}, expect=202)["id"]
    ended = api.call("GET", f"/rollouts/{rollout}?wait=50s")
    assert (ended["state"], ended["plan_hash"]) == ("succeeded", finished["hash"]), ended
    for cluster in clusters:
        cluster.assert_upgraded_once(sim)
    assert sim.violations() == []
