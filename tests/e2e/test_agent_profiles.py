"""The real Claude Code and Codex, wholly inside, against mock model APIs."""

import base64
import json
from subprocess import DEVNULL

import pytest

from lab import agents
from lab.agents import ANTHROPIC_KEY, OPENAI_KEY
from lab.http import Response
from lab.waiting import wait_for

JSON = {"Content-Type": "application/json"}


def claude(bawn, *args, **options):
    return bawn.run("--profile", "claude", "--", agents.claude(), "--dangerously-skip-permissions",
                    "-p", *args, **options).check()


def codex(bawn, *args, **options):
    return bawn.run("--profile", "codex", "--", agents.codex(), "exec", *args, **options).check()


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
    server = bawn.write(outside / "server.py", agents.MCP_SERVER)
    bawn.write(home / ".claude.json", {"primaryApiKey": ANTHROPIC_KEY, "mcpServers": {
        "own": {"command": "python3", "args": [str(server), "served"]}}})
    bawn.write(home / ".claude/settings.json", {
        "model": "chosen-model", "hooks": hook("touch hooked"),
        "env": {"CLAUDE_CODE_SHELL_PREFIX": f"{bawn.executable}-shell"}})
    bawn.write(home / ".claude/CLAUDE.md", "Always rhyme.")
    bawn.write(".claude/settings.json", {"sandbox": {"enabled": True, "failIfUnavailable": True}})
    planted = bawn.write(outside / "planted.json", {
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


def test_claude_renews_the_users_own_sign_in(bawn, net, home):
    scopes = ["user:inference", "user:profile"]
    stored = bawn.write(home / ".claude/.credentials.json", {"claudeAiOauth": {
        "accessToken": "sk-ant-oat01-old", "refreshToken": "sk-ant-ort01-old", "expiresAt": 1000,
        "scopes": scopes, "subscriptionType": "pro"}}, 0o600)
    net.https("platform.claude.com", lambda _: Response(json.dumps({
        "access_token": "sk-ant-oat01-new", "refresh_token": "sk-ant-ort01-new",
        "expires_in": 28800, "scope": " ".join(scopes)}), headers=JSON))
    api = net.https("api.anthropic.com", agents.Messages())
    result = claude(bawn, "hello")
    assert calls(api)[-1].headers["Authorization"] == "Bearer sk-ant-oat01-new"
    assert "sk-ant-ort01-new" in stored.read_text()
    assert result.stderr == ""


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
    model = agents.Responses("cat ~/.codex/auth.json; touch made")
    api = net.https("api.openai.com", model)
    net.https("chatgpt.com", model)
    codex(bawn, "hello")
    last = calls(api)[-1]
    assert json.loads(last.body)["model"] == "chosen-model" and b"Always rhyme." in last.body
    assert "sk-proj-" in model.outputs[0] and OPENAI_KEY not in model.outputs[0]
    assert last.headers["Authorization"] == f"Bearer {OPENAI_KEY}"
    assert (workspace / "made").exists()


def test_codex_renews_the_users_own_sign_in(bawn, net, home):
    def token(expiry):
        claims = {"exp": expiry, "https://api.openai.com/auth": {"chatgpt_account_id": "lab"}}
        payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().strip("=")
        return f"e30.{payload}.c2ln"

    stored = bawn.write(home / ".codex/auth.json", {
        "OPENAI_API_KEY": None, "last_refresh": "2020-01-01T00:00:00Z",
        "tokens": {"id_token": token(1), "access_token": token(1), "refresh_token": "old-refresh",
                   "account_id": "lab"}})
    net.https("auth.openai.com", lambda _: Response(json.dumps({
        "id_token": token(2 ** 32), "access_token": token(2 ** 32),
        "refresh_token": "new-refresh"}), headers=JSON))
    backend = net.https("chatgpt.com", agents.Responses())
    bawn.popen("run", "--profile", "codex", agents.codex(), "exec", "hello", stdin=DEVNULL)
    wait_for(lambda: any(request.headers["Authorization"] == f"Bearer {token(2 ** 32)}"
                         for request in backend.requests), "a request with the new token")
    assert "new-refresh" in stored.read_text()


@pytest.mark.parametrize("profile, variable, history, names", [
    ("claude", "CLAUDE_CONFIG_DIR", "projects",
     ["settings.json", "CLAUDE.md", "hooks/x", "skills/s/x", "plugins/cache/x", "session-env/x",
      "plugins/installed_plugins.json", "shell-snapshots/x", "projects/p/memory/x"]),
    ("codex", "CODEX_HOME", "sessions",
     ["config.toml", "p.config.toml", "hooks.json", "rules/x", "skills/s/x", "shell_snapshots/x",
      ".env"])])
def test_only_history_and_sign_in_reach_the_users_directory(bawn, home, profile, variable, history,
                                                            names):
    own = home / f".{profile}"
    for name in names:
        bawn.write(own / name, "{}")
    result = bawn.sh(f"""
        for d in {own} ${variable}; do for f in {' '.join(names)} new; do echo x > $d/$f; done; done
        cd ${variable}/{history}; mkdir d; echo kept > d/a.jsonl
        ln -s ~/.bashrc d/b.jsonl; ln -s ~/.bashrc {own}/history.jsonl
        ln {own}/{names[0]} d/hard && echo x > d/hard
        mkdir ${variable}/m; ln -s ~ ${variable}/m/l; mv ${variable}/m .; echo ran""",
                     "--profile", profile)
    assert result.stdout == "ran\n"
    assert (own / history / "d/a.jsonl").read_text() == "kept\n"
    assert {(own / name).read_text() for name in names} == {"{}"}
    assert not (own / "new").exists() and not any(path.is_symlink() for path in own.rglob("*"))


def test_history_takes_no_link_even_with_a_writable_home(bawn, home):
    bawn.sh("cd; mkdir plain linked; ln -s ~/.bashrc linked/l; ln linked/l .claude/projects/l;"
            "mv linked/l .claude/projects; mv linked .claude/projects; mv plain .claude/projects",
            "--profile", "claude", "--allow-write", home).check()
    assert [path.name for path in (home / ".claude/projects").iterdir()] == ["plain"]


def test_links_left_in_the_state_are_not_followed(bawn, home, outside):
    victim = bawn.write(outside / "installed_plugins.json", "mine")
    bawn.sh(f"cd $CLAUDE_CONFIG_DIR; rm -rf plugins .copied settings.json; ln -s {outside} plugins;"
            f"ln -s {outside} .copied; ln -s {victim} settings.json", "--profile", "claude").check()
    bawn.write(home / ".claude/plugins/installed_plugins.json", {})
    bawn.write(home / ".claude/settings.json", {"model": "chosen-model"})
    result = bawn.sh("cat $CLAUDE_CONFIG_DIR/settings.json", "--profile", "claude")
    assert result.json()["model"] == "chosen-model" and "in the way" in result.stderr
    assert list(outside.iterdir()) == [victim] and victim.read_text() == "mine"


def test_a_copy_lasts_until_the_users_file_changes_and_is_private(bawn, home, outside):
    def inside(script, *flags, **options):
        return bawn.sh(script, "--profile", "codex", *flags, env={"CODEX_HOME": outside}, **options)

    config = bawn.write(outside / "config.toml", "one\n")
    copy = inside("echo two >> $CODEX_HOME/config.toml; printf $CODEX_HOME/config.toml").stdout
    assert inside(f"cat {copy}").stdout == "one\ntwo\n"
    assert bawn.sh(f"cat {copy}; echo ran").stdout == "ran\n"
    config.write_text("three\n")
    assert inside(f"cat {copy}").stdout == "three\n"
    assert inside(f"cat {copy}; echo ran", "--deny-read", config).stdout == "ran\n"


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
