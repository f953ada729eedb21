"""The processes that a test started, as /proc shows them."""

import contextlib
from pathlib import Path


def _status(pid: int) -> list[str]:
    """The state, the parent and the later fields of its stat file; none once it is gone."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return []


def is_running(pid: int) -> bool:
    return _status(pid)[:1] not in ([], ["Z"])


def family(pid: int) -> list[int]:
    """The process and its descendants, one generation after another."""
    everyone = sorted(int(entry.name) for entry in Path("/proc").glob("[0-9]*"))
    parents = {process: _status(process)[1:2] for process in everyone}
    members = [pid]
    for member in members:
        members += (child for child, parent in parents.items() if parent == [str(member)])
    return members
