"""HTTP/2 for the lab's servers, with the handlers of lab.http."""

import socket
from email.message import Message
from typing import Any

import h2.config
import h2.connection
import h2.events

from .http import Handler, Request, Response
from .network import Network, Server


class Conversation:
    """Pseudo-fields are among a request's headers without their colon, as `authority`."""

    def __init__(self, peer: socket.socket, handler: Handler, log: list[Request]) -> None:
        self._peer, self._handler, self._log = peer, handler, log
        self._h2 = h2.connection.H2Connection(
            h2.config.H2Configuration(client_side=False, header_encoding="latin-1"))
        self._heads: dict[int, Message] = {}
        self._bodies: dict[int, bytearray] = {}
        self._unsent: dict[int, memoryview] = {}

    def serve(self) -> None:
        self._h2.initiate_connection()
        while data := self._peer.recv(65536):
            for event in self._h2.receive_data(data):
                self._handle(event)
            for stream in list(self._unsent):
                self._send(stream)
            self._peer.sendall(self._h2.data_to_send())

    def _handle(self, event: Any) -> None:
        if isinstance(event, h2.events.RequestReceived):
            head = self._heads[event.stream_id or 0] = Message()
            self._bodies[event.stream_id or 0] = bytearray()
            for name, value in event.headers or []:
                head[name.lstrip(":")] = value
        elif isinstance(event, h2.events.DataReceived):
            self._bodies[event.stream_id or 0] += event.data or b""
            self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, h2.events.StreamEnded):
            self._answer(event.stream_id or 0)
        elif isinstance(event, h2.events.StreamReset):
            self._unsent.pop(event.stream_id or 0, None)

    def _answer(self, stream: int) -> None:
        head = self._heads.pop(stream)
        request = Request(head["method"], head["path"], head, bytes(self._bodies.pop(stream)))
        self._log.append(request)
        answer = self._handler(request)
        response = answer if isinstance(answer, Response) else Response(answer)
        body = response.body.encode() if isinstance(response.body, str) else response.body
        self._h2.send_headers(stream, [(":status", str(response.status)),
                                       *response.headers.items()])
        self._unsent[stream] = memoryview(body if isinstance(body, bytes) else b"".join(body))

    def _send(self, stream: int) -> None:
        rest = self._unsent.pop(stream)
        while size := min(len(rest), self._h2.local_flow_control_window(stream), 16384):
            self._h2.send_data(stream, bytes(rest[:size]))
            rest = rest[size:]
        if rest:
            self._unsent[stream] = rest
        else:
            self._h2.end_stream(stream)


def serve(network: Network, name: str, handler: Handler, tls: bool = True) -> Server:
    """A server that speaks only HTTP/2, on port 443, or on port 80 with no TLS."""
    requests: list[Request] = []
    context = network.authority.issue(name).server_context()
    context.set_alpn_protocols(["h2"])
    server = network.tcp(name, 443 if tls else 80,
                         lambda peer: Conversation(peer, handler, requests).serve(),
                         context if tls else None)
    server.requests = requests
    return server
