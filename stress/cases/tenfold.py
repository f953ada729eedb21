"""Each workload at a usual size and at ten times that. What is linear grows ten times at most."""

import json
import os
import shutil
from typing import Callable, Iterator

from bench.rig import HOST, Rig

from ..meter import Cost, measure
from ..sandbox import Sandbox
from .starts import nest_repositories

MOST_GROWTH = 20
# GNU time counts in hundredths, and less than this is mostly noise in any case.
LEAST_SECONDS = 0.02


def _compare(rig: Rig, what: str, usual: int, run: Callable[[int], Cost]) -> Iterator[str]:
    usual = rig.size(usual, 2)
    small, large = run(usual), run(10 * usual)
    work = large.processor_seconds / max(small.processor_seconds, LEAST_SECONDS)
    memory = large.peak_mib / small.peak_mib
    yield f"{usual:,} {what}: {small}"
    yield f"{10 * usual:,} {what}: {large} ({work:.1f}x the processor, {memory:.1f}x the memory)"
    assert memory <= MOST_GROWTH and (rig.quick or work <= MOST_GROWTH), "that is not linear"


def _end(box: Sandbox) -> Cost:
    cost = box.cost()
    box.finish()
    return cost


def stress_tenfold_files(rig: Rig) -> Iterator[str]:
    """A start walks the tree only for a read glob."""
    def run(count: int) -> Cost:
        for number in range(0, count, 30):
            directory = rig.user.workspace / f"tree/{number // 1500}/{number}"
            if not directory.exists():
                first = rig.user.write(directory / "0.c")
                for other in range(1, 30):
                    os.link(first, directory / f"{other}.c")
        rig.user.write("tree/0/0/0.pem", "made up")
        box = Sandbox(rig, "--deny-read", "**/*.pem")
        assert box.ask("read_each", "tree/0/0/{}.pem", 1) == {"EACCES": 1}
        return _end(box)
    yield from _compare(rig, "files under a read glob", 30_000, run)


def stress_tenfold_writes(rig: Rig) -> Iterator[str]:
    def run(count: int) -> Cost:
        (rig.user.workspace / str(count)).mkdir()
        box = Sandbox(rig)
        assert box.ask("write_each", f"{count}/{{}}", count) == {"ok": count}
        return _end(box)
    yield from _compare(rig, "files written", 3000, run)


def stress_tenfold_rules(rig: Rig) -> Iterator[str]:
    """The command's work is the same at both sizes: 100 tries at most of each kind of rule."""
    def run(count: int) -> Cost:
        for number in range(count):
            for kind in "hidden", "frozen":
                rig.user.write(f"{kind}/{number}")
            (rig.user.outside / f"granted/{number}").mkdir(parents=True, exist_ok=True)
        box = Sandbox(rig, "--settings", rig.user.settings({"filesystem": {
            "denyRead": [f"hidden/{number}" for number in range(count)],
            "denyWrite": [f"frozen/{number}" for number in range(count)],
            "allowWrite": [".", *(f"{rig.user.outside}/granted/{n}" for n in range(count))]}}))
        tries = min(count, 100)
        assert box.ask("read_each", "hidden/{}", tries) == {"EACCES": tries}
        assert box.ask("write_each", "frozen/{}", tries) == {"EACCES": tries}
        assert box.ask("write_each", f"{rig.user.outside}/granted/{{}}/new", tries) == {"ok": tries}
        return _end(box)
    yield from _compare(rig, "each of read denies, write denies and grants", 200, run)


def stress_tenfold_globs(rig: Rig) -> Iterator[str]:
    def run(count: int) -> Cost:
        for number in range(count):
            rig.user.write(f"packages/{number}/id.key")
        box = Sandbox(rig, "--settings", rig.user.settings(
            {"filesystem": {"denyRead": [f"packages/{n}/*.key" for n in range(count)]}}))
        assert box.ask("read_each", "packages/{}/id.key", count) == {"EACCES": count}
        return _end(box)
    yield from _compare(rig, "read globs, each for one directory", 100, run)


def stress_tenfold_repositories(rig: Rig) -> Iterator[str]:
    def run(count: int) -> Cost:
        nest_repositories(rig, count)
        box = Sandbox(rig)
        assert box.ask("write_each", "nested/{}/.git/hooks/pre-commit", count) == {"EACCES": count}
        assert box.ask("write_each", "nested/{}/.git/index", count) == {"ok": count}
        return _end(box)
    yield from _compare(rig, "nested repositories, each written to", 100, run)


def stress_tenfold_hosts(rig: Rig) -> Iterator[str]:
    address = rig.network.host(rig.server)

    def run(count: int) -> Cost:
        names = [f"host{number}.example.test" for number in range(count)]
        rig.network.dns.records.update(dict.fromkeys(names, address))
        box = Sandbox(rig, "--settings", rig.user.settings({"network": {"allowedDomains": names}}))
        assert box.ask("get_each", "host{}.example.test", count) == count
        return _end(box)
    yield from _compare(rig, "hosts, each listed and fetched from", 200, run)


def stress_tenfold_connections(rig: Rig) -> Iterator[str]:
    def run(count: int) -> Cost:
        box = Sandbox(rig, "--allow-host", rig.server)
        assert box.ask("hold", HOST, 80, count) == count == box.ask("use_held", HOST)
        return _end(box)
    yield from _compare(rig, "open connections", 500, run)


def stress_tenfold_requests(rig: Rig) -> Iterator[str]:
    def run(count: int) -> Cost:
        box = Sandbox(rig, "--secret", f"TOKEN={rig.server}")
        assert box.ask("get", HOST, 443, "/private", count) == "ok"
        return _end(box)
    yield from _compare(rig, "requests with a secret", 1000, run)


def stress_tenfold_events(rig: Rig) -> Iterator[str]:
    def run(count: int) -> Cost:
        events = rig.user.outside / f"events{count}"
        box = Sandbox(rig, "--events", events, "--allow-read", rig.user.outside)
        assert box.ask("write_each", f"{rig.user.outside}/{{}}", count) == {"EROFS": count}
        cost = _end(box)
        lines = map(json.loads, events.read_text().splitlines())
        assert len({line["target"] for line in lines if line["kind"] == "write"}) == count
        return cost
    yield from _compare(rig, "refusals recorded", 3000, run)


def stress_tenfold_stage(rig: Rig) -> Iterator[str]:
    """Half of the changes are to files that exist."""
    costs: dict[tuple[str, int], Cost] = {}

    def stage(count: int) -> Cost:
        shutil.rmtree(rig.user.workspace / "tree", ignore_errors=True)
        for number in range(0, count, 2):
            rig.user.write(f"tree/{number}", "old\n")
        box = Sandbox(rig, "--stage")
        assert box.ask("write_each", "tree/{}", count) == {"ok": count}
        cost = _end(box)
        diff, costs["diff", count] = measure(rig, "stage", "diff")
        assert diff.check().stdout.count("\n+x\n") == count
        applied, costs["apply", count] = measure(rig, "stage", "apply")
        applied.check()
        files = (rig.user.workspace / "tree").iterdir()
        assert [file.read_text() for file in files] == ["x"] * count
        return cost
    yield from _compare(rig, "changes staged", 1000, stage)
    yield from _compare(rig, "changes in a diff", 1000, lambda count: costs["diff", count])
    yield from _compare(rig, "changes applied", 1000, lambda count: costs["apply", count])


def stress_tenfold_hidden(rig: Rig) -> Iterator[str]:
    """Each new name in a directory makes init look at what it hides there."""
    def run(count: int) -> Cost:
        for number in range(count):
            rig.user.write(f"{count}/{number}.key")
        box = Sandbox(rig, "--deny-read", f"{count}/*.key")
        assert box.ask("write_each", f"{count}/{{}}.new", count) == {"ok": count}
        assert box.ask("read_each", f"{count}/{{}}.key", count) == {"EACCES": count}
        box.wait_until_idle()
        return _end(box)
    yield from _compare(rig, "hidden files, and as many written beside them", 500, run)


def stress_tenfold_request_rules(rig: Rig) -> Iterator[str]:
    """The command makes 100 requests at both sizes."""
    def run(count: int) -> Cost:
        others = [f"{rig.server}/other/{number}" for number in range(1, count)]
        box = Sandbox(rig, "--settings", rig.user.settings({"network": {
            "allowRead": [*others, f"{HOST}/small"], "denyRead": others}}))
        assert box.ask("get", HOST, 443, "/small", 100) == "ok"
        return _end(box)
    yield from _compare(rig, "each of request allows and denies", 200, run)
