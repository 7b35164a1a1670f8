"""What the API server of an EKS cluster on 1.33 holds, with 5,000 nodes and 50,000 pods."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import manifests
from fleet import POOLS
from service import Json
from stand_in import Contents, Item

NODES, PODS = 5_000, 50_000
KARPENTER_NODES, NODE_POOLS = 3_000, 10
BEHIND = KARPENTER_NODES // 2
DEPLOYMENTS, STATEFUL_SETS, NAMESPACES = 3_000, 200, 100
PDBS, BLOCKING_PDBS = 600, 30
WEBHOOKS = 10
# More than Kratchet would list one by one.
STATEFUL_NAMESPACES = [f"data-{n}" for n in range(10)]

POD_LIST = "/api/v1/pods"
PDB_LIST = "/apis/policy/v1/poddisruptionbudgets"
ADMISSION = "admissionregistration.k8s.io"
DAEMON_SETS = {
    "cilium": "cilium/cilium:v1.18.2",
    "kube-proxy": "eks/kube-proxy:v1.33.3",
    "node-exporter": "prometheus/node-exporter:v1.9.1",
}
ADD_ONS = {
    "karpenter": "karpenter/controller:1.8.1",
    "cert-manager": "jetstack/cert-manager-controller:v1.18.2",
    "istiod": "istio/pilot:1.28.0-distroless",
}


def _item(it: Json) -> Item:
    metadata = it["metadata"]
    text = json.dumps(it, separators=(",", ":")).encode()
    fields = {"metadata.namespace": metadata.get("namespace", "")}
    return Item(text, metadata.get("labels", {}), fields)


def _node_name(n: int) -> str:
    return f"node-{n:04}.ec2.internal"


def _namespace(n: int) -> str:
    return f"team-{n % NAMESPACES}"


class LargeCluster:
    def __init__(self) -> None:
        self._lists = defaultdict[str, list[Item]](list)
        self._add_nodes()
        self._add_workloads()
        self._add_webhooks()
        for n in range(PDBS):
            allowed = 0 if n % (PDBS // BLOCKING_PDBS) == 19 else 1
            self._add(
                PDB_LIST, manifests.pdb(f"app-{n}", _namespace(n), {"app": f"app-{n}"}, allowed)
            )
        for resource in ("validatingadmissionpolicies", "validatingadmissionpolicybindings"):
            self._lists[f"/apis/{ADMISSION}/v1/{resource}"] = []
        assert len(self._lists[POD_LIST]) == PODS

    def contents(self) -> Contents:
        series = 'apiserver_request_duration_seconds_bucket{resource="r%d",verb="GET",le="1"} 1\n'
        documents = {"/metrics": "".join(series % n for n in range(60_000)).encode()}
        for group in (ADMISSION, "karpenter.sh", "karpenter.k8s.aws"):
            versions = [{"groupVersion": f"{group}/v1", "version": "v1"}]
            documents[f"/apis/{group}"] = json.dumps({"name": group, "versions": versions}).encode()
        return Contents(dict(self._lists), documents)

    def with_namespace_wide_pdbs(self) -> Contents:
        """No label narrows down the pods of such PDBs, so Kratchet lists every pod."""
        plain = self.contents()
        more = [_item(manifests.pdb("all", it, {}, 0)) for it in STATEFUL_NAMESPACES]
        return Contents({**plain.lists, PDB_LIST: plain.lists[PDB_LIST] + more}, plain.documents)

    def _add(self, path: str, it: Json) -> None:
        self._lists[path].append(_item(it))

    def _add_nodes(self) -> None:
        for n in range(NODES):
            name, is_behind = _node_name(n), n < BEHIND
            if n < KARPENTER_NODES:
                labels = {"karpenter.sh/nodepool": f"pool-{n % NODE_POOLS}"}
                claim = manifests.node_claim(name, labels, is_behind)
                self._add("/apis/karpenter.sh/v1/nodeclaims", claim)
            else:
                labels = {"eks.amazonaws.com/nodegroup": POOLS[n % len(POOLS)]}
            kubelet = "v1.32.9-eks-113cf36" if is_behind else "v1.33.5-eks-113cf36"
            self._add("/api/v1/nodes", manifests.node(name, labels, kubelet))

        ready = {"conditions": manifests.conditions("Ready")}
        for n in range(NODE_POOLS):
            spec: Json = {"template": {"spec": {"nodeClassRef": manifests.CLASS_REFERENCE}}}
            pool = manifests.stored({"name": f"pool-{n}"}, spec=spec, status=ready)
            self._add("/apis/karpenter.sh/v1/nodepools", pool)
        spec = {"amiSelectorTerms": [{"alias": "al2023@latest"}]}
        node_class = manifests.stored({"name": "default"}, spec=spec, status=ready)
        self._add("/apis/karpenter.k8s.aws/v1/ec2nodeclasses", node_class)

    def _add_workloads(self) -> None:
        for name, image in DAEMON_SETS.items():
            self._add_workload("DaemonSet", name, "kube-system", image, range(NODES))
        spread: Iterator[int] = cycle(range(NODES))
        add_ons = list(ADD_ONS.items())
        for n in range(DEPLOYMENTS):
            name, image = add_ons.pop() if n >= PDBS and add_ons else (f"app-{n}", f"app-{n}:2.4.1")
            self._add_workload("Deployment", name, _namespace(n), image, list(islice(spread, 11)))
        # These hold every node of one NodePool, so that its verdict takes the most requests.
        held = cycle(range(0, KARPENTER_NODES, NODE_POOLS))
        annotations = {"karpenter.sh/do-not-disrupt": "true"}
        for n in range(STATEFUL_SETS):
            namespace = STATEFUL_NAMESPACES[n % len(STATEFUL_NAMESPACES)]
            nodes = list(islice(held, 10))
            self._add_workload("StatefulSet", f"set-{n}", namespace, "db:17.6", nodes, annotations)

    def _add_workload(
        self,
        kind: str,
        name: str,
        namespace: str,
        image: str,
        nodes: Sequence[int],
        annotations: Json | None = None,
    ) -> None:
        image = f"registry.example/mirror/{image}"
        labels = {"app": name, "app.kubernetes.io/name": name, "team": namespace}
        metadata = {"name": name, "namespace": namespace, "labels": labels}
        self._add(f"/apis/apps/v1/{kind.lower()}s", manifests.workload(metadata, image, len(nodes)))

        owner = {
            "apiVersion": "apps/v1",
            "kind": kind,
            "name": name,
            "uid": name,
            "controller": True,
        }
        if kind == "Deployment":
            owner |= {"kind": "ReplicaSet", "name": f"{name}-5d8f7c9b64"}
            labels = labels | {"pod-template-hash": "5d8f7c9b64"}
        own = {
            "name": f"{name}-<n>",
            "labels": labels,
            "annotations": {"prometheus.io/scrape": "true"} | (annotations or {}),
            "ownerReferences": [owner],
        }
        template = _item(manifests.pod(metadata | own, image, "<node>"))
        for n, node in enumerate(map(_node_name, nodes)):
            text = template.text.replace(b"<n>", b"%d" % n).replace(b"<node>", node.encode())
            fields = {**template.fields, "spec.nodeName": node, "status.phase": "Running"}
            self._lists[POD_LIST].append(Item(text, labels, fields))

    def _add_webhooks(self) -> None:
        for n in range(WEBHOOKS):
            service = {"name": f"hook-{n}", "namespace": _namespace(n)}
            hook = {
                "name": f"hook-{n}.example.com",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "failurePolicy": "Fail",
                "clientConfig": {"service": service},
                "rules": [{"operations": ["CREATE"], "resources": ["pods"]}],
            }
            kind = ("validating", "mutating")[n % 2]
            configuration = manifests.stored({"name": service["name"]}, webhooks=[hook])
            self._add(f"/apis/{ADMISSION}/v1/{kind}webhookconfigurations", configuration)
            endpoints = manifests.stored(
                service | {"labels": {"kubernetes.io/service-name": service["name"]}},
                addressType="IPv4",
                endpoints=[{"addresses": ["192.0.2.1"], "conditions": {"ready": True}}],
            )
            self._add("/apis/discovery.k8s.io/v1/endpointslices", endpoints)
