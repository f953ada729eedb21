"""What a newcomer gets wrong is answered with what to do instead."""

import shlex

import pytest

from lab import paths


@pytest.mark.parametrize("line, status, advice", [
    ("run --allow-net a.test -- touch ran", 125, "did you mean --allow-host?"),
    ("run -p 8080 -- touch ran", 125, "did you mean --publish?"),
    ("run --allow-host-port 8080:80 -- touch ran", 125, "give the port alone"),
    ("run --env EDITOR -- touch ran", 125, "--pass-env"),
    ("run --allow-host a.test b.test -- touch ran", 127, "an option takes one value"),
    ("run A=1 touch ran", 127, "bawn run -c STRING"),
    ("run cd /tmp", 127, "bawn run -c STRING"),
    ("--read-only run touch ran", 125, "options follow the command"),
    ("shell", 125, "bawn run -- bash"),
    ("stage diff", 0, "nothing is staged"),
    (f"run {paths.BAWN} run touch ran", 125, "already inside bawn"),
])
def test_the_message_has_the_way_out(bawn, workspace, line, status, advice):
    result = bawn(*shlex.split(line)).check(status)
    assert advice in result.stderr and not result.stdout
    assert not (workspace / "ran").exists()


def test_version_is_a_command_too(bawn):
    assert bawn("version").check().stdout == bawn("--version").stdout != ""


def test_why_takes_a_url_for_a_host(bawn):
    flags = ("--allow-host", "a.test:80")
    assert "a.test:80" in bawn("why", *flags, "connect", "http://a.test/x").check().stdout
    assert "a.test:443" in bawn("why", *flags, "connect", "https://a.test/x").check(1).stdout


def test_a_run_in_the_home_directory_says_that_it_has_no_workspace(bawn, home):
    assert "has no workspace" in bawn.sh("touch x", cwd=home).check(1).stderr
    assert "has no workspace" not in bawn.sh("touch ~/x").check(1).stderr
    assert not (home / "x").exists()


def test_a_flag_is_not_promised_to_help_where_the_user_cannot_write(bawn, outside):
    hint = "cannot write there outside the sandbox either"
    (outside / "closed").mkdir(0o555)
    assert hint in bawn.sh(f"mkdir {outside}/closed/new", "--allow-read", outside).check(1).stderr
    assert hint in bawn("why", "write", outside / "closed/new").check(1).stdout
    assert hint not in bawn.sh(f"mkdir {outside}/new").check(1).stderr


def test_history_files_stay_in_the_workspaces_home(bawn, home):
    history = bawn.write(home / ".bash_history", "mine")
    script = "for name in .bash_history .viminfo; do echo x >> ~/$name; done; cat ~/.bash_history"
    assert bawn.sh(script).check().stderr == ""
    assert bawn.sh(script).check().stdout == "x\nx\n"
    assert history.read_text() == "mine" and not (home / ".viminfo").exists()
