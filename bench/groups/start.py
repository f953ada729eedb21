"""Start-up, in a repository of 30,000 files."""

from typing import Iterator

from lab import tools

from ..figure import Figure, Target
from ..rig import HOST, Command, Rig


def bench_start(rig: Rig) -> Iterator[Figure]:
    assert rig.repository
    bwrap: Command = [tools.system("bwrap"), "--unshare-all", "--ro-bind", "/", "/",
                      "--dev", "/dev", "--proc", "/proc"]
    yield Figure("Start-up", "ms", rig.start_up({"bawn": rig.bawn(), "bwrap": bwrap, **rig.srt()}),
                 [Target("bwrap", at_most=0.8), Target("srt", at_least=50, inverse=True)])


def _against_plain(rig: Rig, title: str, flags: Command, at_most: float | None) -> Figure:
    assert rig.repository
    return Figure(title, "ms", rig.start_up({"bawn": rig.bawn(*flags), "plain": rig.bawn()}),
                  [Target("plain", at_most=at_most)])


def bench_start_secret(rig: Rig) -> Iterator[Figure]:
    yield _against_plain(rig, "Start-up with a secret", ["--secret", f"TOKEN={HOST}"], 1.15)


def bench_start_landlock(rig: Rig) -> Iterator[Figure]:
    yield _against_plain(rig, "Start-up on the landlock boundary", ["--boundary", "landlock"], 1)


def bench_start_undo(rig: Rig) -> Iterator[Figure]:
    assert rig.repository
    values = rig.start_up({"bawn": rig.bawn(), "no undo": rig.bawn("--no-undo")})
    yield Figure("Start-up with undo", "ms", values,
                 [Target("no undo", at_most=1 + 0.3 / values["no undo"])])


def bench_start_staged(rig: Rig) -> Iterator[Figure]:
    yield _against_plain(rig, "Start-up of a staged run", ["--stage"], 2)
    rig.run([rig.user.executable, "stage", "discard"])


def bench_start_glob(rig: Rig) -> Iterator[Figure]:
    yield _against_plain(rig, "Start-up with a read glob, which walks the tree",
                         ["--deny-read", "**/*.pem"], None)
