"""HTTP/1.1 for the lab's servers: what was asked, and what to answer."""

import socket
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Callable, Iterable
from urllib.parse import unquote, urlsplit


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # as sent, with its query
    headers: Message
    body: bytes


@dataclass(frozen=True)
class Response:
    """A body of several parts is sent chunked, each part as it is produced."""

    body: bytes | str | Iterable[bytes] = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


Handler = Callable[[Request], Response | bytes | str]


def files(directory: Path) -> Handler:
    """A handler that serves a directory, and index.html for the directories in it."""
    def handle(request: Request) -> Response:
        path = directory / unquote(urlsplit(request.path).path).lstrip("/")
        if path.is_dir():
            path /= "index.html"
        if not path.is_file():
            return Response(status=404)
        kind = "text/html" if path.suffix == ".html" else "application/octet-stream"
        return Response(path.read_bytes(), headers={"Content-Type": kind})
    return handle


class Conversation(BaseHTTPRequestHandler):
    """Constructing one serves the connection until it closes."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, connection: socket.socket, handler: Handler, log: list[Request]) -> None:
        self._handler = handler
        self._log = log
        super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]

    def __getattr__(self, name: str) -> Callable[[], None]:
        if name.startswith("do_"):
            return self._exchange
        raise AttributeError(name)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are recorded instead."""

    def _read_body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            length = int(self.headers.get("Content-Length", 0))
            body = self.rfile.read(length)
            if len(body) < length:
                raise ConnectionError("the body ends early")
            return body
        parts = []
        while size := int(self.rfile.readline().split(b";")[0].strip() or b"-1", 16):
            if size < 0:
                raise ConnectionError("the body ends early")
            parts.append(self.rfile.read(size))
            self.rfile.readline()
        while self.rfile.readline().strip():
            pass
        return b"".join(parts)

    def _exchange(self) -> None:
        request = Request(self.command, self.requestline.split()[1], self.headers,
                          self._read_body())
        self._log.append(request)
        answer = self._handler(request)
        response = answer if isinstance(answer, Response) else Response(answer)
        body = response.body.encode() if isinstance(response.body, str) else response.body
        self.send_response(response.status)
        for name, value in response.headers.items():
            self.send_header(name, value)
        if isinstance(body, bytes):
            self.send_header("Content-Length", str(len(body)))
        else:
            self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if request.method == "HEAD":
            return
        if isinstance(body, bytes):
            self.wfile.write(body)
            return
        for part in filter(None, body):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
        self.wfile.write(b"0\r\n\r\n")
