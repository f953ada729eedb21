"""`bawn undo`: what a run destroys can be taken back. $BAWN_TEST_SCALE multiplies the seeds."""

import os
import random
import re
import signal
import stat
import time

import pytest

from lab import tools
from lab.running import Running
from lab.scale import SCALE
from lab.waiting import wait_for

SEEDS = range(4 * SCALE)
START = """mkdir -p a/deep b empty; for f in f g a/f a/deep/f b/g; do echo $f >$f; done
    chmod 750 g a/deep; ln -s f link; ln -s nowhere b/dangling; git add -A; git commit -qm first
    echo 1 >f2; echo 2 >g2; echo unsaved >notes; echo edit >>f
    find . -exec touch -h -d 2020-02-02 {} +"""


def tree(root):
    """Content, mode, link and time of everything."""
    found = {}
    for path in [root, *root.rglob("*")]:
        status = path.lstat()
        content = (os.readlink(path) if path.is_symlink() else
                   path.read_bytes() if stat.S_ISREG(status.st_mode) else None)
        found[str(path.relative_to(root))] = (status.st_mode, content, status.st_mtime_ns)
    return found


def without_times(found):
    return {name: entry[:2] for name, entry in found.items()}


@pytest.fixture
def first(bawn, workspace):
    bawn.host_sh(START)
    return tree(workspace)


@pytest.fixture(params=["native", "landlock"])
def boundary(request):
    return "--boundary", request.param


def store(home):
    return home / ".local/state/bawn/runs/undo"


@pytest.mark.parametrize("accident", [
    "rm -rf .git/* a b f g link notes empty", "git reset -q --hard; git clean -qfd",
    "sed -i s/./x/ f g a/f notes", "for f in f notes; do : >$f; done; truncate -s 1 g",
    "mv a moved; echo x >moved/f; mv f g; mv notes b/", "chmod -R 700 a; touch f; chmod 0 b",
    "git commit -qam two; git checkout -qb other; git gc -q --prune=now",
    "rm -r a; echo file >a; rm f; mkdir -p f/g; ln -sfn g link; mkfifo pipe; ln g hard",
    "mv f2 g2", "cp -p f2 g2", "mv g2 h2; mv f2 g2", "ln notes h; echo bad >h",
    "ln notes h; sleep 0.4; echo bad >h; rm h",
    "mv a /tmp/a; mv notes ~/.notes; echo new >/tmp/n; mv /tmp/n f"])
def test_an_accident_is_taken_back_exactly(bawn, workspace, first, boundary, accident):
    bawn.sh(accident, *boundary)
    bawn("undo", "--yes").check()
    assert tree(workspace) == first
    bawn.host("git", "fsck", "--strict").check()


def test_it_shows_and_asks_first(bawn, workspace, first):
    bawn.sh("rm notes; echo made >new; echo more >>g").check()
    after = tree(workspace)
    asked = bawn("undo").check(125)
    assert "restore  notes" in asked.stdout and "remove   new" in asked.stdout
    assert "node_modules" in asked.stdout and "--yes" in asked.stderr
    patch = bawn("undo", "--diff").check().stdout
    assert "+unsaved" in patch and "-more" in patch and "-made" in patch
    assert "rm notes" in bawn("undo", "--list").check().stdout
    terminal = ("script", "-qec", f"{bawn.executable} undo", "/dev/null")
    bawn.host(*terminal, input="n\n").check(1)
    assert tree(workspace) == after
    bawn.host(*terminal, input="y\n").check()
    assert tree(workspace) == first


def test_paths_and_runs_select(bawn, workspace, first):
    bawn.sh("rm -r a notes").check()
    bawn.sh("echo later >g").check()
    bawn.sh("cat g; git status").check()
    earlier = bawn("undo", "--list").stdout.splitlines()[-1].split()[0]
    bawn("undo", "--yes", "deep/f", cwd="b", env={"PWD": None}).check(125)
    bawn("undo", "--yes", "../a/deep/f", cwd="b").check()
    assert (workspace / "a/deep/f").exists() and not (workspace / "a/f").exists()
    bawn("undo", "--yes", "--run", earlier).check()
    assert (workspace / "notes").exists() and (workspace / "g").read_text() == "later\n"
    assert "--list" in bawn("undo", "--yes", "--run", "../x").check(125).stderr


def test_what_the_user_changed_since_is_left_and_named(bawn, workspace, first):
    bawn.sh("echo run >f; echo run >g; echo run >new").check()
    bawn.write("f", "mine")
    bawn.write("new", "mine too")
    result = bawn("undo", "--yes").check(1)
    assert "left f:" in result.stderr and "left new:" in result.stderr
    assert [(workspace / name).read_text() for name in ("f", "new", "g")] == [
        "mine", "mine too", "g\n"]


def test_an_undo_is_undone(bawn, workspace, first):
    bawn.sh("rm -r a; echo run >f; mkdir new; echo made >new/f; mv g h").check()
    after = tree(workspace)
    for expected in (first, after, first):
        bawn("undo", "--yes").check()
        assert tree(workspace) == expected


def test_while_the_agent_runs_and_after_it_is_killed(bawn, workspace, first, boundary):
    run = bawn.popen("run", *boundary, "--", "sh")

    def do(line):
        print(f"{line}; echo done", file=run.stdin, flush=True)
        assert run.stdout.readline() == "done\n"
    do("rm notes; echo bad >f")
    assert "(running)" in bawn("undo", "--list").stdout
    bawn("undo", "--yes").check()
    assert tree(workspace) == first
    do("rm -r a; echo worse >f")
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    wait_for(lambda: "(running)" not in bawn("undo", "--list").stdout)
    bawn("undo", "--yes", "--run", bawn("undo", "--list").stdout.splitlines()[-1][:8]).check()
    assert without_times(tree(workspace)) == without_times(first)


def test_a_named_sandbox_and_the_shell(bawn, workspace, first):
    bawn.sh("rm notes", "--name", "work", "--idle", "0").check()
    bawn("undo", "--yes").check()
    assert tree(workspace) == first
    bawn.host(f"{bawn.executable}-shell", "rm -r a", env={"BAWN_SHELL_IDLE": "0"}).check()
    bawn("undo", "--yes").check()
    assert tree(workspace) == first


def test_the_summary_names_a_large_loss(bawn, first):
    bawn.host_sh("for i in $(seq 9); do echo $i >kept$i; echo x$i >loose$i; done; git add kept*")
    assert bawn.sh("rm kept*").check().stderr == ""
    assert "9 files that git cannot bring back; to take that back: bawn undo" in bawn.sh(
        "rm loose*").check().stderr
    assert "bawn undo" in bawn.sh("rm -rf .git").stderr


def test_rebuildable_folders_are_left_out(bawn, home, workspace, first):
    bawn.write("node_modules/p/index.js", "x" * 100000)
    bawn.write("target/source.c", "no CACHEDIR.TAG says that this is a cache")
    bawn.sh("rm -r node_modules target").check()
    assert not [file for file in store(home).rglob("*") if file.stat().st_size == 100000]
    bawn("undo", "--yes").check()
    assert (workspace / "target/source.c").exists() and not (workspace / "node_modules/p").exists()


@pytest.mark.parametrize("folder, through", [("node_modules", ""), ("vendor", "more\n")])
def test_a_write_in_such_a_folder_changes_no_other_name(bawn, workspace, first, folder, through):
    result = bawn.sh(f"mkdir {folder}; ln notes {folder}; cd {folder}; echo more >>notes; cat *")
    assert result.stdout == "unsaved\nmore\n"
    assert (workspace / "notes").read_text() == "unsaved\n" + through


def test_no_sandbox_reaches_the_store(bawn, home, workspace, first, boundary):
    bawn.sh("rm notes").check()
    kept = tree(store(home))
    result = bawn.sh(f"grep -r unsaved {store(home)}; rm -rf {store(home)}/*; bawn undo --yes;"
                     " echo ran", "--allow-read", home, "--allow-write", home / ".local",
                     "--no-undo", *boundary)
    assert result.stdout == "ran\n" and "inside a sandbox" in result.stderr
    assert tree(store(home)) == kept and not (workspace / "notes").exists()
    assert bawn.host("grep", "-rq", "unsaved", store(home)).returncode == 0


def test_a_file_too_large_to_keep_is_not_changed(bawn, workspace):
    bawn.host_sh("truncate -s 1025M huge")
    for change in ("rm huge", "echo x >huge"):
        result = bawn.sh(change)
        assert result.returncode != 0 and "--no-undo" in result.stderr and "1 GiB" in result.stderr
        assert (workspace / "huge").stat().st_size == 1025 << 20
    bawn.sh("mv huge moved").check()
    bawn.sh("rm moved", "--no-undo").check()


def test_another_filesystem_and_a_full_one(bawn, workspace, outside):
    bawn.write("small", "kept")
    bawn.write("large", "x" * (2 << 20))
    result = bawn.host("unshare", "-Urm", "sh", "-c", f"""
        mount -t tmpfs -o size=1m small {outside}; export XDG_STATE_HOME={outside}
        {bawn.executable} run -- rm small large; echo $?; {bawn.executable} undo --yes""").check()
    assert result.stdout.startswith("1\n") and "No space left" in result.stderr
    assert "--no-undo" in result.stderr
    assert (workspace / "small").read_text() == "kept" and (workspace / "large").exists()


def test_a_managed_lock_keeps_undo_on(bawn, workspace, etc, first):
    etc.write("bawn/managed.json", '{"allowManagedNoUndoOnly": true}')
    assert "ignored" in bawn.sh("rm notes", "--no-undo").check().stderr
    bawn("undo", "--yes").check()
    assert tree(workspace) == first


@pytest.mark.parametrize("meanwhile", ["true", "git commit -q --allow-empty -m mine"])
def test_stage_apply_is_taken_back(bawn, workspace, first, meanwhile):
    bawn.sh("rm notes; mv a moved; echo x >g; git commit -qam two; git tag t", "--stage").check()
    bawn.host_sh(meanwhile)

    def state():
        files = {name: entry for name, entry in without_times(tree(workspace)).items()
                 if not name.startswith(".git/")}
        return files, bawn.host_sh("git fsck >&2; git show-ref; git ls-files -s").stdout
    before = state()
    bawn("stage", "apply").check()
    assert state() != before
    bawn("undo", "--yes").check()
    assert state() == before


def test_gc_frees_old_versions_and_gone_workspaces(bawn, home, workspace, outside, first):
    bawn.host_sh(f"git init -q {outside}/gone; echo x >{outside}/gone/f")
    bawn.sh("rm f; touch ~/.mark", cwd=outside / "gone").check()
    bawn.sh("rm notes").check()
    bawn.sh("rm g; touch ~/.mark").check()
    old = bawn("undo", "--list").stdout.splitlines()[-1][:8]
    bawn.host_sh(f"rm -rf {outside}/gone; touch -d '15 days ago' {store(home)}/*/{old}")
    assert f"Gone: {outside}/gone" in bawn("gc", "--dry-run", "--force").check().stdout
    assert len(list(store(home).glob("*/*"))) == 3
    assert f"--force: {outside}/gone" in bawn("gc").check().stdout
    assert len(list(store(home).glob("*/*"))) == 2
    bawn.host_sh(f"touch -h -d '15 days ago' {store(home).parent}/workspaces/*")
    bawn("gc").check()
    assert len(list(store(home).glob("*/*"))) == 1 and (bawn.own_home() / ".mark").exists()
    bawn("undo", "--yes").check()
    assert (workspace / "g").exists()


def test_gc_keeps_the_stage_of_a_moved_workspace(bawn, home, outside):
    bawn.host_sh(f"git init -q {outside}/one")
    bawn.sh("echo work >new", "--stage", cwd=outside / "one").check()
    bawn.host_sh(f"""touch -h -d '99 days ago' {store(home).parent}/workspaces/*
        mv {outside}/one {outside}/two""")
    bawn("gc").check()
    bawn.host_sh(f"mv {outside}/two {outside}/one")
    assert "+work" in bawn("stage", "diff", cwd=outside / "one").stdout


def test_a_later_commit_stays_on_its_branch(bawn, first):
    bawn.sh("git gc -q").check()
    bawn.host_sh("git commit -q --allow-empty -m mine; git gc -q")
    assert "refs/heads/main" in bawn("undo", "--yes").check(1).stderr
    assert "mine" in bawn.host_sh("git fsck --strict; git log --oneline").stdout


@pytest.mark.parametrize("meanwhile, status", [("touch g; git status", 0), ("git add notes", 1),
                                               ("echo later >b/g; git add b/g", 1)])
def test_an_index_that_was_only_refreshed_is_taken_back(bawn, first, meanwhile, status):
    bawn.sh("git commit -qam two").check()
    staged = bawn.host_sh(f"{meanwhile} >/dev/null; git ls-files -s").stdout
    bawn("undo", "--yes").check(status)
    if status == 0:
        bawn.host("git", "diff", "--cached", "--exit-code").check()
    else:
        assert bawn.host_sh("git fsck --strict >&2; git ls-files -s").stdout == staged


def test_a_file_that_the_user_touched_between_two_changes(bawn, workspace, first):
    inside = Running(bawn)
    inside("chmod 600 notes; sleep 1")
    bawn.host_sh("echo UNSAVED >notes")
    inside("rm notes")
    inside.end()
    bawn("undo", "--yes").check()
    assert (workspace / "notes").read_text() == "UNSAVED\n"


def test_a_second_accident_of_a_session(bawn, workspace, first):
    inside = Running(bawn)
    for name in ("notes", "g"):
        inside(f"rm {name}")
        bawn("undo", "--yes").check()
        assert without_times(tree(workspace)) == without_times(first)


@pytest.mark.parametrize("between", [
    "touch g; git status", "echo mine >m; git add m; git commit -m m"])
def test_git_between_two_commits_of_a_session(bawn, workspace, first, between):
    inside = Running(bawn)
    inside("echo 1 >one; git add one; git commit -qm one; sleep 0.5")
    bawn.host_sh(between)
    inside("echo 2 >two; git add two; git commit -qm two")
    inside.end()
    bawn("undo", "--yes").check()
    subjects = bawn.host_sh("git fsck >&2; git log --format=%s").stdout.split()
    assert subjects[0] == ("m" if "commit" in between else "first")


def test_a_file_that_is_made_while_it_asks_is_left(bawn, workspace, first):
    bawn.sh("rm notes g").check()
    keyboard, terminal = os.openpty()
    undo = bawn.popen("undo", stdin=terminal)
    assert any("not restored" in line for line in undo.stdout)
    bawn.write("notes", "new\n")
    os.write(keyboard, b"y\n")
    assert "left notes" in undo.communicate()[1] and undo.returncode == 1
    os.close(keyboard), os.close(terminal)
    assert (workspace / "notes").read_text() == "new\n" and (workspace / "g").exists()


def test_a_look_at_the_repository_is_not_a_sessions_last_change(bawn, workspace, first):
    inside = Running(bawn)
    inside("echo changed >g; echo made >feature")
    redo = bawn("undo", "--yes", "g").check().stdout.split()[-1]
    inside("git status")
    assert f"Run {redo}" in bawn("undo", "--yes").check().stdout
    assert (workspace / "g").read_text() == "changed\n" and (workspace / "feature").exists()


def test_the_users_file_in_a_directory_that_the_run_made_and_removed(bawn, workspace, first):
    inside = Running(bawn)
    inside("mkdir -p d/e")
    bawn.write("d/e/mine", "mine\n")
    inside("rm -r d")
    bawn("undo", "--yes", "d/e/mine").check()
    assert (workspace / "d/e/mine").read_text() == "mine\n"


def test_what_an_undo_left_for_the_user_is_not_finished_by_another(bawn, workspace, first):
    bawn.sh("echo changed >g").check()
    bawn.sh("rm notes").check()
    removal, edit = [line[:8] for line in bawn("undo", "--list").stdout.splitlines()]
    bawn.write("notes", "new\n")
    assert "# left: notes" in bawn("undo", "--diff").check().stdout
    bawn("undo", "--yes").check(1)
    (workspace / "notes").unlink()
    bawn("undo", "--yes", "--run", edit).check()
    assert not (workspace / "notes").exists()
    bawn("undo", "--yes", "--run", removal).check()
    assert without_times(tree(workspace)) == without_times(first)


def test_the_version_from_before_the_users_change_is_offered(bawn, workspace, first):
    inside = Running(bawn)
    inside("echo bad >notes; sleep 0.5")
    bawn.host_sh("touch -d 2021-01-01 notes")
    inside("echo worse >>notes")
    inside.end()
    [offer] = re.findall(r"bawn (undo .* --from-start)", bawn("undo", "--yes").check().stdout)
    assert (workspace / "notes").read_text() == "bad\n"
    bawn(*offer.split(), "--yes").check()
    assert (workspace / "notes").read_text() == "unsaved\n"


def test_a_record_of_a_later_format_is_refused(bawn, home, first):
    bawn.sh("rm notes").check()
    [about] = store(home).glob("*/*/about")
    about.write_text(about.read_text().replace('"version": 1', '"version": 2'))
    assert "a later bawn" in bawn("undo", "--yes").check(125).stderr


def history(chance, length):
    def step(number):
        one, other = chance.sample(["f", "g", "notes", "link", "a/f", "a/deep/f", "b/g", "c"], 2)
        directory, elsewhere = chance.sample(["a", "b", "c", "a/deep", "b/in", "empty", "f"], 2)
        return chance.choice([
            f"echo {number} >>{one}", f"echo {number} >{one}", f"rm {one}", f"mv -T {one} {other}",
            f"cp -p {one} {other}", f"ln -f {one} {other}", f"ln -sfn {one} {other}",
            f"sed -i s/^/{number}/ {one}", f"chmod 7{number % 8}0 {one}", f"touch {one}",
            f"mv -T {directory} {elsewhere}", f"rm -r {directory}", f"mkdir -p {directory}",
            f"git add -A; git commit -qm {number}", "git reset -q --hard", "git stash -q",
            "git gc -q --prune=now", "sleep 0.2"])
    return "\n".join(step(number) for number in range(length)) + "\ntouch ended"


@pytest.mark.parametrize("seed", SEEDS)
def test_any_history_is_taken_back(bawn, workspace, first, boundary, seed):
    script = history(random.Random(seed), 40)
    bawn.sh(script, *boundary).check()
    bawn("undo", "--yes").check()
    assert tree(workspace) == first, script
    bawn.host("git", "fsck").check()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_killed_run_and_a_killed_undo(bawn, workspace, first, seed):
    chance = random.Random(seed)
    script = f"rm notes; seq 300 | xargs touch; echo begun\n{history(chance, 300)}"
    run = bawn.popen("run", "--", "sh", "-c", script, stderr=None)
    assert run.stdout.readline() == "begun\n"
    time.sleep(chance.random() / 2)
    os.killpg(run.pid, signal.SIGKILL)
    wait_for(lambda: "(running)" not in bawn("undo", "--list").stdout)
    killed = bawn("undo", "--list").stdout[:8]
    undo = bawn.popen("undo", "--yes")
    wait_for(lambda: not (workspace / "99").exists())
    undo.kill()
    undo.wait()
    bawn("undo", "--yes", "--run", killed).check()
    assert without_times(tree(workspace)) == without_times(first), script
    assert f"Run {killed}" not in bawn("undo", "--yes", "notes").stdout


def undo_all(bawn, chance):
    runs = [line[:8] for line in bawn("undo", "--list").stdout.splitlines()]
    chance.shuffle(runs)
    statuses = [bawn("undo", "--yes", "--run", run).returncode for run in runs]
    assert set(statuses) <= {0, 1} and statuses[-1] == 0


@pytest.mark.parametrize("seed", range(3 * len(SEEDS)))
def test_runs_that_take_turns(bawn, workspace, first, seed):
    chance = random.Random(seed)
    outer = bawn.popen("run", "--", "sh", stderr=None)

    def in_outer(script):
        print(f"{script}\necho done", file=outer.stdin, flush=True)
        assert "done\n" in iter(outer.stdout.readline, "")
    for _ in range(2):
        in_outer(history(chance, 10))
        bawn.sh(history(chance, 10)).check()
    outer.communicate()
    undo_all(bawn, chance)
    assert without_times(tree(workspace)) == without_times(first)
    bawn.host("git", "fsck").check()


def test_a_write_beside_a_removal_does_not_reach_the_kept_file(bawn, workspace, boundary):
    bawn.host_sh("for n in $(seq 400); do echo $n >$n; done")
    first = without_times(tree(workspace))
    bawn.sh("for n in $(seq 400); do rm $n & sh -c \"echo lost >$n\"; wait; done",
            *boundary).check()
    bawn("undo", "--yes").check()
    assert without_times(tree(workspace)) == first


@pytest.mark.parametrize("attempt", [
    "rmdir kept", "unlink kept/", "mv -n other kept", "perl -e 'rename q(kept), q(kept)'",
    "perl -e 'rename q(folder), q(kept)'", "perl -e 'rename q(closed/f), q(kept)'"])
@pytest.mark.parametrize("mode", [644, 200])
def test_a_file_that_stays_gets_no_second_name(bawn, workspace, boundary, attempt, mode):
    bawn.host_sh(f"""echo 1 >kept; chmod {mode} kept
        mkdir folder closed; touch other closed/f; chmod 500 closed""")
    script = f"{attempt} 2>/dev/null; stat -c '%h %a' kept; chmod 600 kept; echo 2 >kept"
    assert bawn.sh(script, *boundary).check().stdout == f"1 {mode}\n"
    bawn("undo", "--yes").check()
    assert bawn.host_sh("stat -c %a kept; chmod 600 kept; cat kept").stdout == f"{mode}\n1\n"


def test_a_file_that_is_moved_over_a_runs_new_one_is_kept(bawn, workspace, first):
    inside = Running(bawn)
    inside("exec 3>new")
    bawn.sh("mv notes new").check()
    inside("rm new")
    inside.end()
    assert "left new" in bawn("undo", "--yes", "notes", "new").check(1).stderr
    assert without_times(tree(workspace)) == without_times(first)


def test_what_a_run_does_after_its_undo_is_not_taken_back_with_another(bawn, workspace, first):
    inside = Running(bawn)
    bawn.sh("echo other >g2").check()
    other = bawn("undo", "--list").stdout[:8]
    inside("rm notes")
    bawn("undo", "--yes").check()
    inside("echo later >>notes; echo later >made")
    bawn("undo", "--yes", "--run", other).check()
    assert [(workspace / name).read_text() for name in ("g2", "notes", "made")] == [
        "2\n", "unsaved\nlater\n", "later\n"]


@pytest.mark.parametrize("again, left", [((), "1\n"), (("f",), "first\n")])
def test_an_undo_finishes_only_one_that_was_meant_to_be_whole(bawn, workspace, first, again, left):
    bawn.sh("echo first | tee f >f2").check()
    bawn.sh("echo second >f2").check()
    second, earlier = [line[:8] for line in bawn("undo", "--list").stdout.splitlines()]
    bawn("undo", "--yes", "--run", earlier, *again).check(0 if again else 1)
    bawn("undo", "--yes", "--run", second).check()
    assert (workspace / "f2").read_text() == left


@pytest.mark.parametrize("place", ["objects/lib", "sub"])
def test_needed_objects_stay_near_a_directory_named_objects(bawn, workspace, place):
    bawn.host_sh(f"mkdir objects; git init -q {place}; git -C {place} commit -q --allow-empty -m 1")
    bawn.sh(f"touch objects/a; cd {place}; echo run >f; git add f; git commit -qm 2").check()
    bawn.host_sh("git commit -q --allow-empty -m 3", cwd=place)
    bawn("undo", "--yes").check(1)
    assert not (workspace / "objects/a").exists()
    assert bawn.host_sh("git fsck; git show HEAD:f", cwd=place).stdout == "run\n"


@pytest.mark.parametrize("used", [False, True])
def test_large_file_objects_stay_if_the_repository_was_used(bawn, workspace, first, used):
    bawn.sh("mkdir -p .git/lfs/objects/ab; echo large >.git/lfs/objects/ab/abcd; "
            "git commit -qam two").check()
    bawn.host_sh("git commit -q --allow-empty -m three" if used else "true")
    bawn("undo", "--yes").check(1 if used else 0)
    assert (workspace / ".git/lfs/objects/ab/abcd").exists() == used


@pytest.mark.parametrize("used", [False, True])
def test_a_repository_that_the_run_made_stays_whole_if_it_was_used(bawn, workspace, used):
    bawn.sh("set -e; git init -q sub; cd sub; git config user.name c; >f; git add f; "
            "git commit -qm 1").check()
    bawn.host_sh("git commit -q --allow-empty -m 2" if used else "git status", cwd="sub")
    bawn("undo", "--yes").check(1 if used else 0)
    assert (workspace / "sub").exists() == used and not (workspace / "sub/f").exists()
    if used:
        assert bawn.host_sh("git fsck; git log --format=%s; git config user.name",
                            cwd="sub").stdout == "2\n1\nc\n"


def test_tables_of_refs_stay_if_the_repository_was_used(bawn):
    bawn.env["PATH"] = f"{tools.conda('git').parent}:{bawn.env['PATH']}"
    bawn.host_sh("rm -rf .git; git init -q --ref-format=reftable; git commit -q --allow-empty -m 1")
    bawn.sh("git commit -q --allow-empty -m 2").check()
    bawn.host_sh("GIT_TEST_REFTABLE_AUTOCOMPACTION=false git tag mine")
    bawn("undo", "--yes").check(1)
    assert bawn.host_sh("git fsck; git log --format=%s mine").stdout == "2\n1\n"
