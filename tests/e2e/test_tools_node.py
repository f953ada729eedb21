"""Node's package managers and Vite, for a user with settings and a token, with no path flags."""

import pytest

import registries
from lab import tools
from registries import ALLOW, TOKEN, URL, downloads, sandboxed

USE = """node -p 'require("one") + " " + require("two")'"""
ONCE_EACH = ["one-1.0.0.tgz", "two-1.0.0.tgz"]


@pytest.fixture
def registry(bawn, net, ca, home):
    bawn.env.update(PATH=registries.search_path(tools.conda("nodejs", "node").parent,
                                                home / ".local/bin"),
                    NODE_EXTRA_CA_CERTS=str(ca.path))
    bawn.write(home / ".npmrc", f"registry={URL}/\n//registry.test/:_authToken={TOKEN}\n"
               "audit=false\nupdate-notifier=false\nignore-scripts=true\nmin-release-age=7\n")
    bawn.write("package.json", {"name": "project", "dependencies": {"one": "1.0.0"}})
    return registries.npm(net)


def install(bawn, name, program):
    """Links a program into ~/.local/bin, as a global install does."""
    (bawn.home / ".local/bin").mkdir(parents=True, exist_ok=True)
    (bawn.home / ".local/bin" / name).symlink_to(program)


def test_npm_keeps_the_users_settings_and_downloads_only_what_is_new(bawn, registry):
    bawn.host_sh("npm install")
    assert registry.requests[-1].headers["Authorization"] == f"Bearer {TOKEN}"
    with sandboxed(bawn):
        result = bawn.sh(f"""set -e; npm config get min-release-age; npm config get ignore-scripts
            rm -r node_modules; npm install two >&2; {USE}""", *ALLOW).check()
        assert result.stdout == "7\ntrue\none two\n" and "bawn:" not in result.stderr
        offline = bawn.sh(f"npm ci --offline >&2 && {USE}").check()
        assert offline.stdout == "one two\n"
    assert downloads(registry, ".tgz") == ONCE_EACH


def test_npm_ci_in_a_second_work_tree_downloads_nothing(bawn, registry, home):
    bawn.host_sh("npm install two; git add package*; git commit -qm first;"
                 "git worktree add -q ../second")
    asked = len(registry.requests)
    with sandboxed(bawn):
        result = bawn.sh(f"npm ci >&2 && {USE}", *ALLOW, cwd=home / "second").check()
    assert result.stdout == "one two\n" and len(registry.requests) == asked


@pytest.mark.parametrize("first", ["outside", "inside"])
def test_pnpm_alternates_inside_and_outside(bawn, registry, home, first):
    install(bawn, "pnpm", tools.npm_program("pnpm"))
    bawn.write(home / ".config/pnpm/rc", f"//registry.test/:_authToken={TOKEN}\n")
    if first == "outside":  # as `pnpm setup` leaves it
        own = home / ".local/share/pnpm"
        bawn.env.update(PNPM_HOME=str(own), PATH=f"{own}:{bawn.env['PATH']}")
        bawn.host_sh("pnpm install")
    with sandboxed(bawn):
        result = bawn.sh(f"pnpm add two >&2 && {USE}", *ALLOW).check()
    assert result.stdout == "one two\n" and "bawn:" not in result.stderr
    assert sorted(downloads(registry, ".tgz")) == ONCE_EACH
    assert bawn.host_sh(f"pnpm add three >&2; {USE}").stdout == "one two\n"
    with sandboxed(bawn):
        bawn.sh("pnpm remove three && echo changed >>node_modules/one/index.js", *ALLOW).check()


def test_yarn_1(bawn, registry, home):
    install(bawn, "yarn", tools.npm("yarn") / "bin/yarn.js")
    bawn.write(home / ".yarnrc", f'registry "{URL}"\ndisable-self-update-check true\n')
    bawn.host_sh("yarn install; rm -r node_modules")
    with sandboxed(bawn):
        result = bawn.sh(f"yarn add two >&2 && {USE}", *ALLOW).check()
    assert result.stdout == "one two\n" and "bawn:" not in result.stderr
    assert downloads(registry, ".tgz") == ONCE_EACH


def test_yarn_4(bawn, registry, home):
    install(bawn, "yarn", tools.npm("@yarnpkg/cli-dist") / "bin/yarn.js")
    bawn.write(home / ".yarnrc.yml", f"npmRegistryServer: {URL}\nnpmAuthToken: {TOKEN}\n"
               "enableTelemetry: false\n")
    bawn.host_sh("yarn install")
    with sandboxed(bawn):
        result = bawn.sh(f"yarn add two >&2 && yarn {USE}", *ALLOW).check()
    assert result.stdout == "one two\n" and "refused" not in result.stderr
    assert downloads(registry, ".tgz") == ONCE_EACH


def test_bun(bawn, registry, home):
    install(bawn, "bun", tools.npm_program("bun"))
    bawn.write(home / ".bunfig.toml",
               f'[install]\nexact = true\nregistry = {{ url = "{URL}", token = "{TOKEN}" }}\n')
    bawn.host_sh("bun install; rm -r node_modules")
    with sandboxed(bawn):
        result = bawn.sh(f"bun add two >&2 && {USE} && grep -c '\\^' package.json", *ALLOW)
    assert result.stdout == "one two\n0\n" and "bawn:" not in result.other_stderr
    assert downloads(registry, ".tgz") == ONCE_EACH


def test_vite_builds_with_the_public_values_of_a_dotenv_file(bawn, registry, workspace):
    install(bawn, "vite", tools.npm_program("vite"))
    bawn.write(".env", f"VITE_TITLE=shown-in-the-page\nAPI_TOKEN={TOKEN}\n")
    bawn.write("index.html", '<script type="module" src="main.js"></script>')
    bawn.write("main.js", "document.title = import.meta.env.VITE_TITLE;")
    with sandboxed(bawn):
        bawn.run("--", "vite", "build").check()
    assert "shown-in-the-page" in next(workspace.glob("dist/assets/*.js")).read_text()
