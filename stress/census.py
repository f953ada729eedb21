"""What exists in the lab, so that before and after can be compared."""

import contextlib
import os
import re
from pathlib import Path
from typing import Iterator

from lab import machine, paths
from lab.waiting import wait_for

PLACES = [str(paths.HOME), str(paths.OUTSIDE), "/run", "/dev/shm", *["/tmp"] * machine.HAS_OWN_TMP]
# What a run keeps on purpose, however many runs there were.
KEPT = {
    "the user's lock": r"file /dev/shm/bawn-\d+\.lock",
    "the workspace's home, its records and the authority":
        rf"file {paths.HOME}/\.local(/state(/bawn"
        r"(/(homes|hidden|git-tracked|git-versions|authority|runs)(/.*)?)?)?)?",
}


def _processes() -> Iterator[str]:
    """Zombies too."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            yield f"process {pid} {Path('/proc', pid, 'comm').read_text().strip()}"


def _mounts() -> Iterator[str]:
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        yield f"mount {line.split()[0]} {line.split()[4]}"


def _sockets() -> Iterator[str]:
    """Those that something holds. One in TIME_WAIT has no inode."""
    for table, column in ("unix", 6), ("tcp", 9), ("tcp6", 9), ("udp", 9), ("udp6", 9):
        for line in Path("/proc/net", table).read_text().splitlines()[1:]:
            if (inode := line.split()[column]) != "0":
                yield f"socket {table} {inode}"


def _files() -> Iterator[str]:
    for place in PLACES:
        for directory, subdirectories, names in os.walk(place):
            yield from (f"file {directory}/{name}" for name in subdirectories + names)


def _everything() -> set[str]:
    return {*_processes(), *_mounts(), *_sockets(), *_files()}


class Census:
    """Take it once the case's servers and files are in place."""

    def __init__(self) -> None:
        self._before = _everything()

    def left(self) -> list[str]:
        return sorted(item for item in _everything() - self._before
                      if not any(re.fullmatch(pattern, item) for pattern in KEPT.values()))

    def nothing_left(self) -> str:
        """Waits a little, since the kernel and the lab's servers let go in their own time."""
        try:
            wait_for(lambda: not self.left(), timeout=10)
        except TimeoutError:
            left = self.left()
            raise AssertionError(f"{len(left)} left: {', '.join(left[:12])}") from None
        new = _everything() - self._before
        kept = [name for name, pattern in KEPT.items()
                if any(re.fullmatch(pattern, item) for item in new)]
        return "no process, mount, socket or file left" + (
            f"; kept on purpose: {', '.join(kept)}" if kept else "")
