"""A running `bawn proxy` with raw clients for it, and upstream proxies for bawn to go through."""

import base64
import contextlib
import json
import select
import signal
import socket
import ssl
import struct
from pathlib import Path
from typing import Any

from .network import Network
from .user import Argument, User
from .waiting import wait_for

TIMEOUT = 20


def read_exactly(peer: socket.socket, count: int) -> bytes:
    """Fewer bytes only if the peer closes."""
    data = bytearray()
    while len(data) < count and (piece := peer.recv(count - len(data))):
        data += piece
    return bytes(data)


def read_to_end(peer: socket.socket) -> bytes:
    """A reset counts as the end."""
    data = bytearray()
    with contextlib.suppress(ConnectionResetError):
        while piece := peer.recv(1 << 20):
            data += piece
    return bytes(data)


def read_head(peer: socket.socket) -> str:
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := peer.recv(1)):
        head += byte
    return head.decode()


def reset(peer: socket.socket) -> None:
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()


def client_hello(name: str | None) -> bytes:
    """What a real TLS client sends first."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    return outgoing.read()


class Proxy:
    """Listens on a free port of the loopback, unless `flags` has a --listen."""

    def __init__(self, bawn: User, *flags: Argument, **options: Any) -> None:
        self._bawn = bawn
        listen = [] if "--listen" in flags else ["--listen", "0"]
        name = bawn.settings({}).parent
        self._events, self._log = name / "events", name / "log"
        with self._log.open("w") as log:
            self.process = bawn.popen("proxy", *listen, "--events", self._events, *flags,
                                      stderr=log, **options)
        self.address = self.announced("proxy listening on ")
        self.url = f"http://{self.address}"

    @property
    def log(self) -> str:
        return self._log.read_text()

    def announced(self, start: str, count: int = 1) -> str:
        """Waits for that many lines with this text, and returns what follows it on the last."""
        def lines() -> list[str]:
            assert self.process.poll() is None, self.log
            return self.log.rpartition("\n")[0].split(start)[count:]
        return wait_for(lines, repr(start))[-1].partition("\n")[0]

    @property
    def gateway(self) -> Path:
        """Its directory in /proc."""
        for status in Path("/proc").glob("[0-9]*/status"):
            with contextlib.suppress(OSError):
                if f"PPid:\t{self.process.pid}\n" in status.read_text():
                    return status.parent
        raise AssertionError("the proxy has no gateway")

    def events(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self._events.read_text().split("\n")[:-1]]

    def event(self, outcome: str, reason: str = "") -> dict[str, Any]:
        """Waits for an event with this outcome and this text in its reason."""
        return wait_for(lambda: [event for event in self.events() if event.get("outcome") == outcome
                                 and reason in event["reason"]], f"{outcome}: {reason}", TIMEOUT)[0]

    def reload(self, expected: str = "reloaded the policy") -> None:
        count = self.log.count(expected) + 1
        self.process.send_signal(signal.SIGHUP)
        self.announced(expected, count)

    def open(self) -> socket.socket:
        host, _, port = self.address.rpartition(":")
        peer = socket.create_connection((host, int(port)), timeout=TIMEOUT)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return peer

    def ask(self, request: str | bytes) -> bytes:
        """Sends bytes and returns all that comes back."""
        with self.open() as peer:
            peer.sendall(request.encode() if isinstance(request, str) else request)
            peer.shutdown(socket.SHUT_WR)
            return read_to_end(peer)

    def try_connect(self, target: str) -> tuple[socket.socket, str]:
        peer = self.open()
        peer.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode())
        return peer, read_head(peer)

    def connect(self, target: str) -> socket.socket:
        peer, head = self.try_connect(target)
        assert head.startswith("HTTP/1.1 200 "), head
        return peer

    def refusal(self, target: str) -> str:
        peer, head = self.try_connect(target)
        with peer:
            assert not head.startswith("HTTP/1.1 200 ")
            return head + read_to_end(peer).decode()

    def curl(self, *args: Argument) -> str:
        """The body and any complaint."""
        result = self._bawn.host("curl", "-sS", "-m", TIMEOUT, "--noproxy", "", "-x", self.url,
                                 *args)
        return result.stdout + result.stderr


class Upstream:
    """A company's proxy: HTTP with CONNECT to any port but 80, and SOCKS5. `seen` has its requests.

    It resolves names by itself, so a name that bawn looked up shows in the name server's record.
    """

    def __init__(self, net: Network, login: tuple[str, str] | None = None) -> None:
        self.seen: list[str] = []
        self._net = net
        self._login = login

    def __call__(self, client: socket.socket) -> None:
        first = client.recv(1)
        if first == b"\x05":
            self._socks(client)
        else:
            self._http(client, first.decode() + read_head(client))

    def _http(self, client: socket.socket, head: str) -> None:
        method, target, _ = head.split(" ", 2)
        self.seen.append(f"{method} {target}")
        if self._login and f"Proxy-Authorization: {basic(*self._login)}\r\n" not in head:
            client.sendall(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
        elif method != "CONNECT":
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nforwarded\n")
        elif target.endswith(":80"):
            client.sendall(b"HTTP/1.1 403 Not to that port\r\nContent-Length: 0\r\n\r\n")
        else:
            host, _, port = target.rpartition(":")
            self._relay(client, host, int(port), b"HTTP/1.1 200 OK\r\n\r\n")

    def _socks(self, client: socket.socket) -> None:
        def counted() -> str:
            return read_exactly(client, client.recv(1)[0]).decode()
        counted()
        client.sendall(b"\x05\x02" if self._login else b"\x05\x00")
        if self._login:
            right = client.recv(1) == b"\x01" and (counted(), counted()) == self._login
            client.sendall(b"\x01\x00" if right else b"\x01\x01")
        if read_exactly(client, 4) == b"\x05\x01\x00\x03":
            host, port = counted(), int.from_bytes(read_exactly(client, 2), "big")
            self.seen.append(f"SOCKS {host}:{port}")
            self._relay(client, host, port, b"\x05\x00\x00\x01" + bytes(6))

    def _relay(self, client: socket.socket, host: str, port: int, success: bytes) -> None:
        with socket.create_connection((self._net.host(host)[0], port), TIMEOUT) as server:
            # A greeting travels in one piece with the answer, as it can with a real proxy.
            client.sendall(success + (server.recv(100) if port == 25 else b""))
            peers = {client: server, server: client}
            while peers:
                for source in select.select(list(peers), [], [], TIMEOUT)[0] or list(peers):
                    if data := source.recv(65536):
                        peers[source].sendall(data)
                    else:
                        socket.socket.shutdown(peers.pop(source), socket.SHUT_WR)


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
