"""Finds the benchmarks, runs the chosen ones in the lab, and judges their figures."""

import argparse
import contextlib
import importlib
import os
import pkgutil
import re
import resource
import sys
import time
from pathlib import Path
from typing import Callable, Iterator

from lab import linux, machine, namespace, tools
from lab.network import Network
from lab.user import User

from . import groups
from .figure import Figure
from .rig import Rig

Benchmark = Callable[[Rig], Iterator[Figure]]


def find_benchmarks() -> dict[str, Benchmark]:
    found = {}
    for group in pkgutil.iter_modules(groups.__path__):
        module = importlib.import_module(f"{groups.__name__}.{group.name}")
        for name, function in vars(module).items():
            if name.startswith("bench_"):
                found[name.removeprefix("bench_").replace("_", "-")] = function
    # The start-up figures come first, while the repository has no more files than it should.
    return dict(sorted(found.items(), key=lambda item: not item[0].startswith("start")))


def describe_machine() -> str:
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (f"{len(os.sched_getaffinity(0))} cores of {(models or [os.uname().machine])[0]}, "
            f"Linux {os.uname().release}, load {os.getloadavg()[0]:.1f}")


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
    benchmarks = find_benchmarks()
    parser = argparse.ArgumentParser(prog="./dev bench")
    parser.add_argument("--quick", action="store_true", help="only check that each one works")
    parser.add_argument("--list", action="store_true", help="print the names")
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default, all of them")
    options = parser.parse_args()
    if options.list:
        print("\n".join(benchmarks))
        return 0
    if not set(options.names) <= set(benchmarks):
        parser.error(f"the names are: {', '.join(benchmarks)}")
    if not namespace.entered():
        namespace.restart_inside(["-m", "bench", *sys.argv[1:]])

    print(describe_machine())
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 16384), most_files))
    network = Network(machine.build())
    with linux.creating_files_as(machine.USER.uid, machine.USER.gid):
        with contextlib.closing(User(machine.USER)) as user:
            chosen = {name: benchmarks[name] for name in options.names} or benchmarks
            return run_all(Rig(user, network, options.quick), chosen)


if __name__ == "__main__":
    sys.exit(main())
