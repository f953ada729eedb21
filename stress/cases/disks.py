"""A full disk under the workspace, under the event file and under bawn's state."""

import contextlib
import errno
import json
from pathlib import Path
from typing import Iterator

from bench.rig import HOST, Rig
from lab import linux

from ..sandbox import Sandbox

SIZE = 1 << 20


@contextlib.contextmanager
def _small_disk(directory: Path) -> Iterator[Path]:
    directory.mkdir(parents=True, exist_ok=True)
    with linux.hidden(directory, f"size={SIZE},nr_inodes=200,mode=755"):
        yield directory


def _fill(disk: Path) -> Path:
    """Uses up its blocks and its inodes. Returns a directory of files to remove."""
    filler = disk / "filler"
    filler.mkdir()
    for number in range(1000):
        try:
            (filler / str(number)).write_bytes(bytes(SIZE))
        except OSError as error:
            assert error.errno == errno.ENOSPC
    return filler


def stress_disk_workspace(rig: Rig) -> Iterator[str]:
    count = rig.size(5000, 300)
    with _small_disk(rig.user.workspace) as workspace:
        rig.run(["git", "init", "-q"])
        config = (workspace / ".git/config").read_text()
        box = Sandbox(rig, "--allow-host", rig.server)
        assert box.ask("write", "large", 2 * SIZE) == "ENOSPC"
        assert box.ask("shell", "git config user.name other") != 0
        assert box.ask("write_each", "file{}", count) == {"ENOSPC": count}
        assert box.ask("write", ".git/hooks/pre-commit") == "EACCES"
        assert box.ask("get", HOST) == "ok" and box.ask("write", "/tmp/other-work") == "ok"
        assert (workspace / ".git/config").read_text() == config
        second = Sandbox(rig)
        assert second.ask("shell", "rm large file*") == 0
        second.finish()
        assert box.ask("write", "again") == "ok"
        assert box.ask("shell", "git config user.name other") == 0
        yield f"{count:,} writes gave ENOSPC, and other work went on: {box.cost()}"
        box.finish()
    yield "git's configuration was intact, and a second run started and made room"


def stress_disk_events(rig: Rig) -> Iterator[str]:
    count = rig.size(10_000, 3000)
    with _small_disk(rig.user.outside / "log") as disk:
        events = disk / "events"
        box = Sandbox(rig, "--allow-host", rig.server, "--events", events, "--allow-read",
                      rig.user.outside)
        assert box.ask("write_each", f"{rig.user.outside}/{'n' * 100}{{}}", count) == {
            "EROFS": count}
        assert box.ask("get", HOST) == "ok" and box.ask("write", "other-work") == "ok"
        cost = box.cost()
        assert "the event file is incomplete: No space left on device" in box.finish()
        *whole, _ = events.read_text().split("\n")
        recorded = len([json.loads(line) for line in whole])
        yield f"{recorded:,} of {count:,} refusals recorded, and the run said so: {cost}"

        _fill(disk)
        refused = rig.user.sh("echo ran", "--events", disk / "next").check(125)
        assert not refused.stdout and "No space left on device" in refused.stderr, refused
        yield "a run that could record nothing was refused, with the cause"


def stress_disk_state(rig: Rig) -> Iterator[str]:
    user = rig.user
    user.write("source", "original")
    with _small_disk(user.outside / "state") as disk:
        user.env.update(XDG_STATE_HOME=str(disk / "state"), XDG_CACHE_HOME=str(disk / "cache"))
        filler = _fill(disk)
        box = Sandbox(rig, "--secret", f"TOKEN={rig.server}", "--no-undo")
        assert box.ask("get", HOST, 443, "/private") == "ok" and box.ask("write", "work") == "ok"
        box.finish()
        refused = user.sh("echo ran", "--stage").check(125)
        assert not refused.stdout and "No space left on device" in refused.stderr, refused
        yield "already full: --no-undo worked, and a staged run was refused with the cause"

        rig.run(["rm", "-r", filler])
        box = Sandbox(rig, "--stage", "--allow-host", HOST)
        assert box.ask("write", "source", 3) == "ok"
        _fill(disk)
        assert box.ask("write", "more", SIZE) == "ENOSPC" and box.ask("get", HOST) == "ok"
        cost = box.cost()
        box.finish()
        assert (user.workspace / "source").read_text() == "original"
        rig.run(["rm", "-r", filler])
        user("stage", "apply").check()
        assert (user.workspace / "source").read_text() == "xxx"
        yield f"filled during a staged run: ENOSPC inside, and the stage applied later: {cost}"
