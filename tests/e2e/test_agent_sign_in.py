"""Agents' sign-ins and their MCP servers' keys stay outside."""

import json
import os
from subprocess import DEVNULL
from urllib.parse import parse_qs

import pytest

from lab import agents
from lab.agents import CODEX_REPLY, jwt
from lab.http import Response
from lab.waiting import wait_for

JSON = {"Content-Type": "application/json"}
CLAUDE = ("--profile", "claude")
KEY = "ghp_Zq8Lm2Xw9Kd4Tn7Vb1Rc6Hy3Js5Pf0GaMadeUp"
TOKEN_URL = "https://platform.claude.com/v1/oauth/token"
SHOW_ALL = "grep -Rh --exclude='*.jsonl' '' ~/.claude* ~/.codex $CLAUDE_CONFIG_DIR $CODEX_HOME; env"


def claude_tokens(name):
    return {"access_token": f"sk-ant-oat01-{name}", "refresh_token": f"sk-ant-ort01-{name}",
            "expires_in": 28800, "scope": "user:inference user:profile"}


def token_server(net, reply, host="platform.claude.com"):
    return net.https(host, lambda _: Response(json.dumps(reply), headers=JSON))


def stored(bawn, name="OldMadeUpToken", **options):
    return bawn.write(bawn.home / ".claude/.credentials.json",
                      agents.claude_sign_in(name, **options), 0o600)


def stand_ins(bawn):
    return bawn.sh("cat $CLAUDE_CONFIG_DIR/.credentials.json", *CLAUDE).json()["claudeAiOauth"]


def post(bawn, fields, *flags):
    return bawn.run(*CLAUDE, *flags, "curl", "-s", "--json", json.dumps(fields), TOKEN_URL).check()


def test_claude_renews_the_users_sign_in_without_seeing_it(bawn, net):
    path = stored(bawn, expires_at=1000)
    server = token_server(net, claude_tokens("NewMadeUpToken"))
    model = agents.Messages(SHOW_ALL)
    api = net.https("api.anthropic.com", model)
    result = bawn.run(*CLAUDE, agents.claude(), "--dangerously-skip-permissions", "-p", "hi")
    assert (result.stdout, result.stderr) == ("finished\n", "")
    assert json.loads(server.requests[0].body)["refresh_token"] == "sk-ant-ort01-OldMadeUpToken"
    assert "sk-ant-ort01-" in model.outputs[0] and "MadeUpToken" not in model.outputs[0]
    assert api.requests[-1].headers["Authorization"] == "Bearer sk-ant-oat01-NewMadeUpToken"
    assert path.stat().st_mode & 0o777 == 0o600 and not list(path.parent.glob("*.lock"))

    api.requests.clear()
    bawn.host(agents.claude(), "-p", "hi",
              env={**agents.claude_outside(net), "ANTHROPIC_API_KEY": None}).check()
    assert api.requests[-1].headers["Authorization"] == "Bearer sk-ant-oat01-NewMadeUpToken"
    assert len(server.requests) == 1 and "subscriptionType" in path.read_text()


def test_a_first_sign_in_inside_is_stored_outside(bawn, net, home):
    token_server(net, claude_tokens("FirstMadeUpToken"))
    api = net.https("api.anthropic.com", agents.Messages())
    process = bawn.popen("run", *CLAUDE, agents.claude(), "auth", "login")
    next(line for line in process.stdout if "https://" in line)
    process.communicate("code#state\n")
    assert process.returncode == 0
    assert "MadeUpToken" not in bawn.sh(SHOW_ALL, *CLAUDE).stdout
    bawn.host(agents.claude(), "-p", "hi",
              env={**agents.claude_outside(net), "ANTHROPIC_API_KEY": None}).check()
    assert api.requests[-1].headers["Authorization"] == "Bearer sk-ant-oat01-FirstMadeUpToken"


def test_a_renewal_outside_takes_effect_inside(bawn, net):
    stored(bawn)
    api = net.https("api.anthropic.com", lambda request: request.headers["Authorization"])
    token = stand_ins(bawn)["accessToken"]
    process = bawn.popen("run", *CLAUDE, "sh", "-c",
                         f"echo; read x; curl -s -H 'Authorization: Bearer {token}' {api.url}")
    process.stdout.readline()
    stored(bawn, "AnotherLongerMadeUpToken")
    assert "MadeUp" not in process.communicate("\n")[0]
    assert api.requests[0].headers["Authorization"].endswith("AnotherLongerMadeUpToken")


def test_a_renewal_waits_for_the_agents_own_lock(bawn, net, home):
    stored(bawn)
    server = token_server(net, claude_tokens("NewMadeUpToken"))
    fields = {"grant_type": "refresh_token", "refresh_token": stand_ins(bawn)["refreshToken"]}
    (home / ".claude/.oauth_refresh.lock").mkdir()
    process = bawn.popen("run", *CLAUDE, "curl", "-sv", "--json", json.dumps(fields), TOKEN_URL)
    next(line for line in process.stderr if "POST" in line)
    stored(bawn, "MidMadeUpToken")
    (home / ".claude/.oauth_refresh.lock").rmdir()
    assert "MadeUp" not in process.communicate()[0]
    assert json.loads(server.requests[0].body)["refresh_token"] == "sk-ant-ort01-MidMadeUpToken"


@pytest.mark.parametrize("fields", [
    {"grant_type": "authorization_code", "code": "theirs"},
    {"grant_type": "refresh_token", "refresh_token": "theirs", "note": "STAND-IN"},
    {"grant_type": "refresh_token", "refresh_token": "STAND-IN", "Refresh_Token": "theirs"}])
def test_another_account_cannot_replace_the_sign_in(bawn, net, fields):
    path = stored(bawn)
    server = token_server(net, claude_tokens("NewMadeUpToken"))
    token = stand_ins(bawn)["refreshToken"]
    refused = post(bawn, json.loads(json.dumps(fields).replace("STAND-IN", token)))
    assert "you are signed in" in refused.stdout and not server.requests
    renewal = {"grant_type": "refresh_token", "refresh_token": token}
    assert "denies writing" in post(bawn, renewal, "--deny-write", path).stdout
    assert "OldMadeUpToken" in path.read_text()
    post(bawn, renewal)
    assert "NewMadeUpToken" in path.read_text()


def test_the_refresh_token_goes_nowhere_else(bawn, net):
    stored(bawn)
    api = net.https("api.anthropic.com")
    token = stand_ins(bawn)["refreshToken"]
    bawn.run(*CLAUDE, "curl", "-H", f"X: {token}", "-d", token, api.url).check()
    assert (api.requests[0].headers["X"], api.requests[0].body) == (token, token.encode())


def test_codex_renews_the_users_sign_in_without_seeing_it(bawn, net, home):
    path = bawn.write(home / ".codex/auth.json", {
        "OPENAI_API_KEY": None, "last_refresh": "2020-01-01T00:00:00Z",
        "tokens": {"id_token": jwt(1, "MadeUpIdentityB"), "access_token": jwt(1, "MadeUpAccessOld"),
                   "refresh_token": "MadeUpOldRefresh", "account_id": "lab"}})
    server = token_server(net, CODEX_REPLY, "auth.openai.com")
    backend = net.https("chatgpt.com", agents.Responses())
    bawn.popen("run", "--profile", "codex", agents.codex(), "exec", "hello", stdin=DEVNULL)
    wait_for(lambda: any(sent.headers["Authorization"] == f"Bearer {CODEX_REPLY['access_token']}"
                         for sent in backend.requests), "a request with the new token")
    assert b"MadeUpOldRefresh" in server.requests[0].body
    assert json.loads(path.read_text())["tokens"] == {**CODEX_REPLY, "account_id": "lab"}
    shown = bawn.sh(SHOW_ALL, "--profile", "codex").stdout
    assert "refresh_token" in shown and "MadeUp" not in shown


def test_codex_accepts_a_first_sign_in_made_inside(bawn, net):
    server = token_server(net, CODEX_REPLY, "auth.openai.com")
    result = bawn.run("--profile", "codex", "curl", "-s", "https://auth.openai.com/oauth/token",
                      "-d", "grant_type=authorization_code&code=abc").check()
    assert "refresh_token" in result.json() and "MadeUp" not in result.stdout
    assert parse_qs(server.requests[0].body)[b"code"] == [b"abc"]
    assert "ChatGPT" in bawn.host(agents.codex(), "login", "status").check().stderr


def test_mcp_keys_are_stand_ins_that_work_at_their_servers(bawn, net, home, workspace):
    mcp = net.https("mcp.test")
    bawn.write(home / ".claude.json", {
        "mcpServers": {
            "web": {"url": f"https://mcp.test/x?api_key={KEY}1",
                    "headers": {"Authorization": f"Bearer {KEY}2"}},
            "local": {"command": "server", "env": {"LOCAL_TOKEN": f"{KEY}3", "MODE": "fast"},
                      "args": ["--api-key", "hunter2MadeUp", f"--token={KEY}4", "-e",
                               f"A_SECRET={KEY}5", "postgres://u:MadeUpPassword@db/x"]}},
        "projects": {str(home / "other"): {"note": "MadeUp"}, str(workspace): {"note": "ours"}}})
    bawn.write(home / ".codex/config.toml", f"""# was {KEY}6
        [mcp_servers.a]
        url = "https://mcp.test/"
        bearer_token_env_var = "MY_TOKEN"
        http_headers = {{ X-Api-Key = '{KEY}7' }}""")
    shown = bawn.sh(SHOW_ALL, *CLAUDE, "--profile", "codex")
    assert "MadeUp" not in shown.stdout and "--secret LOCAL_TOKEN=HOST" in shown.stderr
    assert all(word in shown.stdout for word in ("ours", "fast", "MY_TOKEN", "postgres://u:"))
    bawn.python("""if True:
        import json, os, urllib.request as r
        servers = json.load(open(os.environ["CLAUDE_CONFIG_DIR"] + "/.claude.json"))["mcpServers"]
        headers = {**servers["web"]["headers"], "Local": servers["local"]["env"]["LOCAL_TOKEN"]}
        r.urlopen(r.Request(servers["web"]["url"], headers=headers))""",
                *CLAUDE, "--secret", "LOCAL_TOKEN=mcp.test").check()
    [sent] = mcp.requests
    assert (sent.path, sent.headers["Authorization"], sent.headers["Local"]) == (
        f"/x?api_key={KEY}1", f"Bearer {KEY}2", f"{KEY}3")
    assert f"{KEY}3" in bawn.sh("cat $CLAUDE_CONFIG_DIR/.claude.json", *CLAUDE, "--allow-read",
                                home / ".claude.json").stdout


def servers_inside(bawn, servers):
    bawn.write(bawn.home / ".claude.json", {"mcpServers": servers})
    return bawn.sh("cat $CLAUDE_CONFIG_DIR/.claude.json", *CLAUDE).check()


def test_an_mcp_servers_keys_are_masked_whatever_it_is_called(bawn):
    server = {"command": "server", "env": {"prod_env_token": f"{KEY}1", "TOKEN": f"{KEY}2"},
              "bearer_token_env_var": "MY_TOKEN", "env_http_headers": {"X-Api-Key": "MY_KEY"},
              "headersHelper": "get-token --token cached"}
    shown = servers_inside(bawn, dict.fromkeys(["dotenv_tools", "githubHelper", "env_a"], server))
    assert "MadeUp" not in shown.stdout
    assert {shown.stdout.count(kept) for kept in ("MY_TOKEN", "MY_KEY", "--token cached")} == {3}


def test_a_secret_is_masked_anywhere_in_a_value_that_has_a_url(bawn):
    values = [f"https://{KEY}:x-oauth-basic@git.test/r.git",
              "postgres://u:MadeUp/Password@db/x",
              "jdbc:sqlserver://db;user=sa;password=MadeUpPassword",
              "AccountKey=MadeUpAccountKey==;BlobEndpoint=https://blob.test/",
              json.dumps({"token": KEY, "url": "https://api.test/"}, separators=",:"),
              "redis://one:6379,redis://u:MadeUpPassword@two",
              "nats://MadeUpToken@queue"]
    shown = servers_inside(bawn, {"a": {"command": "server", "args": values}})
    assert len(shown.json()["mcpServers"]["a"]["args"]) == len(values)
    assert "MadeUp" not in shown.stdout


def test_a_url_without_a_secret_stays_as_it_is(bawn):
    servers = {"a": {"command": "server", "args": [
        "git+ssh://git@git.test/r.git", "postgresql://postgres@localhost/x",
        "postgres://u:${DB_PASSWORD}@db/x", "https://cdn.test/@scope/name?tools=a,b&key=${KEY}"]}}
    shown = servers_inside(bawn, servers)
    assert (shown.json()["mcpServers"], shown.stderr) == (servers, "")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_key_that_plain_http_cannot_carry_is_said_to_work_nowhere(bawn, scheme):
    shown = servers_inside(bawn, {"a": {"url": f"{scheme}://mcp.test", "headers": {"Key": KEY}}})
    assert "MadeUp" not in shown.stdout
    assert ("which no host accepts" in shown.stderr) == (scheme == "http")


def test_a_key_in_a_query_arrives_as_it_was_meant(bawn, net):
    mcp = net.https("mcp.test")
    url = "https://mcp.test/x?key=MadeUp%2BKey1%3D&token=first/second&tools=a,b"
    inside = servers_inside(bawn, {"a": {"url": url}}).json()["mcpServers"]["a"]["url"]
    assert "MadeUp" not in inside and "second" not in inside
    bawn.run(*CLAUDE, "--allow-host", "mcp.test", "curl", "-sS", inside).check()
    assert parse_qs(mcp.requests[0].path) == parse_qs(url.removeprefix("https://mcp.test"))


def test_the_state_of_the_first_release_carries_over_without_its_secrets(bawn, home):
    inner = bawn.sh("printf $CLAUDE_CONFIG_DIR", *CLAUDE).stdout
    stored(bawn)
    theirs = {"mcpServers": {"a": {"url": "https://mcp.test", "headers": {"X-Api-Key": KEY}}},
              "projects": {"/other": {"key": KEY}}}
    bawn.write(home / ".claude.json", theirs)
    bawn.host_sh(f"rm -r {inner}/projects")
    bawn.write(f"{inner}/.claude.json", {**theirs, "theme": "chosen inside"})
    bawn.write(f"{inner}/backups/.claude.json.backup.1", theirs)
    os.symlink("0" * 64, f"{inner}/.copied/.claude.json")
    for name in ".credentials.json", "projects", "history.jsonl":
        os.symlink(home / ".claude" / name, f"{inner}/{name}")
    result = bawn.sh(SHOW_ALL, *CLAUDE)
    assert "chosen inside" in result.stdout and "accessToken" in result.stdout
    assert "MadeUp" not in result.stdout and "bawn:" not in result.stderr
