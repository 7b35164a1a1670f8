"""Karpenter's nodes and the add-ons of an EKS cluster on 1.31, read from a real API server."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from karpenter import (
    AL2023,
    BEHIND,
    CLASSES,
    CURRENT,
    DO_NOT_DISRUPT,
    NODES,
    Karpenter,
    add_node,
    condition,
    set_kubelet,
)
from kube import ApiServer
from kube_scene import EKS, FIRST_ROLE, IN_CLUSTER_CHECKS, ROLES, Scene, real_scene
from service import Json
from simulator import poll
from workloads import CONTAINERS, budgets_in

APPS = "/apis/apps/v1/namespaces/default"
DIGEST = "sha256:" + "0123456789abcdef" * 4
NAME, VERSION = "app.kubernetes.io/name", "app.kubernetes.io/version"


@pytest.fixture
def eks(programs: Path) -> Iterator[Scene]:
    with real_scene(programs, EKS) as it:
        yield it


def add_workload(
    kube: ApiServer,
    name: str,
    image: str,
    labels: Json | None = None,
    kind: str = "deployments",
    **spec: int,
) -> None:
    labels = {"app": name, **(labels or {})}
    containers = [{"name": "sidecar", "image": "busybox:1.36.1"}, {"name": "it", "image": image}]
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    whole = {"selector": {"matchLabels": {"app": name}}, "template": template, **spec}
    kube.create(f"{APPS}/{kind}", name, metadata={"labels": labels}, spec=whole)


def add_pod(kube: ApiServer, node: str, annotations: Json | None = None) -> None:
    """The pod has its node's name, also as the label `app`."""
    kube.create(
        "/api/v1/namespaces/default/pods",
        node,
        {"phase": "Running", "conditions": [condition("Ready")]},
        metadata={"labels": {"app": node}, "annotations": annotations},
        spec={"nodeName": node, "containers": CONTAINERS},
    )


def add_pod_with_pdb(kube: ApiServer, node: str, allowed: int = 0) -> None:
    add_pod(kube, node)
    status = {
        "observedGeneration": 1,
        "disruptionsAllowed": allowed,
        "currentHealthy": 1,
        "desiredHealthy": 1 - allowed,
    }
    spec = {"minAvailable": 1 - allowed, "selector": {"matchLabels": {"app": node}}}
    kube.create(budgets_in("default"), node, status, spec=spec)


def await_verdicts(scene: Scene, expected: dict[str, tuple[str, str]]) -> None:
    """Takes each group's verdict, and words of its detail. Pods are read from a cache that lags."""

    def differing() -> Json:
        groups = scene.groups()
        assert groups.keys() == expected.keys()
        return {
            name: groups[name]
            for name, (verdict, words) in expected.items()
            if groups[name]["verdict"] != verdict or words not in groups[name]["detail"]
        }

    poll(differing, lambda it: not it)


def assert_check(check: Json, status: str, *words: str) -> None:
    missing = [it for it in words if it not in check["message"]]
    assert (check["status"], missing) == (status, []), check


def test_a_cluster_without_karpenter_passes_and_its_other_nodes_are_counted(eks: Scene) -> None:
    statuses = {code: it["status"] for code, it in eks.checks("1.33").items()}
    assert statuses == dict.fromkeys(IN_CLUSTER_CHECKS, "pass")
    cluster = eks.refreshed()
    assert cluster["nodes_behind"] == 0
    assert (cluster["outside_nodes"]["error"], cluster["outside_nodes"]["groups"]) == (None, [])

    eks.add_node("web-2", BEHIND, "web")
    add_node(eks.kube, "own", BEHIND, {}, osImage="Amazon Linux 2")
    add_node(eks.kube, "pod", BEHIND, {"labels": {"eks.amazonaws.com/compute-type": "fargate"}})
    assert eks.refreshed()["nodes_behind"] == 2
    await_verdicts(eks, {"self_managed": ("never", "Replace"), "fargate": ("never", "Restart")})
    assert_check(eks.checks("1.32")["node_compatibility"], "pass")
    assert_check(eks.checks("1.33")["node_compatibility"], "warn", "Amazon Linux 2 ", "node own")


def test_each_node_pool_gets_its_own_verdict(eks: Scene) -> None:
    kube, karpenter = eks.kube, Karpenter.install(eks.kube)
    karpenter.add_pool("done")
    karpenter.add_node("done", "done", CURRENT)
    karpenter.add_pool_with_old_node("rolling")
    karpenter.add_node("rolling-new", "rolling", CURRENT)
    add_pod_with_pdb(kube, "rolling", allowed=1)
    karpenter.add_pool_with_old_node("unnoticed", is_drifted=False)

    for name, budget in {
        "zero": {"nodes": "0"},
        "zero-for-others": {"nodes": "0", "reasons": ["Empty", "Underutilized"]},
        "always-closed": {"nodes": "0", "schedule": "0 0 * * *", "duration": "24h"},
    }.items():
        karpenter.add_pool(name, budget=budget)
        karpenter.add_node(name, name)
    karpenter.add_pool_with_old_node("pdb")
    add_pod_with_pdb(kube, "pdb")
    karpenter.add_pool_with_old_node("marked-node", annotations=DO_NOT_DISRUPT)
    karpenter.add_pool_with_old_node("marked-pod")
    add_pod(kube, "marked-pod", DO_NOT_DISRUPT)
    karpenter.add_pool_with_old_node("grace", grace_period="1h")
    add_pod(kube, "grace", DO_NOT_DISRUPT)
    karpenter.add_pool_with_old_node("one-free", annotations=DO_NOT_DISRUPT)
    karpenter.add_node("one-free-2", "one-free")

    karpenter.add_class("by-id", {"id": "ami-0123456789abcdef0"})
    unsupported = condition("AMIsReady", "False", "UnsupportedAlias")
    karpenter.add_class("broken", {"alias": "al2@latest"}, unsupported, condition("Ready", "False"))
    karpenter.add_pool("fixed-ami", "by-id")
    karpenter.add_pool("broken-class", "broken")
    karpenter.add_pool("unready", ready="False")
    for name in ("fixed-ami", "broken-class", "unready", "orphan"):
        karpenter.add_node(name, name, is_drifted=False)

    expected = {
        "done": ("caught_up", ""),
        "rolling": ("moving", "is replacing them"),
        "unnoticed": ("moving", "15 minutes"),
        "zero": ("held", "disruption budget of the NodePool"),
        "zero-for-others": ("moving", "is replacing them"),
        "always-closed": ("held", "disruption budget of the NodePool"),
        "pdb": ("held", "PodDisruptionBudget default/pdb allows no eviction"),
        "marked-node": ("held", "node marked-node, the annotation karpenter.sh/do-not-disrupt"),
        "marked-pod": ("held", "default/marked-pod has the annotation karpenter.sh/do-not-disrupt"),
        "grace": ("moving", "is replacing them"),
        "one-free": ("moving", "is replacing them"),
        "fixed-ami": ("never", "EC2NodeClass by-id selects its AMIs by id"),
        "broken-class": ("never", "UnsupportedAlias"),
        "unready": ("never", "NodePool is not ready"),
        "orphan": ("never", "NodePool does not exist"),
    }
    await_verdicts(eks, expected)
    assert eks.refreshed()["nodes_behind"] == 15
    rolling = eks.groups()["rolling"]
    assert (rolling["kind"], rolling["nodes"], rolling["behind"]) == ("karpenter", 2, 1)
    assert (rolling["kubelets"], rolling["images"]) == ({"1.30.14": 1, "1.31.9": 1}, [AL2023])
    checks = eks.checks()
    assert_check(checks["disruption_budgets"], "fail", "default/pdb", "on NodePool pdb")
    assert "unknown" not in {it["status"] for it in checks.values()}, checks

    kube.call("DELETE", f"{budgets_in('default')}/pdb")
    kube.call("DELETE", f"{NODES}/rolling")
    await_verdicts(eks, expected | {"pdb": ("moving", ""), "rolling": ("caught_up", "")})
    assert eks.refreshed()["nodes_behind"] == 14


def test_old_nodes_stay_while_the_controller_has_no_ready_replica(eks: Scene) -> None:
    Karpenter.install(eks.kube).add_pool_with_old_node("general")
    add_workload(eks.kube, "karpenter", "mirror.example/controller:1.5.0", {NAME: "karpenter"})
    await_verdicts(eks, {"general": ("never", "no ready replica")})
    status = {"replicas": 1, "readyReplicas": 1}
    eks.kube.call("PATCH", f"{APPS}/deployments/karpenter/status", {"status": status})
    await_verdicts(eks, {"general": ("moving", "is replacing them")})


def test_an_upgrade_waits_for_karpenters_kubelets(eks: Scene) -> None:
    karpenter = Karpenter.install(eks.kube)
    karpenter.add_pool("general")
    karpenter.add_node("general-1", "general", CURRENT)
    upgrade = eks.api.start(version="1.32", outside_nodes={"wait": "6h"})

    def awaits(words: str) -> Json:
        now = upgrade.until(lambda it: it["wait"] and words in it["wait"]["message"])
        assert now["wait"] and now["wait"]["code"] == "awaiting_nodes", now
        return now

    awaits("node web-1 of pool web")
    set_kubelet(eks.kube, "web-1", "v1.32.5-eks-5d4a308")
    assert awaits("1 of 1 Karpenter nodes of NodePool general (moving)")["nodes_behind"] == 1
    set_kubelet(eks.kube, "general-1", "v1.32.5-eks-5d4a308")
    assert upgrade.ends("succeeded")["nodes_behind"] == 0


def test_an_al2_alias_fails_from_1_33(eks: Scene) -> None:
    karpenter = Karpenter.install(eks.kube)
    assert_check(eks.checks("1.33")["node_compatibility"], "pass")
    # It has no node just now, and would be unable to launch one.
    karpenter.add_class("legacy", {"alias": "al2@latest"})
    karpenter.add_pool("legacy", "legacy")
    assert_check(eks.checks("1.32")["node_compatibility"], "pass")
    for target in ("1.33", "1.34"):
        check = eks.checks(target)["node_compatibility"]
        assert_check(check, "fail", "EC2NodeClass legacy has the alias al2@latest")

    for alias, status in {
        "al2@v20250807": "fail",
        "al2023@v20250807": "warn",
        "bottlerocket@latest": "pass",
    }.items():
        spec = {"amiSelectorTerms": [{"alias": alias}]}
        eks.kube.call("PATCH", f"{CLASSES}/legacy", {"spec": spec})
        assert_check(eks.checks("1.33")["node_compatibility"], status)


def test_add_ons_are_recognised_through_mirrors_odd_tags_and_digests(eks: Scene) -> None:
    kube = eks.kube

    def check(target: str) -> Json:
        return eks.checks(target)["addon_compatibility"]

    # None of these is a running add-on that has a range.
    add_workload(kube, "own-controller", "mirror.example/shop/controller:0.1.0")
    add_workload(kube, "f5", "nginx/nginx-ingress:3.4.0")
    add_workload(kube, "retired", "mirror.example/karpenter/controller:0.37.0", replicas=0)
    assert_check(check("1.33"), "pass", "no add-on")

    mirrored = "mirror.example:5000/quay/jetstack/cert-manager-controller:v1.16.2"
    add_workload(kube, "cert-manager", mirrored, {VERSION: "v1.19.0"})
    add_workload(kube, "istiod", "mirror.example/istio-pilot:1.26.3-distroless")
    add_workload(kube, "cilium", f"quay.io/cilium/cilium:v1.18.2@{DIGEST}", kind="daemonsets")
    argo = f"mirror.example/argoproj/argocd@{DIGEST}"
    add_workload(kube, "argocd", argo, {VERSION: "v3.2.1"}, kind="statefulsets")
    covered = "argo-cd 3.2.1", "cilium 1.18.2", "istio 1.26.3"
    assert_check(check("1.32"), "pass", "cert-manager 1.16.2", *covered)
    assert_check(
        check("1.33"),
        "warn",
        "cert-manager 1.16.2 (default/cert-manager) is tested only up to 1.32",
        "1.17 is the first release that covers 1.33",
        *covered,
    )
    assert_check(check("1.34"), "warn", "a release for 1.34 is not yet listed in the data of 2026-")

    add_workload(kube, "keda", f"ghcr.io/kedacore/keda@{DIGEST}")
    assert_check(check("1.32"), "unknown", "keda (default/keda) shows no version")
    kube.call("DELETE", f"{APPS}/deployments/keda")

    add_workload(kube, "karpenter", f"mirror.example/ecr/karpenter/controller:1.3.3@{DIGEST}")
    assert_check(check("1.32"), "pass", "karpenter 1.3.3")
    assert_check(
        check("1.33"),
        "fail",
        "karpenter 1.3.3 (default/karpenter) supports Kubernetes only up to 1.32",
        "1.5 is the first release that covers 1.33",
    )


def test_a_role_without_a_rule_gives_unknown_and_names_the_right(eks: Scene) -> None:
    Karpenter.install(eks.kube).add_pool_with_old_node("general")
    assert eks.statuses() == {"pass"}
    await_verdicts(eks, {"general": ("moving", "")})

    def grant_all_but(*resources: str) -> None:
        rules = []
        for rule in ROLES[0]["rules"]:
            left = [it for it in rule.get("resources", []) if it not in resources]
            if left or "resources" not in rule:
                rules.append(rule | {"resources": left})
        eks.kube.call("PATCH", FIRST_ROLE, {"rules": rules})

    for_addons = ["daemonsets.apps", "deployments.apps", "statefulsets.apps"]
    for_nodes = ["nodepools.karpenter.sh", "ec2nodeclasses.karpenter.k8s.aws"]
    claims = "nodeclaims.karpenter.sh"
    grant_all_but(*(it.split(".")[0] for it in [*for_addons, *for_nodes, claims]))
    await_verdicts(eks, {"general": ("unknown", "list nodepools.karpenter.sh")})
    assert eks.refreshed()["nodes_behind"] == 1
    checks = eks.checks()
    for code, rights in {
        "addon_compatibility": for_addons,
        "node_compatibility": for_nodes,
    }.items():
        assert_check(checks.pop(code), "unknown", *(f"list {it}" for it in rights))
    assert {it["status"] for it in checks.values()} == {"pass"}

    for right in (claims, "ec2nodeclasses.karpenter.k8s.aws", "deployments.apps"):
        grant_all_but(right.split(".")[0])
        await_verdicts(eks, {"general": ("unknown", f"list {right}")})

    grant_all_but("nodes")
    cluster = poll(eks.refreshed, lambda it: it["outside_nodes"]["error"])
    assert cluster["nodes_behind"] is None
    assert "list nodes" in cluster["outside_nodes"]["error"]
