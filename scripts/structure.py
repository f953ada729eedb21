#!/usr/bin/env python3
"""Checks the shape of src/: a folder includes only what it may, and every external function has a
user. It also prints the lines that each program links. It reads the build tree that it is given."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Iterator

# The program keeps this until it exits, but a test has to free it to satisfy the leak checker.
ONLY_FOR_TESTS = {"capture_free"}
MAY_INCLUDE: dict[str, set[str]] = {
    "lib": set(), "inside": {"lib"}, "gateway": {"lib"}, "host": {"lib"},
    "tools": {"lib", "inside", "host"}, "cli": {"lib", "host", "tools"}, "static": {"lib"}}
# The folders that must be absent from a program, whatever calls what.
NOT_LINKED: dict[str, tuple[str, ...]] = {
    "bawn": ("tools/", "inside/", "gateway/"),
    "bawn-guard": ("lib/mount/", "inside/init/", "lib/protocol/advice", "lib/policy/phrase",
                   "lib/confine/readiness"),
    "bawn-init": ("lib/checks/", "inside/guard/", "inside/resolver/")}


def wrong_includes() -> Iterator[str]:
    for path in sorted(Path("src").rglob("*")):
        if path.suffix not in (".c", ".h", ".cpp", ".def"):
            continue
        own = path.parts[1]
        for used in re.findall(r'^\s*#\s*include "([^"/]+)/', path.read_text(), re.M):
            if used != own and used not in MAY_INCLUDE[own]:
                yield f"{path}: {own} may not include from {used}"


def objects(build: Path) -> dict[str, Path]:
    """The source of each object that is made from C."""
    found = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        if entry["file"].endswith(".c"):
            made = Path(entry["directory"], words[words.index("-o") + 1])
            found[str(made)] = Path(entry["file"]).resolve()
    return found


def linked_sources(program: Path) -> set[str]:
    """The files below src/ of which the program has code, by its debugging information."""
    table = subprocess.check_output(["nm", "--defined-only", "--line-numbers", program], text=True,
                                    stderr=subprocess.DEVNULL)
    return {name for name in re.findall(r" [Tt] \S+\t\S*?src/(\S+\.c):", table)
            if Path("src", name).exists()}


def check_programs(build: Path) -> Iterator[str]:
    for program in sorted([build / "bin/bawn", *build.glob("libexec/bawn/bawn-*")]):
        sources = set() if program.suffix else linked_sources(program)
        if sources:
            lines = sum(Path("src", name).read_text().count("\n") for name in sources)
            print(f"{program.name:13} {lines:7,} lines in {len(sources)} files")
        for name in sorted(sources):
            if name.startswith(NOT_LINKED.get(program.name, ())):
                yield f"{program.name} links src/{name}"


def symbols(build: Path) -> Iterator[tuple[Path, str, str]]:
    """The source file, name and nm(1) type of each external symbol in the objects made from C."""
    sources = objects(build)
    listing = subprocess.check_output(
        ["nm", "--portability", "--print-file-name", "--extern-only", *sources], text=True)
    for line in listing.splitlines():
        object_file, _, rest = line.rpartition(": ")
        name, kind = rest.split()[:2]
        yield sources[object_file], name, kind


def unused_functions(build: Path) -> Iterator[str]:
    top = Path.cwd()
    found = list(symbols(build))
    wanted = {(name, path.is_relative_to(top / "src")) for path, name, kind in found if kind == "U"}
    for path, name, kind in found:
        if kind != "T" or name == "main" or not path.is_relative_to(top / "src"):
            continue
        # Other programs find the functions of these by name.
        if (name, True) in wanted or path.parent.name in ("preload", "parsers", "static"):
            continue
        used_at_home = len(re.findall(rf"\b{name}\b", path.read_text())) > 1
        if (name, False) not in wanted:
            yield f"{path.relative_to(top)}: no other file uses {name}; make it static or remove it"
        elif not used_at_home and name not in ONLY_FOR_TESTS:
            yield f"{path.relative_to(top)}: only tests use {name}"


def main(build: str) -> int:
    faults = [*wrong_includes(), *check_programs(Path(build)),
              *unused_functions(Path(build))]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
