"""Runs the chosen cases in the lab, each with a home and servers of its own, and counts them."""

import contextlib
import sys
import time
import traceback
from pathlib import Path
from typing import Callable, Generator

from bench import harness
from bench.rig import Rig
from lab import linux

from . import cases

Case = Callable[[Rig], Generator[str, None, None]]


def passes(case: Case, rig: Rig) -> bool:
    try:
        with contextlib.closing(case(rig)) as lines:
            for line in lines:
                print(f"  {line}", flush=True)
    except Exception as error:
        place = [frame for frame in traceback.extract_tb(error.__traceback__)
                 if Path(frame.filename).parent.name == "cases"][-1]
        print(f"  {Path(place.filename).name}:{place.lineno}: {place.line}\n"
              f"  {type(error).__name__}: {error}")
        return False
    return True


def main() -> int:
    chosen, quick = harness.choose("stress", harness.find(cases, "stress_"))
    authority = harness.enter_lab("stress")
    failed = []
    began = time.monotonic()
    for name, case in chosen.items():
        print(name, flush=True)
        start = time.monotonic()
        # The lab shares /dev/shm with the machine, whose files must not be counted as left.
        with linux.hidden(Path("/dev/shm")), harness.new_rig(authority, quick) as rig:
            passed = passes(case, rig)
        print(f"  {'passed' if passed else 'FAILED'} in {time.monotonic() - start:.1f} s")
        failed += [] if passed else [name]
    print(f"That took {time.monotonic() - began:.0f} s.")
    if quick:
        print("These were token sizes: the figures mean nothing, and no time was judged.")
    for name in failed:
        print(f"FAILED {name}")
    print(f"{len(chosen) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
