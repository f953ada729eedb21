"""--stage and --ephemeral: what the command sees, and where its changes go."""

import os

import pytest

from lab.waiting import wait_for
from staging import (commit_files, snapshot, stage_directory, staged, stages, start_waiting,
                     statuses)


def test_changes_land_in_the_stage_and_a_later_run_continues_it(bawn, workspace, both_users):
    commit_files(bawn, {"kept": "one\n", "edited": "one\n", "gone": "one\n"})
    before = snapshot(workspace)
    first = staged(bawn, "echo two >> edited; rm gone; echo new > added; pwd")
    assert first.stdout == f"{workspace}\n"
    assert "bawn stage diff" in first.stderr
    assert snapshot(workspace) == before
    assert staged(bawn, "ls; cat edited").stdout == "added\nedited\nkept\none\ntwo\n"
    assert bawn.sh("ls").check().stdout == "edited\ngone\nkept\n"
    assert statuses(bawn) == {"added": "added", "edited": "modified", "gone": "deleted"}
    [entry] = bawn("stage", "list", "--json").check().json()
    assert (entry["workspace"], entry["state"], entry["changes"]) == (str(workspace), "ready", 3)


def test_a_run_that_changes_nothing_is_silent_and_unlisted(bawn):
    assert staged(bawn, "echo ran").stderr == ""
    assert bawn("stage", "list", "--json").check().json() == []
    assert bawn("stage", "diff").check().stdout == ""


def test_the_starting_directory_is_staged_too(bawn, workspace):
    bawn.write("sub/file", "one\n")
    staged(bawn, "echo two > file", cwd="sub")
    assert (workspace / "sub/file").read_text() == "one\n"
    assert statuses(bawn) == {"sub/file": "modified"}


def test_grants_above_and_beneath_the_workspace_do_not_bypass_the_stage(bawn, home, workspace):
    bawn.write("sub/file", "one\n")
    before = snapshot(workspace)
    staged(bawn, "touch ~/direct ~/project/top sub/new", "--allow-write", home,
           "--allow-write", "sub")
    assert (home / "direct").exists() and snapshot(workspace) == before
    assert statuses(bawn) == {"top": "added", "sub/new": "added"}


def test_a_workspace_with_an_awkward_name(bawn, home):
    odd = home / os.fsdecode(b"a,b:c\\d e\xff")
    bawn.write(odd / "file", "one\n")
    staged(bawn, "echo two > file", cwd=odd)
    assert (odd / "file").read_text() == "one\n"
    bawn("stage", "apply", cwd=odd).check()
    assert (odd / "file").read_text() == "two\n"


def test_directories_can_be_renamed(bawn, workspace):
    commit_files(bawn, {"old/a": "a\n", "old/deep/b": "b\n", "full/c": "c\n"})
    result = bawn.python("""if True:
        import os, subprocess
        subprocess.run(["git", "mv", "old", "new"], check=True)
        try:
            os.rename("full", "new")
        except OSError as error:
            print(error.strerror)
        print(sorted(os.listdir(".")), open("new/deep/b").read(), os.listdir("full"))
        """, "--stage").check()
    assert result.stdout == "Directory not empty\n['.git', 'full', 'new'] b\n ['c']\n"
    bawn("stage", "apply").check()
    assert sorted(snapshot(workspace, skip=[".git"])) == [
        "full", "full/c", "new", "new/a", "new/deep", "new/deep/b"]


def test_the_guard_and_hidden_files_hold_in_a_stage(bawn):
    bawn.write(".gitignore", ".env\n")
    bawn.write(".env", "TOKEN=made-up\n")
    result = bawn.sh("echo x > .git/hooks/pre-commit; cat .env; echo x > plain", "--stage").check()
    assert "made-up" not in result.stdout
    assert statuses(bawn) == {"plain": "added"}


def test_the_layer_is_out_of_reach(bawn, home):
    staged(bawn, "echo private > file")
    upper = stage_directory(bawn) / "upper.0"
    assert (upper / "file").read_text() == "private\n"
    for flags in (["--stage"], []):
        result = bawn.sh(f"cat {upper}/file; echo x > {upper}/planted; echo x > ~/allowed",
                         "--allow-write", home, *flags).check()
        assert result.stdout == "" and not (upper / "planted").exists()
        (home / "allowed").unlink()


def test_overlay_marks_cannot_be_forged(bawn):
    bawn.write("dir/file", "kept\n")
    result = bawn.python("""if True:
        import os, stat
        os.setxattr("dir", "user.plain", b"y")
        for forge in (lambda: os.setxattr("dir", "user.overlay.opaque", b"y"),
                      lambda: os.mknod("dir/white", stat.S_IFCHR, 0)):
            try:
                forge()
            except OSError:
                pass
        print("ran")
        """, "--stage").check()
    assert result.stdout == "ran\n"
    assert os.getxattr(stage_directory(bawn) / "upper.0/dir", "user.plain") == b"y"
    assert statuses(bawn) == {}


def test_a_linked_worktrees_git_directory_is_staged(bawn, home, workspace):
    commit_files(bawn, {"file": "one\n"})
    linked = home / "linked"
    bawn.host_sh(f"git worktree add -q -b side {linked}")
    before = snapshot(workspace)
    staged(bawn, "echo two > file; git commit -qam second", cwd=linked)
    assert snapshot(workspace) == before
    assert "second (lab)" in bawn("stage", "diff", cwd=linked).check().stdout
    bawn("stage", "apply", cwd=linked).check()
    assert bawn.host_sh("git log --format=%s; git status -s; git fsck", cwd=linked).stdout == (
        "second\nfirst\n")


def test_a_stage_in_use_refuses_writers_and_can_be_read(bawn, workspace):
    running = start_waiting(bawn, "echo x > file", "--stage")
    for command in (["run", "--stage", "touch", "second"], ["stage", "apply"],
                    ["stage", "discard"]):
        assert "in use" in bawn(*command).check(125).stderr
    assert statuses(bawn) == {"file": "added"}
    assert bawn("stage", "list", "--json").json()[0]["state"] == "running"
    assert bawn.sh("ls; echo ran", "--ephemeral").check().stdout == "ran\n"
    running.communicate()
    bawn("stage", "apply").check()
    assert (workspace / "file").exists()


def test_an_ephemeral_run_leaves_nothing(bawn, workspace):
    commit_files(bawn, {"file": "one\n"})
    before = snapshot(workspace)
    result = bawn.python("""if True:
        import os
        open("file", "w").write("two")
        print(open("file").read())
        os.makedirs("/".join("d" * 300))
        os.chmod("d/d", 0)
        """, "--ephemeral").check()
    assert (result.stdout, result.stderr) == ("two\n", "")
    assert snapshot(workspace) == before
    assert list(snapshot(stages(bawn))) == [".scratch"]


def test_the_next_run_clears_a_killed_ephemeral_layer(bawn):
    running = start_waiting(bawn, "echo x > leftover", "--ephemeral")
    bawn.sh("true", "--ephemeral").check()
    assert list(stages(bawn).glob("**/leftover"))
    running.kill()
    running.communicate()
    wait_for(lambda: bawn.sh("true", "--ephemeral").check() and
             list(snapshot(stages(bawn))) == [".scratch"])


def test_discard(bawn, workspace):
    commit_files(bawn, {"dir/a": "a\n", "dir/b": "b\n", "gone/c": "c\n"})
    before = snapshot(workspace)
    staged(bawn, "rm -r dir gone; mkdir dir; echo new > dir/a; echo x > added")
    bawn("stage", "discard", "dir/b", "added").check()
    assert statuses(bawn) == {"dir/a": "modified", "gone/c": "deleted"}
    assert staged(bawn, "cat dir/*").stdout == "new\nb\n"
    assert "discard that directory" in bawn("stage", "discard", "gone/c").check(125).stderr
    assert "no change at" in bawn("stage", "discard", "typo").check(125).stderr
    bawn("stage", "discard").check()
    assert snapshot(workspace) == before
    assert list(snapshot(stages(bawn))) == [".scratch"]


def test_the_stage_of_a_deleted_workspace_can_be_discarded(bawn, home):
    other = home / "other"
    other.mkdir()
    staged(bawn, "touch file", cwd=other)
    other.rmdir()
    assert bawn("stage", "list", "--json").json()[0]["workspace"] == str(other)
    bawn("stage", "discard", "--workspace", other).check()
    assert bawn("stage", "list", "--json").json() == []


@pytest.mark.parametrize("name, content, message", [
    ("version", "bawn stage 2\n", "has format 2"), ("trees", "junk", "damaged"),
    ("baseline", "1 2 /x\0", "damaged")])
def test_a_stage_that_cannot_be_understood_is_left_alone(bawn, workspace, name, content, message):
    staged(bawn, "echo x > file")
    stage = stage_directory(bawn)
    assert (stage / "version").read_text() == "bawn stage 1\n"
    (stage / name).write_text(content)
    for command in ("diff", "apply"):
        assert message in bawn("stage", command).check(125).stderr
    assert (stage / "upper.0/file").exists() and not (workspace / "file").exists()
    bawn("stage", "discard").check()
    assert not stage.exists()


def test_state_inside_the_workspace_is_refused(bawn, workspace):
    result = bawn.sh("echo ran", "--stage", env={"XDG_STATE_HOME": workspace / "state"}).check(125)
    assert "XDG_STATE_HOME" in result.stderr and result.stdout == ""


def test_a_mount_beneath_the_workspace_is_refused_by_name(bawn, workspace):
    result = bawn.host("unshare", "-Urm", "sh", "-ec", f"""
        mkdir volume; mount -t tmpfs volume volume
        {bawn.executable} run --stage echo ran""").check(125)
    assert f"{workspace}/volume is a mount point" in result.stderr and result.stdout == ""


def test_state_on_a_filesystem_that_cannot_hold_a_layer(bawn, outside, workspace):
    result = bawn.host("unshare", "-Urm", "sh", "-c", f"""
        mount -t ramfs state {outside} || exit
        export XDG_STATE_HOME={outside}
        {bawn.executable} run --stage echo staged
        {bawn.executable} run --ephemeral -c 'echo ephemeral > file; cat file'""")
    assert "cannot hold a stage" in result.stderr
    assert result.stdout == "ephemeral\n" or "this kernel's tmpfs" in result.stderr
    assert not (workspace / "file").exists()


def test_a_read_glob_hides_what_an_earlier_run_staged(bawn):
    bawn.sh("echo made > a.log; echo other > b.txt", "--stage").check()
    result = bawn.sh("cat a.log b.txt", "--stage", "--deny-read", "**/*.log")
    assert result.stdout == "other\n"
