"""Large fleets, made at the simulator and registered through the API."""

from collections.abc import Sequence
from typing import Literal

from client import Client, each
from fleet import VENDORS, Cluster
from service import Json
from simulator import Simulator
from vendors import assert_covers_every_vendor, assert_matches_the_service

# Some calls list everything in a location, so clusters are spread over about as many locations as
# the vendor has. With an empty list, they all stay in the simulator's default location.
LOCATIONS = {
    "aks": [f"region{n}" for n in range(60)],
    "digitalocean": [],
    "eks": [f"eu-west-{n}" for n in range(1, 31)],
    "gke": [f"europe-west{n}" for n in range(1, 121)],
    "ovh": [],
    "scaleway": [],
    "volcengine": [f"cn-region{n}" for n in range(10)],
    "vultr": [],
}
assert_covers_every_vendor("LOCATIONS", LOCATIONS)
ACCOUNT_FOR_EACH_REGION = ("eks", "volcengine")
CLUSTERS_IN_A_TEAM = 10

Scope = Literal["cluster", "control_plane"]


def vendors_that_allow(scope: Scope) -> list[str]:
    """A vendor that upgrades a whole cluster with one write cannot move its control plane alone."""
    return [name for name, vendor in VENDORS.items() if scope == "cluster" or vendor.writes[0] > 1]


def clusters_on(vendors: Sequence[str], count: int) -> list[Cluster]:
    """In order of name, the vendors take turns."""
    return [Cluster(f"c{n:06}", vendors[n % len(vendors)]) for n in range(count)]


def register(sim: Simulator, api: Client, count: int, *vendors: str) -> list[Cluster]:
    """Without `vendors`, on all vendors. The accounts' rate limits are too high to apply."""
    assert_matches_the_service(api.call("GET", "/v1/vendors"))
    vendors = vendors or tuple(VENDORS)
    for vendor in vendors:
        account = sim.account(vendor) | {"name": vendor, "rate_limit": 1_000_000}
        for region in LOCATIONS[vendor] if vendor in ACCOUNT_FOR_EACH_REGION else ():
            own = {"name": f"{vendor}-{region}", "settings": {"region": region}}
            api.call("POST", "/v1/accounts", account | own)
        if vendor not in ACCOUNT_FOR_EACH_REGION:
            api.call("POST", "/v1/accounts", account)

    clusters, control = clusters_on(vendors, count), kept_open(sim)

    def add(n: int) -> None:
        turn = n // len(vendors)
        labels = {"env": "prod" if turn % 3 else "dev", "team": f"t{n // CLUSTERS_IN_A_TEAM}"}
        api.call("POST", "/v1/clusters", create(control, clusters[n], turn) | {"labels": labels})

    each(add, range(count))
    return clusters


def create(sim: Simulator, cluster: Cluster, turn: int) -> Json:
    """Gives the body that registers it."""
    if not (locations := LOCATIONS[cluster.vendor]):
        return cluster.create(sim)
    location = locations[turn % len(locations)]
    body = cluster.create(sim, location=location)
    if cluster.vendor in ACCOUNT_FOR_EACH_REGION:
        body["account"] = f"{cluster.vendor}-{location}"
    return body


def kept_open(sim: Simulator) -> Simulator:
    client = Client(sim.origin)

    class KeptOpen(Simulator):
        def create(self, **cluster: object) -> Json:
            created: Json = client.call("POST", "/_sim/clusters", cluster)
            return created

    return KeptOpen(sim.origin)


def start(api: Client, cluster: Cluster) -> str:
    return str(api.call("POST", f"/v1/clusters/{cluster.name}/upgrades", cluster.request)["id"])


def writes_of(cluster: Cluster, scope: Scope = "cluster") -> int:
    return VENDORS[cluster.vendor].writes[0] if scope == "cluster" else 1


def ensure_upgraded_once(
    sim: Simulator, clusters: Sequence[Cluster], scope: Scope = "cluster"
) -> None:
    """Checks that each cluster was upgraded exactly once. A figure is valid only then."""
    # This client waits long enough for the answers about 100,000 clusters.
    control = Client(sim.origin)
    ledger = control.call("GET", "/_sim/ledger")
    assert ledger["violations"] == [], ledger["violations"][:3]
    applied = sum(write["applied"] for write in ledger["writes"])
    assert applied == sum(writes_of(cluster, scope) for cluster in clusters), applied
    truths = {truth["name"]: truth for truth in control.call("GET", "/_sim/clusters")}
    for cluster in clusters:
        truth = truths[cluster.name]
        on_pools = cluster.target if scope == "cluster" else VENDORS[cluster.vendor].versions[0]
        assert truth["version"] == cluster.target, truth
        assert {pool["version"] for pool in truth["node_pools"]} == {on_pools}, truth
