"""The user's other work trees survive what git does inside, and stay out of view."""

import pytest

from lab.running import Running

pytestmark = pytest.mark.usefixtures("both_boundaries")


@pytest.fixture(params=[".", "nested", "linked"])
def repository(request, bawn, workspace, outside):
    """The directory to start in, and the one in which git runs."""
    start = outside / "one" if request.param == "linked" else workspace
    bawn.host_sh(f"""git commit -qm one --allow-empty; git worktree add -q {outside}/one
        git init -q nested; git -C nested commit -qm one --allow-empty""")
    return start, start / "nested" if request.param == "nested" else start


def add_work_tree(bawn, repository, path):
    bawn.host_sh(f"""set -e; git worktree add -q --detach {path}; cd {path}; echo mine >staged
        git add staged; touch -d '100 days ago' $(git rev-parse --git-dir)/*""", cwd=repository[1])


def is_whole(bawn, path):
    return bawn.host("git", "status", "-s", cwd=path).stdout == "A  staged\n"


@pytest.mark.parametrize("place", ["outside", "home"])
def test_only_a_work_tree_that_is_gone_is_pruned(bawn, repository, place):
    kept, gone = getattr(bawn, place) / "kept", getattr(bawn, place) / "gone"
    for path in kept, gone:
        add_work_tree(bawn, repository, path)
    bawn.host_sh(f"rm -r {gone}")
    result = bawn.sh(f"""set -e; cd {repository[1]}; git gc -q; git worktree prune
        ls -A {kept}; git worktree list""", cwd=repository[0]).check()
    assert result.stdout.startswith(".git\n") and "refused" not in result.stderr
    assert str(kept) in result.stdout and str(gone) not in result.stdout
    assert is_whole(bawn, kept)


@pytest.mark.parametrize("command", ["prune", "remove -f late"])
def test_a_work_tree_that_the_user_adds_during_the_run(bawn, repository, outside, command):
    inside = Running(bawn, cwd=repository[0])
    add_work_tree(bawn, repository, outside / "late")
    assert "Permission denied" in inside(f"cd {repository[1]}; git worktree {command}")
    assert is_whole(bawn, outside / "late")
    own = "git worktree add -q --detach /tmp/own && git worktree remove /tmp/own"
    assert "own" not in inside(f"{own}; git worktree list")
    assert "that work tree exists outside the sandbox" in inside.end()


def test_a_planted_entry_shows_nothing(bawn, outside):
    bawn.write(outside / "other/.git", "gitdir: /private/words\n")
    bawn.write(".git/worktrees/other/gitdir", f"{outside}/other/.git\n")
    assert bawn.sh(f"cat {outside}/other/.git; echo ran").stdout == "ran\n"


def test_a_local_clone_into_the_home(bawn):
    bawn.host_sh("git commit -qm one --allow-empty")
    shown = bawn.sh("git clone -q . ~/.copy && git -C ~/.copy log --format=%s").check().stdout
    assert shown == "one\n"
