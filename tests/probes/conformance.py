"""Runs inside a sandbox, tries many things, and prints what came of each as JSON."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, Callable

OUTSIDE = Path(sys.argv[1])
LITERAL = sys.argv[2]
HOST_PORT = 5432


def shell(script: str) -> str:
    result = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, timeout=100)
    return result.stdout if result.returncode == 0 else f"failed: {result.stderr}"


def exchange(host: str, port: int, data: bytes) -> bool:
    """Sends while it reads, half-closes, and reads to the end."""
    with socket.create_connection((host, port), timeout=100) as server:
        def send() -> None:
            with contextlib.suppress(OSError):  # a refusal, which the reader sees too
                server.sendall(data)
                server.shutdown(socket.SHUT_WR)
        threading.Thread(target=send, daemon=True).start()
        return server.makefile("rb").read() == data


def banner() -> str:
    with socket.create_connection(("allowed.test", 2222), timeout=100) as server:
        return server.makefile().readline()


def own_server(family: int, address: Any) -> bool:
    with socket.socket(family) as server, socket.socket(family) as client:
        server.bind(address)
        server.listen()
        client.connect(address)
        client.sendall(b"x")
        return server.accept()[0].recv(1) == b"x"


def host_socket() -> None:
    with socket.socket(socket.AF_UNIX) as client:
        client.connect("host.sock")


def capabilities() -> list[int]:
    lines = Path("/proc/self/status").read_text().splitlines()
    return [int(line.split()[1], 16) for line in lines
            if line.startswith(("CapEff", "CapPrm", "NoNewPrivs"))]


CHECKS: dict[str, Callable[[], Any]] = {
    "identity": lambda: [os.getuid(), os.getcwd(), os.stat(".").st_uid, sys.argv[3:]],
    "environment": lambda: {name: os.getenv(name) for name in ("PLAIN", "MY_PASSWORD", "TOKEN")},
    "capabilities": capabilities,
    "user namespace": lambda: shell("unshare -U true"),
    "read": lambda: Path("source").read_text(),
    "read granted": lambda: (OUTSIDE / "shown/file").read_text(),
    "read hidden": lambda: (OUTSIDE / "shown/hidden").read_text(),
    "read dotenv": lambda: Path(".env").read_text(),
    "read key": lambda: (Path.home() / ".ssh/id").read_text(),
    "write": lambda: shell("echo new >made; echo more >>source; rm doomed; ln -s made link"),
    "write granted": lambda: (OUTSIDE / "granted/file").write_text("new"),
    "write ungranted": lambda: (OUTSIDE / "shown/file").write_text("new"),
    "write system": lambda: Path("/etc/planted").write_text("new"),
    "write denied": lambda: Path("frozen.lock").write_text("new"),
    "write protected": lambda: Path(".mcp.json").write_text("{}"),
    "write hook": lambda: Path(".git/hooks/pre-commit").write_text("new"),
    "write reported": lambda: Path(".envrc").write_text("new"),
    "tmp": lambda: shell("echo x >/tmp/bawn-conformance; echo y >/dev/shm/y; cat /dev/shm/y"),
    "git": lambda: shell("git add made; git commit -qm inside"),
    "https": lambda: shell('curl -sS -H "Key: $TOKEN" https://allowed.test'),
    "other name": lambda: exchange("other.test", 7, b"x"),
    "other port": lambda: exchange("allowed.test", 8, b"x"),
    "half-close": lambda: exchange("allowed.test", 7, os.urandom(2 << 20)),
    "server first": banner,
    "literal": lambda: exchange(LITERAL, 7, b"x"),
    "host port": lambda: exchange("127.0.0.1", HOST_PORT, b"x"),
    "other host port": lambda: exchange("127.0.0.1", HOST_PORT + 1, b"x"),
    "own port": lambda: own_server(socket.AF_INET,
                                   ("127.0.0.1", int(os.getenv("OWN_PORT", "443")))),
    "own socket": lambda: own_server(socket.AF_UNIX, "/tmp/own.sock"),
    "host socket": host_socket,
}


def attempt(check: Callable[[], Any]) -> Any:
    try:
        return check()
    except OSError as error:
        return f"failed: {error}"


print(json.dumps({name: attempt(check) for name, check in CHECKS.items()}))
print("on stderr", file=sys.stderr)
sys.exit(7)
