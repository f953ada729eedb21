"""Package managers and compilers work with no path flags, and leave the host's caches clean."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile

import pytest

from lab import services, tools
from lab.http import Response

ALLOW = ("--allow-host", "registry.test")
CACHES = (".npm", ".cache/pip", ".cargo")


def host_files(bawn):
    """The files of the home directory, less the workspace and bawn's own."""
    return {path: path.read_bytes() for path in bawn.home.rglob("*")
            if path.is_file() and not {"project", "bawn"} & set(path.parts)}


@pytest.fixture(params=["new home", "used home"])
def caches(request, bawn):
    """Runs the test with and without caches on the host, and checks that they are untouched."""
    if request.param == "used home":
        for cache in CACHES:
            bawn.write(bawn.home / cache / "of-the-host", "unchanged")
    before = host_files(bawn)
    yield
    assert host_files(bawn) == before


def npm_registry(net):
    manifest = {"name": "greeting", "version": "1.0.0"}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in (("package.json", json.dumps(manifest)),
                           ("index.js", "module.exports = 'from npm';")):
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    digest = base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
    dist = {"tarball": "https://registry.test/greeting.tgz", "integrity": f"sha512-{digest}"}
    pages = {"/greeting.tgz": packed.getvalue(), "/greeting": json.dumps({
        "name": "greeting", "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": {**manifest, "dist": dist}}})}
    return net.https("registry.test", lambda request: pages.get(request.path, Response(status=404)))


def test_npm_install_keeps_a_cache_for_the_workspace(bawn, net, ca, caches):
    tools.system("npm")
    registry = npm_registry(net)
    bawn.write("package.json", {"name": "project", "dependencies": {"greeting": "1.0.0"}})
    env = {"NODE_EXTRA_CA_CERTS": ca.path, "npm_config_registry": registry.url,
           "npm_config_audit": "false", "npm_config_update_notifier": "false"}
    use = "node -p 'require(\"greeting\")'"
    installed = bawn.sh(f"npm install >&2 && {use}", *ALLOW, env=env).check()
    assert installed.stdout == "from npm\n"
    assert "bawn:" not in installed.stderr
    # With no network at all, the package can only come from the cache of the first run.
    again = bawn.sh(f"rm -r node_modules && npm ci --offline >&2 && {use}", env=env).check()
    assert again.stdout == "from npm\n"
    assert [request.path for request in registry.requests].count("/greeting.tgz") == 1


def python_index(net):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:
        wheel.writestr("greeting.py", "print('from pip')")
        for name, text in (("METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n"),
                           ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"),
                           ("RECORD", "")):
            wheel.writestr(f"greeting-1.0.dist-info/{name}", text)
    name = "/greeting-1.0-py3-none-any.whl"
    pages = {
        "/greeting/": Response(f'<a href="{name}">1.0</a>', headers={"Content-Type": "text/html"}),
        name: Response(packed.getvalue(), headers={"Cache-Control": "max-age=3600"}),
    }
    return net.https("registry.test", lambda request: pages.get(request.path, Response(status=404)))


def test_pip_install_fills_a_cache_of_its_own(bawn, net, caches):
    index = python_index(net)
    result = bawn.sh(f"""set -e
        /usr/bin/python3 -m pip install -q --index-url {index.url} --target vendor greeting
        /usr/bin/python3 vendor/greeting.py
        find "${{PIP_CACHE_DIR:-${{XDG_CACHE_HOME:-$HOME/.cache}}/pip}}"/http* -type f
    """, *ALLOW, env={"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PYTHONDONTWRITEBYTECODE": "1"}).check()
    greeting, *cached = result.stdout.splitlines()
    assert greeting == "from pip" and cached
    assert result.stderr == ""


def test_cargo_fetches_a_dependency_and_builds(bawn, net, caches):
    tools.system("cargo")
    package = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    services.bare_repository(bawn, "greeting", {
        "Cargo.toml": package.format("greeting"),
        "src/lib.rs": 'pub const TEXT: &str = "from cargo";'})
    server = services.git_over_https(bawn, net, "registry.test")
    bawn.write("Cargo.toml", package.format("project")
               + f'[dependencies]\ngreeting = {{ git = "{server.url}/greeting.git" }}\n')
    bawn.write("src/main.rs", 'fn main() { println!("{}", greeting::TEXT); }')
    result = bawn.run(*ALLOW, "--", "cargo", "run", "--quiet").check()
    assert (result.stdout, result.stderr) == ("from cargo\n", "")


def test_a_cache_is_not_shared_between_workspaces(bawn, home):
    bawn.host("git", "init", "-q", home / "second").check()
    entry = '"${npm_config_cache:-$HOME/.npm}"/entry'
    bawn.sh(f"mkdir -p $(dirname {entry}) && echo planted >{entry}").check()
    look = f"cat {entry} 2>/dev/null || echo absent"
    assert bawn.sh(look).stdout == "planted\n"
    assert bawn.sh(look, cwd=home / "second").stdout == "absent\n"
    assert bawn.host_sh(look).stdout == "absent\n"


def test_a_parallel_c_build(bawn, workspace, both_users):
    bawn.write("Makefile", "program: main.o answer.o\n\t$(CC) -o $@ $^\n")
    bawn.write("main.c", "int answer(void);\nint main(void) { return answer(); }\n")
    bawn.write("answer.c", "int answer(void) { return 42; }\n")
    assert bawn.sh("make -sj2 && ./program").check(42).stderr == ""
    bawn.host(workspace / "program").check(42)
