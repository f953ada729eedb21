"""Each boundary as a user reaches it: the flags, and the engine behind it."""

import contextlib
import re
from pathlib import Path

import pytest

from lab import engines, machine, tools
from lab.processes import command_line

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
    if boundary in ("capabilities", "proc"):  # the machine lacks that, and no flag says so
        bawn.lacks = boundary
        return []
    return ["--boundary", boundary, *(["--kernel", tools.kernel()] if boundary == "vm" else [])]


def scratch_of(processes):
    """The directories in /tmp that these processes were given."""
    lines = " ".join(map(command_line, processes))
    return set(map(Path, re.findall(r"/tmp/bawn-\w{6}", lines)))
