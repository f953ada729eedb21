"""Many starts, and starts in awkward trees."""

import shutil
import time
from typing import Iterator

from bench.rig import Rig

from ..census import Census
from ..sandbox import Sandbox

AT_A_TIME = 20
# Each is refused one write and allowed another, and every tenth starts a gateway.
SCRIPT = """
echo > .git/hooks/pre-commit && exit 1
case $0 in *0) curl -fsS http://{host}/small || exit;; esac
echo $0 > results/$0
"""


def stress_starts(rig: Rig) -> Iterator[str]:
    count = rig.size(1000, 40)
    assert rig.repository
    command = [*rig.bawn("--quiet"), "sh", "-c", SCRIPT.format(host=rig.server)]
    census = Census()
    results = rig.user.workspace / "results"
    results.mkdir()
    start = time.perf_counter()
    result = rig.user.host("xargs", "-n1", f"-P{AT_A_TIME}", *command, timeout=300,
                           input="".join(f"{number}\n" for number in range(count)))
    seconds = time.perf_counter() - start
    done = sum(file.read_text() == f"{file.name}\n" for file in results.iterdir())
    yield f"{done:,} of {count:,} starts, {AT_A_TIME} at a time, in {seconds:.1f} s"
    assert done == count and result.returncode == 0 and "bawn:" not in result.stderr, result
    shutil.rmtree(results)
    yield census.nothing_left()


def stress_hidden_files(rig: Rig) -> Iterator[str]:
    count = rig.size(5000, 50)
    for number in range(count):
        rig.user.write(f"keys/{number}/id.key", "made up\n")
        rig.user.write(f"keys/{number}/id.pub", "public\n")
    listed = rig.user.settings(
        {"filesystem": {"denyRead": [f"keys/{number}/id.key" for number in range(count)]}})
    census = Census()
    for how, flags in ("one glob", ["--deny-read", "**/*.key"]), ("a rule each",
                                                                  ["--settings", str(listed)]):
        box = Sandbox(rig, *flags)
        yield f"start with {count:,} files hidden by {how}: {box.cost()}"
        assert box.ask("read_each", "keys/{}/id.key", count) == {"EACCES": count}
        assert box.ask("read_each", "keys/{}/id.pub", count) == {"ok": count}
        box.finish()
    yield census.nothing_left()


def nest_repositories(rig: Rig, count: int) -> None:
    """They are nested/0, nested/1 and so on."""
    rig.run(["git", "init", "-q", "--template=", rig.user.outside / "model"])
    (rig.user.outside / "model/.git/hooks").mkdir(exist_ok=True)
    for number in range(count):
        shutil.copytree(rig.user.outside / "model", rig.user.workspace / f"nested/{number}",
                        dirs_exist_ok=True)


def stress_nested_repositories(rig: Rig) -> Iterator[str]:
    count = rig.size(1000, 10)
    nest_repositories(rig, count)
    census = Census()
    box = Sandbox(rig)
    yield f"start with {count:,} repositories: {box.cost()}"
    assert box.ask("write_each", "nested/{}/.git/hooks/pre-commit", count) == {"EACCES": count}
    assert box.ask("write_each", "nested/{}/source", count) == {"ok": count}
    box.finish()
    for number in range(count):
        (rig.user.workspace / f"nested/{number}/source").unlink()
    yield census.nothing_left()
