"""Kratchet's in-cluster checks on a real 1.31 API server, with the published ClusterRoles."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from deployment import deployment
from kube import ApiServer, api_server
from service import Json, Kratchet
from simulator import Simulator

ROLES = list(yaml.safe_load_all((Path(__file__).parents[2] / "docs/cluster-role.yml").read_text()))
RBAC = "/apis/rbac.authorization.k8s.io/v1"
OLD, NEW = "1.31.9-gke.100", "1.32.4-gke.200"
IN_CLUSTER_CHECKS = {
    "removed_api_calls",
    "removed_api_manifests",
    "kubelet_skew",
    "disruption_budgets",
    "nodes_ready",
    "admission_webhooks",
    "addon_compatibility",
    "node_compatibility",
}
FIRST_ROLE = f"{RBAC}/clusterroles/{ROLES[0]['metadata']['name']}"


@dataclass(frozen=True)
class Vendor:
    name: str
    version: str
    offered: list[str]
    kubelet: str
    pool_label: str


GKE = Vendor("gke", OLD, [NEW], f"v{OLD}", "cloud.google.com/gke-nodepool")
EKS = Vendor(
    "eks", "1.31", ["1.32", "1.33", "1.34"], "v1.31.9-eks-5d4a308", "eks.amazonaws.com/nodegroup"
)


@dataclass
class Scene:
    kube: ApiServer
    api: Kratchet
    sim: Simulator
    vendor: Vendor

    def checks(self, version: str = "1.32") -> dict[str, Json]:
        checks = self.api.plan(version=version)["checks"]
        return {it["code"]: it for it in checks if it["code"] in IN_CLUSTER_CHECKS}

    def statuses(self) -> set[str]:
        return {it["status"] for it in self.checks().values()}

    def refreshed(self) -> Json:
        return self.api.call("POST", "/clusters/shop/refresh")

    def groups(self) -> dict[str, Json]:
        """The nodes outside the vendor's pools, by NodePool or else by kind."""
        groups = self.refreshed()["outside_nodes"]["groups"]
        return {it["node_pool"] or it["kind"]: it for it in groups}

    def add_node(self, name: str, kubelet: str, pool: str | None, ready: str = "True") -> None:
        labels = {self.vendor.pool_label: pool} if pool else {}
        status = {
            "nodeInfo": {"kubeletVersion": kubelet},
            "conditions": [{"type": "Ready", "status": ready}],
        }
        self.kube.create("/api/v1/nodes", name, status, metadata={"labels": labels})


@contextmanager
def real_scene(programs: Path, vendor: Vendor = GKE) -> Iterator[Scene]:
    with api_server(programs) as kube, deployment() as deployed:
        for role in ROLES:
            name = role["metadata"]["name"]
            kube.call("POST", f"{RBAC}/clusterroles", role)
            kube.create(
                f"{RBAC}/clusterrolebindings",
                name,
                roleRef={"kind": "ClusterRole", "name": name},
                subjects=[{"kind": "User", "name": "kratchet"}],
            )
        sim = deployed.sim
        api = deployed.replica(
            KRATCHET_ALLOWED_ORIGINS=f"{sim.origin},{kube.origin}", KRATCHET_POLL_INTERVAL="200ms"
        ).api
        sim.pace("300ms")
        made = sim.create(
            vendor=vendor.name,
            name="shop",
            version=vendor.version,
            offered=vendor.offered,
            node_pools=[{"name": "web"}],
        )
        api.add_account(**sim.account(vendor.name), in_cluster_checks=True)
        api.register(made["vendor_ref"])
        scene = Scene(kube, api, sim, vendor)
        scene.add_node("web-1", vendor.kubelet, "web")
        api.call("PUT", "/clusters/shop/kubeconfig", {"kubeconfig": kube.kubeconfig("kratchet")})
        yield scene
