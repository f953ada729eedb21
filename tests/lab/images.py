"""A base image for dev containers, from the machine's own files, since no registry is in reach."""

import io
import re
import subprocess
import tarfile
from pathlib import Path

from . import machine, paths, tools

_PROGRAMS = ("nft", "curl", "sh", "useradd", "userdel", "id", "install", "getent")
_FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n",
    "etc/group": "root:x:0:\nnode:x:1000:\n",
    "etc/login.defs": "USERGROUPS_ENAB yes\n",
    "etc/profile": "",
    "etc/os-release": "ID=debian\n",
    # The two package managers need a network. They only record what they were asked.
    "usr/bin/apt-get": '#!/bin/sh\necho "apt-get $*" >>/installed\n',
    # This Claude Code runs its last argument.
    "usr/bin/npm": """#!/bin/sh
        echo "npm $*" >>/installed
        [ "$3" = --prefix ] && prefix=$4 || prefix=/usr/local
        mkdir -p "$prefix/bin"
        printf '#!/bin/sh\\nfor last; do :; done; eval "$last"\\n' >"$prefix/bin/claude"
        chmod 755 "$prefix/bin/claude"
    """,
}


def _output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout


def devcontainer_base() -> bytes:
    """A tar archive: busybox, the programs that the export relies on, and bawn's libraries."""
    busybox = tools.system("busybox")
    files = {f"usr/bin/{name}": tools.system(name) for name in _PROGRAMS}
    linked = _output("ldd", *files.values(), paths.BAWN, paths.BUILD / "libexec/bawn/bawn-gateway")
    files.update({path[1:]: Path(path) for path in re.findall(r"(/\S+) \(0x", linked)})
    files.update({"bin/busybox": busybox, str(machine.CA_BUNDLE)[1:]: machine.CA_BUNDLE})
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        def add(name: str, mode: int, kind: bytes, content: bytes = b"", target: str = "") -> None:
            entry = tarfile.TarInfo(name)
            entry.mode, entry.type, entry.size, entry.linkname = mode, kind, len(content), target
            tar.addfile(entry, io.BytesIO(content))

        directories = {str(parent) for name in (*files, *_FILES) for parent in Path(name).parents}
        for name in sorted(directories | {"home", "root", "run", "tmp", "var"}):
            add(name, 0o1777 if name == "tmp" else 0o755, tarfile.DIRTYPE)
        for name, path in files.items():
            tar.add(path, name)
        for name, text in _FILES.items():
            add(name, 0o755 if "/bin/" in name else 0o644, tarfile.REGTYPE, text.encode())
        for name in set(_output(busybox, "--list").split()) - {"busybox", *_PROGRAMS}:
            add(f"bin/{name}", 0o777, tarfile.SYMTYPE, target="busybox")
        for name in ("sh", "bash"):
            add(f"bin/{name}", 0o777, tarfile.SYMTYPE, target="/usr/bin/sh")
    return archive.getvalue()
