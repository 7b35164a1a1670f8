"""A TCP proxy for the database. Like a load balancer, it can switch servers or go silent."""

import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field


@dataclass
class Link:
    client: socket.socket
    server: socket.socket
    sent: bytearray = field(default_factory=bytearray)
    # It takes what either side sends, passes nothing on, and tells neither when the other closes.
    is_silent: bool = False

    def carry(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                if source is self.client:
                    self.sent += data
                if not self.is_silent:
                    sink.sendall(data)
        if not self.is_silent:
            self.close()

    def close(self) -> None:
        for side in (self.client, self.server):
            with suppress(OSError):
                side.shutdown(socket.SHUT_RDWR)


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, leads_to: int) -> None:
        super().__init__(("127.0.0.1", 0), _Carry)
        self.port: int = self.server_address[1]
        self.leads_to = leads_to
        self.links: list[Link] = []

    def reset(self) -> None:
        for link in list(self.links):
            link.close()

    def silence(self, which: Callable[[Link], bool] = lambda _: True) -> None:
        for link in filter(which, list(self.links)):
            link.is_silent = True

    def carries(self, text: bytes) -> bool:
        """Whether a client has sent this on a connection that works."""
        return any(text in link.sent and not link.is_silent for link in list(self.links))


class _Carry(socketserver.BaseRequestHandler):
    server: Proxy

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.leads_to)) as to:
            for side in (self.request, to):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.server.links.append(link := Link(self.request, to))
            answers = threading.Thread(target=link.carry, args=(to, self.request), daemon=True)
            answers.start()
            link.carry(self.request, to)
            answers.join()
            self.server.links.remove(link)


@contextmanager
def proxy(leads_to: int) -> Iterator[Proxy]:
    with Proxy(leads_to) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
            server.reset()
