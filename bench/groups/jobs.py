"""Jobs that make and remove many files, beside other sandboxes. Each time has the start in it."""

import contextlib
import io
import json
import os
import tarfile
import tempfile
from pathlib import Path
from typing import Callable, Iterator

from lab import agents, tools

from ..figure import Figure, Target
from ..rig import Command, Rig

Job = Callable[[Command], float]


def _archive(rig: Rig, name: str, count: int, top: str = "") -> Path:
    archive = rig.user.workspace / name
    with tarfile.open(archive, "w:gz" if top else "w") as tar:
        files = {f"{top}package{number // 200}/lib{number // 20}/file{number}.js": b"x" * 1500
                 for number in range(count)}
        if top:
            files[f"{top}package.json"] = json.dumps({"name": "big", "version": "1.0.0"}).encode()
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return archive


def _in_new_directory(rig: Rig, script: str, prepare: str = "true") -> Job:
    """Nothing is deleted between turns: ext4 is slow to create files where many were just removed,
    which would pad both times and flatter the ratio."""
    def job(prefix: Command) -> float:
        # bawn looks through no ignored directory at its start, so earlier turns cost it nothing.
        jobs = rig.user.write("jobs/.gitignore", "*\n").parent
        rig.user.write(".git/info/exclude", "jobs\n")
        directory = tempfile.mkdtemp(dir=jobs)
        rig.run(["sh", "-ec", f"{prepare}; sync -f ."], cwd=directory)
        return rig.milliseconds([*prefix, "sh", "-ec", f"cd {directory}; {script}"])
    return job


def _everyone(rig: Rig) -> dict[str, Command]:
    contenders = {**rig.bawn_and_direct(), "landlock": rig.bawn("--boundary", "landlock"),
                  "empty trap": rig.trap("writes"), **rig.srt()}
    with contextlib.suppress(tools.Missing, StopIteration):
        # Codex looks for the source of the lab's /tmp, which only root may enter.
        contenders["codex"] = [tools.system("bwrap"), "--dev-bind", "/", "/", "--tmpfs", "/tmp",
                               agents.codex(), "sandbox", "-c", "sandbox_mode=workspace-write",
                               "--"]
    return contenders


def _figure(rig: Rig, title: str, job: Job, contenders: dict[str, Command],
            at_most: float | None) -> Figure:
    return Figure(title, "ms", rig.compare(contenders, job, rounds=3),
                  [Target(name, at_most=at_most if name == "direct" else None)
                   for name in contenders if name in ("direct", "bare trap", "empty trap")])


def bench_unpack(rig: Rig) -> Iterator[Figure]:
    count = rig.size(8000, 40)
    job = _in_new_directory(rig, f"tar -C $PWD -xf {_archive(rig, 'files.tar', count)}")
    yield _figure(rig, f"Unpacking {count:,} small files", job,
                  _everyone(rig) | {"bare trap": rig.trap("create")}, 1.5)


def bench_unpack_busy(rig: Rig) -> Iterator[Figure]:
    count = rig.size(8000, 40)
    contenders = rig.bawn_and_direct()
    part = _archive(rig, "part.tar", count // 8)
    job = _in_new_directory(rig,
                            f"for i in $(seq 8); do mkdir $i; tar -xf {part} -C $i & done; wait")
    yield _figure(rig, "The same by 8 writers at once", job, contenders, None)
    job = _in_new_directory(rig, f"tar -C $PWD -xf {_archive(rig, 'files.tar', count)}")
    loads = [rig.user.host_popen("timeout", "300", "sha256sum", "/dev/zero")
             for _ in os.sched_getaffinity(0)]
    figure = _figure(rig, "The same with every core busy", job, contenders, None)
    for load in loads:
        load.terminate()
    yield figure


def bench_checkout(rig: Rig) -> Iterator[Figure]:
    count = rig.size(6000, 40)
    rig.user.host_sh(f"""git init -q origin; echo origin >>.gitignore; cd origin
        tar -xf {_archive(rig, 'tracked.tar', count)}; git add .; git commit -qm all; git gc -q""")
    job = _in_new_directory(rig, "cd r; git checkout -q main",
                            f"git clone -q --no-checkout {rig.user.workspace}/origin r")
    yield _figure(rig, f"git checkout of {count:,} files", job, _everyone(rig), 1.3)


def bench_copy_and_remove(rig: Rig) -> Iterator[Figure]:
    source = rig.user.workspace / "modules/node_modules"
    source.mkdir(parents=True)
    rig.run(["tar", "-xf", _archive(rig, "modules.tar", rig.size(8000, 40)), "-C", source])
    job = _in_new_directory(rig, f"cp -r {source} .; rm -rf node_modules")
    yield _figure(rig, "cp -r and rm -rf of a node_modules", job, _everyone(rig), 1.5)


def _npm(rig: Rig) -> Job:
    tarball = _archive(rig, "big.tgz", rig.size(3000, 40), top="package/")
    npm = f"{tools.system('npm')} --offline --no-audit --no-fund --silent --cache node_modules/.c"
    return _in_new_directory(rig, f"{npm} install {tarball}", "echo {} >package.json")


def bench_npm(rig: Rig) -> Iterator[Figure]:
    yield _figure(rig, "npm install from a local tarball", _npm(rig), _everyone(rig), 1.2)


def bench_npm_undo(rig: Rig) -> Iterator[Figure]:
    """Three rounds cannot tell so small a difference."""
    contenders = {"bawn": rig.bawn(), "no undo": rig.bawn("--no-undo")}
    yield Figure("npm install with undo", "ms", rig.compare(contenders, _npm(rig), rounds=11),
                 [Target("no undo", at_most=1.03)])


def bench_undo(rig: Rig) -> Iterator[Figure]:
    count = rig.size(10_000, 40)
    contenders = {"bawn": rig.bawn(), "no undo": rig.bawn("--no-undo")}
    job = _in_new_directory(rig, "rm -r package*", f"""git init -q
        tar -xf {_archive(rig, 'removed.tar', count)}; git add .""")
    yield Figure(f"Removing {count:,} tracked files", "ms", rig.compare(contenders, job, rounds=5),
                 [Target("no undo", at_most=1.3)])

    def resident(files: int) -> float:
        directory = tempfile.mkdtemp(dir=rig.user.workspace / "jobs")
        rig.run(["sh", "-c", f"seq {files} | xargs touch"], cwd=directory)
        return rig.resident_mib([*rig.bawn(), "sh", "-c", f"rm -r {directory}; echo; exec cat"],
                                "cat")
    yield Figure(f"Memory after removing {10 * count:,} files", "MiB",
                 {"bawn": resident(10 * count), "a tenth": resident(count)},
                 [Target("a tenth", at_most=1.1)])
