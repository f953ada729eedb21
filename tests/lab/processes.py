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


def _text(pid: int, file: str) -> str:
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/{file}").read_text(errors="surrogateescape")
    return ""


def name_of(pid: int) -> str:
    """Empty once it is gone."""
    return _text(pid, "comm").strip()


def command_line(pid: int) -> str:
    """Its arguments, each ended by a NUL. Empty once it is gone."""
    return _text(pid, "cmdline")


def children(pid: int) -> list[int]:
    return [member for member in family(pid) if _status(member)[1:2] == [str(pid)]]


def named(pid: int, name: str) -> list[int]:
    """Those of its family whose names start with this."""
    return [member for member in family(pid) if name_of(member).startswith(name)]
