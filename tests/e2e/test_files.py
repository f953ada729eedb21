"""The shape of the filesystem inside: what is read-only, hidden, private and granted."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from lab import tools
from lab.waiting import wait_for


@pytest.fixture
def host_tmp(bawn):
    directory = Path(tempfile.mkdtemp(dir="/tmp"))
    yield directory
    shutil.rmtree(directory)


def reads(bawn, paths, *flags, **options):
    """What each path gives inside, or None if it cannot be read."""
    code = ("import json, sys\n"
            "def read(path):\n"
            "    try: return open(path).read()\n"
            "    except OSError: return None\n"
            "print(json.dumps([read(path) for path in sys.argv[1:]]))")
    return bawn.run(*flags, "--", "/usr/bin/python3", "-c", code, *paths, **options).check().json()


def test_only_the_workspace_is_writable(bawn, both_users, home, workspace, outside):
    result = bawn.sh(f"echo 1 > made; echo 2 > {outside}/made; echo 3 > ~/made; "
                     "echo 4 > /etc/made; echo ran")
    assert result.stdout == "ran\n"
    assert (workspace / "made").read_text() == "1\n"
    assert not any(path.exists() for path in (outside / "made", home / "made", Path("/etc/made")))


def test_read_only_drops_the_workspace(bawn, workspace):
    result = bawn.sh("echo 1 > made; echo 2 > /tmp/made; cat /tmp/made", "--read-only")
    assert result.stdout == "2\n"
    assert not (workspace / "made").exists()


def test_a_grant_opens_its_directory_and_no_neighbour(bawn, outside):
    (outside / "granted").mkdir()
    bawn.sh(f"echo 1 > {outside}/granted/a; echo 2 > {outside}/b; true",
            "--allow-write", outside / "granted").check()
    assert sorted(path.name for path in outside.rglob("*")) == ["a", "granted"]


def test_a_grant_that_does_not_exist_yet_can_be_created(bawn, outside):
    bawn.sh(f"mkdir {outside}/new && echo 1 > {outside}/new/a; mkdir {outside}/other; true",
            "--allow-write", outside / "new").check()
    assert sorted(path.name for path in outside.rglob("*")) == ["a", "new"]


def test_a_run_leaves_nothing_in_the_tree(bawn, workspace):
    before = sorted(workspace.rglob("*"))
    listing = bawn.sh("ls -A").check().stdout
    assert listing == ".git\n"
    assert sorted(workspace.rglob("*")) == before


def test_credential_stores_are_hidden(bawn, both_users, home):
    stores = [bawn.write(home / name, "secret") for name in
              (".ssh/id_ed25519", ".aws/credentials", ".netrc")]
    plain = bawn.write(home / "notes", "plain")
    assert reads(bawn, [*stores, plain]) == [None] * 4
    assert reads(bawn, [*stores, plain], "--allow-read", home) == [None] * 3 + ["plain"]


def test_only_naming_a_store_reopens_it(bawn, home):
    key, other = (bawn.write(home / ".ssh" / name, name) for name in ("key", "other"))
    assert reads(bawn, [key, other], "--allow-read", home) == [None, None]
    assert reads(bawn, [key, other], "--allow-read", key) == ["key", None]


def test_a_store_that_is_a_link_hides_its_target(bawn, home, outside):
    target = bawn.write(outside / "dotfiles/aws/credentials", "secret")
    plain = bawn.write(outside / "dotfiles/vimrc", "plain")
    (home / ".aws").symlink_to(target.parent)
    assert reads(bawn, [home / ".aws/credentials", target, plain], "--allow-read", outside) == [
        None, None, "plain"]


def test_a_reopened_link_in_a_hidden_directory_still_leads_to_its_file(bawn, home, outside):
    hidden = bawn.write(home / ".ssh/other", "secret")
    (home / ".ssh/key").symlink_to(bawn.write(outside / "key", "key"))
    assert reads(bawn, [home / ".ssh/key", hidden], "--allow-read", home / ".ssh/key") == [
        "key", None]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_a_write_grant_in_a_read_grant_in_a_read_deny(bawn, outside, order):
    for name in ("a/secret", "a/b/readable", "a/b/c/old"):
        bawn.write(outside / name, "content\n")
    rules = [("--deny-read", outside / "a"), ("--allow-read", outside / "a/b"),
             ("--allow-write", outside / "a/b/c")]
    result = bawn.sh(f"cd {outside}/a; cat secret b/readable; for d in . b b/c; do "
                     "echo 1 > $d/new && echo wrote $d; done",
                     *[word for index in order for word in rules[index]])
    assert result.stdout == "content\nwrote b/c\n"
    assert list(outside.rglob("new")) == [outside / "a/b/c/new"]


def test_the_workspace_works_beneath_a_hidden_home(bawn, home, workspace):
    notes = bawn.write(home / "notes", "private")
    result = bawn.sh(f"cat {notes}; echo 1 > made; echo ran", "--deny-read", home,
                     "--allow-read", workspace)
    assert result.stdout == "ran\n"
    assert (workspace / "made").exists()


def test_read_globs_hide_matches_at_any_depth(bawn, workspace):
    files = [bawn.write(name, "x") for name in ("a.pem", "d/e/b.pem", "keys.pem/c", "d/plain")]
    (workspace / "d/loop").symlink_to(workspace)
    assert reads(bawn, files, "--deny-read", "**/*.pem") == [None, None, None, "x"]


def test_a_directory_that_fails_while_it_is_listed_for_a_read_glob_refuses_the_run(bawn, workspace):
    bawn.write("keys/a.pem", "made up")
    failing = [tools.system("strace"), "-f", "-o", "/dev/null", "-P", workspace / "keys",
               "-e", "inject=getdents64:error=EIO"]
    run = [bawn.executable, "run", "--deny-read", "**/*.pem", "-c", "cat keys/a.pem; echo ran"]
    result = bawn.host(*failing, *run).check(125)
    assert result.stdout == "" and "cannot match the read globs" in result.stderr
    assert bawn.host(*run).check().stdout == "ran\n"


def test_a_link_that_a_read_glob_matches_hides_its_target(bawn, workspace, outside):
    target, plain = bawn.write(outside / "real", "x"), bawn.write(outside / "plain", "x")
    (workspace / "a.pem").symlink_to(target)
    assert reads(bawn, ["a.pem", target, plain], "--deny-read", "*.pem", "--allow-read",
                 outside) == [None, None, "x"]


def test_five_thousand_hidden_files(bawn):
    for number in range(5000):
        bawn.write(f"d{number % 500}/{number}.key", "secret\n")
    bawn.write("d0/plain", "plain\n")
    assert bawn.sh("cat d*/* 2>/dev/null", "--deny-read", "**/*.key").stdout == "plain\n"


@pytest.mark.needs_root
def test_a_hidden_path_is_hidden_under_a_second_mount(bawn, home, outside):
    bawn.write(home / ".aws/credentials", "secret")
    bawn.write(home / "notes", "plain")
    second = outside / "second home"
    second.mkdir()
    subprocess.run(["mount", "--bind", home, second], check=True)
    try:
        assert reads(bawn, [second / ".aws/credentials", second / "notes"], "--allow-read",
                     outside) == [None, "plain"]
    finally:
        subprocess.run(["umount", second], check=True)


def test_hiding_the_source_of_the_homes_mount_leaves_home_usable(bawn):
    """The lab mounts /srv from beneath /var."""
    bawn.write("file", "plain")
    assert reads(bawn, ["file", "/var/lib/dpkg/status"], "--deny-read", "/var") == ["plain", None]


def save_by_rename(path):
    path.with_name("draft").write_text("new secret")
    path.with_name("draft").rename(path)


def save_with_backup(path):
    path.rename(path.with_name("backup"))
    path.write_text("new secret")


@pytest.mark.parametrize("save", [save_by_rename, save_with_backup])
def test_a_file_that_the_host_replaces_is_hidden_again(bawn, save):
    secret, plain = bawn.write("secret", "old secret"), bawn.write("plain", "old")
    shell = bawn.popen("run", "--deny-read", secret, "--", "sh")
    assert ask(shell, "cat secret plain") == "old"
    save(secret)
    save_by_rename(plain)
    wait_for(lambda: ask(shell, "cat secret plain") == "new secret", "only the plain file")


def test_a_store_that_appears_during_the_run_is_hidden(bawn, home):
    (home / ".config").mkdir()
    shell = bawn.popen("run", "--allow-read", home, "--", "sh")
    assert ask(shell, "echo -n ready") == "ready"
    bawn.write(home / ".config/gh/hosts.yml", "secret")
    bawn.write(home / ".config/other/settings", "plain")
    wait_for(lambda: ask(shell, "cat ~/.config/*/*") == "plain", "only the plain file")


def ask(shell, command):
    shell.stdin.write(f"{command} 2>/dev/null; echo\n")
    shell.stdin.flush()
    return shell.stdout.readline().rstrip("\n")


@pytest.mark.parametrize("directory", ["/tmp", "/dev/shm"])
def test_scratch_directories_are_private(bawn, directory):
    with tempfile.NamedTemporaryFile(dir=directory) as theirs:
        ours = f"{theirs.name}-inside"
        result = bawn.sh(f"ls -A {directory}; echo 1 > {ours}; cat {ours}; mktemp > /dev/null")
        assert result.check().stdout == "1\n"
        assert not os.path.exists(ours)


@pytest.mark.parametrize("directory", ["/tmp", "/dev/shm"])
def test_a_write_deny_holds_in_a_scratch_directory(bawn, directory):
    script = f"echo made > {directory}/x; cat {directory}/x; echo ran"
    assert bawn.sh(script, "--deny-write", directory).stdout == "ran\n"
    assert bawn.sh(script).stdout == "made\nran\n"


def test_a_workspace_and_home_beneath_tmp(bawn, host_tmp):
    for name in ("home/notes", "home/.netrc", "work/file", "neighbour"):
        bawn.write(host_tmp / name, f"{name}\n")
    result = bawn.sh("cat ~/notes ~/.netrc file ../neighbour; echo 1 > made; echo 1 > ~/made",
                     cwd=host_tmp / "work", env={"HOME": host_tmp / "home"})
    assert result.stdout == "work/file\n"
    assert list(host_tmp.rglob("made")) == [host_tmp / "work/made"]


def test_a_new_grant_beneath_tmp_opens_only_itself(bawn, host_tmp):
    bawn.sh(f"echo 1 > {host_tmp}/granted; echo 1 > {host_tmp}/other; true",
            "--allow-write", host_tmp / "granted").check()
    assert os.listdir(host_tmp) == ["granted"]


def test_dev_is_minimal_and_works(bawn, both_users):
    result = bawn.sh("ls /dev; head -c 3 /dev/zero | wc -c; echo gone > /dev/null; "
                     "head -c 2 /dev/urandom | wc -c")
    assert result.stdout.split()[:13] == ("fd full null ptmx pts random shm stderr stdin stdout "
                                          "tty urandom zero").split()
    assert result.stdout.split()[13:] == ["3", "2"]


@pytest.mark.root
def test_a_device_opens_only_when_granted(bawn):
    device = "/dev/loop-control"
    if not os.path.exists(device):
        pytest.skip(f"this machine has no {device}")
    script = f"(exec 3<> {device}) && echo opened; echo ran"
    assert bawn.sh(script).stdout == "ran\n"
    assert bawn.sh(script, "--allow-device", device).stdout == "opened\nran\n"


def test_proc_shows_only_the_sandbox(bawn, both_users):
    assert len(bawn.sh("cd /proc; echo [0-9]*").stdout.split()) == 2
    result = bawn.sh("cat /proc/1/environ; ls /proc/1/root/; echo ran",
                     env={"API_TOKEN": "made-up"})
    assert result.stdout == "ran\n"


@pytest.mark.root
def test_root_cannot_change_kernel_settings(bawn):
    """The host name is the sandbox's own, so a failure here changes nothing outside."""
    result = bawn.sh("echo changed > /proc/sys/kernel/hostname; cat /proc/sys/kernel/hostname; "
                     "echo renamed > /proc/self/comm && echo own")
    assert result.stdout == f"{os.uname().nodename}\nown\n"


@pytest.mark.parametrize("flags, script", [
    (("--deny-read", "d/f"), "cat d/f"), (("--deny-read", "**/f"), "cat d/f"),
    (("--allow-weaker", "guard", "--deny-write", "d/f"), "echo x >> d/f && cat d/f")])
def test_a_rule_holds_in_a_directory_that_was_closed(bawn, both_users, workspace, flags, script):
    bawn.write("d/f", "kept\n")
    if both_users == "root":
        os.chown(workspace / "d", 0, 1234)
    (workspace / "d").chmod(0)
    assert bawn.sh(f"chmod 700 d; {script}; echo ran", *flags).stdout == "ran\n"
    assert bawn.sh("chmod 700 d; cat d/f").stdout == "kept\n" or both_users == "root"
