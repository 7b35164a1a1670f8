"""Kubernetes objects with the fields, and so the size, that a real API server gives them."""

import json
from hashlib import sha256

from service import Json

TIME = "2026-01-01T00:00:00Z"
CLASS_REFERENCE = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def _fields(value: object) -> Json:
    """The set of fields that `managedFields` records for a value."""
    if isinstance(value, dict):
        return {f"f:{key}": _fields(it) for key, it in value.items()}
    entries = [it for it in value if isinstance(it, dict)] if isinstance(value, list) else []
    return {
        f'k:{{"{key}":"{it[key]}"}}': {".": {}} | _fields(it)
        for it in entries
        for key in ("name", "type")
        if key in it
    }


def stored(metadata: Json, **parts: object) -> Json:
    """Adds what the API server adds."""
    written = {"metadata": {it: metadata.get(it) for it in ("labels", "annotations")}}
    managed = [
        {"manager": "it", "operation": "Update", "time": TIME, "fieldsV1": _fields({key: part})}
        for key, part in (written | parts).items()
    ]
    added = {
        "uid": _digest(metadata["name"])[:36],
        "resourceVersion": "1234567890",
        "generation": 1,
        "creationTimestamp": TIME,
        "managedFields": managed,
    }
    return {"metadata": metadata | added, **parts}


def conditions(*kinds: str, status: str = "True") -> list[Json]:
    return [
        {"type": it, "status": status, "reason": it, "message": "", "lastTransitionTime": TIME}
        for it in kinds
    ]


def _node_labels(name: str) -> Json:
    return {
        "kubernetes.io/hostname": name,
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": "m6i.4xlarge",
        "topology.kubernetes.io/region": "us-east-1",
        "topology.kubernetes.io/zone": "us-east-1a",
    } | {f"example.com/instance-property-{n}": f"value-{n}" for n in range(18)}


def _resources() -> Json:
    amounts = {
        "cpu": "16",
        "memory": "64777216Ki",
        "ephemeral-storage": "104779756Ki",
        "pods": "234",
    }
    return {"capacity": amounts, "allocatable": amounts}


def node(name: str, labels: Json, kubelet: str) -> Json:
    repositories = [f"registry.example/team-{n}/service-{n}" for n in range(35)]
    pressures = conditions("MemoryPressure", "DiskPressure", "PIDPressure", status="False")
    status = _resources() | {
        "conditions": pressures + conditions("Ready"),
        "addresses": [{"type": it, "address": name} for it in ("InternalDNS", "Hostname")],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
        "nodeInfo": {
            "machineID": _digest(name)[:32],
            "kernelVersion": "6.12.40-64.114.amzn2023.x86_64",
            "osImage": "Amazon Linux 2023.8.20250818",
            "containerRuntimeVersion": "containerd://2.1.4",
            "kubeletVersion": kubelet,
            "operatingSystem": "linux",
            "architecture": "amd64",
        },
        "images": [
            {"names": [f"{it}@sha256:{_digest(it)}", f"{it}:1.2.3"], "sizeBytes": 123456789}
            for it in repositories
        ],
    }
    metadata = {
        "name": name,
        "labels": _node_labels(name) | labels,
        "annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
    }
    return stored(metadata, spec={"providerID": f"aws:///us-east-1a/{name}"}, status=status)


def node_claim(name: str, labels: Json, is_drifted: bool) -> Json:
    labels = _node_labels(name) | labels
    requirements = [{"key": key, "operator": "In", "values": [it]} for key, it in labels.items()]
    spec = {"nodeClassRef": CLASS_REFERENCE, "expireAfter": "720h", "requirements": requirements}
    reached = ["Launched", "Registered", "Initialized", "Ready"] + ["Drifted"] * is_drifted
    status = _resources() | {"nodeName": name, "conditions": conditions(*reached)}
    return stored({"name": f"claim-{name}", "labels": labels}, spec=spec, status=status)


def _pod_spec(image: str) -> Json:
    probe = {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10}
    container = {
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "env": [{"name": f"SETTING_{n}", "value": f"the-value-of-setting-{n}"} for n in range(8)],
        "resources": {it: {"cpu": "500m", "memory": "512Mi"} for it in ("requests", "limits")},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/config", "readOnly": True}],
        "livenessProbe": probe,
        "readinessProbe": probe,
        "terminationMessagePath": "/dev/termination-log",
        "imagePullPolicy": "IfNotPresent",
    }
    images = {"app": image, "logs": "registry.example/platform/log-shipper:4.0.1"}
    return {
        "containers": [{"name": name, "image": it} | container for name, it in images.items()],
        "volumes": [{"name": "config", "configMap": {"name": "config", "defaultMode": 420}}],
        "restartPolicy": "Always",
        "terminationGracePeriodSeconds": 30,
        "dnsPolicy": "ClusterFirst",
        "serviceAccountName": "default",
        "schedulerName": "default-scheduler",
        "tolerations": [
            {"key": f"node.kubernetes.io/{it}", "operator": "Exists", "effect": "NoExecute"}
            for it in ("not-ready", "unreachable")
        ],
    }


def workload(metadata: Json, image: str, replicas: int) -> Json:
    template = {"metadata": {"labels": metadata["labels"]}, "spec": _pod_spec(image)}
    spec = {"replicas": replicas, "selector": {"matchLabels": metadata["labels"]}}
    applied = json.dumps({"metadata": metadata, "spec": spec | {"template": template}})
    return stored(
        metadata | {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": applied}},
        spec=spec | {"template": template},
        status={"replicas": replicas, "readyReplicas": replicas},
    )


def pod(metadata: Json, image: str, node_name: str) -> Json:
    spec: Json = _pod_spec(image) | {"nodeName": node_name}
    containers = [
        {
            "name": it["name"],
            "state": {"running": {"startedAt": TIME}},
            "ready": True,
            "restartCount": 0,
            "image": it["image"],
            "imageID": f"{it['image']}@sha256:{_digest(it['image'])}",
            "containerID": f"containerd://{_digest(it['name'])}",
        }
        for it in spec["containers"]
    ]
    status = {
        "phase": "Running",
        "conditions": conditions("Initialized", "Ready", "ContainersReady", "PodScheduled"),
        "startTime": TIME,
        "containerStatuses": containers,
        "qosClass": "Guaranteed",
    }
    return stored(metadata, spec=spec, status=status)


def pdb(name: str, namespace: str, labels: Json, allowed: int) -> Json:
    status = {
        "observedGeneration": 1,
        "disruptionsAllowed": allowed,
        "currentHealthy": 10,
        "desiredHealthy": 10 - allowed,
        "conditions": conditions("DisruptionAllowed", status=str(allowed > 0)),
    }
    spec = {"maxUnavailable": allowed, "selector": {"matchLabels": labels}}
    return stored({"name": name, "namespace": namespace}, spec=spec, status=status)
