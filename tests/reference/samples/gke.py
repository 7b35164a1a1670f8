"""Plays GKE from samples, which are bare bodies."""

from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from samples.stub import Stub
from service import Json, Kratchet
from sheets import Sheets

LOCATIONS = "/v1/projects/stub-project/locations"


@dataclass
class Google:
    stub: Stub
    sheets: Sheets
    kratchet: Kratchet

    def __post_init__(self) -> None:
        self.stub.on("POST", "/token", {"access_token": "stub-access-token", "expires_in": 3600})
        self.stub.on("GET", f"{LOCATIONS}/-/clusters", self.sample("clusters-list-regional"))
        key = rsa.generate_private_key(65537, 2048)
        pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        key_file = {
            "type": "service_account",
            "client_email": "kratchet@stub-project.example",
            "private_key": pem.decode(),
            "token_uri": f"{self.stub.origin}/token",
        }
        self.kratchet.add_account(
            vendor="gke",
            base_url=self.stub.origin,
            settings={"project": "stub-project"},
            credentials={"service_account_key": key_file},
        )

    def sample(self, name: str) -> Json:
        return self.sheets.sample("gke", name)

    def show(self, cluster: Json, *operations: Json) -> None:
        location = f"{LOCATIONS}/{cluster['location']}"
        self.stub.on("GET", path_of(cluster), cluster)
        # No answer to this call was recorded.
        self.stub.on("GET", f"{path_of(cluster)}:fetchClusterUpgradeInfo", {})
        self.stub.on("GET", f"{location}/serverConfig", self.sample("server-config"))
        self.stub.on("GET", f"{location}/operations", {"operations": operations})
        for operation in operations:
            self.stub.on("GET", operation_path(cluster, operation), operation)

    def register(self, cluster: Json) -> Json:
        self.show(cluster)
        return self.kratchet.register(f"{cluster['location']}/{cluster['name']}")


def path_of(cluster: Json) -> str:
    return f"{LOCATIONS}/{cluster['location']}/clusters/{cluster['name']}"


def operation_path(cluster: Json, operation: Json) -> str:
    return f"{LOCATIONS}/{cluster['location']}/operations/{operation['name']}"
