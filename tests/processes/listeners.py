"""Loopback servers for Kratchet to call: for traces, for webhooks, and a proxy to nowhere."""

import socketserver
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


@dataclass
class Span:
    service: str
    name: str
    trace_id: str
    id: str
    parent_id: str
    attributes: dict[str, str]


class Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, handler: type[socketserver.BaseRequestHandler]) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.origin = f"http://127.0.0.1:{self.server_address[1]}"
        self.received: list[bytes] = []


class _Collect(BaseHTTPRequestHandler):
    server: Listener

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        is_otlp = (self.path, self.headers["Content-Type"]) == (
            "/v1/traces",
            "application/x-protobuf",
        )
        if is_otlp:
            self.server.received.append(body)
        self.send_response(200 if is_otlp else 404)
        self.send_header("Content-Length", "0")
        self.end_headers()


class _Receive(BaseHTTPRequestHandler):
    server: Listener

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append(self.headers.as_bytes() + body)
        self.send_response(204)
        self.end_headers()


class _Refuse(socketserver.StreamRequestHandler):
    server: Listener

    def handle(self) -> None:
        self.server.received.append(self.rfile.readline())
        self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")


@contextmanager
def _serving(handler: type[socketserver.BaseRequestHandler]) -> Iterator[Listener]:
    with Listener(handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield listener
        finally:
            listener.shutdown()


def collector() -> AbstractContextManager[Listener]:
    return _serving(_Collect)


def receiver() -> AbstractContextManager[Listener]:
    """It keeps each request's headers and body, with an empty line between them."""
    return _serving(_Receive)


def refusing_proxy() -> AbstractContextManager[Listener]:
    return _serving(_Refuse)


def spans_in(exports: list[bytes]) -> Iterator[Span]:
    for export in map(ExportTraceServiceRequest.FromString, exports):
        for batch in export.resource_spans:
            resource = {it.key: it.value.string_value for it in batch.resource.attributes}
            for span in (span for scope in batch.scope_spans for span in scope.spans):
                ids = (it.hex() for it in (span.trace_id, span.span_id, span.parent_span_id))
                attributes = {it.key: it.value.string_value for it in span.attributes}
                yield Span(resource["service.name"], span.name, *ids, attributes)
