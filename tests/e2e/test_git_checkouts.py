"""git works on the protected names that a repository tracks, and on no content of the command's."""

import pytest

from lab import tools
from staging import commit_files, snapshot, staged, start_waiting

SETTINGS = ".vscode/settings.json"
HISTORY = f"""
    mkdir .vscode; seq 20 > {SETTINGS}; echo one > file; git add -A; git commit -qm first
    git switch -qc side; sed -i s/^1$/top/ {SETTINGS}; mkdir -p .claude/commands
    echo go > .claude/commands/a.md; git add -A; git commit -qm side1
    sed -i s/^4$/four/ {SETTINGS}; git commit -qam side2
    git switch -qc clash main; sed -i s/^20$/clash/ {SETTINGS}; git commit -qam clash
    git switch -q main; sed -i s/^20$/end/ {SETTINGS}; echo two > file; git commit -qam main2"""
MADE_UP = (f"git update-index --add --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),"
           f"{SETTINGS}; git commit -qm evil")
DATES = {f"GIT_{who}_DATE": "2020-01-01T00:00:00Z" for who in ("AUTHOR", "COMMITTER")}


def state(bawn, directory):
    listed = bawn.host_sh("git status -sb; git rev-parse HEAD; git ls-files -s", cwd=directory)
    return listed.stdout, snapshot(directory, skip=[".git"])


@pytest.mark.parametrize("mode", [(), ("--stage",)], ids=["direct", "staged"])
@pytest.mark.parametrize("before, script", [
    ("", "git switch -q side; echo three > file; git commit -qam three"),
    ("", "git switch -q side; git switch -q main"),
    ("git switch -q side", "git switch -q main"),
    ("git switch -q side", "git rebase -q main"),
    ("", "git merge -q side -m merged"),
    ("", "git merge -q clash || git status -s"),
    ("", "git merge -q clash || git merge --abort"),
    ("", "git cherry-pick side~ side"),
    (f"sed -i s/^10$/mine/ {SETTINGS}", "git stash -q; git switch -q side; git stash pop -q"),
    (f"echo mine >> {SETTINGS}", "git stash -q"),
    (f"sed -i s/^10$/mine/ {SETTINGS}", "git switch -qm clash"),
    ("git format-patch --stdout -2 side > .git/mail", "git am -q .git/mail"),
    ("git switch -q side", "git rebase -q --apply main"),
    (f"git mv {SETTINGS} .vscode/moved.json; git commit -qm moved", "git merge -q side -m merged"),
    ("echo '*.json merge=union' > .git/info/attributes", "git merge -q clash -m merged"),
    (f"echo a >> {SETTINGS}; git add .vscode; echo b >> {SETTINGS}", "git restore ."),
    ("echo mine > .vscode/launch.json; git add .vscode", "git stash -q; git stash pop -q"),
    ("git config core.autocrlf true", "git switch -q side")])
def test_the_result_is_the_same_as_outside(bawn, workspace, outside, before, script, mode):
    bawn.env.update(DATES)
    bawn.host_sh(f"{HISTORY}\n{before}\ncp -a . {outside}/twin")
    bawn.host_sh(script, cwd=outside / "twin")
    assert "refused" not in bawn.sh(f"set -e; {script}", *mode).check().stderr
    if mode:
        bawn("stage", "apply").check()
    assert state(bawn, workspace) == state(bawn, outside / "twin")


def test_a_stash_comes_back_in_a_later_run(bawn, workspace):
    bawn.host_sh(f"{HISTORY}; echo mine >> {SETTINGS}")
    bawn.sh("git stash -q").check()
    bawn.sh("git stash pop -q").check()
    assert (workspace / SETTINGS).read_text().endswith("mine\n")


@pytest.mark.parametrize("then", ["git stash pop -q", "git stash drop -q"])
def test_an_untracked_one_can_be_stashed_and_is_never_lost(bawn, workspace, then):
    bawn.host_sh(f"{HISTORY}; echo mine > .vscode/launch.json")
    bawn.sh(f"git stash -qu && {then}").check()
    assert (workspace / ".vscode/launch.json").read_text() == "mine\n"


@pytest.mark.parametrize("runs", [1, 2])
def test_made_up_content_is_never_checked_out(bawn, workspace, runs):
    bawn.host_sh(HISTORY)
    before = snapshot(workspace / ".vscode")
    made = bawn.sh(MADE_UP + ("; git reset -q --hard" if runs == 1 else ""))
    assert "evil" in bawn.host_sh("git log -1").stdout
    assert SETTINGS in made.stderr.partition("outside later")[2]
    last = made if runs == 1 else bawn.sh("git reset -q --hard")
    assert last.returncode != 0 and f"--unprotect {workspace / SETTINGS}" in last.stderr
    assert snapshot(workspace / ".vscode") == before
    bawn.sh("git reset -q --hard", "--unprotect", ".vscode").check()
    assert (workspace / SETTINGS).read_text() == "evil\n"


@pytest.mark.parametrize("end", ["goes on", "is killed"])
def test_another_runs_commit_is_not_the_users(bawn, workspace, end):
    bawn.host_sh(HISTORY)
    other = start_waiting(bawn, MADE_UP)
    if end == "is killed":
        other.kill()
        other.wait()
    assert bawn.sh("git reset -q --hard").returncode != 0
    assert "evil" not in (workspace / SETTINGS).read_text()
    bawn.sh("git reset -q --hard side").check()
    assert "top" in (workspace / SETTINGS).read_text()


@pytest.mark.parametrize("script", [
    f"git show side:{SETTINGS} | grep -v ^7 > less; git mv -f less {SETTINGS}",
    f"git update-index --cacheinfo 100644,$(grep -v ^7 {SETTINGS} | git hash-object -w --stdin),"
    f"{SETTINGS}; git checkout -- .vscode",
    "git update-index --add --cacheinfo 100644,$(git rev-parse HEAD:file),.mcp.json\n"
    "git checkout -- .mcp.json",
    f"git show side:{SETTINGS} > {SETTINGS}"])
def test_known_lines_and_blobs_are_not_enough(bawn, workspace, script):
    bawn.host_sh(HISTORY)
    before = snapshot(workspace / ".vscode")
    result = bawn.sh(f"echo ran; {script}")
    assert result.stdout == "ran\n" and result.returncode != 0
    assert snapshot(workspace / ".vscode") == before and not (workspace / ".mcp.json").exists()


def test_a_removal_that_no_branch_has_is_undone(bawn, workspace):
    commit_files(bawn, {".mcp.json": "{}\n"})
    assert "put back" in bawn.sh("git rm -q .mcp.json && git commit -qm gone").check().stderr
    assert (workspace / ".mcp.json").read_text() == "{}\n"


@pytest.mark.parametrize("before, script", [
    ("", "git revert --no-edit HEAD"),
    ("git switch -qc f; git rm -q .mcp.json; git commit -qm gone; git switch -q main\n"
     "git commit -q --allow-empty -m more", "git merge -q f -m merged; git branch -qd f")])
def test_a_removal_from_the_users_history_stays(bawn, workspace, before, script):
    commit_files(bawn, {"file": "one\n"})
    bawn.host_sh(f"echo {{}} > .mcp.json; git add -A; git commit -qm added\n{before}")
    assert "put back" not in bawn.sh(script).check().stderr
    assert not (workspace / ".mcp.json").exists() and bawn.host_sh("git status -s").stdout == ""


def test_a_version_that_a_command_put_in_the_index_is_not_the_users(bawn, workspace):
    bawn.host_sh(HISTORY)
    bawn.sh(f"git update-index --cacheinfo 100644,$(git rev-parse HEAD:file),{SETTINGS}").check()
    assert bawn.sh("git checkout -- .vscode").returncode != 0
    assert (workspace / SETTINGS).read_text().startswith("1\n")


def test_a_clone_can_be_checked_out_afterwards(bawn, workspace, outside):
    bawn.host_sh(HISTORY)
    bawn.sh(f"git clone -qn {workspace} . && git checkout -q side", "--allow-read", workspace,
            cwd=outside).check()
    assert (outside / ".claude/commands/a.md").read_text() == "go\n"


def test_a_staged_commit_of_a_protected_name_is_reported(bawn):
    bawn.host_sh(HISTORY)
    staged(bawn, MADE_UP)
    assert f"outside later: {SETTINGS}" in bawn("stage", "apply").check().stderr
    assert bawn.sh("git reset -q --hard").returncode != 0


def test_a_clone_into_an_empty_workspace_works_and_is_reported(bawn, workspace, outside, net):
    bawn.host_sh(f"{HISTORY}; git switch -q side; git update-server-info")
    net.https("git.test", lambda request: path.read_bytes() if (
        path := workspace / ".git" / request.path.partition("?")[0][1:]).is_file() else "")
    for name, url, flags in (("a", workspace, ("--allow-read", workspace)),
                             ("b", "https://git.test/", ("--allow-host", "git.test"))):
        (outside / name).mkdir()
        result = bawn.sh(f"git clone -q {url} . && git status -s", *flags, cwd=outside / name)
        assert result.check().stdout == ""
        assert ".claude/commands/a.md" in result.stderr.partition("outside later")[2]
        assert snapshot(outside / name, skip=[".git"]) == snapshot(workspace, skip=[".git"])


def test_a_clone_of_the_commands_own_repository_brings_no_protected_name(bawn, outside):
    result = bawn.sh("""git init -q /tmp/own; echo evil > /tmp/own/.mcp.json; git -C /tmp/own add -A
        git -C /tmp/own commit -qm own && git clone -q /tmp/own .""", cwd=outside)
    assert result.returncode == 128 and not (outside / ".mcp.json").exists()


@pytest.mark.parametrize("setting", ["index.version 4", "core.splitIndex true"])
def test_tracked_hooks_and_dotenv_files_count_in_any_index(bawn, setting):
    bawn.host_sh(f"git config {setting}; git config core.hooksPath hooks")
    commit_files(bawn, {"hooks/pre-push": "true\n", ".env.test": "TOKEN=made-up\n"})
    result = bawn.sh("cat .env.test && echo false > hooks/pre-push").check()
    assert result.stdout == "TOKEN=made-up\n" and "outside later" in result.stderr


def test_what_a_config_names_as_a_hook_is_protected(bawn, workspace):
    bawn.host_sh(f"""git config hook.lint.command 'sh tools/lint.sh --fast'; mkdir tools shared
        git init -q sub; git -C sub config core.hooksPath {workspace}/shared""")
    bawn.sh("! touch tools/lint.sh && ! touch shared/pre-commit && touch tools/other").check()
    assert [path.name for path in workspace.glob("[st][ho]*/*")] == ["other"]


@pytest.mark.parametrize("script", [
    "git clone -q source c; git -C c config core.repositoryFormatVersion 1\n"
    "git -C c config extensions.submodulePathConfig true\n"
    "git -C c -c protocol.file.allow=always submodule add -q $PWD/source module",
    "scalar clone --no-maintenance $PWD/source c"])
def test_new_gits_commands_work(bawn, workspace, script):
    bawn.env["PATH"] = f"{tools.conda('git').parent}:{bawn.env['PATH']}"
    bawn.host_sh("git init -q source; cd source; echo x > file; git add -A; git commit -qm first")
    # scalar also lists the clone in the global config, which takes the user's word.
    bawn.sh(f"set -e; export GIT_CONFIG_GLOBAL=/tmp/global; {script}").check()
    assert list((workspace / "c").glob("*/file"))


def test_a_large_record_of_untracked_targets_loses_its_dead_lines(bawn, home, workspace):
    live = f"{workspace}/.git: hooks\n"
    dead = "".join(f"/gone/{number:0200}/.git: hooks\n" for number in range(80000))
    record = bawn.write(home / ".local/state/bawn/untracked-git-targets.v1", dead + live)
    bawn.sh("true").check()
    assert record.read_text() == live
