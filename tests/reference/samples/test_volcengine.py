"""Volcengine's request signatures, checked against its SDK's test vectors."""

import hmac
from hashlib import sha256
from urllib.parse import parse_qsl, quote, urlencode

import pytest

from samples.stub import Received, Stub
from service import Kratchet
from sheets import Sheets

KEY_ID, SECRET, REGION = "STUBKEYID", "stub-secret-key", "cn-shanghai"


def authorization(request: Received, key_id: str, secret: str, region: str, service: str) -> str:
    path, _, query = request.target.partition("?")
    headers = request.headers
    names = sorted(it for it in headers if it in ("host", "content-type") or it.startswith("x-"))
    canonical = [
        request.method,
        path,
        urlencode(sorted(parse_qsl(query)), quote_via=quote),
        "".join(f"{name}:{headers[name]}\n" for name in names),
        ";".join(names),
        sha256(request.body).hexdigest(),
    ]
    scope = [headers["x-date"][:8], region, service, "request"]
    digest = sha256("\n".join(canonical).encode()).hexdigest()
    to_sign = "\n".join(["HMAC-SHA256", headers["x-date"], "/".join(scope), digest])
    key = secret.encode()
    for part in [*scope, to_sign]:
        key = hmac.digest(key, part.encode(), "sha256")
    return (
        f"HMAC-SHA256 Credential={key_id}/{'/'.join(scope)}, "
        f"SignedHeaders={';'.join(names)}, Signature={key.hex()}"
    )


@pytest.fixture
def proven_signer(sheets: Sheets) -> None:
    recorded = sheets.sample("volcengine", "signing-vectors")
    keys = recorded["access_key"], recorded["secret_key"]
    assert recorded["vectors"]
    for vector in recorded["vectors"]:
        headers = {name.lower(): value for name, value in vector["headers"].items()}
        target = f"{vector['path']}?{urlencode(vector['query'])}"
        request = Received(vector["method"], target, headers, vector["body"].encode())
        ours = authorization(request, *keys, vector["region"], vector["service"])
        assert ours == headers["authorization"], vector["name"]


@pytest.mark.usefixtures("proven_signer")
@pytest.mark.parametrize("token", [None, "stub-temporary-token"])
def test_requests_are_signed_as_the_vectors_are(
    stub: Stub, kratchet: Kratchet, token: str | None
) -> None:
    stub.on("POST", "/", {"ResponseMetadata": {}, "Result": {"Items": [], "TotalCount": 0}})
    credentials = {"access_key_id": KEY_ID, "secret_access_key": SECRET}
    kratchet.add_account(
        vendor="volcengine",
        base_url=stub.origin,
        settings={"region": REGION},
        credentials=credentials | ({"session_token": token} if token else {}),
    )
    kratchet.discover()

    assert len({request.body for request in stub.received}) > 1
    for request in stub.received:
        headers = request.headers
        assert headers.get("x-security-token") == token
        assert headers["x-content-sha256"] == sha256(request.body).hexdigest()
        assert headers["authorization"] == authorization(request, KEY_ID, SECRET, REGION, "vke")
