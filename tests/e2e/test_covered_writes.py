"""A file that reads as a copy keeps its secret, however the command tries to change it."""

import pytest

from withheld import DOTENV, REMOTE, SECRET

pytestmark = pytest.mark.usefixtures("both_boundaries")

CHANGES = """
try() { sh -c "$1" 2>/dev/null; cat "$F" 2>/dev/null; echo tried; }
try 'git config -f "$F" core.abbrev 12'
try 'printf "[core]\\n\\tabbrev = 13\\n" >>"$F"'
try 'cp "$F" "$F.lock" && mv "$F.lock" "$F"; rm -f "$F.lock"'
try 'sed -i s/abbrev/filemode/ "$F"'
try 'cp "$F" /tmp/copy && cat /tmp/copy >"$F"'
try 'ln "$F" "$F.link" && cat "$F.link" && : >"$F.link"'
try 'truncate -s 0 "$F"'
try 'mv "$F" "$F.moved" && cat "$F.moved"'
try 'mv "${F%/*}" "${F%/*}.moved" && cat "${F%/*}.moved/${F##*/}"'
try 'rm -f "$F"'
"""


def add_to(bawn, path, text):
    bawn.write(path, path.read_text() + text)
    return path


def dotenv(bawn):
    return bawn.write("web/.env", DOTENV), [], "."


def config(bawn):
    return add_to(bawn, bawn.workspace / ".git/config", REMOTE), [], "."


def nested_config(bawn):
    bawn.host_sh("git init -q nested")
    return add_to(bawn, bawn.workspace / "nested/.git/config", REMOTE), [], "."


def included_config(bawn):
    bawn.host_sh("git config include.path more")
    return bawn.write(".git/more", REMOTE), [], "."


def shared_config(bawn):
    bawn.host_sh(f"git commit -qm one --allow-empty; git worktree add -q {bawn.outside}/one")
    return config(bawn)[0], [], bawn.outside / "one"


def hidden_config(bawn):
    bawn.host_sh(f"git init -q {bawn.outside}/other")
    path = add_to(bawn, bawn.outside / "other/.git/config", REMOTE)
    return path, ["--allow-write", bawn.outside, "--deny-read", path], "."


def masked(bawn, path):
    rule = {"path": str(path), "mode": "mask", "extract": r"(ghp_\w+)", "injectHosts": ["h.test"]}
    return path, ["--allow-write", bawn.outside, "--allow-host", "h.test",
                  "--settings", bawn.settings({"credentials": {"files": [rule]}})], "."


def mask(bawn):
    return masked(bawn, bawn.write(bawn.outside / "keys/token", SECRET))


def masked_config(bawn):
    return masked(bawn, hidden_config(bawn)[0])


def users_settings(bawn):
    path = bawn.write(bawn.home / ".gradle/gradle.properties", f"jobs=2\ntoken={SECRET}\n")
    return path, ["--allow-write", bawn.home], "."


@pytest.mark.parametrize("prepare", [
    dotenv, config, nested_config, included_config, shared_config, mask, masked_config,
    hidden_config, users_settings])
def test_the_real_file_keeps_its_secret(bawn, prepare):
    path, flags, cwd = prepare(bawn)
    shown = bawn.sh(CHANGES, *flags, cwd=cwd, env={"F": path}).stdout
    assert shown.count("tried\n") == CHANGES.count("try '") and SECRET not in shown
    assert SECRET in path.read_text() and "bawn" not in path.read_text()


def test_a_file_without_a_secret_can_be_changed(bawn):
    path = bawn.write("web/plain", "[core]\n")
    shown = bawn.sh(CHANGES, env={"F": path}).stdout
    assert "filemode = 13" in shown and not path.exists()
