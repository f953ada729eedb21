"""Secret files in the workspace are withheld, at any depth and at any time."""

import fcntl
import re
import time

import pytest

from lab.running import Running
from lab.scale import SCALE
from lab.waiting import wait_for
from withheld import DOTENV, KEY, SECRET, save

F_GETDELEG = 1039


@pytest.mark.parametrize("name", [".env", "apps/web/.env.local", "a/b/c/.dev.vars", ".env~",
                                  "deploy/prod.env", ".env.bak"])
@pytest.mark.parametrize("ignored", [False, True])
def test_a_dotenv_file_reads_as_a_copy(bawn, workspace, name, ignored):
    bawn.write(".gitignore", "*\n" if ignored else "")
    bawn.write(name, DOTENV)
    result = bawn.run("cat", name).check()
    first, *rest = result.stdout.splitlines()
    assert "API_TOKEN" in first and f"--allow-read {workspace}/{name}" in first.replace("'", "")
    assert rest == ["PORT=3000", "VITE_PUBLIC_KEY=pk_live_shown"]
    assert f"read {workspace}/{name}" in result.stderr and "without API_TOKEN" in result.stderr
    assert bawn.run("true").check().stderr == ""
    assert bawn.run("--allow-read", name, "cat", name).check().stdout == DOTENV


@pytest.mark.parametrize("text", [
    DOTENV.replace("\n", "\r\n"), "\ufeff" + DOTENV, DOTENV.rstrip(),
    f'export PORT=3000\n# OLD={SECRET}\nexport API_TOKEN="{SECRET}" # mine\n',
    f'PORT=3000\nPEM="{KEY}"\n', f"PORT=3000\nDB=postgres://u:{SECRET}@h/d\n",
    f"PORT=3000\n{SECRET}\n"])
def test_a_dotenv_file_as_people_save_it(bawn, text):
    bawn.write(".env", text)
    shown = bawn.run("cat", ".env").check().stdout
    assert "PORT=3000" in shown and SECRET not in shown


@pytest.mark.parametrize("name, content", [
    ("key.pem", KEY), ("certs/server.key", KEY), ("infra/terraform.tfstate", SECRET),
    ("gcp/service-account.json", f'{{"private_key": "{SECRET}"}}'), ("id_ed25519", KEY)])
def test_other_secret_files_are_unreadable(bawn, name, content):
    bawn.write(name, content)
    result = bawn.run("cat", name).check(1)
    assert "Permission denied" in result.stderr and f"secrets in {name}" in result.stderr
    assert bawn.run("--allow-read", name, "cat", name).check().stdout == content


def test_examples_certificates_and_tracked_files_stay_readable(bawn):
    files = {".env.example": DOTENV, "cert.pem": "-----BEGIN CERTIFICATE-----\n",
             "node_modules/a/test.key": KEY, "test/.env.test": DOTENV}
    for name, content in files.items():
        bawn.write(name, content)
    bawn.host_sh("git add test; git update-index --index-version 4")
    assert bawn.run("cat", *files).check().stdout == "".join(files.values())


def test_the_command_cannot_bring_a_file_into_view_for_the_next_run(bawn, workspace):
    bawn.write("app/.env", DOTENV)
    result = bawn.sh("""git update-index --add --cacheinfo \\
            100644,$(git hash-object -w /dev/null),app/.env
        mkdir node_modules; mv app node_modules; mv app/.env x; ln app/.env y; echo >> app/.env
        echo ran""")
    assert result.stdout == "ran\n" and (workspace / "app/.env").read_text() == DOTENV
    assert SECRET not in bawn.sh("cat app/.env x y node_modules/app/.env").stdout


def test_git_add_leaves_out_a_file_that_is_not_ignored_yet(bawn):
    bawn.write("apps/web/.env", DOTENV)
    bawn.write("key.pem", KEY)
    bawn.write("code")
    assert bawn.sh("git add -A && git ls-files").check().stdout == "code\n"


@pytest.mark.parametrize("flags", [(), ("--stage",)], ids=["plain", "staged"])
@pytest.mark.parametrize("name", [".env", "new/dir/.env.local", "old/key.pem"])
def test_a_file_that_the_user_makes_during_the_run(bawn, workspace, name, flags):
    bawn.write("old/code")
    shell = Running(bawn, *flags)
    bawn.write(name, KEY if name.endswith("pem") else DOTENV)
    wait_for(lambda: re.search("API_TOKEN; |denied", shell(f"cat {name}")), "the cover")
    assert SECRET not in shell(f"cat {name}")
    if "/" in name and not flags:
        assert "denied" in shell(f"mkdir node_modules; mv {name.split('/')[0]} node_modules")
    shell.end()


@pytest.mark.parametrize("by_rename", [False, True])
def test_a_save_updates_the_copy(bawn, workspace, by_rename):
    path = bawn.write(".env", DOTENV)
    shell = Running(bawn)
    for port in "4001", "4002":
        (save if by_rename else type(path).write_text)(path, DOTENV.replace("3000", port))
        # The real file has the new value too, and shows for a moment without delegations.
        wait_for(lambda: re.search(f"(?s)API_TOKEN; .*PORT={port}", shell("cat .env")),
                 "the new value in the copy")
        assert SECRET not in shell("cat .env")


@pytest.mark.parametrize("pause", [0, 0.001, 0.01])
@pytest.mark.parametrize("round_", range(SCALE))
def test_a_reading_loop_gets_none_of_100_saves(bawn, workspace, pause, round_):
    path = bawn.write(".env", DOTENV)
    try:
        with path.open() as file:
            fcntl.fcntl(file, F_GETDELEG, bytes(8))
    except OSError:
        pytest.skip("this kernel has no file delegations, which came with Linux 6.19")
    reader = bawn.popen("run", "python3", "-c", f"""if True:
        import os, time
        print(flush=True)
        reads, leaks, end = 0, set(), time.time() + 50
        while not os.path.exists("stop") and time.time() < end:
            text = open(".env").read()
            reads += 1
            if "{SECRET}" in text:
                leaks.add(text)
        print(reads > 100, len(leaks))""")
    reader.stdout.readline()
    for number in range(100):
        save(path, f"{DOTENV}N={number}\n")
        time.sleep(pause)
    bawn.write("stop")
    assert reader.communicate()[0] == "True 0\n"


def test_a_save_does_not_show_to_a_shell_as_a_stop(bawn, workspace):
    path = bawn.write(".env", DOTENV)
    process = bawn.popen("run", "python3", "-c", """if True:
        import os, subprocess
        child = subprocess.Popen(["cat"])
        print(flush=True)
        print(os.waitpid(child.pid, os.WUNTRACED | os.WCONTINUED)[1])""")
    process.stdout.readline()
    for _ in range(5):
        save(path, DOTENV)
    assert process.communicate()[0] == "0\n"


@pytest.mark.parametrize("script", [
    "cat > .env", "cat > x; mv x .env", "mkdir t; cat > t/.env; mv t app; cp app/.env .env",
    ": > .env; { sleep 0.4; cat; } >> .env"])
def test_a_file_that_the_command_made_is_its_own(bawn, workspace, script):
    assert bawn.sh(f"{script}; sleep 0.3; cat .env", input=DOTENV).check().stdout == DOTENV
    assert bawn.sh("echo A=1 >> .env; cat .env").check().stdout == DOTENV + "A=1\n"
    assert bawn.run("cat", ".env").check().stdout == DOTENV + "A=1\n"
    (workspace / ".env").write_text(DOTENV + "B=2\n")
    shown = bawn.run("cat", ".env").check().stdout
    assert "B=2" in shown and SECRET not in shown


def test_the_user_fills_in_the_file_that_the_command_made(bawn, workspace):
    shell = Running(bawn)
    assert shell("echo API_TOKEN= > .env; sleep 0.5; cat .env") == "API_TOKEN=\n"
    (workspace / ".env").write_text(DOTENV)
    wait_for(lambda: "withheld API_TOKEN" in shell("cat .env"), "the cover")


def test_a_staged_file_is_the_commands_own_once_applied(bawn):
    bawn.sh("cat > .env", "--stage", input=DOTENV).check()
    bawn("stage", "apply").check()
    assert bawn.run("cat", ".env").check().stdout == DOTENV


def test_a_link_does_not_copy_in_a_file_from_outside(bawn, home):
    bawn.write(home / "other/.env", "PRIVATE_NOTE=mine\n")
    assert "mine" not in bawn.sh("ln -s ~/other/.env .env; sleep 0.3; cat .env").stdout
    assert "mine" not in bawn.sh("cat .env ~/other/.env").stdout


def test_one_line_follows_a_failure(bawn):
    secrets = {"DB": "postgres://h/d?password=x", "CONN": "Server=h;Password=x", "SSHPASS": "x",
               "REPO": f"https://{SECRET}@h/"}
    result = bawn.sh("env; exit 3", env={**secrets, "PLAIN": "kept"}).check(3)
    [line] = result.stderr.splitlines()
    assert "DB, CONN, SSHPASS, REPO (--pass-env)" in line and "closed your home (--learn" in line
    assert "PLAIN=kept" in result.stdout and not any(f"{n}=" in result.stdout for n in secrets)
    assert bawn.run("true", env=secrets).check().stderr == ""
    assert bawn.run("--quiet", "false", env=secrets).check(1).stderr == ""


def test_learn_lists_what_the_closed_home_lacks(bawn, home, workspace):
    notes = bawn.write(home / "notes/a.txt", "mine")
    bawn.run("--learn", "rules.json", "cat", notes, home / "missing").check(1)
    assert "missing" not in (workspace / "rules.json").read_text()
    assert bawn.run("--settings", "rules.json", "cat", notes).check().stdout == "mine"


def test_check_finds_what_is_readable(bawn, home):
    bawn.write("app/.env", DOTENV)
    assert "No findings" in bawn("check").check().stdout
    assert "whole home" in bawn("check", "--allow-read", home).check(1).stdout
    bawn.write("tracked.pem", KEY)
    bawn.host_sh("git add tracked.pem")
    assert "tracked.pem" in bawn("check").check(1).stdout


@pytest.mark.parametrize("how", ["rm -r app", "mv app old", "rm -r app/deep"])
def test_files_stay_hidden_when_the_user_replaces_their_folder(bawn, how):
    def write():
        bawn.write("app/deep/.env", DOTENV)
        bawn.write("app/deep/key.pem", KEY)
        bawn.write("app/deep/private", SECRET)
    write()
    shell = Running(bawn, "--deny-read", "app/deep/private")
    for turn in range(2):
        bawn.host_sh(f"rm -rf old; {how}; sleep 0.2")
        write()
        bawn.write("app/deep/plain", f"turn {turn}")
        wait_for(lambda: SECRET not in shell("cat app/deep/.env app/deep/*"), "the covers")
        assert "PORT=3000" in shell("cat app/deep/.env")
        assert str(turn) in shell("cat app/deep/plain")


@pytest.mark.parametrize("name, content", [
    (".envs/.production/.django", "A=%s"), (".secrets/token", "%s"), ("app.env.dev", "A=%s"),
    ("mise.local.toml", '[env]\nA = "%s"'), ("token.json", '{"token": "%s"}'),
    (".envrc", "export STRIPE=Zq8Lm2Xw9Kd4Tn7VMADEUP_0\nexport A=%s"),
    ("env.local", "A=%s"), (".env.dist.local", "A=%s"), ("gradle.properties", "gpr.key=%s"),
    ("secrets.json", '{"a": "%s"}'), ("credentials.json", '{"a": "%s"}'), (".vault-token", "%s"),
    ("auth.json", '{"github-oauth": {"h": "%s"}}'), ("local.settings.json", '{"A": "%s"}'),
    ("a.tfvars.json", '{"a": "%s"}'), (".cargo/credentials.toml", 'token = "%s"'),
    (".bundle/config", 'BUNDLE_H__TEST: "%s"'), ("bunfig.toml", 'token = "%s"'),
    (".env", "DB_PASSWORD='$MADEUP_0'\nA=%s"),
    ("mirror.git/config", '[remote "a"]\nurl = https://u:%s@h/r'),
    (".git/config.bak", '[remote "a"]\nurl = https://u:%s@h/r'),
    (".git/included", "[http]\nextraheader = Authorization: Bearer %s")])
def test_more_places_where_people_keep_tokens(bawn, name, content):
    bawn.host("git", "config", "include.path", "included").check()
    bawn.write(name, content % SECRET + "\n")
    script = f"git config -l | grep -c include.path; git config -l; cat {name}"
    shown = bawn.sh(script).stdout
    assert shown.startswith("1\n") and SECRET not in shown and "MADEUP_0" not in shown
    assert SECRET in bawn.sh(script, "--allow-read", name).stdout


def test_a_new_file_in_a_large_tree_is_found(bawn):
    bawn.host_sh("seq 600 | xargs mkdir; mkdir 9/target; touch 9/target/CACHEDIR.TAG; sleep 0.1")
    for name in ("1", "300", "600", "9/target"):
        if "target" in name:
            bawn.host_sh("rm 9/target/CACHEDIR.TAG")
        bawn.write(f"{name}/.env", DOTENV)
        shown = bawn.sh(f"cat {name}/.env").check().stdout
        assert "PORT=3000" in shown and SECRET not in shown


def test_check_finds_a_token_under_any_name(bawn):
    bawn.write("notes.txt", "ghp_ is how a token starts\n")
    bawn("check").check()
    bawn.write("notes.txt", f"mine is {SECRET}\n")
    assert "notes.txt" in bawn("check").check(1).stdout


def test_a_failure_names_the_settings_that_lost_a_secret(bawn, home):
    bawn.write(home / ".npmrc", "fund=false\n")
    bawn.write(home / ".gradle/gradle.properties",
               "org.gradle.jvmargs=-Xmx2g -Dhttp.proxyPassword=made-up\n")
    result = bawn.sh("cat ~/.gradle/gradle.properties; false").check(1)
    assert result.stdout.split() == ["org.gradle.jvmargs=-Xmx2g"]
    assert "secrets in ~/.gradle/gradle.properties (--allow-read)" in result.stderr


def test_tokens_in_conda_and_nuget_settings(bawn, home):
    bawn.write(home / ".condarc", "channels:\n  - https://conda.anaconda.org/t/made-up/x\n")
    bawn.write(home / ".nuget/NuGet/NuGet.Config", '<configuration><apikeys><add key="https://h" '
               'value="made-up"/></apikeys><config><add key="kept" value="1"/></config>'
               '</configuration>')
    shown = bawn.sh("cat ~/.condarc ~/.nuget/NuGet/NuGet.Config").check().stdout
    assert "channels" in shown and "kept" in shown and "made-up" not in shown


@pytest.mark.parametrize("name, kept, secret", [
    (".yarnrc", 'registry "https://r.test/"', '"//r.test/:_authToken" "cmVmdGtuOjAx"'),
    ("bunfig.toml", 'url = "https://r.test/"', 'token = "cmVmdGtuOjAx"')])
def test_a_projects_settings_lose_only_their_token(bawn, name, kept, secret):
    bawn.write(name, f"{kept}\n{secret}\n")
    shown = bawn.run("cat", name).check().stdout
    assert kept in shown and "cmVmdGtu" not in shown


@pytest.mark.parametrize("target, link", [
    ("secrets.toml", "a/.env"), (".env.local", "a.git/config"), ("conf/real", "a.git/config")])
def test_a_links_name_does_not_choose_how_a_file_is_withheld(bawn, workspace, target, link):
    text = f"DB_PASSWORD=hunter2\nURL=https://u:{SECRET}@h/\n"
    bawn.write(target, "WORDS=hunter2\n" if target == "secrets.toml" else text)
    bawn.write("conf/real", text)
    (workspace / ".env").symlink_to("conf/real")
    (workspace / link).parent.mkdir()
    shell = Running(bawn)
    (workspace / link).symlink_to(f"../{target}")
    time.sleep(0.2)
    bawn.write("later.env", DOTENV)
    wait_for(lambda: "withheld" in shell("cat later.env"))
    assert "hunter2" not in shell(f"cat {target}")
    shell.end()
    shown = bawn.sh(f"cat {target} later.env").stdout
    assert "PORT=3000" in shown and "hunter2" not in shown


def test_nothing_stays_of_a_file_that_the_user_moves_away(bawn):
    bawn.write("web/.env", DOTENV)
    shell = Running(bawn)
    bawn.host_sh("mv web app")
    assert shell("mkdir web && { cat web/.env 2>/dev/null; rmdir web; } && echo gone") == "gone\n"
