"""--ask, `bawn approve` and --control-fd."""

import json
import os
import pty
import re
import socket
from pathlib import Path

import pytest

from lab import paths
from lab.waiting import wait_for

FETCH = "while read -r url; do curl -sf -m 30 -o /dev/null $url && echo yes || echo no; done"


class Job:
    """A run that fetches each URL that it is given, and the program at its --control-fd."""

    def __init__(self, bawn, *flags):
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(30)
        with theirs:
            self.process = bawn.popen("run", *flags, "--control-fd", theirs.fileno(), "--", "sh",
                                      "-c", FETCH, "\x1b[2J", pass_fds=[theirs.fileno()])
        self.lines = self.socket.makefile()
        self.hello = self.next("hello")

    def next(self, *types):
        return next(m for m in map(json.loads, self.lines) if m["type"] in types)

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.socket.sendall(line + b"\n")
        return self.next("ok", "error")

    def update(self, **network):
        return self.send({"type": "update", "network": network})

    def start(self, url):
        print(url, file=self.process.stdin, flush=True)

    def reached(self):
        return {"yes\n": True, "no\n": False}[self.process.stdout.readline()]

    def fetch(self, url):
        self.start(url)
        return self.reached()

    def ask(self, url):
        self.start(url)
        return self.next("question")


def waiting(bawn):
    wait_for(lambda: bawn("approve", "--json").json())
    return bawn("approve", "--json").json()[0]


def test_no_once_and_this_run(bawn, net, home):
    server, job = net.https("a.lab.test"), Job(bawn, "--ask")
    for answer, requests in (("no", 0), ("once", 1), ("run", 2)):
        job.start(server.url)
        question = waiting(bawn)
        assert (question["host"], question["port"]) == ("a.lab.test", 443)
        bawn("approve", question["id"], "maybe").check(125)
        bawn("approve", question["id"], answer).check()
        assert job.reached() == (answer != "no") and len(server.requests) == requests
    bawn("approve", question["id"], "once").check(125)
    assert job.fetch(server.url) and not (home / ".config/bawn/settings.json").exists()


@pytest.mark.parametrize("text", [
    None,
    '// mine\n{\n  "network": { /* ] */ "allowedDomains": [ // hosts\n    "b.test", // why\n]}}\n',
    '\ufeff{\r\n  // "network": {}\r\n  "_x": {"network": 1}, "quiet": true,\r\n}\r\n',
    '{"network": {"deniedDomains": [] /* é */}}',
])
def test_always_adds_to_the_settings_and_loses_nothing(bawn, net, home, text):
    server, path = net.http("a.lab.test"), home / ".config/bawn/settings.json"
    if text:
        bawn.write(path, text, 0o640)
    job = Job(bawn, "--ask")
    question = job.ask(server.url)
    assert job.send({"type": "answer", "id": question["id"], "answer": "always"})["type"] == "ok"
    assert job.reached()
    bawn.run("curl", "-sf", server.url).check()
    rest = iter(path.read_bytes().decode())
    assert all(character in rest for character in text or "")
    assert path.stat().st_mode & 0o777 == (0o640 if text else 0o600)


def test_always_leaves_a_broken_file_alone(bawn, net, home):
    server, job = net.http("a.lab.test"), Job(bawn, "--ask")
    path = bawn.write(home / ".config/bawn/settings.json", "{half")
    answer = {"type": "answer", "id": job.ask(server.url)["id"]}
    assert job.send({**answer, "answer": "always"})["type"] == "error" and not server.connections
    assert job.send({**answer, "answer": "once"})["type"] == "ok" and job.reached()
    assert path.read_text() == "{half"


def test_no_answer_means_no(bawn, net):
    server = net.http("a.lab.test")
    job = Job(bawn, "--settings", bawn.settings({"network": {"ask": True}}), "--ask-timeout", "1s")
    question = job.ask(server.url)
    assert job.next("settled") == {"type": "settled", "id": question["id"], "answer": "timeout"}
    assert not job.reached() and not server.connections
    assert "1 question got no answer" in job.process.communicate(timeout=30)[1]
    assert job.next("exit")["status"] == 0


@pytest.mark.parametrize("network", [{"strictAllowlist": True}, {"deniedDomains": ["a.lab.test"]}])
def test_what_is_never_asked(bawn, net, network):
    server = net.http("a.lab.test")
    job = Job(bawn, "--ask", "--settings", bawn.settings({"network": network}))
    assert not job.fetch(server.url) and not server.connections
    assert job.next("question", "event")["event"]["outcome"] == "deny"


def test_a_yes_that_lasts_one_request(bawn, net):
    server = net.https("a.lab.test")
    rule = {"path": "a.lab.test", "yesLasts": "request"}
    job = Job(bawn, "--ask", "--allow-host", "a.lab.test", "--settings",
              bawn.settings({"network": {"askRead": [rule]}}))
    for count in range(2):
        answer = {"type": "answer", "id": job.ask(server.url)["id"]}
        assert job.send({**answer, "answer": "run"})["type"] == "error"
        assert len(server.requests) == count
        assert job.send({**answer, "answer": "once"})["type"] == "ok" and job.reached()


@pytest.mark.parametrize("options, shown", [("-H X-HTTP-Method-Override:DELETE", "overrides"),
                                            ("-X GET -d data", "with a body")])
def test_the_answer_to_a_read_does_not_cover_a_write_spelled_get(bawn, net, options, shown):
    server = net.https("a.lab.test")
    job = Job(bawn, "--ask", "--allow-host", "a.lab.test", "--settings",
              bawn.settings({"network": {"askRead": ["a.lab.test"]}}))
    job.send({"type": "answer", "id": job.ask(server.url)["id"], "answer": "run"})
    assert job.reached() and job.fetch(server.url)
    question = job.ask(f"{options} {server.url}")
    job.send({"type": "answer", "id": question["id"], "answer": "no"})
    assert shown in question["request"] and not job.reached() and len(server.requests) == 2


def test_a_deny_that_came_while_a_request_waited_beats_a_yes(bawn, net):
    server = net.https("a.lab.test")
    job = Job(bawn, "--ask", "--allow-host", "a.lab.test", "--settings",
              bawn.settings({"network": {"askRead": ["a.lab.test"]}}))
    for denied in ([], ["a.lab.test"]):
        question = job.ask(server.url)
        assert job.update(deniedDomains=denied)["type"] == "ok"
        job.send({"type": "answer", "id": question["id"], "answer": "once"})
        assert job.reached() == (not denied) and len(server.requests) == 1


def test_a_request_rule_asks(bawn, net):
    server = net.https("a.lab.test")
    job = Job(bawn, "--ask", "--allow-host", "a.lab.test", "--settings",
              bawn.settings({"network": {"askRead": ["a.lab.test/private"], "tlsTerminate": {}}}))
    for path, answer in (("/private/a", "run"), ("/private/b", "no")):
        question = job.ask(server.url + path)
        assert question["request"].endswith(path)
        assert job.send({**question, "type": "answer", "answer": "always"})["type"] == "error"
        job.send({**question, "type": "answer", "answer": answer})
        assert job.reached() == (answer == "run")
    assert job.fetch(f"{server.url}/private/a")
    assert [request.path for request in server.requests] == ["/private/a"] * 2


@pytest.mark.parametrize("terminal", [False, True])
def test_the_dialogue(bawn, net, terminal):
    server, job = net.http("a.lab.test"), Job(bawn, "--ask")
    screen, output = pty.openpty() if terminal else os.pipe()
    approve = bawn.popen("approve", stdout=output)
    os.close(output)
    for reply, allowed in (("", False), ("o", True)):
        job.start(server.url)
        shown = b""
        while b"[N]o: " not in shown:
            shown += os.read(screen, 4096) or pytest.fail("approve ended")
        assert b"a.lab.test:80" in shown and b"\x1b[2J" not in shown
        assert (b"\x1b[" in shown) == terminal
        print(reply, file=approve.stdin, flush=True)
        assert job.reached() == allowed
    approve.stdin.close()
    assert approve.wait(30) == 0 and len(server.requests) == 1
    os.close(screen)


def test_the_channel_is_out_of_reach_inside(bawn, net):
    job = Job(bawn, "--ask")
    job.ask(net.http("a.lab.test").url)
    name = re.search(r"@(bawn-run/\S+)", Path("/proc/net/unix").read_text())[1]
    probe = f"""
import socket
for kind in socket.SOCK_SEQPACKET, socket.SOCK_STREAM:
    client = socket.socket(socket.AF_UNIX, kind)
    try:
        client.connect("\\0{name}")
        print(b"hello" in client.recv(999))
    except OSError:
        print(False)"""
    assert bawn.host("/usr/bin/python3", "-c", probe).stdout == "True\nFalse\n"
    lax = bawn.settings({"network": {"allowAllUnixSockets": True}})
    assert bawn.python(probe, "--settings", lax, "--allow-socket", f"@{name}").stdout == (
        "False\nFalse\n")
    assert bawn.run(bawn.executable, "approve", "--json").json() == [] and waiting(bawn)


def test_a_named_sandbox_asks_and_takes_no_controller(bawn, net):
    server = net.http("a.lab.test")
    process = bawn.popen("run", "--name", "n", "--idle", "0", "--ask", "curl", "-sf", server.url)
    bawn("approve", waiting(bawn)["id"], "once").check()
    assert process.wait(30) == 0 and len(server.requests) == 1
    assert "--name" in bawn.run("--name", "m", "--learn", "x", "true").check(125).stderr


def test_an_update_replaces_the_one_before(bawn, net):
    first, second = net.http("a.lab.test"), net.http("b.lab.test")
    job = Job(bawn, "--allow-host", "a.lab.test")
    assert job.fetch(first.url) and not job.fetch(second.url)
    assert job.update(allowedDomains=["b.lab.test"], deniedDomains=["a.lab.test"]) == {
        "type": "ok", "ignored": []}
    wait_for(lambda: job.fetch(second.url))
    assert not job.fetch(first.url)
    job.update()
    wait_for(lambda: job.fetch(first.url))
    assert not job.fetch(second.url)


def test_a_bad_line_changes_nothing(bawn, net):
    server, job = net.http("a.lab.test"), Job(bawn)
    allow = {"allowedDomains": ["a.lab.test"]}
    for line in (b"{", b"[]", b"\0", b"x" * (5 << 20), {"type": "answer", "id": 1, "answer": "run"},
                 {"type": "update", "network": allow, "filesystem": {"allowWrite": ["/"]}},
                 *({"type": "update", "network": {**allow, **more}} for more in (
                     {"allowHostPorts": [1]}, {"deniedDomain": []},
                     {"allowedDomains": ["*"]}))):
        assert job.send(line)["type"] == "error", line
    assert not job.fetch(server.url)
    assert job.send({"type": "update", "network": allow, "ref": 7})["ref"] == 7
    job.socket.shutdown(socket.SHUT_RDWR)
    wait_for(lambda: job.fetch(server.url))


@pytest.mark.needs_root
def test_managed_locks_bind(bawn, net, etc):
    managed, other = net.http("a.lab.test"), net.http("b.lab.test")
    etc.write("bawn/managed.json", json.dumps(
        {"network": {"allowManagedDomainsOnly": True, "allowedDomains": ["a.lab.test"]}}))
    job = Job(bawn, "--ask")
    assert not job.hello["asks"]
    assert "b.lab.test" in job.update(allowedDomains=["b.lab.test"])["ignored"][0]
    assert job.fetch(managed.url) and not job.fetch(other.url) and not other.connections


def test_the_command_does_not_get_the_descriptor(bawn):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        fd = theirs.fileno()
        result = bawn.sh(f"ls /proc/self/fd/{fd} /proc/self/fd/1", "--control-fd", fd,
                         pass_fds=[fd])
    assert result.stdout == "/proc/self/fd/1\n"


def test_the_documented_example(bawn, net):
    allowed, other = net.http("a.example.test"), net.http("b.test")
    page = (paths.SOURCE / "docs/reference/embedding.md").read_text()
    code = re.search(r"```python\n(.*?)```", page, re.S)
    result = bawn.host("/usr/bin/python3", "-c", code[1], "sh", "-c",
                       f"curl -s {other.url} >/dev/null; curl -s {allowed.url}",
                       env={"PATH": f"{bawn.executable.parent}:{paths.SYSTEM_PATH}"}).check()
    assert result.stdout.startswith("hello from") and result.stderr == "refused: b.test:80\n"
    assert not other.connections


def test_an_allowed_host_outlasts_the_update_that_had_it(bawn, net):
    kept, other, job = net.http("a.lab.test"), net.http("b.lab.test"), Job(bawn)
    job.update(allowedDomains=["a.lab.test", "b.lab.test"])
    bawn("allow", "connect", "a.lab.test").check()
    job.update()
    assert job.fetch(kept.url) and not job.fetch(other.url) and not other.connections


@pytest.mark.needs_root
def test_the_hello_names_what_a_lock_dropped(bawn, etc):
    bawn.write("s.json", {"network": {"allowedDomains": ["c.lab.test"]}})
    flags = "--allow-host", "b.lab.test", "--settings", "s.json"
    assert Job(bawn, *flags).hello["ignored"] == []
    etc.write("bawn/managed.json", json.dumps({"network": {"allowManagedDomainsOnly": True}}))
    by_flag, by_file = Job(bawn, *flags).hello["ignored"]
    assert "b.lab.test" in by_flag and "c.lab.test" in by_file
