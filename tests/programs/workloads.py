"""Seeded pods and PodDisruptionBudgets, made in a real API server."""

from dataclasses import dataclass
from random import Random

from kube import ApiServer
from service import Json

LABELS = {
    "app": ["api", "db", "web"],
    "tier": ["front", "back", ""],
    "example.com/zone": ["a", "b"],
}
ROLLED_NODE, OTHER_NODE = "web-1", "outside"
LIMITS = {"minAvailable": [0, 1, 2, 3, 4, 6, "50%", "100%"], "maxUnavailable": [0, 0, 1, 2, "25%"]}
CONTAINERS = [{"name": "it", "image": "it"}]


@dataclass
class Pod:
    namespace: str
    name: str
    # Whether a drain of the rolled pool would ask to evict it, by the rules of kubectl drain.
    is_drained: bool

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"


def budgets_in(namespace: str) -> str:
    return f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets"


def _labels(random: Random, share: float) -> dict[str, str]:
    return {key: random.choice(values) for key, values in LABELS.items() if random.random() < share}


def _stateful_set(kube: ApiServer, namespace: str, name: str) -> str:
    """The controller reads an owner's scale for a PDB that is relative to it. Returns the UID."""
    labels = {"set": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": CONTAINERS}}
    spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}
    path = f"/apis/apps/v1/namespaces/{namespace}/statefulsets"
    return kube.call("POST", path, {"metadata": {"name": name}, "spec": spec})["metadata"]["uid"]


def add_pod(
    kube: ApiServer, random: Random, namespace: str, name: str, has_odd_owners: bool
) -> Pod:
    """Any owner has the pod's own name, so that a finding about a workload names one pod."""
    metadata: Json = {"labels": _labels(random, 0.75)}
    # The controller cannot work out a relative PDB for pods whose owner has no scale.
    odd_origins = ["daemon", "foreign daemon", "daemon's ward", "mirror"] * has_odd_owners
    origin = random.choice(["set"] * 7 + ["bare"] * 2 + odd_origins)
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": name, "uid": name}
    if origin == "set":
        owner |= {"kind": "StatefulSet", "uid": _stateful_set(kube, namespace, name)}
    elif origin == "foreign daemon":
        owner["apiVersion"] = "apps.kruise.io/v1alpha1"
    if origin == "mirror":
        metadata["annotations"] = {"kubernetes.io/config.mirror": "hash"}
    elif origin != "bare":
        metadata["ownerReferences"] = [owner | {"controller": origin != "daemon's ward"}]

    node = random.choices([ROLLED_NODE, OTHER_NODE], [9, 1])[0]
    phases = ["Running", "Pending", "Succeeded", "Failed", "Unknown"]
    status: Json = {"phase": random.choices(phases, [14, 1, 1, 1, 1])[0]}
    if ready := random.choices(["True", "False", "Unknown", None], [10, 3, 1, 1])[0]:
        status["conditions"] = [{"type": "Ready", "status": ready}]
    spec = {"nodeName": node, "containers": CONTAINERS}
    kube.create(f"/api/v1/namespaces/{namespace}/pods", name, status, metadata=metadata, spec=spec)

    pod = Pod(namespace, name, node == ROLLED_NODE and origin not in ("daemon", "mirror"))
    # With no kubelet it stays terminating. A pod that has ended would go at once.
    if status["phase"] == "Running" and random.random() < 0.08:
        kube.call("DELETE", pod.path)
    return pod


def _selector(random: Random) -> Json | None:
    form = random.choices(["null", "empty", "labels", "expressions", "both"], [1, 3, 4, 4, 1])[0]
    if form == "null":
        return None
    selector: Json = {}
    if form in ("labels", "both"):
        selector["matchLabels"] = _labels(random, 0.4)
    if form in ("expressions", "both"):
        selector["matchExpressions"] = []
        for key in random.choices(list(LABELS), k=random.randint(1, 2)):
            operator = random.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
            count = random.randint(1, 2) if operator.endswith("In") else 0
            expression = {"key": key, "operator": operator}
            values = {"values": random.sample(LABELS[key], count)}
            selector["matchExpressions"].append(expression | values)
    return selector


def add_budget(kube: ApiServer, random: Random, namespace: str, name: str) -> str:
    limit = random.choice(["minAvailable", "minAvailable", "maxUnavailable"])
    spec = {
        "selector": _selector(random),
        limit: random.choice(LIMITS[limit]),
        "unhealthyPodEvictionPolicy": random.choice([None, "IfHealthyBudget", "AlwaysAllow"]),
    }
    kube.create(budgets_in(namespace), name, spec=spec)
    return f"{budgets_in(namespace)}/{name}"


def outrun_the_controller(kube: ApiServer, random: Random, budget: str) -> None:
    """Makes a PDB's status out of date. The controller must be paused meanwhile."""
    change = random.choice(["spec", "evictions", "evictions", "none"])
    if change == "spec":
        limits = {"minAvailable": None, "maxUnavailable": 99}
        kube.call("PATCH", budget, {"spec": limits})
    elif change == "evictions":
        count = random.choice([1, 2000, 2001, 2001])
        disrupted = {f"gone-{index}": "2026-01-01T00:00:00Z" for index in range(count)}
        kube.call("PATCH", f"{budget}/status", {"status": {"disruptedPods": disrupted}})
