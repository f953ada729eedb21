"""`./dev fuzz`: runs the fuzzers of build-fuzz/ in the lab, one on each core."""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import machine, namespace, paths


def fuzzers() -> dict[str, Path]:
    """Each fuzzer's name, and its seeds."""
    found = {}
    for source in sorted(paths.REAL_SOURCE.glob("tests/fuzz/*/*/fuzz_*.c")):
        name = source.stem.removeprefix("fuzz_")
        found[f"{source.parent.name}_{name}"] = source.parent / "seeds" / name
    return found


def dictionary(module: str) -> str:
    """The short strings in the module's source, which libFuzzer cannot see through a hash table."""
    sources = list(paths.REAL_SOURCE.glob(f"src/*/{module}/**/*.c"))
    if module == "settings":
        sources.append(paths.REAL_SOURCE / "src/lib/policy/keys.def")
    words = {word for path in sources
             for word in re.findall(r'(?<!#include )"([\w.:/=-]{2,40})"', path.read_text())}
    words |= {part for word in words for part in word.split(".") if part}
    return "".join(f'"{word}"\n' for word in sorted(words))


def dictionary_options(module: str, directory: Path) -> list[str]:
    """Writes the module's dictionary there. libFuzzer refuses to start with an empty one."""
    words = dictionary(module)
    (directory / "words").write_text(words)
    return [f"-dict={directory}/words"] if words else []


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run_for(fuzzer: "subprocess.Popen[bytes]", seconds: int) -> int:
    """libFuzzer's own limit goes by the clock, so a busy machine would shorten the run."""
    while fuzzer.poll() is None and processor_seconds(fuzzer.pid) < seconds:
        time.sleep(0.5)
    fuzzer.send_signal(signal.SIGUSR1)  # finish this input, print the totals and exit
    return fuzzer.wait()


def totals(log: str) -> str:
    inputs = re.findall(r"number_of_executed_units: (\d+)", log)
    edges = re.findall(r" cov: (\d+)", log)
    return f"{int(inputs[-1]):,} inputs, {int(edges[-1]):,} edges"


def fuzz(name: str, seeds: Path, seconds: int) -> bool:
    directory = paths.REAL_BUILD / "findings" / name
    corpus, log = directory / "corpus", directory / "log"
    corpus.mkdir(parents=True, exist_ok=True)
    words = dictionary_options(seeds.parent.parent.name, directory)
    with log.open("w") as output:
        status = run_for(subprocess.Popen(
            [paths.REAL_BUILD / f"tests/fuzz/fuzz_{name}", "-timeout=60", "-print_final_stats=1",
             *words, f"-artifact_prefix={directory}/", corpus, seeds],
            stdout=output, stderr=output, cwd=directory), seconds)
    text = log.read_text(errors="replace")
    if status == 0:
        print(f"{name}: {seconds} s, {totals(text)}", flush=True)
    else:
        print(f"{text[-6000:]}\n{name}: FAILED; the log and the input are in {directory}",
              flush=True)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz")
    parser.add_argument("--seconds", type=int, default=60,
                        help="of processor time for each fuzzer (default 60)")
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
