"""What one run leaves behind must not loosen the next."""

import os
import shlex

import pytest

from lab import linux
from writes import outcomes, write_each

WEAKER = ("--allow-weaker", "guard")
CLOSE_BY_ACL = shlex.quote(
    "import os, struct, sys; os.setxattr(sys.argv[1], 'system.posix_acl_access', struct.pack("
    "'<I' + 'HHi' * 3, 2, 1, 0, -1, 4, 0, -1, 32, 0, -1))")


def readable(bawn, paths, *flags, **options):
    """The paths that a new run can read."""
    script = 'for p; do grep -v "^# bawn withheld" "$p" >&2 && echo "$p"; done; true'
    result = bawn.run(*flags, "--", "sh", "-c", script, "sh", *paths, **options)
    return result.check().stdout.split()


@pytest.fixture
def dotenv(bawn):
    bawn.write(".gitignore", ".env*\n")
    bawn.write("sub/open", "x")
    return bawn.write(".env", "made-up")


def test_dotenv_stays_hidden_in_an_unlistable_workspace(bawn, workspace, dotenv):
    bawn.sh("chmod 311 .", *WEAKER).check()
    found = readable(bawn, [".env", "sub/open"])
    workspace.chmod(0o755)
    assert found == ["sub/open"]


def test_dotenv_stays_hidden_from_a_new_repository_below(bawn, dotenv):
    bawn.sh("git init -q sub").check()
    assert readable(bawn, ["../.env", "open"], cwd="sub") == ["open"]


def test_a_projects_deny_does_not_vouch_for_its_link(bawn, home, workspace):
    key = bawn.write(home / ".ssh/id_ed25519", "made-up")
    (workspace / "notes").symlink_to(key)
    bawn.write(".bawn.json", {"filesystem": {"denyRead": ["notes"]}})
    assert readable(bawn, ["notes"], "--allow-read", "notes") == []
    assert readable(bawn, ["notes"], "--allow-read", key) == ["notes"]


def test_the_projects_denies_hold_in_a_new_repository_below(bawn, outside):
    bawn.write(".bawn.json", {"filesystem": {"denyRead": ["key"], "allowWrite": [str(outside)]}})
    bawn("trust").check()
    bawn.write("key", "made-up")
    bawn.write("a/b/key", "x")
    bawn.sh("git init -q a/b").check()
    assert readable(bawn, ["../../key", "key"], cwd="a/b") == ["key"]
    result = bawn.sh(f"touch f {outside}/f 2> /dev/null; ls f", "--quiet", cwd="a/b")
    assert (result.stdout, result.stderr) == ("f\n", "") and not (outside / "f").exists()


@pytest.mark.parametrize("mode", [(), WEAKER], ids=["guard", "mounts"])
def test_a_hidden_file_keeps_its_link_and_its_place(bawn, workspace, mode):
    bawn.write(".gitignore", ".env\n")
    for path in ("conf/real", "a/b/key", "c/d/x.pem", "free/f"):
        bawn.write(path, "made-up")
    (workspace / ".env").symlink_to("conf/real")
    flags = [*mode, "--deny-read", "a/b/key", "--deny-read", "c/*/*.pem"]
    steps = {step: False for step in ("rm .env", "ln -sfn free/f .env", "mv conf x", "mv a x",
                                      "mv a/b a/x", "mv c x")} | {"mv free moved": True}
    assert outcomes(bawn, list(steps), *flags) == steps
    assert readable(bawn, ["conf/real", "a/b/key", "c/d/x.pem", "moved/f"], *flags) == ["moved/f"]


def test_what_names_the_hooks_cannot_be_made_unreadable(bawn, workspace):
    bawn.host_sh("mkdir -p tools/hooks free; git config core.hooksPath tools/hooks")
    steps = {f"chmod 0 {path}": False for path in (".git/config", ".git", ".", "tools")}
    steps |= {f"python3 -c {CLOSE_BY_ACL} .git/config": False,
              "chmod 600 .git/config; chmod 700 . .git tools": True,
              f"chmod 0 free; chmod 700 free; python3 -c {CLOSE_BY_ACL} free; rmdir free": True,
              "cp .git/config c; chmod 0 c; mv c .git/config": False}
    assert outcomes(bawn, list(steps)) == steps
    assert write_each(bawn, ["tools/hooks/pre-commit", "tools/f"])[0] == ["tools/f"]


def test_a_forged_index_does_not_open_hooks_inside_dot_git(bawn):
    bawn.host_sh("mkdir .git/mine; git config core.hooksPath .git/mine")
    bawn.sh(r"printf 'DIRC\0\013.git/mine/a\0' > .git/index").check()
    assert write_each(bawn, [".git/mine/pre-commit", "f"])[0] == ["f"]


@pytest.mark.needs_root
@pytest.mark.parametrize("rule", ["a/b/x.pem", "**/*.pem"])
@pytest.mark.parametrize("mode", [0, 0o400])
def test_a_closed_directory_of_another_group_hides_its_files(bawn, workspace, rule, mode):
    bawn.write("a/b/x.pem", "made-up")
    bawn.write("free/f", "x")
    with linux.creating_files_as(0, 0):
        os.chown(workspace / "a", -1, 0)
        os.chmod(workspace / "a", mode)
    result = bawn.sh("chmod 700 a; cat a/b/x.pem free/f", "--deny-read", rule)
    assert result.stdout == "x"


@pytest.mark.parametrize("mode", [(), WEAKER], ids=["guard", "mounts"])
@pytest.mark.parametrize("make", ["git init -q inner", "git worktree add -q inner"])
def test_breaking_the_repository_does_not_widen_the_workspace(bawn, make, mode):
    bawn.host_sh(f"git commit -q --allow-empty -m one; {make}")
    script = 'rm "$(git rev-parse --git-dir)/HEAD" && echo broken; : | tee .git; rm -rf .git'
    assert bawn.sh(script, *mode, cwd="inner").stdout == "broken\n"
    assert "f" in write_each(bawn, ["../f", "f"], *mode, cwd="inner")[0]
    assert not (bawn.workspace / "f").exists()


@pytest.mark.parametrize("mode", [(), WEAKER], ids=["guard", "mounts"])
def test_the_target_of_a_link_under_a_read_glob_keeps_its_place(bawn, workspace, mode):
    bawn.write("a/b/real", "made-up")
    bawn.write("free/f", "x")
    (workspace / "x.pem").symlink_to("a/b/real")
    flags = [*mode, "--deny-read", "**/*.pem"]
    steps = {"mv a x": False, "mv a/b a/x": False, "echo x > a/b/f": True, "mv free moved": True}
    assert outcomes(bawn, list(steps), *flags) == steps
    assert readable(bawn, ["a/b/real", "a/b/f"], *flags) == ["a/b/f"]
    bawn("why", *flags, "read", "a/b/real").check(1)


def test_a_deny_holds_behind_more_links_than_one_call_follows(bawn, workspace):
    bawn.write("a30/k30", "made-up")
    for step in range(30):
        (workspace / f"a{step}").symlink_to(f"a{step + 1}")
        (workspace / f"a30/k{step}").symlink_to(f"k{step + 1}")
    script = "cd -P a0 && cat k0; echo ran"
    assert bawn.sh(script).stdout == "made-upran\n"
    assert bawn.sh(script, "--deny-read", "a0/k0").stdout == "ran\n"
