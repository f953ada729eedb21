"""Protected and reported names, and the user's write rules, for paths that exist or do not."""

import os

import pytest

from writes import outcomes, write_each

ANCHORED = [".mcp.json", ".bawn.json", ".bashrc", ".zshrc", ".profile", ".claude/settings.json",
            ".claude/settings.local.json", ".claude/hooks/a", ".claude/commands/a",
            ".claude/workflows/a.js", ".claude/scheduled_tasks.json",
            ".claude/agents/a", ".claude/skills/a/b", ".codex/config.toml", ".vscode/tasks.json",
            ".idea/a", ".devcontainer/a", ".VSCode/a"]


def test_missing_names_cannot_be_created_and_leave_no_placeholder(bawn, workspace, both_users):
    written, _ = write_each(bawn, [*ANCHORED, ".claude/notes.md"])
    assert written == [".claude/notes.md"]
    assert sorted(os.listdir(workspace)) == [".claude", ".git"]
    assert os.listdir(workspace / ".claude") == ["notes.md"]


def test_names_hold_at_the_starting_directory_and_are_reported_deeper(bawn, workspace):
    (workspace / "a/b/c").mkdir(parents=True)
    reported = ["c/.mcp.json", "c/.vscode/tasks.json", ".envrc", ".husky/pre-commit"]
    quiet = ["node_modules/p/.vscode/x"]
    written, summary = write_each(
        bawn, [".mcp.json", "../.mcp.json", "../../.mcp.json", *reported, *quiet], cwd="a/b")
    assert written == reported + quiet
    later = summary.split("may run outside later")[1]
    assert all(f"a/b/{path}" in later for path in reported)
    assert "node_modules" not in summary


def test_an_existing_file_survives_every_kind_of_change(bawn, workspace):
    protected = bawn.write(".claude/settings.json", "mine", 0o644)
    bawn.write("free/settings.json", "mine")
    templates = ["echo x >> {}", "truncate -s 0 {}", "chmod 755 {}", "touch {}", "ln {} {}.link",
                 "echo x > new; mv -f new {}", "mv {} {}.moved; touch {}", "rm {}"]
    refused = [t.replace("{}", ".claude/settings.json") for t in templates]
    refused += ["mv .claude away", "rm -r .claude"]
    allowed = [t.replace("{}", "free/settings.json") for t in templates] + ["mv free away"]
    before = protected.stat()
    assert outcomes(bawn, refused + allowed) == {s: s in allowed for s in refused + allowed}
    after = protected.stat()
    assert protected.read_text() == "mine"
    assert (after.st_mode, after.st_mtime_ns, after.st_nlink) == (
        before.st_mode, before.st_mtime_ns, 1)


def test_a_name_cannot_arrive_by_rename_or_link(bawn, workspace):
    steps = {"mkdir a; echo x > a/settings.json; echo x > f": True,
             "mv a .claude": False, "ln -s a .claude": False, "mv a .vscode": False,
             "ln f .mcp.json": False, "ln -s f .mcp.json": False, "mv f .mcp.json": False,
             "ln -s .mcp.json l": True, "echo x > l": False,
             "ln -s a m; mv -T m .claude": False,
             "mkdir b; echo x > b/notes; mv b .claude": True}
    assert outcomes(bawn, list(steps)) == steps
    assert os.listdir(workspace / ".claude") == ["notes"]
    assert not os.path.lexists(workspace / ".mcp.json")


def test_an_exchange_is_judged_at_both_ends(bawn, workspace):
    for path in ("a/settings.json", "b/other", ".claude/notes"):
        bawn.write(path, "x")
    result = bawn.python("""if True:
        import ctypes
        for pair in (b"a", b".claude"), (b".claude", b"a"), (b"b", b".claude"):
            print(ctypes.CDLL(None).renameat2(-100, pair[0], -100, pair[1], 2))""")
    assert result.stdout.split() == ["-1", "-1", "0"]
    assert os.listdir(workspace / ".claude") == ["other"]


def test_a_protected_link_protects_its_target_and_the_links_between(bawn, workspace, home):
    for path in ("conf/real.json", "conf/hook", "conf/cmd.md", "dot/bashrc", "conf/twin"):
        bawn.write(path, "mine")
    bawn.host_sh("""mkdir -p .claude/commands; ln -s ../step .claude/settings.json
        ln -s conf/real.json step; ln -s ../../conf/cmd.md .claude/commands/c.md
        ln -s ../../conf/hook .git/hooks/pre-commit; ln -s conf/absent .mcp.json
        ln -s "$PWD/dot/bashrc" ~/.bashrc; ln conf/twin .zshrc
        ln -s loop .profile; ln -s loop loop""")
    refused = [f"echo x > {path}" for path in (
        "conf/real.json", "conf/hook", "conf/cmd.md", "conf/absent", "dot/bashrc", "conf/twin")]
    refused += ["rm step", "rm .claude/settings.json", "mv conf away"]
    steps = {step: False for step in refused} | {"echo x > conf/other": True}
    assert outcomes(bawn, list(steps)) == steps
    assert {p.read_text() for p in (workspace / "conf").iterdir() if p.name != "other"} == {"mine"}
    assert (home / ".bashrc").read_text() == "mine"


def test_a_grant_of_home_keeps_what_runs_at_login(bawn, home):
    (home / "bin").mkdir()
    protected = [".gitconfig", ".bashrc", ".config/git/config", ".config/systemd/user/a.service",
                 ".config/autostart/a.desktop", ".ssh/config", "bin/ls",
                 ".config/bawn/settings.json", ".claude/settings.json"]
    written, _ = write_each(bawn, [home / p for p in [*protected, ".config/app/a"]],
                            "--allow-write", home, env={"PATH": f"/usr/bin:/bin:{home}/bin"})
    assert written == [str(home / ".config/app/a")]
    assert [p for p in protected if (home / p).exists()] == [".gitconfig"]


def test_deny_globs_hold_at_any_depth_and_against_renames(bawn, workspace):
    bawn.write("old/kept.key", "mine")
    steps = {"mkdir -p a/b; echo x > a/b/c.txt": True, "echo x > a/b/c.key": False,
             "mv a/b/c.txt a/b/c.key": False, "mv old new": False, "ln old/kept.key k": False,
             "mkdir -p d/e; echo x > d/e/run.sh": True, "mv d ci": False, "ln -s d ci": False,
             "mv a ci": True}
    assert outcomes(bawn, list(steps), "--deny-write", "**/*.key",
                    "--deny-write", "ci/*/*.sh") == steps
    assert [str(p.relative_to(workspace)) for p in workspace.rglob("*.key")] == ["old/kept.key"]
    assert not (workspace / "ci/e").exists()


def test_grants_of_a_glob_and_of_a_missing_path(bawn, outside):
    paths = [outside / p for p in ("a.log", "a.txt", "new/deep/f", "new/f")]
    written, _ = write_each(bawn, paths, "--allow-write", outside / "*.log",
                            "--allow-write", outside / "new/deep")
    assert written == [str(paths[0]), str(paths[2])]
    assert [p.exists() for p in paths] == [True, False, True, False]


def test_a_hidden_path_cannot_be_written_or_carried_off(bawn, workspace):
    bawn.write("conf/secret/key", "mine")
    bawn.write("conf/secret/open/out/f", "")
    steps = {"echo x > conf/secret/new": False, "mv conf away": False,
             "echo x > conf/secret/open/out/f": True, "echo x > conf/other": True}
    assert outcomes(bawn, list(steps), "--deny-read", "conf/secret",
                    "--allow-read", "conf/secret/open") == steps
    assert sorted(os.listdir(workspace / "conf/secret")) == ["key", "open"]


def test_unprotect_lifts_one_name_and_the_write_is_reported(bawn):
    written, summary = write_each(bawn, [".vscode/settings.json", ".vscode/tasks.json"],
                                  "--unprotect", ".vscode/settings.json")
    assert written == [".vscode/settings.json"]
    assert ".vscode/settings.json" in summary.split("may run outside later")[1]


@pytest.mark.needs_root
def test_unprotect_does_not_lift_a_managed_deny(bawn, workspace, etc):
    etc.write("bawn/managed.json", f'{{"filesystem": {{"denyWrite": ["{workspace}/.mcp.json"]}}}}')
    written, summary = write_each(bawn, [".mcp.json", ".bashrc"], "--unprotect", ".")
    assert written == [".bashrc"]
    assert "managed.json" in summary


def test_private_directories_take_any_name(bawn):
    paths = ["/tmp/.mcp.json", "/tmp/r/.git/hooks/pre-commit", "/dev/shm/.envrc"]
    assert write_each(bawn, paths) == (paths, "")


def test_the_second_of_two_runs_stays_guarded(bawn, workspace):
    script = "echo ready; read go; echo x > .mcp.json; echo x > free"
    first = bawn.popen("run", "--", "sh", "-c", "echo ready; read go")
    second = bawn.popen("run", "--", "sh", "-c", script)
    assert first.stdout.readline() == second.stdout.readline() == "ready\n"
    first.communicate("\n", timeout=30)
    second.communicate("\n", timeout=30)
    assert sorted(os.listdir(workspace)) == [".git", "free"]


def test_mounts_alone_hold_what_exists(bawn, workspace):
    for path in (".mcp.json", "a/b.key", "a/b.txt"):
        bawn.write(path, "mine")
    written, said = write_each(
        bawn, [".mcp.json", "a/b.key", ".git/hooks/pre-commit", ".git/config", "a/b.txt"],
        "--allow-weaker", "guard", "--deny-write", "**/*.key",
        "--settings", bawn.settings({"allowNestedUserNamespaces": True}))
    assert written == ["a/b.txt"]
    assert (workspace / "a/b.key").read_text() == "mine"
    assert "missing ones can be created" in said


def test_a_workspace_among_an_agents_worktrees_is_writable(bawn, home):
    task = home / ".codex/worktrees/task"
    task.mkdir(parents=True)
    assert write_each(bawn, ["f", ".mcp.json"], cwd=task)[0] == ["f"]


def test_a_reported_name_is_noticed_behind_a_link_or_a_rename(bawn):
    bawn.write(".envrc")
    summary = bawn.sh("""ln .envrc plain; mkdir -p node_modules/p; echo x > node_modules/p/.mcp.json
        mv node_modules/p p""").check().stderr
    assert "project/.envrc" in summary and "project/p/.mcp.json" in summary


def test_a_missing_grant_cannot_become_a_link(bawn, outside):
    steps = {f"ln -s ~ {outside}/out": False, f"mkdir {outside}/out; ln -s ~ {outside}/out/l": True}
    assert outcomes(bawn, list(steps), "--allow-write", outside / "out") == steps
    assert not (outside / "out").is_symlink()


def test_an_editors_hidden_copy_of_a_secret_file_is_withheld(bawn):
    secret = [".secrets.yaml.swp", ".auth.json.swo", ".gradle.properties.un~",
              ".secrets.toml.kate-swp"]
    plain = [".notes.yaml.swp", ".secrets.example.yaml.swp"]
    for name in secret + plain:
        bawn.write(name, f"b0VIM\0content of {name}\n")
    shown = bawn.sh(f"cat {' '.join(secret + plain)}; true").check().stdout
    assert [name for name in secret + plain if f"content of {name}" in shown] == plain


def test_a_rename_is_searched_to_a_bounded_depth(bawn, workspace):
    for name, depth in (("deep", 250), ("deeper", 260)):
        (workspace / name / ("d/" * depth)).mkdir(parents=True)
    result = bawn.sh("mv deep a; mv deeper b; true", "--deny-write", "**/*.key").check()
    assert (workspace / "a").exists() and not (workspace / "b").exists()
    assert "too large or unreadable" in result.stderr
