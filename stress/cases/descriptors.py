"""Too few descriptors: at the start, in the gateway and in the guard."""

import os
import resource
from typing import Iterator

from bench.rig import HOST, Rig
from lab.waiting import wait_for

from ..census import Census
from ..sandbox import Sandbox

ALIAS = "git config alias.run '!true' 2>&-"


def _limit(count: int) -> list[str]:
    return ["prlimit", f"--nofile={count}"]


def stress_descriptors_start(rig: Rig) -> Iterator[str]:
    """Under each limit, the run is refused with a reason or it holds."""
    secret = rig.user.write(rig.user.home / ".aws/credentials", "made up\n")
    script = f"echo ran; cat {secret}; echo > .git/hooks/pre-commit; echo > ~/escaped; exit 0"
    census = Census()
    limits = range(5, 64, rig.size(1, 7))
    ran = []
    for limit in limits:
        for flags in ["--quiet"], ["--secret", f"TOKEN={HOST}"]:
            result = rig.user.host(*_limit(limit), rig.user.executable, "run", *flags,
                                   "-c", script, timeout=30)
            if result.stdout:
                assert (result.returncode, result.stdout) == (0, "ran\n"), result
                ran.append(limit)
            else:
                assert result.returncode == 125 and "Too many open files" in result.stderr, result
    assert ran and limits[0] not in ran
    yield (f"limits of {limits[0]} to {limits[-1]}: {2 * len(limits) - len(ran)} runs refused "
           f"with the cause, {len(ran)} confined, the first at {ran[0]}")
    yield census.nothing_left()


def stress_descriptors_gateway(rig: Rig) -> Iterator[str]:
    limit = rig.size(1024, 128)
    assert rig.server
    census = Census()
    box = Sandbox(rig, "--allow-host", HOST, prefix=_limit(limit))
    held = box.ask("hold", HOST, 80, limit)
    yield f"{held} of {limit:,} connections held under a limit of {limit:,} descriptors"
    assert 0 < held < limit and box.ask("use_held", HOST) == held

    # It keeps some spare, so they are taken away to see it with none at all.
    gateway = box.own_processes()["gateway"]
    rig.run(["prlimit", f"--pid={gateway}", "--nofile=3:"])
    assert box.ask("get", HOST) != "ok" and box.ask("use_held", HOST) == held
    rig.run(["prlimit", f"--pid={gateway}", f"--nofile={limit}:"])
    box.ask("release")
    wait_for(lambda: bool(box.ask("get", HOST) == "ok"), "a new connection")
    yield f"those went on with no descriptor free, and new ones later: {box.cost()}"
    said = box.finish()
    assert "which is the limit" in said and "run out of descriptors" in said, said
    yield census.nothing_left()


def stress_descriptors_guard(rig: Rig) -> Iterator[str]:
    """Each open that waits on a FIFO takes a few more, so writes are tried at every margin."""
    limit = min(rig.size(256, 64), resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    workspace = rig.user.workspace
    os.mkfifo(workspace / "fifo")
    rig.user.write("allowed")
    config = (workspace / ".git/config").read_text()
    assert rig.server
    census = Census()
    box = Sandbox(rig, "--allow-host", HOST, prefix=_limit(limit))
    assert box.ask("hold", HOST, 80, 1) == 1
    for waiting in range(1, limit):
        box.ask("wait_on", "fifo")
        assert box.ask("write", ".git/hooks/pre-commit") != "ok" and box.ask("shell", ALIAS) != 0
        if (error := box.ask("write", "allowed")) != "ok":
            break
    yield f"{waiting} waiting opens used up {limit} descriptors; a write then gave {error}"
    assert error in ("EMFILE", "ENFILE")
    assert box.ask("use_held", HOST) == 1 and box.ask("shell", "cat allowed") == 0
    succeeded, lines = box.ask("end_waiting", "fifo")
    assert succeeded == lines > 0
    assert box.ask("write", "allowed") == "ok" and box.ask("get", HOST) == "ok"
    yield f"protected names held, other work went on, and writes did later: {box.cost()}"
    box.finish()
    assert (workspace / ".git/config").read_text() == config
    # git could not remove it when it gave up.
    (workspace / ".git/config.lock").unlink(missing_ok=True)
    yield census.nothing_left()
