"""Refusals that explain themselves, and `bawn allow`, `status` and `log`."""

import json
import re
import socket

import pytest

from lab import tools
from lab.running import Running
from lab.waiting import wait_for

TOKEN = "ghp_" + "MadeUp0123456789" * 2 + "abcd"


@pytest.fixture(params=["native", "landlock"])
def boundary(request):
    return "--boundary", request.param


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize("scheme, port", [("http", 80), ("https", 443), ("https", 4873)])
def test_a_refused_request_gets_its_reason_and_the_cure_works(bawn, net, boundary, scheme, port):
    server = getattr(net, scheme)("a.lab.test", port=port)
    inside = Running(bawn, *boundary)
    fetch = f"curl -s -w %{{http_code}} {server.url}/"
    body = inside(fetch)
    assert body.endswith("403") and "network.allowedDomains" in body
    assert not server.requests and not net.dns.names
    [line] = re.findall(r"bawn (allow connect \S+)", body)
    assert line == f"allow connect a.lab.test:{port}"
    bawn(*line.split()).check()
    assert inside(fetch).endswith("200") and len(server.requests) == 1
    assert inside.end().count("connect a.lab.test") == 1


def test_npm_gives_up_at_once(bawn, net):
    result = bawn.run("--", tools.system("npm"), "view", "left-pad", "--registry",
                      "https://registry.lab.test", timeout=20).check(1)
    assert "E403" in result.stderr and not net.dns.names


def test_a_deny_binds(bawn, net, outside):
    server, secret = net.https("a.lab.test"), bawn.write(outside / "secret", "text")
    inside = Running(bawn, "--deny-host", "a.lab.test", "--deny-read", secret, "--deny-write", "x")
    body = inside(f"curl -s {server.url}")
    assert 'network.deniedDomains "a.lab.test"' in body and "bawn allow" not in body
    for rule in (("connect", "a.lab.test"), ("read", secret), ("write", secret), ("write", "x")):
        assert "--deny-" in bawn("allow", *rule).check(125).stderr
    bawn("allow", "connect", "*.lab.test").check()
    assert "text" not in inside(f"curl -s {server.url}; cat {secret}") and not server.requests
    assert inside(f"curl -s -w %{{http_code}} {net.https('b.lab.test').url}").endswith("200")


def test_a_managed_lock_binds(bawn, net, etc, outside):
    etc.write("bawn/managed.json", json.dumps({
        "network": {"allowManagedDomainsOnly": True}}))
    server, inside = net.https("a.lab.test"), Running(bawn)
    assert "administrator" in bawn("allow", "--always", "connect", "a.lab.test").check(125).stderr
    assert "bawn allow" not in inside(f"curl -s {server.url}") and not server.requests
    bawn("allow", "read", outside).check()


@pytest.mark.parametrize("place", ["outside", "home"])
def test_reads_and_writes(bawn, home, outside, boundary, place):
    folder = {"outside": outside, "home": home}[place] / "shared data"
    bawn.write(folder / "f", "content")
    bawn.host("git", "init", "-q", folder).check()
    bawn.write(folder.with_name("other") / "f", "private")
    inside = Running(bawn, *boundary)
    assert "No such file" in inside(f"cat '{folder}/f'")
    assert f"bawn allow read '{folder}'" in inside(f"bawn why read '{folder}'")
    bawn("allow", "read", folder).check()
    assert inside(f"cat '{folder}/f'") == "content"
    assert inside(f"bawn why read '{folder}'").startswith("allowed")
    assert "Read-only" in inside(f"echo x >'{folder}/f'")
    bawn("allow", "write", folder).check()
    assert inside(f"cd '{folder}' && echo new >f && mkdir d") == ""
    assert (folder / "f").read_text() == "new\n"
    assert "denied" in inside("echo x >.git/hooks/pre-push")
    assert not (folder / ".git/hooks/pre-push").exists()
    assert "private" not in inside("cat ../other/f")
    inside.end()
    bawn("undo", "--yes").check()
    assert (folder / "f").read_text() == "content"


def test_a_withheld_file(bawn, boundary):
    bawn.write(".env", f"TOKEN={TOKEN}\n")
    bawn.write("sub/.env", f"TOKEN={TOKEN}\n")
    inside = Running(bawn, *boundary)
    assert TOKEN not in inside("cat .env")
    bawn("allow", "read", ".env").check()
    assert TOKEN in inside("cat .env") and TOKEN not in inside("cat sub/.env")
    bawn.host_sh(f"echo NEW={TOKEN} >new; mv new .env")
    assert inside("sleep 0.3; cat .env") == f"NEW={TOKEN}\n"


def test_opening_a_folder_keeps_its_credentials_hidden(bawn, home, boundary):
    bawn.write(home / ".aws/credentials", TOKEN)
    bawn.write(home / "notes", "notes")
    inside = Running(bawn, *boundary)
    bawn("allow", "read", home).check()
    assert TOKEN not in inside(f"cat {home}/.aws/credentials")
    assert inside(f"cat {home}/notes") == "notes"


def test_ports(bawn, net, boundary):
    server, outer = net.http("127.0.0.1", port=free_port()), free_port()
    inside = Running(bawn, *boundary)
    fetch = f"curl -s -o /dev/null -w %{{http_code}} {server.url}"
    assert inside(fetch) == "000"
    bawn("allow", "host-port", server.port).check()
    assert inside(fetch) == "200"
    bawn.write("page", "served")
    inside("python3 -m http.server 5173 >/dev/null 2>&1 &")
    get = ("curl", "-s", f"http://localhost:{outer}/page")
    bawn.host(*get).check(7)
    bawn("allow", "publish", f"{outer}:5173").check()
    wait_for(lambda: bawn.host(*get).stdout == "served")
    assert "in use" in bawn("allow", "publish", server.port).check(125).stderr


def test_two_work_trees_serve_one_port_at_once(bawn, boundary):
    ports = free_port(), free_port()
    for port in ports:
        bawn.write(f"{port}/page", str(port))
        bawn.popen("run", *boundary, "--publish", f"{port}:5173", "--", "python3", "-m",
                   "http.server", "5173", cwd=str(port))
    for port in ports:
        wait_for(lambda: bawn.host("curl", "-s", f"localhost:{port}/page").stdout == str(port))


def test_always_is_for_this_workspace(bawn, net, outside):
    server = net.https("a.lab.test")
    assert "--always" in bawn("allow", "connect", "a.lab.test").check(125).stderr
    bawn("allow", "--always", "connect", "a.lab.test").check()
    bawn("allow", "--always", "publish", f"{free_port()}:80").check()
    bawn.run("--", "curl", "-f", server.url).check()
    bawn.host_sh(f"git init -q {outside}/other")
    other = Running(bawn, "--workspace", outside / "other")
    bawn("allow", "--always", "connect", "a.lab.test").check()
    assert other(f"curl -sf {server.url}; echo $?") == "22\n" and len(server.requests) == 1


def test_nothing_inside_can_widen(bawn, net, home, boundary):
    server, first = net.https("a.lab.test"), Running(bawn)
    [run] = bawn("status", "--json").json()
    message = json.dumps({"type": "allow", "what": "connect", "value": "a.lab.test"})
    bawn.write("send.py", f"""import socket
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as s:
    s.connect("\\0bawn-run/{bawn.uid}/{run['run']}")
    s.send({message!r}.encode() + b"\\n")
    while b'"ok"' not in s.recv(9999): pass""")
    second = Running(bawn, *boundary, "--allow-socket", "@*", "--allow-write", home / ".local")
    assert "inside a sandbox" in second("bawn allow connect a.lab.test")
    second("env -u BAWN_SANDBOX bawn allow --always connect a.lab.test")
    assert "Error" in second("python3 send.py")
    fetch = f"curl -sf {server.url} >/dev/null; echo $?"
    assert first(fetch) == second(fetch) == bawn.sh(fetch).stdout == "22\n"
    bawn.host("python3", "send.py").check()
    assert first(fetch) == "0\n"


@pytest.mark.parametrize("words", [
    [], ["connect"], ["conect", "a.test"], ["connect", "a b"], ["connect", "*"], ["connect", ""],
    ["publish", "0"], ["publish", "1:2:3"], ["host-port", "1:2"], ["host-port", "70000"],
    ["read", ""], ["read", "a", "b"], ["write", "~/.local/state/bawn/runs"]])
def test_bad_input_changes_no_rule(bawn, words):
    Running(bawn)
    before = bawn("policy").stdout
    assert bawn("allow", "--always", *words).check(125).stderr.startswith("bawn: ")
    assert bawn("policy").stdout == before


def test_status_and_log(bawn, home, workspace):
    assert "No sandbox" in bawn("status").check().stdout
    assert "no run" in bawn("log").check(125).stderr
    follower = bawn.popen("status", "--follow")
    follower.stdout.readline()
    inside = Running(bawn)
    inside(f"curl -s https://a.lab.test/?key={TOKEN}; touch made /etc/x")
    wait_for(lambda: "bawn allow connect a.lab.test" in bawn("status").check().stdout)
    [run] = bawn("status", "--json").json()
    assert (run["workspace"], run["pid"]) == (str(workspace), inside.process.pid)
    assert any("refused connect a.lab.test" in line for line in follower.stdout)
    inside.end()
    bawn.run("--", "sh", "-c", "exit 3", "\x1b[2J", "--token", "hunter2hunter2", TOKEN).check(3)
    last = bawn("log").check().stdout
    assert "status 3" in last and "\x1b" not in last
    earlier = bawn("log", "--json", run["run"]).json()
    assert earlier["changes"] == [{"path": "made", "change": "added"}]
    assert "a.lab.test" in [event["target"] for event in earlier["events"]]
    kept = (home / ".local/state/bawn/runs/log.jsonl").read_text()
    assert TOKEN not in kept and "hunter2" not in kept


def test_the_log_is_rotated(bawn, home):
    log = bawn.write(home / ".local/state/bawn/runs/log.jsonl", "{}\n" * 400000)
    bawn.sh("exit 4").check(4)
    assert log.stat().st_size < 1000 and "status 4" in bawn("log").check().stdout


def test_a_question_rings_and_sends_a_notice(bawn, net, outside):
    bawn.write(outside / "bin/notify-send", f'#!/bin/sh\necho "$@" >{outside}/notice\n', 0o755)
    command = f"{bawn.executable} run --ask --ask-timeout 1s -- curl -s https://a.lab.test"
    result = bawn.host("script", "-qec", command, "/dev/null",
                       env={"PATH": f"{outside}/bin:{bawn.env['PATH']}"})
    assert "\a" in result.stdout and "a.lab.test" in (outside / "notice").read_text()


@pytest.mark.parametrize("words", [
    ["-u", "admin:Hunter2pw9"], ["-pHunter2pw9"], ["-H", "X-Api-Key: Hunter2pw9"],
    ["-H", "Authorization: token Hunter2pw9"], ["from-a-variable-Hunter2pw9"]])
def test_the_log_has_no_password(bawn, words):
    bawn.run("--", "true", "shown", *words, env={"V": "from-a-variable-Hunter2pw9"}).check()
    logged = bawn("log").check().stdout
    assert "shown" in logged and "Hunter2" not in logged


def test_the_usual_state_is_hidden_from_a_run_that_has_another(bawn, home):
    bawn.write("notes", "private")
    bawn.write(home / "plain", "private")
    bawn.sh("rm notes").check()
    found = bawn.sh("grep -rls private ~", "--allow-read", home,
                    env={"XDG_STATE_HOME": home / ".2"})
    assert found.stdout == f"{home}/plain\n"


def test_a_rule_that_would_do_nothing_is_refused_and_not_kept(bawn, net, home):
    inside = Running(bawn, "--deny-host", "a.lab.test")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        for rule in (("connect", "a.lab.test"), ("ssh", "a.lab.test:2222"), ("write", ".git/hooks"),
                     ("publish", busy.getsockname()[1])):
            assert "Allowed" not in bawn("allow", "--always", *rule).check(125).stdout
    assert not list(home.glob(".local/state/bawn/runs/allowed/*"))
    bawn("allow", "--always", "connect", "b.lab.test").check()
    assert list(home.glob(".local/state/bawn/runs/allowed/*"))
    inside.end()


@pytest.mark.parametrize("value", ["hunter two,words", "a&hunter;b=", "hunter " + "x " * 600])
def test_the_log_has_no_part_of_a_secret_variable(bawn, value):
    bawn.run("--", "true", "shown", value, env={"DB_PASSWORD": value}).check()
    logged = bawn("log").check().stdout
    assert "shown" in logged and "hunter" not in logged


def test_a_long_user_name_stays_in_the_log(bawn, outside):
    bawn.run("--", "touch", outside / "alexander", env={"USER": "alexander"}).check(1)
    logged = bawn("log").check().stdout
    assert f"bawn allow write {outside}/alexander" in logged and "withheld" not in logged
