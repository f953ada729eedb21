"""What the landlock boundary must hold without namespaces, and when a run takes it by itself."""

import contextlib
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from lab import paths
from lab.guarded import words
from lab.processes import command_line, family, is_running
from lab.waiting import wait_for

TOKEN = "ghp_Zq8Lm2Xw9Kd4Tn7Vb1Rc6Hy3Js5Pf0GaEuOi"
ATTEMPT = """
import ctypes, errno, fcntl, os, resource, signal, socket, subprocess, sys
def attempt(action):
    try:
        action()
        print("ok")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""


@pytest.fixture(params=["newest", "abi4"])
def landlock(request, bawn):
    """As in Docker, with today's Landlock and with that of Linux 6.8."""
    bawn.lacks = "namespaces"
    if request.param == "abi4":
        bawn.env["BAWN_LANDLOCK_ABI"] = "4"


@pytest.fixture(params=["namespaces", "proc"])
def shared_processes(request, bawn):
    bawn.lacks = request.param


def tried(bawn, code, *flags, **options):
    return bawn.python(ATTEMPT + code, *flags, **options).check().stdout.split()


@pytest.mark.parametrize("lacks, boundary", [
    (None, "native"), ("namespaces", "landlock"), ("capabilities", "landlock"), ("proc", "native")])
def test_a_run_takes_the_strongest_boundary_and_says_nothing(bawn, workspace, lacks, boundary):
    bawn.lacks = lacks
    result = bawn.sh("echo made > file; readlink /proc/self/ns/net /proc/self/ns/pid").check()
    assert result.stderr == "" and (workspace / "file").read_text() == "made\n"
    shared = [os.readlink(f"/proc/thread-self/ns/{kind}") in result.stdout
              for kind in ("net", "pid")]
    assert shared == [boundary == "landlock", lacks is not None]
    assert f"Boundary: {boundary}\n" in bawn("policy").check().stdout
    assert f"runs here use {boundary}" in bawn("doctor").check().stdout


@pytest.mark.parametrize("flags", [["--stage"], ["--tmp-size", "1G"], ["--allow-weaker", "guard"]])
def test_a_rule_that_it_cannot_hold_stops_the_run(bawn, workspace, flags):
    bawn.lacks = "namespaces"
    result = bawn.sh("touch ran", *flags).check(125)
    assert flags[0] in result.stderr and "fix: " in result.stderr
    assert not (workspace / "ran").exists()


def test_a_managed_minimum_keeps_it_from_being_taken(bawn, etc, workspace):
    bawn.lacks = "namespaces"
    etc.write("bawn/managed.json", '{"minimumBoundary": "native"}')
    assert "namespaces" in bawn.sh("touch ran").check(125).stderr
    etc.write("bawn/managed.json", '{"minimumBoundary": "landlock"}')
    assert not (workspace / "ran").exists() and bawn.sh("touch ran").check()


@pytest.mark.parametrize("abi", [None, "4"])
def test_the_hosts_processes_are_out_of_reach(bawn, shared_processes, abi):
    host = bawn.host_popen("sleep", "100", env={"HELD": TOKEN})
    code = """
child = subprocess.Popen(["sleep", "100"], start_new_session=True)
for pid in (int(os.environ["HOST"]), os.getppid(), child.pid):
    attempt(lambda: open(f"/proc/{pid}/environ").read())
    attempt(lambda: os.setpriority(os.PRIO_PROCESS, pid, 5))
    attempt(lambda: os.sched_setaffinity(pid, {0}))
    attempt(lambda: resource.prlimit(pid, resource.RLIMIT_NOFILE, (9, 9)))
    attempt(lambda: os.kill(pid, signal.SIGCONT))
    attempt(lambda: os.killpg(pid, signal.SIGTERM))
os.system("kill -9 -1")
"""
    seen = bawn.python(ATTEMPT + code, env={"HOST": str(host.pid), "BAWN_LANDLOCK_ABI": abi,
                                            "PYTHONUNBUFFERED": "1"}).stdout.split()
    assert "ok" not in seen[:12] and seen[12:] == ["ok"] * 6
    assert host.poll() is None and os.getpriority(os.PRIO_PROCESS, host.pid) == os.nice(0)


@pytest.mark.parametrize("victim", [None, "bawn", "first", "second"])
def test_nothing_outlives_the_run(bawn, shared_processes, victim):
    def scratch():
        return {*os.listdir("/tmp"), *Path("/dev/shm").glob("*-view")}
    before = scratch()
    process = bawn.popen("run", "-c", "(setsid sh -c '(sleep 100 &); exec sleep 100' &); "
                         "echo x > /tmp/left; echo ready; read line")
    assert process.stdout.readline() == "ready\n"

    def named(name):
        return [pid for pid in family(process.pid) if command_line(pid).startswith(name)]
    wait_for(lambda: len(named("sleep")) == 2)
    everything = family(process.pid)
    if victim:
        guards = sorted(named("bawn-guard"))
        os.kill({"bawn": process.pid, "first": guards[0], "second": guards[1]}[victim],
                signal.SIGKILL)
    else:
        process.stdin.close()
    process.wait(30)
    wait_for(lambda: not any(map(is_running, everything)), "its processes to end")
    assert scratch() == before


def test_the_hosts_tmp_is_out_of_reach_and_names_there_are_the_sandboxs(bawn, landlock):
    held = bawn.write("/tmp/held", "the host's")
    try:
        result = bawn.sh("""cat /tmp/held; ls -A /tmp; echo own > /tmp/held; cat /tmp/held
            mkdir /tmp/d; cd /tmp/d; printf '#!/bin/sh\necho ran\n' > x; chmod +x x; /tmp/d/x
            cd /tmp; cat held; env -i sh -c 'cd /tmp; cat held ../tmp/held'; ls $TMPDIR""").check()
        assert result.stdout.split() == ["own", "ran", "own", "own", "own", "d", "held"]
        assert held.read_text() == "the host's" and not Path("/tmp/d").exists()
    finally:
        held.unlink()


def test_no_spelling_or_descriptor_reads_what_is_hidden(bawn, landlock, home, workspace):
    key = bawn.write(home / ".ssh/id", TOKEN)
    bawn.write(".env", f"KEY={TOKEN}\nPLAIN=1\n")
    bawn.write("hidden", TOKEN)
    bawn.write("shown", "shown")
    code = f"""
def held(path):
    os.symlink(path, "swapped")
    try:
        return os.open("swapped", os.O_PATH)
    finally:
        os.unlink("swapped")
for path in ({str(key)!r}, {str(workspace / ".env")!r}, "hidden", "shown"):
    for read in (lambda: open(path), lambda: open(f"/proc/self/fd/{{held(path)}}"),
                 lambda: open(f"/proc/self/root/{{os.path.abspath(path)}}"),
                 lambda: os.link(f"/proc/self/fd/{{held(path)}}", "/tmp/l") or open("/tmp/l"),
                 lambda: os.link(path, "link") or open("link")):
        try:
            print(read().read())
        except OSError:
            pass
"""
    said = bawn.python(ATTEMPT + code, "--deny-read", "hidden").check().stdout
    assert TOKEN not in said and said.count("shown") == 4 and "PLAIN=1" in said


def test_a_path_that_changes_during_the_open_reads_nothing_hidden(bawn, landlock):
    bawn.write("hidden", TOKEN)
    bawn.write("public", "public")
    code = """
import threading
libc, name, seen, going = ctypes.CDLL(None), ctypes.create_string_buffer(b"public"), set(), True
def flip():
    while going:
        ctypes.memmove(name, b"hidden", 6), ctypes.memmove(name, b"public", 6)
threading.Thread(target=flip).start()
sys.setswitchinterval(1e-5)
for _ in range(3000):
    fd = libc.open(name, 0)
    if fd >= 0:
        seen.add(os.read(fd, 99).decode()), os.close(fd)
going = False
print(*seen)
"""
    assert tried(bawn, code, "--deny-read", "hidden") == ["public"]


def test_a_file_that_the_host_saves_is_never_read(bawn, landlock, workspace):
    bawn.write(".env", f"KEY={TOKEN}\n")
    process = bawn.popen("run", "-c", "echo; until test -e done; do cat .env; done | sort -u")
    process.stdout.readline()
    for _ in range(100):
        bawn.write(bawn.outside / "new", f"KEY={TOKEN}\n").rename(workspace / ".env")
    bawn.write("done")
    said = process.stdout.read()
    assert "bawn withheld" in said and TOKEN not in said


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0", "::"])
def test_the_hosts_loopback_is_out_of_reach(bawn, landlock, address):
    family_ = socket.AF_INET6 if ":" in address else socket.AF_INET
    code = """
for host in ("127.0.0.1", "127.0.0.2", "0.0.0.0", "::1", "::ffff:127.0.0.1"):
    attempt(lambda: socket.create_connection((host, 4100), 5))
attempt(lambda: socket.socket().sendto(b"x", socket.MSG_FASTOPEN, ("127.0.0.1", 4100)))
attempt(lambda: socket.socket(proto=262).connect(("127.0.0.1", 4100)))
"""
    with socket.create_server((address, 4100), family=family_,
                              dualstack_ipv6=":" in address) as server:
        server.setblocking(False)
        assert "ok" not in tried(bawn, code)
        pytest.raises(BlockingIOError, server.accept)
        assert tried(bawn, code, "--allow-host-port", "4100")[0] == "ok"
        server.settimeout(10)
        server.accept()[0].close()


def test_no_datagram_leaves(bawn, landlock, net, workspace):
    with contextlib.ExitStack() as stack:
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        local = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 4100)), local.bind(str(workspace / "log.sock"))
        seen = tried(bawn, """
for make, to in ((lambda: socket.socket(type=socket.SOCK_DGRAM), ("127.0.0.1", 4100)),
                 (lambda: socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM), "log.sock")):
    attempt(lambda: make().sendto(b"x", to))
    attempt(lambda: make().connect(to))
    make().sendmsg([b"x"], [], 0, to)
one, other = socket.socketpair(type=socket.SOCK_DGRAM)
one.sendmsg([b"pair"], [], 0, "log.sock")
print(other.recv(9).decode(), socket.gethostbyname("allowed.test") != "")
""", "--allow-host", "allowed.test")
        assert "ok" not in seen and seen[4:] == ["pair", "True"]
        for server in (udp, local):
            pytest.raises(BlockingIOError, server.recv, 1, socket.MSG_DONTWAIT)


def test_the_hosts_abstract_sockets_are_out_of_reach(bawn, landlock):
    code = """
attempt(lambda: socket.socket(socket.AF_UNIX).connect("\\0held"))
own = socket.create_server("\\0own", family=socket.AF_UNIX)
attempt(lambda: socket.socket(socket.AF_UNIX).connect("\\0own"))
"""
    with socket.create_server("\0held", family=socket.AF_UNIX), \
            socket.create_server("\0own", family=socket.AF_UNIX) as same_name:
        assert tried(bawn, code) == ["ECONNREFUSED", "ok"]
        assert tried(bawn, code, "--allow-socket", "@held") == ["ok", "ok"]
        same_name.setblocking(False)
        pytest.raises(BlockingIOError, same_name.accept)


def test_a_server_inside_takes_no_port_of_the_hosts_and_is_not_on_the_network(bawn, landlock, net):
    code = """
import socket, sys
with socket.socket() as finder:
    finder.bind(("", 4100))
four = socket.create_server(("", 4100))
six = socket.create_server(("::", 4100), family=socket.AF_INET6)
for host, server in (("127.0.0.1", four), ("::1", six)):
    socket.create_connection((host, 4100)).sendall(b"x")
    assert server.accept()[0].recv(1) == b"x"
print(*four.getsockname(), flush=True)
sys.stdin.read()
"""
    processes = [bawn.popen("run", "--", "/usr/bin/python3", "-c", code) for _ in range(2)]
    assert [process.stdout.readline() for process in processes] == ["0.0.0.0 4100\n"] * 2
    for address in ("127.0.0.1", net.tcp("own.test", 7).address):
        pytest.raises(ConnectionRefusedError, socket.create_connection, (address, 4100))
    socket.create_server(("127.0.0.1", 4100)).close()


def test_nobody_else_can_use_the_way_to_the_gateway(bawn, landlock, net):
    server = net.tcp("allowed.test", 7)
    code = ("import socket, sys; peer = socket.create_connection(('allowed.test', 7)); "
            "peer.sendall(b'x'); print(peer.recv(1), flush=True); sys.stdin.read()")
    process = bawn.popen("run", "--allow-host", "allowed.test", "--", "python3", "-c", code)
    assert process.stdout.readline() == "b'x'\n"
    listing = subprocess.run(["ss", "-Htn", "dst", "127.254.0.0/16"], capture_output=True,
                             text=True, check=True).stdout
    address, port = re.search(r"(127\.254\.[\d.]+)\]?:(\d+)", listing).groups()
    with pytest.raises(ConnectionError), socket.create_connection((address, int(port)), 5) as peer:
        peer.sendall(b"x"), peer.recv(1)
    assert len(server.connections) == 1


def test_system_v_objects_are_the_sandboxs_own(bawn, landlock):
    def segments():
        return {line.split()[1] for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]}
    hosts = bawn.host_sh("ipcmk -M 4096").stdout.split()[-1]
    try:
        assert words(bawn, f"""
            import ctypes
            libc = ctypes.CDLL(None)
            own = libc.shmget({os.getpid()}, 4096, 0o1600)
            open("own", "w").write(str(own))
            print(own == libc.shmget({os.getpid()}, 4096, 0), libc.shmat(own, None, 0) != -1,
                  libc.shmat({hosts}, None, 0), libc.shmctl({hosts}, 0, None))
            """) == ["True", "True", "-1", "-1"]
        assert hosts in segments() and (bawn.workspace / "own").read_text() not in segments()
    finally:
        bawn.host("ipcrm", "-m", hosts)


def test_only_its_own_terminals_open(bawn, landlock):
    master, slave = os.openpty()
    os.chmod(os.ttyname(slave), 0o666)
    assert tried(bawn, f"""
attempt(lambda: open({os.ttyname(slave)!r}))
master, slave = os.openpty()
attempt(lambda: open(os.ttyname(slave), "w"))
""") == ["EACCES", "ok"]
    os.close(master), os.close(slave)


def test_a_warm_cache_never_changes_the_hosts(bawn, landlock, home):
    cached = bawn.write(home / ".cargo/registry/a/crate", "host\n", 0o644)
    result = bawn.sh("cd ~/.cargo/registry/a; cat crate; chmod 600 crate; echo own >> crate; "
                     "cat crate").check()
    assert result.stdout == "host\nhost\nown\n"
    assert (cached.read_text(), cached.stat().st_mode & 0o777) == ("host\n", 0o644)


def test_a_cache_that_was_read_is_not_left_where_a_deny_misses_it(bawn, home):
    cached = bawn.write(home / ".cargo/registry/a/crate", "host\n", 0o644)
    assert bawn.sh("cat ~/.cargo/registry/a/*", "--boundary", "landlock").stdout == "host\n"
    for boundary in ("landlock", "native"):
        result = bawn.sh("cd ~/.cargo/registry/a; cat crate; echo own >> crate; echo ran",
                         "--deny-read", "~/.cargo", "--boundary", boundary)
        assert "host" not in result.stdout and "ran" in result.stdout
        assert cached.read_text() == "host\n"


def test_a_cache_follows_the_hosts_and_moves_whole(bawn, landlock, home):
    bawn.write(home / ".cargo/registry/a/deep/unread", "deep\n")
    for text, inside in (("first\n", ""), ("older\n", "; echo own >index"), ("third\n", "")):
        bawn.write(home / ".cargo/registry/new", text).rename(home / ".cargo/registry/index")
        os.utime(home / ".cargo/registry/index", (0, 2**32 if text == "third\n" else ord(text[1])))
        read = bawn.sh(f"cd ~/.cargo/registry; cat index{inside}").stdout
        assert read == text.replace("third", "own")
    assert bawn.sh("cd ~/.cargo/registry; mv a b; cat b/deep/unread").stdout == "deep\n"


@pytest.mark.parametrize("script", [
    "mkdir /tmp/o; ln -s /tmp/o out; echo 1 >a; echo 2 >b; mv a out; mv b out; cat /tmp/o/a out/b",
    "mkdir /tmp/o; ln -s /tmp/o out; test -d out; mkdir -p out/i; cd out/i; touch f; ls /tmp/o/i",
    "cp /bin/echo /tmp/e; ln -s /tmp/e link; ./link through; stat -Lc %F link",
    "printf '#!/bin/sh\\necho $0 $1' >/tmp/s; chmod +x /tmp/s; ln -s /tmp/s alias; ./alias one;"
    " python3 -c 'import os; os.waitpid(os.posix_spawn(\"alias\", [\"a\", \"two\"], {}), 0)'",
    "touch a /tmp/f; tar -C ../d -cPf - a /tmp/f | tar -tPf -",
    "mkdir /tmp/bin; cp /bin/echo /tmp/bin/uname; PATH=/tmp/bin:$PATH; env uname mine;"
    " python3 -c 'import os; os.waitpid(os.posix_spawnp(\"uname\", [\"u\", \"too\"], {}), 0)'",
    "cp /bin/dash /tmp/shell; printf '#! /tmp/shell -e \\necho $- $1' >s; chmod +x s; env ./s one;"
    " python3 -c 'import os; os.waitpid(os.posix_spawn(os.getcwd() + \"/s\", [\"s\"], {}), 0)'",
    "echo 'echo no first line' >s; chmod +x s; PATH=:$PATH env s; env absent 2>&1 || echo $?",
    "cd /tmp; git init -q r; cd r; touch a; git add $PWD/a; git ls-files; /bin/pwd",
    "mkdir /tmp/d; git init -q /tmp/d; touch /tmp/d/f; python3 -c 'import subprocess;"
    " subprocess.run([\"git\", \"add\", \"-v\", \"/tmp/d/f\"], cwd=\"/tmp/d\", check=True)'",
    "mkdir /tmp/v; printf '#!/bin/sh\\necho $#' >/tmp/v/a; echo '#!/tmp/v/a' >/tmp/v/b;"
    " echo '#!/tmp/v/b' >/tmp/v/c; chmod +x /tmp/v/*; ln -s /tmp/v v;"
    " printf 'all:\\n\\tv/c\\n' >Makefile; make -s",
    "mkdir /tmp/d; cp /bin/pwd /tmp/d; python3 -c 'from ctypes import *; c = CDLL(None);"
    " a = create_string_buffer(200); c.posix_spawn_file_actions_init(a);"
    " c.posix_spawn_file_actions_addchdir_np(a, b\"/tmp/d\");"
    " c.posix_spawn(None, b\"./pwd\", a, None, (c_char_p * 2)(b\"pwd\"),"
    " c_void_p.in_dll(c, \"environ\")); c.wait(None); c.execl(b\"/tmp/d/pwd\", b\"pwd\", None)'",
    "cd $(mktemp -d); git init -q r; cd r; touch a; git add $PWD/a; git ls-files",
    "ln -s /usr/lib l; for p in /usr/lib /bin/sh $PWD/l/os-release /usr/none /usr/none/x; do"
    " python3 -c 'import ctypes, sys; f = ctypes.CDLL(None).realpath; f.restype = ctypes.c_char_p;"
    " print(f(sys.argv[1].encode(), None))' $p; done",
    "python3 -c 'from socket import *; s = create_server((\"0.0.0.0\", 0));"
    " c = create_connection((\"127.0.0.1\", s.getsockname()[1]));"
    " print(s.getsockname()[0], c.getsockname()[0], c.getsockname() == s.accept()[1])'",
    "python3 -c 'from multiprocessing.connection import *; own = Listener(\"/tmp/q\");"
    " print(Client(own.address).closed)'"])
def test_tmp_links_and_programs_are_as_on_native(bawn, script):
    results = []
    for boundary in ("native", "landlock"):
        results.append(bawn.sh(f"set -e; mkdir d; cd d; {script}", "--boundary", boundary).check())
        bawn.host_sh("rm -r d")
    assert results[0].stdout and results[1].stdout == results[0].stdout


LOOK_UP = """
import ctypes, errno, os, stat, sys
realpath = ctypes.CDLL(None).realpath
realpath.restype = ctypes.c_char_p
def outcome(action):
    try:
        return action()
    except OSError as error:
        return errno.errorcode[error.errno]
for path in sys.argv[1:]:
    print(path, realpath(path.encode(), None), os.access(path, os.F_OK), os.access(path, os.X_OK),
          *(outcome(lambda: stat.S_IFMT(os.stat(path, follow_symlinks=follows).st_mode))
            for follows in (True, False)),
          *(outcome(lambda: os.read(os.open(path, flags), 9)) for flags in (0, os.O_NOFOLLOW)))
"""


@pytest.mark.parametrize("flags", [[], ["--allow-read", "~"]])
def test_a_path_is_looked_up_as_on_native(bawn, home, flags):
    for name in ("a/f", "a/b/g", "closed/f", home / "notes", home / ".aws/credentials"):
        bawn.write(name, "text")
    bawn.write(".env", f"KEY={TOKEN}\n")
    bawn.host_sh("ln -s a/b ab; ln -s /tmp/t t; ln -s no gone; ln -s loop loop; ln -s ~ a/home;"
                 "ln -s /usr/../usr/lib l; ln -s ../.env a/e; ln -s /mnt m")
    names = """. a a/ a//f a/f/ a/f/. a/f/x a/no a/no/.. a/./b/../f ab/../f ab/../a ab ab/ t t/f
        t/no t/../t/f gone gone/ loop a/home/no a/home/notes a/home/.aws/credentials a/e .env closed
        closed/f closed/../a/f l/os-release l/../bin/sh /bin/../lib /usr/../tmp/t/f /usr/none/x
        /etc/../../usr/none ../project/a/f ../notes /usr/../proc/self/none /usr/bin
        /usr/bin/env /usr/bin/awk /usr/lib/os-release /usr/./lib/./os-release /./usr""".split()
    native, landlock = (
        bawn.run("--boundary", boundary, "--deny-read", "closed", *flags, "--", "sh", "-c",
                 'mkdir /tmp/t; echo own >/tmp/t/f; python3 -c "$@"', "sh", LOOK_UP, *names,
                 "./" * 300 + "a/f")
        .check().stdout.splitlines() for boundary in ("native", "landlock"))
    assert len(native) == len(names) + 1 and "b'text'" in native[-1]
    assert landlock == native


def test_whether_a_file_can_be_written_is_told_of_where_its_links_lead(bawn, home, workspace):
    bawn.write(home / "notes", "text")
    bawn.write("file", "text")
    (home / "alias").symlink_to(workspace)
    (workspace / "notes").symlink_to(home / "notes")
    script = f"for f in {home}/alias/file notes; do test -w $f && echo yes || echo no; done"
    for boundary in ("native", "landlock"):
        result = bawn.sh(script, "--boundary", boundary, "--allow-read", "~").check()
        assert result.stdout.split() == ["yes", "no"]


def test_a_file_that_is_hidden_during_the_run_is_not_called_readable(bawn, landlock):
    process = bawn.popen("run", "python3", "-c", """if True:
        import os, time
        print(os.access("/usr", os.R_OK), flush=True)
        input()
        for _ in range(1000):
            try:
                open("id_rsa").close()
                time.sleep(0.01)
            except PermissionError:
                break
        print(os.access("id_rsa", os.R_OK), os.access("id_rsa", os.F_OK))""")
    assert process.stdout.readline() == "True\n"
    bawn.write("id_rsa", f"-----BEGIN PRIVATE KEY-----\n{TOKEN}\n-----END PRIVATE KEY-----\n")
    assert process.communicate("\n")[0] == "False True\n"


@pytest.mark.root
def test_a_fifo_in_a_read_only_project_under_usr_gives_what_is_written(bawn):
    script = f"""mount -t tmpfs app /usr/src; mkfifo /usr/src/fifo
        for _ in $(seq 10); do
            echo hello >/usr/src/fifo &
            timeout 5 {paths.BAWN} run --boundary landlock cat /usr/src/fifo
        done"""
    assert bawn.host("unshare", "-m", "sh", "-ec", script).check().stdout == "hello\n" * 10


def test_each_socket_tells_its_own_peer_however_often_it_is_asked(bawn, landlock, net):
    for port in 7, 8:
        net.tcp("allowed.test", port)
    assert tried(bawn, """
for port in 7, 8:
    peer = socket.gethostbyname("allowed.test"), port
    with socket.create_connection(peer) as client:
        print(client.getpeername() == peer, client.getpeername() == peer)
attempt(socket.socket().getpeername)
with socket.socket(type=socket.SOCK_DGRAM) as lookup:
    for server in "192.0.2.1", "192.0.2.2":
        lookup.connect((server, 53))
        print(lookup.getpeername()[0])
""", "--allow-host", "allowed.test") == [*["True"] * 4, "ENOTCONN", "192.0.2.1", "192.0.2.2"]


def test_a_socket_that_was_reset_has_no_peer(bawn, both_boundaries):
    assert tried(bawn, """
import select, struct
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
attempt(client.getpeername)
with server.accept()[0] as accepted:
    accepted.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
select.select([client], [], [], 30)
attempt(client.getpeername)
""") == ["ok", "ENOTCONN"]


def test_why_a_file_cannot_be_written(bawn, outside, both_boundaries):
    bawn.write(outside / "open", "text")
    bawn.write(outside / "closed", "text").chmod(0o444)
    assert tried(bawn, f"""
libc = ctypes.CDLL(None, use_errno=True)
for name in b"open", b"closed", b"open/":
    print(libc.access(b"{outside}/" + name, os.W_OK), errno.errorcode[ctypes.get_errno()])
""", "--allow-read", outside) == ["-1", "EROFS", "-1", "EACCES", "-1", "ENOTDIR"]


@pytest.mark.parametrize("directory", ["$HOME/.d", "${TMPDIR-/tmp}", "/tmp/d"])
def test_relative_paths_from_the_home_and_tmp(bawn, both_boundaries, directory):
    script = f"""set -e; echo hi >f; d={directory}; mkdir -p $d
        ln -sr f $d/link; ln -sr . $d/project; cat $d/link $d/project/f
        f=$PWD/f; cd $d; cat $(realpath --relative-to=. $f) ../../../..$f"""
    assert bawn.sh(script).check().stdout == "hi\n" * 4


def test_a_stopped_process_holds_up_no_others_sockets(bawn, landlock):
    assert tried(bawn, """
child = os.fork()
if child == 0:
    for _ in range(1000000):
        socket.socket().close()
    os._exit(0)
for _ in range(200):
    os.kill(child, signal.SIGSTOP)
    attempt(lambda: socket.create_server(("127.0.0.1", 0)).close())
    os.kill(child, signal.SIGCONT)
    os.stat("/tmp")
os.kill(child, signal.SIGKILL)
""") == ["ok"] * 200


def test_verify_inside_knows_the_own_home(bawn, landlock):
    bawn.run(bawn.executable, "verify", "--here").check()


@pytest.mark.parametrize("library", ["view", "retry"])
def test_what_is_preloaded_needs_nothing_that_musl_or_a_small_image_lacks(bawn, library):
    listing = bawn.host("readelf", "--wide", "--dynamic", "--dyn-syms",
                        paths.BUILD / f"libexec/bawn/{library}-ahead-of-libasan.so").check().stdout
    needed = re.findall(r"GLOBAL +DEFAULT +UND (\S+)", listing)
    assert "syscall" in needed and "(NEEDED)" not in listing
    assert [name for name in needed if name[0] == "_" or "@" in name] == ["__errno_location"]
