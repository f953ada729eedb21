"""The tarballs on other systems, and a build from a git URL, as the README gives it."""

import re
import shutil
import subprocess

import pytest

from lab import namespace, paths, qemu, tools

# The name is in the root's own hosts file, and its server is the test's.
JOB = """export HOME=/root PATH=/opt/bawn/bin:/usr/bin:/bin; cd /root/project
echo TOKEN=ghp_MadeUp0123456789MadeUp0123456789abcd >.env; echo mine >notes
bawn run --allow-host allowed.test -- /busybox sh -c '/busybox wget -qO- allowed.test
    /busybox wget -qO- other.test 2>&1 | /busybox grep -c 403; /busybox grep -c ghp_ .env
    /busybox touch /etc/x; /busybox rm notes' 2>/dev/null
bawn undo --yes >/dev/null; /busybox cat notes""".replace("/busybox", "/usr/bin/busybox")

ARM_INIT = f"""#!/bin/bash
export PATH={paths.SYSTEM_PATH} BAWN_BUILD=/opt/bawn BAWN_SLOWDOWN=20 TERM=dumb
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mkdir /dev/pts /dev/shm; ln -s /proc/self/fd /dev/fd; mount -t devpts -o ptmxmode=666 pts /dev/pts
ln -s fd/0 /dev/stdin; ln -s fd/1 /dev/stdout; ln -s fd/2 /dev/stderr
for directory in /dev/shm /tmp /run; do mount -t tmpfs scratch $directory; done
depmod; modprobe overlay; ldconfig; uname -rm
cd /opt/source
PYTHONPATH=tests python3 -c 'import sys, lab.namespace as n; n.restart_inside(sys.argv[1:])' \\
    -m pytest -q --timeout=1800 tests/e2e/test_conformance.py -k 'native or landlock' </dev/null
echo "status $?"
echo b >/proc/sysrq-trigger
"""


def unpack_bawn(architecture, root):
    [tarball] = (paths.REAL_SOURCE / "build-release").glob(f"bawn-*-{architecture}.tar.gz")
    (root / "opt/bawn").mkdir(parents=True)
    subprocess.run(["tar", "-xf", tarball, "--strip-components=1", "-C", root / "opt/bawn"],
                   check=True)


def copy_root(name, root):
    subprocess.run(["cp", "-a", paths.TOOLS / name, root], check=True)


def furnish(root):
    for name in ("proc", "sys", "dev", "tmp", "run", "etc", "srv", "var/tmp", "usr/bin",
                 "root/project"):
        (root / name).mkdir(parents=True, exist_ok=True)
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    for name in ("resolv.conf", "hosts"):
        (root / "etc" / name).touch()


@pytest.mark.root
@pytest.mark.parametrize("system", ["bookworm", "unstable", "no C library"])
def test_the_x86_tarball(bawn, net, outside, system):
    root = outside / "root"
    if " " not in system:
        copy_root(f"roots/{system}", root)
    furnish(root)
    unpack_bawn("x86_64", root)
    shutil.copy(tools.unpacked("busybox-static", "**/bin/busybox"), root / "usr/bin")
    (root / "etc/hosts").write_text(f"{net.http('allowed.test').address} allowed.test\n")
    bawn.write(root / "job", JOB)
    result = bawn.host("unshare", "-m", "sh", "-ec", f"""mount --bind {root} {root}; cd {root}
        for d in proc dev sys; do mount --rbind /$d $d; done
        mkdir old; pivot_root . old; exec /usr/bin/busybox sh /job""").check()
    assert result.stdout == "hello from allowed.test\n1\n0\nmine\n"
    assert not (root / "etc/x").exists()


@pytest.mark.root
@pytest.mark.timeout(3600)
def test_the_aarch64_tarball_conforms(ca):
    root, disk, initramfs = (namespace.scratch() / name for name in ("arm", "disk", "initramfs"))
    copy_root("aarch64/root", root)
    furnish(root)
    unpack_bawn("aarch64", root)
    shutil.copytree(paths.REAL_SOURCE / "tests", root / "opt/source/tests")
    shutil.copy(paths.REAL_SOURCE / "pytest.ini", root / "opt/source")
    (root / "etc/ssl/certs").mkdir(parents=True, exist_ok=True)
    (root / "etc/ssl/certs/ca-certificates.crt").touch()
    (root / "init").write_text(ARM_INIT)
    (root / "init").chmod(0o755)
    [kernel] = root.glob("boot/vmlinuz-*")
    subprocess.run(["depmod", "--basedir", root, kernel.name.removeprefix("vmlinuz-")], check=True)
    subprocess.run(["mkfs.ext4", "-q", "-d", root, disk, "3G"], check=True)
    qemu.make_initramfs(initramfs, kernel, root / "usr/bin/busybox",
                        ["virtio_pci", "virtio_blk", "crc32c_generic", "ext4"], "ext4 /dev/vda")
    console = subprocess.run([
        tools.system("qemu-system-aarch64"), "-M", "virt", "-cpu", "cortex-a57", "-smp", "2", "-m",
        "2048", "-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio", "-drive",
        f"file={disk},format=raw,if=virtio,cache=unsafe", "-kernel", kernel, "-initrd", initramfs,
        "-append", "console=ttyAMA0 loglevel=3 panic=-1 mitigations=off norandmaps -- /init"],
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, errors="replace").stdout
    print(console)
    assert "aarch64" in console and re.search(r"10 passed.*\nstatus 0", console)


@pytest.mark.timeout(900)
def test_a_build_from_a_git_url(bawn, net, outside):
    bawn.host_sh(f"""git config --global safe.directory '*'
        git clone -q file://{paths.SOURCE} source; cd source; ./dev build
        cmake --install build --prefix {outside}/prefix; cd ..; rm -rf source""", timeout=800)
    result = bawn.host(outside / "prefix/bin/bawn", "run", "--allow-host", "allowed.test", "curl",
                       "-sS", net.https("allowed.test").url)
    assert result.check().stdout == "hello from allowed.test\n"
