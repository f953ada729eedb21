"""Seeded random histories: a stage ends where a direct run does, and gives the guard's verdicts.
$BAWN_TEST_SCALE multiplies the seeds."""

import random

import pytest

from lab.scale import SCALE
from staging import changes, snapshot, staged, unguarded

SEEDS = range(3 * SCALE)
DATES = {f"GIT_{who}_DATE": "2020-01-01T00:00:00Z" for who in ("AUTHOR", "COMMITTER")}
START = """mkdir -p a/deep b .vscode; for f in f g a/f a/deep/f b/g .vscode/f; do echo $f >$f; done
    git init -q sub; echo s > sub/f; git -C sub config alias.st status
    git -C sub add -A; git -C sub commit -qm sub; printf 'sub\\n.vscode\\n' > .gitignore
    git add -A; git commit -qm first"""


def restart(bawn, outside):
    bawn.host_sh(f"find . {outside} -mindepth 1 -delete; git init -q; {START}")


def single_change(chance, number):
    files = ["f", "g", "a/f", "new", ".mcp.json", ".vscode/f", ".vscode/new", ".envrc",
             ".git/hooks/pre-push", ".git/hooks/pre-commit", ".git/description",
             "sub/.git/hooks/update", "sub/f", "opencode.json"]
    one, other = chance.sample(files, 2)
    directory, elsewhere = chance.sample(["a", "b", "c", ".vscode", ".cursor", "sub"], 2)
    return chance.choice([
        f"echo {number} > {one}", f"touch -a {one}", f"rm {one}", f"mv -T {one} {other}",
        f"ln -s g {one}", f"chmod 755 {one}", f"mkdir {directory}",
        f"test ! -e {elsewhere} && mv -T {directory} {elsewhere}"])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_guard_and_the_stage_give_one_verdict(bawn, workspace, outside, seed):
    bawn.env.update(DATES)
    chance = random.Random(seed)
    steps = [single_change(chance, number) for number in range(25)]

    def state():
        return {path: entry for path, entry in snapshot(workspace).items()
                if not path.endswith(".git/index")}
    restart(bawn, outside)
    guarded, refusals = [], 0
    for step in steps:
        refusals += "refused" in bawn.sh(step).stderr
        guarded.append(state())
    assert 0 < refusals < len(steps)
    restart(bawn, outside)
    for step, expected in zip(steps, guarded):
        unguarded(bawn, f"{step} || true")
        bawn("stage", "apply")
        bawn("stage", "discard").check()
        assert state() == expected, step


def ordinary_step(chance, number, outside):
    one, other = chance.sample(["f", "g", "a/f", "a/deep/f", "b/g", "new", f"{outside}/f"], 2)
    directory, elsewhere = chance.sample(["a", "b", "c", "a/deep", "b/in", f"{outside}/d"], 2)
    # How far a copy into itself gets depends on the order of a listing.
    copy = "true" if elsewhere.startswith(f"{directory}/") else f"cp -aT {directory} {elsewhere}"
    return chance.choice([
        f"echo {number} >> {one}", f"rm {one}", f"mv -T {one} {other}", f"cp -p {one} {other}",
        f"mv -T {directory} {elsewhere}", f"mv -T {directory} {elsewhere}", f"rm -r {directory}",
        f"mkdir {directory}", copy, "mv -T sub b/sub", "mv -T b/sub sub",
        f"git add -A && git commit -qm {number}", f"git commit -q --allow-empty -m {number}",
        f"echo {number} > sub/f && git -C sub commit -qam {number}"]) + " || true"


@pytest.mark.parametrize("seed", SEEDS)
def test_a_stage_ends_where_a_direct_run_does(bawn, workspace, outside, seed):
    bawn.env.update(DATES)
    chance = random.Random(seed)
    scripts = ["\n".join(ordinary_step(chance, number * 10 + step, outside) for step in range(6))
               for number in range(6)]

    def state():
        logs = bawn.host_sh("""
            for d in $(find . -name .git | sort); do git -C $d/.. fsck >&2
            git -C $d/.. log --format=%H; git -C $d/.. status -s; cat $d/config || true
            done""").stdout
        return snapshot(workspace, skip=[".git"]), snapshot(outside), logs
    restart(bawn, outside)
    for script in scripts:
        bawn.sh(script, "--allow-write", outside).check()
    expected = state()
    restart(bawn, outside)
    for script in scripts:
        staged(bawn, script, "--allow-write", outside)
        bawn.host_sh(chance.choice(["git status", "git gc -q", "git pack-refs --all", "true"]))
        pending = sorted(changes(bawn))
        if pending and chance.random() < 0.5:
            bawn("stage", "apply", chance.choice(pending)).check()
    bawn("stage", "apply").check()
    assert state() == expected, scripts
