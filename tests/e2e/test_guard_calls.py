"""Trapped calls behave as the kernel's own do."""

import pytest

from lab import paths
from lab.guarded import MECHANISMS, program, targets, words

FILE_OPS = ["/usr/bin/python3", paths.SOURCE / "tests/probes/file_ops.py"]


def same_as_outside(bawn, code, **options):
    """Runs a program outside and inside, each in a new directory, and returns what both print."""
    for name in ("out", "in"):
        (bawn.workspace / name).mkdir()
    expected = bawn.host("/usr/bin/python3", "-c", program(code), cwd="out").check().stdout.split()
    assert words(bawn, code, cwd="in", **options) == expected
    return expected


@pytest.mark.parametrize("seed, abi", [(1, None), (2, None), (3, "2"), (4, "1")])
def test_random_operations_give_the_same_results_and_tree(bawn, seed, abi):
    outside = bawn.host(*FILE_OPS, seed, 3000).check().stdout.splitlines()
    inside = bawn.run("--", *FILE_OPS, seed, 3000, env={"BAWN_LANDLOCK_ABI": abi}).check()
    assert len(outside) > 3000
    for number, (found, expected) in enumerate(zip(inside.stdout.splitlines(), outside)):
        assert found == expected, outside[max(0, number - 20):number]
    assert len(inside.stdout.splitlines()) == len(outside)
    assert inside.stderr == ""


def test_probes_outside_the_grants_make_no_noise(bawn, outside):
    (outside / "there").mkdir()
    result = bawn.sh(f"mkdir -p {outside}/there && rm -f {outside}/absent && touch /dev/null"
                     f" && ! mkdir {outside}/absent/x 2>/dev/null && flock /etc/passwd echo ran",
                     "--allow-read", outside)
    assert (result.stdout, result.stderr) == ("ran\n", "")


def test_refusals_are_recorded_without_a_flood(bawn, outside):
    events = outside / "events"
    found = words(bawn, f"""
        print(*{{attempt(open, "{outside}/new", "w") for _ in range(2000)}})
        show(open, "new", "w")
        """, "--events", events)
    assert found == ["ENOENT", "ok"]
    assert not (outside / "new").exists()
    assert set(targets(events, "write")) == {f"{outside}/new"}
    assert len(targets(events, "write")) < 20


def test_limits_are_the_callers(bawn):
    assert same_as_outside(bawn, """
        open("kept", "w").write("text")
        signal.signal(signal.SIGXFSZ, lambda *_: print("SIGXFSZ"))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        show(os.truncate, "kept", 101)
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
        show(open, "new", "w")
        show(open, "kept", "w")
        print(os.path.exists("new"), os.stat("kept").st_size)
        """) == ["SIGXFSZ", "EFBIG", "EMFILE", "EMFILE", "False", "4"]


def test_each_thread_sees_the_current_umask(bawn):
    assert same_as_outside(bawn, """
        turn = threading.Barrier(2)
        def create():
            for name in "abc":
                turn.wait()
                print(oct(os.fstat(os.open(name, os.O_CREAT, 0o777)).st_mode))
                turn.wait()
        threading.Thread(target=create).start()
        for mask in (0o77, 0, 0o27):
            os.umask(mask)
            turn.wait()
            turn.wait()
        """) == ["0o100700", "0o100777", "0o100750"]


def test_a_default_acl_overrides_the_umask(bawn):
    same_as_outside(bawn, """
        acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", t, 7, -1) for t in (1, 4, 32))
        show(os.setxattr, ".", "system.posix_acl_default", acl)
        os.umask(0o77)
        print(oct(os.fstat(os.open("file", os.O_CREAT, 0o666)).st_mode))
        """)


def test_paths_longer_than_path_max(bawn):
    assert same_as_outside(bawn, """
        for _ in range(25):
            os.mkdir("d" * 200)
            os.chdir("d" * 200)
        for _ in range(2):
            show(open, "file", "w")
        show(os.chmod, "file", 0o600)
        show(os.rename, "file", "other")
        show(os.unlink, "other")
        for _ in range(25):
            os.chdir("..")
            os.rmdir("d" * 200)
        """) == ["ok"] * 5


@MECHANISMS
def test_proc_self_is_the_caller_even_when_not_dumpable(bawn, abi):
    assert same_as_outside(bawn, """
        with open("/proc/self/comm", "w") as file:
            file.write("renamed")
        print(open("/proc/self/comm").read())
        memory = os.memfd_create("memory")
        os.write(os.open(f"/dev/fd/{memory}", os.O_WRONLY | os.O_TRUNC), b"memory")
        print(os.read(memory, 9).decode())
        show(os.fchmod, memory, 0o600)
        libc.prctl(4, 0)
        unnamed = os.open(".", os.O_TMPFILE | os.O_WRONLY)
        show(c, "linkat", -100, b"/proc/self/fd/%d" % unnamed, -100, b"named", 0x400)
        show(os.mkdir, "/proc/self/cwd/made")
        show(os.mkdir, "deeper", dir_fd=os.open("made", os.O_RDONLY))
        print(*sorted(os.listdir()))
        """, env=abi) == ["renamed", "memory", "ok", "ok", "ok", "ok", "made", "named"]


def test_message_queues_work(bawn):
    assert words(bawn, """
        queue = libc.mq_open(b"/queue", os.O_CREAT | os.O_WRONLY, 0o600, None)
        show(c, "mq_send", queue, b"text", 4, 0)
        text = ctypes.create_string_buffer(1 << 16)
        show(c, "mq_receive", libc.mq_open(b"/queue", os.O_RDONLY), text, len(text), None)
        print(text.value.decode())
        """) == ["ok", "ok", "text"]


def test_an_unnamed_file_is_linked_by_its_descriptor(bawn, workspace):
    assert words(bawn, """
        fd = os.open(".", os.O_TMPFILE | os.O_WRONLY)
        os.write(fd, b"text")
        for name in (b".mcp.json", b"plain"):
            show(c, "linkat", fd, b"", -100, name, 0x1000)
        """) == ["EACCES", "ok"]
    assert (workspace / "plain").read_text() == "text"
    assert not (workspace / ".mcp.json").exists()


@MECHANISMS
def test_terminals_and_devices(bawn, abi):
    assert same_as_outside(bawn, """
        import pty
        child, master = pty.fork()
        if child == 0:
            os.chmod(os.ttyname(0), 0o600)
            for name in ("/dev/tty", "/dev/stdout", os.ttyname(0)):
                with open(name, "w") as terminal:
                    terminal.write("x")
            os._exit(0)
        seen = b""
        while len(seen) < 3:
            seen += os.read(master, 3)
        print(seen.decode())
        show(os.write, os.open("/dev/full", os.O_WRONLY), b"x")
        show(open, "/dev/null", "w")
        """, env=abi) == ["xxx", "ENOSPC", "ok"]


@MECHANISMS
def test_stdout_can_be_reopened_outside_the_grants(bawn, outside, abi):
    bawn.host_sh(f"{bawn.executable} run -- sh -c 'echo a >/dev/stdout; echo b >>/dev/fd/1;"
                 f" echo c >{outside}/log || echo refused >>/proc/self/fd/1' >{outside}/log",
                 env=abi)
    assert (outside / "log").read_text() == "a\nb\nrefused\n"


def test_a_waiting_open_stalls_nothing_and_can_be_interrupted(bawn):
    assert same_as_outside(bawn, """
        def write(name):
            with open(name, "w") as fifo:
                fifo.write(name)
        names = [f"fifo{number}" for number in range(20)]
        for name in names:
            os.mkfifo(name)
            threading.Thread(target=write, args=[name]).start()
        os.mkdir("meanwhile")
        os.rename("meanwhile", "renamed")
        print(all(open(name).read() == name for name in reversed(names)))
        os.mkfifo("unread")
        show(os.open, "unread", os.O_WRONLY | os.O_NONBLOCK)
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
        show(c, "open", b"unread", os.O_WRONLY)
        signal.setitimer(signal.ITIMER_REAL, 0)
        """) == ["True", "ENXIO", "EINTR"]


def test_a_restartable_signal_does_not_end_a_waiting_open(bawn):
    assert same_as_outside(bawn, """
        os.mkfifo("fifo")
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.siginterrupt(signal.SIGALRM, False)
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        reader = subprocess.Popen("sleep 0.2; cat fifo", shell=True)
        show(c, "open", b"fifo", os.O_WRONLY)
        """) == ["ok"]


def test_an_open_waits_for_a_lease_without_stalling_its_holder(bawn):
    assert same_as_outside(bawn, """
        open("file", "w").close()
        held = os.open("file", os.O_RDONLY)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        writer = subprocess.Popen("echo written > file", shell=True)
        signal.sigwait([signal.SIGIO])
        os.mkdir("a")
        os.rename("a", "b")
        os.close(held)
        print(writer.wait(), open("file").read())
        """) == ["0", "written"]


def test_a_file_can_be_executed_as_soon_as_it_is_closed(bawn):
    assert bawn.run("--", bawn.probe("guard_race"), "execute", 200).stdout == "200 0\n"


def test_signals_never_make_an_operation_happen_twice(bawn):
    assert bawn.run("--", bawn.probe("guard_race"), "timer", 2000).stdout == "2000 0\n"


def test_the_oldest_mechanism_seldom_repeats_an_operation(bawn):
    """There the kernel can drop a reply unseen. Without the guard's replay, half of these fail."""
    result = bawn.run("--", bawn.probe("guard_race"), "timer", 1000, env={"BAWN_LANDLOCK_ABI": "1"})
    assert int(result.check().stdout.split()[0]) > 850
