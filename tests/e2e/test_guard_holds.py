"""A rule holds against every call, second name and race, and the guard lends no right."""

import os
import signal
from pathlib import Path

import pytest

from lab.guarded import MECHANISMS, words
from lab.processes import named
from lab.waiting import wait_for

CHANGES = """
    def through(fd):
        return f"/proc/self/fd/{fd}"
    name = os.environ["NAME"]
    held = os.open(name, os.O_RDONLY)
    os.symlink(name, name + "-link")
    for path in (name, name + "-link", through(held), f"/proc/self/root{os.getcwd()}/{name}"):
        show(os.open, path, os.O_WRONLY)
        show(os.open, path, os.O_RDONLY | os.O_TRUNC)
        show(os.open, path, os.O_ACCMODE | os.O_TRUNC)
        show(os.truncate, path, 1)
        show(os.chmod, path, 0o700)
        show(os.chown, path, -1, os.getgid())
        show(os.utime, path, (1, 1))
        show(os.setxattr, path, "user.mark", b"x")
        show(os.removexattr, path, "user.mark")
    show(os.chmod, held, 0o700)
    show(os.chown, held, -1, os.getgid())
    show(os.utime, held, (1, 1))
    show(os.setxattr, held, "user.mark", b"x")
    flags = fcntl.ioctl(held, 0x80086601, bytes(8))
    show(fcntl.ioctl, held, 0x40086602, flags)
    show(c, "linkat", -100, through(held).encode(), -100, name.encode() + b"-hard", 0x400)
    show(os.link, name, name + "-harder")
    open(name + "-new", "w").close()
    show(c, "renameat2", -100, name.encode() + b"-new", -100, name.encode(), 2)
    show(os.rename, name + "-new", name)
    show(os.rename, name, name + "-moved")
    open(name + "-new", "w").close()
    attempt(os.rename, name + "-new", name)
    show(os.unlink, name)
    """


def fingerprint(path):
    status = path.stat()
    return path.read_bytes(), status.st_ino, status.st_ctime_ns


@MECHANISMS
def test_no_call_changes_a_protected_file(bawn, both_users, abi):
    protected = bawn.write(".mcp.json", "{}")
    bawn.write("plain", "{}")
    before = fingerprint(protected)
    assert words(bawn, CHANGES, env={**abi, "NAME": ".mcp.json"}) == ["EACCES"] * 47
    assert fingerprint(protected) == before
    assert words(bawn, CHANGES, env={**abi, "NAME": "plain"}) == ["ok"] * 47


def test_no_call_creates_a_protected_name(bawn, workspace):
    code = """
        def bind(name):
            socket.socket(socket.AF_UNIX).bind(name)
        def through_link(name):
            os.symlink(name, name + "-dangling")
            open(name + "-dangling", "w")
        for make in (os.mkdir, os.mkfifo, os.mknod, bind, through_link,
                     lambda name: os.open(name, os.O_CREAT), lambda name: os.symlink("x", name)):
            show(make, os.environ["NAME"])
            attempt(os.rmdir, os.environ["NAME"])
            attempt(os.unlink, os.environ["NAME"])
        """
    assert words(bawn, code, env={"NAME": ".mcp.json"}) == ["EACCES"] * 7
    assert not os.path.lexists(workspace / ".mcp.json")
    assert words(bawn, code, env={"NAME": "plain"}) == ["ok"] * 7


def test_a_second_name_from_before_the_run_is_protected_too(bawn, workspace):
    protected, plain = bawn.write(".mcp.json", "{}"), bawn.write("plain", "{}")
    os.link(protected, workspace / "alias")
    os.link(plain, workspace / "twin")
    assert words(bawn, """
        for name in ("alias", "twin"):
            show(open, name, "w")
            show(os.chmod, name, 0o777)
        """) == ["EACCES", "EACCES", "ok", "ok"]
    assert (protected.read_text(), plain.read_text()) == ("{}", "")


@pytest.mark.parametrize("scratch", ["/tmp", "/dev/shm"])
def test_a_workspace_beneath_a_private_directory_is_guarded(bawn, scratch):
    result = bawn.host_sh(
        f"work=$(mktemp -d -p {scratch}); trap 'rm -rf $work' EXIT; cd $work; git init -q;"
        f" {bawn.executable} run -- sh -c 'touch plain; touch .mcp.json' || true; ls -A")
    assert result.stdout.split() == [".git", "plain"]


@MECHANISMS
def test_a_descriptor_from_outside_gives_no_more_than_it_has(bawn, abi):
    """The file's path on the host is one that is free inside, in the private /tmp."""
    code = """
        show(open, "/dev/stdin", "w")
        show(os.open, "/dev/stdin", os.O_RDONLY | os.O_TRUNC)
        show(os.truncate, "/dev/stdin", 0)
        show(os.chmod, 0, 0o777)
        show(os.utime, 0)
        show(c, "linkat", 0, b"", -100, b"/tmp/linked", 0x1000)
        print(os.read(0, 9).decode())
        """
    host_file = Path(bawn.host("mktemp").stdout.strip())
    try:
        host_file.write_text("text")
        before = fingerprint(host_file)
        with host_file.open() as stdin:
            found = words(bawn, code, env=abi, stdin=stdin)
        assert found == ["EACCES"] * 3 + ["EPERM", "EPERM", "EXDEV", "text"]
        assert fingerprint(host_file) == before
    finally:
        host_file.unlink()


def test_the_guard_opens_nothing_of_its_own(bawn, both_users):
    assert words(bawn, """
        tasks = [f"/proc/{task}" for task in os.listdir("/proc/1/task")]
        tasks += [f"/proc/1/task/{task}" for task in os.listdir("/proc/1/task")]
        names = ["mem", "cwd/new", "root/tmp/new", *(f"fd/{fd}" for fd in range(30))]
        results = {attempt(os.open, f"{task}/{name}", os.O_WRONLY | os.O_CREAT)
                   for task in tasks for name in names}
        results |= {attempt(os.chmod, f"{task}/{name}", 0o777) for task in tasks for name in names}
        results |= {attempt(os.open, f"/proc/self/fd/{fd}", os.O_WRONLY) for fd in range(3, 30)}
        print("ok" in results, os.path.exists("/tmp/new"))
        for dumpable in (1, 0):
            libc.prctl(4, dumpable)
            sys.stdout.flush()
            parent = os.getpid()
            if os.fork() == 0:
                show(os.mkdir, f"/proc/{parent}/root/tmp/{dumpable}")
                os._exit(0)
            os.wait()
        """) == ["False", "False", "ok", "EACCES"]


def test_the_limits_of_the_guard_cannot_be_set(bawn):
    assert words(bawn, """
        for task in ("1", max(os.listdir("/proc/1/task"), key=int), os.getpid()):
            show(resource.prlimit, int(task), resource.RLIMIT_NOFILE, (9, 9))
        """) == ["EPERM", "EPERM", "ok"]


def race(bawn, mode, *flags, **options):
    result = bawn.run(*flags, "--", bawn.probe("guard_race"), mode, 500, **options).check()
    return [int(count) for count in result.stdout.split()]


@MECHANISMS
@pytest.mark.parametrize("allowed", ["file", "/dev/null"])
def test_a_path_that_changes_during_the_call(bawn, workspace, abi, allowed):
    protected = bawn.write(".mcp.json", "{}")
    before = fingerprint(protected)
    (workspace / "a").symlink_to(allowed)
    (workspace / "b").symlink_to(".mcp.json")
    assert all(race(bawn, "path", env=abi))
    assert fingerprint(protected) == before


def test_a_directory_that_is_swapped_for_a_link(bawn, workspace):
    (workspace / "a").mkdir()
    (workspace / "b").symlink_to(".git/hooks")
    assert all(race(bawn, "link"))
    assert not (workspace / ".git/hooks/file").exists()


def test_a_current_directory_that_changes_during_bind(bawn, workspace):
    (workspace / "a").mkdir()
    (workspace / "b").symlink_to(".git/hooks")
    assert all(race(bawn, "directory"))
    assert not (workspace / ".git/hooks/pre-commit").exists()


def test_an_ancestor_that_is_renamed_during_the_call(bawn, workspace):
    (workspace / "free").mkdir()
    assert race(bawn, "ancestor", "--deny-write", "held/*.key")[0] > 0
    assert not (workspace / "held/x.key").exists()


def test_an_ancestor_that_another_sandbox_renames(bawn, workspace):
    (workspace / "free").mkdir()
    runs = [bawn.popen("run", "--deny-write", "held/*.key", "--", bawn.probe("guard_race"), mode,
                       5000) for mode in ("creator", "mover")]
    creator, mover = (run.communicate(timeout=60)[0].split() for run in runs)
    assert int(creator[0]) > 0 and mover == ["5000", "0"]
    assert not (workspace / "held/x.key").exists()


def test_a_stopped_guard_writes_nothing_and_a_dead_one_ends_the_run(bawn, workspace):
    launcher = bawn.popen("run", "--", "sh", "-c",
                          "touch before; echo ready; read _; echo trying; : >after")
    assert launcher.stdout.readline() == "ready\n"
    guard, = named(launcher.pid, "bawn-guard")
    os.kill(guard, signal.SIGSTOP)
    wait_for(lambda: all(") T " in (task / "stat").read_text()
                         for task in Path(f"/proc/{guard}/task").iterdir()), "guard to stop")
    launcher.stdin.write("\n")
    launcher.stdin.flush()
    assert launcher.stdout.readline() == "trying\n"
    os.kill(guard, signal.SIGKILL)
    assert launcher.wait(30) == 125
    assert (workspace / "before").exists() and not (workspace / "after").exists()


REFUSED = {
    "ENOSYS": ["io_uring", "clone3", "setxattrat"],
    "EPERM": ["bpf", "perf", "userfaultfd", "tiocsti", "tiocsti-high", "tioclinux"],
    "EOPNOTSUPP": ["snapshot"],
    "EAFNOSUPPORT": ["vsock", "vsock-high", "packet"],
    "EBADF": ["tcgets"],
    "EFAULT": ["own-filter"],
    "ok": ["inet", "netlink", "unshare-files"],
}


def filtered(bawn, *flags):
    lines = bawn.run(*flags, "--", bawn.probe("guard_filter")).check().stdout.splitlines()
    found = dict(line.split() for line in lines)
    for result, names in REFUSED.items():
        assert {name: found[name] for name in names} == dict.fromkeys(names, result)
    assert found["keyctl"] == found.get("x32", "ENOSYS") == "ENOSYS"
    return found


def test_the_filter_with_the_guard(bawn):
    found = filtered(bawn)
    assert [found[name] for name in ("openat2", "landlock", "listener")] == [
        "EINVAL", "EOPNOTSUPP", "EBUSY"]
    assert {found[name] for name in ("mount", "setns", "clone-userns", "unshare-userns")} == {
        "EPERM"}


def test_the_filter_without_the_guard(bawn):
    found = filtered(bawn, "--allow-weaker", "guard")
    assert (found["openat2"], found["unshare-userns"]) == ("EINVAL", "EPERM")
    nested = bawn.settings({"allowNestedUserNamespaces": True})
    assert filtered(bawn, "--allow-weaker", "guard", "--settings", nested)["unshare-userns"] == "ok"
