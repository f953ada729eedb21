"""What `./dev package static` makes, and libbawn, installed and used as their manuals say.
$BAWN_TEST_COMMANDS is how many commands each client runs while it is watched for leaks."""

import contextlib
import os
import platform
import re
import shutil

import pytest

import examples
from lab import linux, paths, tools
from runtimes import real_srt

COMMANDS = int(os.environ.get("BAWN_TEST_COMMANDS", "50"))
CLIENTS = paths.SOURCE / "tests/clients"


def package(pattern):
    found = sorted((paths.SOURCE / "build-release").glob(pattern))
    if not found:
        raise tools.Missing(f"{pattern} is missing: run ./dev package static")
    return found[-1]


def install_tarball(bawn):
    bawn.host("tar", "-xf", package(f"bawn-*-{platform.machine()}.tar.gz"),
              cwd=bawn.outside).check()
    return [next(bawn.outside.glob("bawn-*/bin/bawn"))]


def install_npm(bawn):
    bawn.env["PATH"] = f"{tools.conda('nodejs', 'node').parent}:{paths.SYSTEM_PATH}"
    bawn.write("package.json", {})
    bawn.host("npm", "install", "--offline", "--ignore-scripts", package("bawn-*.tgz")).check()
    return ["npx", "--offline", "bawn"]


def install_wheel(bawn):
    bawn.host("/usr/bin/python3", "-m", "venv", "--without-pip", ".venv").check()
    bawn.host("/usr/bin/python3", "-m", "pip", "--python", ".venv/bin/python", "install",
              "--no-index", package("bawn-*.whl")).check()
    return [bawn.workspace / ".venv/bin/bawn"]


@pytest.mark.parametrize("install", [install_tarball, install_npm, install_wheel])
def test_the_main_job_without_the_checkout(bawn, net, home, workspace, install):
    command, server = install(bawn), net.https("allowed.test")
    bawn.write("notes", "mine")
    bawn.write(home / ".cargo/config.toml", "[build]\njobs = 3\n[registry]\ntoken = 'MadeUp12'\n")
    bawn.write(".bawn.json", '{"network": {"deniedDomains": ["other.test"]}}'.encode("utf-16"))
    script = f"""curl -sS {server.url}; curl -s https://other.test | grep -c deniedDomains
        grep -c -e jobs -e MadeUp ~/.cargo/config.toml; bawn why write /etc/x | head -1; rm notes"""
    with contextlib.ExitStack() as stack:
        for directory in (paths.SOURCE, paths.BUILD, paths.REAL_BUILD, paths.REAL_SOURCE):
            stack.enter_context(linux.hidden(directory))
        result = bawn.host(*command, "run", "--allow-host", server.name, "-c", script).check()
        bawn.host(*command, "undo", "--yes").check()
    assert result.stdout == "hello from allowed.test\n1\n1\ndenied: write /etc/x\n"
    assert (workspace / "notes").read_text() == "mine"
    assert not [*workspace.rglob("bin/srt"), *bawn.outside.rglob("bin/srt"),
                *workspace.rglob(".bin/srt")]


@pytest.mark.parametrize("package", ["tarball", "npm"])
def test_links_in_the_packaged_docs_work(bawn, package):
    if package == "npm":
        install_npm(bawn)
    docs = (bawn.workspace / "node_modules/bawn" if package == "npm" else
            install_tarball(bawn)[0].parents[1] / "share/doc/bawn")
    pages = list(docs.rglob("*.md"))
    assert len(pages) > 20
    for page in pages:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            found = page.parent / target if target else page
            assert found.exists(), f"{page}: {target}"
            headings = re.findall(r"(?m)^#+ (.*)", found.read_text()) if anchor else [""]
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-"))
                              for heading in headings], f"{page}: {target}#{anchor}"


def test_the_static_build_resolves_by_the_hosts_modules(bawn, net, etc):
    """A getent of the test's stands for a module that knows printer.local."""
    [program], server = install_tarball(bawn), net.http("allowed.test")
    getent = bawn.write(bawn.outside / "bin/getent", f"""#!/bin/sh
        [ "$3" = printer.local ] && echo {server.address} STREAM || exec /usr/bin/getent "$@"
        """, 0o755)
    fetch = ["unshare", "-Urm", "sh", "-c", f"""mount --bind {getent.parent} /usr/local/bin
        {program} run --allow-host printer.local --allow-host allowed.test \\
            curl -s allowed.test printer.local"""]
    assert bawn.host(*fetch).stdout == "hello from allowed.test\n"
    etc.write("nsswitch.conf", "passwd: files\nhosts: files mdns4_minimal dns\n")
    assert bawn.host(*fetch).check().stdout == "hello from allowed.test\n" * 2


def node_client(bawn):
    install_npm(bawn)
    shutil.copy(CLIENTS / "cases.mjs", bawn.workspace)
    return ["node", "cases.mjs"]


def python_client(bawn):
    install_wheel(bawn)
    return [bawn.workspace / ".venv/bin/python", CLIENTS / "cases.py"]


def c_client(bawn):
    bawn.env.update(PKG_CONFIG_PATH=paths.BUILD / "lib/pkgconfig",
                    LD_LIBRARY_PATH=paths.BUILD / "lib")
    bawn.host_sh(f"cc -o cases {CLIENTS}/cases.c $(pkg-config --cflags --libs bawn)")
    return ["./cases"]


@pytest.mark.timeout(180 + COMMANDS)
@pytest.mark.parametrize("client", [node_client, python_client, c_client])
def test_a_client(bawn, net, client):
    names = ["asked", "allowed", "updated"]
    for name in names:
        net.http(f"{name}.lab.test")
    bawn.write("task", f"for h in {' '.join(names)} d; do curl -sf $h.lab.test; done; exit 3")
    lines = bawn.host(*client(bawn), COMMANDS, timeout=60 + COMMANDS).check().stdout.splitlines()
    expected = ["asked asked.lab.test$", "d.lab.test stays refused",
                *(f"hello from {name}.lab.test$" for name in names), "status 3$",
                "refused d.lab.test$", ".*netwrok", "cannot run missing", "leaked 0 ''$"]
    assert len(lines) == len(expected) and all(map(re.match, expected, lines)), lines


@pytest.mark.parametrize("client, calls", [
    (node_client, {
        'spawn("true; touch ran", [], {shell: true})': "no option shell",
        'spawn("touch", ["ran"], {filesystem: {}})': "no option filesystem",
        'spawn("touch", ["ran"], {settings: {network: new Map()}})': "support network",
        'spawn("touch", ["ran"], {flags: ["--typo"]})': "--typo",
        'spawn("touch", ["ran"], {cwd: "nowhere"})': "nowhere",
        'spawn("touch ran")': "fix: [^@]",
        'spawn("curl", ["a.lab.test"], {onQuestion: () => true})': "true is no answer"}),
    (python_client, {
        'run("touch ran", shell=True, executable="/bin/bash")': "executable is not supported",
        'run(["touch", "ran"], flags=["--typo"], stderr=-3)': "--typo",
        'run(["curl", "a.lab.test"], on_question=lambda _: True)': "True is no answer"})])
def test_a_mistake_of_the_caller_is_named(bawn, net, workspace, client, calls):
    program, server = client(bawn)[0], net.http("a.lab.test")
    for call, complaint in calls.items():
        script = (["--input-type=module", "-e",
                   f'import {{spawn}} from "bawn"; await {call}.exited']
                  if client is node_client else ["-c", f"import bawn; bawn.{call}"])
        assert re.search(f"Error: .*{complaint}", bawn.host(program, *script).check(1).stderr), call
    assert not (workspace / "ran").exists() and not server.requests


@pytest.mark.parametrize("kind, client, file", [
    ("js", node_client, "cases.mjs"), ("python", python_client, "example.py"),
    ("c", c_client, "example.c")])
def test_the_examples_of_the_manual(bawn, net, kind, client, file):
    net.https("example.com")
    command = client(bawn)
    [example] = [each for each in examples.on("docs/libraries.md") if each.kind == kind]
    bawn.write(file, example.text)
    if kind == "c":
        bawn.host_sh(f"cc -o cases {file} $(pkg-config --cflags --libs bawn)")
    assert "hello from example.com" in bawn.host(command[0], file).check().stdout


def test_the_types_of_the_npm_package_and_the_wheel(bawn):
    install_npm(bawn)
    install_wheel(bawn)
    for good, value in ((True, "once"), (False, "maybe")):
        bawn.write("use.mts", f"""import {{ spawn }} from "bawn"; import "bawn/srt";
            spawn("true", [], {{ onQuestion: () => "{value}" }});""")
        bawn.write("use.py", f'import bawn\nbawn.Popen("true", on_question=lambda _: "{value}")')
        typescript = bawn.host(tools.npm_program("tsc"), "--strict", "--noEmit", "--module",
                               "node16", "--typeRoots", tools.npm("@types/node").parent,
                               "--skipLibCheck", "use.mts")
        python = bawn.host("mypy", "--python-executable", ".venv/bin/python", "use.py")
        assert (typescript.returncode == 0, python.returncode == 0) == (good, good)


def test_one_program_runs_on_both_sandbox_managers(bawn, net):
    install_npm(bawn)
    for name in ("a", "yes", "no", "d"):
        net.http(f"{name}.lab.test")
    shutil.copy(CLIENTS / "srt_cases.mjs", bawn.workspace)
    seen = []
    for module in (real_srt()[1].with_name("index.js"), "bawn/srt"):
        bawn.host_sh("rm -rf open other; mkdir open other; echo hidden >secret")
        seen.append(bawn.host("node", "srt_cases.mjs", module).check().json())
    assert seen[1] == seen[0]
    assert seen[1]["updates"] == ["hello from a.lab.test", "refused", "hello from a.lab.test"]


@pytest.mark.parametrize("call, name", [
    ("m.getProxyPort()", "getProxyPort"),
    ("m.initialize({network: {filterRequest() {}}})", "filterRequest"),
    ("m.initialize({network: {allowedDomain: []}})", "allowedDomains")])
def test_what_the_manager_cannot_do_throws_by_name(bawn, call, name):
    install_npm(bawn)
    result = bawn.host("node", "--input-type=module", "-e",
                       f"import {{ SandboxManager as m }} from 'bawn/srt'; await {call}")
    assert re.search(f"SandboxError.*{name}", result.check(1).stderr, re.S)
