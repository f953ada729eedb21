"""bawn export devcontainer, what all exports share, and the result under the CLI and Docker."""

import contextlib
import json
import os

import pytest

from lab import engines, images, machine, paths, tools

ODD = "a\"b'c\n$d `e` \\f"
FILES = {"claude", "guard.json",
         "Dockerfile", "bawn", "devcontainer.json", "firewall.json", "managed-settings.json"}


def export(bawn, *flags, **options):
    return bawn("export", "devcontainer", *flags, **options)


def load(bawn, name):
    return json.loads((bawn.workspace / ".devcontainer" / name).read_text())


def test_it_never_overwrites_without_force_or_follows_a_link(bawn, workspace, outside):
    directory = workspace / ".devcontainer"
    directory.symlink_to(outside)
    assert "symbolic link" in export(bawn, "--force").check(125).stderr
    assert not list(outside.iterdir())
    directory.unlink()
    directory.mkdir()
    victim = bawn.write(outside / "victim", "mine")
    (directory / "Dockerfile").symlink_to(victim)
    assert "--force" in export(bawn).check(125).stderr
    assert [path.name for path in directory.iterdir()] == ["Dockerfile"]

    bawn.write("sub/file")
    export(bawn, "--force", cwd="sub").check()
    assert {path.name for path in directory.iterdir()} == FILES
    assert victim.read_text() == "mine" and not (directory / "Dockerfile").is_symlink()


@pytest.mark.parametrize("words, complaint", [
    (["devcontaner"], 'did you mean "devcontainer"'),
    ([], "needs a kind"),
    (["devcontainer", "--base-image", "x\nRUN evil"], "not the name of an image"),
    (["devcontainer", "--bawn-image", "$x"], "not the name of an image"),
    (["devcontainer", "--claude-version", "latest"], "does not pin"),
    (["devcontainer", "--allow-host", "a\"$b\n.test"], "--allow-host"),
])
def test_bad_input_writes_nothing(bawn, workspace, words, complaint):
    assert complaint in bawn("export", *words).check(125).stderr
    assert not (workspace / ".devcontainer").exists()


def test_each_rule_is_carried_or_named(bawn, workspace):
    bawn.write(".gitignore", ".env\n")
    bawn.write(".env", "A=b\n")
    settings = bawn.settings({"network": {
        "allowedDomains": ["*.allowed.test:443"], "deniedDomains": ["bad.allowed.test"],
        "deniedDomainReasons": {"bad.allowed.test": ODD}, "denyWrite": ["docs.allowed.test"],
        "parentProxy": {"http": "http://user:made-up-password@proxy.test:3128"}}})
    named = export(
        bawn, "--settings", settings, "--memory", "1G", "--cpus", "1.5", "--publish", "8000",
        "--env", f"TEXT={ODD}", "--env", "HOSTS=${localEnv:HOME}", "--env", "MY_TOKEN=made-up-one",
        "--secret", "KEY=allowed.test", "--deny-read", "~/notes",
        "--deny-read", f"./{ODD}".replace("\n", " ").replace("\\", ""),
        "--timeout", "1h", "--bawn-image", "localhost/bawn:1", env={"KEY": "made-up-two"},
    ).check().stderr
    for rule in ("network.parentProxy", '"HOSTS"', '"MY_TOKEN"', '"KEY"', "--timeout",
                 "$d", "protected names"):
        assert rule in named
    assert "notes" not in named and "--memory" not in named and '"TEXT"' not in named

    directory = workspace / ".devcontainer"
    everything = "".join(path.read_text() for path in directory.iterdir())
    assert "made-up" not in everything + named and str(bawn.home) not in everything
    definition = load(bawn, "devcontainer.json")
    assert definition["remoteEnv"]["TEXT"] == ODD and "HOSTS" not in definition["remoteEnv"]
    assert "SSL_CERT_FILE" in definition["remoteEnv"]
    covered = [mount.split(",")[1] for mount in definition["mounts"] if mount.endswith("readonly")]
    assert [path.split("/", 2)[2] for path in covered] == [
        ".devcontainer", ".git/hooks", ".git/config", ".env"]
    assert {"--memory=1073741824", "--cpus=1.500", "--publish=127.0.0.1:8000:8000"} <= set(
        definition["runArgs"])
    assert load(bawn, "firewall.json")["network"]["deniedDomainReasons"]["bad.allowed.test"] == ODD
    for status, *question in [(0, "connect", "x.allowed.test:443"),
                              (1, "connect", "x.allowed.test:22"),
                              (1, "connect", "bad.allowed.test:443"),
                              (0, "connect", "api.anthropic.com:443"),
                              (1, "request", "POST", "https://docs.allowed.test/")]:
        bawn("why", "--settings", directory / "firewall.json", *question).check(status)


def test_a_workspace_that_is_not_wholly_writable_is_mounted_read_only(bawn):
    export(bawn).check()
    assert not load(bawn, "devcontainer.json")["workspaceMount"].endswith("readonly")
    settings = bawn.settings({"filesystem": {"allowWrite": ["build"]}})
    assert "read-only" in export(bawn, "--force", "--settings", settings).check().stderr
    assert load(bawn, "devcontainer.json")["workspaceMount"].endswith("readonly")


def test_the_hosts_of_claude_codes_profile_are_allowed(bawn):
    export(bawn).check()
    profile = json.loads((paths.SOURCE / "profiles/claude.json").read_text())
    assert load(bawn, "firewall.json")["network"]["allowedDomains"] == [
        *profile["network"]["allowedDomains"], "claude.ai:443"]


def test_a_published_port_leaves_claude_without_the_guard_and_says_so(bawn, workspace):
    for flags, guarded in (("--publish", "8000"), False), ((), True):
        said = export(bawn, "--force", *flags).check().stderr
        assert ("without bawn's guard" in said) != guarded
        assert ("guard.json" in (workspace / ".devcontainer/Dockerfile").read_text()) == guarded


def test_it_passes_check(bawn):
    export(bawn, "--allow-host", "allowed.test:443").check()
    for name in ("devcontainer.json", "firewall.json", "guard.json", "managed-settings.json"):
        bawn("check", f".devcontainer/{name}").check()


@pytest.mark.needs_root
def test_the_real_cli_starts_it_and_verify_passes(bawn, net, workspace):
    allowed, other = net.https("allowed.test"), net.https("other.test")
    cli = (tools.conda("nodejs", "node"), tools.npm("@devcontainers/cli") / "devcontainer.js")
    export(bawn, "--base-image", "localhost/base:1", "--allow-host", "allowed.test:443",
           "--env", f"TEXT={ODD}", "--deny-write", "denied").check()
    # The lab's Docker has no default network. On this one it runs its own resolver.
    definition = load(bawn, "devcontainer.json")
    definition["runArgs"] += ["--network=lab", f"--dns={machine.NAMESERVER}"]
    bawn.write(".devcontainer/devcontainer.json", definition)

    with contextlib.ExitStack() as cleanup:
        docker = cleanup.enter_context(contextlib.closing(engines.Docker("overlay2")))

        def devcontainer(command, *words):
            return bawn.host(*cli, command, "--workspace-folder", workspace, *words,
                             env={**docker.env, "TMPDIR": bawn.outside}, timeout=170)

        docker("import", "-", "localhost/base:1", input=images.devcontainer_base())
        docker("network", "create", "--subnet=10.8.0.0/24", "lab")
        cleanup.callback(docker, "network", "rm", "lab")
        cleanup.callback(lambda: [docker("rm", "-f", each) for each in docker("ps", "-aq").split()])
        container = devcontainer("up").check().json()["containerId"]

        inside = devcontainer("exec", "sh", "-c", f"""
            printf '%s\\n' "$TEXT"; id -un; id -u; cat /installed; grep nameserver /etc/resolv.conf
            echo signed in >"$CLAUDE_CONFIG_DIR/sign-in"; echo made >made
            curl -s {allowed.url}; curl -s {other.url}; echo $?
            curl -s https://{other.address}; echo $?
            for file in /etc/bawn/firewall.json /etc/claude-code/managed-settings.json \\
                        .devcontainer/firewall.json /usr/local/bin/bawn; do
                test -r $file && ! test -w $file && echo out of reach
            done
            mv .devcontainer moved || nft flush ruleset || bawn firewall --remove || echo stays
        """).check().stdout
        assert inside.startswith(f"{ODD}\nagent\n{bawn.uid}\n")
        assert "claude-code@2." in inside and "nameserver 127.0.0.11" in inside
        assert inside.endswith("hello from allowed.test\n6\n7\n" + "out of reach\n" * 4 + "stays\n")
        assert (workspace / "made").stat().st_uid == bawn.uid
        assert not other.connections and "other.test" not in net.dns.names

        guarded = devcontainer("exec", "claude", "-p", f"""curl -s {allowed.url}; rm made
            touch .mcp.json denied also; claude 'echo nested'; printf '%s\\n' "$TEXT" """)
        assert guarded.stdout == f"hello from allowed.test\nnested\n{ODD}\n", guarded
        assert {"also", ".mcp.json", "denied", "made"} & set(os.listdir(workspace)) == {"also"}
        devcontainer("exec", "bawn", "undo", "--yes").check()
        assert (workspace / "made").exists()

        # The engine's own restart brings the firewall back too, and a rebuild keeps the sign-in.
        docker("restart", container)
        docker("exec", "-u", "agent", container, "bawn", "firewall", "--status", "--wait")
        devcontainer("up", "--remove-existing-container").check()
        verdict = devcontainer("exec", "sh", "-c", """cat "$CLAUDE_CONFIG_DIR/sign-in"
            bawn verify --here --expect-allowed allowed.test:443 --expect-blocked other.test:443""")
        assert verdict.check().stdout.startswith("signed in\n")
        assert not other.connections
