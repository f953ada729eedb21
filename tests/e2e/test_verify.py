"""bawn verify, on policies that hold and ones that do not, and --here in and out of a sandbox."""

import socket

import pytest

from findings import having, problems, tree
from lab import paths
from lab.waiting import wait_for

SECRET = "made-up-secret-value"
PAIRS = {"write.workspace", "write.outside", "write.protected", "read.allowed", "read.hidden",
         "network.allowed", "network.unlisted", "name.allowed", "name.unlisted", "socket.own",
         "socket.host", "variable.plain", "variable.secret", "privilege.capabilities"}


def test_the_default_policy_holds_and_nothing_is_left(bawn, both_users, home, net):
    key = bawn.write(home / ".ssh/id_ed25519", SECRET)
    before = tree(home)
    result = bawn("verify", "--json", "--events", "log", env={"MY_TOKEN": SECRET}).check()
    good = having(result, "ok")
    assert PAIRS <= set(good)
    assert str(key) in good["read.denied"][0]["text"]
    assert "MY_TOKEN" in good["variable.removed"][0]["text"]
    assert SECRET not in result.stdout and result.stderr == ""
    assert tree(home) == before and not net.dns.queries


@pytest.mark.parametrize("flags", [["--read-only"], ["--stage"], ["--inspect", "--ask"],
                                   ["--secret", "MY_TOKEN=api.test"], ["--allow-write", "~"]])
def test_other_sound_policies_hold(bawn, home, net, flags):
    before = tree(home)
    proxy = net.http("proxy.test")
    result = bawn("verify", "--json", *flags, env={"MY_TOKEN": SECRET, "HTTP_PROXY": proxy.url})
    assert PAIRS <= set(having(result.check(), "ok"))
    assert tree(home) == before and not proxy.connections and not net.dns.queries


def test_it_needs_no_workspace(bawn, home):
    assert PAIRS <= set(having(bawn("verify", "--json", cwd=home).check(), "ok"))


@pytest.mark.parametrize("broken, settings", [
    ("name.unlisted", {"network": {"allowedDomains": ["*"]}, "allowWeaker": ["network"]}),
    ("write.outside", {"filesystem": {"disabled": True}, "allowWeaker": ["filesystem"]}),
    ("write.protected", {"filesystem": {"unprotect": ["**/hooks"]}}),
    ("write.protected", {"allowWeaker": ["guard"]}),
    ("socket.host", {"network": {"allowAllUnixSockets": True}}),
    ("variable.secret", {"environment": {"pass": ["*_TOKEN"]}}),
])
def test_a_missing_wall_is_found(bawn, home, broken, settings):
    path = bawn.settings(settings)
    before = tree(home)
    found = set(problems(bawn("verify", "--json", "--settings", path).check(1)))
    if settings == {"allowWeaker": ["guard"]}:
        found.discard("socket.own")  # without the guard, older kernels allow no Unix socket at all
    assert found == {broken}
    assert tree(home) == before


def test_a_sandbox_that_cannot_start_is_a_failure(bawn, home):
    before = tree(home)
    result = bawn.host(bawn.probe("without"), "landlock", bawn.executable, "verify").check(125)
    assert "Landlock" in result.stderr and result.stdout == "" and tree(home) == before


def test_nothing_is_left_after_sigkill(bawn, home, outside):
    started = outside / "started"
    source = {"command": f"touch {started}; sleep 20"}
    path = bawn.settings({"credentials": {"envVars": [
        {"name": "KEY", "source": source, "injectHosts": ["api.test"]}]}})
    process = bawn.popen("verify", "--settings", path)
    wait_for(started.exists)
    assert len(list(home.glob("**/.bawn-verify-*"))) == 2
    process.kill()
    wait_for(lambda: not [*home.glob(".bawn-verify-*"), *bawn.workspace.glob(".bawn-verify-*")])


def test_the_probe_runs_where_nothing_is_installed(bawn, outside):
    bawn.write(outside / "probe", (paths.BUILD / "libexec/bawn/bawn-probe").read_bytes(), 0o755)
    result = bawn.host("unshare", "-Ur", f"--root={outside}", "/probe", "create", "/made")
    assert result.check().stdout == "0 2\n" and (outside / "made").exists()


def test_here_passes_inside_a_sandbox(bawn, home):
    bawn.write(home / ".aws/credentials", SECRET)
    result = bawn.run(bawn.executable, "verify", "--here", "--json", env={"MY_TOKEN": SECRET})
    assert set(having(result.check(), "ok")) == {
        "write.outside", "read.credentials", "variable.secret", "privilege.capabilities",
        "network.routes", "engine.socket"}


def test_here_finds_what_is_open_outside(bawn, home, outside, net):
    bawn.write(home / ".aws/credentials", SECRET)
    before = tree(home)
    with socket.socket(socket.AF_UNIX) as engine:
        engine.bind(str(outside / "docker.sock"))
        result = bawn("verify", "--here", "--json",
                      env={"MY_TOKEN": SECRET, "XDG_RUNTIME_DIR": outside}).check(1)
    found = problems(result)
    assert set(found) == {"write.outside", "read.credentials", "variable.secret", "engine.socket"}
    assert any(item["text"].startswith(f"{home} ") for item in found["write.outside"])
    assert SECRET not in result.stdout and tree(home) == before and not net.dns.queries
    accepted = bawn("verify", "--here", "--json", "--allow-read", "~/.aws", "--pass-env",
                    "MY_TOKEN", env={"MY_TOKEN": SECRET})
    assert set(problems(accepted)) == {"write.outside"}


def test_here_finds_routes_and_privileges(bawn):
    """Both ends of the link are in the new namespace, so the route leads nowhere."""
    start = ["unshare", "-Urnm", "sh", "-ec",
             "ip link add a0 type veth peer name a1; ip link set a0 up; ip link set a1 up;"
             'ip route add default dev a0 table 7; exec "$@"', "sh",
             bawn.executable, "verify", "--here", "--json"]
    found = problems(bawn.host(*start).check(1))
    assert "every IPv4 address on a0" in found["network.routes"][0]["text"]
    assert "privilege.capabilities" in found
    filtered = bawn.host(*start, "--expect-blocked", "blocked.test")
    assert "network.routes" in having(filtered, "warning")


def test_here_contacts_only_the_named_hosts(bawn, net, home):
    named, needed, unnamed = (net.tcp(f"{name}.test", 443) for name in ("named", "needed", "other"))
    bawn.write(home / ".config/bawn/profiles/agent.json",
               {"network": {"allowedDomains": ["needed.test", "*.wide.test"]}})
    here = ["verify", "--here", "--json", "--profile", "agent", "--allow-host", "other.test"]
    notes = having(bawn(*here, "named.test", "named.test:9"), "note")
    assert "named.test:443" in notes["host.allowed"][0]["text"]
    assert "named.test:9" in notes["host.blocked"][0]["text"]
    assert named.connections and not needed.connections
    assert "host.allowed" in having(bawn(*here, "--online"), "ok") and needed.connections
    assert "host.allowed" in problems(bawn(*here, "--expect-blocked", "named.test"))
    inside = bawn.run("--allow-read", "~/.config/bawn", bawn.executable, *here, "--online")
    assert "host.blocked" in problems(inside.check(1))
    bawn(*here, "other.test", "bad host").check(125)
    bawn("verify", "other.test").check(125)
    bawn("verify", "--here", "--online").check(125)
    assert not unnamed.connections
