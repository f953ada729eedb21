"""What the tests of the guard share."""

import json
import textwrap

import pytest

# The newest mechanism that the kernel has, and those of Linux 6.1 and 5.15.
MECHANISMS = pytest.mark.parametrize(
    "abi", [{}, {"BAWN_LANDLOCK_ABI": "2"}, {"BAWN_LANDLOCK_ABI": "1"}],
    ids=["newest", "abi2", "abi1"])

PRELUDE = """
import ctypes, errno, fcntl, os, resource, signal, socket, stat, struct, subprocess, sys
import threading, time
libc = ctypes.CDLL(None, use_errno=True)

def attempt(action, *args, **keywords):
    try:
        action(*args, **keywords)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "ok"

def show(action, *args, **keywords):
    print(attempt(action, *args, **keywords), flush=True)

def c(name, *args):
    if getattr(libc, name)(*args) < 0:
        raise OSError(ctypes.get_errno(), name)
"""


def program(code):
    """Python in which `show(function, ARG...)` prints "ok" or the name of an errno."""
    return PRELUDE + textwrap.dedent(code)


def words(bawn, code, *flags, **options):
    """What such a program prints in a sandbox. It must succeed."""
    return bawn.python(program(code), *flags, **options).check().stdout.split()


def targets(events, kind):
    """The targets of one kind in an event file."""
    records = map(json.loads, events.read_text().splitlines())
    return [record["target"] for record in records if record.get("kind") == kind]
