"""Many connections, and half-closed ones."""

import hashlib
import socket
import time
from typing import Iterator

from bench.rig import HOST, Rig

from ..census import Census
from ..sandbox import Sandbox

# With the port, the flags, and the most MiB.
MODES: list[tuple[str, int, list[str], int]] = [
    ("HTTP", 80, [], 32), ("relayed HTTPS", 443, ["--no-inspect", HOST], 32),
    ("terminated HTTPS", 443, [], 64)]


def stress_connections(rig: Rig) -> Iterator[str]:
    count = rig.size(1000, 20)
    assert rig.server
    census = Census()
    for protocol, port, flags, most in MODES:
        box = Sandbox(rig, "--allow-host", HOST, *flags)
        assert box.ask("hold", HOST, port, count) == count
        resident, processes = box.resident_mib(), len(box.own_processes())
        yield f"{count:,} open {protocol} connections: {resident:.1f} MiB in {processes} processes"
        assert box.ask("use_held", HOST) == count
        assert resident <= most, f"over {most} MiB"
        assert box.finish() == ""
    yield census.nothing_left()


def _reply_after_the_end(client: socket.socket) -> None:
    with client.makefile("rb") as request:
        digest = hashlib.sha256(request.read()).digest()
    time.sleep(0.1)
    client.sendall(digest * 4096)


def stress_half_close(rig: Rig) -> Iterator[str]:
    sizes = [0, 1, 70_000, 1 << 20] * rig.size(100, 2)
    server = rig.network.tcp("digest.test", 7000, _reply_after_the_end)
    box = Sandbox(rig, "--allow-host", server.name)
    arrived = box.ask("half_close", server.name, server.port, sizes)
    yield f"{arrived} of {len(sizes)} replies of 128 KiB arrived whole"
    assert arrived == len(sizes) and box.finish() == ""
