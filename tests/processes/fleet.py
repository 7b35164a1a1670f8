"""Clusters of every vendor, and what an upgrade of one must leave at the simulator."""

from dataclasses import dataclass, field

from service import Json, Kratchet, Upgrade
from simulator import Simulator
from vendors import assert_covers_every_vendor

POOLS = ("web", "jobs")


@dataclass(frozen=True)
class Vendor:
    # What a cluster runs at first, after one hop and after two.
    versions: tuple[str, str, str]
    # The writes that one hop takes, and two.
    writes: tuple[int, int]
    fields: Json = field(default_factory=dict)


DIGITALOCEAN = ("1.33.4-do.1", "1.34.2-do.0", "1.35.1-do.2")
VENDORS = {
    "aks": Vendor(("1.33.4", "1.34.2", "1.35.1"), (3, 6)),
    # A review can prove a roll only from a version that is listed as its minor's newest patch.
    "digitalocean": Vendor(DIGITALOCEAN, (1, 2), {"offered": DIGITALOCEAN}),
    "eks": Vendor(("1.33", "1.34", "1.35"), (3, 6)),
    # Its pools may trail by two minors, so they roll once.
    "gke": Vendor(("1.33.4-gke.900", "1.34.2-gke.700", "1.35.1-gke.200"), (3, 4)),
    "ovh": Vendor(("1.33.4-1", "1.34.2-1", "1.35.1-1"), (1, 2)),
    "scaleway": Vendor(("1.33.4", "1.34.2", "1.35.1"), (3, 6)),
    "volcengine": Vendor(
        ("v1.32.4-vke.1", "v1.34.6-vke.12", "v1.36.1-vke.2"),
        (3, 6),
        {"runtime": "2.0.5", "switches": {"kubelet_version": "full"}},
    ),
    "vultr": Vendor(("v1.33.0+1", "v1.34.8+1", "v1.35.5+1"), (1, 2)),
}
assert_covers_every_vendor("fleet.VENDORS", VENDORS)


@dataclass(frozen=True)
class Cluster:
    name: str
    vendor: str
    hops: int = 1

    @property
    def target(self) -> str:
        return VENDORS[self.vendor].versions[self.hops]

    @property
    def request(self) -> Json:
        return {"version": ".".join(self.target.removeprefix("v").split(".")[:2])}

    def create(self, sim: Simulator, **fields: object) -> Json:
        """Gives the body that registers it."""
        vendor = VENDORS[self.vendor]
        created = sim.create(
            vendor=self.vendor,
            name=self.name,
            version=vendor.versions[0],
            node_pools=[{"name": name} for name in POOLS],
            **{"offered": vendor.versions[1:]} | vendor.fields | fields,
        )
        return {"name": self.name, "account": self.vendor, "vendor_ref": created["vendor_ref"]}

    def register(self, sim: Simulator, api: Kratchet) -> "Cluster":
        api.call("POST", "/clusters", self.create(sim), expect=201)
        return self

    def start(self, api: Kratchet, **options: object) -> Upgrade:
        return api.start(self.name, **self.request, **options)

    def assert_upgraded_once(self, sim: Simulator) -> None:
        truth, ledger = sim.truth(self.name), sim.ledger(self.name)
        assert ledger["violations"] == [], ledger
        nodes = [node for pool in truth["node_pools"] for node in pool["nodes"]]
        assert nodes and not truth["busy"], truth
        assert {it["version"] for it in [truth, *nodes]} == {self.target}, truth
        applied = sum(write["applied"] for write in ledger["writes"])
        assert applied == VENDORS[self.vendor].writes[self.hops - 1], ledger


def add_accounts(sim: Simulator, api: Kratchet, *vendors: str) -> None:
    """Each account is named after its vendor, and has a rate limit that tests do not reach."""
    for vendor in vendors:
        account = sim.account(vendor) | {"name": vendor, "rate_limit": 1000}
        api.call("POST", "/accounts", account, expect=201)


def assert_a_rollout_succeeds(sim: Simulator, api: Kratchet, cluster: Cluster) -> None:
    """Adds an account and runs a rollout from a stored plan, which writes to most tables."""
    add_accounts(sim, api, cluster.vendor)
    cluster.register(sim, api)
    sim.pace("100ms")
    order = {"name": "everything", "selector": "*", "upgrade": cluster.request}
    plan = api.call("POST", "/rollout-plans", order, expect=202)
    assert api.call("GET", f"/rollout-plans/{plan['id']}?wait=50s")["ready"]
    rollout = api.call("POST", "/rollouts", {"plan": plan["id"]}, expect=202)
    ended = api.call("GET", f"/rollouts/{rollout['id']}?wait=50s")
    assert ended["state"] == "succeeded", ended
    cluster.assert_upgraded_once(sim)
