"""Kratchet's writes beside AKS's recorded ones, and what it makes of the recorded answers."""

from samples.aks import Azure, on_version, pools, version_of
from samples.stub import Stub
from service import Json, Upgrade, outline, vendor_error
from specs.formats import checker


def recorded_put(azure: Azure) -> Json:
    put = azure.body("cluster-put-request")
    # The recording echoes this field, which the spec has since marked read-only.
    del put["properties"]["networkProfile"]["loadBalancerProfile"]["effectiveOutboundIPs"]
    return put


def start(azure: Azure, answer: str, **request: str) -> Upgrade:
    """The recorded upgrade, with `answer` for its PUT."""
    during = azure.body("cluster-during")
    is_accepted = azure.sample(answer)["status"] == 200
    azure.register(azure.body("cluster-before"))
    azure.offer(version_of(during))
    azure.play("PUT", azure.path, answer, (lambda: azure.show(during)) if is_accepted else None)
    azure.play("GET", azure.operation, "operation-running")
    return azure.kratchet.start(version=version_of(during), **request)


def test_the_recorded_upgrade_is_sent_and_followed(azure: Azure, stub: Stub) -> None:
    # The recording moves every pool at once, as Kratchet does for a minor that is out of support.
    azure.play("GET", azure.versions, "kubernetes-versions-lts")
    upgrade = start(azure, "cluster-during")
    stub.wait_until_judged(azure.operation)
    [put] = stub.sent("PUT", azure.path)
    assert put.json() == recorded_put(azure)

    # While the cluster shows work, only the operation can say that ours has ended.
    azure.play("GET", azure.operation, "operation-succeeded")
    upgrade.waits("vendor_busy")
    after = azure.body("cluster-after")
    azure.show(after)
    ended = upgrade.ends("succeeded")
    assert outline(ended) == [("cluster", None, version_of(after))]
    assert ended["steps"][0]["operation"] == azure.body("operation-succeeded")["name"]
    assert len(stub.sent("PUT", azure.path)) == 1


def test_a_control_plane_put_differs_only_in_leaving_the_pools(azure: Azure, stub: Stub) -> None:
    start(azure, "cluster-during", scope="control_plane")
    stub.wait_until_judged(azure.operation)

    expected = recorded_put(azure)
    for pool, before in zip(pools(expected), pools(azure.body("cluster-before")), strict=True):
        pool["orchestratorVersion"] = before["orchestratorVersion"]
    [put] = stub.sent("PUT", azure.path)
    assert put.json() == expected


def test_the_operation_decides_whatever_the_cluster_shows(azure: Azure, stub: Stub) -> None:
    upgrade = start(azure, "cluster-during", scope="control_plane")
    stub.wait_until_judged(azure.operation)
    azure.show(azure.body("cluster-after"))
    for name in ("operation-running", "operation-running-with-error"):
        azure.play("GET", azure.operation, name)
        stub.wait_until_judged(azure.operation)
        assert upgrade.now()["state"] == "running", name

    azure.play("GET", azure.operation, "operation-failed")
    ended, error = upgrade.ends("failed"), azure.body("operation-failed")["error"]
    assert ended["error"]["code"] == "operation_failed"
    assert vendor_error(ended) == (None, error["code"], error["message"])


def test_a_flat_400_fails_the_upgrade_with_azures_message(azure: Azure) -> None:
    ended = start(azure, "error-400-flat").ends("failed")
    error = azure.body("error-400-flat")
    assert ended["error"]["code"] == "vendor_refused"
    assert vendor_error(ended) == (400, error["code"], error["message"])


def test_an_etag_mismatch_is_a_wait(azure: Azure) -> None:
    wait = start(azure, "error-409-etag-mismatch").waits("vendor_busy")
    assert azure.body("error-409-etag-mismatch")["message"] in wait["message"]


def test_a_put_carries_the_etag_and_echoes_unknown_fields(azure: Azure, stub: Stub) -> None:
    cluster = azure.body("cluster-alias-etag")
    newer = cluster["properties"]["kubernetesVersion"] + ".99"
    azure.register(cluster)
    stub.on("GET", azure.versions, {"values": []})
    azure.offer(newer)
    azure.play("PUT", azure.path, "error-400-flat")
    azure.kratchet.start(version=newer, scope="control_plane").ends("failed")

    [put] = stub.sent("PUT", azure.path)
    assert put.headers["if-match"] == cluster["eTag"]
    assert put.json()["properties"]["kubernetesVersion"] == newer
    # The sample is of a newer api-version, so this is the one field that the spec lacks.
    path, _, query = put.target.partition("?")
    request = {"method": "PUT", "path": path, "query": query, "body": put.json()}
    assert checker("aks", azure.sheets).problems(request) == [
        "unknown field properties.ingressProfile.webAppRouting.gatewayAPIImplementations"
    ]


def test_a_pool_is_put_back_with_only_its_version_changed(azure: Azure, stub: Stub) -> None:
    pool = azure.body("pool")
    name, path = pool["name"], azure.pool_path(pool["name"])
    newer = pool["properties"]["orchestratorVersion"] + "0"
    cluster = on_version(azure.body("cluster-after"), newer)
    azure.register(cluster)
    shown = next(each for each in pools(cluster) if each["name"] == name)
    shown |= {"orchestratorVersion": newer, "currentOrchestratorVersion": newer}
    azure.play("GET", path, "pool")
    azure.offer_pool(name, newer)
    azure.play("PUT", path, "pool-put-same-version", lambda: azure.show(cluster))
    azure.play("GET", azure.operation, "operation-succeeded")

    ended = azure.kratchet.start(version=newer, node_pools=[name]).ends("succeeded")
    assert outline(ended) == [("node_pool", name, newer)]
    assert ended["steps"][0]["operation"] == azure.body("operation-succeeded")["name"]
    expected = next(each for each in pools(recorded_put(azure)) if each.pop("name") == name)
    [put] = stub.sent("PUT", path)
    assert put.json() == {"properties": expected | {"orchestratorVersion": newer}}


def test_an_image_upgrade_is_followed_through_its_operation(azure: Azure, stub: Stub) -> None:
    name = azure.body("pool-node-image-accepted")["name"]
    newest = azure.body("pool-upgrade-profile")["properties"]["latestNodeImageVersion"]
    cluster, path = azure.body("cluster-after"), azure.pool_path(name)
    azure.register(cluster)
    shown = next(each for each in pools(cluster) if each["name"] == name)
    stub.on("GET", path, {"properties": shown})
    shown["nodeImageVersion"] = newest
    action = f"{path}/upgradeNodeImageVersion"
    azure.play("GET", f"{path}/upgradeProfiles/default", "pool-upgrade-profile")
    azure.play("POST", action, "pool-node-image-accepted", lambda: azure.show(cluster))
    azure.play("GET", azure.operation, "operation-succeeded")

    [step] = azure.kratchet.start(image="latest", node_pools=[name]).ends("succeeded")["steps"]
    assert (step["kind"], step["to"]) == ("node_image", newest)
    assert step["operation"] == azure.body("operation-succeeded")["name"]
    assert [each.body for each in stub.sent("POST", action)] == [b""]
