"""An RS256 token and key set from another implementation, PyJWT, and a settings file on disk."""

import json
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from deployment import Deployment
from service import Kratchet

SETTINGS = """
issuers:
  - name: ci
    issuer: {issuer}
    audience: kratchet
    grants:
      - when: {{repository: shop/cluster}}
        roles: [operator]
        selector: team=shop
"""


def test_a_pipelines_token_is_accepted(deployed: Deployment, tmp_path: Path) -> None:
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    public = jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True)
    files = partial(SimpleHTTPRequestHandler, directory=str(tmp_path))
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        issuer = f"http://127.0.0.1:{server.server_port}"
        (tmp_path / ".well-known").mkdir()
        discovery = {"issuer": issuer, "jwks_uri": f"{issuer}/keys"}
        (tmp_path / ".well-known/openid-configuration").write_text(json.dumps(discovery))
        (tmp_path / "keys").write_text(json.dumps({"keys": [public | {"kid": "one"}]}))
        (tmp_path / "oidc.yml").write_text(SETTINGS.format(issuer=issuer))
        claims = {"iss": issuer, "aud": "kratchet", "sub": "deploy", "repository": "shop/cluster"}
        token = jwt.encode(claims | {"exp": int(time.time()) + 600}, key, "RS256", {"kid": "one"})

        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            replica = deployed.api_only(KRATCHET_OIDC_FILE=str(tmp_path / "oidc.yml"))
            identity = Kratchet(replica.origin, token).call("GET", "/whoami")
        finally:
            server.shutdown()

    actor = {"kind": "oidc", "name": "ci:deploy"}
    assert identity == {"actor": actor, "roles": ["operator"], "selector": "team=shop"}
