"""bawn-shell, called as Claude Code calls it, and by the real Claude Code."""

import shlex
from pathlib import Path

import pytest

from lab import agents, paths
from lab.waiting import wait_for

SHELL = paths.BUILD / "bin/bawn-shell"


def sandboxes():
    lines = Path("/proc/net/unix").read_text().splitlines()
    return {line.split()[-1] for line in lines if "@bawn/" in line}


@pytest.fixture(autouse=True)
def end_when_idle(bawn):
    bawn.env["BAWN_SHELL_IDLE"] = "0"
    yield
    for address in sandboxes():
        bawn.run("--name", address.split("/")[-1], "--idle", "0", "true")
    wait_for(lambda: not sandboxes(), "the sandbox to end")


def tool(bawn, command, set_up="true", **options):
    return bawn.host(SHELL, f"{set_up} && eval {shlex.quote(command)} < /dev/null && "
                     f"pwd -P >| {bawn.outside}/claude-0a1b-cwd", **options)


@pytest.fixture
def mark(bawn, home):
    """An excluded program, `mark FILE...`, which succeeds in `outside` only if it runs outside."""
    program = bawn.write(home / "bin/mark", '#!/bin/bash\ntouch "$@"\n', 0o755)
    bawn.env["PATH"] = f"{bawn.workspace}/bin:{program.parent}:{bawn.env['PATH']}"
    bawn.write(home / ".claude/settings.json",
               {"sandbox": {"excludedCommands": ["mark *", "./local *"]}})


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_claude_with_the_prefix(bawn, net, home, workspace, outside, mark, shell):
    server = bawn.write("server.py", agents.MCP_SERVER)
    bawn.write(".mcp.json", {"mcpServers": {"lab": {"command": "python3", "args": [
        str(server), "/tmp/from-server", f"{outside}/server"]}}})
    hook = f"touch /tmp/from-hook {outside}/hook; echo export COLOUR=teal >> $CLAUDE_ENV_FILE"
    bawn.write(".claude/settings.json",
               {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": hook}]}]}})
    model = agents.Messages(
        "mkdir sub && cd sub && (python3 -m http.server 8000 > /dev/null 2>&1 &)",
        "pwd; echo $COLOUR key=$ANTHROPIC_API_KEY.; ls /tmp; touch ../made; "
        "curl -sI --retry 9 --retry-connrefused --retry-delay 1 localhost:8000",
        f"touch {outside}/command",
        f"mark {outside}/excluded",
        "pwd")
    net.https("api.anthropic.com", model)
    bawn.host(agents.claude(), "-p", "hello", "--dangerously-skip-permissions", env={
        **agents.claude_outside(net), "CLAUDE_CODE_SHELL_PREFIX": SHELL,
        "SHELL": f"/bin/{shell}", "BAWN_SHELL_IDLE": None}).check()
    for expected in (f"{workspace}/sub\n", "teal key=.", "from-hook", "from-server", "200 OK"):
        assert expected in model.outputs[1]
    assert f'filesystem.allowWrite "{outside}/command" in the settings' in model.outputs[2]
    assert model.outputs[4] == f"{workspace}/sub"
    assert (workspace / "made").exists()
    assert {path.name for path in outside.iterdir()} == {"excluded"}
    assert not any("teal" in path.read_text() for path in home.glob(".claude/session-env/*/*"))


@pytest.mark.parametrize("variable", ["CLAUDE_PID", "CLAUDE_CODE_SESSION_ID", "UNRELATED"])
def test_the_workspace_stays_pinned_after_the_sandbox_has_ended(bawn, workspace, outside, variable):
    env = {variable: str(bawn.host_popen("cat").pid)}
    bawn.write(bawn.home / ".config/bawn/settings.json",
               {"filesystem": {"allowRead": [str(outside)]}})
    tool(bawn, "true", env=env).check()
    wait_for(lambda: not sandboxes(), "the sandbox to end")
    result = tool(bawn, f"pwd; touch made {workspace}/made", cwd=outside, env=env)
    assert result.stdout == f"{outside}\n"
    assert (workspace / "made").exists() and not (outside / "made").exists()


def test_a_project_replaced_by_a_link_is_refused(bawn, workspace, outside):
    (workspace / "sub").mkdir()
    tool(bawn, "true", cwd="sub").check()
    bawn.host_sh(f"rmdir sub; ln -s {outside} sub")
    assert "leads through a link" in tool(bawn, "touch sub/made").check(125).stderr
    assert not (outside / "made").exists()


def test_sessions_have_separate_sandboxes(bawn):
    def run(session, command, idle):
        return tool(bawn, command, env={"CLAUDE_CODE_SESSION_ID": session, "BAWN_SHELL_IDLE": idle})

    run("one", "touch /tmp/note", "1m").check()
    assert run("two", "ls /tmp", "0").check().stdout == ""
    assert run("one", "ls /tmp", "0").check().stdout == "note\n"


def test_only_a_directory_comes_back_in_the_cwd_file(bawn, home, workspace, outside):
    returned = outside / "claude-0a1b-cwd"
    tool(bawn, "cd .git").check()
    assert returned.read_text() == f"{workspace}/.git\n"
    returned.unlink()
    secret = bawn.write(home / ".ssh/key", "/made-up\n")
    swap = f"for f in ~/.bawn-shell*.cwd; do rm -f $f; ln -s {secret} $f && echo swapped; done"
    assert tool(bawn, f"trap '{swap}' EXIT").stdout == "swapped\n"
    tool(bawn, "pwd() { printf '/a\\n/b\\n'; }").check()
    tool(bawn, "exit 3").check(3)
    assert not returned.exists()


def test_a_line_runs_outside_when_every_part_matches(bawn, outside, mark):
    tool(bawn, f"mark '{outside}/a b' 2>&1 && mark {outside}/c").check()
    bawn.host(SHELL, f"mark {outside}/hook").check()
    assert {path.name for path in outside.iterdir()} == {"a b", "c", "hook"}


@pytest.mark.parametrize("rest", ["; true", " | cat", " $(true)", " > /dev/null", "\ntrue",
                                  " & wait", " ${IFS}", "; cd ."])
def test_any_other_line_stays_inside(bawn, workspace, outside, mark, rest):
    tool(bawn, f"mark ran {outside}/escaped{rest}")
    assert (workspace / "ran").exists() and not (outside / "escaped").exists()


def test_nothing_from_the_workspace_runs_with_an_excluded_command(bawn, workspace, outside, mark):
    for name in ("bin/mark", "bin/touch", "local", "set-up"):
        bawn.write(name, f"#!/bin/sh\necho ran; echo > {outside}/escaped\n", 0o755)
    tool(bawn, f"mark {outside}/made", ". ./set-up", env={"BASH_ENV": workspace / "set-up"}).check()
    local = tool(bawn, "./local")
    assert local.stdout == "ran\n" and "despite excludedCommands" in local.stderr
    assert (outside / "made").exists() and not (outside / "escaped").exists()


@pytest.mark.needs_root
def test_a_repositorys_exclusions_need_trust_and_yield_to_the_lock(bawn, outside, etc):
    settings = bawn.write(".claude/settings.json", {"sandbox": {"excludedCommands": ["touch *"]}})
    tool(bawn, f"touch {outside}/untrusted").check(1)
    bawn("trust", settings).check()
    tool(bawn, f"touch {outside}/trusted").check()
    assert [path.name for path in outside.iterdir()] == ["trusted"]
    etc.write("bawn/managed.json", '{"allowManagedExcludedCommandsOnly": true}')
    tool(bawn, f"touch {outside}/locked").check(1)


def test_the_prefix_cannot_be_shadowed_on_path(bawn, workspace, mark):
    tool(bawn, "mkdir bin; touch bin/other bin/bawn-shell bin/bawn").check(1)
    assert [path.name for path in (workspace / "bin").iterdir()] == ["other"]


def test_a_command_succeeds_without_a_cache(bawn):
    assert tool(bawn, "echo ran", env={"XDG_CACHE_HOME": "/usr/none"}).check().stdout == "ran\n"


def test_bad_input_runs_nothing(bawn, home, workspace, outside):
    assert "one argument" in bawn.host(SHELL, "touch", "made").check(125).stderr
    assert "BAWN_SHELL_IDLE" in tool(bawn, "touch made", env={"BAWN_SHELL_IDLE": "x"}).stderr
    tool(bawn, f"touch {outside}/made", env={"BAWN_SANDBOX": "1"}).check(1)
    bawn.write(home / ".claude/settings.json", "{")
    assert "settings.json" in tool(bawn, "touch made").check(125).stderr
    assert not (workspace / "made").exists()
