"""A start touches nothing in the tree, walks it only for read globs, and survives odd links."""

import signal

import time

import pytest

from lab import paths, tools


def test_a_killed_run_leaves_only_what_the_command_wrote(bawn, workspace):
    before = set(workspace.rglob("*"))
    run = bawn.popen("run", "--deny-write", "absent", "--deny-read", "missing/key", "--",
                     "sh", "-c", "touch made; echo ready; read never")
    assert run.stdout.readline() == "ready\n"
    during = set(workspace.rglob("*"))
    run.send_signal(signal.SIGKILL)
    run.communicate(timeout=30)
    assert during == set(workspace.rglob("*")) == before | {workspace / "made"}


@pytest.mark.parametrize("globs, walks", [(0, 0), (15, 1)])
def test_a_known_tree_is_walked_only_for_read_globs(bawn, workspace, outside, globs, walks):
    bawn.write("a/deep/x.0", "made-up")
    (workspace / "a/loop").symlink_to("..")
    for number in range(300):
        for name, text in (("HEAD", "ref: refs/heads/main"), ("commondir", "../..")):
            bawn.write(f".git/worktrees/{number}/{name}", text + "\n")
    for number in range(300):
        bawn.write(f"a/{number}")
    time.sleep(0.1)  # a directory that has only just changed is not remembered
    bawn.sh("true").check()
    flags = [word for number in range(globs) for word in ("--deny-read", f"**/*.{number}")]
    result = bawn.host(tools.system("strace"), "-f", "-e", "trace=openat", "-o", outside / "trace",
                       bawn.executable, "run", *flags, "--deny-write", "**/*.key", "--",
                       "sh", "-c", "touch made; cat a/deep/x.0; true").check()
    listings = [line for line in (outside / "trace").read_text().splitlines()
                if 'deep"' in line and "O_DIRECTORY" in line and "O_NOFOLLOW" in line]
    assert (len(listings), result.stdout) == (walks, "" if globs else "made-up")
    assert (workspace / "made").exists()


def test_links_into_a_drive_that_is_gone_or_closed_do_not_stop_a_run(bawn, home, outside):
    (outside / "closed").mkdir(0)
    for name, target in ((".aws", "gone/aws"), (".azure", "closed/azure"), (".kube", "closed"),
                         (".bashrc", "closed/bashrc"), (".config", "gone"), ("bin", "closed/bin")):
        (home / name).symlink_to(outside / target)
    result = bawn.sh("touch made; ls", env={"PATH": f"/usr/bin:/bin:{home}/bin"})
    (outside / "closed").rmdir()
    assert result.check().stdout == "made\n"


@pytest.mark.parametrize("missing", [True, False])
def test_a_start_that_fails_ends_however_many_files_wait_to_be_covered(bawn, outside, missing):
    for number in range(400):
        bawn.write(f"{number}/.env", "API_TOKEN=made-up\n" + "COLOUR=red\n" * 100)
    bawn.host_sh(f"cd {paths.BUILD}; cp -rL bin libexec share {outside}")
    if missing:
        (outside / "libexec/bawn/bawn-init").unlink()
    result = bawn.host(outside / "bin/bawn", "run", "echo", "ran", timeout=15)
    assert (result.returncode, result.stdout) == ((125, "") if missing else (0, "ran\n"))
    assert ("a part is missing" in result.stderr) == missing
