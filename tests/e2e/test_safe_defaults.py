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
