"""What holds with no settings."""

import os

from policies import allows, listing, refusal


def environment(bawn, *flags, **options):
    lines = bawn.run(*flags, "--", "env", **options).check().stdout.splitlines()
    return dict(line.split("=", 1) for line in lines)


def test_the_workspace_is_the_work_tree_and_never_home(bawn, home, workspace, outside):
    bawn.write("a/b/file")
    bawn.write(home / "plain/file")
    bawn.host("git", "init", "-q", home).check()
    assert listing(bawn, cwd="a/b")["workspace"] == str(workspace)
    assert listing(bawn, cwd=home / "plain")["workspace"] == str(home / "plain")
    assert listing(bawn, cwd=outside)["workspace"] == str(outside)
    assert listing(bawn, cwd="/")["workspace"] is None
    dot = bawn.settings({"filesystem": {"allowWrite": ["."]}})
    assert not allows(bawn, "write", "new", cwd=home)
    assert not allows(bawn, "write", "new", "--settings", dot, cwd=home)
    assert allows(bawn, "write", "new", "--workspace", "~", cwd=home)
    assert not allows(bawn, "write", "new", "--settings", dot, "--read-only")
    assert allows(bawn, "write", "a/new", "--read-only", "--allow-write", "a")


def test_a_git_directory_elsewhere_must_link_back(bawn, workspace, outside):
    bawn.host_sh(f"git commit -qm one --allow-empty; git worktree add -q {outside}/linked")
    forged = bawn.write(outside / "forged/.git", f"gitdir: {workspace}/.git/worktrees/linked\n")
    target = workspace / ".git/description"
    assert allows(bawn, "write", target, cwd=outside / "linked")
    assert not allows(bawn, "write", target, "--read-only", cwd=outside / "linked")
    assert not allows(bawn, "write", target, cwd=forged.parent)
    forged.write_text("gitdir: own\n")
    for name, text in {"HEAD": "x", "commondir": workspace / ".git", "gitdir": forged}.items():
        bawn.write(forged.parent / "own" / name, str(text))
    assert not allows(bawn, "write", target, cwd=forged.parent)


def test_credential_stores_are_hidden_wherever_they_are(bawn, home, outside):
    hidden = [home / ".ssh/id", home / ".netrc", outside / "config/hub",
              outside / "kube", outside / "dotfiles/aws/credentials"]
    for path in hidden:
        bawn.write(path, "password\n")
    (home / ".aws").symlink_to(outside / "dotfiles/aws")
    known = bawn.write(home / ".ssh/known_hosts", "known\n")
    script = "cat " + " ".join(map(str, [*hidden, known]))
    env = {"XDG_CONFIG_HOME": outside / "config", "KUBECONFIG": outside / "kube"}
    shown = ("--allow-read", home, "--allow-read", outside)
    assert bawn.sh(script, *shown, env=env).stdout == "known\n"
    assert bawn.sh(script, "--allow-read", "~/.aws", env=env).stdout == "password\nknown\n"


def test_ignored_dotenv_files_are_hidden_and_stay_so(bawn):
    for name in (".env", ".env.local", ".env.tracked", ".env.wanted"):
        bawn.write(name, name + "\n")
    bawn.write(".env.venv/file", "venv\n")
    bawn.write(".gitignore", "/.env*\r\n!.env.wanted\n")
    bawn.host("git", "add", "-f", ".env.tracked").check()
    bawn.host("git", "add", ".env.wanted").check()
    script = "grep -hv ^# .env .env.local .env.tracked .env.wanted .env.venv/file; : > .gitignore"
    for _ in range(2):
        assert bawn.sh(script).stdout == ".env.tracked\n.env.wanted\nvenv\n"
    assert bawn.sh("cat .env", "--allow-read", ".env").stdout == ".env\n"


def test_dotenv_files_outside_git_and_not_ignored(bawn, outside):
    for name in (".env.test", ".env.example", outside / ".env.test", outside / ".env.example"):
        bawn.write(name)
    assert not allows(bawn, "read", ".env.test", cwd=outside)
    assert allows(bawn, "read", ".env.example", cwd=outside)
    assert not allows(bawn, "read", ".env.test")
    assert allows(bawn, "read", ".env.example")


def test_secret_looking_variables_are_removed(bawn, outside):
    removed = {"GH_TOKEN": "1", "openai_api_key": "1", "PGPASSWORD": "1", "https_proxy": "1",
               "DATABASE_URL": "postgres://me:pw@db/x", "GPG_AGENT_INFO": str(outside / "agent")}
    kept = {"GIT_AUTHOR_NAME": "1", "TOKENIZERS_PARALLELISM": "1", "GOPROXY": "off",
            "GIT_CONFIG_KEY_0": "a.b", "SITE": "https://me@a.test:8/a:b@c"}
    env = {**removed, **kept, "TMPDIR": outside}
    inside = environment(bawn, env=env)
    assert not removed.keys() & inside.keys() and kept.items() <= inside.items()
    assert inside["TMPDIR"] == "/tmp"
    inside = environment(bawn, "--pass-env", "GH_*", "--allow-socket", outside / "agent",
                         "--allow-write", outside, env=env)
    assert removed.keys() & inside.keys() == {"GH_TOKEN"}
    assert inside["TMPDIR"] == str(outside)


def test_an_unwritable_home_does_not_stop_a_run(bawn):
    result = bawn.sh('mkdir -p ~/.cache/pip && echo ran', env={"HOME": "/nonexistent"})
    assert (result.stdout, result.stderr) == ("ran\n", "")


def test_a_rule_does_not_follow_a_link_that_a_sandbox_made(bawn, home, workspace, outside):
    bawn.write(home / ".ssh/id", "key\n")
    bawn.sh(f"mkdir in; ln -s in near; ln -s {outside} out; ln -s ~/.ssh docs").check()
    result = bawn.sh("touch out/a; cat docs/id; echo ran", "--allow-write", "out",
                     "--allow-read", "docs")
    assert result.stdout == "ran\n" and f"if you mean {outside}" in result.stderr
    assert "link" in refusal(bawn, "--events", "out/events")
    assert not list(outside.iterdir())
    assert allows(bawn, "write", "in/a", "--read-only", "--allow-write", "near")


def test_what_would_run_outside_is_protected_in_any_grant(bawn, home, workspace):
    env = {"PATH": f"{home}/bin:{workspace}/bin:/usr/bin:/bin"}
    named = bawn.write("named.json", {})
    flags = "--allow-write", home, "--settings", named, "--events", "events.jsonl"
    for path in (home / "bin/ls", home / ".config/bawn/settings.json", named, "events.jsonl",
                 home / ".local/state/bawn/trust/a"):
        assert not allows(bawn, "write", path, *flags, env=env), path
    for path in (home / "other", workspace / "bin/tool"):
        assert allows(bawn, "write", path, *flags, env=env), path
    stages = home / ".local/state/bawn/stages"
    assert not allows(bawn, "read", stages, "--allow-read", stages)


def test_a_link_that_goes_while_the_settings_load_grants_nothing(bawn, home, workspace, outside):
    def touch_outside(granted):
        bawn.write(home / ".config/bawn/settings.json", {"filesystem": {"allowWrite": [granted]}})
        (workspace / "out").symlink_to(outside)
        process = bawn.popen("run", "--settings", pipe, "--", "sh", "-c",
                             f"touch {outside}/made; echo ran")
        with open(pipe, "w") as later:  # bawn has read the user's file by now
            (workspace / "out").unlink()
            later.write("{}")
        assert process.communicate()[0] == "ran\n"
        return (outside / "made").exists()

    pipe = home / "pipe"
    os.mkfifo(pipe)
    os.chmod(pipe, 0o666)
    assert not touch_outside("out")
    assert touch_outside(str(outside))
