#!/usr/bin/env python3
"""Checks the shape of src/: modules include only what docs/architecture.md lists before them, and
every external function has a user. It reads the objects of the build tree that it is given."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Iterator

# The program keeps this until it exits, but a test has to free it to satisfy the leak checker.
ONLY_FOR_TESTS = {"capture_free"}


def module_order() -> list[str]:
    table = Path("docs/architecture.md").read_text().partition("\n## Modules\n")[2]
    cells = re.findall(r"^\| (`.*?) \|", table.partition("\n## ")[0], re.M)
    return [name for cell in cells for name in re.findall(r"`(\w+)`", cell)]


def upward_includes() -> Iterator[str]:
    order = module_order()
    modules = sorted(path.name for path in Path("src").iterdir() if path.is_dir())
    for name in sorted(set(modules) ^ set(order)):
        yield f"docs/architecture.md and src/ disagree about the module {name}"
    for position, name in enumerate(order):
        for path in sorted(Path("src", name).rglob("*")):
            if path.suffix not in (".c", ".h", ".cpp", ".def"):
                continue
            for used in re.findall(r'^\s*#\s*include "([^"/]+)/', path.read_text(), re.M):
                if used not in order[:position + 1]:
                    yield f"{path}: includes from {used}, which does not come before {name}"


def symbols(build: Path) -> Iterator[tuple[Path, str, str]]:
    """The source file, name and nm(1) type of each external symbol in the objects made from C."""
    sources = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        if entry["file"].endswith(".c"):
            sources[str(Path(entry["directory"], words[words.index("-o") + 1]))] = entry["file"]
    listing = subprocess.check_output(
        ["nm", "--portability", "--print-file-name", "--extern-only", *sources], text=True)
    for line in listing.splitlines():
        object_file, _, rest = line.rpartition(": ")
        name, kind = rest.split()[:2]
        yield Path(sources[object_file]).resolve(), name, kind


def unused_functions(build: Path) -> Iterator[str]:
    top = Path.cwd()
    found = list(symbols(build))
    wanted = {(name, path.is_relative_to(top / "src")) for path, name, kind in found if kind == "U"}
    for path, name, kind in found:
        if kind != "T" or name == "main" or not path.is_relative_to(top / "src"):
            continue
        # Other programs find the functions of these two libraries by name.
        if (name, True) in wanted or path.parent.name in ("preload", "parsers"):
            continue
        used_at_home = len(re.findall(rf"\b{name}\b", path.read_text())) > 1
        if (name, False) not in wanted:
            yield f"{path.relative_to(top)}: no other file uses {name}; make it static or remove it"
        elif not used_at_home and name not in ONLY_FOR_TESTS:
            yield f"{path.relative_to(top)}: only tests use {name}"


def main(build: str) -> int:
    faults = [*upward_includes(), *unused_functions(Path(build))]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
