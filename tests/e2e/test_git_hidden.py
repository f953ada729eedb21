"""git never records a hidden path as changed or deleted, and says so where it must fail."""

import shlex

import pytest

COMMIT = "echo new > f; git add -A && git commit -qam two"


def changes(bawn):
    return bawn.host("git", "show", "--name-status", "--format=", "HEAD").stdout.split()


@pytest.fixture
def tracked(bawn):
    for path in ("conf/key", "secrets/a", "secrets/open/b"):
        bawn.write(path, "made-up")
    bawn.host_sh("git add -A; git commit -qm one")


@pytest.mark.parametrize("mode", [(), ("--allow-weaker", "guard")], ids=["guard", "mounts"])
def test_an_untracked_hidden_file_is_left_out(bawn, workspace, tracked, mode):
    bawn.write("a/[x] y.pem", "made-up")
    exclude = bawn.write(".git/info/exclude", "mine")
    result = bawn.sh(f"touch mine; {COMMIT} && touch g && git stash -uq", *mode,
                     "--deny-read", "**/*.pem").check()
    assert changes(bawn) == ["A", "f"] and "refused by" not in result.stderr
    assert exclude.read_text() == "mine" and (workspace / "a/[x] y.pem").exists()


def test_the_exclude_file_stays_writable_if_git_ignores_the_hidden_files(bawn, workspace):
    bawn.write(".gitignore", "build/\n/a/*.pem")
    bawn.write("b/.gitignore", "*.pem")
    for path in ("a/x.pem", "b/c/x.pem", "c/build/x.pem"):
        bawn.write(path, "made-up")
    result = bawn.sh(f"echo x >> .git/info/exclude && {COMMIT}; git add -A",
                     "--deny-read", "**/*.pem").check()
    assert result.stderr == "" and "f" in changes(bawn)


@pytest.mark.parametrize("version", ["2", "4"])
def test_a_hidden_directory_is_not_taken_for_deleted(bawn, tracked, version):
    bawn.host("git", "update-index", "--index-version", version).check()
    result = bawn.sh(f"chmod 700 secrets; {COMMIT}", "--deny-read", "secrets").check()
    assert changes(bawn) == ["A", "f"] and "for deleted" not in result.stderr


def test_a_partly_reopened_directory_is_pointed_out(bawn, tracked):
    flags = ["--deny-read", "secrets", "--allow-read", "secrets/open"]
    summary = bawn.sh("git add -A", *flags).check().stderr
    assert "takes its files for deleted" in summary and "':/!secrets'" in summary


def test_a_tracked_hidden_file_is_explained_with_a_fix_that_works(bawn, tracked):
    summary = bawn.sh(COMMIT, "--deny-read", "conf/key").check(128).stderr
    assert "git cannot add it" in summary and "--deny-read" in summary
    fix = shlex.split(summary.split("leave it out with: ")[1].splitlines()[0])
    bawn.run("--deny-read", "conf/key", "--", *fix, cwd="secrets").check()
    assert "bawn:" not in bawn.sh("git commit -qm two", "--deny-read", "conf/key").check().stderr
    assert changes(bawn) == ["A", "f"]


def test_a_hidden_file_in_a_new_repository_is_explained(bawn, outside):
    bawn.write(outside / "site.key", "-----BEGIN PRIVATE KEY-----\nmade-up\n")
    summary = bawn.sh("git init -q; git add -A", cwd=outside).check(128).stderr
    assert "add it to .gitignore" in summary
    again = bawn.sh("echo site.key > .gitignore; git add -A; git add -A", cwd=outside).check()
    assert again.stderr == ""
