"""The container and gvisor boundaries, each beside its bare engine."""

import contextlib
import shutil
from typing import Iterator

from lab import engines, machine, paths, tools

from ..figure import Figure, Target
from ..rig import Command, Rig
from .files import MAKEFILE

MOST_OVER_ENGINE = 1.15


@contextlib.contextmanager
def _using(rig: Rig, engine: engines.Podman | engines.Docker) -> Iterator[str]:
    """Gives the name of an image that has only busybox."""
    before = dict(rig.user.env)
    rig.user.env.update(engine.env)
    try:
        yield engine.image()
    finally:
        rig.user.env = before
        engine.close()


def _start_up(rig: Rig, title: str, bawn: Command, bare: Command, rounds: int = 15) -> Figure:
    contenders: dict[str, Command] = {"bawn": [*bawn, "true"], "bare": [*bare, "true"]}
    for command in contenders.values():
        rig.run(command)
    return Figure(f"Start-up {title}", "ms", rig.compare(contenders, rig.milliseconds, rounds),
                  [Target("bare", at_most=MOST_OVER_ENGINE)])


def _start_up_with(rig: Rig, title: str, engine: engines.Podman | engines.Docker,
                   flags: Command) -> Iterator[Figure]:
    with _using(rig, engine) as image:
        bare: Command = [engine.program, "run", "--rm", "--network=none", *flags, image]
        yield _start_up(rig, f"with {title} and an image",
                        rig.bawn("--boundary", "container", "--image", image), bare)
        yield _start_up(rig, f"with {title} and the host's directories",
                        rig.bawn("--boundary", "container"), bare)


def bench_container_start(rig: Rig) -> Iterator[Figure]:
    yield from _start_up_with(rig, "rootless podman", engines.Podman(machine.USER),
                              ["--userns=keep-id"])
    yield from _start_up_with(rig, "docker", engines.Docker(), [])


def bench_gvisor_start(rig: Rig) -> Iterator[Figure]:
    bare: Command = [tools.system("runsc"), f"--root={rig.user.outside}/runsc", "--rootless",
                     "--network=none", "do"]
    yield _start_up(rig, "of the gvisor boundary", rig.bawn("--boundary", "gvisor"), bare, 60)


def _build(rig: Rig, boundary: str) -> Figure:
    directory = shutil.copytree(paths.SOURCE / "src", rig.user.workspace / f"src-{boundary}")
    sources = "lib/base/buf.c" if rig.quick else "lib/base/*.c lib/checks/*.c"
    rig.user.write(directory / "Makefile", MAKEFILE.format(sources=sources))
    make: Command = ["make", "--always-make", "--silent", "-j2", "-C", directory]
    values = rig.compare(rig.bawn_and_direct("--boundary", boundary),
                         lambda prefix: rig.milliseconds(prefix + make), rounds=3)
    return Figure(f"C build behind the {boundary} boundary", "ms", values,
                  [Target("direct", at_most=1.25 if boundary == "container" else None)])


def bench_container_build(rig: Rig) -> Iterator[Figure]:
    with _using(rig, engines.Podman(machine.USER)):
        yield _build(rig, "container")


def bench_gvisor_build(rig: Rig) -> Iterator[Figure]:
    yield _build(rig, "gvisor")
