"""What the last release stored works with this build.

The release is built from git's history, unless $BAWN_RELEASED names a finished build of it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from lab import paths, tools
from staging import commit_files, snapshot, stage_directory, staged, statuses

RELEASE = "67cdb5d"
BEFORE = """echo one > edited; echo one > to-dir; mkdir gone remade
    echo one > gone/a; echo one > remade/a; echo one > remade/b; chmod 555 gone"""
INSIDE = """echo two > edited; chmod +w gone; rm -r gone remade to-dir; mkdir remade to-dir
    echo two > remade/a; ln -s edited to-dir/link; chmod 555 to-dir"""

pytestmark = pytest.mark.timeout(900)


def build_release(top):
    if subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=paths.REAL_SOURCE).returncode:
        pytest.skip(f"this checkout lacks commit {RELEASE}; set BAWN_RELEASED")
    subprocess.run(["sh", "-ec", f"""
        git archive -o {top}/source.tar {RELEASE}; cd {top}; tar xf source.tar
        cmake -S . -B build -G Ninja -DCMAKE_BUILD_TYPE=Debug; cmake --build build"""],
                   cwd=paths.REAL_SOURCE, check=True, timeout=800)
    return top / "build"


@pytest.fixture(scope="session")
def release(ca, tmp_path_factory):
    """Its `bawn`, where every user can reach it."""
    build = os.environ.get("BAWN_RELEASED") or build_release(tmp_path_factory.mktemp("release"))
    for part in ("bin", "libexec", "share"):
        shutil.copytree(Path(build, part), paths.ROOT / "release" / part)
    return paths.ROOT / "release/bin/bawn"


@pytest.fixture
def old_sh(bawn, release):
    def run(script, *flags):
        return bawn.host(release, "run", *flags, "--", "sh", "-ec", script).check()
    return run


def expected(bawn):
    """The workspace before and after INSIDE."""
    bawn.host_sh(BEFORE)
    bawn.host_sh(f"{BEFORE}; {INSIDE}", cwd=bawn.outside)
    return snapshot(bawn.workspace, [".git"]), snapshot(bawn.outside)


def test_a_stage_is_shown_continued_and_applied(bawn, workspace, old_sh):
    _, after = expected(bawn)
    old_sh(INSIDE, "--stage")
    found = statuses(bawn)
    assert (found["edited"], found["remade/b"], found["to-dir/link"]) == (
        "modified", "deleted", "added")
    assert staged(bawn, "cat edited; ls remade; echo new > added").stdout == "two\na\n"
    bawn("stage", "apply").check()
    assert snapshot(workspace, [".git"]) == {**after, "added": (oct(0o100644), b"new\n")}
    assert bawn("stage", "list", "--json").json() == []


def test_its_baseline_tells_the_users_changes(bawn, workspace, old_sh):
    commit_files(bawn, dict.fromkeys(["changed", "same-again", "untouched"], "one\n"))
    old_sh("for f in *; do echo two > $f; done", "--stage")
    bawn.host_sh("echo mine > changed; rm same-again; echo one > same-again")
    assert "not applied: changed" in bawn("stage", "apply").check(1).stderr
    assert bawn.host_sh("cat changed same-again untouched").stdout == "mine\ntwo\ntwo\n"


@pytest.mark.parametrize("meanwhile, branch", [
    ("true", "main"), ("git commit -q --allow-empty -m mine", "bawn-main")])
def test_a_staged_commit_arrives(bawn, old_sh, meanwhile, branch):
    commit_files(bawn, {"file": "one\n"})
    old_sh("echo two > file; git commit -qam staged", "--stage")
    bawn.host_sh(meanwhile)
    bawn("stage", "apply").check()
    assert bawn.host_sh(f"git fsck --strict; git log --format=%s {branch}; cat file").stdout == (
        "staged\nfirst\ntwo\n")


@pytest.mark.parametrize("flags", [(), ("--rollback",)], ids=["finish", "rollback"])
@pytest.mark.parametrize("call, number, state", [
    ("syncfs", 1, "applying"), *(("renameat2", number, "journal") for number in (1, 2, 5, 8)),
    ("syncfs", 2, "journal"), ("unlinkat", 6, "applied")])
def test_an_apply_that_was_killed(bawn, workspace, release, old_sh, call, number, state, flags):
    before, after = expected(bawn)
    old_sh(INSIDE, "--stage")
    bawn.host(tools.system("strace"), "-o", "/dev/null", "-e",
              f"inject={call}:signal=KILL:when={number}", release, "stage", "apply").check(-9)
    assert (stage_directory(bawn) / state).exists()
    assert bawn("stage", "list", "--json").json()[0]["state"] == "interrupted"
    too_late = flags and state == "applied"
    bawn("stage", "apply", *flags).check(1 if too_late else 0)
    if flags and not too_late:
        assert snapshot(workspace, [".git"]) == before
        bawn("stage", "apply").check()
    assert snapshot(workspace, [".git"]) == after
    assert bawn("stage", "list", "--json").json() == []


def test_a_trusted_project_file_stays_trusted_until_it_changes(bawn, outside, release):
    bawn.write(".bawn.json", {"filesystem": {"allowWrite": [str(outside)]}})
    bawn.host(release, "trust").check()
    bawn.sh(f"touch {outside}/trusted").check()
    bawn.write(".bawn.json", {"filesystem": {"allowWrite": [str(outside), "~/more"]}})
    assert bawn.sh(f"touch {outside}/changed; echo ran").stdout == "ran\n"
    assert os.listdir(outside) == ["trusted"]


def test_a_hidden_file_stays_hidden_once_git_tracks_it(bawn, old_sh):
    bawn.write(".gitignore", ".env*\n")
    bawn.write(".env", "PASSWORD=made-up-hidden\n")
    old_sh("true")
    commit_files(bawn, dict.fromkeys([".gitignore", ".env", ".env.later"], ""))
    bawn.host_sh("echo PASSWORD=made-up-hidden > .env; echo PASSWORD=made-up-open > .env.later")
    shown = bawn.sh("cat .env .env.later").stdout
    assert "made-up-open" in shown and "made-up-hidden" not in shown


def test_an_untracked_git_target_stays_closed_once_git_tracks_it(bawn, workspace, old_sh):
    bawn.host_sh("""mkdir local shared; touch local/update shared/update extra; git add shared
        git config core.hooksPath local; git config --add core.hooksPath shared
        git config include.path ../extra""")
    old_sh("git add -A")
    targets = ["local/update", "extra", "shared/update"]
    bawn.sh("; ".join(f"echo '#' > {target}" for target in targets))
    assert [(workspace / target).read_text() for target in targets] == ["", "", "#\n"]
