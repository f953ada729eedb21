"""What `./dev bench` and `./dev stress` share: finding workloads, choosing some, and the lab."""

import argparse
import contextlib
import importlib
import os
import pkgutil
import re
import resource
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Iterator

from lab import linux, machine, namespace
from lab.authority import Authority
from lab.network import Network
from lab.user import User

from .rig import Rig


def find(package: ModuleType, prefix: str) -> dict[str, Any]:
    """The functions of the package's files whose names start with `prefix`, by the rest."""
    found = {}
    for file in pkgutil.iter_modules(package.__path__):
        module = importlib.import_module(f"{package.__name__}.{file.name}")
        for name, function in vars(module).items():
            if name.startswith(prefix):
                found[name.removeprefix(prefix).replace("_", "-")] = function
    return found


def choose(program: str, workloads: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    """The workloads that the command line names, and whether it says --quick."""
    parser = argparse.ArgumentParser(prog=f"./dev {program}")
    parser.add_argument("--quick", action="store_true", help="only check that each one works")
    parser.add_argument("--list", action="store_true", help="print the names")
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default, all of them")
    options = parser.parse_args()
    if options.list:
        print("\n".join(workloads))
        sys.exit(0)
    if not set(options.names) <= set(workloads):
        parser.error(f"the names are: {', '.join(workloads)}")
    return {name: workloads[name] for name in options.names} or workloads, options.quick


def _describe_machine() -> str:
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (f"{len(os.sched_getaffinity(0))} cores of {(models or [os.uname().machine])[0]}, "
            f"Linux {os.uname().release}, load {os.getloadavg()[0]:.1f}")


def enter_lab(program: str) -> Authority:
    """Starts the program again inside the lab, and returns only there."""
    if not namespace.entered():
        namespace.restart_inside(["-m", program, *sys.argv[1:]])
    print(_describe_machine())
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 16384), most_files))
    return machine.build()


@contextlib.contextmanager
def new_rig(authority: Authority, quick: bool) -> Iterator[Rig]:
    """It has a new home and workspace, and no server yet."""
    with contextlib.closing(Network(authority)) as network:
        with linux.creating_files_as(machine.USER.uid, machine.USER.gid):
            with contextlib.closing(User(machine.USER)) as user:
                yield Rig(user, network, quick)
