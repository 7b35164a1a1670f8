"""A stand-in for a Kubernetes API server, which lists objects that were rendered beforehand."""

import base64
import json
import re
import ssl
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qsl, urlsplit

Values = Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Item:
    text: bytes
    labels: Values
    # What a field selector can name. `metadata.namespace` also serves a list in one namespace.
    fields: Values


@dataclass(frozen=True)
class Contents:
    # By the path that lists them in all namespaces.
    lists: Mapping[str, list[Item]]
    documents: Mapping[str, bytes]


@dataclass(frozen=True)
class Answer:
    target: str
    size: int
    items: int
    has_next_page: bool


def _requirement(text: str) -> Callable[[Values], bool]:
    if found := re.fullmatch(r"(\S+) (in|notin) \((.*)\)", text):
        key, is_wanted, values = found[1], found[2] == "in", set(found[3].split(","))
    elif found := re.fullmatch(r"([\w./-]+)(==?|!=)([\w.-]*)", text):
        key, is_wanted, values = found[1], found[2] != "!=", {found[3]}
    elif found := re.fullmatch(r"(!?)([\w./-]+)", text):
        key, is_wanted = found[2], not found[1]
        return lambda it: (key in it) == is_wanted
    else:
        raise ValueError(f"{text!r} is not a selector")
    return lambda it: (it.get(key) in values) == is_wanted


def _select(items: list[Item], labels: str, fields: str) -> list[Item]:
    for holds in map(_requirement, re.findall(r"(?:[^,(]|\([^)]*\))+", labels)):
        items = [it for it in items if holds(it.labels)]
    for holds in map(_requirement, filter(None, fields.split(","))):
        items = [it for it in items if holds(it.fields)]
    return items


class StandIn(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, contents: Contents, certificate: Path, key: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"https://127.0.0.1:{self.server_port}"
        self.answers: list[Answer] = []
        self._contents, self._certificate = contents, certificate
        self._selected: dict[tuple[str, str, str], list[Item]] = {}
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def kubeconfig(self) -> str:
        authority = base64.b64encode(self._certificate.read_bytes()).decode()
        cluster = {"server": self.origin, "certificate-authority-data": authority}
        return json.dumps(
            {
                "current-context": "it",
                "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
                "clusters": [{"name": "it", "cluster": cluster}],
                "users": [{"name": "it", "user": {"token": "unchecked"}}],
            }
        )

    def connect(self) -> HTTPSConnection:
        tls = ssl.create_default_context(cafile=self._certificate)
        return HTTPSConnection("127.0.0.1", self.server_port, context=tls)

    def body_for(self, target: str) -> bytes | None:
        url = urlsplit(target)
        body, count, has_next_page = self._contents.documents.get(url.path), 0, False
        if body is None:
            query = dict(parse_qsl(url.query))
            if (items := self._matching(url.path, query)) is None:
                return None
            first = int(query.get("continue", 0))
            end = first + (int(query.get("limit", 0)) or len(items))
            has_next_page = end < len(items)
            metadata = {"resourceVersion": "1", "continue": str(end) if has_next_page else ""}
            page = [it.text for it in items[first:end]]
            body = b'{"metadata":%b,"items":[%b]}' % (
                json.dumps(metadata).encode(),
                b",".join(page),
            )
            count = len(page)
        self.answers.append(Answer(target, len(body), count, has_next_page))
        return body

    def _matching(self, path: str, query: Values) -> list[Item] | None:
        labels, fields = query.get("labelSelector", ""), query.get("fieldSelector", "")
        if found := re.fullmatch(r"(.*)/namespaces/([^/]+)(/[^/]+)", path):
            path, fields = found[1] + found[3], f"metadata.namespace={found[2]},{fields}"
        if path not in self._contents.lists:
            return None
        if (path, labels, fields) not in self._selected:
            self._selected[path, labels, fields] = _select(
                self._contents.lists[path], labels, fields
            )
        return self._selected[path, labels, fields]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: StandIn

    def handle(self) -> None:
        # A client hangs up at its deadline.
        with suppress(OSError):
            super().handle()

    def do_GET(self) -> None:
        body = self.server.body_for(self.path)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def stand_in(contents: Contents) -> Iterator[StandIn]:
    with TemporaryDirectory(prefix="kratchet-") as folder:
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=it"
            " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
            " -keyout key -out certificate"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        with StandIn(contents, Path(folder, "certificate"), Path(folder, "key")) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield server
            finally:
                server.shutdown()
