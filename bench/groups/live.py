"""Widening a sandbox that runs."""

from typing import Iterator

from ..figure import Figure, Target
from ..rig import Command, Rig


def bench_allow(rig: Rig) -> Iterator[Figure]:
    sandbox = rig.user.host_popen(*rig.bawn(), "sh", "-c", "echo; exec cat", stderr=None)
    assert sandbox.stdout and sandbox.stdout.readline()
    numbers = iter(range(100))

    def allow(what: str) -> float:
        name = f"new{next(numbers)}.test"
        directory = rig.user.write(rig.user.outside / name / "file").parent
        value = name if what == "connect" else str(directory)
        command: Command = [rig.user.executable, "allow", what, value]
        return rig.milliseconds(command)

    values = rig.compare({"bawn": "write", "connect": "connect"}, allow, rounds=9)
    sandbox.communicate(timeout=60)
    yield Figure("bawn allow write, until it is in force", "ms", values, [Target(at_most=100)])
