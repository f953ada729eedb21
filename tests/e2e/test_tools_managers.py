"""Version managers find their installations and what the user has trusted."""

import registries
from lab import tools
from registries import TOKEN, sandboxed


def program(bawn, path, text):
    return bawn.write(path, f"#!/bin/sh\necho {text}\n", 0o755)


def test_every_version_in_the_directory_of_nvm_is_there(bawn, home):
    nvm = home / ".nvm"
    bawn.write(nvm / "nvm.sh",
               'nvm() { PATH="$NVM_DIR/versions/node/$(cat "$NVM_DIR/alias/$2")/bin:$PATH"; }\n')
    bawn.write(nvm / "alias/old", "v18")
    for version in ("v18", "v22"):
        program(bawn, nvm / "versions/node" / version / "bin/node", version)
    bawn.write(nvm / "versions/node/v22/etc/npmrc", f"fund=false\n_authToken={TOKEN}\n")
    bawn.write(home / ".bashrc", f"export NPM_TOKEN={TOKEN}\n")
    env = {"NVM_DIR": nvm, "PATH": registries.search_path(nvm / "versions/node/v22/bin")}
    with sandboxed(bawn, env):
        result = bawn.sh("node; . ~/.nvm/nvm.sh; nvm use old; node;"
                         "cat ~/.nvm/versions/node/v22/etc/npmrc", env=env).check()
    assert (result.stdout, result.stderr) == ("v22\nv18\nfund=false\n", "")


def test_mise_runs_the_projects_version_through_its_shims(bawn, home):
    data = home / ".local/share/mise"
    bawn.env.update(PATH=registries.search_path(data / "shims", tools.conda("mise").parent),
                    MISE_OFFLINE="1")
    program(bawn, data / "installs/node/20.0.0/bin/node", "v20 $FROM_USER $FROM_PROJECT")
    bawn.write(home / ".config/mise/config.toml",
               f'[env]\nFROM_USER = "user"\nGITHUB_TOKEN = "{TOKEN}"\n')
    bawn.write("mise.toml", '[tools]\nnode = "20.0.0"\n[env]\nFROM_PROJECT = "project"\n')
    bawn.host_sh("mise trust; mise reshim")
    with sandboxed(bawn):
        result = bawn.sh("node && mise exec -- node").check()
    assert (result.stdout, result.stderr) == ("v20 user project\n" * 2, "")


def test_direnv_loads_what_the_user_allowed_and_cannot_allow_more(bawn, home):
    tools.system("direnv")
    bawn.write(home / ".config/direnv/direnvrc",
               f"use_lab() {{\n  export GREETING=hello\n  export LAB_TOKEN={TOKEN}\n}}\n")
    bawn.write(".envrc", "use lab\n")
    bawn.write("other/.envrc", "use lab\n")
    bawn.host_sh("git add .; git commit -qm first; direnv allow")
    with sandboxed(bawn):
        assert bawn.sh("direnv exec . printenv GREETING").check().stdout == "hello\n"
        bawn.sh("direnv allow other; echo tried").check()
    assert "is blocked" in bawn.host("direnv", "exec", "other", "true").stderr


def test_a_login_shell_keeps_the_toolchains_but_not_the_users_start_up_files(bawn, home):
    program(bawn, home / "it's bin/greet", "hello")
    bawn.write(home / ".profile", f"alias db='mysql -p{TOKEN}'\n")
    env = {"PATH": registries.search_path(home / "it's bin")}
    with sandboxed(bawn, env):
        assert bawn.run("--", "bash", "-lc", "greet", env=env).check().stdout == "hello\n"


def test_direnv_can_be_allowed_inside_for_a_file_with_secrets(bawn):
    tools.system("direnv")
    bawn.write(".envrc", f"export PORT=1\nexport API_TOKEN={TOKEN}\n")
    bawn.host_sh("direnv allow")
    shown = bawn.sh("direnv allow && direnv exec . printenv").check().stdout
    assert "PORT=1\n" in shown and TOKEN not in shown
