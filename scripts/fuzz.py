"""`./dev fuzz`: runs the fuzzers of build-fuzz/ in the lab, one on each core."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import machine, namespace, paths


def fuzzers() -> dict[str, Path]:
    """Each fuzzer's name, and its seeds."""
    found = {}
    for source in sorted(paths.REAL_SOURCE.glob("tests/fuzz/*/fuzz_*.c")):
        name = source.stem.removeprefix("fuzz_")
        found[f"{source.parent.name}_{name}"] = source.parent / "seeds" / name
    return found


def fuzz(name: str, seeds: Path, seconds: int) -> bool:
    directory = paths.REAL_BUILD / "findings" / name
    corpus, log = directory / "corpus", directory / "log"
    corpus.mkdir(parents=True, exist_ok=True)
    with log.open("w") as output:
        status = subprocess.run(
            [paths.REAL_BUILD / f"tests/fuzz/fuzz_{name}", f"-max_total_time={seconds}",
             "-timeout=20", f"-artifact_prefix={directory}/", corpus, seeds],
            stdout=output, stderr=output, cwd=directory, check=False).returncode
    text = log.read_text(errors="replace")
    if status == 0:
        print(f"{name}: {''.join(re.findall('^Done (.*)', text, re.MULTILINE))}", flush=True)
    else:
        print(f"{text[-6000:]}\n{name}: FAILED; the log and the input are in {directory}",
              flush=True)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz")
    parser.add_argument("--seconds", type=int, default=60, help="for each fuzzer (default 60)")
    parser.add_argument("names", nargs="*", metavar="NAME", help="part of a fuzzer's name")
    options = parser.parse_args()
    chosen = {name: seeds for name, seeds in fuzzers().items()
              if any(part in name for part in options.names or [""])}
    if not chosen or options.seconds < 1:
        parser.error(f"give a positive time and some of: {', '.join(fuzzers())}")
    if not namespace.entered():
        namespace.restart_inside(["-m", "scripts.fuzz", *sys.argv[1:]])
    machine.build()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda name: fuzz(name, chosen[name], options.seconds), chosen))
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
