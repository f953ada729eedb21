"""The system calls that Python's standard library lacks."""

import contextlib
import ctypes
import os
from pathlib import Path
from typing import Iterator

CLONE_NEWNS = 0x20000
CLONE_NEWIPC = 0x8000000
CLONE_NEWUSER = 0x10000000
CLONE_NEWPID = 0x20000000
CLONE_NEWNET = 0x40000000
MS_BIND = 0x1000
MS_REC = 0x4000
MS_PRIVATE = 0x40000

_MNT_DETACH = 2
_PR_SET_PDEATHSIG = 1
_PR_CAP_AMBIENT = 47
_PR_CAP_AMBIENT_RAISE = 2
_PR_CAP_AMBIENT_CLEAR_ALL = 4
_CAPABILITY_VERSION_3 = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, action: str) -> None:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{action}: {os.strerror(number)}")


def _prctl(option: int, first: int, second: int = 0) -> int:
    return int(_libc.prctl(option, *(ctypes.c_ulong(value) for value in (first, second, 0, 0))))


def unshare(flags: int) -> None:
    _check(_libc.unshare(flags), "unshare")


def mount(source: str | Path, target: str | Path, kind: str = "", flags: int = 0,
          options: str = "") -> None:
    result = _libc.mount(os.fsencode(source), os.fsencode(target), kind.encode(),
                         ctypes.c_ulong(flags), options.encode())
    _check(result, f"mount {source} on {target}")


@contextlib.contextmanager
def hidden(directory: Path, options: str = "") -> Iterator[None]:
    """The directory is an empty tmpfs, with those options, for as long as this lasts."""
    mount("tmpfs", directory, "tmpfs", options=options)
    try:
        yield
    finally:
        _check(_libc.umount2(os.fsencode(directory), _MNT_DETACH), f"unmount {directory}")


def die_with_parent() -> None:
    _check(_prctl(_PR_SET_PDEATHSIG, 9), "prctl")


def _use_permitted_capabilities(inheritable: bool) -> None:
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    sets = (ctypes.c_uint32 * 6)()  # effective, permitted, inheritable; twice
    _check(_libc.capget(header, sets), "capget")
    for base in (0, 3):
        sets[base] = sets[base + 1]
        sets[base + 2] = sets[base + 1] if inheritable else 0
    _check(_libc.capset(header, sets), "capset")


def pass_capabilities(enabled: bool) -> None:
    """Decides whether programs that this thread starts keep its capabilities."""
    _use_permitted_capabilities(inheritable=enabled)
    if not enabled:
        _check(_prctl(_PR_CAP_AMBIENT, _PR_CAP_AMBIENT_CLEAR_ALL), "prctl")
        return
    for capability in range(64):
        # Those that the kernel does not know, or that this thread lacks, are refused.
        _prctl(_PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE, capability)


@contextlib.contextmanager
def creating_files_as(uid: int, gid: int) -> Iterator[None]:
    """New files of this thread belong to `uid`. It keeps its right to read and change any file."""
    previous = _libc.setfsuid(uid), _libc.setfsgid(gid)
    _use_permitted_capabilities(inheritable=False)
    try:
        yield
    finally:
        _libc.setfsuid(previous[0])
        _libc.setfsgid(previous[1])
        _use_permitted_capabilities(inheritable=False)
