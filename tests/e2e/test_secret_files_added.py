"""git never records the copy of a withheld file, which a checkout would put over the real one."""

import pytest

from lab.running import Running
from lab.waiting import wait_for
from withheld import DOTENV

pytestmark = pytest.mark.usefixtures("both_boundaries")

COMMIT = "git add -A && git commit -qm all"
REFUSAL = "git would add bawn's copy"


def committed(bawn, folder="."):
    return bawn.host("git", "ls-tree", "-r", "--name-only", "HEAD", cwd=folder).stdout.split()


@pytest.mark.parametrize("before, inside, folder", [
    ("rm -rf .git", "git init -q", "."),
    ("git init -q nested", "cd nested", "nested"),
    ("echo .env >.gitignore", "echo dist >.gitignore", "."),
    ("printf '.env*\\n!.env\\n' >.gitignore", "true", "."),
], ids=["new", "nested", "unignored", "negated"])
def test_adding_fails_until_the_file_is_ignored(bawn, workspace, before, inside, folder):
    bawn.host_sh(before)
    path = bawn.write(f"{folder}/web/.env", DOTENV)
    bawn.write(f"{folder}/web/code", "text")
    shell = Running(bawn)
    assert "fatal" in shell(f"{inside}; (cd web; {COMMIT})") and committed(bawn, folder) == []
    assert shell(f"echo .env >>.gitignore; {COMMIT}") == ""
    assert committed(bawn, folder) == [".gitignore", "web/code"] and path.read_text() == DOTENV
    summary = shell.end()
    assert REFUSAL in summary and "add it to .gitignore" in summary and str(path) in summary


@pytest.mark.parametrize("hash_", ["sha1", "sha256"])
@pytest.mark.parametrize("version", [2, 4])
@pytest.mark.parametrize("flag", ["-f", "-fN"])
def test_in_any_kind_of_index(bawn, hash_, version, flag):
    for name in "a", "web/.en", f"web/.e{'l' * 200}/x", "web/.env.test", "web/z":
        bawn.write(name, "PORT=1\n")
    bawn.host_sh(f"""rm -rf .git; git init -q --object-format={hash_}; {COMMIT}
        git update-index --index-version {version}""")
    bawn.write("web/.env", DOTENV)
    result = bawn.sh(f"echo 2 >>web/.env.test; git add -u && echo added; git add {flag} web/.env")
    assert result.check(128).stdout == "added\n" and REFUSAL in result.stderr
    assert "web/.env\n" not in bawn.host_sh("git ls-files").stdout
    bawn.sh(f"git add {flag} web/.env", "--allow-read", "web/.env").check()
    assert "web/.env\n" in bawn.host_sh("git ls-files").stdout


def test_a_file_that_the_user_makes_during_the_run(bawn):
    shell = Running(bawn)
    bawn.write(".env", DOTENV)
    wait_for(lambda: "withheld" in shell("cat .env"), "a copy")
    wait_for(lambda: "denied" in shell("rm -f .env"), "the guard to hear of it")
    assert "fatal" in shell(COMMIT) and committed(bawn) == []
    assert REFUSAL in shell.end()


def test_a_file_that_the_command_made_can_be_added(bawn):
    bawn.sh(f"cat >.env; sleep 0.3; {COMMIT}", input=DOTENV).check()
    assert committed(bawn) == [".env"]
