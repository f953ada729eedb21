"""With no flag, the rest of the machine is absent and what runs outside later is held."""

import os
from pathlib import Path

import pytest

import walls
from walls import engine_named  # noqa: F401
from writes import write_each

SECRET = "_authToken=made-up\n"
ELSEWHERE = ["~/shop/.env", "~/Documents/will", "~/.pi/agent/auth.json", "~/.config/pnpm/auth.ini",
             "~/.claude/projects/a/talk.jsonl", "/srv/outside/other-home/.ssh/id_ed25519"]


@pytest.mark.parametrize("boundary", ["native", "container", "gvisor"])
def test_other_data_is_absent(bawn, home, boundary, engine_named):  # noqa: F811
    files = [bawn.write(path.replace("~", str(home)), SECRET) for path in ELSEWHERE]
    flags = walls.flags_for(boundary, bawn, engine_named)
    result = bawn.run(*flags, "--", "cat", bawn.write("own", "own\n"), *files)
    assert result.stdout.startswith("own\n") and "made-up" not in result.stdout
    assert result.stderr.count("No such file") == len(files) - 1  # pnpm gets its other settings
    assert bawn.run(*flags, "--allow-read", files[1], "cat", files[1]).stdout == SECRET


def test_mounts_and_runtime_data_are_absent(bawn):
    listed = bawn.sh("ls -A /mnt /media /root /run/secrets /var/tmp/bawn-* 2>&1; ls /usr").stdout
    assert "bin" in listed.split() and listed.count("No such file") == 5


def test_other_agents_and_editors_settings_are_refused(bawn):
    names = ["opencode.json", ".gemini/settings.json", ".cursor/hooks.json", ".zed/tasks.json"]
    written, summary = write_each(bawn, [*names, "notes.json"])
    assert written == ["notes.json"]
    assert all(name.partition("/")[0] in summary for name in names)


def test_what_tools_run_is_reported(bawn, workspace):
    names = ["mise.toml", ".cargo/config.toml", ".github/workflows/ci.yml", ".venv/bin/git"]
    written, summary = write_each(bawn, [*names, ".venv/bin/own-tool"],
                                  env={"PATH": f"{workspace}/.venv/bin:{bawn.env['PATH']}"})
    assert written == [*names, ".venv/bin/own-tool"] and "own-tool" not in summary
    assert all(name in summary.partition("outside later")[2] for name in names)


@pytest.mark.parametrize("moved", [False, True])
def test_a_granted_agent_directory_keeps_its_config(bawn, home, outside, moved):
    directory = outside / "claude" if moved else home / ".claude"
    directory.mkdir()
    written, _ = write_each(bawn, [directory / ".config.json", directory / "notes"],
                            "--allow-write", directory,
                            env={"CLAUDE_CONFIG_DIR": directory if moved else None})
    assert written == [str(directory / "notes")]


def test_what_an_absent_name_links_to_is_protected(bawn, home, workspace):
    (home / ".bashrc").symlink_to(bawn.write("dotfiles/bashrc", "true\n"))
    assert write_each(bawn, ["dotfiles/bashrc", "dotfiles/other"])[0] == ["dotfiles/other"]
    assert (workspace / "dotfiles/bashrc").read_text() == "true\n"


def test_a_granted_file_in_the_home_reaches_the_host(bawn, home):
    bawn.write(home / "sibling", "made-up")
    result = bawn.sh("echo new > ~/notes; cat ~/sibling", "--allow-write", "~/notes")
    assert result.stdout == "" and Path(home / "notes").read_text() == "new\n"
    assert not os.path.exists(bawn.own_home() / "notes")


def test_denying_the_cache_leaves_the_own_one(bawn, home):
    bawn.write(home / ".cache/private", "made-up")
    result = bawn.sh("cat ~/.cache/private; echo ran", "--deny-read", "~/.cache")
    assert result.stdout == "ran\n"


MADE_UP = "ghp_madeupmadeupmadeup00"


@pytest.mark.parametrize("name, text", [
    ("terraform.tfvars", 'tags = {\n  region = "kept"\n}\ntoken = "%s"\n'),
    ("prod.env.local", "A=kept\nB=%s\n"),
    (".mcp.json", '{"mcpServers": {"kept": {"env": {"GITHUB_TOKEN": "%s"}}}}'),
    (".claude/settings.local.json", '{"env": {"A": "kept", "B": "%s"}}'),
    (".streamlit/secrets.toml", 'a = "%s"'), (".aws/credentials", "aws_secret_access_key=%s"),
    ("kubeconfig", "users:\n- user:\n    token: %s\n")])
def test_other_tools_secret_files_are_withheld(bawn, name, text):
    bawn.write(name, text % MADE_UP)
    result = bawn.sh(f"cat {name}; echo ran")
    assert MADE_UP not in result.stdout and result.stdout.endswith("ran\n")
    assert ("kept" in result.stdout) == ("kept" in text) and name in result.stderr
    assert MADE_UP in bawn.sh(f"cat {name}", "--allow-read", name).check().stdout


def test_a_projects_mcp_key_is_a_stand_in_under_a_profile(bawn, net):
    server = net.https("mcp.test", lambda request: request.headers["authorization"][:11])
    bawn.write(".mcp.json", '{"mcpServers": {"a": {"url": "https://mcp.test/", "headers": '
               '{"Authorization": "Bearer %s"}}}}' % MADE_UP)
    result = bawn.sh("""cat .mcp.json
        curl -s https://mcp.test/ -H "Authorization: $(grep -o 'Bearer [^"]*' .mcp.json)" """,
                     "--profile", "claude", "--allow-host", "mcp.test").check()
    assert MADE_UP not in result.stdout
    assert server.requests[0].headers["authorization"] == f"Bearer {MADE_UP}"


def test_a_script_keeps_its_syntax(bawn, home):
    gradle = "credentials {\n  password = System.getenv('P')\n  token = other\n}\n"
    bawn.write(home / ".gradle/init.gradle", gradle + "password 'made up'\n")
    bawn.write(home / ".direnvrc", "if true; then\n  export B_TOKEN=made-up\nfi\n")
    result = bawn.sh("cat ~/.gradle/init.gradle; . ~/.direnvrc; echo $B_TOKEN").check()
    assert result.stdout == gradle + 'password ""\n\n'


def test_a_builds_copy_of_a_tracked_key_can_be_removed(bawn, workspace):
    bawn.host_sh("echo k > test.p12; git add -A; git commit -qm k; mkdir target; cp *.p12 target")
    bawn.sh("rm -r target").check()
    assert not (workspace / "target").exists()


def test_gits_global_config_can_be_changed_for_the_workspace(bawn, home):
    before = (home / ".gitconfig").read_text()
    bawn.sh("git config --global --add safe.directory /x").check()
    assert bawn.sh("git config safe.directory").check().stdout == "/x\n"
    assert (home / ".gitconfig").read_text() == before


def test_pythons_user_modules_are_there(bawn, home):
    site = bawn.host_sh("python3 -m site --user-site").stdout.strip()
    bawn.write(home / site / "one.py", "")
    bawn.write(home / "pylib/two.py", "")
    bawn.sh("python3 -c 'import one, two'", env={"PYTHONPATH": str(home / "pylib")}).check()
