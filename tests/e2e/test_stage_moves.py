"""A staged move is one change: it is applied whole or not at all, and keeps the files' metadata."""

import os

import pytest

from lab import tools
from staging import changes, commit_files, snapshot, staged, statuses, unguarded

GVISOR = ("--boundary", "gvisor")


def metadata(root):
    def of(path):
        status = path.lstat()
        attributes = {name: os.getxattr(path, name, follow_symlinks=False)
                      for name in os.listxattr(path, follow_symlinks=False)}
        return status.st_ino, status.st_mode, status.st_nlink, status.st_mtime_ns, attributes
    return {str(path.relative_to(root)): of(path) for path in [root, *root.rglob("*")]}


@pytest.fixture
def tree(bawn, workspace):
    bawn.host_sh("""mkdir -p d/deep d/empty; echo a > d/a; ln d/a d/twin; echo b > d/deep/b
        ln -s a d/link; mkfifo d/pipe; chmod 2750 d/deep; touch -d 2001-01-01 d/a d/deep d""")
    for path in ("d", "d/a"):
        os.setxattr(workspace / path, "user.mine", b"kept")
    return metadata(workspace / "d")


@pytest.mark.parametrize("script, target", [
    ("mv d e", "e"), ("mkdir -p x/y; mv d x/y/e", "x/y/e"), ("mv d e; mv e f; mkdir d", "f"),
    ("mv d /tmp/d; mv /tmp/d e", "e")])
def test_a_moved_directory_is_renamed(bawn, workspace, tree, script, target):
    staged(bawn, script)
    bawn("stage", "apply").check()
    assert metadata(workspace / target) == tree
    assert bawn("stage", "list", "--json").json() == []


def test_a_moved_directory_looks_the_same_inside(bawn, tree):
    show = """find . -printf '%p %m %T@\\n' | sort
        python3 -c 'import os; print(os.getxattr(".", "user.mine"), os.getxattr("a", "user.mine"))'
        """
    assert staged(bawn, f"mv d e; cd e; {show}").stdout == bawn.host_sh(show, cwd="d").stdout


def test_moved_files_keep_their_inodes(bawn, workspace):
    bawn.host_sh("echo a > a; ln a twin; echo b > b; echo c > c; touch -d 2001-01-01 a b c")
    before = metadata(workspace)
    staged(bawn, "mv a t; mv b a; mv t b; mv c d; echo new > c")
    bawn("stage", "apply").check()
    after = metadata(workspace)
    assert [after[name] for name in "bad"] == [before[name] for name in "abc"]
    assert (workspace / "c").read_text() == "new\n"


MOVES = {
    "a file": ("mv notes README", "echo mine > README", "README"),
    "then edited": ("mv notes README; echo more >> README", "echo mine > README", "README"),
    "copied and removed": ("cp notes README; rm notes", "echo mine > README", "README"),
    "and replaced": ("mv notes README; echo new > notes", "echo mine > README", "README"),
    "the source edited": ("mv notes README", "echo mine >> notes", "notes"),
    "a directory onto a file": ("mv d e", "echo mine > e", "e"),
    "a directory onto one": ("mv d e", "mkdir e; echo mine > e/b", "e/b"),
    "a file in the source edited": ("mv d e", "echo mine >> d/b", "d/b"),
}


@pytest.mark.parametrize("case", MOVES)
def test_a_conflict_at_either_end_holds_back_the_whole_move(bawn, workspace, case):
    inside, mine, path = MOVES[case]
    commit_files(bawn, {"notes": "notes\n", "d/a": "a\n", "d/b": "b\n"})
    staged(bawn, f"{inside}; echo x > unrelated")
    bawn.host_sh(mine)
    before = snapshot(workspace)
    assert f"not applied: {path}: it has changed" in bawn("stage", "apply").check(1).stderr
    (workspace / "unrelated").unlink()
    assert snapshot(workspace) == before


@pytest.mark.parametrize("script", [
    "mv notes .mcp.json", "mv notes .mcp.json; echo more >> .mcp.json", "mv d .vscode",
    "mv notes .mcp.json; echo new > notes", "mv deny.lock free", "mv locked free",
    "mv d/a d/a.lock", "mv d old; mv locked d"])
def test_a_verdict_at_either_end_holds_back_the_whole_move(bawn, workspace, script):
    commit_files(bawn, {"notes": "notes\n", "d/a": "a\n", "d/tasks.json": "{}\n", "deny.lock": "x",
                        "locked/a": "first\n", "locked/b.lock": "second\n"})
    before = snapshot(workspace)
    unguarded(bawn, f"{script}; echo x > unrelated")
    bawn("stage", "apply", "--deny-write", "**/*.lock").check(1)
    (workspace / "unrelated").unlink()
    assert snapshot(workspace) == before


def test_either_end_names_a_move_and_other_changes_stay(bawn, workspace):
    commit_files(bawn, {"notes": "notes\n", "d/a": "a\n", "d/b": "b\n", "d/sub/c": "c\n"})
    staged(bawn, "mv notes README; mv d e; echo more >> e/b; rm -r e/sub; echo x > e/new")
    bawn("stage", "apply", "notes", "e/a").check()
    assert sorted(snapshot(workspace, skip=[".git"])) == [
        "README", "e", "e/a", "e/b", "e/sub", "e/sub/c"]
    assert statuses(bawn) == {"e/b": "modified", "e/new": "added", "e/sub/c": "deleted"}
    assert staged(bawn, "ls e").stdout == "a\nb\nnew\n"
    bawn("stage", "apply").check()
    assert (workspace / "e/b").read_text() == "b\nmore\n" and not (workspace / "e/sub").exists()


def test_discarding_a_target_brings_its_source_back(bawn):
    commit_files(bawn, {"notes": "notes\n", "d/a": "a\n", "d/b": "b\n"})
    staged(bawn, "mv notes README; mv d e; echo x > other")
    assert "discard that directory" in bawn("stage", "discard", "e/a").check(125).stderr
    assert "e/a" in changes(bawn)
    bawn("stage", "discard", "README", "e").check()
    assert statuses(bawn) == {"other": "added"}


def test_a_moved_repository_keeps_its_hooks_and_config(bawn, workspace):
    bawn.host_sh("""git init -q sub; git -C sub config alias.st '!true'
        echo true > sub/.git/hooks/pre-commit""")
    before = snapshot(workspace / "sub")
    staged(bawn, "mv sub moved")
    assert not any(change["refused"] for change in changes(bawn).values())
    bawn("stage", "apply").check()
    assert snapshot(workspace / "moved") == before and not (workspace / "sub").exists()


def test_deletions_in_a_remade_directory_outlast_a_partial_apply(bawn, workspace):
    commit_files(bawn, {"build/a": "a\n", "build/sub/b": "b\n", "build/z": "z\n"})
    staged(bawn, "rm -rf build; mkdir build; echo x > other")
    bawn("stage", "apply", "other").check()
    assert statuses(bawn) == dict.fromkeys(["build/a", "build/sub/b", "build/z"], "deleted")
    assert staged(bawn, "ls -A build").stdout == ""
    bawn("stage", "apply").check()
    assert os.listdir(workspace / "build") == []


def test_gvisor_moves_whole_or_not_at_all(bawn, workspace, outside, tree):
    tools.system("runsc")
    (workspace / "d/pipe").unlink()  # gVisor can make none on the host
    tree = metadata(workspace / "d")
    commit_files(bawn, {"mcp.json": "{}\n", "tracked/file": "x\n", "far": "far\n"})
    os.utime(workspace / "far", ns=(1, 1))
    result = bawn.sh(f"""set -e; mv mcp.json .mcp.json; git mv tracked renamed; mv d e
        mv far {outside}/near""", *GVISOR, "--allow-write", outside).check()
    assert ".mcp.json" in result.stderr
    assert sorted(os.listdir(workspace)) == [".git", "e", "mcp.json", "renamed"]
    assert metadata(workspace / "e") == tree
    assert (outside / "near").stat().st_mtime_ns == 1
    assert "R  tracked/file -> renamed/file" in bawn.host_sh("git status -s").stdout


@pytest.mark.parametrize("repaired", [False, True])
def test_a_pruned_work_tree_goes_whole_or_not_at_all(bawn, workspace, outside, repaired):
    bawn.host_sh(f"""git commit -qm one --allow-empty; git worktree add -q {outside}/w
        mv {outside}/w {outside}/moved""")
    bawn.sh("git worktree prune", "--stage").check()
    bawn.host_sh(f"git worktree repair {outside}/moved" if repaired else "true")
    bawn("stage", "apply").check(1 if repaired else 0)
    assert (workspace / ".git/worktrees/w").exists() == repaired
    assert (bawn.host("git", "status", cwd=outside / "moved").returncode == 0) == repaired


@pytest.mark.parametrize("name", ["w", "other"])
def test_a_new_work_tree_never_joins_the_users_of_that_name(bawn, workspace, outside, name):
    bawn.host_sh("git commit -qm one --allow-empty")
    bawn.sh("git worktree add -q --detach w", "--stage").check()
    bawn.host_sh(f"""git worktree add -q -b mine {outside}/{name}; cd {outside}/{name}
        echo text >staged; git add staged""")
    bawn("stage", "apply").check(1 if name == "w" else 0)
    assert (workspace / "w/.git").exists() == (name != "w")
    assert bawn.host_sh("git status -sb", cwd=outside / name).stdout == "## mine\nA  staged\n"
