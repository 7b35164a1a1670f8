"""The check of PodDisruptionBudgets against dry-run evictions, pod by pod.

KRATCHET_EVICTION_SEEDS, such as 0-500, names other seeds than the usual ones.
"""

import os
import re
from collections import Counter
from pathlib import Path
from random import Random

from kube import ApiServer, disruption_controller
from kube_scene import OLD, Scene
from simulator import poll
from workloads import (
    OTHER_NODE,
    Pod,
    add_budget,
    add_pod,
    budgets_in,
    outrun_the_controller,
)

# As many as a check's message names.
PODS = 10
# Each verdict, by the text of the API server's refusal and of Kratchet's finding.
VERDICTS = {
    "overlap": ("more than one PodDisruptionBudget", "overlap"),
    "stale": ("still being processed", "older than its spec"),
    "backlog": ("DisruptedPods map too big", "disruptedPods"),
    "spent": ("would violate the pod's disruption budget", "allows no eviction"),
}


def by_the_api_server(kube: ApiServer, pods: list[Pod]) -> dict[str, str]:
    refused = {}
    for pod in filter(lambda it: it.is_drained, pods):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
        answer = kube.request("POST", f"{pod.path}/eviction?dryRun=All", eviction)
        if not answer.ok:
            verdicts = [it for it, (words, _) in VERDICTS.items() if words in answer.text]
            assert verdicts, answer.text
            refused[pod.name] = verdicts[0]
    return refused


def by_kratchet(scene: Scene) -> dict[str, str]:
    check = scene.checks()["disruption_budgets"]
    refused = {
        match[1]: next(it for it, (_, words) in VERDICTS.items() if words in finding)
        for finding in check["message"].split("; ")
        if (match := re.search(r"(pod-\d+), on pool web", finding))
    }
    assert check["status"] == ("fail" if refused else "pass"), check
    return refused


def compare(scene: Scene, pods: list[Pod], seed: int) -> dict[str, str]:
    def budgets() -> object:
        return scene.kube.call("GET", "/apis/policy/v1/poddisruptionbudgets")["items"]

    # A write of the controller's may have been on its way when it was paused.
    while True:
        before = budgets()
        real, ours = by_the_api_server(scene.kube, pods), by_kratchet(scene)
        if budgets() == before:
            assert ours == real, f"seed {seed}"
            return real


def until_judged(kube: ApiServer, budget: str) -> None:
    poll(lambda: kube.call("GET", budget)["status"].get("conditions"))


def test_each_pod_is_judged_as_a_dry_run_eviction_judges_it(scene: Scene, programs: Path) -> None:
    first, last = map(int, os.environ.get("KRATCHET_EVICTION_SEEDS", "0-29").split("-"))
    kube, seen = scene.kube, Counter[str]()
    scene.add_node(OTHER_NODE, f"v{OLD}", None)
    with disruption_controller(programs, kube) as controller:
        for seed in range(first, last + 1):
            random = Random(seed)
            namespaces = [f"seed-{seed}-{it}" for it in range(random.choice([1, 1, 2]))]
            for namespace in namespaces:
                kube.create("/api/v1/namespaces", namespace)
            has_odd_owners = random.random() < 0.4
            pods = [
                add_pod(kube, random, random.choice(namespaces), f"pod-{it}", has_odd_owners)
                for it in range(PODS)
            ]
            budgets = [
                add_budget(kube, random, random.choice(namespaces), f"budget-{it}")
                for it in range(random.choice([1, 1, 1, 1, 2, 2, 3, 5]))
            ]
            for budget in budgets:
                until_judged(kube, budget)

            with controller.paused():
                verdicts = [compare(scene, pods, seed)]
                for budget in budgets:
                    outrun_the_controller(kube, random, budget)
                if random.random() < 0.2:
                    add_budget(kube, random, namespaces[0], "unseen-by-the-controller")
                verdicts.append(compare(scene, pods, seed))
            for refused in verdicts:
                seen.update(refused.get(it.name, "evicted") for it in pods if it.is_drained)
            for namespace in namespaces:
                kube.call("DELETE", budgets_in(namespace))
                kube.call("DELETE", f"/api/v1/namespaces/{namespace}/pods?gracePeriodSeconds=0")
    print(dict(seen))
    assert seen.keys() == {"evicted", *VERDICTS}


def test_more_pdbs_take_no_more_requests(scene: Scene) -> None:
    def lists_so_far() -> int:
        series = r'apiserver_request_total{.*resource="pod(?:s|disruptionbudgets)".*"LIST".*} (\d+)'
        return sum(map(int, re.findall(series, scene.kube.request("GET", "/metrics").text)))

    def lists_with_budgets(numbers: range) -> int:
        for number in numbers:
            spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": f"app-{number}"}}}
            scene.kube.create(budgets_in("default"), f"budget-{number}", spec=spec)
        before = lists_so_far()
        assert scene.checks()["disruption_budgets"]["status"] == "pass"
        return poll(lists_so_far, lambda it: it >= before + 2) - before

    assert (lists_with_budgets(range(1)), lists_with_budgets(range(1, 600))) == (2, 2)
