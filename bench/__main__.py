"""Finds the benchmarks, runs the chosen ones in the lab, and judges their figures."""

import sys
import time
from typing import Callable, Iterator

from lab import tools

from . import groups, harness
from .figure import Figure
from .rig import Rig

Benchmark = Callable[[Rig], Iterator[Figure]]


def run_all(rig: Rig, benchmarks: dict[str, Benchmark]) -> int:
    verdicts: list[bool | None] = []
    failures = 0
    start = time.monotonic()
    for name, benchmark in benchmarks.items():
        print(name, flush=True)
        try:
            for figure in benchmark(rig):
                print(figure, flush=True)
                verdicts += (figure.judge(target)[1] for target in figure.targets)
        except (AssertionError, OSError, tools.Missing) as error:
            print(f"  FAILED: {error}", flush=True)
            failures += 1
    print(f"{verdicts.count(True)} targets met, {verdicts.count(False)} missed, "
          f"{failures} benchmarks failed, in {time.monotonic() - start:.0f} s")
    if rig.quick:
        print("These were token workloads: the figures mean nothing.")
    return 1 if failures or (False in verdicts and not rig.quick) else 0


def main() -> int:
    found = harness.find(groups, "bench_")
    # What starts a sandbox comes before what fills the repository with more files than it should.
    ordered = dict(sorted(found.items(), key=lambda item: (
        not item[0].startswith("start"), item[1].__module__.endswith(".jobs"),
        item[0].endswith("build"))))
    chosen, quick = harness.choose("bench", ordered)
    with harness.new_rig(harness.enter_lab("bench"), quick) as rig:
        return run_all(rig, chosen)


if __name__ == "__main__":
    sys.exit(main())
