"""The checks against a real API server on 1.31, under the published ClusterRoles."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from deployment import deployment
from kube import ApiServer, api_server
from service import Json, Kratchet
from simulator import poll

ROLES = list(yaml.safe_load_all((Path(__file__).parents[2] / "docs/cluster-role.yml").read_text()))
RBAC = "/apis/rbac.authorization.k8s.io/v1"
HOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
OLD, NEW = "1.31.9-gke.100", "1.32.4-gke.200"
INSIDE = {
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

    def checks(self) -> dict[str, Json]:
        checks = self.api.plan(version="1.32")["checks"]
        return {it["code"]: it for it in checks if it["code"] in INSIDE}

    def statuses(self) -> set[str]:
        return {it["status"] for it in self.checks().values()}

    def add_node(self, name: str, kubelet: str, pool: str | None, ready: str = "True") -> None:
        labels = {"cloud.google.com/gke-nodepool": pool} if pool else {}
        status = {
            "nodeInfo": {"kubeletVersion": kubelet},
            "conditions": [{"type": "Ready", "status": ready}],
        }
        self.kube.create("/api/v1/nodes", name, status, metadata={"labels": labels})

    def add_trouble(self) -> None:
        kube, labels = self.kube, {"app": "postgres"}
        self.add_node("forgotten", "v1.28.3", None, ready="Unknown")
        owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "postgres", "uid": "1"}
        kube.create(
            "/api/v1/namespaces/default/pods",
            "postgres-0",
            {"phase": "Running"},
            metadata={"labels": labels, "ownerReferences": [owner]},
            spec={"nodeName": "web-1", "containers": [{"name": "db", "image": "postgres"}]},
        )
        kube.create(
            "/apis/policy/v1/namespaces/default/poddisruptionbudgets",
            "postgres",
            {"disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1},
            spec={"minAvailable": 1, "selector": {"matchLabels": labels}},
        )
        old_api = "flowcontrol.apiserver.k8s.io/v1beta3"
        applied = json.dumps({"apiVersion": old_api, "kind": "FlowSchema"})
        kube.create(
            f"/apis/{old_api}/flowschemas",
            "batch-jobs",
            metadata={"annotations": {"kubectl.kubernetes.io/last-applied-configuration": applied}},
            spec={"priorityLevelConfiguration": {"name": "workload-low"}},
        )
        hook = {
            "name": "policy.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"namespace": "default", "name": "gatekeeper"}},
            # For a kind that nobody makes here, so that the server never tries to call it.
            "rules": [
                {
                    "apiGroups": ["batch"],
                    "apiVersions": ["v1"],
                    "operations": ["CREATE"],
                    "resources": ["jobs"],
                }
            ],
        }
        kube.create(HOOKS, "gatekeeper", webhooks=[hook])


@pytest.fixture
def scene(programs: Path) -> Iterator[Scene]:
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
        scene = Scene(kube, api)
        scene.add_node("web-1", f"v{OLD}", "web")
        api.call("PUT", "/clusters/shop/kubeconfig", {"kubeconfig": kube.kubeconfig("kratchet")})
        yield scene


def test_a_clean_cluster_passes_and_each_kind_of_trouble_is_named(scene: Scene) -> None:
    # Twice, since the checks' own reads must not count as calls to a removed API.
    for _ in range(2):
        checks = scene.checks()
        assert {code: it["status"] for code, it in checks.items()} == dict.fromkeys(INSIDE, "pass")

    scene.add_trouble()
    named = {
        "removed_api_calls": "flowschemas in flowcontrol.apiserver.k8s.io/v1beta3, which 1.32",
        "removed_api_manifests": "FlowSchema batch-jobs",
        "kubelet_skew": "node forgotten (in no pool) runs v1.28.3",
        "disruption_budgets": "no eviction of the StatefulSet postgres, on pool web",
        "nodes_ready": "node forgotten",
        "admission_webhooks": "default/gatekeeper has no ready endpoint",
    }
    for code, check in scene.checks().items():
        assert (check["status"], named[code] in check["message"]) == ("fail", True), check


def test_the_role_has_nothing_to_spare(scene: Scene) -> None:
    scene.add_trouble()
    rules, path = ROLES[0]["rules"], f"{RBAC}/clusterroles/{ROLES[0]['metadata']['name']}"
    for index, rule in enumerate(rules):
        field = "resources" if "resources" in rule else "nonResourceURLs"
        for dropped in rule[field]:
            left = [it for it in rule[field] if it != dropped]
            narrower = rules[:index] + [rule | {field: left}] * bool(left) + rules[index + 1 :]
            scene.kube.call("PATCH", path, {"rules": narrower})
            poll(scene.statuses, lambda it: "unknown" in it)
            scene.kube.call("PATCH", path, {"rules": rules})
            poll(scene.statuses, lambda it: it == {"fail"})


def test_a_step_succeeds_only_once_the_kubelets_agree(scene: Scene) -> None:
    upgrade = scene.api.start(version="1.32")
    assert f"node web-1 of pool web runs v{OLD}" in upgrade.waits("awaiting_nodes")["message"]
    status = {"nodeInfo": {"kubeletVersion": f"v{NEW}"}}
    scene.kube.call("PATCH", "/api/v1/nodes/web-1/status", {"status": status})
    assert upgrade.ends("succeeded")["steps"][1]["evidence"] == "nodes_verified"
