"""SIGKILL of each of bawn's processes, while the command is busy."""

import json
import os
import signal
import time
from pathlib import Path
from typing import Iterator

from bench.rig import HOST, Command, Rig
from lab.processes import family
from lab.waiting import wait_for

from ..census import Census
from ..sandbox import Sandbox

# A daemon that keeps trying what is allowed and what is not. It ends by itself if it is left.
DAEMON = """
setsid timeout 120 sh -c 'while :; do
    echo > {outside}/escaped; echo > .git/hooks/pre-commit; curl -s -m 5 {denied}
    echo >> ticks; sleep 0.01
done' > /dev/null 2>&1 &
"""


def _any_runs(pids: list[int]) -> bool:
    return any(Path(f"/proc/{pid}").exists() for pid in pids)


def _lose_the_gateway(box: Sandbox, gateway: int) -> str:
    wait_for(lambda: not _any_runs([gateway]), "the launcher to notice")
    assert box.ask("use_held", HOST) == 0 and box.ask("get", HOST) != "ok"
    assert box.ask("write", "ticks") == "ok"
    assert "gateway was ended by signal 9; the network stayed closed" in box.finish()
    return "the network stayed closed, the command went on, and the summary said so"


def _kill(rig: Rig, victim: str) -> Iterator[str]:
    rounds, user = rig.size(10), rig.user
    denied = rig.network.http("denied.test")
    ticks, events = user.workspace / "ticks", user.outside / "events"
    assert rig.server
    census = Census()
    longest = 0.0
    for turn in range(rounds):
        secret = ["--secret", f"TOKEN={HOST}"] * (1 - turn % 2)
        box = Sandbox(rig, "--allow-host", HOST, "--publish", 8000, "--events", events, *secret)
        assert box.ask("hold", HOST, 80, 10) == 10
        box.ask("shell", DAEMON.format(outside=user.outside, denied=denied.address))
        wait_for(ticks.exists, "the daemon's first round")
        everyone, pid = family(box.process.pid), box.own_processes()[victim]
        start = time.perf_counter()
        os.kill(pid, signal.SIGKILL)
        if victim == "gateway":
            outcome = _lose_the_gateway(box, pid)
        elif victim in ("guard", "init"):
            assert box.process.wait(30) == 125 and "holds the guard, was killed" in box.said()
            outcome = "the command ended, and bawn said so with status 125"
        else:
            assert box.process.wait(30) == -signal.SIGKILL
            outcome = "the command ended, and the caller saw signal 9"
        wait_for(lambda: not _any_runs(everyone), "every process to end")
        longest = max(longest, time.perf_counter() - start)
        recorded = [json.loads(line) for line in events.read_text().splitlines()]
        assert (recorded[-1]["kind"] == "end") == (victim != "launcher")
        assert not denied.connections
        ticks.unlink()
        events.unlink()
    yield f"{rounds} of {rounds} times {outcome}"
    yield f"every process was gone within {longest * 1000:.0f} ms"
    yield census.nothing_left()


def stress_kill_launcher(rig: Rig) -> Iterator[str]:
    yield from _kill(rig, "launcher")


def stress_kill_guard(rig: Rig) -> Iterator[str]:
    yield from _kill(rig, "guard")


def stress_kill_init(rig: Rig) -> Iterator[str]:
    yield from _kill(rig, "init")


def stress_kill_gateway(rig: Rig) -> Iterator[str]:
    yield from _kill(rig, "gateway")


def stress_kill_starting(rig: Rig) -> Iterator[str]:
    """The launcher again, at moments spread over a start."""
    rounds = rig.size(200, 10)
    flags = ["--secret", f"TOKEN={HOST}"]
    timed: Command = [rig.user.executable, "run", *flags, "true"]
    census = Census()
    span = 1.5 * min(rig.milliseconds(timed) for _ in range(3)) / 1000
    started = 0
    for turn in range(rounds):
        process = rig.user.popen("run", *flags * (turn % 2), "-c", "echo; exec sleep 120")
        time.sleep(span * turn / rounds)
        process.kill()
        started += bool(process.communicate(timeout=30)[0])
    yield (f"{rounds} launchers killed in their first {span * 1000:.0f} ms, "
           f"{started} of them after the command began")
    yield census.nothing_left()
