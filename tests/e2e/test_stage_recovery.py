"""An apply that is killed, or runs out of disk, at each of its system calls."""

import collections
import contextlib
import os
import re
from pathlib import Path

import pytest

from lab import linux, tools
from staging import snapshot, staged, stages

WRITES = ("?rename,?renameat,renameat2,?mkdir,mkdirat,unlinkat,?rmdir,symlinkat,mknodat,?chmod,"
          "fchmodat,copy_file_range,sendfile,fremovexattr,fsync,syncfs")
BEFORE = """echo one > edited; echo one > to-dir; mkdir gone remade
    echo one > gone/a; echo one > remade/a; echo one > remade/b; chmod 555 gone"""
INSIDE = """echo two > edited; chmod +w gone; rm -r gone remade to-dir; mkdir remade to-dir
    echo two > remade/a; ln -s edited to-dir/link; chmod 555 to-dir"""
NO_LEAK_CHECK = {"ASAN_OPTIONS": "detect_leaks=0"}  # it cannot work under a tracer


def traced(bawn, inject, *arguments):
    return bawn.host(tools.system("strace"), "-o", bawn.outside / "trace", "-e", f"trace={WRITES}",
                     *(["-e", f"inject={inject}"] if inject else []),
                     bawn.executable, "stage", "apply", *arguments, env=NO_LEAK_CHECK)


def calls_traced(bawn):
    """Each call of the last trace, as its name and its number among those of that name."""
    seen = collections.Counter()
    for name in re.findall(r"^(\w+)\(", (bawn.outside / "trace").read_text(), re.MULTILINE):
        seen[name] += 1
        yield name, seen[name]


class Trial:
    """The same workspace and stage, made afresh for each interruption."""

    def __init__(self, bawn):
        self.bawn = bawn
        self.reset()
        self.before = snapshot(bawn.workspace)
        traced(bawn, None).check()
        self.after = snapshot(bawn.workspace)
        # Most calls to unlinkat only clear away the empty stage.
        self.calls = [(name, number) for name, number in calls_traced(bawn)
                      if name != "unlinkat" or number % 3 == 0]
        assert self.after["edited"][1] == b"two\n" and len(self.calls) > 40

    def reset(self):
        self.bawn.host_sh(f"chmod -R u+w .; rm -rf ./* ~/.local/state/bawn/runs; {BEFORE}")
        staged(self.bawn, INSIDE)

    def finish(self, point):
        self.bawn("stage", "apply").check()
        assert snapshot(self.bawn.workspace) == self.after, point
        assert not list(stages(self.bawn).glob("project-*/upper.0/*")), point

    def roll_back(self, point):
        """Returns whether it was still possible, as it must be while the apply is half done."""
        half_done = self.is_half_done()
        result = self.bawn("stage", "apply", "--rollback")
        found = snapshot(self.bawn.workspace)
        undone = "Rolled back" in result.stdout or "no unfinished apply" in result.stderr
        assert found == (self.before if undone else self.after), (point, result)
        assert undone or not half_done, (point, result)
        return undone

    def is_half_done(self):
        return {path: file for path, file in snapshot(self.bawn.workspace).items()
                if not path.startswith(".bawn-apply-")} not in (self.before, self.after)


@pytest.fixture
def trial(bawn):
    """In memory where the kernel allows it, because hundreds of applies would wait for the disk."""
    state = stages(bawn)
    state.mkdir(parents=True)
    with linux.hidden(bawn.workspace), contextlib.ExitStack() as state_in_memory:
        bawn.workspace.chmod(0o755)
        with contextlib.suppress(OSError):
            os.setxattr(bawn.workspace, "user.supported", b"")
            state_in_memory.enter_context(linux.hidden(state))
        yield Trial(bawn)


def test_an_apply_killed_at_any_step_can_be_rolled_back_or_finished(bawn, trial):
    half_done = 0
    for point in trial.calls:
        kill = "{}:signal=KILL:when={}".format(*point)
        trial.reset()
        traced(bawn, kill).check(-9)
        half_done += trial.is_half_done()
        made = list(calls_traced(bawn))
        # A rollback leaves what a reset would, if the next apply dies after the very same calls.
        if not (trial.roll_back(point) and traced(bawn, kill).returncode == -9
                and list(calls_traced(bawn)) == made):
            trial.finish(point)
            trial.reset()
            traced(bawn, kill).check(-9)
        trial.finish(point)
    assert half_done >= 8


def test_an_apply_out_of_disk_at_any_step(bawn, trial):
    half_done = 0
    for name, number in trial.calls:
        if name in ("unlinkat", "rmdir"):
            continue
        trial.reset()
        result = traced(bawn, f"{name}:error=ENOSPC:when={number}")
        half_done += trial.is_half_done()
        if result.returncode != 0:
            assert "No space left on device" in result.check(125).stderr
            if number % 2:
                trial.roll_back((name, number))
        trial.finish((name, number))
    assert half_done >= 8


def interrupt_near_the_end(bawn, trial):
    trial.reset()
    last = max(number for name, number in trial.calls if name == "renameat2")
    traced(bawn, f"renameat2:signal=KILL:when={last}").check(-9)


def test_a_rollback_killed_at_any_step(bawn, trial):
    interrupt_near_the_end(bawn, trial)
    traced(bawn, None, "--rollback").check()
    calls = [call for call in calls_traced(bawn) if call[0] != "unlinkat" or call[1] < 4]
    trial.finish("after a whole rollback")
    assert len(calls) > 10
    for index, (name, number) in enumerate(calls):
        interrupt_near_the_end(bawn, trial)
        traced(bawn, f"{name}:signal=KILL:when={number}", "--rollback").check(-9)
        if index % 2:
            assert trial.roll_back((name, number))
        trial.finish((name, number))


def test_an_interrupted_apply_blocks_the_stage_and_spares_later_edits(bawn, trial, workspace):
    interrupt_near_the_end(bawn, trial)
    assert bawn("stage", "list", "--json").json()[0]["state"] == "interrupted"
    for command in (["run", "--stage", "true"], ["stage", "discard"]):
        assert "--rollback" in bawn(*command).check(125).stderr
    [holding] = workspace.glob(".bawn-apply-*")
    assert bawn.sh(f"touch {holding}/planted; echo ran").stdout == "ran\n"
    assert not (holding / "planted").exists()

    bawn.write("edited", "mine\n")
    result = bawn("stage", "apply", "--rollback").check(125)
    assert (workspace / "edited").read_text() == "mine\n"
    assert Path(re.search(r"kept as (\S+\.old)", result.stderr)[1]).read_text() == "one\n"
    (workspace / "edited").unlink()
    assert trial.roll_back("once the edit is out of the way")


def test_a_disk_that_is_really_full(bawn, outside):
    result = bawn.host("unshare", "-Urm", "sh", "-c", f"""
        mount -t tmpfs -o size=1m small {outside} && cd {outside} || exit
        echo one > file
        {bawn.executable} run --stage -c 'echo two > file; head -c 600k /dev/urandom > large'
        head -c 600k /dev/urandom > filler
        {bawn.executable} stage apply; echo $?; ls -A; cat file
        rm filler
        {bawn.executable} stage apply > /dev/null; ls -A; cat file""").check()
    assert result.stdout.split() == ["125", "file", "filler", "one", "file", "large", "two"]
    assert "No space left on device" in result.stderr and "nothing has changed" in result.stderr


def test_a_long_apply_shows_progress(bawn):
    staged(bawn, "for n in 1 2 3 4; do echo x > $n; done")
    result = traced(bawn, "renameat2:delay_enter=600ms:when=1").check()
    assert re.search(r"^bawn: applying \d of 4$", result.stderr, re.MULTILINE)
