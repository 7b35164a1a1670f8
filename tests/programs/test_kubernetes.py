"""The checks against a real API server."""

import json

from karpenter import Karpenter
from kube_scene import FIRST_ROLE, IN_CLUSTER_CHECKS, NEW, OLD, ROLES, Scene
from service import Json
from simulator import poll

HOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


def add_trouble(scene: Scene) -> None:
    kube, labels = scene.kube, {"app": "postgres"}
    scene.add_node("forgotten", "v1.28.3", None, ready="Unknown")
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "postgres", "uid": "1"}
    kube.create(
        "/api/v1/namespaces/default/pods",
        "postgres-0",
        {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        metadata={"labels": labels, "ownerReferences": [owner]},
        spec={"nodeName": "web-1", "containers": [{"name": "db", "image": "postgres"}]},
    )
    kube.create(
        "/apis/policy/v1/namespaces/default/poddisruptionbudgets",
        "postgres",
        {
            "observedGeneration": 1,
            "disruptionsAllowed": 0,
            "currentHealthy": 1,
            "desiredHealthy": 1,
        },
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


def test_a_clean_cluster_passes_and_each_kind_of_problem_is_named(scene: Scene) -> None:
    # Twice, since the checks' own reads must not count as calls to a removed API.
    for _ in range(2):
        checks = scene.checks()
        assert {code: it["status"] for code, it in checks.items()} == dict.fromkeys(
            IN_CLUSTER_CHECKS, "pass"
        )

    add_trouble(scene)
    named = {
        "removed_api_calls": "flowschemas in flowcontrol.apiserver.k8s.io/v1beta3, which 1.32",
        "removed_api_manifests": "FlowSchema batch-jobs",
        "kubelet_skew": "node forgotten (in no pool) runs v1.28.3",
        "disruption_budgets": "no eviction of the StatefulSet postgres, on pool web",
        "nodes_ready": "node forgotten",
        "admission_webhooks": "default/gatekeeper has no ready endpoint",
    }
    checks = scene.checks()
    for code, words in named.items():
        assert (checks[code]["status"], words in checks[code]["message"]) == ("fail", True), code


def test_the_role_has_no_unneeded_permission(scene: Scene) -> None:
    add_trouble(scene)
    # A finding would stand whatever else cannot be read. This service takes every read, and is up.
    elsewhere = {"type": "ExternalName", "externalName": "policy.example.com"}
    scene.kube.create("/api/v1/namespaces/default/services", "gatekeeper", spec=elsewhere)
    # NodeClaims are read only for the verdict on a node that is behind.
    Karpenter.install(scene.kube).add_pool_with_old_node("general")

    def outcomes() -> set[str]:
        return scene.statuses() | {it["verdict"] for it in scene.groups().values()}

    rules = ROLES[0]["rules"]
    for index, rule in enumerate(rules):
        field = "resources" if "resources" in rule else "nonResourceURLs"
        for dropped in rule[field]:
            left = [it for it in rule[field] if it != dropped]
            narrower = rules[:index] + [rule | {field: left}] * bool(left) + rules[index + 1 :]
            scene.kube.call("PATCH", FIRST_ROLE, {"rules": narrower})
            poll(outcomes, lambda it: "unknown" in it)
            scene.kube.call("PATCH", FIRST_ROLE, {"rules": rules})
            poll(outcomes, lambda it: it == {"fail", "pass", "moving", "never"})


def test_no_permission_is_in_two_roles() -> None:
    granted = [
        (group, resource, verb)
        for role in ROLES
        for rule in role["rules"]
        for group in rule.get("apiGroups", [])
        for resource in rule["resources"]
        for verb in rule["verbs"]
    ]
    assert sorted(granted) == sorted(set(granted))


def test_a_step_succeeds_only_once_the_kubelets_agree(scene: Scene) -> None:
    upgrade = scene.api.start(version="1.32")
    assert f"node web-1 of pool web runs v{OLD}" in upgrade.waits("awaiting_nodes")["message"]
    status = {"nodeInfo": {"kubeletVersion": f"v{NEW}"}}
    scene.kube.call("PATCH", "/api/v1/nodes/web-1/status", {"status": status})
    assert upgrade.ends("succeeded")["steps"][1]["evidence"] == "nodes_verified"


def test_a_beta_that_is_switched_off_has_no_manifests(scene: Scene) -> None:
    offered = [f"1.{minor}.1-gke.100" for minor in range(32, 39)]
    scene.sim.call("PATCH", "/clusters/shop", {"offered": offered})

    def manifests() -> Json:
        checks = scene.api.plan(version="1.38")["checks"]
        return next(it for it in checks if it["code"] == "removed_api_manifests")

    assert "between 1.31 and 1.38" in manifests()["message"]
    applied = json.dumps({"apiVersion": "admissionregistration.k8s.io/v1beta1", "kind": "Binding"})
    scene.kube.create(
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings",
        "old",
        metadata={"annotations": {"kubectl.kubernetes.io/last-applied-configuration": applied}},
        spec={"policyName": "absent", "validationActions": ["Audit"]},
    )
    assert "v1beta1, which 1.34 removes" in manifests()["message"]


def test_a_kubeconfig_acts_as_whom_it_says(scene: Scene) -> None:
    def put(user: str, impersonation: Json, expect: int) -> Json:
        body = {"kubeconfig": scene.kube.kubeconfig(user, impersonation)}
        return scene.api.call("PUT", "/clusters/shop/kubeconfig", body, expect=expect)

    assert "may not read" in put("admin", {"as": "nobody"}, 422)["detail"]
    put("admin", {"as": "nobody", "as-groups": ["system:masters"]}, 200)
    put("admin", {"as": "kratchet"}, 200)
    assert scene.statuses() == {"pass"}

    # With the right to impersonate a name alone, the other fields show by being refused.
    rule = {"apiGroups": [""], "resources": ["users"], "verbs": ["impersonate"]}
    scene.kube.call("PATCH", FIRST_ROLE, {"rules": [rule]})
    poll(scene.statuses, lambda it: it != {"pass"})
    scene.kube.call("PATCH", FIRST_ROLE, {"rules": [rule, *ROLES[0]["rules"]]})
    poll(scene.statuses, lambda it: it == {"pass"})
    put("kratchet", {"as": "kratchet"}, 200)
    put("kratchet", {"as": "kratchet", "as-uid": "7"}, 422)
    put("kratchet", {"as": "kratchet", "as-user-extra": {"example.com/team": ["shop"]}}, 422)
