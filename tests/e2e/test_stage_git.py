"""A staged commit arrives, whatever the user has done meanwhile and in any format."""

import pytest

from lab import tools
from staging import commit_files, staged

FORMATS = {"plain": ("", ""), "index v4": ("", "git config index.version 4"),
           "split index": ("", "git config core.splitIndex true"),
           "reftable": ("--ref-format=reftable", ""), "sha256": ("--object-format=sha256", "")}
COMMIT = "echo two > file; echo new > added; git add -A; git commit -qm staged"


@pytest.fixture(params=FORMATS)
def repository(request, bawn):
    bawn.env["PATH"] = f"{tools.conda('git').parent}:{bawn.env['PATH']}"
    options, setting = FORMATS[request.param]
    bawn.host_sh(f"rm -rf .git; git init -q {options}; {setting}")
    commit_files(bawn, {"file": "one\n", "other": "one\n"})


def git(bawn, words):
    return bawn.host_sh(f"git {words}").stdout


def apply_all(bawn, *arguments, **options):
    result = bawn("stage", "apply", *arguments, **options).check()
    assert bawn("stage", "list", "--json").json() == []
    git(bawn, "fsck --strict")
    return result


@pytest.mark.parametrize("meanwhile", [
    "true", "git gc -q --prune=now", "touch other; git status",
    "git branch mine; git pack-refs --all",
    "git clone -q . ../remote; git -C ../remote commit -q --allow-empty -m far\n"
    "git fetch -q ../remote main:refs/remotes/origin/main"])
def test_the_branch_follows_the_stage(bawn, repository, meanwhile):
    staged(bawn, COMMIT + "; git tag made")
    bawn.host_sh(meanwhile)
    users = git(bawn, "for-each-ref refs/heads/mine refs/remotes")
    [shown] = bawn("stage", "diff", "--json").json()["repositories"]
    assert [commit["subject"] for commit in shown["commits"]] == ["staged"] and not shown["dropped"]
    assert "will not be applied" not in bawn("stage", "diff").stdout
    apply_all(bawn)
    for ref in ("main", "made"):
        assert git(bawn, f"log --format=%s {ref}") == "staged\nfirst\n"
    assert git(bawn, "status -s") == ""
    assert git(bawn, "for-each-ref refs/heads/mine refs/remotes") == users


@pytest.mark.parametrize("inside", ["true", "git gc -q"])
@pytest.mark.parametrize("outside_too", ["true", "git gc -q --prune=now"])
def test_where_the_branch_has_moved_it_gets_its_own(bawn, workspace, repository, inside,
                                                    outside_too):
    staged(bawn, f"{COMMIT}; {inside}")
    bawn.host_sh(f"echo mine > other; git commit -qam mine; {outside_too}")
    assert "bawn-main" in apply_all(bawn).stderr
    assert git(bawn, "log --format=%s") == "mine\nfirst\n"
    assert git(bawn, "log --format=%s bawn-main") == "staged\nfirst\n"
    assert (workspace / "file").read_text() == "two\n"
    assert git(bawn, "status -s") == " M file\n?? added\n"


def test_both_indexes_and_both_stashes_are_kept(bawn, repository):
    staged(bawn, f"echo s > file; git stash -qm inner; git switch -qc feature; {COMMIT}")
    bawn.host_sh("echo s > other; git stash -qm outer; echo mine > other; git add other")
    apply_all(bawn)
    assert git(bawn, "status -sb") == "## feature\nM  other\n"
    assert git(bawn, "stash list --format=%gs") == "On main: inner\nOn main: outer\n"


def test_a_second_run_goes_on_after_a_gc(bawn, repository):
    staged(bawn, COMMIT)
    bawn.host_sh("git tag mine; git gc -q")
    staged(bawn, "git commit -q --amend -m amended")
    apply_all(bawn)
    assert git(bawn, "log --format=%s") == "amended\nfirst\n" and git(bawn, "tag") == "mine\n"


def test_a_linked_work_tree(bawn, repository, outside):
    linked = outside / "linked"
    git(bawn, f"worktree add -q {linked}")
    staged(bawn, COMMIT, cwd=linked)
    bawn.host_sh(f"git commit -q --allow-empty -m mine; git gc -q; touch {linked}/other\n"
                 f"git -C {linked} status")
    apply_all(bawn, cwd=linked)
    assert git(bawn, f"-C {linked} log --format=%s") == "staged\nfirst\n"
    assert git(bawn, f"-C {linked} status -s") == ""
    assert git(bawn, "log --format=%s") == "mine\nfirst\n"


def test_a_nested_repository(bawn):
    bawn.host_sh("git init -q sub; cd sub; echo one > file; git add -A; git commit -qm first")
    staged(bawn, f"cd sub; {COMMIT}")
    git(bawn, "-C sub gc -q")
    apply_all(bawn)
    assert git(bawn, "-C sub log --format=%s") == "staged\nfirst\n"
    assert git(bawn, "-C sub status -s") == ""


def test_an_object_that_the_user_pruned_comes_back(bawn):
    commit_files(bawn, {"file": "one\n"})
    bawn.host_sh("echo two | git hash-object -w --stdin")
    staged(bawn, COMMIT)
    git(bawn, "gc -q --prune=now")
    apply_all(bawn)
    assert git(bawn, "show HEAD:file") == "two\n"


def test_the_diff_folds_ignored_and_dependency_folders(bawn):
    commit_files(bawn, {".gitignore": "build/\n", "file": "one\n", "lib/node_modules/kept": "a\n"})
    staged(bawn, """echo two > file; echo b > lib/node_modules/kept; echo own >> .gitignore
        mkdir -p build/deep node_modules/a own; echo bulk > own/shown
        for n in 1 2 3; do echo bulk > build/deep/$n; echo bulk > node_modules/a/$n; done""")
    shown = bawn("stage", "diff").check().stdout
    assert "# build/: 3 written" in shown and "# node_modules/: 3 written" in shown
    assert shown.count("+bulk") == 1 and "+two" in shown and "+b\n" in shown
    assert bawn("stage", "diff", "build").stdout.count("+bulk") == 3
    assert bawn("stage", "diff", "--raw").stdout.count("+bulk") == 7


@pytest.mark.parametrize("before, script, meanwhile, branch", [
    ("", COMMIT, "git commit -q --amend -m mine; git reflog expire --expire=now --all\n"
     "git gc -q --prune=now", "bawn-main"),
    ("echo two > file; git add file; git gc -q", "git commit -qm staged",
     "git reset -q; git gc -q --prune=now", "main"),
    ("", f"git switch -qc fix/x; {COMMIT}", "git branch fix", "bawn-fix/x"),
    ("git branch bawn-main/x", COMMIT, "git commit -q --allow-empty -m mine", "bawn-main-2"),
    ("git branch w", f"git switch -q w; {COMMIT}", "git worktree add -q ../w w", "bawn-w"),
    ("git switch -qc o; echo o > other; git commit -qam o; git switch -q main\n"
     "echo m > other; git commit -qam m", COMMIT, "! git rebase o", "bawn-main")])
def test_a_commit_arrives_after_a_prune_or_beside_a_branch_in_use(bawn, repository, before, script,
                                                                  meanwhile, branch):
    bawn.host_sh(before or "true")
    staged(bawn, script)
    bawn.host_sh(meanwhile)
    apply_all(bawn)
    assert git(bawn, f"log -1 --format=%s {branch}") == "staged\n"
    assert git(bawn, f"show {branch}:file") == "two\n"


@pytest.mark.parametrize("how", ["conflict", "discard"])
def test_a_file_that_was_moved_and_saved_anew_is_not_lost(bawn, workspace, how):
    commit_files(bawn, {"README": "old\n"})
    bawn.write("notes", "1\n2\n3\n")
    staged(bawn, "mv notes README; sed -i s/1/x/ README")
    if how == "conflict":
        bawn.write("README", "mine\n")
        assert bawn("stage", "apply").returncode == 1
    bawn("stage", "discard", "README").check()
    bawn("stage", "apply").check()
    assert (workspace / "notes").read_text() == "1\n2\n3\n"


@pytest.mark.parametrize("branch", ["logs/fix", "topic/logs/fix", "reftable/fix"])
def test_a_branch_may_be_named_like_one_of_gits_directories(bawn, branch):
    commit_files(bawn, {"file": "one\n", "other": "one\n"})
    git(bawn, f"switch -qc {branch}")
    staged(bawn, "true")
    git(bawn, "commit -q --allow-empty -m second")
    staged(bawn, COMMIT)
    bawn.host_sh("touch other; git status")
    [shown] = bawn("stage", "diff", "--json").json()["repositories"]
    assert [commit["subject"] for commit in shown["commits"]] == ["staged"]
    apply_all(bawn)
    assert git(bawn, "log --format=%s") == "staged\nsecond\nfirst\n"
    assert git(bawn, "status -sb") == f"## {branch}\n"


def test_a_work_tree_may_be_named_logs(bawn):
    commit_files(bawn, {"file": "one\n", "other": "one\n"})
    git(bawn, "worktree add -q ../logs")
    staged(bawn, f"git switch -qc feature; {COMMIT}", cwd="../logs")
    bawn.host_sh("touch other; git status", cwd="../logs")
    apply_all(bawn, cwd="../logs")
    assert git(bawn, "-C ../logs status -sb") == "## feature\n"


def test_repositories_in_a_directory_named_worktrees_keep_their_own_histories(bawn, outside):
    one, other = outside / "worktrees/one", outside / "worktrees/other"
    bawn.host_sh(f"""git init -q {one}; git -C {one} commit -q --allow-empty -m one
        git init -q {other}; cd {other}; mkdir .vscode; echo 1 > .vscode/settings.json
        git add -A; git commit -qm first; git branch side
        echo 2 > .vscode/settings.json; git commit -qam second""")
    waiting = bawn.popen("run", "-c", "git tag made; echo ready; cat", cwd=one)
    assert waiting.stdout.readline() == "ready\n"
    staged(bawn, "git switch -q side", cwd=other)
    bawn("stage", "apply", cwd=other).check()
    assert (other / ".vscode/settings.json").read_text() == "1\n"
    waiting.communicate()
