"""Karpenter's custom resources in a real API server. The test writes their statuses."""

from dataclasses import dataclass
from typing import Any

from kube import ApiServer
from service import Json
from simulator import poll

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
NODES = "/api/v1/nodes"
POOLS = "/apis/karpenter.sh/v1/nodepools"
CLAIMS = "/apis/karpenter.sh/v1/nodeclaims"
CLASSES = "/apis/karpenter.k8s.aws/v1/ec2nodeclasses"
KINDS = {POOLS: "NodePool", CLAIMS: "NodeClaim", CLASSES: "EC2NodeClass"}
# Kubelets for a control plane on 1.31.
BEHIND, CURRENT = "v1.30.14-eks-3abbec1", "v1.31.9-eks-5d4a308"
AL2023 = "Amazon Linux 2023.8.20250818"
DO_NOT_DISRUPT = {"karpenter.sh/do-not-disrupt": "true"}


def condition(kind: str, status: str = "True", reason: str | None = None) -> Json:
    return {
        "type": kind,
        "status": status,
        "reason": reason or kind,
        "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }


def add_node(kube: ApiServer, name: str, kubelet: str, metadata: Json, **system: str) -> None:
    info = {
        "kubeletVersion": kubelet,
        "osImage": AL2023,
        "operatingSystem": "linux",
        "kernelVersion": "6.1.147-172.266.amzn2023.x86_64",
        "containerRuntimeVersion": "containerd://2.1.4",
    }
    status = {"nodeInfo": info | system, "conditions": [condition("Ready")]}
    kube.create(NODES, name, status, metadata=metadata)


def set_kubelet(kube: ApiServer, node: str, kubelet: str) -> None:
    status = {"nodeInfo": {"kubeletVersion": kubelet}}
    kube.call("PATCH", f"{NODES}/{node}/status", {"status": status})


def _class_reference(name: str) -> Json:
    return {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": name}


@dataclass
class Karpenter:
    kube: ApiServer

    @classmethod
    def install(cls, kube: ApiServer) -> "Karpenter":
        """Defines the three kinds, and an EC2NodeClass `default` that follows the cluster."""
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        for path, kind in KINDS.items():
            group, version, plural = path.split("/")[2:]
            served = {
                "name": version,
                "served": True,
                "storage": True,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": schema},
            }
            names = {"kind": kind, "plural": plural}
            spec = {"group": group, "scope": "Cluster", "names": names, "versions": [served]}
            kube.create(CRDS, f"{plural}.{group}", spec=spec)
        # Discovery learns of a new group a little after its resources are served.
        paths = [*KINDS, *(it.rsplit("/", 2)[0] for it in KINDS)]
        poll(lambda: all(kube.request("GET", it).ok for it in paths))
        karpenter = cls(kube)
        karpenter.add_class("default", {"alias": "al2023@latest"})
        return karpenter

    def add_class(self, name: str, term: Json, *conditions: Json) -> None:
        status = {"conditions": conditions or [condition("AMIsReady"), condition("Ready")]}
        self._create(CLASSES, name, status, spec={"role": "node", "amiSelectorTerms": [term]})

    def add_pool(
        self,
        name: str,
        node_class: str = "default",
        budget: Json | None = None,
        ready: str = "True",
    ) -> None:
        spec = {
            "template": {"spec": {"nodeClassRef": _class_reference(node_class)}},
            "disruption": {"budgets": [budget or {"nodes": "10%"}]},
        }
        self._create(POOLS, name, {"conditions": [condition("Ready", ready)]}, spec=spec)

    def add_node(
        self,
        name: str,
        pool: str,
        kubelet: str = BEHIND,
        *,
        is_drifted: bool = True,
        grace_period: str | None = None,
        annotations: Json | None = None,
        **system: str,
    ) -> None:
        """Also adds its NodeClaim, which has another name. Only a node that is behind drifts."""
        labels = {"karpenter.sh/nodepool": pool}
        add_node(self.kube, name, kubelet, {"labels": labels, "annotations": annotations}, **system)
        conditions = [condition(it) for it in ("Launched", "Registered", "Initialized", "Ready")]
        if is_drifted and kubelet == BEHIND:
            conditions.append(condition("Drifted", reason="AMIDrift"))
        spec = {"nodeClassRef": _class_reference("default"), "expireAfter": "720h"}
        if grace_period:
            spec["terminationGracePeriod"] = grace_period
        status = {"nodeName": name, "conditions": conditions}
        self._create(CLAIMS, f"claim-{name}", status, spec=spec, metadata={"labels": labels})

    def add_pool_with_old_node(self, name: str, **node: Any) -> None:
        """The node has the NodePool's name."""
        self.add_pool(name)
        self.add_node(name, name, **node)

    def _create(self, path: str, name: str, status: Json, **fields: Any) -> None:
        api_version = "/".join(path.split("/")[2:4])
        self.kube.create(path, name, status, apiVersion=api_version, kind=KINDS[path], **fields)
