"""An image with the layout of the Containerfile's, from this machine's files and the tarball's."""

import hashlib
import io
import json
import platform
import re
import subprocess
import tarfile
from pathlib import Path

from lab import machine, paths, tools

PROGRAMS = ("bash", "cat", "cp", "curl", "env", "mkdir", "rm", "sh", "sleep", "timeout")


def _files() -> dict[str, Path]:
    files = {f"bin/{name}": tools.system(name) for name in PROGRAMS}
    linked = subprocess.run(["ldd", *files.values()], capture_output=True, text=True).stdout
    prefix = paths.SOURCE / f"build-static-{platform.machine()}/prefix"
    for path in [prefix / "bin/bawn", *prefix.glob("*/bawn/**/*")]:
        if path.is_file():
            files[f"usr/{path.relative_to(prefix)}"] = path
    libraries = re.findall(r"(/\S+) \(0x", linked)
    roots = [machine.CA_BUNDLE, *(path for path in machine.CA_BUNDLE.parent.glob("*.0")
                                  if not path.is_symlink())]
    files.update({str(path)[1:]: Path(path) for path in libraries + roots})
    # OpenSSL's own name for the directory of roots.
    files.update({f"usr/lib/ssl/certs/{path.name}": path for path in roots})
    return files


def _archive(members: dict[str, bytes]) -> bytes:
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(data), 0o755
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def build(name: str) -> bytes:
    """An archive for `ctr images import`. The entry point makes it a pod's pause image too."""
    layer = _archive({name: path.read_bytes() for name, path in _files().items()})
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()], "os": "linux",
        "config": {"Entrypoint": ["/bin/sleep", "3600"], "Env": ["PATH=/usr/bin:/bin"]},
        "rootfs": {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(layer).hexdigest()]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    return _archive({"layer.tar": layer, "config.json": json.dumps(config).encode(),
                     "manifest.json": json.dumps(manifest).encode()})
