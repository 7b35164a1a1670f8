"""For each vendor, upgrades that between them take every kind of step and make every call."""

from collections.abc import Callable

from service import Json, Kratchet, Upgrade
from simulator import Simulator


class Stage:
    def __init__(self, vendor: str, sim: Simulator, kratchet: Kratchet) -> None:
        self.vendor, self.sim, self.kratchet = vendor, sim, kratchet
        self.kinds: set[str] = set()

    def cluster(self, name: str, version: str, offered: list[str], **fields: object) -> Json:
        spec = {"vendor": self.vendor, "name": name, "version": version, "offered": offered}
        return self.kratchet.register(self.sim.create(**spec, **fields)["vendor_ref"], name=name)

    def upgrade(self, name: str, **request: object) -> Upgrade:
        upgrade = self.kratchet.start(name, **request)
        steps = upgrade.ends("succeeded")["steps"]
        assert steps, request
        self.kinds |= {step["kind"] for step in steps}
        return upgrade

    def abort(self, name: str, **request: object) -> Upgrade:
        """Starts an upgrade, and stops it in the roll of its pool."""
        stall = {"on": "operation", "node_pool": "main", "effect": {"kind": "stall"}}
        self.sim.call("POST", "/faults", stall)
        upgrade = self.kratchet.start(name, **request)
        upgrade.until(lambda it: any(s["node_pool"] and s["operation"] for s in it["steps"]))
        self.kratchet.call("POST", f"/upgrades/{upgrade.id}/cancel", {"abort": True})
        assert upgrade.ends("cancelled")["abort"]["state"] == "accepted"
        self.sim.clear_faults()
        return upgrade

    def roll_back(self, upgrade: Upgrade) -> None:
        self.kratchet.call("PATCH", "/accounts/vendor", {"allow_rollback": True})
        path = f"/upgrades/{upgrade.id}/rollback"
        rollback = self.kratchet.call("POST", path, {"reason": "A bad release"}, expect=202)
        Upgrade(self.kratchet, rollback["id"]).ends("succeeded")

    def discover(self, version: str) -> None:
        """With enough clusters for the list to need a second page."""
        for number in range(3):
            self.sim.create(vendor=self.vendor, name=f"spare{number}", version=version)
        found = self.kratchet.discover()
        assert (len(found["registered"]), found["failed"]) == (3, [])


def aks(stage: Stage) -> None:
    pools = [{"name": "web", "image_release": "202601.01.0"}, {"name": "jobs"}]
    stage.cluster("shop", "1.33.4", ["1.34.2"], node_pools=pools, snapshot_pools=["jobs"])
    stage.upgrade("shop", image="latest", node_pools=["web"])
    stage.upgrade("shop", version="1.34")
    stage.upgrade("shop", image="AzureLinux", node_pools=["web"])
    stage.cluster("whole", "1.33.4", ["1.34.2"], upgrade_channel="patch")
    stage.upgrade("whole", version="1.34")
    stage.cluster("paced", "1.33.4", ["1.34.2"])
    pace = {"max_surge": "50%", "drain_timeout": "1h", "node_soak": "1m"}
    stage.abort("paced", version="1.34")
    stage.upgrade("paced", version="1.34")
    stage.cluster("back", "1.33.4", ["1.34.2"])
    stage.roll_back(stage.upgrade("back", version="1.34", pace=pace))
    stage.discover("1.33.4")


def eks(stage: Stage) -> None:
    old, new = "v1.33.0-eksbuild.2", "v1.34.0-eksbuild.2"
    fits = [(old, ["1.33"]), (new, ["1.34"])]
    stage.cluster(
        "shop",
        "1.33",
        ["1.34"],
        node_pools=[{"name": "web", "image_release": "1.33.1-20250601"}],
        addons={"kube-proxy": old},
        addon_configuration={"kube-proxy": '{"mode":"ipvs"}'},
        addon_versions={
            "kube-proxy": [{"version": it, "minors": on, "default_for": on} for it, on in fits]
        },
        newest_releases={"1.33": "1.33.7-20260301"},
        insights=[{"name": "EKS add-on version compatibility", "status": "WARNING"}],
    )
    stage.upgrade("shop", image="1.33.7-20260301")
    stage.sim.call("PATCH", "/clusters/shop", {"newest_releases": {"1.33": "1.33.8-20260401"}})
    stage.upgrade("shop", image="latest")
    stage.roll_back(stage.upgrade("shop", version="1.34", pace={"max_unavailable": "50%"}))

    custom = stage.cluster(
        "custom",
        "1.33",
        ["1.34"],
        node_pools=[{"name": "web", "image_type": "CUSTOM"}],
        launch_templates={"web": {"version": 3, "kubelets": {"3": "1.33", "4": "1.34"}}},
    )
    template = custom["observed"]["node_pools"][0]["image_release"].partition(":")[0]
    stage.upgrade("custom", version="1.34", image=f"{template}:4")
    stage.discover("1.33")


def gke(stage: Stage) -> None:
    stage.cluster("shop", "1.33.4-gke.900", ["1.34.2-gke.700"])
    stage.upgrade("shop", version="1.34")
    stage.upgrade("shop", image="UBUNTU_CONTAINERD")
    for name in ("paced", "aborted", "soaking"):
        stage.cluster(name, "1.33.4-gke.900", ["1.34.2-gke.700"])
    stage.roll_back(stage.upgrade("paced", version="1.34", pace={"max_surge": 3}))
    stage.roll_back(stage.abort("aborted", version="1.34"))
    soaking = stage.kratchet.start("soaking", version="1.34", rollback_window="24h")
    soaking.until(lambda it: it["steps"][0]["state"] == "succeeded")
    stage.roll_back(soaking)
    stage.discover("1.33.4-gke.900")


def ovh(stage: Stage) -> None:
    stage.cluster("shop", "1.33.4-1", ["1.33.6-2", "1.34.2-1"])
    stage.upgrade("shop", version="latest-patch")
    stage.upgrade("shop", version="1.34")
    stage.discover("1.33.4-1")


def volcengine(stage: Stage) -> None:
    stage.cluster("shop", "v1.32.4-vke.1", ["v1.32.9-vke.4", "v1.34.6-vke.12"])
    stage.upgrade("shop", version="latest-patch")
    stage.upgrade("shop", version="1.34")
    stage.discover("v1.32.4-vke.1")


def vultr(stage: Stage) -> None:
    stage.cluster("shop", "v1.33.0+1", ["v1.34.8+1"], switches={"paging": "one_per_page"})
    stage.upgrade("shop", version="1.34")
    stage.discover("v1.33.0+1")


SCENES: dict[str, Callable[[Stage], None]] = {
    scene.__name__: scene for scene in (aks, eks, gke, ovh, volcengine, vultr)
}
