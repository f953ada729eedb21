"""bawn as srt. A test that takes `srt` runs on sandbox-runtime too, with the same expectations."""

import json
import os
import signal
import uuid
from pathlib import Path

import pytest

from lab.waiting import wait_for
from runtimes import SRT, real_srt
from test_srt_proxy import Host


@pytest.fixture(params=["bawn", "sandbox-runtime"])
def srt(request):
    return [SRT] if request.param == "bawn" else real_srt()


def config(allowed=(), denied=(), **filesystem):
    return {"network": {"allowedDomains": list(allowed), "deniedDomains": list(denied)},
            "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": [], **filesystem}}


def writable(*paths):
    """A script that prints those of the paths that it could append to."""
    return "".join(f"(mkdir -p $(dirname {p}) && echo >>{p}) 2>/dev/null && echo {p};"
                   for p in paths)


def test_without_settings_all_is_readable_and_nothing_else(bawn, srt, net, home, workspace):
    server = net.http("a.lab.test")
    bawn.write(home / ".ssh/id_ed25519", "made-up\n")
    seen = bawn.write(f"/tmp/srt-test-{uuid.uuid4()}", "tmp\n")
    result = bawn.host(*srt, "-c", f"cat ~/.ssh/id_ed25519 {seen}; echo $API_TOKEN; "
                       f"{writable('new', seen)} curl -s {server.url}; exit 7",
                       env={"API_TOKEN": "kept"}).check(7)
    seen.unlink()
    assert result.stdout.startswith(
        "made-up\ntmp\nkept\nConnection blocked by network allowlist\n")
    assert "--allow-host" not in result.stdout
    assert result.stderr == "" and not server.connections and not (workspace / "new").exists()


def test_path_rules_and_mandatory_denies(bawn, srt, home, workspace):
    bawn.write(home / ".srt-settings.json", config(
        allowWrite=["."], denyWrite=["locked"], denyRead=["~/private", ".env"],
        allowRead=["~/private/open"]))
    for name in ("~/private/key", "~/private/open/note", ".env", "locked/file", "a/b/.bashrc",
                 "a/.vscode/tasks.json", "a/b/c/.bashrc"):
        bawn.write(name.replace("~", str(home)), f"{Path(name).name}\n")
    refused = ["locked/file", "../outside", ".bashrc", ".gitconfig", ".gitmodules", ".mcp.json",
               ".ripgreprc", ".vscode/x", ".idea/x", ".claude/commands/x", ".claude/agents/x",
               ".git/hooks/pre-commit", "a/b/.bashrc", "a/.vscode/tasks.json"]
    allowed = ["new", "a/b/c/.bashrc", "a/.zshrc"]
    result = bawn.host(*srt, "-c", "cat ~/private/key ~/private/open/note .env 2>/dev/null;"
                       + writable(*refused, *allowed))
    assert result.stdout.split() == ["note", *allowed]
    assert (workspace / "new").exists() and not (workspace / ".bashrc").exists()


def test_hosts_and_refusals(bawn, srt, net):
    allowed, denied, other = (net.https(name) for name in ("a.lab.test", "no.lab.test", "b.test"))
    settings = bawn.settings(config(["*.lab.test"], ["no.lab.test"]))
    result = bawn.host(*srt, "--settings", settings, "-c", f"""
        curl -s {allowed.url} | grep -o 'hello from'
        curl -s -x $FTP_PROXY {allowed.url} | grep -o 'hello from'
        curl -s -x $FTP_PROXY {other.url}; echo $?
        for url in {denied.url} {other.url} http://b.test; do
            curl -si $url | tr -d '\\r' | grep -ioE '^HTTP/1.1 403|^x-proxy-error.*'
        done""")
    refusal = ["HTTP/1.1 403", "X-Proxy-Error: blocked-by-allowlist"]
    assert result.stdout.splitlines() == ["hello from"] * 2 + ["97"] + refusal * 3
    assert not denied.connections and not other.connections


def test_a_masked_variable_reaches_only_its_host(bawn, srt, net, ca):
    server = net.https("a.lab.test")
    settings = config(["a.lab.test"])
    settings["network"]["tlsTerminate"] = {}
    settings["credentials"] = {"envVars": [{"name": "TOKEN", "mode": "mask"},
                                           {"name": "GONE", "mode": "deny"}]}
    result = bawn.host(*srt, "-s", bawn.settings(settings), "-c",
                       f'echo "$TOKEN $GONE"; curl -s -H "Authorization: $TOKEN" {server.url}',
                       env={"TOKEN": "made-up-1234567890", "GONE": "made-up",
                            "NODE_EXTRA_CA_CERTS": ca.path}).check()
    assert "made-up" not in result.stdout
    assert server.requests[0].headers["Authorization"] == "made-up-1234567890"


def test_the_variables_are_those_of_sandbox_runtime(bawn):
    ours, theirs = (dict(line.split("=", 1) for line in bawn.host(*srt, "env").stdout.splitlines())
                    for srt in ([SRT], real_srt()))
    assert theirs.keys() - ours.keys() <= {
        "GIT_SSH_COMMAND", "GIT_CONFIG_PARAMETERS", "JAVA_TOOL_OPTIONS", "CLOUDSDK_PROXY_USERNAME",
        "CLOUDSDK_PROXY_PASSWORD", "CLAUDE_CODE_HOST_HTTP_PROXY_PORT",
        "CLAUDE_CODE_HOST_SOCKS_PROXY_PORT"}
    assert ours.keys() - theirs.keys() == {"BAWN_SANDBOX"}
    for name in ours.keys() & theirs.keys() - {"SHLVL", "TMPDIR"}:
        scheme, at, address = theirs[name].partition("@")
        assert ours[name] == (f"{scheme.split('//')[0]}//{address}" if at else theirs[name]), name


def test_words_arrive_whole_and_a_signal_is_128_and_its_number(bawn, srt):
    result = bawn.host(*srt, "--", "sh", "-c", 'printf "[%s]" "$@"; kill -9 $$', "sh", "a b", "",
                       "$HOME", "it's", "-d").check(128 + 9)
    assert result.stdout == "[a b][][$HOME][it's][-d]"


def test_its_own_errors_are_1_and_nothing_runs(bawn, srt, home):
    assert not bawn.host(*srt, "-s", "absent.json", "echo", "ran").check(1).stdout
    assert not bawn.host(*srt, "--control-fd", 2, "echo", "ran").check(1).stdout
    bawn.write(home / ".srt-settings.json", "")
    assert not bawn.host(*srt, "echo", "ran").check(1).stdout


def test_a_control_line_replaces_the_host_lists(bawn, srt, net):
    first, second = net.http("a.lab.test"), net.http("b.lab.test")
    reader, writer = os.pipe()
    process = bawn.host_popen(
        *srt, "-s", bawn.settings(config(["a.lab.test"])), "--control-fd", reader, "-c",
        "while read -r url; do curl -so /dev/null -w '%{http_code}\\n' $url; done",
        pass_fds=[reader])
    os.close(reader)

    def status(server):
        print(server.url, file=process.stdin, flush=True)
        return int(process.stdout.readline())

    assert (status(first), status(second)) == (200, 403)
    os.write(writer, b"{}\n" + json.dumps(config(["b.lab.test"])).encode() + b"\n")
    os.close(writer)
    assert "ignored, previous config still in force" in process.stderr.readline()
    wait_for(lambda: status(second) == 200)
    assert status(first) == 403


def test_the_proxy_asks_its_decider(bawn, srt, net):
    server = net.http("a.lab.test")
    host = Host(bawn, program=srt)
    question, answer = host.decide({"action": "allow"}, f"{server.url}/a?b")
    assert {key: question[key] for key in ("t", "method", "host", "port", "path", "query")} == {
        "t": "req", "method": "GET", "host": "a.lab.test", "port": 80, "path": "/a", "query": "b"}
    assert "hello from" in answer
    _, answer = host.decide({"action": "deny", "status": 429, "reason": "later"}, server.url)
    assert " 429 " in answer and "X-Deny-Reason: decider\n" in answer
    assert "X-Deny-Reason: host_not_allowed" in host.curl("http://no.lab.test").stdout.read()
    host.process.stdin.close()
    assert host.process.wait(30) == 0 and len(server.requests) == 1


@pytest.mark.parametrize("words, status, output", [
    (["echo", "-d", "-c", "x", "--", "-h"], 0, "-d -c x -- -h\n"),
    (["echo one && echo two"], 0, "one\ntwo\n"),
    (["-dc", "echo hi"], 0, "hi\n"),
    (["-cecho hi"], 0, "hi\n"),
    (["exit", "125"], 125, ""),
    (["no-such-program"], 127, ""),
    (["--", "echo", "--settings", "x"], 0, "--settings x\n"),
    (["echo", "--settings", "x"], 1, ""),
    (["--setings", "x", "echo"], 1, ""),
    (["--control-fd", "9", "echo"], 1, ""),
    (["windows-install"], 1, ""),
    (["-s"], 1, ""),
    ([], 1, ""),
])
def test_options_end_at_the_command(bawn, words, status, output):
    assert bawn.host(SRT, *words).check(status).stdout == output


def test_faults_of_sandbox_runtime_are_not_kept(bawn, home, workspace):
    settings = bawn.settings(config(allowWrite=["~"], denyWrite=["**/*.pem"]))
    result = bawn.host(SRT, "-d", "-s", settings, "-c", "ls -A; rm $(mktemp) && "
                       + writable("a/key.pem", "../.srt-settings.json", "a/key.txt"))
    assert result.stdout.split() == [".git", "a/key.txt"] and "key.pem" in result.stderr
    assert not (home / ".srt-settings.json").exists() and not (workspace / "a/key.pem").exists()


def test_a_signal_to_srt_is_not_a_success(bawn):
    process = bawn.host_popen(SRT, "-c", "echo ready; exec sleep 30")
    assert process.stdout.readline() == "ready\n"
    process.terminate()
    assert process.wait(30) == 128 + signal.SIGTERM


def test_the_search_depth_is_read(bawn):
    bawn.write("a/b/c/.bashrc")
    settings = bawn.settings({**config(allowWrite=["."]), "mandatoryDenySearchDepth": 4})
    result = bawn.host(SRT, "-s", settings, "-c", writable("a/b/c/.bashrc", "a/b/c/other"))
    assert result.stdout == "a/b/c/other\n"


def test_an_open_filesystem_keeps_the_protected_names(bawn):
    result = bawn.host(SRT, "-s", bawn.settings(config(default="allow")), "-c",
                       writable(".bashrc", "../other"))
    assert result.stdout == "../other\n"


def test_a_control_line_can_exclude_a_host_from_termination(bawn, net):
    server, settings = net.https("a.lab.test"), config(["a.lab.test"])
    settings["network"]["tlsTerminate"] = {}
    reader, writer = os.pipe()
    process = bawn.host_popen(
        SRT, "-s", bawn.settings(settings), "--control-fd", reader, "-c",
        f"while read -r _; do curl -sv {server.url} 2>&1 | grep issuer: || echo; done",
        pass_fds=[reader])
    os.close(reader)

    def issuer():
        print(file=process.stdin, flush=True)
        return process.stdout.readline().strip()

    terminated = issuer()
    settings["network"]["tlsTerminate"] = {"excludeDomains": ["a.lab.test"]}
    os.write(writer, json.dumps(settings).encode())
    os.close(writer)
    wait_for(lambda: issuer() not in (terminated, ""))
    assert terminated


def test_a_hidden_directory_takes_no_writes(bawn):
    bawn.write("private/key")
    settings = bawn.settings(config(allowWrite=["."], denyRead=["private"]))
    assert bawn.host(SRT, "-s", settings, "-c", writable("private/new", "new")).stdout == "new\n"
