"""A real kube-apiserver and etcd on loopback, and on request the disruption controller."""

import base64
import secrets
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import requests
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from ports import free_ports
from service import Json
from simulator import poll


@dataclass
class ApiServer:
    origin: str
    authority: Path
    tokens: dict[str, str]
    session: requests.Session = field(default_factory=requests.Session)

    def request(self, method: str, path: str, body: Any = None) -> requests.Response:
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {
            "Authorization": f"Bearer {self.tokens['admin']}",
            "Content-Type": f"application/{kind}",
        }
        return self.session.request(
            method,
            self.origin + path,
            json=body,
            headers=headers,
            verify=str(self.authority),
            timeout=30,
        )

    def call(self, method: str, path: str, body: Any = None) -> Json:
        answer = self.request(method, path, body)
        assert answer.ok, answer.text
        return answer.json()

    def create(self, path: str, name: str, status: Json | None = None, **fields: Any) -> None:
        """With no controller to write a status, the test does."""
        metadata = {"name": name, **fields.pop("metadata", {})}
        self.call("POST", path, {"metadata": metadata, **fields})
        if status:
            self.call("PATCH", f"{path}/{name}/status", {"status": status})

    def kubeconfig(self, user: str, more: Json | None = None) -> str:
        authority = base64.b64encode(self.authority.read_bytes()).decode()
        cluster = {"server": self.origin, "certificate-authority-data": authority}
        return yaml.dump(
            {
                "current-context": "it",
                "contexts": [{"name": "it", "context": {"cluster": "it", "user": user}}],
                "clusters": [{"name": "it", "cluster": cluster}],
                "users": [{"name": user, "user": {"token": self.tokens[user], **(more or {})}}],
            }
        )


@contextmanager
def _running(log: Path, *command: str | Path) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as it:
        try:
            yield it
        finally:
            it.kill()


@contextmanager
def api_server(programs: Path) -> Iterator[ApiServer]:
    """The user `admin` may do anything, and `kratchet` nothing until it is given a role."""
    with TemporaryDirectory(prefix="kratchet-kube-") as name:
        folder, (client, peer, port) = Path(name), free_ports(3)
        tokens = {user: secrets.token_hex(16) for user in ("admin", "kratchet")}
        (folder / "tokens").write_text(
            f"{tokens['admin']},admin,1,system:masters\n{tokens['kratchet']},kratchet,2\n"
        )
        (folder / "key").write_bytes(
            rsa.generate_private_key(65537, 2048).private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
        )
        store, peers = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
        etcd = {
            "data-dir": folder / "etcd",
            "listen-client-urls": store,
            "advertise-client-urls": store,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
        }
        apiserver = {
            "etcd-servers": store,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "cert-dir": folder,
            "endpoint-reconciler-type": "none",
            "authorization-mode": "RBAC",
            "token-auth-file": folder / "tokens",
            "service-account-issuer": "https://127.0.0.1",
            "service-account-key-file": folder / "key",
            "service-account-signing-key-file": folder / "key",
            "service-cluster-ip-range": "10.0.0.0/24",
            "disable-admission-plugins": "ServiceAccount",
        }

        def start(program: str, flags: Json) -> Any:
            arguments = (f"--{flag}={value}" for flag, value in flags.items())
            return _running(folder / f"{program}.log", programs / program, *arguments)

        with start("etcd", etcd), start("kube-apiserver", apiserver) as process:
            server = ApiServer(f"https://127.0.0.1:{port}", folder / "apiserver.crt", tokens)

            def is_ready() -> bool:
                assert process.poll() is None, (folder / "kube-apiserver.log").read_text()
                try:
                    url, authority = f"{server.origin}/readyz", str(server.authority)
                    return requests.get(url, verify=authority, timeout=5).ok
                except OSError:
                    return False

            poll(is_ready, limit=120)
            yield server


@dataclass
class Controller:
    process: subprocess.Popen[bytes]

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


@contextmanager
def disruption_controller(programs: Path, server: ApiServer) -> Iterator[Controller]:
    """kube-controller-manager, with only the controller that writes the status of PDBs."""
    with TemporaryDirectory(prefix="kratchet-kube-") as name:
        folder = Path(name)
        (folder / "kubeconfig").write_text(server.kubeconfig("admin"))
        with _running(
            folder / "log",
            programs / "kube-controller-manager",
            f"--kubeconfig={folder / 'kubeconfig'}",
            "--controllers=disruption",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=1000",
        ) as process:
            yield Controller(process)
