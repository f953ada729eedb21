"""A command in a sandbox that is already running."""

from typing import Iterator

from lab import paths

from ..figure import Figure, Target
from ..rig import Command, Rig


def bench_join(rig: Rig) -> Iterator[Figure]:
    assert rig.repository
    named = rig.bawn("--name", "bench", "--idle", "5s")
    yield Figure("Joining a named sandbox", "ms",
                 rig.start_up({"bawn": named, "start": rig.bawn()}), [Target("start", at_most=1)])

    shell: Command = ["env", "CLAUDE_CODE_SESSION_ID=bench", "BAWN_SHELL_IDLE=5s",
                      paths.BUILD / "bin/bawn-shell"]
    fresh: Command = ["env", paths.BAWN, "run", "--from", "claude", "-c"]
    yield Figure("A command through bawn-shell", "ms",
                 rig.start_up({"bawn": shell, "start": fresh}), [Target("start", at_most=1)])
