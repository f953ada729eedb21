"""bawn stage apply: what it changes, and what it refuses."""

import os
import random
import shutil

import pytest

from staging import (changes, commit_files, snapshot, staged, start_waiting, statuses, unguarded)


def random_script(rng, length):
    def path():
        return "/".join(rng.choice("abc") for _ in range(rng.randint(1, 3)))
    forms = ["mkdir -p {0}", "mkdir -p {0}; echo {2} > {0}/a", "echo {2} > {0}", "rm -rf {0}",
             "echo {2} >> {0}", "rm -rf {0}; mkdir {0}", "mv -T {0} {1}", "ln -sfT /none/{2} {0}",
             "chmod 750 {0}", "rm -rf {0}; echo {2} > {0}"]
    lines = [rng.choice(forms).format(path(), path(), rng.randrange(99)) for _ in range(length)]
    return "\n".join(["exec 2> /dev/null; set +e", *lines, "true"])


@pytest.mark.parametrize("seed", range(6))
def test_staging_and_applying_equals_doing_it_directly(bawn, workspace, outside, seed):
    rng = random.Random(seed)
    bawn.host_sh(random_script(rng, 30))
    twin = shutil.copytree(workspace, outside / "twin", symlinks=True)
    for _ in range(4):
        script = random_script(rng, 12)
        staged(bawn, script)
        bawn.host_sh(script, cwd=twin)
        if paths := sorted(changes(bawn)):
            bawn("stage", "apply", rng.choice(paths)).check()
    bawn("stage", "apply").check()
    assert snapshot(workspace) == snapshot(twin)
    assert bawn("stage", "list", "--json").json() == []


def test_commits_apply_and_a_refreshed_index_is_no_conflict(bawn, both_users):
    commit_files(bawn, {"file": "one\n", "other": "x\n"})
    staged(bawn, "echo two > file; git commit -qam second; git gc -q")
    bawn.host_sh("touch -d 2001-01-01 other; git status")
    bawn("stage", "apply").check()
    assert bawn.host_sh("git log --format=%s; git status -s; git fsck").stdout == "second\nfirst\n"


def test_named_paths_apply_and_the_rest_stays(bawn, workspace):
    bawn.write("dir/old", "x\n")
    staged(bawn, "rm -r dir; mkdir -p dir/new; echo a > dir/new/a; echo b > dir/new/b")
    assert "no change at" in bawn("stage", "apply", "dir/new/a", "typo").check(125).stderr
    assert not (workspace / "dir/new").exists()
    bawn("stage", "apply", "new/a", cwd="dir").check()
    assert statuses(bawn) == {"dir/new/b": "added", "dir/old": "deleted"}
    bawn.write("dir/new/a", "mine\n")
    assert staged(bawn, "ls dir; cat dir/new/a; echo more >> dir/new/a").stdout == "new\nmine\n"
    bawn("stage", "apply").check()
    assert (workspace / "dir/new/a").read_text() == "mine\nmore\n"


CONFLICTS = {
    "both edit": ("echo staged > dir/file", "echo mine > dir/file", "dir/file"),
    "same size and time": ("echo staged > dir/file", "touch -r dir/file /tmp/$$; "
                           "echo two > dir/file; touch -r /tmp/$$ dir/file; rm /tmp/$$",
                           "dir/file"),
    "user deletes": ("echo staged >> dir/file", "rm dir/file", "dir/file"),
    "user changes the mode": ("echo staged > dir/file", "chmod 600 dir/file", "dir/file"),
    "stage deletes": ("rm dir/file", "echo mine > dir/file", "dir/file"),
    "both create": ("echo staged > dir/new", "echo mine > dir/new", "dir/new"),
    "edit in a deleted directory": ("rm -r dir", "echo mine > dir/file", "dir/file"),
    "both create in a new directory": ("mkdir dir/sub; echo staged > dir/sub/new",
                                       "mkdir dir/sub; echo mine > dir/sub/new", "dir/sub/new"),
}


@pytest.mark.parametrize("when", ["after", "during", "killed"])
@pytest.mark.parametrize("case", CONFLICTS)
def test_a_path_that_the_user_changed_is_refused_by_name(bawn, workspace, case, when):
    inside, mine, path = CONFLICTS[case]
    bawn.write("dir/file", "one\n")
    running = start_waiting(bawn, f"{inside}; echo x > unrelated", "--stage")
    if when == "killed":
        running.kill()
    if when != "during":
        running.communicate()
    bawn.host_sh(mine.replace("/tmp", str(bawn.outside)))
    if when == "during":
        running.communicate()
    staged(bawn, "true")
    before = snapshot(workspace / "dir")
    assert changes(bawn)[path]["conflict"]
    assert f"not applied: {path}: it has changed" in bawn("stage", "apply").check(1).stderr
    assert snapshot(workspace / "dir") == before
    assert (workspace / "unrelated").exists()
    assert path in changes(bawn)


def test_a_file_added_to_a_deleted_directory_survives(bawn, workspace):
    bawn.write("dir/old", "x\n")
    staged(bawn, "rm -r dir")
    bawn.write("dir/mine", "mine\n")
    staged(bawn, "true")
    assert "dir/mine" in bawn("stage", "apply").check(1).stderr
    assert os.listdir(workspace / "dir") == ["mine"]


def test_harmless_changes_by_the_user_are_no_conflict(bawn, workspace):
    commit_files(bawn, {"early": "one\n", "restored": "one\n", "touched": "one\n"})
    staged(bawn, "echo staged > restored; touch touched; echo same > both")
    bawn.host_sh("""echo mine > early; rm restored; git checkout -q restored
        echo mine > touched; echo same > both""")
    staged(bawn, "echo staged >> early")
    bawn("stage", "apply").check()
    assert [(workspace / name).read_text() for name in ("early", "restored", "touched")] == [
        "mine\nstaged\n", "staged\n", "mine\n"]


def test_a_conflict_is_settled_either_way(bawn, workspace):
    staged(bawn, "echo staged > a; echo staged > b")
    bawn.host_sh("echo mine > a; echo mine > b")
    assert "needs a PATH" in bawn("stage", "apply", "--force").check(125).stderr
    bawn("stage", "apply", "--force", "a").check()
    bawn("stage", "discard", "b").check()
    assert [(workspace / name).read_text() for name in "ab"] == ["staged\n", "mine\n"]
    assert changes(bawn) == {}


def test_objects_pruned_inside_stay_for_the_users_refs(bawn):
    commit_files(bawn, {"file": "one\n"})
    loose = bawn.host_sh("git commit-tree -m loose HEAD^{tree}").stdout.strip()
    staged(bawn, f"git gc -q --prune=now; git cat-file -e {loose} || echo pruned > file")
    bawn.host_sh(f"git tag mine {loose}")
    bawn("stage", "apply").check()
    assert bawn.host_sh("cat file; git show -s --format=%s mine; git fsck").stdout == (
        "pruned\nloose\n")
    assert bawn("stage", "list", "--json").json() == []


def test_the_guards_verdicts_apply_to_an_unguarded_layer(bawn, workspace):
    bawn.write("deny.lock", "one\n")
    unguarded(bawn, """echo x > .git/hooks/pre-commit; git config core.fsmonitor evil
        echo x > .mcp.json; echo two > deny.lock; echo x > .envrc; echo x > plain
        git init -q nested; echo x > nested/.git/hooks/post-checkout
        git init -q --bare bare; git -C bare config core.pager evil
        git init -q clean; git -C clean remote add origin https://example.test/x""")
    result = bawn("stage", "apply", "--deny-write", "*.lock").check(1)
    for path in (".git/hooks/pre-commit", ".mcp.json", "nested/.git/hooks/post-checkout"):
        assert f"not applied: {path}: " in result.stderr and not (workspace / path).exists()
    assert (workspace / "deny.lock").read_text() == "one\n"
    assert "may run outside later: .envrc" in result.stderr and (workspace / "plain").exists()
    assert "evil" not in bawn.host("sh", "-c", "git config -l; git -C bare config -l").stdout
    assert bawn.host_sh("git -C clean remote").stdout == "origin\n"
    bawn("stage", "apply", "--unprotect", ".mcp.json", ".mcp.json").check()
    assert (workspace / ".mcp.json").exists()


def test_no_link_is_followed(bawn, workspace, outside):
    bawn.write(outside / "file", "outside\n")
    bawn.write("dir/file", "x\n")
    bawn.write("swapped/file", "x\n")
    (workspace / "link").symlink_to(outside)
    os.link(outside / "file", workspace / "hard")
    unguarded(bawn, f"""rm -r dir link; ln -s {outside} dir; mkdir link; echo in > link/file
        echo in > hard; echo in > swapped/file""")
    bawn.host_sh(f"rm -r swapped; ln -s {outside} swapped")
    before = snapshot(outside)
    assert "not applied: swapped" in bawn("stage", "apply").check(1).stderr
    bawn("stage", "discard", "swapped").check()
    bawn("stage", "apply").check()
    assert snapshot(outside) == before
    assert os.readlink(workspace / "dir") == str(outside)
    assert [(workspace / name).read_text() for name in ("link/file", "hard")] == ["in\n"] * 2


def test_modes_attributes_holes_and_times(bawn, workspace):
    os.setxattr(bawn.write("tagged", "one\n"), "user.mine", b"kept")
    bawn.host_sh("mkdir locked doomed; touch locked/a doomed/a; chmod 555 locked doomed")
    unguarded(bawn, """echo x > z-source; chmod 6755 z-source; truncate -s 8G sparse
        echo two > tagged; echo x > a-built; touch -d 2001-01-01 z-source
        python3 -c 'import os; os.setxattr("a-built", "user.staged", b"x")'
        touch locked/b; rm -r doomed; mkdir sealed; touch sealed/a; chmod 500 sealed""")
    bawn("stage", "apply").check()
    assert [(workspace / name).stat().st_mode & 0o7777
            for name in ("z-source", "locked", "sealed")] == [0o755, 0o555, 0o500]
    assert (workspace / "locked/b").exists() and not (workspace / "doomed").exists()
    assert os.getxattr(workspace / "tagged", "user.mine") == b"kept"
    assert os.listxattr(workspace / "a-built") == []
    sparse = (workspace / "sparse").stat()
    assert (sparse.st_size, sparse.st_blocks) == (8 << 30, 0)
    assert (workspace / "z-source").stat().st_mtime_ns < (workspace / "a-built").stat().st_mtime_ns
    assert changes(bawn) == {}


def test_what_cannot_be_read_stays_in_the_stage(bawn, workspace):
    staged(bawn, "mkdir dir; echo x > dir/a; echo x > file; echo x > plain; chmod 0 dir file")
    result = bawn("stage", "apply").check(1)
    assert "not applied: dir" in result.stderr and "not applied: file" in result.stderr
    assert (workspace / "plain").exists()
    staged(bawn, "chmod 700 dir file")
    bawn("stage", "apply").check()
    assert (workspace / "dir/a").exists() and (workspace / "file").exists()


def test_a_change_inside_a_hole_is_seen(bawn, workspace):
    bawn.host_sh("truncate -s 64M sparse")
    staged(bawn, "echo x | dd of=sparse bs=1M seek=40 conv=notrunc")
    assert changes(bawn)["sparse"]["binary"]
    bawn("stage", "apply").check()
    assert (workspace / "sparse").read_bytes().strip(b"\0") == b"x\n"


def test_a_directory_that_the_user_moved_during_the_run_does_not_come_back(bawn, workspace):
    bawn.write("old/deep/file", "one\n")
    running = start_waiting(bawn, "echo two > old/deep/file; mkdir made; echo x > made/file",
                            "--stage")
    bawn.host_sh("mv old new")
    running.communicate()
    assert "not applied: old: it has changed" in bawn("stage", "apply").check(1).stderr
    assert not (workspace / "old").exists() and (workspace / "made/file").exists()
    bawn("stage", "apply", "--force", "old").check()
    assert (workspace / "old/deep/file").read_text() == "two\n"
