"""QEMU with Debian's kernel and nothing of bawn's: for the old-kernel tests, and as the benchmark's
bare engine. The guest has no network device."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator, Sequence

from . import tools

_MODULES = ("virtio_mmio", "virtiofs")
_QUICK_TO_EMULATE = "tcg -cpu qemu64,+rdrand,+ssse3,+sse4.1,+sse4.2,+popcnt"
_INIT = """#!/busybox sh
for module in /modules/*; do /busybox insmod "$module"; done
/busybox mount -t devtmpfs dev /dev
/busybox mount -t {root} /new && exec /busybox switch_root /new "$@"
"""


def make_initramfs(path: Path, kernel: Path | None = None, busybox: Path | None = None,
                   modules: Sequence[str] = _MODULES, root: str = "virtiofs root") -> None:
    """It mounts the root, the shared directory by default, and runs the kernel's arguments after
    `--`."""
    kernel = kernel or tools.kernel()
    listed = subprocess.run(
        [tools.system("modprobe"), "--dirname", kernel.parents[1], "--show-depends", "--all",
         "--set-version", kernel.name.removeprefix("vmlinuz-"), *modules],
        check=True, stdout=subprocess.PIPE, text=True).stdout
    with tempfile.TemporaryDirectory() as name:
        tree = Path(name)
        for directory in ("modules", "new", "dev"):
            (tree / directory).mkdir()
        for number, module in enumerate(dict.fromkeys(re.findall(r"insmod (\S+)", listed))):
            shutil.copy(module, tree / f"modules/{number:02}")
        shutil.copy(busybox or tools.unpacked("busybox-static", "**/bin/busybox"), tree)
        (tree / "init").write_text(_INIT.format(root=root))
        (tree / "init").chmod(0o755)
        with path.open("wb") as archive:
            subprocess.run([tools.system("cpio"), "--quiet", "-o", "-H", "newc", "-R", "0:0"],
                           input="\n".join(sorted(map(str, (
                               file.relative_to(tree) for file in tree.rglob("*"))))).encode(),
                           cwd=tree, stdout=archive, check=True)


@contextlib.contextmanager
def file_server(directory: Path) -> Iterator[int]:
    """Serves one guest, which takes the descriptor. The caller must be root."""
    program = shutil.which("virtiofsd", path="/usr/libexec:/usr/lib/qemu")
    if not program:
        raise tools.Missing("virtiofsd is missing: install the package of that name")
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as client:
        listener.bind("")
        listener.listen()
        client.connect(listener.getsockname())
        with subprocess.Popen(
                [program, f"--fd={listener.fileno()}", "-o", f"source={directory}",
                 "-o", "cache=always", "-o", "log_level=err"],
                pass_fds=[listener.fileno()], stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL) as server:
            try:
                yield client.fileno()
            finally:
                client.close()
                server.terminate()


def command(initramfs: Path, files: int, boot: str, megabytes: int,
            more: Sequence[str] = (), processor: str = _QUICK_TO_EMULATE,
            cores: int = 8) -> list[str]:
    """A machine with its console on standard output. `boot` ends in "-- PROGRAM"."""
    speed = re.search(r"cpu MHz\s*: ([\d.]+)", Path("/proc/cpuinfo").read_text())
    clock = f"tsc=reliable tsc_early_khz={float(speed[1]) * 1000:.0f}" if speed else ""
    return [
        str(tools.system("qemu-system-x86_64")), "-M", "microvm,memory-backend=ram",
        "-accel", *processor.split(),
        "-smp", str(min(len(os.sched_getaffinity(0)), cores)),
        "-m", str(megabytes), "-object", f"memory-backend-memfd,id=ram,size={megabytes}M,share=on",
        "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-serial", "stdio",
        "-global", "virtio-mmio.force-legacy=false",
        "-chardev", f"socket,id=files,fd={files}",
        "-device", "vhost-user-fs-device,chardev=files,tag=root", *more,
        "-kernel", str(tools.kernel()), "-initrd", str(initramfs),
        "-append", "console=ttyS0 edd=off loglevel=3 panic=-1 reboot=t pci=off cryptomgr.notests "
                   f"{clock} {boot}"]
