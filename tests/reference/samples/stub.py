"""A loopback server that answers what a test tells it to, and keeps what it was sent."""

import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from simulator import poll

ORIGIN = re.compile(r"https://[\w.-]+")
BARE_HOST = re.compile(r'("\w*(?:fqdn|endpoint)": ")(?!http)[^"]+', re.IGNORECASE)


@dataclass
class Received:
    method: str
    target: str
    headers: dict[str, str]
    body: bytes

    @property
    def route(self) -> tuple[str, str]:
        return self.method, self.target.partition("?")[0]

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Answer:
    status: int
    body: str
    headers: dict[str, str]
    effect: Callable[[], None] | None = None


class Stub(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.answers: dict[tuple[str, str], Answer] = {}
        self.received: list[Received] = []
        self.unexpected: list[tuple[str, str]] = []

    def on(
        self,
        method: str,
        path: str,
        body: Any,
        status: int = 200,
        headers: dict[str, str] | None = None,
        effect: Callable[[], None] | None = None,
    ) -> None:
        """Sets the answer from now on. Its `effect` takes place before it is sent."""
        headers = {name: self.localised(value) for name, value in (headers or {}).items()}
        self.answers[method, path] = Answer(
            status, self.localised(json.dumps(body)), headers, effect
        )

    def localised(self, text: str) -> str:
        """No link or address in a sample may lead off this server."""
        return BARE_HOST.sub(r"\g<1>127.0.0.1", ORIGIN.sub(self.origin, text))

    def sent(self, method: str, path: str) -> list[Received]:
        return [each for each in self.received if each.route == (method, path)]

    def wait_until_judged(self, path: str) -> None:
        """A second read of `path` shows that the pass which made the first has ended."""
        before = len(self.sent("GET", path))
        poll(lambda: len(self.sent("GET", path)), lambda count: count >= before + 2)


class Handler(BaseHTTPRequestHandler):
    server: Stub

    def answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(self.command, self.path, headers, body)
        self.server.received.append(request)
        answer = self.server.answers.get(request.route)
        if not answer:
            self.server.unexpected.append(request.route)
            answer = Answer(501, "{}", {})
        if answer.effect:
            answer.effect()
        payload = answer.body.encode()
        self.send_response(answer.status)
        own = {"content-type": "application/json", "content-length": str(len(payload))}
        for name, value in (answer.headers | own).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer


@contextmanager
def serving() -> Iterator[Stub]:
    with Stub() as stub:
        threading.Thread(target=stub.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield stub
        finally:
            stub.shutdown()
    assert not stub.unexpected, f"the test has no answer for {set(stub.unexpected)}"
