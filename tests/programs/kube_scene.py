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
}


@dataclass
class Scene:
    kube: ApiServer
    api: Kratchet
    sim: Simulator

    def checks(self) -> dict[str, Json]:
        checks = self.api.plan(version="1.32")["checks"]
        return {it["code"]: it for it in checks if it["code"] in IN_CLUSTER_CHECKS}

    def statuses(self) -> set[str]:
        return {it["status"] for it in self.checks().values()}

    def add_node(self, name: str, kubelet: str, pool: str | None, ready: str = "True") -> None:
        labels = {"cloud.google.com/gke-nodepool": pool} if pool else {}
        status = {
            "nodeInfo": {"kubeletVersion": kubelet},
            "conditions": [{"type": "Ready", "status": ready}],
        }
        self.kube.create("/api/v1/nodes", name, status, metadata={"labels": labels})


@contextmanager
def real_scene(programs: Path) -> Iterator[Scene]:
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
        pools = [{"name": "web"}]
        made = sim.create(vendor="gke", name="shop", version=OLD, offered=[NEW], node_pools=pools)
        api.add_account(**sim.account("gke"), in_cluster_checks=True)
        api.register(made["vendor_ref"])
        scene = Scene(kube, api, sim)
        scene.add_node("web-1", f"v{OLD}", "web")
        api.call("PUT", "/clusters/shop/kubeconfig", {"kubeconfig": kube.kubeconfig("kratchet")})
        yield scene
