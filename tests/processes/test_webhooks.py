"""The Standard Webhooks project's own library judges what Kratchet sends."""

from email import message_from_bytes
from email.policy import compat32

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from deployment import Deployment
from listeners import receiver
from simulator import poll


def test_an_event_outlives_its_replica_and_is_verified(deployed: Deployment) -> None:
    with receiver() as portal:
        deployed.settings["KRATCHET_ALLOWED_ORIGINS"] = portal.origin
        first = deployed.api_only()
        secret = first.api.call("PUT", "/webhooks/portal", {"url": portal.origin})["secret"]
        first.api.call("PUT", "/webhooks/portal", {"url": portal.origin + "/hooks"})
        first.api.call("PUT", "/freezes/winter", {"selector": "*", "reason": "Fêtes ❄"})
        first.kill()
        assert portal.received == []

        second = deployed.replica()
        poll(lambda: len(portal.received) == 2)

    events = {}
    for request in portal.received:
        head, _, body = request.partition(b"\n\n")
        headers = dict(message_from_bytes(head, policy=compat32).items())
        event = Webhook(secret).verify(body, headers)
        events[event["type"]] = event
        with pytest.raises(WebhookVerificationError):
            Webhook(secret).verify(body + b" ", headers)
    assert sorted(events) == ["freeze.created", "webhook.updated"]
    assert events["freeze.created"]["data"]["rule"]["reason"] == "Fêtes ❄"
    assert not any(secret.removeprefix("whsec_") in line for line in [*first.log, *second.log])
