"""Each boundary as a user reaches it: the flags, and the engine behind it."""

import contextlib
import os
import re
from pathlib import Path

import pytest

from lab import engines, machine, tools

ENGINES = {
    "podman": lambda: engines.Podman(machine.USER),
    "root podman": lambda: engines.Podman(machine.ROOT),
    "docker": engines.Docker,
    "rootless docker": lambda: engines.Docker(account=machine.USER),
}


@pytest.fixture(scope="module")
def engine_named(ca):
    """Starts each engine at its first use."""
    with contextlib.ExitStack() as stack:
        started = {}

        def get(name):
            if name not in started:
                started[name] = stack.enter_context(contextlib.closing(ENGINES[name]()))
            return started[name]
        yield get


def flags_for(boundary, bawn, engine_named):
    if boundary == "container":
        bawn.env.update(engine_named("podman").env)
    if boundary == "gvisor":
        tools.system("runsc")
    return ["--boundary", boundary, *(["--kernel", tools.kernel()] if boundary == "vm" else [])]


def family(pid):
    """The process and its descendants, as directories of /proc."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    members = [pid]
    for member in members:
        members += (child for child, parent in parents.items() if parent == member)
    return [Path(f"/proc/{member}") for member in members]


def is_running(process):
    with contextlib.suppress(OSError):
        return (process / "stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def scratch_of(processes):
    """The directories in /tmp that these processes were given."""
    lines = b" ".join((process / "cmdline").read_bytes() for process in processes)
    return {Path(os.fsdecode(path)) for path in re.findall(rb"/tmp/bawn-\w{6}", lines)}
