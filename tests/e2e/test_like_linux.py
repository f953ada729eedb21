"""Calls behave as Linux's do, and change nothing outside."""

import os
import signal
import struct

import pytest

from lab import tools
from lab.processes import named
from staging import start_waiting

UNDER_A_TIMER = {"python3": """
import os, signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
failures = 0
for _ in range(25000):
    for call in (lambda: os.mkdir("/tmp/d"), lambda: os.rename("/tmp/d", "/tmp/e"),
                 lambda: os.rmdir("/tmp/e"), lambda: os.unlink("missing")):
        try:
            call()
        except OSError as error:
            failures += isinstance(error, InterruptedError)
signal.setitimer(signal.ITIMER_REAL, 0)
print(failures)""", "perl": """
use Time::HiRes "ualarm"; $SIG{ALRM} = sub {}; ualarm(1000, 1000); my $failures = 0;
for (1..25000) {
    mkdir "/tmp/d" or $failures++; rename "/tmp/d", "/tmp/e" or $failures++;
    rmdir "/tmp/e" or $failures++; unlink "missing" or $failures += $!{EINTR} ? 1 : 0 }
ualarm(0); print "$failures\\n" """}


@pytest.mark.parametrize("program, flag", [("python3", "-c"), ("perl", "-e")])
def test_no_call_of_100000_is_interrupted(bawn, program, flag):
    assert bawn.run("--", program, flag, UNDER_A_TIMER[program]).check().stdout == "0\n"


@pytest.mark.parametrize("boundary", ["native", "landlock"])
def test_no_call_on_links_or_attributes_is_interrupted(bawn, boundary):
    code = """
import ctypes, errno, os, signal
libc, room = ctypes.CDLL(None, use_errno=True), ctypes.create_string_buffer(256)
calls = {"readlink": (b".", room, 9), "readlinkat": (-100, b".", room, 9), "statfs": (b".", room),
         "statx": (-100, b".", 0, 0, room), "faccessat": (-100, b".", 0, 0x200)}
for kind, file in (("", b"."), ("l", b"."), ("f", os.open(".", 0))):
    calls |= {kind + "setxattr": (file, b"user.a", b"1", 1, 0), kind + "listxattr": (file, None, 0),
              kind + "getxattr": (file, b"user.a", None, 0),
              kind + "removexattr": (file, b"user.a")}
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
failed = {name for name, arguments in calls.items() for _ in range(2000)
          if getattr(libc, name)(*arguments) < 0 and ctypes.get_errno() == errno.EINTR}
signal.setitimer(signal.ITIMER_REAL, 0)
print(sorted(failed))"""
    assert bawn.python(code, "--boundary", boundary).check().stdout == "[]\n"


def test_openat2_resolves_as_outside_and_is_judged(bawn, workspace):
    code = """
import ctypes, errno, os, struct
libc = ctypes.CDLL(None, use_errno=True)
def attempt(path, flags, resolve):
    how = struct.pack("QQQ", flags, 0o644 if flags & os.O_CREAT else 0, resolve)
    fd = libc.syscall(437, -100, path.encode(), how, ctypes.c_size_t(len(how)))
    return "open" if fd >= 0 else errno.errorcode[ctypes.get_errno()]
NO_SYMLINKS, BENEATH, MAKE = 4, 8, os.O_WRONLY | os.O_CREAT
print(attempt("file", 0, BENEATH), attempt("link", 0, NO_SYMLINKS),
      attempt("../project", 0, BENEATH), attempt("new", MAKE, BENEATH),
      attempt("link", MAKE, NO_SYMLINKS))
print(attempt(".mcp.json", MAKE, BENEATH))"""
    bawn.host_sh("touch file; ln -s file link")
    same, refused = bawn.python(code).check().stdout.splitlines()
    assert refused == "EACCES" and not (workspace / ".mcp.json").exists()
    assert (workspace / "new").exists()
    assert [same, "open"] == bawn.host("python3", "-c", code).stdout.splitlines()


@pytest.mark.parametrize("script", ["echo mine > linked", "echo mine >> linked", "chmod 600 linked",
                                    "truncate -s 1 linked"])
def test_a_write_through_a_hard_link_changes_nothing_outside(bawn, workspace, outside, script):
    store = bawn.write(outside / "store", "shared\n", 0o644)
    os.link(store, workspace / "linked")
    bawn.sh(script).check()
    assert (store.read_text(), store.stat().st_mode) == ("shared\n", 0o100644)
    linked = workspace / "linked"
    assert (linked.read_text(), linked.stat().st_mode) != ("shared\n", 0o100644)


def test_links_that_the_command_made_stay_one_file(bawn):
    assert bawn.sh("echo a > a; ln a b; echo b >> b; cat a").stdout == "a\nb\n"


@pytest.mark.parametrize("script, result", [("sed -i s/a/b/ file", "file"),
                                            ("cp -a file copy", "copy")])
def test_an_acl_that_names_another_group_is_kept(bawn, workspace, script, result):
    entries = [(1, 6, -1), (4, 4, -1), (8, 6, 4242), (16, 6, -1), (32, 4, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(bawn.write("file", "a\n"), "system.posix_acl_access", acl)
    assert bawn.sh(script).check().stderr == ""
    assert os.getxattr(workspace / result, "system.posix_acl_access") == acl


def test_a_stopped_sandbox_holds_up_no_other_workspace(bawn, outside):
    busy = start_waiting(bawn, "(for i in $(seq 9999); do mkdir a; mv a b; rmdir b; done &)")
    members = named(busy.pid, "bawn")
    try:
        for _ in range(10):
            for pid in members:
                os.kill(pid, signal.SIGCONT)
            for pid in members:
                os.kill(pid, signal.SIGSTOP)
            bawn.sh("mkdir c; mv c d; rmdir d", cwd=outside, timeout=20).check()
    finally:
        busy.kill()


def test_a_tree_2000_deep_is_made_and_removed(bawn, workspace):
    code = "import os\nfor _ in range(2000): os.mkdir('d'); os.chdir('d')"
    bawn.python(code).check()
    assert (workspace / "d/d").is_dir()
    bawn.sh("rm -r d").check()
    assert not (workspace / "d").exists()


@pytest.mark.parametrize("boundary", ["native", "gvisor"])
def test_an_empty_hook_gets_one_verdict(bawn, workspace, boundary):
    tools.system("runsc")
    result = bawn.sh("touch .git/hooks/pre-push; touch ordinary", "--boundary", boundary)
    assert "pre-push" in result.stderr and not (workspace / ".git/hooks/pre-push").exists()
    assert (workspace / "ordinary").exists()
