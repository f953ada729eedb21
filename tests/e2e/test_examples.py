"""The examples in the README, the docs and the manuals work.

Each one must be matched below: by what it does when it runs, or by the reason that it is not run.
A page's commands run in order, as written, in one shell.
"""

import functools
import json
import re
import socket
from dataclasses import dataclass
from pathlib import Path

import pytest

import examples
from lab import paths, services, tools
from lab.http import Response
from lab.user import TIMEOUT

TOKEN = "ghp_MadeUpMadeUpMadeUpMadeUpMadeUp012345"
PROXY_TOKEN = "made-up-proxy-token"


@dataclass(frozen=True)
class Runs:
    """`output` is searched for in what the command and then `after` print."""

    pattern: str
    output: str
    status: int = 0
    before: str = ""
    after: str = ""
    ready: str = ""  # of a server: it stays in the background once this command succeeds
    needs: tuple[str, ...] = ()


@dataclass(frozen=True)
class NotRun:
    pattern: str
    reason: str


INSIDE = r"ran in sandbox 1\n"
PROXY_IS_UP = "curl -s -o /dev/null 127.0.0.1:3128"

# The first entry whose pattern is found in the command decides.
COMMANDS = [
    NotRun(r"\[OPTION\.\.\.\]", "a synopsis"),
    NotRun(r"^node ALL=", "a line for sudoers; test_firewall.py runs the firewall"),
    NotRun(r"^\./dev |^cmake |pytest ", "it installs packages, builds, or runs these tests"),
    NotRun(r"^sudo ", "it changes the machine; test_install.py installs elsewhere"),
    NotRun(r"^kubectl ", "it needs a cluster, which ./dev test-cluster has"),
    NotRun(r"^(podman|devcontainer) ", "it pulls a base image from a registry"),
    NotRun(r"--boundary (container|gvisor|vm)", "slow; test_conformance.py runs each boundary"),
    NotRun(r"--user owner", "it needs root; test_limits.py runs --user"),
    NotRun(r"^bawn firewall (?!--status)", "it needs root in a container, as in test_firewall.py"),
    NotRun(r"^bawn .*--profile unattended", "its limits need a cgroup, as in test_limits.py"),
    NotRun(r"^bawn approve|--ask -- make deps$", "it waits for a person, as in test_ask.py"),
    NotRun(r"^bawn allow connect", "it needs a sandbox that runs, as in test_allow.py"),
    NotRun(r"^bawn stage apply --rollback", "test_stage_recovery.py interrupts an apply for it"),

    Runs(r"git pull$", "Already up to date"),
    Runs(r"git fetch$", "branch 'main' of https://github.com", after="cat .git/FETCH_HEAD"),
    Runs(r"git clone ", "first", before="cd", after="git log --oneline; cd ~/project"),
    Runs(r"--ssh github.com", "refs/heads/main", needs=("ssh-agent", "sshd"),
         before='eval "$(ssh-agent -t 60)"; ssh-add', after="ssh-agent -k"),
    Runs(r"touch ~/x", "--allow-write (.*\n)*.*--allow-host example.com", 22),
    Runs(r"echo oops|rm -rf src", r"\Anot make\n\Z",
         after="grep -qs all Makefile || echo not make"),
    Runs(r"^bawn undo$", "restore  Makefile(.*\n)*all test deps", 125,
         before="bawn undo --list | grep . || bawn run rm Makefile",
         after="bawn undo --yes; cat Makefile"),
    Runs(r"^bawn allow --always", "hello from", after="bawn run curl -s https://example.com"),
    Runs(r"^bawn status", "No sandbox"),
    Runs(r"^bawn gc", "Earlier versions"),
    Runs(r"gh pr list$", "Sent the real token", needs=("gh",)),
    Runs(r"--screenshot=page.png", "PNG", after="head -c 4 page.png", needs=("chromium",)),
    Runs(r"--stage -- make && bawn stage diff", r"(?s)\+\+\+ b/built.*not in the project",
         before="rm -f built", after="test -e built || echo not in the project"),
    Runs(r"--learn rules.json", r'"allowedDomains": \[\s*"example.com"', after="cat rules.json",
         before="export FETCH=example.com"),
    Runs(r"--settings rules.json -- make", "hello from example.com"),
    Runs(r"-- make deps", "hello from deps.example.com", before="export FETCH=deps.example.com"),
    Runs(r"npm run dev", r"\A\Z"),
    Runs(r"curl localhost:5173", "Makefile",
         before="bawn run --name dev -- curl -s --retry 9 --retry-connrefused 127.0.0.1:5173"),
    Runs(r"--name dev --idle 0", "the server is gone",
         after="bawn run --name dev --idle 0 -- curl -s localhost:5173 || echo the server is gone"),
    Runs(r"^(bawn run|srt) .*\b(make|claude|codex|npm|COMMAND)\b|^bawn (--.* )?(claude|codex)",
         INSIDE),
    Runs(r"^bawn run .*curl https://example.com", "hello from example.com"),

    Runs(r"^bawn doctor", "0 problems"),
    Runs(r"^bawn init", "Wrote .*\n(.*\n)*\\{", after="cat .bawn.json"),
    Runs(r"^bawn policy --from claude", "claude.example.com"),
    Runs(r"^bawn policy --json", '"layer": "user"', needs=("jq",),
         before="""mkdir -p ~/.config/bawn; echo '{"quiet":true}' >~/.config/bawn/settings.json"""),
    Runs(r"^bawn policy$", "filesystem.allowWrite"),
    Runs(r"^bawn check$", "No findings"),
    Runs(r"^bawn verify$", "The sandbox holds"),
    Runs(r"^bawn why read", "denied: read", 1),
    Runs(r"^bawn why write", r"denied: write .*\n(.*\n)*  allow with: --unprotect", 1),
    Runs(r"^bawn why .* connect api", "allowed: connect api.example.com:22"),
    Runs(r"^bawn why --settings github.json", "denied: request POST", 1),
    Runs(r"^jq .* events.jsonl", r"\A--allow-host other.test\n\Z", needs=("jq",),
         before="bawn run --events events.jsonl -- curl other.test"),
    Runs(r"^bawn check --sarif", '"ruleId"', 1, after="cat bawn.sarif"),
    Runs(r"^bawn check --from", "No findings"),
    Runs(r"^bawn check ", r"\.ssh", 1),
    Runs(r"^bawn verify --here", r"problem .*example.com", 1),
    Runs(r"^bawn firewall --status", "The firewall is off", 1),
    Runs(r"^bawn export devcontainer", "github.com:443", after="cat .devcontainer/firewall.json",
         before="rm -r .devcontainer"),
    Runs(r"^bawn export kubernetes", "fix the tests", after="cat bawn-kubernetes/4-job.yaml"),

    Runs(r"^bawn stage diff", r"\+\+\+ b/built", before="bawn run --stage -- make"),
    Runs(r"^bawn stage apply src", r"\nsrc/built\n\Z", before="bawn run --stage -- make",
         after="ls built src/built 2>/dev/null"),
    Runs(r"^bawn stage apply$", r"by make\n\Z", before="bawn run --stage -- make",
         after="cat built"),
    Runs(r"^bawn stage discard", "Nothing is staged", after="bawn stage list"),

    Runs(r"^bawn proxy --listen ./share/proxy.sock", "SSL_CERT_FILE=/run/bawn/",
         before="mkdir share", ready="test -s share/env -a -S share/proxy.sock",
         after="cat share/env"),
    Runs(r"^bawn proxy ", "listening on 127.0.0.1:3128", ready=PROXY_IS_UP),
    Runs(r"^curl -x ", "hello from github.com"),
    Runs(r"^curl .*proxy:3128/ca.pem", "BEGIN CERTIFICATE", before=f"""
        TOKEN={PROXY_TOKEN}; address=$(getent ahostsv4 proxy | awk '{{print $1; exit}}')
        BAWN_PROXY_TOKEN=$TOKEN bawn proxy --inspect --listen $address:3128 &
        eventually curl -s proxy:3128"""),
    Runs(r"^\. share/env.sh", "a stand-in", after=f"[ $GH_TOKEN != {TOKEN} ] && echo a stand-in"),
]

# Whatever else is JSON must be settings in bawn's format.
OTHERS = {
    ("README.md", "output"): "test_a_refusal_is_as_shown",
    ("docs/getting-started.md", "output"): "test_a_refusal_is_as_shown",
    **{("docs/libraries.md", kind): "test_packages.py" for kind in ("js", "python", "c")},
    ("docs/reference/denials.md", "output"): "test_the_summary_is_as_shown",
    ("docs/reference/claude-code.md", "json"): "test_claude_codes_files",
    ("docs/reference/embedding.md", "json"): "test_the_lines_of_the_control_socket",
    ("docs/dev/testing.md", "python"): "test_the_sample_test_passes",
    ("docs/reference/embedding.md", "python"): "test_ask.py",
    ("docs/reference/ci.md", "yaml"): "test_action.py",
}

STAND_IN = '#!/bin/sh\necho "${0##*/} ran in sandbox $BAWN_SANDBOX"\n'
NPM = STAND_IN + '[ "$2" != dev ] || exec /usr/bin/python3 -m http.server -b 127.0.0.1 5173\n'
MAKEFILE = """all test deps:
\t@echo "make ran in sandbox $$BAWN_SANDBOX"; [ -z "$$FETCH" ] || curl -s https://$$FETCH || true
\t@mkdir -p src; echo by make | tee built >src/built
"""
SHELL = """
eventually() { for try in $(seq 300); do "$@" && return; sleep 0.05; done; return 1; }
trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
"""


def rule_for(example):
    return next((rule for rule in COMMANDS if re.search(rule.pattern, example.text, re.S)), None)


def of_kind(kind, page=None):
    return [e for e in examples.ALL if e.kind == kind and page in (None, e.page)]


def runnable(page):
    return [(e, rule_for(e)) for e in of_kind("command", page) if isinstance(rule_for(e), Runs)]


def test_every_example_is_run_or_has_a_reason():
    commands = of_kind("command")
    assert [str(example) for example in commands if not rule_for(example)] == []
    assert set(COMMANDS) - set(map(rule_for, commands)) == set()
    others = {(e.page, e.kind) for e in examples.ALL if e.kind not in ("command", "diagram")}
    assert {other for other in others if other[1] != "json"} <= set(OTHERS) <= others
    for (page, _), test in OTHERS.items():
        assert test in globals() or page in examples.read(f"tests/e2e/{test}")


def serve_github(bawn, net):
    bare = services.bare_repository(bawn, "my-org/app", {"Makefile": MAKEFILE})
    bawn.host_sh(f"""git remote add origin https://github.com/my-org/app.git
                     git pull -q {bare} main; git config branch.main.remote origin
                     git config branch.main.merge refs/heads/main""")
    git = services.git_handler(bawn)
    net.https("github.com", lambda r: "hello from github.com" if r.path == "/" else git(r))

    def api(request):
        real = request.headers["Authorization"] == f"token {TOKEN}"
        listed = {"nodes": [{"number": 1, "title": "Sent the real token" if real else "Did not"}]}
        return Response(json.dumps({"data": {"repository": {"pullRequests": listed}}}),
                        headers={"Content-Type": "application/json"})
    net.https("api.github.com", api)


def furnish(bawn, net):
    """What the examples take for granted. The user's own programs say only where they ran."""
    serve_github(bawn, net)
    for name in ("example.com", "deps.example.com"):
        net.https(name)
    net.http("example.com")
    net.host("proxy")
    for name in ("claude", "codex", "COMMAND", "npm"):
        bawn.write(bawn.home / "bin" / name, NPM if name == "npm" else STAND_IN, 0o755)
    claude = {"sandbox": {"enabled": True, "network": {"allowedDomains": ["claude.example.com"]}}}
    for path in (bawn.home / ".claude/settings.json", ".claude/settings.json", "FILE",
                 "managed-settings.json"):
        bawn.write(path, claude)
    bawn.write(bawn.home / ".codex/config.toml", 'sandbox_mode = "workspace-write"\n')
    bawn.write(".devcontainer/devcontainer.json", {"image": "debian"})
    bawn.write("github.json", of_kind("json", "docs/reference/requests.md")[0].text)
    for path in ("policy.json", bawn.home / ".srt-settings.json"):
        bawn.write(path, {"network": {"allowedDomains": [], "deniedDomains": []},
                          "filesystem": {"allowWrite": ["."], "denyWrite": [], "denyRead": []}})


def serve_ssh(bawn, net, etc):
    """The lab has one account, so git@ is another name for it."""
    services.ssh_server(bawn, net, "github.com")
    etc.write("passwd", Path("/etc/passwd").read_text()
              + f"git:*:{bawn.uid}:{bawn.gid}::{bawn.outside}/git:/bin/sh\n")


def step(example, rule, log):
    command = example.text.removesuffix("&")
    if rule.ready:
        command += f" &\neventually {rule.ready}"
    return (f"{{ :\n{rule.before}\n}} >{log}.before 2>&1\n"
            f"{{ {command}\necho $? >{log}.status\n{rule.after}\n}} >>{log} 2>&1\n")


@pytest.mark.parametrize("page", filter(runnable, examples.PAGES))
def test_the_commands_of_a_page(bawn, net, etc, outside, page):
    steps = [(example, rule, outside / f"{n}.log")
             for n, (example, rule) in enumerate(runnable(page))]
    needs = {tools.system(name).name for _, rule, _ in steps for name in rule.needs}
    furnish(bawn, net)
    if "sshd" in needs:
        serve_ssh(bawn, net, etc)
    bawn.host("bash", "-c", SHELL + "".join(step(*each) for each in steps), env={
        "PATH": f"{bawn.home}/bin:{paths.BAWN.parent}:{paths.SYSTEM_PATH}", "GH_TOKEN": TOKEN})
    for example, rule, log in steps:
        output = log.read_text(errors="replace")
        status = int(log.with_suffix(".log.status").read_text())
        assert status == rule.status and re.search(rule.output, output), f"{example}\n{output}"


@pytest.mark.parametrize("page", ["README.md", "docs/getting-started.md"])
def test_a_refusal_is_as_shown(bawn, page):
    [shown] = of_kind("output", page)
    assert bawn.sh("touch ~/x; curl -sf https://example.com").other_stderr.endswith(
        shown.text.replace("/home/u", str(bawn.home)))


def test_the_summary_is_as_shown(bawn):
    [shown] = of_kind("output", "docs/reference/denials.md")
    said = bawn.sh("git config core.hooksPath x; curl -s example.com").other_stderr
    repeats = r" \(\d+ times\)"
    assert re.sub(repeats, "", said).endswith(
        re.sub(repeats, "", shown.text).replace("/home/u", str(bawn.home)))


SETTINGS = [example for example in of_kind("json") if (example.page, "json") not in OTHERS]


@pytest.mark.parametrize("example", SETTINGS, ids=lambda example: example.page)
def test_settings_fit_the_schema_and_load(bawn, example):
    jsonschema = pytest.importorskip("jsonschema", reason="jsonschema is missing")
    # An example that is only a key is one of `network`.
    text = example.text if example.text[0] == "{" else '{"network": {%s}}' % example.text
    jsonschema.validate(json.loads(re.sub(r"(?m)^\s*//.*", "", text)),
                        json.loads(examples.read("docs/settings.schema.json")))
    file = bawn.settings(text)
    listed = bawn("policy", "--json", "--settings", file).check().json()
    assert any(rule["file"] == str(file) for rule in listed["rules"])


def test_claude_codes_files(bawn, net):
    settings, servers = (json.loads(e.text)
                         for e in of_kind("json", "docs/reference/claude-code.md"))
    bawn.write(bawn.home / ".claude/settings.json", settings)
    bawn.write(bawn.home / "bin/tracker-mcp", STAND_IN + 'echo "$TRACKER_TOKEN"', 0o755)
    env = {"PATH": f"{bawn.home}/bin:{paths.BAWN.parent}:{paths.SYSTEM_PATH}",
           "TRACKER_TOKEN": TOKEN, "BAWN_SHELL_IDLE": "1s"}
    prefix = settings["env"]["CLAUDE_CODE_SHELL_PREFIX"]
    assert re.search(INSIDE, bawn.host(prefix, "tracker-mcp", env=env).check().stdout)
    [server] = servers["mcpServers"].values()
    said = bawn.host(server["command"], *server["args"], env=env).check().stdout
    assert re.search(INSIDE + "ghp_", said) and TOKEN not in said


def test_the_lines_of_the_control_socket(bawn, net):
    [lines] = of_kind("json", "docs/reference/embedding.md")
    answer, update = lines.text.splitlines(keepends=True)
    net.http("example.com")
    net.http("other.test")
    ours, theirs = socket.socketpair()
    ours.settimeout(TIMEOUT)
    with ours, theirs, ours.makefile("rw") as control:
        run = bawn.popen("run", "--ask", "--control-fd", theirs.fileno(), "-c",
                         "curl -s other.test; read; curl -s example.com",
                         pass_fds=[theirs.fileno()])
        for awaited, line in (("question", answer), ("ok", update), ("ok", "")):
            while json.loads(control.readline())["type"] != awaited:
                pass
            control.write(line)
            control.flush()
        said = run.communicate("\n", TIMEOUT)[0]
    assert said == "hello from other.test\nhello from example.com\n"


def test_the_sample_test_passes(bawn, net):
    [sample] = of_kind("python", "docs/dev/testing.md")
    defined = {}
    exec(sample.text, {}, defined)
    [test] = defined.values()
    test(bawn, net)


def unknown_words(command, usage):
    """The subcommands and flags in each call of bawn or ./dev that its help does not list."""
    for call in re.findall(r"(?<![^ /])(?<!-n )(?:bawn|\./dev) ([a-z][^|&>']*)", command):
        words = call.partition(" -- ")[0].split()
        if f"./dev {call}" in command:
            yield from (word for word in words[:1] if f"\n  {word} " not in usage("./dev"))
        elif (paths.SOURCE / f"profiles/{words[0]}.json").exists() or words[0] == "helper":
            continue
        elif f"\n  {words[0]} " not in usage():
            yield words[0]
        else:
            known = usage(*words[:2 if words[0] in ("stage", "export") else 1])
            flags = re.findall(r"(?<!\S)--?[a-z][\w-]*", " ".join(words))
            yield from (flag for flag in flags if not re.search(rf" {flag}\s", known))


def test_every_command_parses_and_has_only_flags_that_exist(bawn):
    @functools.cache
    def usage(*words):
        if words == ("./dev",):
            return bawn.host(paths.SOURCE / "dev", "help").check().stdout
        return bawn(*words, "--help").stdout

    commands = [(e.page, e.text) for e in of_kind("command")]
    # The others are synopses, or have their explanation on the same line.
    scripts = [text for _, text in commands
               if not re.search(r"^(node|\./dev) |\[OPTION|pytest", text)]
    bawn.host("bash", "-n", input="\n".join(scripts)).check()
    commands += [(page, span) for page in examples.PAGES for span in examples.inline(page)
                 if span.startswith(("bawn ", "./dev "))]
    assert list(unknown_words("bawn run --allow-hosts a -- ls --all; bawn", usage)) == [
        "--allow-hosts"]
    assert [(page, text, word) for page, text in commands
            for word in unknown_words(text, usage)] == []


def test_every_link_leads_somewhere():
    def anchors(file):
        headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = []
    for page in filter(lambda page: page.endswith(".md"), examples.PAGES):
        here = paths.SOURCE / page
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", examples.read(page)):
            file = here.parent / path if path else here
            if not file.exists() or (anchor and anchor not in anchors(file)):
                broken.append(f"{page}: {path}#{anchor}")
        index = here.with_name("README.md")
        if here == index or not index.exists():
            index = paths.SOURCE / "README.md"
        if page.startswith("docs/") and f"({here.relative_to(index.parent)})" not in (
                index.read_text()):
            broken.append(f"{index} has no link to {page}")
    assert broken == []
