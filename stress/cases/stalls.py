"""Readers and servers that stop."""

import contextlib
import hashlib
import os
import signal
import socket
import threading
import time
from typing import Iterator

from bench.rig import HOST, Rig
from lab.http import Response
from lab.waiting import wait_for

from ..census import Census
from ..sandbox import Sandbox

MOST_MIB = 32
MOST_IDLE_MIB = 16
BLOCK = bytes(range(256)) * 256
BODY_BLOCKS = 1024
BODY_BYTES = BODY_BLOCKS * len(BLOCK)
# With the port, the flags, and what each stalled connection may add to MOST_IDLE_MIB.
MODES: list[tuple[str, int, list[str], float]] = [
    ("relayed HTTPS", 443, ["--no-inspect", "fast.test", "--no-inspect", "deaf.test"], 1 / 16),
    ("plain HTTP", 80, [], 1), ("terminated HTTPS", 443, [], 1)]


def _other_work_goes_on(box: Sandbox) -> None:
    assert box.ask("get", HOST, patience=20) == "ok"
    assert box.ask("write", "other-work", patience=20) == "ok"


def _flood(rig: Rig, box: Sandbox, reader: str) -> str:
    """At full size, more events than any queue holds."""
    count = rig.size(10_000, 400)
    pattern = f"{rig.user.outside}/{'n' * 200}{{}}"
    errors = box.ask("write_each", pattern, count, patience=rig.size(60, 20))
    assert errors == {"ENOENT": count}, errors
    _other_work_goes_on(box)
    peak = box.cost().peak_mib
    assert peak <= MOST_MIB, f"{peak:.1f} MiB"
    return f"{count:,} refusals with {reader} unread: peak {peak:.1f} MiB, other work went on"


def stress_stalled_reader(rig: Rig) -> Iterator[str]:
    """In each, SIGTERM must still end the run."""
    fifo = rig.user.outside / "fifo"
    os.mkfifo(fifo)
    allowed = ["--allow-host", rig.server]
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, os.open(fifo, os.O_RDONLY | os.O_NONBLOCK))
        pipe = os.pipe()
        for end in pipe:
            stack.callback(os.close, end)
        control = [stack.enter_context(end).fileno() for end in socket.socketpair()][0]
        boxes = {
            "the event file": Sandbox(rig, *allowed, "--events", fifo),
            "standard error": Sandbox(rig, *allowed, "--events", "/dev/stderr", stderr=pipe[1]),
            "--control-fd": Sandbox(rig, *allowed, "--control-fd", control, pass_fds=[control]),
        }
        for reader, box in boxes.items():
            yield _flood(rig, box, reader)
        start = time.perf_counter()
        for box in boxes.values():
            box.process.terminate()
        for box in boxes.values():
            assert box.process.wait(30) == 128 + signal.SIGTERM
        yield f"SIGTERM ended all three within {time.perf_counter() - start:.1f} s"
        assert "the event file is incomplete" in boxes["the event file"].said()


def _wait_until_steady(counter: list[int]) -> None:
    def steady() -> bool:
        before = counter[0]
        time.sleep(0.2)
        return counter[0] == before
    wait_for(steady, "the server to be held back", timeout=60)


def stress_stalled_client(rig: Rig) -> Iterator[str]:
    count = rig.size(50, 2)
    sent = [0]

    def body() -> Iterator[bytes]:
        for _ in range(BODY_BLOCKS):
            sent[0] += len(BLOCK)
            yield BLOCK

    rig.network.http("fast.test", lambda _: Response(body()))
    rig.network.https("fast.test", lambda _: Response(body()))
    whole = hashlib.sha256(BLOCK * BODY_BLOCKS).hexdigest()
    for mode, port, flags, each in MODES:
        sent[0] = 0
        box = Sandbox(rig, "--allow-host", rig.server, "--allow-host", "fast.test", *flags)
        box.ask("begin_downloads", "fast.test", port, count)
        _wait_until_steady(sent)
        _other_work_goes_on(box)
        peak = box.cost().peak_mib
        yield (f"{count} {mode} downloads of {BODY_BYTES >> 20} MiB, unread: "
               f"peak {peak:.1f} MiB, each server held at {sent[0] / count / 2**20:.1f} MiB, "
               "other work went on")
        assert peak <= MOST_IDLE_MIB + count * each and sent[0] < count * BODY_BYTES / 2
        assert box.ask("finish_download") == whole
        box.finish()


def stress_stalled_upstream(rig: Rig) -> Iterator[str]:
    count = rig.size(50, 2)
    with contextlib.ExitStack() as stack:
        over = threading.Event()
        stack.callback(over.set)
        identity = rig.network.authority.issue("deaf.test").server_context()
        rig.network.tcp("deaf.test", 80, lambda _: over.wait(300))
        rig.network.tcp("deaf.test", 443, lambda _: over.wait(300), identity)
        proxy = rig.network.tcp("proxy.test", 3128, lambda _: over.wait(300))
        through_proxy = {"ALL_PROXY": "http://proxy.test:3128", "NO_PROXY": rig.server}
        census = Census()
        boxes = []
        for mode, port, flags, each in MODES + [("proxied", 80, [], 1)]:
            box = Sandbox(rig, "--allow-host", HOST, "--allow-host", "deaf.test", *flags,
                          env=through_proxy if mode == "proxied" else {})
            sent = box.ask("upload_until_stuck", "deaf.test", port, count, BODY_BYTES)
            _other_work_goes_on(box)
            peak = box.cost().peak_mib
            yield (f"{count} {mode} uploads of {BODY_BYTES >> 20} MiB, unread: "
                   f"peak {peak:.1f} MiB, each client held at {sent / count / 2**20:.1f} MiB, "
                   "other work went on")
            assert peak <= MOST_IDLE_MIB + count * each and sent < count * BODY_BYTES / 2
            boxes.append(box)
            assert box.process.stdin
            box.process.stdin.close()
        assert len(proxy.connections) == count
        for box in boxes:
            box.finish()
    (rig.user.workspace / "other-work").unlink()
    yield census.nothing_left()
