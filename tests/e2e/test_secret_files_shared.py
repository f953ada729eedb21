"""Secret files in the git directory that work trees share, and in the work trees beneath it."""

import pytest

from lab.running import Running
from lab.waiting import wait_for
from withheld import DOTENV, REMOTE, SECRET

pytestmark = pytest.mark.usefixtures("both_boundaries")


@pytest.fixture(params=["main/.git", "project.git", ".bare"])
def shared(request, bawn, outside):
    """A git directory with the work trees `one` beside it, and `two` and `three` beneath it."""
    path = outside / request.param
    clone = f". {path.parent}" if path.name == ".git" else f"--bare . {path}"
    bawn.host_sh(f"""set -e; git commit -qm one --allow-empty; git clone -q {clone}; cd {path}
        git branch key.pem; git worktree add -q {outside}/one
        git worktree add -q {path}/two; git worktree add -q {path}/three""")
    return path


@pytest.mark.parametrize("beneath", [False, True])
def test_it_lacks_its_secrets(bawn, outside, shared, beneath):
    bawn.write(shared / "config.bak", REMOTE)
    bawn.write(shared / "modules/lib/config", REMOTE)
    bawn.write(shared / "more", REMOTE)
    bawn.host_sh(f"git config -f {shared}/config include.path more")
    bawn.write(shared / "credentials", f"https://u:{SECRET}@h\n")
    bawn.write(shared / "three/web/.env", DOTENV)
    script = f"""git rev-parse -q --verify key.pem >/dev/null && echo branch; cd {shared}
        cat config.bak modules/lib/config more credentials three/web/.env"""
    cwd = shared / "two" if beneath else outside / "one"
    shown = bawn.sh(script, cwd=cwd).stdout
    assert SECRET not in shown and shown.count("https://h/r") == 3
    assert shown.startswith("branch\n") and "PORT=3000" in shown
    allowed = bawn.sh(script, "--allow-read", shared / "three/web/.env", cwd=cwd)
    assert allowed.stdout.count(SECRET) == 1


def test_it_is_watched(bawn, outside, shared):
    shell = Running(bawn, cwd=outside / "one")
    for name in "ab":
        bawn.host_sh(f"git -C {shared} remote add {name} https://u:{SECRET}@h/{name}")
        wait_for(lambda: shell(f"git remote get-url {name}") == f"https://h/{name}\n", "a copy")
    bawn.write(shared / "three/.env", DOTENV)
    wait_for(lambda: "withheld API_TOKEN" in shell(f"cat {shared}/three/.env"), "a copy")
    assert SECRET not in shell(f"cat {shared}/config {shared}/three/.env")


def test_git_edits_its_config_and_keeps_the_credentials(bawn, outside, shared):
    bawn.host_sh(f"git -C {shared} remote add a https://u:{SECRET}@h/r")
    script = "git config core.abbrev 12 && git config --list"
    shown = bawn.sh(script, cwd=outside / "one").check().stdout
    assert "core.abbrev=12" in shown and SECRET not in shown
    config = (shared / "config").read_text()
    assert "abbrev = 12" in config and SECRET in config


def test_what_the_command_makes_there_is_its_own(bawn, outside, shared):
    script = f"cat >{shared}/three/.env; sleep 0.3; cat {shared}/three/.env"
    assert bawn.sh(script, cwd=outside / "one", input=DOTENV).stdout == DOTENV
    assert bawn.run("cat", shared / "three/.env", cwd=outside / "one").stdout == DOTENV


def test_tracked_files_beneath_it_are_as_they_are(bawn, outside, shared):
    bawn.write(shared / "three/.env.test", DOTENV)
    bawn.write(shared / "three/ci/config", REMOTE)
    bawn.host_sh("git add -A; git commit -qm tracked", cwd=shared / "three")
    script = f"cd {shared}; git -C three status -s; cat three/.env.test; git worktree remove three"
    assert bawn.sh(script, cwd=outside / "one").check().stdout == DOTENV
    assert not (shared / "three").exists()


@pytest.mark.parametrize("first", ["two", "three"])
def test_adding_a_file_beneath_it_to_the_index_does_not_show_it(bawn, shared, first):
    bawn.write(shared / "three/.env", DOTENV)
    bawn.sh("git -C ../three update-index --add .env", cwd=shared / first).check()
    shown = bawn.run("cat", "../three/.env", cwd=shared / "two").check().stdout
    assert "PORT=3000" in shown and SECRET not in shown
