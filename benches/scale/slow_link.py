"""A TCP proxy on loopback that delays each request, as the way to a real vendor would."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


@contextmanager
def slow_link(origin: str, seconds: float) -> Iterator[str]:
    """Gives the origin to call instead."""
    target = urlsplit(origin)

    class Handler(BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection((target.hostname, target.port or 80)) as upstream:
                back = (upstream, self.request, 0)
                threading.Thread(target=forward, args=back, daemon=True).start()
                forward(self.request, upstream, seconds)

    class Server(ThreadingTCPServer):
        daemon_threads, request_queue_size = True, 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def forward(source: socket.socket, sink: socket.socket, delay: float) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            time.sleep(delay)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
