"""A plan with every in-cluster check, for a cluster of 5,000 nodes and 50,000 pods."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import psutil

from client import Client
from deployment import deployment
from figures import Figure, Sizes
from fleet import Cluster
from gauges import peak_megabytes
from large_cluster import BEHIND, NODES, POD_LIST, LargeCluster
from service import Json
from stand_in import Answer, Contents, StandIn, stand_in

# `TIMEOUT` in src/checks/client.rs.
DEADLINE_SECONDS = 10
MOST_MEGABYTES = 100
ROUNDS = 3
CLUSTER = Cluster("large", "eks")
# The right result of each in-cluster check.
STATUSES = {
    "removed_api_calls": "pass",
    "removed_api_manifests": "pass",
    "kubelet_skew": "pass",
    "disruption_budgets": "fail",
    "nodes_ready": "pass",
    "admission_webhooks": "pass",
    "addon_compatibility": "warn",
    "node_compatibility": "pass",
}


@dataclass(frozen=True)
class Round:
    seconds: float
    processor_seconds: float
    unknown: int
    answers: list[Answer]

    def unfinished_lists(self) -> int:
        """A check that has a finding fails even if its read was cut short, and is not unknown."""
        return sum(it.has_next_page - ("continue=" in it.target) for it in self.answers)


def measure(_: Sizes) -> Iterator[Figure | str]:
    cluster = LargeCluster()
    yield "  Every PDB selects by a label"
    yield from _measure(cluster.contents())
    yield "  Ten more PDBs select whole namespaces, so that every pod is read"
    yield from _measure(cluster.with_namespace_wide_pdbs())


def _measure(contents: Contents) -> Iterator[Figure]:
    with stand_in(contents) as server, deployment() as deployed:
        deployed.settings["KRATCHET_ALLOWED_ORIGINS"] += f",{server.origin}"
        # The upload reads every node, so the replica that is measured must be another one.
        first = deployed.api_only(echo=False)
        api = Client.of(first)
        account = {"name": "eks", "rate_limit": 1000, "in_cluster_checks": True}
        api.call("POST", "/v1/accounts", deployed.sim.account("eks") | account)
        api.call("POST", "/v1/clusters", CLUSTER.create(deployed.sim))
        api.call(
            "PUT", f"/v1/clusters/{CLUSTER.name}/kubeconfig", {"kubeconfig": server.kubeconfig()}
        )
        first.stop()

        replica = deployed.replica(echo=False)
        api = Client.of(replica)
        process = psutil.Process(replica.pid)
        before = process.memory_info().rss / 1e6
        rounds = [_plan(api, process, server) for _ in range(ROUNDS)]
        growth = peak_megabytes(replica) - before
        slowest = max(rounds, key=lambda it: it.seconds)
        download = _download(server, slowest.answers)

    pods = sum(it.items for it in slowest.answers if it.target.startswith(POD_LIST))
    yield Figure(f"The slowest of {ROUNDS} plans", slowest.seconds, "s", at_most=DEADLINE_SECONDS)
    yield Figure("Growth of peak memory", growth, "MB", at_most=MOST_MEGABYTES)
    unknown = sum(it.unknown for it in rounds)
    yield Figure("Checks and counts of nodes that came out unknown", unknown, "", at_most=0)
    unfinished = sum(it.unfinished_lists() for it in rounds)
    yield Figure("Lists that were not read to their end", unfinished, "", at_most=0)
    yield Figure("Kratchet's processor time in the slowest plan", slowest.processor_seconds, "s")
    yield Figure("Its requests", len(slowest.answers), "")
    yield Figure("Pods in their answers", pods, "")
    yield Figure("Size of their answers", sum(it.size for it in slowest.answers) / 1e6, "MB")
    yield Figure("Downloading those, one by one and unparsed", download, "s")


def _plan(api: Client, process: psutil.Process, server: StandIn) -> Round:
    server.answers.clear()
    began, used_before = time.monotonic(), sum(process.cpu_times()[:2])
    plan = api.call("POST", f"/v1/clusters/{CLUSTER.name}/plan", CLUSTER.request)
    seconds, answers = time.monotonic() - began, list(server.answers)
    used = sum(process.cpu_times()[:2]) - used_before

    checks = {it["code"]: it for it in plan["checks"]}
    for code, status in STATUSES.items():
        assert checks[code]["status"] in (status, "unknown"), checks[code]
    ready = checks["nodes_ready"]
    assert ready["status"] == "unknown" or f"ready: {NODES}." in ready["message"], ready
    unknown = sum(checks[code]["status"] == "unknown" for code in STATUSES)
    return Round(seconds, used, unknown + (not _has_every_verdict(plan)), answers)


def _has_every_verdict(plan: Json) -> bool:
    lag = "".join(it["message"] for it in plan["warnings"] if it["code"] == "nodes_behind")
    return f"yet: {BEHIND}." in lag and "(held)" in lag and "(unknown)" not in lag


def _download(server: StandIn, answers: list[Answer]) -> float:
    connection, began = server.connect(), time.monotonic()
    for answer in answers:
        connection.request("GET", answer.target)
        assert len(connection.getresponse().read()) == answer.size
    connection.close()
    return time.monotonic() - began
