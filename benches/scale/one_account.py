"""One account's clusters, on default settings, with the simulator enforcing the vendor's quotas."""

from collections.abc import Iterator
from contextlib import contextmanager

from client import Client, each
from deployment import Deployment, deployment
from figures import Figure
from fleet import Cluster
from population import ensure_upgraded_once, kept_open
from service import Json

LIMIT_SECONDS = 6 * 3600
FIELDS: dict[str, Json] = {
    # Without an insight, that check is unknown.
    "eks": {"insights": [{"name": "Deprecated APIs", "status": "PASSING"}]},
    # By default it would refuse with a 403, which the ledger does not count.
    "gke": {"switches": {"quota_error": "429"}},
}


class Account:
    def __init__(self, deployed: Deployment, clusters: list[Cluster]) -> None:
        self.deployed, self.clusters = deployed, clusters
        self._calls_before = deployed.sim.calls()

    def spending(self, most_calls: int | None = None) -> list[Figure]:
        """Once all are upgraded: what the simulator has counted since they were registered."""
        sim = self.deployed.sim
        ensure_upgraded_once(sim, self.clusters)
        calls = (sim.calls() - self._calls_before) / len(self.clusters)
        return [
            Figure("429s", sim.ledger()["throttled"], "", at_most=0),
            Figure(
                "Vendor calls for each upgrade, planning included", calls, "", at_most=most_calls
            ),
        ]


@contextmanager
def account(clusters: list[Cluster], operation_seconds: int, *, checks: bool) -> Iterator[Account]:
    """The quotas begin once the clusters are registered. No replica is left running, so the one
    that is measured starts with nothing cached."""
    vendor = clusters[0].vendor
    fields: Json = FIELDS.get(vendor, {}) | ({"kubernetes": {}} if checks else {})
    with deployment() as deployed:
        registrar, sim = deployed.api_only(echo=False), kept_open(deployed.sim)
        api = Client.of(registrar)
        own = {"name": vendor, "in_cluster_checks": checks, "rate_limit": 1_000_000}
        api.call("POST", "/v1/accounts", sim.account(vendor) | own)
        each(lambda it: api.call("POST", "/v1/clusters", it.create(sim, **fields)), clusters)
        api.call("PATCH", f"/v1/accounts/{vendor}", {"rate_limit": None})
        registrar.stop()
        sim.call("PUT", "/quotas", {"enforced": True})
        sim.pace(f"{operation_seconds}s")
        yield Account(deployed, clusters)
