"""`./dev old-kernel [PYTEST-ARG...]`: end-to-end tests on Debian's kernel, in emulated machines.

A guest sees the system's programs, the checkout and the tool cache, all read-only, and has an
ext4 disk and cgroup version 2. The report is left in the build tree as old-kernel.xml.
"""

import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from . import linux, namespace, paths, qemu, tools
from .scale import SCALE

REPORT = paths.REAL_BUILD / "old-kernel.xml"
# The other boundaries bring a kernel or an engine of their own, and no kernel changes the rest.
EVERYTHING = ["tests/e2e", *(f"--ignore-glob=*/test_{name}.py" for name in (
    "vm*", "conformance*", "container*", "gvisor*", "install", "completion", "packages"))]
PYTEST = ["-X", "pycache_prefix=/compiled", "-m", "pytest", "-p", "lab.share"]
MOST_SECONDS = 4 * 3600
# A machine with one processor is the cheapest to emulate, so there is one for each core.
GUESTS = int(os.environ.get("BAWN_GUESTS") or min(len(os.sched_getaffinity(0)), 8))
CORES = max(len(os.sched_getaffinity(0)) // GUESTS, 1)
# QEMU translates a program again at each address that it is loaded at, and a retpoline costs it
# two look-ups. No test depends on these settings.
BOOT = "norandmaps mitigations=off init_on_alloc=0 audit=0"

INIT = """#!/bin/sh -e
export PATH={path} BAWN_BUILD=/opt/build BAWN_TOOLS=/opt/tools BAWN_SLOWDOWN=10 TERM=dumb
export BAWN_CLAIMS=/out/claims BAWN_TEST_SCALE={scale}
mount -t proc proc /proc
echo /modprobe >/proc/sys/kernel/modprobe
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts /dev/shm /dev/mqueue
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin; ln -s fd/1 /dev/stdout; ln -s fd/2 /dev/stderr
mount -t devpts -o ptmxmode=666 pts /dev/pts
for directory in /dev/shm /tmp /run; do mount -t tmpfs scratch $directory; done
mount -t cgroup2 cgroup /sys/fs/cgroup
echo +cpu +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
/modprobe --all virtio_blk loop
mount -t ext4 /dev/vda /var/tmp
chmod 1777 /var/tmp
echo "Linux $(uname -r)"
cd /opt/source
status=0
PYTHONPATH=tests {python} -c 'import sys, lab.namespace as n; n.restart_inside(sys.argv[1:])' \\
    {pytest} --timeout=1800 --junitxml=/out/$1.xml </dev/null || status=$?
echo $status >/out/$1.status
echo 1 >/proc/sys/kernel/printk
echo b >/proc/sysrq-trigger
"""


def _show(source: Path, target: Path) -> None:
    target.mkdir(parents=True)
    subprocess.run(["mount", "--bind", "-o", "ro", source, target], check=True)


def _make_root(root: Path, arguments: list[str]) -> None:
    for name in ("proc", "sys", "dev", "tmp", "run", "var/tmp", "var/lib", "srv", "out/claims",
                 "root", "mnt", "compiled"):
        (root / name).mkdir(parents=True)
    (root / "var/run").symlink_to("/run")
    for name in ("usr", "etc", "bin", "sbin", "lib", "lib64"):
        if Path("/", name).is_symlink():
            (root / name).symlink_to(Path("/", name).readlink())
        else:
            _show(Path("/", name), root / name)
    for name, source in (("source", paths.REAL_SOURCE), ("build", paths.REAL_BUILD),
                         ("tools", paths.TOOLS)):
        _show(source, root / "opt" / name)
    modules = "/opt/tools" / tools.kernel().parents[1].relative_to(paths.TOOLS)
    scripts = {"init": INIT.format(path=paths.SYSTEM_PATH, python=sys.executable, scale=SCALE,
                                   pytest=shlex.join(PYTEST + arguments)),
               "modprobe": f'#!/bin/sh\nexec /sbin/modprobe --dirname {modules} "$@"\n'}
    for name, text in scripts.items():
        (root / name).write_text(text)
        (root / name).chmod(0o755)


def _compile(root: Path, arguments: list[str]) -> None:
    """Collecting the tests out here spares the guest the compiling, which is slow there."""
    subprocess.run(["mount", "--bind", "/dev", root / "dev"], check=True)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    env["PYTHONPATH"] = "tests"
    subprocess.run(["unshare", "--root", root, "--wd", "/opt/source", sys.executable, *PYTEST,
                    *arguments, "--collect-only"], env=env, stdout=subprocess.DEVNULL, check=False)
    subprocess.run(["umount", root / "dev"], check=True)


def _run_guest(root: Path, initramfs: Path, number: int) -> int:
    """Returns pytest's status."""
    disk = namespace.scratch() / f"disk{number}"
    subprocess.run(["mkfs.ext4", "-q", "-O", "^has_journal", disk, "8G"], check=True,
                   stdout=subprocess.DEVNULL)
    drive = ["-drive", f"id=disk,file={disk},format=raw,if=none,cache=unsafe",
             "-device", "virtio-blk-device,drive=disk"]
    with qemu.file_server(root) as files:
        machine = qemu.command(initramfs, files, f"{BOOT} -- /init {number}", 2560, drive,
                               cores=CORES)
        with subprocess.Popen(["timeout", str(MOST_SECONDS), *machine], pass_fds=[files],
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as guest:
            for line in guest.stdout or ():
                os.write(sys.stdout.fileno(), b"%d: %s\n" % (number, line.rstrip()))
    status = root / f"out/{number}.status"
    if not status.exists():
        sys.exit(f"guest {number} stopped before the tests ended")
    return int(status.read_text())


def _merge_reports(directory: Path) -> None:
    merged = ElementTree.Element("testsuites")
    for report in sorted(directory.glob("*.xml")):
        merged.extend(ElementTree.parse(report).getroot())
    ElementTree.ElementTree(merged).write(REPORT)


def check_available() -> None:
    if os.getuid() != 0:
        raise tools.Missing("the old kernel's file server needs root")
    tools.kernel()


def main(arguments: list[str]) -> int:
    check_available()
    if arguments == ["--available"]:
        return 0
    if not namespace.entered():
        namespace.restart_inside(["-m", "lab.old_kernel", *arguments])
    os.umask(0o022)
    linux.unshare(linux.CLONE_NEWNS)
    root, initramfs = namespace.scratch() / "root", namespace.scratch() / "initramfs"
    if not any(argument.startswith("tests/") for argument in arguments):
        arguments = EVERYTHING + arguments
    _make_root(root, arguments)
    _compile(root, arguments)
    qemu.make_initramfs(initramfs)
    with ThreadPoolExecutor(GUESTS) as pool:
        statuses = list(pool.map(lambda number: _run_guest(root, initramfs, number), range(GUESTS)))
    _merge_reports(root / "out")
    return max(statuses)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except tools.Missing as missing:
        sys.exit(str(missing))
