"""Finding the programs that tests drive."""

import os
import shutil
from pathlib import Path

from . import paths


class Missing(Exception):
    """A program is not installed. The text says how to get it."""


def _existing(path: Path, package: str) -> Path:
    if not path.exists():
        raise Missing(f"{package} is missing: run ./dev deps, which needs micromamba for it")
    return path


def system(name: str) -> Path:
    found = shutil.which(name, path=paths.SYSTEM_PATH)
    if not found:
        raise Missing(f"{name} is missing: run ./dev deps")
    return Path(found)


def conda(package: str, program: str | None = None) -> Path:
    """A program of a `conda PACKAGE` line in tests/deps."""
    return _existing(paths.TOOLS / "conda" / package / "bin" / (program or package), package)


def unpacked(package: str, pattern: str) -> Path:
    """A file of an `unpack PACKAGE` line in tests/deps."""
    for path in (paths.TOOLS / "unpacked" / package).glob(pattern):
        return path
    raise Missing(f"{package} is missing: run ./dev deps, on Debian")


def kernel() -> Path:
    """Debian's kernel for virtual machines, or $BAWN_KERNEL. Its modules are in ../lib/modules."""
    if "BAWN_KERNEL" in os.environ:
        return Path(os.environ["BAWN_KERNEL"])
    return unpacked("linux-image-cloud-amd64", "boot/vmlinuz-*")


def npm(package: str) -> Path:
    """The directory of an `npm PACKAGE@VERSION` line in tests/deps."""
    return _existing(paths.TOOLS / "npm/node_modules" / package, package)


def npm_program(name: str) -> Path:
    """A program of such a package. It may need `conda("nodejs", "node")` first on PATH."""
    return _existing(paths.TOOLS / "npm/node_modules/.bin" / name, name)
