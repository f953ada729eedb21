"""The user's other work trees survive what git does inside, and stay out of view."""

import pytest

from lab.running import Running

pytestmark = pytest.mark.usefixtures("both_boundaries")


@pytest.fixture(params=[".", "nested", ".bare", "linked"])
def repository(request, bawn, workspace, outside):
    """The directory to start in, and the one in which git runs."""
    bawn.host_sh(f"""git commit -qm one --allow-empty; git worktree add -q {outside}/one
        git clone -q . nested; git clone -q --bare . .bare""")
    linked = request.param == "linked"
    return (outside / "one",) * 2 if linked else (workspace, workspace / request.param)


def add_work_tree(bawn, path, cwd="."):
    bawn.host_sh(f"""set -e; git worktree add -q --detach {path}; cd {path}; echo mine >staged
        git add staged; touch -d '100 days ago' $(git rev-parse --git-dir)/*""", cwd=cwd)


def is_whole(bawn, path):
    return bawn.host("git", "status", "-s", cwd=path).stdout == "A  staged\n"


@pytest.mark.parametrize("command", ["gc -q", "worktree prune"])
def test_only_a_work_tree_that_is_gone_is_pruned(bawn, home, outside, repository, command):
    start, place = repository
    for path in outside / "kept", home / ".trees/kept", outside / "gone":
        add_work_tree(bawn, path, place)
    bawn.host_sh(f"rm -r {outside}/gone")
    result = bawn.sh(f"git -C {place} {command}; ls {outside}/kept; echo ran", cwd=start)
    assert result.stdout == "ran\n" and "that work tree is outside the sandbox" in result.stderr
    assert is_whole(bawn, outside / "kept") and is_whole(bawn, home / ".trees/kept")
    assert "gone" not in bawn.host_sh("git worktree list", cwd=place).stdout


@pytest.mark.parametrize("command", ["prune", "remove -f late"])
def test_a_work_tree_that_the_user_adds_during_the_run(bawn, repository, outside, command):
    start, place = repository
    inside = Running(bawn, cwd=start)
    add_work_tree(bawn, outside / "late", place)
    assert "Permission denied" in inside(f"cd {place}; git worktree {command}")
    assert is_whole(bawn, outside / "late")
    for own in "/tmp/own", "~/.own", f"{start}/own":
        script = f"git worktree add -q --detach {own} && git worktree remove {own} && echo removed"
        assert inside(f"{script}; git worktree list | grep own") == "removed\n"


def test_the_work_trees_of_a_project_that_was_renamed(bawn, home, workspace, outside):
    bawn.host_sh("git commit -qm one --allow-empty")
    add_work_tree(bawn, outside / "kept")
    renamed = workspace.rename(home / "renamed")
    assert bawn.sh("git worktree prune; echo ran", cwd=renamed).stdout == "ran\n"
    bawn.host_sh("git worktree repair", cwd=renamed)
    assert is_whole(bawn, outside / "kept")


def test_the_main_work_tree_is_not_taken_for_emptied(bawn, workspace, outside):
    bawn.host_sh(f"echo 1 >f; git add f; git commit -qm one; git worktree add -q {outside}/one")
    commit = f"git -C {workspace} commit -qam two"
    refused = bawn.sh(commit, cwd=outside / "one").check(128)
    assert "that work tree is outside the sandbox" in refused.stderr
    assert bawn.host_sh("git ls-files; git log --format=%s").stdout == "f\none\n"
    bawn.write("f", "2\n")
    bawn.sh(commit, "--allow-read", workspace, cwd=outside / "one").check()
    assert bawn.host_sh("git show HEAD:f").stdout == "2\n"


@pytest.mark.parametrize("used", [False, True])
def test_undo_leaves_a_work_tree_that_was_used(bawn, workspace, used):
    bawn.host_sh("git commit -qm one --allow-empty")
    bawn.sh("git worktree add -q --detach made").check()
    bawn.host_sh("git commit -qm mine --allow-empty" if used else "git status", cwd="made")
    bawn("undo", "--yes").check(1 if used else 0)
    assert (workspace / "made").exists() == (workspace / ".git/worktrees").exists() == used
    if used:
        assert bawn.host_sh("git gc -q; git log --format=%s", cwd="made").stdout == "mine\none\n"


@pytest.mark.parametrize("use", ["git switch -q made", "git worktree add -q ../other made", "true"])
def test_undo_leaves_a_branch_that_the_user_has_checked_out(bawn, use):
    bawn.host_sh("git commit -qm one --allow-empty")
    bawn.sh("git branch made").check()
    bawn.host_sh(use)
    bawn("undo", "--yes").check(0 if use == "true" else 1)
    assert ("made" in bawn.host_sh("git branch").stdout) == (use != "true")


def test_a_local_clone_into_the_home(bawn):
    bawn.host_sh("git commit -qm one --allow-empty")
    shown = bawn.sh("git clone -q . ~/.copy && git -C ~/.copy log --format=%s").check().stdout
    assert shown == "one\n"
