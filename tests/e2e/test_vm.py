"""What only the vm boundary has. Each boot takes seconds, so a test checks all it can in one."""

import errno
import os
import shutil
import signal
from pathlib import Path

import pytest

from lab import paths, tools
from lab.processes import family, is_running, named
from lab.waiting import wait_for
from staging import statuses

BOOT_SECONDS = 150
FORKS = "while ($n < 60 and defined($p = fork)) { $p or sleep 99 and exit; $n++ } print qq($n\\n)"


@pytest.fixture
def vm():
    tools.system("qemu-system-x86_64")
    return ["--boundary", "vm", "--kernel", tools.kernel()]


def read_until_ready(running):
    lines = []
    while (line := running.stdout.readline()) != "ready\n":
        assert line, (lines, running.stderr.read())
        lines.append(line.strip())
    return lines


def error_of(action):
    with pytest.raises(OSError) as caught:
        action()
    return caught.value.errno


def act_as_the_guests_kernel(bawn, running, key, env):
    """The file server does whatever that kernel asks, so this acts in the server's root."""
    workspace, outside = bawn.workspace, bawn.outside
    server, qemu = named(running.pid, "virtiofsd")[-1], named(running.pid, "qemu")[-1]
    served = Path(f"/proc/{server}/root")

    def seen(path):
        return served / path.relative_to("/")

    assert (seen(workspace) / "inside").read_text() == "ran\n"
    assert not (seen(workspace) / ".mcp.json").exists()
    assert not seen(key).exists() and "made-up" not in seen(env).read_text()
    bawn.write(outside / "saved", "PORT=2\nTOKEN=made-up\n").rename(env)
    for _ in range(50):
        assert "made-up" not in seen(env).read_text()
    assert not os.listdir(served / "proc") and not os.listdir(served / "sys")
    assert set(os.listdir(served / "dev")) <= {".bawn", "shm"}
    assert error_of(lambda: (served / "etc/new").touch()) == errno.EROFS
    assert not seen(outside).exists()
    for name in (".mcp.json", ".git/hooks/pre-commit", "ordinary"):
        (seen(workspace) / name).write_text("planted\n")
    assert not (workspace / "ordinary").exists()

    assert "CapEff:\t0000000000000000" in Path(f"/proc/{qemu}/status").read_text()
    assert not Path(f"/proc/{qemu}/root{key}").exists()
    for pid in (server, qemu):
        assert os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/thread-self/ns/net")


@pytest.mark.needs_root
def test_limits_hold_and_so_do_the_walls_against_the_guests_kernel(bawn, vm, home, workspace):
    """The user has no cgroup on the host, and has a second group, which troubles virtiofsd."""
    key = bawn.write(home / ".ssh/id_ed25519", "made-up\n")
    env = bawn.write(".env", "made-up\n")
    running = bawn.popen(
        "run", *vm, "--deny-read", env, "--memory", "48M", "--pids", "20", "--cpus", "0.9", "-c",
        f"""uname -r; id -u; ls /sys/class/net; echo ran > inside; echo x > .mcp.json
        nproc; cat /sys/fs/cgroup/cpu.max; echo max > /sys/fs/cgroup/memory.max
        dd if=/dev/zero of=/dev/null bs=8M count=1; echo $?
        dd if=/dev/zero of=/dev/null bs=100M count=1; echo $?
        exec perl -e '$| = 1; {FORKS}; print qq(ready\\n); <STDIN>'""", extra_groups=[4321])
    release = tools.kernel().name.removeprefix("vmlinuz-")
    *lines, forks = read_until_ready(running)
    assert lines == [release, str(bawn.uid), "lo", "1", "90000 100000", "0", "137"]
    assert 5 < int(forks) < 20
    act_as_the_guests_kernel(bawn, running, key, env)

    _, err = running.communicate(timeout=BOOT_SECONDS)
    assert running.returncode == 0, err
    assert (workspace / "ordinary").exists() and (workspace / "inside").exists()
    assert not (workspace / ".mcp.json").exists()
    assert not (workspace / ".git/hooks/pre-commit").exists() and "pre-commit" in err
    assert "memory limit" in err and "process limit" in err


def test_a_guest_keeps_time_and_gives_125_if_it_hangs(bawn, vm, workspace):
    """A clock that counts ticks falls behind, and make then finds files from the future."""
    running = bawn.popen("run", *vm, "-c", "echo kept > file; cat /sys/devices/system/clocksource/"
                         "*/current_clocksource; echo ready; cat")
    [clock] = read_until_ready(running)
    assert "jiffies" not in clock
    os.kill(named(running.pid, "qemu")[-1], signal.SIGSTOP)
    _, err = running.communicate(timeout=BOOT_SECONDS)
    assert running.returncode == 125 and "hangs" in err
    assert (workspace / "file").exists() or statuses(bawn) == {"file": "added"}


@pytest.mark.root
def test_a_guest_that_panics_gives_125(bawn, vm, outside):
    """A kernel panics when its first process ends. This one does so with status 0.

    Root may open /dev/kvm, and the guest must get that far whether or not KVM works.
    """
    for name in ("bin", "libexec", "share"):
        shutil.copytree(paths.BUILD / name, outside / name, symlinks=True)
    shutil.copy(tools.system("true"), outside / "libexec/bawn/bawn-guest")
    result = bawn.host(outside / "bin/bawn", "run", *vm, "true", timeout=BOOT_SECONDS).check(125)
    assert "Kernel panic" in result.stderr and "exitcode=0x00000000" in result.stderr


def test_a_kill_during_the_boot_leaves_nothing(bawn, vm, workspace):
    running = bawn.popen("run", *vm, "touch", "ran")
    started = wait_for(lambda: named(running.pid, "qemu") and family(running.pid))
    running.kill()
    wait_for(lambda: not any(map(is_running, started)))
    assert not (workspace / "ran").exists()


def test_a_file_that_is_no_kernel_is_refused(bawn, vm, outside):
    text = bawn.write(outside / "vmlinuz", "text\n")
    for kernel, message in ((text, "not a Linux kernel"), (outside / "none", "cannot read")):
        result = bawn.sh("echo ran", "--boundary", "vm", "--kernel", kernel).check(125)
        assert result.stdout == "" and message in result.stderr and str(kernel) in result.stderr


def test_modules_that_the_sandbox_could_change_are_refused(bawn, vm, workspace, outside):
    for tree, message in ((workspace, "could change the kernel's modules"), (outside, "depmod")):
        kernel = bawn.write(tree / "boot/vmlinux-9", b"\x7fELF")
        bawn.write(tree / "lib/modules/9/modules.builtin")
        assert message in bawn.sh("true", "--boundary", "vm", "--kernel", kernel).check(125).stderr


@pytest.mark.parametrize("flags", [["--allow-device", "/dev/null"], ["--allow-weaker", "guard"],
                                   ["--allow-socket", "/run/made-up.sock"]])
def test_what_cannot_cross_is_refused_by_name(bawn, vm, flags):
    result = bawn.sh("echo ran", *vm, *flags).check(125)
    assert result.stdout == "" and "cannot hold" in result.stderr and flags[1] in result.stderr
