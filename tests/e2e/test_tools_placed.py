"""What is placed for programs and settings, and what stays absent beside them."""

import os

import pytest

from registries import TOKEN, search_path


def program(bawn, path, script="echo ran"):
    return bawn.write(path, f"#!/bin/sh\n{script}\n", 0o755)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def readable(bawn, files, *flags, **options):
    """Those of the files that can be read inside."""
    result = bawn.run(*flags, "--", "sh", "-c", 'for f; do cat "$f" >/dev/null 2>&1 && echo "$f";'
                      "done; echo end", "sh", *files, **options).check()
    *lines, last = result.stdout.splitlines()
    assert last == "end"
    return [file for file in files if str(file) in lines]


@pytest.mark.parametrize("place", ["home", "outside"])
def test_a_path_entry_brings_its_installation_and_nothing_beside_it(bawn, place):
    prefix = getattr(bawn, place) / "apps/tool"
    program(bawn, prefix / "bin/tool", 'cat "${0%/*}/../lib/a" "${0%/*}/../share/b"')
    shown = [bawn.write(prefix / name, name) for name in ("lib/a", "share/b")]
    absent = [bawn.write(prefix / name, TOKEN) for name in (".env", "notes", "../other/lib/a")]
    env = {"PATH": search_path(prefix / "bin")}
    assert bawn.sh("tool", env=env).check().stdout == "lib/ashare/b"
    assert readable(bawn, shown + absent, env=env) == shown
    assert bawn.sh(f"echo x >{shown[0]}; echo tried", env=env).stdout == "tried\n"
    assert shown[0].read_text() == "lib/a"


@pytest.mark.parametrize("entry", ["", "bin", "Downloads", ".local/bin", ".local/share", "shop"])
def test_a_path_entry_never_opens_a_home_a_data_directory_or_a_project(bawn, home, entry):
    program(bawn, home / entry / "tool")
    absent = [bawn.write(home / name, TOKEN) for name in (
        "notes", "lib/book", "share/photo", "Downloads/statement", ".local/share/app/state",
        "shop/.env", "shop/orders")]
    env = {"PATH": search_path(home / entry)}
    assert bawn.sh("tool", env=env).check().stdout == "ran\n"
    assert readable(bawn, absent, env=env) == []


def test_links_on_path_lead_to_programs_only(bawn, home):
    program(bawn, home / "apps/v2/bin/tool", 'cat ~/apps/current/lib/a')
    bawn.write(home / "apps/v2/lib/a", "library\n")
    link(home / "apps/current", "v2")
    link(home / "bin/tool", "../apps/current/bin/tool")
    link(home / "bin/deploy", program(bawn, home / "shop/deploy.sh"))
    absent = [bawn.write(home / name, TOKEN) for name in ("shop/orders", "Documents/letter")]
    link(home / "bin/letter", absent[1])
    link(home / "bin/all", home)
    link(home / "bin/loop", "loop")
    env = {"PATH": search_path(home / "bin")}
    assert bawn.sh("tool; deploy", env=env).check().stdout == "library\nran\n"
    assert readable(bawn, [*absent, home / "bin/letter"], env=env) == []


def test_the_command_comes_with_its_interpreter(bawn, home):
    interpreter = home / "envs/one/bin/shell"
    bawn.write(interpreter, open("/bin/sh", "rb").read(), 0o755)
    script = bawn.write(home / "scripts/job", f"#!{interpreter}\nls ~/scripts\n", 0o755)
    bawn.write(home / "scripts/notes", TOKEN)
    assert bawn.run("--", script).check().stdout == "job\n"


def test_a_link_that_a_command_made_brings_nothing_in(bawn, home, workspace):
    private = program(bawn, home / "private/bin/tool", f"echo {TOKEN}")
    bawn.sh(f"ln -s {private.parent} linked; mkdir bin; ln -s {private} bin/tool;"
            f"ln -s {private} roots.pem").check()
    env = {"PATH": search_path(workspace / "linked", workspace / "bin"),
           "NODE_EXTRA_CA_CERTS": workspace / "roots.pem"}
    assert readable(bawn, [private], env=env) == []
    assert readable(bawn, [private], env={"PATH": search_path(private.parent)}) == [private]


def test_what_a_variable_names_is_shown_unless_it_is_the_home(bawn, home, outside):
    shown = [bawn.write(path, "x") for path in (outside / "jdk/conf/a", home / "certs/own.pem")]
    absent = [bawn.write(path, TOKEN) for path in (outside / "notes", home / "certs/own.key")]
    env = {"JAVA_HOME": outside / "jdk", "NODE_EXTRA_CA_CERTS": shown[1], "GOROOT": home,
           "LD_LIBRARY_PATH": f"{home}:/"}
    assert readable(bawn, shown + absent, env=env) == shown


def test_a_copy_follows_its_source_and_keeps_the_commands_changes_until_then(bawn, home):
    source = bawn.write(home / ".npmrc", f"fund=false\n_authToken={TOKEN}\n")
    assert bawn.sh("cat ~/.npmrc").stdout == "fund=false\n"
    bawn.write(home / ".condarc", "channels: [one]\n")
    bawn.sh("echo 'offline: true' >>~/.condarc").check()
    assert "offline" in bawn.sh("cat ~/.condarc; rm ~/.condarc").check().stdout
    assert "one" in bawn.sh("cat ~/.condarc").check().stdout
    bawn.write(source, "fund=true\n")
    assert bawn.sh("cat ~/.npmrc").stdout == "fund=true\n"
    source.unlink()
    assert bawn.sh("test -e ~/.npmrc || echo absent").stdout == "absent\n"


def test_a_copy_is_not_written_through_a_link_that_a_command_left(bawn, home, outside):
    bawn.sh(f"mkdir -p ~/.config && ln -s {outside} ~/.config/pip && ln -s {outside}/x ~/.condarc"
            " && mkdir -p ~/.gemrc/deep").check()
    files = [bawn.write(home / name, "a: b\n")
             for name in (".config/pip/pip.conf", ".condarc", ".gemrc")]
    assert readable(bawn, files) == files
    assert os.listdir(outside) == []


def test_settings_that_cannot_be_parsed_are_withheld_and_say_so(bawn, home):
    bawn.write(home / ".cargo/config.toml", f'[registry\ntoken = "{TOKEN}"\n')
    text = bawn.sh("cat ~/.cargo/config.toml").check().stdout
    assert "bawn withheld this file" in text and TOKEN not in text


def test_a_setting_that_names_a_variable_follows_the_policy(bawn, home):
    bawn.write(home / ".npmrc", "//registry.test/:_authToken=${NPM_TOKEN}\n")
    look = {"script": "cat ~/.npmrc", "env": {"NPM_TOKEN": TOKEN}}
    assert bawn.sh(**look).stdout == ""
    given = bawn.sh(look["script"], "--secret", "NPM_TOKEN=registry.test", env=look["env"])
    assert given.stdout == "//registry.test/:_authToken=${NPM_TOKEN}\n"
    assert bawn.sh(**look).stdout == ""


def test_settings_that_were_moved_out_of_the_home_are_copied_too(bawn, outside):
    bawn.write(outside / "config/pnpm/rc", f"fund=false\n_authToken={TOKEN}\n")
    bawn.write(outside / "npmrc", f"audit=false\n_authToken={TOKEN}\n")
    bawn.write(outside / "config/other/state", TOKEN)
    env = {"XDG_CONFIG_HOME": outside / "config", "NPM_CONFIG_USERCONFIG": outside / "npmrc"}
    result = bawn.sh(f"cd {outside}; cat npmrc config/*/*; mkdir config/new", env=env).check()
    assert result.stdout == "audit=false\nfund=false\n"
    assert not (outside / "config/new").exists()


def test_a_deny_wins_over_what_is_placed(bawn, home):
    files = [bawn.write(home / name, "a=b\n") for name in (
        ".npmrc", ".rustup/settings.toml", ".cargo/registry/crate", ".config/go/env")]
    assert readable(bawn, files) == files
    denies = [word for name in (".npmrc", ".rustup", ".cargo") for word in
              ("--deny-read", home / name)]
    assert readable(bawn, files, *denies) == files[3:]


def test_credential_stores_stay_hidden_when_the_home_is_opened(bawn, home):
    stores = [bawn.write(home / name, TOKEN) for name in (
        ".okta/okta.yaml", ".pi/agent/auth.json", ".config/pnpm/auth.ini", ".aws/credentials",
        ".ssh/id_rsa", ".config/gh/hosts.yml", ".cargo/credentials.toml")]
    bawn.write(stores[2], f"_authToken={TOKEN}\n")
    bawn.write(stores[5], f"github.com:\n  oauth_token: {TOKEN}\n")
    bawn.write(home / ".m2/settings.xml", f"<settings><password>{TOKEN}</password></settings>")
    bawn.write(home / "notes", "open\n")
    result = bawn.sh(f"grep -rs {TOKEN} ~/.[a-z]*; cat ~/notes ~/.m2/settings.xml",
                     "--allow-read", home).check()
    assert result.stdout.startswith("open\n") and "settings" in result.stdout
    assert TOKEN not in result.stdout
