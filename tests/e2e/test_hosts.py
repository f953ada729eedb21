"""Machines that differ from the usual one, and the mode without the guard."""

import os
from pathlib import Path

import pytest

from lab import machine
from writes import write_each

WEAKER = ("--allow-weaker", "guard")


def on_changed_machine(bawn, change, *arguments):
    """Runs bawn in namespaces of its own, after a script has changed their mounts."""
    script = f'set -e; {change}; exec "$@"'
    return bawn.host("unshare", "-Urm", "sh", "-c", script, "sh",
                     bawn.executable, "run", *arguments)


def test_mounts_alone_grant_no_more_than_the_rules(bawn, outside):
    bawn.write(outside / "file")
    grants = [word for name in ("*.log", "new", "file")
              for word in ("--allow-write", outside / name)]
    paths = [outside / name for name in ("a.log", "new", "other", "file")]
    written, said = write_each(bawn, paths, *WEAKER, *grants)
    assert written == [str(outside / "file")] and os.listdir(outside) == ["file"]
    assert said.count("grants nothing") == 2


def test_mounts_alone_let_a_linked_work_tree_commit(bawn, workspace, outside):
    bawn.host_sh(f"git commit -q --allow-empty -m one; git worktree add -q {outside}/tree")
    bawn.sh("git commit -q --allow-empty -m two", *WEAKER, cwd=outside / "tree").check()
    paths = [".git", workspace / ".git/config", workspace / ".git/hooks/pre-commit", "f"]
    assert write_each(bawn, paths, *WEAKER, cwd=outside / "tree")[0] == ["f"]


def test_mounts_alone_reach_only_allowed_hosts(bawn, net, both_users):
    allowed, other = net.https("allowed.test"), net.https("other.test")
    result = bawn.sh(f"""curl -s {allowed.url}; curl -s {other.url}
        curl -sk --max-time 20 https://{other.address}""", *WEAKER, "--allow-host", "allowed.test")
    assert result.stdout.startswith("hello from allowed.test") and not other.connections
    assert "--allow-host other.test" in result.stderr and other.address in result.stderr


def test_a_nested_user_namespace_cannot_take_the_mounts_off(bawn, home, outside):
    bawn.write(home / ".netrc", "made-up")
    nested = ("--settings", bawn.settings({"allowNestedUserNamespaces": True}))
    script = f"""unshare -Urm sh -c 'mount -t tmpfs x /opt && echo mounted
        umount ~/.netrc; umount -l /srv; mount -o remount,rw,bind /srv
        cat ~/.netrc; touch {outside}/f'"""
    assert "--allow-weaker guard" in bawn.sh(script, *nested).check(125).stderr
    assert bawn.sh(script, *nested, *WEAKER).stdout == "mounted\n"
    assert not (outside / "f").exists()


def test_a_missing_grant_in_the_private_tmp_is_pointed_out(bawn, outside):
    assert "lost at its end" in bawn.sh("true", "--allow-write", "/tmp/bawn-absent/out").stderr
    assert bawn.sh("true", "--allow-write", outside / "absent").check().stderr == ""


@pytest.mark.parametrize("target", ["/run/stub.conf", "/run/absent/stub.conf"])
def test_names_resolve_when_resolv_conf_is_a_link(bawn, net, outside, target):
    server = net.http("allowed.test")
    change = f"""mkdir {outside}/etc; cp /etc/passwd {outside}/etc
        mount -t tmpfs x /run; cp /etc/resolv.conf /run/stub.conf; mount --bind {outside}/etc /etc
        ln -s {target} /etc/resolv.conf"""
    result = on_changed_machine(bawn, change, "--allow-host", "allowed.test", "--", "sh", "-c",
                                "getent ahostsv4 allowed.test && ! getent hosts other").check()
    assert server.address not in result.stdout and not net.dns.queries


@pytest.mark.needs_root
def test_a_user_known_only_to_nss_has_a_name(bawn, etc):
    if not any(Path("/usr/lib").glob("*/libnss_systemd.so.2")):
        pytest.skip("libnss-systemd is missing: run ./dev deps")
    uid = machine.USER.uid
    record = f'{{"userName": "roamer", "uid": {uid}, "gid": {machine.USER.gid}}}'
    etc.write("userdb/roamer.user", record)
    etc.write(f"userdb/{uid}.user", record)
    etc.write("passwd", "root:x:0:0::/root:/bin/sh\n")
    etc.write("nsswitch.conf", "passwd: files systemd\ngroup: files\nhosts: files dns\n")
    assert bawn.host("whoami").stdout == bawn.run("whoami").check().stdout == "roamer\n"


def test_a_limit_on_network_namespaces_comes_with_its_fix(bawn):
    """The limit belongs to a user namespace that this test makes."""
    limit = "echo {} > /proc/sys/user/max_net_namespaces"
    native = ["--boundary", "native", "true"]
    assert "fix:" in on_changed_machine(bawn, limit.format(0), *native).check(125).stderr
    on_changed_machine(bawn, limit.format(9), *native).check()
    on_changed_machine(bawn, limit.format(0), "true").check()


def test_a_run_needs_a_place_for_the_lock(bawn, home, workspace):
    closed = "mount -t tmpfs -o ro x /dev/shm; mount -t tmpfs -o ro x /tmp"
    refused = on_changed_machine(bawn, f"{closed}; mkdir ~/.bawn-0.lock", "touch", "ran").check(125)
    assert "bawn-0.lock" in refused.stderr and not (workspace / "ran").exists()
    on_changed_machine(bawn, f"{closed}; rmdir ~/.bawn-0.lock", "touch", "ran").check()
    assert (workspace / "ran").exists() and (home / ".bawn-0.lock").is_file()


@pytest.mark.parametrize("client", ["curl -s http://localhost:{}",
                                    "bash -c 'echo > /dev/tcp/127.0.0.1/{}'"])
def test_a_port_of_the_hosts_loopback_is_explained(bawn, net, client):
    server = net.http("localhost", port=5000)
    assert "allow with: --allow-host-port 5000\n" in bawn.sh(client.format(5000)).stderr
    assert not server.connections
    assert "bawn:" not in bawn.sh(client.format(5001)).other_stderr
    assert bawn.sh(client.format(5000), "--allow-host-port", 5000).check().stderr == ""


def test_no_thread_that_serves_the_command_can_mount(bawn):
    lines = bawn.sh(": > f; grep -h CapPrm /proc/1/task/*/status").check().stdout.splitlines()
    assert len(lines) >= 3
    assert not any(int(line.split()[1], 16) >> 21 & 1 for line in lines)
