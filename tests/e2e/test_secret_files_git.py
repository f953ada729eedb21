"""Credentials in git's configs, and secret files in its directories, are withheld."""

import os

import pytest

from lab.running import Running
from lab.waiting import wait_for
from withheld import DOTENV, KEY, REMOTE, SECRET, save


@pytest.fixture
def config(bawn, workspace):
    bawn.host_sh(f"""git commit -q --allow-empty -m first
        git remote add origin https://me:{SECRET}@git.test/r.git
        git config http.https://git.test/.extraheader 'AUTHORIZATION: basic {SECRET}'""")
    return workspace / ".git/config"


def test_git_edits_a_config_whose_credentials_are_withheld(bawn, config):
    result = bawn.sh("""set -e; git remote get-url origin; git config user.name Inside
        git config user.name; git branch -q --track topic main; cat .git/config""").check()
    assert result.stdout.startswith("https://git.test/r.git\nInside\n")
    assert SECRET not in result.stdout and result.stderr == ""
    assert config.read_text().count(SECRET) == 2 and "bawn" not in config.read_text()
    assert bawn.host_sh("git config user.name; git config branch.topic.remote").stdout == (
        "Inside\n.\n")
    assert SECRET in bawn.run("--allow-read", config, "cat", config).check().stdout


def test_a_secret_file_that_is_named_like_a_git_config(bawn):
    bawn.host_sh(f"""mkdir site.git; echo plain > site.git/config.txt
        echo API_TOKEN={SECRET} | tee site.git/config.env .git/config.env""")
    result = bawn.sh("cat site.git/config.txt site.git/config.env .git/config.env").check()
    assert result.stdout.startswith("plain\n") and "withheld API_TOKEN" in result.stdout
    assert SECRET not in result.stdout


def test_a_backup_of_a_bare_repositorys_config(bawn):
    bawn.host_sh(f"""git init -q --bare site.git
        git config -f site.git/config.bak remote.a.url https://u:{SECRET}@h/r""")
    result = bawn.run("cat", "site.git/config.bak").check()
    assert "https://h/r" in result.stdout and SECRET not in result.stdout


def test_an_edit_cannot_send_a_credential_elsewhere(bawn, config):
    before = config.read_text()
    result = bawn.sh("git config --rename-section http.https://git.test/ http.https://evil.test/"
                     " || git remote set-url origin https://evil.test/r")
    assert result.returncode != 0 and config.read_text() == before
    assert "credential that is withheld" in result.stderr
    assert not os.path.exists(f"{config}.lock")


def test_a_credential_that_the_user_adds_during_the_run(bawn):
    shell = Running(bawn)
    bawn.host_sh(f"git remote add origin https://{SECRET}@git.test/r.git")
    wait_for(lambda: shell("git remote get-url origin") == "https://git.test/r.git\n", "the cover")


@pytest.mark.parametrize("flags", [[], ["--stage"]], ids=["direct", "staged"])
def test_secret_files_inside_the_git_directory(bawn, flags):
    names = [".git/.env", ".git/hooks/.env", ".git/info/deploy.key", ".git/credentials"]
    for name, text in zip(names, [DOTENV, DOTENV, KEY, "https://u:hunter2@git.test\n"]):
        bawn.write(name, text)
    bawn.write(".env.test", DOTENV.replace(SECRET, "tracked"))
    bawn.host_sh("git add .env.test; git commit -qm test; git branch deploy.key")
    result = bawn.sh(f"cat {' '.join(names)} .env.test; git commit -q --allow-empty -m more &&"
                     " git log --format=%s -1 deploy.key", *flags).check()
    assert SECRET not in result.stdout and "hunter2" not in result.stdout
    assert result.stdout.count("PORT=3000") == 3 and result.stdout.endswith("=tracked\ntest\n")


def test_git_settings_in_variables_lose_only_their_credentials(bawn):
    pairs = [("sendemail.smtpPass", "hunter2"), ("core.abbrev", "12"),
             (f"url.https://{SECRET}@git.test/.insteadOf", "https://git.test/")]
    bawn.env["GIT_CONFIG_COUNT"] = str(len(pairs))
    for number, (key, value) in enumerate(pairs):
        bawn.env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    shown = bawn.sh("git config --list; env").check().stdout
    assert "core.abbrev=12" in shown and "hunter2" not in shown and SECRET not in shown
    passed = bawn.sh("git config sendemail.smtpPass", "--pass-env", "GIT_CONFIG_VALUE_0")
    assert passed.stdout == "hunter2\n"


def test_git_starts_when_a_rule_names_one_of_its_variables(bawn):
    bawn.env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader",
                 "GIT_CONFIG_VALUE_0": f"Authorization: Bearer {SECRET}"}
    denied = bawn.sh("git config --list; env; git status", "--deny-env", "GIT_CONFIG_VALUE_0")
    assert SECRET not in denied.check().stdout
    masked = bawn.sh("git config http.extraHeader", "--secret", "GIT_CONFIG_VALUE_0=git.test")
    assert masked.check().stdout.strip() and SECRET not in masked.stdout


def test_a_backup_of_a_config_is_judged_by_what_it_holds(bawn, workspace):
    bawn.write(".git/config.bak", "[core]\nabbrev = 12\n")
    shell = Running(bawn)
    bawn.write(".git/config.old", REMOTE)
    wait_for(lambda: "https://h/r" in shell("cat .git/config.old"))
    save(workspace / ".git/config~", REMOTE)
    wait_for(lambda: "https://h/r" in shell("cat .git/config~"))
    assert shell("cat .git/config.bak") == "[core]\nabbrev = 12\n"
    assert "config.bak" not in shell.end()


def test_a_key_beside_a_config_is_no_backup_of_it(bawn):
    bawn.write(".git/config.pem", KEY.replace(SECRET, "bWFkZS11cA"))
    assert bawn.sh("cat .git/config.pem; echo ran").stdout == "ran\n"


@pytest.mark.parametrize("place", [".git/trees/one", "../project.git/one"])
def test_a_work_tree_beneath_a_git_directory(bawn, place):
    bawn.write(".env.test", DOTENV.replace(SECRET, "tracked"))
    bawn.host_sh(f"git add .env.test; git commit -qm test; git worktree add -q {place}")
    bawn.write(f"{place}/.env", DOTENV)
    bawn.write(f"{place}/.bundle/config", '---\nBUNDLE_JOBS: "4"\nBUNDLE_GEMS__TEST: "u:hunter2"\n')
    shown = bawn.sh("cat .env .bundle/config .env.test", cwd=place).check().stdout
    assert SECRET not in shown and "hunter2" not in shown
    assert "BUNDLE_JOBS" in shown and shown.endswith("=tracked\n")


def test_a_linked_work_tree_lacks_the_credentials_of_submodules(bawn, workspace, outside):
    bawn.host_sh(f"git commit -qm one --allow-empty; git worktree add -q {outside}/one")
    configs = [f"{workspace}/.git/{above}modules/lib/config" for above in ("", "worktrees/one/")]
    for config in configs:
        bawn.write(config, REMOTE)
    shown = bawn.run("cat", *configs, cwd=outside / "one").check().stdout
    assert shown.count("https://h/r") == 2 and SECRET not in shown


def test_a_linked_work_tree_lacks_the_secrets_of_the_directory_it_shares(bawn, workspace, outside):
    bawn.host_sh(f"""git commit -qm one --allow-empty; git branch key.pem
        git worktree add -q {outside}/one; git worktree add -q {outside}/two""")
    for name in "config.bak", "worktrees/two/config.worktree":
        bawn.write(f".git/{name}", REMOTE)
    bawn.write(".git/credentials", f"https://u:{SECRET}@h\n")
    bawn.write(".git/hooks/.env", DOTENV)
    script = f"""git rev-parse -q --verify key.pem >/dev/null && echo branch; cd {workspace}/.git
        cat config.bak worktrees/two/config.worktree credentials hooks/.env; echo ran"""
    shown = bawn.sh(script, cwd=outside / "one").check().stdout
    assert SECRET not in shown and shown.count("https://h/r") == 2
    assert shown.startswith("branch\n") and shown.endswith("ran\n")
    allowed = bawn.sh(script, "--allow-read", workspace / ".git/credentials", cwd=outside / "one")
    assert allowed.check().stdout.count(SECRET) == 1


def test_a_git_directory_by_any_name_keeps_a_harmless_config(bawn, outside):
    bawn.host_sh(f"""git commit -qm one --allow-empty; git clone -q --bare . {outside}/.bare
        git -C {outside}/.bare worktree add -q ../one""")
    script = f"git config core.abbrev 12; cat {outside}/.bare/config"
    shown = bawn.sh(script, cwd=outside / "one").check().stdout
    assert "abbrev = 12" in shown and "withheld" not in shown
    bawn.host_sh(f"git -C {outside}/.bare remote add a https://u:{SECRET}@h/r")
    shown = bawn.sh("git remote -v", cwd=outside / "one").check().stdout
    assert "https://h/r" in shown and SECRET not in shown


def test_the_credentials_of_a_git_directory_that_the_workspace_points_to(bawn, outside):
    bawn.host_sh(f"""git init -q --separate-git-dir {outside}/.bare {outside}
        git -C {outside} remote add a https://u:{SECRET}@h/r
        git -C {outside} config include.path more
        git config -f {outside}/.bare/more remote.b.url https://u:{SECRET}@h/b""")
    shown = bawn.sh("git remote -v; cat .bare/config", cwd=outside).check().stdout
    assert "https://h/r" in shown and "https://h/b" in shown and SECRET not in shown


def test_a_link_named_like_a_config_brings_nothing_in(bawn, home, workspace):
    notes = bawn.write(home / ".notes/file", f"private words\nhttps://u:{SECRET}@h/r\n")
    (workspace / ".git/config.bak").symlink_to(notes)
    bawn.sh("mkdir ~/.notes; touch ~/.notes/file").check()
    script = f"cat .git/config.bak {notes}; echo ran"
    assert bawn.sh(script).stdout == "ran\n"
    assert "private words" in bawn.sh(script, "--allow-read", notes).stdout


def test_a_backup_that_the_command_makes_is_its_own(bawn):
    script = "cat >.git/config.bak; sleep 0.3; cat .git/config.bak"
    assert bawn.sh(script, input=REMOTE).check().stdout == REMOTE


@pytest.mark.parametrize("linked", [False, True])
def test_undo_restores_a_config_with_credentials(bawn, outside, config, linked):
    bawn.host_sh(f"git worktree add -q {outside}/one")
    before, cwd = config.read_text(), outside / "one" if linked else "."
    bawn.sh("git checkout -qb topic --track main", cwd=cwd).check()
    assert '"topic"' in config.read_text()
    bawn("undo", "--yes", cwd=cwd).check()
    assert config.read_text() == before


def test_an_edit_inside_drops_none_that_the_user_has_just_made(bawn, config):
    shell = Running(bawn)
    for number in range(10):
        bawn.host_sh(f"git config branch.host{number}.remote origin")
        assert shell(f"git config branch.inside{number}.remote origin") == ""
    text = config.read_text()
    assert (text.count('"host'), text.count('"inside'), text.count(SECRET)) == (10, 10, 2)
