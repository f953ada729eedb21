"""The vm boundary beside bare QEMU: the same kernel, machine and file server, and busybox."""

import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Iterator

from lab import machine, namespace, paths, qemu, tools

from ..figure import Figure, Target
from ..rig import Command, Rig
from .files import MAKEFILE

MOST_SECONDS = 600


class Contest:
    def __init__(self, rig: Rig) -> None:
        if not machine.STARTED_BY_ROOT:
            raise tools.Missing("bare QEMU's file server needs root")
        self.rig = rig
        self.bawn = rig.bawn("--boundary", "vm", "--kernel", tools.kernel())
        self.directory = Path(tempfile.mkdtemp(dir=namespace.scratch()))
        (self.directory / "root").mkdir()
        qemu.make_initramfs(self.directory / "initramfs")
        # This also fills bawn's cache.
        self.emulated = "QEMU TCG" in rig.run([*self.bawn, "cat", "/proc/cpuinfo"]).stdout

    def _bare(self, command: Command) -> float:
        busybox = tools.unpacked("busybox-static", "**/bin/busybox")
        script = self.rig.user.write(self.rig.user.outside / "init", f"""#!{busybox} sh
            {busybox} mount -t tmpfs tmp /tmp
            PATH={paths.SYSTEM_PATH} {shlex.join(map(str, command))} && echo succeeded
            {busybox} reboot -f""", mode=0o755)
        processor = "tcg -cpu max,la57=off" if self.emulated else "kvm -cpu host"
        root = self.directory / "root"
        subprocess.run(["mount", "--rbind", "/", root], check=True)
        try:
            start = time.perf_counter()
            with qemu.file_server(root) as files:
                words = qemu.command(self.directory / "initramfs", files,
                                     f"lsm=landlock,yama -- {script}", 4096, processor=processor)
                console = subprocess.run(words, pass_fds=[files], stdin=subprocess.DEVNULL,
                                         stdout=subprocess.PIPE, timeout=MOST_SECONDS).stdout
                spent = time.perf_counter() - start
        finally:
            subprocess.run(["umount", "--lazy", root], check=True)
        if b"succeeded" not in console:
            raise AssertionError(f"{command} failed in bare QEMU: {console!r}")
        return spent

    def _sandboxed(self, command: Command) -> float:
        start = time.perf_counter()
        self.rig.user.host(*self.bawn, *command, timeout=MOST_SECONDS).check()
        return time.perf_counter() - start

    def figure(self, title: str, command: Command, rounds: int, at_most: float | None) -> Figure:
        values = self.rig.compare({"bawn": self._sandboxed, "qemu": self._bare},
                                  lambda run: run(command), rounds)
        return Figure(f"{title} ({'emulated' if self.emulated else 'KVM'})", "s", values,
                      [Target("qemu", at_most=at_most)])


def bench_vm_start(rig: Rig) -> Iterator[Figure]:
    yield Contest(rig).figure("Start-up of the vm boundary", ["/bin/true"], 7, 1.15)


def bench_vm_build(rig: Rig) -> Iterator[Figure]:
    directory = shutil.copytree(paths.SOURCE / "src", rig.user.workspace / "vm-src")
    rig.user.write(directory / "Makefile",
                   MAKEFILE.format(sources="lib/base/buf.c" if rig.quick else "lib/base/*.c"))
    make: Command = ["make", "--always-make", "--silent", "-j2", "-C", directory]
    rig.run(make)
    yield Contest(rig).figure("C build in the vm boundary", make, 3, None)
