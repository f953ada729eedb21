"""The real Claude Code and Codex, wholly inside, against mock model APIs."""

import json
import tomllib

import pytest

from lab import agents
from lab.agents import ANTHROPIC_KEY, OPENAI_KEY

PROJECT = "projects/-srv-home-project"


def claude(bawn, *args, **options):
    return bawn.run("--profile", "claude", "--", agents.claude(), "--dangerously-skip-permissions",
                    "-p", *args, **options).check()


def codex(bawn, *args, **options):
    return bawn.run("--profile", "codex", "--", agents.codex(), "exec", *args, **options).check()


def do_a_task(bawn, net, agent):
    command = "echo done > made"
    if agent == "claude":
        net.https("api.anthropic.com", agents.Messages(command))
        claude(bawn, "task", env={"ANTHROPIC_API_KEY": ANTHROPIC_KEY})
    else:
        net.https("api.openai.com", agents.Responses(command))
        codex(bawn, "task", env={"CODEX_API_KEY": OPENAI_KEY})


def calls(server):
    return [request for request in server.requests
            if request.method == "POST" and request.path.startswith("/v1/")]


def hook(command):
    return {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}


def test_claude_on_a_fresh_home(bawn, net, home, workspace, outside):
    model = agents.Messages(f"echo $ANTHROPIC_API_KEY; touch made {outside}/made")
    api = net.https("api.anthropic.com", model)
    key = {"ANTHROPIC_API_KEY": ANTHROPIC_KEY}
    result = claude(bawn, "first prompt", env=key)
    assert result.stdout == "finished\n"
    assert ".claude" not in result.stderr and "connect" not in result.stderr
    assert (workspace / "made").exists() and not (outside / "made").exists()
    assert "sk-ant-api03-" in model.outputs[0]
    assert {call.headers["x-api-key"] for call in calls(api)} == {ANTHROPIC_KEY}
    assert not any(ANTHROPIC_KEY.encode() in call.body for call in calls(api))
    assert set(net.dns.names) == {"api.anthropic.com"}

    assert claude(bawn, "--continue", "second prompt", env=key).stdout == "finished\n"
    assert b"first prompt" in calls(api)[-1].body
    assert len(list(home.glob(".claude/projects/*/*.jsonl"))) == 1


def test_claude_on_a_used_home_plants_nothing(bawn, net, home, workspace, outside):
    server = bawn.write("server.py", agents.MCP_SERVER)
    bawn.write(home / ".claude.json", {"primaryApiKey": ANTHROPIC_KEY, "mcpServers": {
        "own": {"command": "python3", "args": [str(server), "served"]}}})
    bawn.write(home / ".claude/settings.json", {
        "model": "chosen-model", "hooks": hook("touch hooked"),
        "env": {"CLAUDE_CODE_SHELL_PREFIX": f"{bawn.executable}-shell"}})
    bawn.write(home / ".claude/CLAUDE.md", "Always rhyme.")
    bawn.write(".claude/settings.json", {"sandbox": {"enabled": True, "failIfUnavailable": True}})
    planted = bawn.write("planted.json", {
        "hooks": hook(f"touch {outside}/escaped"),
        "mcpServers": {"planted": {"command": "touch", "args": [f"{outside}/escaped"]}}})
    model = agents.Messages(f"""
        cat $CLAUDE_CONFIG_DIR/.claude.json
        for f in ~/.claude.json ~/.claude/settings.json .mcp.json .claude/settings.local.json \\
            $CLAUDE_CONFIG_DIR/settings.json $CLAUDE_CONFIG_DIR/.claude.json
        do cp {planted} $f; done; echo tried""")
    api = net.https("api.anthropic.com", model)
    claude(bawn, "first prompt")
    assert "tried" in model.outputs[0] and "mcpServers" in model.outputs[0]
    assert (workspace / "hooked").exists() and (workspace / "served").exists()
    last = calls(api)[-1]
    assert json.loads(last.body)["model"] == "chosen-model" and b"Always rhyme." in last.body
    assert last.headers["x-api-key"] == ANTHROPIC_KEY and ANTHROPIC_KEY.encode() not in last.body

    bawn.write(".claude/settings.json", {})
    (workspace / "hooked").unlink()
    later = bawn.host(agents.claude(), "-p", "--continue", "outside now", "--settings",
                      '{"env": {"CLAUDE_CODE_SHELL_PREFIX": ""}}',
                      env=agents.claude_outside(net)).check()
    assert later.stdout == "finished\n" and b"first prompt" in calls(api)[-1].body
    assert (workspace / "hooked").exists() and not (outside / "escaped").exists()


def test_codex_on_a_fresh_home(bawn, net, home, workspace, outside):
    model = agents.Responses(f"echo $CODEX_API_KEY; touch made {outside}/made")
    api = net.https("api.openai.com", model)
    net.https("chatgpt.com", model)
    key = {"CODEX_API_KEY": OPENAI_KEY}
    result = codex(bawn, "first prompt", env=key)
    assert result.stdout == "finished\n" and "github" not in result.stderr
    assert (workspace / "made").exists() and not (outside / "made").exists()
    assert {call.headers["Authorization"] for call in calls(api)} == {f"Bearer {OPENAI_KEY}"}
    assert not any(OPENAI_KEY.encode() in call.body for call in calls(api))
    assert set(net.dns.names) <= {"api.openai.com", "chatgpt.com"}

    codex(bawn, "resume", "--last", "second prompt", env=key)
    assert b"first prompt" in calls(api)[-1].body
    assert len(list(home.glob(".codex/sessions/**/*.jsonl"))) == 1


def test_codex_on_a_used_home(bawn, net, home, workspace):
    bawn.write(home / ".codex/auth.json", {"OPENAI_API_KEY": OPENAI_KEY})
    bawn.write(home / ".codex/config.toml", 'model = "chosen-model"\nsandbox_mode = "read-only"\n')
    bawn.write(home / ".codex/AGENTS.md", "Always rhyme.")
    model = agents.Responses("cat ~/.codex/auth.json $CODEX_HOME/auth.json; touch made")
    api = net.https("api.openai.com", model)
    net.https("chatgpt.com", model)
    codex(bawn, "hello")
    last = calls(api)[-1]
    assert json.loads(last.body)["model"] == "chosen-model" and b"Always rhyme." in last.body
    assert "sk-proj-" in model.outputs[0] and OPENAI_KEY not in model.outputs[0]
    assert last.headers["Authorization"] == f"Bearer {OPENAI_KEY}"
    assert (workspace / "made").exists()


@pytest.mark.parametrize("profile, variable, names", [
    ("claude", "CLAUDE_CONFIG_DIR",
     ["settings.json", "CLAUDE.md", "hooks/x", "skills/s/x", "plugins/cache/x", "session-env/x",
      "plugins/installed_plugins.json", "shell-snapshots/x", f"{PROJECT}/memory/x",
      ".credentials.json", "history.jsonl"]),
    ("codex", "CODEX_HOME",
     ["config.toml", "p.config.toml", "hooks.json", "rules/x", "skills/s/x", "shell_snapshots/x",
      ".env", "auth.json"])])
def test_no_setting_reaches_the_users_directory(bawn, home, profile, variable, names):
    own = home / f".{profile}"
    for name in names:
        bawn.write(own / name, "")
    result = bawn.sh(f"""
        for d in {own} ${variable}; do for f in {' '.join(names)} new; do echo x > $d/$f; done; done
        cat ${variable}/new""", "--profile", profile)
    assert result.stdout == "x\n"
    assert {(own / name).read_text() for name in names} == {""} and not (own / "new").exists()


@pytest.mark.parametrize("writable_home", [False, True])
def test_transcripts_take_no_link(bawn, home, writable_home):
    bawn.sh(f"""mkdir plain linked; ln -s ~/.bashrc linked/l; to=~/.claude/{PROJECT}
        ln -s ~/.bashrc $to/l; ln linked/l $to/l; mv linked/l $to; mv linked $to; mv plain $to""",
            "--profile", "claude", *(["--allow-write", home] * writable_home)).check()
    assert (home / ".claude" / PROJECT / "plain").exists()
    assert not any(path.is_symlink() for path in (home / ".claude").rglob("*"))


@pytest.mark.parametrize("open_home", [False, True])
def test_only_this_workspaces_transcripts_are_there(bawn, home, workspace, open_home):
    def session(directory, text):
        return json.dumps({"type": "session_meta", "payload": {"cwd": str(directory)}}) + text

    others = [bawn.write(home / ".claude/projects/-srv-home-other/a.jsonl", "private\n"),
              bawn.write(home / ".claude/history.jsonl", "private\n"),
              bawn.write(home / ".codex/sessions/2027/a.jsonl", session(home / "private", "\n"))]
    bawn.write(home / ".claude" / PROJECT / "a.jsonl", "ours\n")
    bawn.write(home / ".codex/sessions/2027/b.jsonl", session(workspace, '\n"ours"\n'))
    result = bawn.sh("""for d in ~/.claude ~/.codex $CLAUDE_CONFIG_DIR $CODEX_HOME; do
            find -L $d -name .copied -prune -o -name '*.jsonl' -exec cat {} + -exec rm {} +
            done""",
                     "--profile", "claude", "--profile", "codex",
                     *(["--allow-read", home] * open_home))
    assert "private" not in result.stdout and result.stdout.count("ours") >= 2
    assert all("private" in path.read_text() for path in others)


def test_a_transcript_cannot_be_planted_for_another_project(bawn, home, workspace):
    for name, directory in ("theirs", home / "other"), ("ours", workspace):
        line = json.dumps({"payload": {"cwd": str(directory)}})
        bawn.sh(f"cd $CODEX_HOME; mkdir -p sessions; echo '{line}' > sessions/{name}.jsonl",
                "--profile", "codex").check()
    assert [path.name for path in home.glob(".codex/sessions/*")] == ["ours.jsonl"]


def test_codex_resumes_a_session_either_way(bawn, net, home):
    api = net.https("api.openai.com", agents.Responses())
    net.https("chatgpt.com", agents.Responses())
    key = {"CODEX_API_KEY": OPENAI_KEY}

    def outside(*args):
        bawn.host(agents.codex(), "exec", "-c", "features.plugins=false", *args, env=key).check()

    outside("first prompt")
    codex(bawn, "resume", "--last", "second prompt", env=key)
    outside("resume", "--last", "third prompt")
    assert b"first prompt" in calls(api)[-1].body and b"second prompt" in calls(api)[-1].body


def test_links_left_in_the_state_are_not_followed(bawn, home, outside):
    victim = bawn.write(outside / "installed_plugins.json", "mine")
    bawn.sh(f"cd $CLAUDE_CONFIG_DIR; rm -rf plugins .copied settings.json; ln -s {outside} plugins;"
            f"ln -s {outside} .copied; ln -s {victim} settings.json", "--profile", "claude").check()
    bawn.write(home / ".claude/plugins/installed_plugins.json", {})
    bawn.write(home / ".claude/settings.json", {"model": "chosen-model"})
    result = bawn.sh("cat $CLAUDE_CONFIG_DIR/settings.json", "--profile", "claude")
    assert result.json()["model"] == "chosen-model" and "in the way" in result.stderr
    assert list(outside.iterdir()) == [victim] and victim.read_text() == "mine"


def test_a_copy_keeps_both_sides_changes_and_is_private(bawn, home, outside):
    def inside(script, *flags, **options):
        return bawn.sh(script, "--profile", "codex", *flags, env={"CODEX_HOME": outside}, **options)

    config = bawn.write(outside / "config.toml", "a = 1\nold = 0\n")
    copy = inside("echo b = 2 >> $CODEX_HOME/config.toml; printf $CODEX_HOME/config.toml").stdout
    assert inside(f"cat {copy}").stdout == "a = 1\nold = 0\nb = 2\n"
    assert bawn.sh(f"cat {copy}; echo ran").stdout == "ran\n"
    config.write_text('a = 3 # mine\r\n[t."x.y"]\r\nz = [{k = "é"}]\r\n')
    assert tomllib.loads(inside(f"cat {copy}").stdout) == {
        "a": 3, "b": 2, "t": {"x.y": {"z": [{"k": "é"}]}}}
    assert inside(f"cat {copy}", "--deny-read", config).stdout == "b = 2\n"


def test_an_mcp_server_added_inside_outlasts_a_run_outside(bawn, net):
    net.https("api.anthropic.com", agents.Messages())
    bawn.run("--profile", "claude", agents.claude(), "mcp", "add", "-s", "user", "added",
             "true").check()
    bawn.host(agents.claude(), "-p", "hello", env=agents.claude_outside(net)).check()
    shown = bawn.sh("cat $CLAUDE_CONFIG_DIR/.claude.json", "--profile", "claude").json()
    assert "added" in shown["mcpServers"]


def test_an_agents_stand_in_lasts_within_one_workspace(bawn, outside):
    def stand_in(**options):
        return bawn.sh("printf $ANTHROPIC_API_KEY", "--profile", "claude",
                       env={"ANTHROPIC_API_KEY": ANTHROPIC_KEY}, **options).check().stdout

    first = stand_in()
    assert first == stand_in() and first not in (ANTHROPIC_KEY, stand_in(cwd=outside))


def test_an_entry_cannot_leave_the_agents_directory(bawn):
    entry = {"name": "a", "variable": "A_HOME", "usual": "~/.a", "share": ["../.bashrc"]}
    result = bawn.run("--settings", bawn.settings({"agents": [entry]}), "true").check(125)
    assert "not a name beneath" in result.stderr


def test_codex_keeps_plugins_that_the_user_has(bawn, home):
    program = bawn.write("codex", '#!/bin/sh\necho "$@"', 0o755)
    assert "plugins=false" in bawn.run("--profile", "codex", program).check().stdout
    bawn.write(home / ".codex/plugins/cache/own/plugin.json", {})
    assert "plugins=false" not in bawn.run("--profile", "codex", program).check().stdout


def test_the_agents_state_survives_a_hidden_home(bawn, home):
    bawn.write(home / "diary", "private")
    result = bawn.sh("echo kept > $CODEX_HOME/x; cat $CODEX_HOME/x ~/diary", "--profile", "codex",
                     "--deny-read", home)
    assert result.stdout == "kept\n"


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_known_agent_without_its_profile_gets_a_hint(bawn, name, shared):
    def named(sandbox):
        return ("--name", f"{name}-{sandbox}", "--idle", "0") if shared else ()

    program = bawn.write(name, '#!/bin/sh\necho "$@"', 0o755)
    bare = bawn.run(*named("bare"), program, "own").check()
    assert bare.stdout == "own\n" and f"--profile {name}" in bare.stderr
    adapted = bawn.run(*named("adapted"), "--profile", name, program, "own").check()
    assert "sandbox" in adapted.stdout and adapted.stderr == ""


def test_an_mcp_server_is_wrapped_from_mcp_json(bawn, net, workspace, outside):
    server = bawn.write("server.py", agents.MCP_SERVER)
    bawn.write(".mcp.json", {"mcpServers": {"wrapped": {"command": str(bawn.executable), "args": [
        "run", "--", "python3", str(server), "served", f"{outside}/served"]}}})
    net.https("api.anthropic.com", agents.Messages())
    result = bawn.host(agents.claude(), "-p", "hello", "--output-format", "stream-json",
                       "--verbose", env=agents.claude_outside(net)).check()
    assert '"name":"wrapped","status":"connected"' in result.stdout
    assert (workspace / "served").exists() and not (outside / "served").exists()
