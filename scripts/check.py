"""`./dev test` and `./dev test-more`: runs the linters and the tests, and counts them."""

import os
import re
import shlex
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable, Sequence
from xml.etree import ElementTree

from lab import paths

CORES = len(os.sched_getaffinity(0))
PYTHON = [sys.executable, "-B", "-m"]
PACKAGE_TESTS = "tests/e2e/test_packages.py"
Outcomes = list[tuple[str, str]]  # a check's name, and "passed", "failed" or "skipped"


def project_files() -> list[Path]:
    """All but build trees, caches and the fuzzers' seeds. It needs no git: a tarball has none."""
    found: list[Path] = []
    for directory, subdirectories, names in os.walk("."):
        subdirectories[:] = [
            name for name in subdirectories
            if name == ".ci" or not re.match(r"\.|build($|-)|seeds$|__pycache__$", name)]
        found += (Path(directory, name) for name in names)
    return sorted(path for path in found if path.is_file())


def is_shell_script(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(rb"#!.*\b(ba)?sh\b|# shellcheck shell=", file.readline(200)))


def lint_commands() -> list[list[str]]:
    files = project_files()

    def named(*suffixes: str) -> list[str]:
        return [str(path) for path in files if path.suffix in suffixes]

    typed = [name for name in named(".py") if not name.startswith("tests/")]
    return [
        ["mypy", *typed],
        ["flake8", *named(".py")],
        ["shellcheck", "--external-sources", *map(str, filter(is_shell_script, files))],
        ["scripts/structure.py", "build"],
        ["scripts/lint-node.sh", str(paths.TOOLS)],
        ["clang-format", "--dry-run", "--Werror", *named(".c", ".h", ".cc", ".cpp")],
        *(["clang-tidy", "-p", "build", "--quiet", name] for name in named(".c")
          if not name.startswith("cmake/")),
    ]


def lint() -> Outcomes:
    """Each linter counts as one check."""
    def passes(command: list[str]) -> bool:
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                env={**os.environ, "PATH": os.defpath}, check=False)
        if result.returncode != 0 or command[0] == "scripts/structure.py":
            print(result.stdout.decode(errors="replace"), end="", flush=True)
        return result.returncode == 0

    commands = lint_commands()
    outcomes = {command[0]: "passed" for command in commands}
    with ThreadPoolExecutor(CORES) as pool:
        for command, passed in zip(commands, pool.map(passes, commands)):
            if not passed:
                outcomes[command[0]] = "failed"
    return list(outcomes.items())


def outcome_of(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    # CI has installed every tool, so one that is missing there is a fault.
    if "BAWN_CI" in os.environ and any(" is missing" in skip.get("message", "")
                                       for skip in case.iter("skipped")):
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def run_suite(name: str, command: list[str], report: Path) -> Outcomes:
    """Runs a test runner that writes JUnit XML. One that fails or runs nothing never passes."""
    report.unlink(missing_ok=True)
    status = subprocess.run(command, check=False).returncode
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else []
    outcomes = [(f"{case.get('classname')}: {case.get('name')}", outcome_of(case))
                for case in cases]
    if not outcomes or (status != 0 and all(outcome != "failed" for _, outcome in outcomes)):
        outcomes.append((f"{name} (status {status})", "failed"))
    return outcomes


def unit() -> Outcomes:
    """Unit tests and fuzz replay, under ASan and UBSan. Each program counts as one check."""
    tree = Path("build-sanitize").resolve()
    report = tree / "unit.xml"
    return run_suite("ctest", [
        *PYTHON, "lab", *(["--root"] if os.getuid() == 0 else []),
        "ctest", "--test-dir", str(tree), f"-j{CORES}", "--timeout", "300", "--output-on-failure",
        "--output-junit", str(report)], report)


def pytest(name: str, arguments: list[str], tree: str = "build",
           variables: Sequence[str] = ()) -> Outcomes:
    report = Path(f"build/{name}.xml").resolve()
    # Much of a test is waiting, so one process more than there are cores keeps them busy.
    return run_suite("pytest", ["env", f"BAWN_BUILD={Path(tree).resolve()}", *variables, *PYTHON,
                                "pytest", "-q", f"-n{min(CORES + 1, 8)}", "--durations=5",
                                f"--junitxml={report}", *arguments], report)


def listed_tests(name: str) -> list[str]:
    return shlex.split(Path(f"tests/{name}.txt").read_text(), comments=True)


def e2e() -> Outcomes:
    return pytest("e2e", ["tests/e2e", *(
        f"--ignore={path}" for path in [PACKAGE_TESTS, *listed_tests("engines")])])


def packages() -> Outcomes:
    """The tarball, the npm package and the wheel, made afresh."""
    if subprocess.run(["./dev", "package", "static"], check=False).returncode != 0:
        return [("./dev package static", "failed")]
    return pytest("packages", [PACKAGE_TESTS])


def engines() -> Outcomes:
    """The end-to-end tests that need Docker, podman, gVisor or QEMU."""
    return pytest("engines", listed_tests("engines"))


def landlock() -> Outcomes:
    """The tests of real tools, git and secrets, on a machine without namespaces."""
    outcomes = pytest("landlock", listed_tests("landlock"), variables=["BAWN_WITHOUT=namespaces"])
    return [(f"landlock: {name}", outcome) for name, outcome in outcomes]


def sanitized() -> Outcomes:
    """The end-to-end tests of the guard and the gateway, under ASan and UBSan."""
    outcomes = pytest("sanitized", listed_tests("sanitized"), "build-sanitize")
    return [(f"sanitized: {name}", outcome) for name, outcome in outcomes]


def old_kernel() -> Outcomes:
    """The end-to-end tests that depend most on the kernel, on Debian's."""
    tests = listed_tests("old-kernel")
    command = [*PYTHON, "lab.old_kernel"]
    if subprocess.run([*command, "--available"], check=False).returncode != 0:
        return [("old kernel", "skipped")]
    outcomes = run_suite("pytest", [*command, "-q", *tests], Path("build/old-kernel.xml"))
    return [(f"old kernel: {name}", outcome) for name, outcome in outcomes]


PARTS: dict[str, Callable[[], Outcomes]] = {
    "lint": lint, "unit": unit, "e2e": e2e, "packages": packages, "landlock": landlock,
    "sanitized": sanitized, "engines": engines, "old-kernel": old_kernel}


def main(chosen: list[str]) -> int:
    if not set(chosen) <= set(PARTS):
        sys.exit(f"usage: ./dev test [{'|'.join(PARTS)}...]")
    outcomes: Outcomes = []
    for name in chosen:
        print(f"== {name}", flush=True)
        start = time.monotonic()
        outcomes += PARTS[name]()
        print(f"== {name} took {time.monotonic() - start:.0f} s", flush=True)
    for name, outcome in outcomes:
        if outcome == "failed":
            print(f"FAILED {name}")
    totals = Counter(outcome for _, outcome in outcomes)
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    return 1 if totals["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
