"""A change of a recorded pool's image, met with each of GKE's recorded answers."""

import pytest

from samples.gke import Google, operation_path, path_of
from service import Json, Upgrade, outline, vendor_error

IMAGE = "UBUNTU_CONTAINERD"


@pytest.fixture
def cluster(google: Google) -> Json:
    cluster = google.sample("cluster-zonal") | {"nodePools": [google.sample("nodepool")]}
    google.register(cluster)
    return cluster


def pool_path(cluster: Json) -> str:
    return f"{path_of(cluster)}/nodePools/{cluster['nodePools'][0]['name']}"


def start(google: Google, cluster: Json, operation: Json) -> Upgrade:
    """The pool shows the image at once, and no operation is listed, so only a read of it tells."""
    cluster["nodePools"][0]["config"]["imageType"] = IMAGE
    google.stub.on("PUT", pool_path(cluster), operation, effect=lambda: google.show(cluster))
    google.stub.on("GET", operation_path(cluster, operation), operation)
    return google.kratchet.start(image=IMAGE)


def test_an_operation_is_followed_until_it_is_done(google: Google, cluster: Json) -> None:
    pending, [pool] = google.sample("operation-pending"), cluster["nodePools"]
    upgrade = start(google, cluster, pending)
    google.stub.wait_until_judged(operation_path(cluster, pending))
    assert upgrade.now()["state"] == "running"

    google.show(cluster, google.sample("operation-done"))
    ended = upgrade.ends("succeeded")
    assert outline(ended) == [("node_image", pool["name"], IMAGE)]
    assert ended["steps"][0]["operation"] == pending["name"]
    [put] = google.stub.sent("PUT", pool_path(cluster))
    assert put.json() == {"nodeVersion": pool["version"], "imageType": IMAGE, "etag": pool["etag"]}


def test_done_with_only_a_status_message_is_a_failure(google: Google, cluster: Json) -> None:
    failed = google.sample("operation-failed-2017")
    ended = start(google, cluster, failed).ends("failed")
    assert ended["error"]["code"] == "operation_failed"
    assert vendor_error(ended) == (None, None, failed["statusMessage"])


def test_a_404_for_a_pool_is_a_refusal_with_googles_message(google: Google, cluster: Json) -> None:
    answer = google.sample("error-404-nodepool")
    google.stub.on("PUT", pool_path(cluster), answer, 404)
    ended = google.kratchet.start(image=IMAGE).ends("failed")
    assert ended["error"]["code"] == "vendor_refused"
    assert vendor_error(ended) == (404, answer["error"]["status"], answer["error"]["message"])
