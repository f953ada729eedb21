"""Hosts and recording servers, by name."""

import contextlib
import ipaddress
import socket
import ssl
import threading
from typing import Callable

from . import machine
from .authority import Authority
from .dns import NameServer
from .http import Conversation, Handler, Request
from .waiting import wait_for

SOCKET_TIMEOUT = 60
Talker = Callable[[socket.socket], object]


def echo(connection: socket.socket) -> None:
    """Sends back what it gets."""
    while data := connection.recv(65536):
        connection.sendall(data)


class Server:
    """Serves each connection in a thread of its own.

    `connections` has the address dialled for each connection accepted, `server_names` each TLS
    server name, and `requests` each HTTP request.
    """

    def __init__(self, name: str, addresses: list[str], port: int, talker: Talker,
                 tls: ssl.SSLContext | None, requests: list[Request]) -> None:
        self.name = name
        self.address = addresses[0]
        self.port = port
        self.connections: list[str] = []
        self.server_names: list[str | None] = []
        self.requests = requests
        self._talker = talker
        self._tls = tls
        self._sockets: list[socket.socket] = []
        self._acceptors: list[threading.Thread] = []
        if tls:
            setattr(tls, "sni_callback", lambda _, sent, __: self.server_names.append(sent))
        for address in addresses:
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            listener = socket.create_server((address, self.port), family=family, backlog=1024)
            self.port = listener.getsockname()[1]
            self._sockets.append(listener)
            self._acceptors.append(
                threading.Thread(target=self._accept, args=(listener,), daemon=True))
            self._acceptors[-1].start()

    @property
    def url(self) -> str:
        """With no final slash."""
        scheme, usual_port = ("https", 443) if self._tls else ("http", 80)
        host = f"[{self.name}]" if ":" in self.name else self.name
        return f"{scheme}://{host}" + ("" if self.port == usual_port else f":{self.port}")

    def close(self) -> None:
        for opened in list(self._sockets):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(opened, socket.SHUT_RDWR)
        for acceptor in self._acceptors:
            acceptor.join(timeout=10)

    def _accept(self, listener: socket.socket) -> None:
        with listener, contextlib.suppress(OSError):
            while True:
                connection = listener.accept()[0]
                self.connections.append(connection.getsockname()[0])
                threading.Thread(target=self._talk, args=(connection,), daemon=True).start()

    def _talk(self, connection: socket.socket) -> None:
        # A peer that goes away is routine here: it is what a refusal looks like.
        with contextlib.suppress(OSError), connection:
            connection.settimeout(SOCKET_TIMEOUT)
            stream = self._tls.wrap_socket(connection, True) if self._tls else connection
            self._sockets.append(stream)
            with stream:
                self._talker(stream)


class Network:
    """A `name` below is a host name, which gets an address at first use, or an address."""

    def __init__(self, authority: Authority) -> None:
        self.authority = authority
        self.dns = NameServer(machine.NAMESERVER)
        self._servers: list[Server] = []
        self._last_host = 9

    def host(self, name: str, ipv4: bool = True, ipv6: bool = False) -> list[str]:
        """The name's addresses. Call it before the name's first server to choose the families."""
        if name == "localhost":
            return ["127.0.0.1"]
        with contextlib.suppress(ValueError):
            return [str(ipaddress.ip_address(name))]
        if name not in self.dns.records:
            self._last_host += 1
            ranges = [machine.REMOTE_IPV4] * ipv4 + [machine.REMOTE_IPV6] * ipv6
            self.dns.records[name] = [
                str(ipaddress.ip_network(block)[self._last_host]) for block in ranges]
        return self.dns.records[name]

    def tcp(self, name: str, port: int, talker: Talker = echo,
            tls: ssl.SSLContext | None = None) -> Server:
        """`talker` gets each accepted socket, which is closed when it returns."""
        return self._start(name, port, talker, tls, [])

    def http(self, name: str, handler: Handler | None = None, port: int = 80,
             tls: ssl.SSLContext | None = None) -> Server:
        """With no handler, every answer is "hello from NAME" and a newline."""
        requests: list[Request] = []
        answer = handler or (lambda _: f"hello from {name}\n")
        return self._start(name, port, lambda peer: Conversation(peer, answer, requests), tls,
                           requests)

    def https(self, name: str, handler: Handler | None = None, port: int = 443) -> Server:
        return self.http(name, handler, port, self.authority.issue(name).server_context())

    def wait_for_port(self, name: str, port: int) -> None:
        """Returns once a daemon accepts connections there."""
        def accepts() -> bool:
            with contextlib.suppress(OSError):
                socket.create_connection((self.host(name)[0], port), timeout=5).close()
                return True
            return False
        wait_for(accepts, f"a listener on {name}:{port}")

    def close(self) -> None:
        for server in self._servers:
            server.close()
        self.dns.close()

    def _start(self, name: str, port: int, talker: Talker, tls: ssl.SSLContext | None,
               requests: list[Request]) -> Server:
        self._servers.append(Server(name, self.host(name), port, talker, tls, requests))
        return self._servers[-1]
