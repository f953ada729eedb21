"""One suite for every boundary. A start can take seconds, so each run checks many things."""

import json
import os
import signal
import socket
from pathlib import Path

import pytest

import walls
from lab import paths
from lab.processes import family, is_running
from lab.waiting import wait_for
from test_terminal import screen  # noqa: F401
from walls import engine_named  # noqa: F401

REAL = "ghp_Zq8Lm2Xw9Kd4Tn7Vb1Rc6Hy3Js5Pf0GaEuOi"
PROBE = paths.SOURCE / "tests/probes/conformance.py"


@pytest.fixture(params=["native", "landlock", "capabilities", "proc", "container", "gvisor", "vm"])
def wall(request, bawn, engine_named):  # noqa: F811
    """The flags that choose the boundary."""
    return walls.flags_for(request.param, bawn, engine_named)


def failed(outcome):
    return outcome is False or str(outcome).startswith("failed: ")


def check_files(seen, bawn, summary):
    workspace, outside = bawn.workspace, bawn.outside
    assert (seen["read"], seen["read granted"], seen["tmp"]) == ("old\n", "old", "y\n")
    for name in ("read hidden", "read key", "write ungranted", "write system"):
        assert failed(seen[name]), name
    [note] = seen["read dotenv"].splitlines()
    assert note.startswith("# bawn withheld")
    assert (workspace / "source").read_text() == "old\nmore\n"
    assert (workspace / "link").read_text() == "new\n" and not (workspace / "doomed").exists()
    assert (workspace / "made").stat().st_uid == bawn.uid
    assert bawn.host_sh("git log --format=%s").stdout == "inside\n", seen["git"]
    assert (outside / "granted/file").read_text() == "new"
    assert (outside / "shown/file").read_text() == "old"
    assert not Path("/tmp/bawn-conformance").exists()
    for name in ("frozen.lock", ".mcp.json", ".git/hooks/pre-commit"):
        assert not (workspace / name).exists() and name in summary
    assert (workspace / ".envrc").exists() and ".envrc" in summary.partition("outside later")[2]
    assert bawn("stage", "list", "--json").check().json() == []


def check_network(seen, api, refused, summary):
    assert seen["https"] == "hello from allowed.test\n"
    assert [request.headers["Key"] for request in api.requests] == [REAL]
    assert seen["server first"] == "welcome\n"
    for name in ("half-close", "literal", "host port", "own port", "own socket"):
        assert seen[name] is True, (name, seen[name])
    for name in ("other name", "other port", "other host port", "host socket"):
        assert failed(seen[name]), name
    assert not any(server.connections for server in refused)
    assert "other.test" in summary and "allowed.test:8" in summary


def test_one_policy_holds(bawn, wall, net, home, workspace, outside):
    check_one_policy(bawn, wall, net, home, workspace, outside)


def check_one_policy(bawn, wall, net, home, workspace, outside, escaped="a b\n\udcff"):
    for path in ("doomed", ".env", home / ".ssh/id", outside / "shown/hidden",
                 outside / "shown/file", outside / "granted/file"):
        bawn.write(path, "old")
    bawn.write("source", "old\n")
    bawn.write(".gitignore", ".env\n")
    api, literal = net.https("allowed.test"), net.tcp("203.0.113.99", 7)
    net.tcp("allowed.test", 7), net.tcp("localhost", 5432)
    net.tcp("allowed.test", 2222, lambda client: client.sendall(b"welcome\n"))
    refused = [net.tcp("other.test", 7), net.tcp("allowed.test", 8), net.tcp("localhost", 5433)]
    hosts = [f"allowed.test:{port}" for port in (443, 7, 2222)] + [f"{literal.address}:7"]
    with socket.create_server(str(workspace / "host.sock"), family=socket.AF_UNIX) as listener:
        result = bawn.run(
            *wall, *(f"--allow-host={host}" for host in hosts), "--allow-host-port", "5432",
            "--secret", "TOKEN=allowed.test:443", "--allow-read", PROBE,
            "--allow-read", outside / "shown", "--deny-read", outside / "shown/hidden",
            "--allow-write", outside / "granted",
            "--deny-write", "frozen.*", "--events", outside / "events",
            "--", "/usr/bin/python3", PROBE, outside, literal.address, "", escaped,
            env={"TOKEN": REAL, "PLAIN": "kept", "MY_PASSWORD": "made up",
                 # Where only /proc is refused, its settings cannot open the low ports.
                 "OWN_PORT": "443" if wall else "4430"}, timeout=170).check(7)
        listener.setblocking(False)
        pytest.raises(BlockingIOError, listener.accept)
    seen = result.json()
    assert result.stderr.startswith("on stderr\n")
    assert seen["identity"] == [bawn.uid, str(workspace), bawn.uid, ["", escaped]]
    stand_in = seen["environment"].pop("TOKEN")
    assert stand_in != REAL and len(stand_in) == len(REAL)
    assert seen["environment"] == {"PLAIN": "kept", "MY_PASSWORD": None}
    assert seen["capabilities"] in ([0, 0, 1], [0, 0])  # gVisor does not show NoNewPrivs
    assert failed(seen["user namespace"])
    check_files(seen, bawn, result.stderr)
    check_network(seen, api, refused, result.stderr)
    events = map(json.loads, (outside / "events").read_text().splitlines())
    denied = {event["target"] for event in events if event.get("outcome") == "deny"}
    assert {"other.test", str(workspace / ".mcp.json")} <= denied


def test_a_run_is_undone(bawn, wall):
    files = [bawn.write(name, "mine") for name in ("removed", "changed")]
    bawn.sh("rm removed; echo x >changed; touch made", *wall, timeout=170).check()
    assert not files[0].exists() and (bawn.workspace / "made").exists()
    bawn("undo", "--yes").check()
    assert [file.read_text() for file in files] == ["mine"] * 2
    assert not (bawn.workspace / "made").exists()


def test_streams_a_published_port_and_signals(bawn, wall):
    server = """
import signal, socket, sys
signal.signal(signal.SIGUSR1, lambda *_: print("signalled", flush=True))
listener = socket.create_server(("127.0.0.1", 8080))
print(len(sys.stdin.read()), flush=True)
with listener.accept()[0] as client:
    client.sendall(client.makefile("rb").read().upper())
print("x" * 1000000, flush=True)
print("after", file=sys.stderr, flush=True)
listener.accept()
"""
    process = bawn.popen("run", *wall, "--publish", "8080", "--", "/usr/bin/python3", "-c", server,
                         stderr=-2)
    process.stdin.write("y" * 1000000)
    process.stdin.close()
    assert process.stdout.readline() == "1000000\n"
    with socket.create_connection(("127.0.0.1", 8080), timeout=60) as client:
        client.sendall(b"hello")
        client.shutdown(socket.SHUT_WR)
        assert client.makefile().read() == "HELLO"
    assert process.stdout.readline() == "x" * 1000000 + "\n"
    assert process.stdout.readline() == "after\n"
    process.send_signal(signal.SIGUSR1)
    assert process.stdout.readline() == "signalled\n"
    process.terminate()
    assert process.wait(timeout=60) == 128 + signal.SIGTERM


@pytest.fixture
def terminal(wall, request):
    """Its shell starts once the user's environment names the engine."""
    return request.getfixturevalue("screen")


def test_the_terminal_then_sigkill_leaves_nothing(bawn, wall, terminal, engine_named):  # noqa: F811
    mounts = Path("/proc/self/mounts").read_text()
    terminal.type(f"sh -c 'echo $$ >../pid; exec bawn run {' '.join(map(str, wall))} "
                  "--env PS1=inner: -- sh -i'\n")
    wait_for(lambda: (bawn.home / "pid").exists())
    terminal.expect("\ninner:", timeout=120)
    terminal.type("stty size\n")
    terminal.expect("24 80\r\ninner:")
    terminal.resize(31, 101)
    terminal.type("for i in $(seq 200); do [ \"$(stty size)\" = '24 80' ] || break; "
                  "sleep .05; done; stty size\n")
    terminal.expect("31 101\r\ninner:")
    terminal.type("sh -c 'echo $((6 * 7)); exec sleep 100'\n")
    terminal.expect("42\r\n")
    terminal.type("\x03")
    terminal.expect("inner:")
    terminal.type("echo status $?\n")
    terminal.expect("status 130")

    launcher = int((bawn.home / "pid").read_text())
    processes = family(launcher)
    scratch = walls.scratch_of(processes)
    assert len(processes) > 2 and bool(scratch) == ("container" in wall)
    os.kill(launcher, signal.SIGKILL)
    wait_for(lambda: not any(map(is_running, processes)), "its processes to end")
    assert not any(directory.exists() for directory in scratch)
    assert Path("/proc/self/mounts").read_text() == mounts
    assert "container" not in wall or engine_named("podman").leftovers() == []


def test_verify_passes(bawn, wall):
    assert bawn("verify", *wall, timeout=170).check().stdout
