"""`bawn NAME` with each real agent, against mock models."""

import json

import pytest

from lab import agents
from lab.agents import ANTHROPIC_KEY, OPENAI_KEY
from lab.http import Response
from lab.tmux import Terminal
from lab.waiting import wait_for

KEY = "MadeUp" + "0123456789abcdefXYZ" * 2
GITHUB_TOKEN = "gho_" + "MadeUp0123456789" * 2 + "abcd"
RHYME = "Always rhyme."
TASK = "sh task"
SCRIPT = """env; cat $PI_CODING_AGENT_DIR/auth.json $COPILOT_HOME/config.json \\
    ~/.local/share/opencode/auth.json $GEMINI_CLI_HOME/oauth_creds.json; touch made"""


def claude(bawn, net, home):
    bawn.write(home / ".claude/CLAUDE.md", RHYME)
    bawn.write(home / ".claude.json", {
        "hasCompletedOnboarding": True, "bypassPermissionsModeAccepted": True,
        "projects": {str(bawn.workspace): {"hasTrustDialogAccepted": True}}})
    bawn.write(home / ".claude/.credentials.json", agents.claude_sign_in(KEY))
    model = agents.Messages(TASK)
    net.https("platform.claude.com")
    return (model, net.https("api.anthropic.com", model), KEY, ["--dangerously-skip-permissions"],
            ["-p"], "bypass permissions on")


def codex(bawn, net, home):
    bawn.write(home / ".codex/AGENTS.md", RHYME)
    bawn.write(home / ".codex/auth.json", {"OPENAI_API_KEY": OPENAI_KEY})
    bawn.write(home / ".codex/config.toml", f"""approval_policy = "never"
        model = "chosen-model"
        projects."{bawn.workspace}".trust_level = "trusted" """)
    model = agents.Responses(TASK)
    net.https("chatgpt.com", model)
    return model, net.https("api.openai.com", model), OPENAI_KEY, [], ["exec"], "chosen-model"


def gemini(bawn, net, home):
    bawn.write(home / ".gemini/GEMINI.md", RHYME)
    bawn.write(home / ".gemini/trustedFolders.json", {str(bawn.workspace): "TRUST_FOLDER"})
    bawn.write(home / ".gemini/settings.json", """{ // as people write it
        "security": {"auth": {"selectedType": "oauth-personal"}}, "tools": {"sandbox": "docker"},
        "model": {"name": "gemini-2.5-pro"}}""")
    bawn.write(home / ".gemini/oauth_creds.json", {
        "access_token": "ya29.expired", "refresh_token": f"1//{KEY}", "expiry_date": 1})
    renewed = {"access_token": f"ya29.{KEY}", "expires_in": 3600, "token_type": "Bearer"}
    net.https("oauth2.googleapis.com", lambda request: Response(
        json.dumps(renewed if KEY.encode() in request.body else {"scope": "a", "expires_in": 99}),
        headers={"Content-Type": "application/json"}))
    net.https("www.googleapis.com", lambda request: Response("{}"))
    model = agents.Gemini(TASK)
    return (model, net.https("cloudcode-pa.googleapis.com", model), KEY, ["--yolo"], ["-p"],
            "Type your message")


def opencode(bawn, net, home):
    bawn.write(home / ".config/opencode/AGENTS.md", RHYME)
    bawn.write(home / ".config/opencode/opencode.jsonc", """{ // as people write it
        "model": "openrouter/chosen-model",
        "provider": {"openrouter": {"models": {"chosen-model": {}}}},}""")
    bawn.write(home / ".local/share/opencode/auth.json", {
        "openrouter": {"type": "api", "key": KEY}, "other": {"type": "api", "key": KEY}})
    model = agents.Completions(TASK)
    net.https("models.opencode.ai", lambda request: Response("", 404))
    return model, net.https("openrouter.ai", model), KEY, [], ["run"], "Ask anything"


def pi(bawn, net, home):
    bawn.write(home / ".pi/agent/AGENTS.md", RHYME)
    bawn.write(home / ".pi/agent/settings.json", {"defaultProvider": "anthropic"})
    bawn.write(home / ".pi/agent/auth.json", {
        "anthropic": {"type": "api_key", "key": ANTHROPIC_KEY},
        "other": {"type": "oauth", "refresh": ANTHROPIC_KEY}})
    model = agents.Messages(TASK, tool="bash")
    return model, net.https("api.anthropic.com", model), ANTHROPIC_KEY, [], ["-p"], "claude-"


def copilot(bawn, net, home):
    user = {"host": "https://github.com", "login": "lab"}
    bawn.write(home / ".copilot/copilot-instructions.md", RHYME)
    bawn.write(home / ".copilot/settings.json", {
        "model": "gpt-4.1", "storeTokenPlaintext": True, "sandbox": {"enabled": True}})
    bawn.write(home / ".copilot/config.json", "// Managed by the program.\n" + json.dumps({
        "lastLoggedInUser": user, "loggedInUsers": [user], "trustedFolders": [str(bawn.workspace)],
        "copilotTokens": {"https://github.com:lab": GITHUB_TOKEN}}))
    model = agents.Completions(TASK)
    about = {"login": "lab", "chat_enabled": True, "copilot_plan": "individual",
             "endpoints": {"api": "https://api.individual.githubcopilot.com"}}
    models = {"data": [{
        "id": "gpt-4.1", "name": "GPT-4.1", "model_picker_enabled": True,
        "policy": {"state": "enabled"}, "supported_endpoints": ["/chat/completions"],
        "capabilities": {"type": "chat", "family": "gpt-4.1",
                         "limits": {"max_prompt_tokens": 99999, "max_context_window_tokens": 99999},
                         "supports": {"tool_calls": True, "streaming": True}}}]}

    def as_json(value):
        return Response(json.dumps(value), headers={"Content-Type": "application/json"})
    net.https("api.github.com", lambda request: as_json(about)
              if request.path.endswith("/user") else Response("{}", 404))
    api = net.https("api.individual.githubcopilot.com", lambda request: as_json(models)
                    if request.path == "/models" else model(request))
    return model, api, GITHUB_TOKEN, ["--yolo"], ["-p"], "Allow All"


@pytest.mark.parametrize("interface", ["batch", "terminal"])
@pytest.mark.parametrize("prepare", [claude, codex, gemini, opencode, pi, copilot])
def test_an_agent_works_with_no_flag(bawn, net, home, workspace, prepare, interface):
    bawn.env["PATH"] = agents.search_path()
    bawn.write("task", SCRIPT)
    model, api, secret, flags, batch, ready = prepare(bawn, net, home)
    if interface == "batch":
        result = bawn(prepare.__name__, *flags, *batch, "do the task").check()
        assert "finished" in result.stdout and "(files)" not in result.stderr
        # opencode tries to install its plugin library.
        assert "bawn:" not in result.stderr or prepare is opencode
    else:
        terminal = Terminal(bawn, "agent")
        terminal.start(bawn.executable, prepare.__name__, *flags)
        terminal.expect(ready)
        terminal.type("do the task")
        wait_for(lambda: model.outputs)
        terminal.expect("finished")
        terminal.close()
        wait_for(lambda: bawn("status", "--json").json() == [])
    assert (workspace / "made").exists() and "BAWN_SANDBOX" in model.outputs[0]
    calls = [call for call in api.requests if RHYME.encode() in call.body]
    assert calls and all(secret in str(call.headers) for call in calls)
    assert b"bawn why connect" in calls[-1].body
    assert not any(secret.encode() in call.body for call in api.requests)
    kept = bawn.host("grep", "-rlF", secret, home / ".local/share/bawn", home / ".local/state/bawn")
    assert kept.stdout == ""


def test_options_go_before_the_name(bawn, net, home, outside):
    bawn.write(home / ".config/bawn/profiles/mine.json", {"environment": {"set": {"A": "1"}}})
    bawn.write(outside / "bin/mine", '#!/bin/sh\necho $A $B "$@"\n', 0o755)
    env = {"PATH": f"{outside}/bin:{bawn.env['PATH']}"}
    assert bawn("--env", "B=2", "mine", "--env", "x", env=env).check().stdout == "1 2 --env x\n"
    assert "bawn run" in bawn("--env", "mine", "ls", env=env).check(125).stderr
    assert "unknown command" in bawn("ls", "mine").check(125).stderr
