"""Layers, trust and the organisation's policy."""

import json
import select
import socket
import os
import shutil

import pytest

from lab import linux
from policies import allows, listing, refusal, values

PROJECT = {"network": {"allowedDomains": ["a.test"]}, "filesystem": {"denyRead": ["private"]}}


@pytest.mark.needs_root
def test_lists_merge_and_the_highest_scalar_wins(bawn, home, etc):
    def layer(name, pids):
        return {"network": {"deniedDomains": [name]}, "limits": {"pids": pids}}

    bawn.write(home / ".config/bawn/profiles/mine.json", layer("profile", 9))
    bawn.write(home / ".config/bawn/settings.json", layer("user", 8))
    bawn.write(".bawn.json", layer("workspace", 7))
    flags = ["--deny-host", "flag", "--pids", "50", "--profile", "mine",
             "--settings", bawn.settings(layer("named", 6))]
    assert values(listing(bawn, *flags), "limits.pids") == ["50"]
    etc.write("bawn/managed.json", json.dumps(layer("managed", 4)))
    etc.write("bawn/managed.d/b.json", json.dumps(layer("b", 3)))
    etc.write("bawn/managed.d/.hidden.json", "broken")
    policy = listing(bawn, *flags)
    assert values(policy, "network.deniedDomains") == [
        "profile", "user", "workspace", "named", "flag", "managed", "b"]
    assert values(policy, "limits.pids") == ["3"]


def test_a_project_only_narrows_until_it_is_trusted(bawn, workspace, outside):
    file = bawn.write(".bawn.json", PROJECT)
    assert "bawn trust" in bawn.sh("true").check().stderr
    assert not allows(bawn, "connect", "a.test") and not allows(bawn, "read", "private")
    assert allows(bawn, "connect", "a.test", "--settings", file)
    bawn("trust", "--check").check(1)
    assert "a.test" in bawn("trust").check().stdout
    assert allows(bawn, "connect", "a.test") and bawn.sh("true").stderr == ""
    shutil.copy(file, outside)
    assert not allows(bawn, "connect", "a.test", cwd=outside)
    file.write_text(file.read_text() + " ")
    assert not allows(bawn, "connect", "a.test")
    assert "changed" in bawn("trust", "--check").check(1).stdout
    bawn("trust").check()
    bawn("trust", "--check").check()
    bawn("trust", "--revoke").check()
    assert not allows(bawn, "connect", "a.test")


def test_trust_shows_what_would_undo_the_users_own_settings(bawn):
    bawn.write(".bawn.json", {"stage": False, "limits": {"timeout": "none"}, "quiet": False,
                              "filesystem": {"readOnly": True, "denyRead": ["private"]}})
    shown = [line.split()[0] for line in bawn("trust").check().stdout.splitlines()[1:]]
    assert shown == ["stage", "limits.timeout"]


def test_trust_needs_a_sound_file_and_a_record_of_this_version(bawn, home):
    bawn("trust").check(125)
    bawn.write(".bawn.json", {"netwrok": {}})
    bawn("trust").check(125)
    bawn.write(".bawn.json", PROJECT)
    bawn("trust").check()
    record, = (home / ".local/state/bawn/trust").iterdir()
    record.write_text(json.dumps({**json.loads(record.read_text()), "version": 2}))
    assert not allows(bawn, "connect", "a.test")


def test_an_untrusted_project_loosens_nothing(bawn, home):
    bawn.write(home / ".config/bawn/settings.json", {
        "stage": True, "limits": {"memory": "1G"}, "filesystem": {"readOnly": True}})
    before = listing(bawn)["rules"]
    bawn.write(".bawn.json", {
        "stage": False, "limits": {"memory": "2G"}, "user": "root", "events": "~/x", "quiet": True,
        "allowWeaker": ["guard"], "excludedCommands": ["sh"], "ignoreViolations": {"*": [""]},
        "filesystem": {"readOnly": False, "allowRead": ["~/.ssh"], "disabled": True},
        "network": {"parentProxy": {"https": "http://a.test"}, "allowRead": ["a.test"]},
        "environment": {"pass": ["*"], "set": {"PATH": "."}}, "git": {"safeDirectories": ["/"]},
        "credentials": {"envVars": [{"name": "A", "source": {"command": "true"}}]}})
    assert listing(bawn)["rules"] == before


def test_a_credential_deny_beats_a_mask(bawn):
    file = bawn.settings({"credentials": {"envVars": [{"name": "A", "mode": "deny"}],
                                          "files": [{"path": "f", "mode": "deny"}]}})
    policy = listing(bawn, "--settings", file, "--secret", "A=a.test", "--secret", "B=b.test",
                     "--secret", "B=c.test")
    mask, = (rule for rule in policy["rules"] if rule["key"] == "credentials.envVars")
    assert mask["detail"] == {"name": "B", "mode": "mask", "injectHosts": ["b.test", "c.test"]}
    assert not allows(bawn, "read", "f", "--settings", file)


def test_a_mask_never_gives_way_to_a_deny_that_is_reopened(bawn):
    file = bawn.settings({"credentials": {"envVars": [{"name": "A"}], "files": [{"path": "f"}]}})
    denies = "--settings", file, "--deny-env", "A*", "--deny-read", "~"
    policy = listing(bawn, *denies, "--pass-env", "A")
    assert values(policy, "credentials.envVars") and values(policy, "credentials.files")
    policy = listing(bawn, *denies, "--deny-read", "f")
    assert values(policy, "credentials.envVars") == values(policy, "credentials.files") == []


def nested(place, value):
    section, _, rest = place.partition(".")
    return {section: {rest: value} if rest else value}


@pytest.mark.needs_root
@pytest.mark.parametrize("lock, key, value", [
    ("filesystem.allowManagedWritePathsOnly", "filesystem.allowWrite", "/srv/a"),
    ("filesystem.allowManagedReadPathsOnly", "filesystem.allowRead", "/srv/a"),
    ("filesystem.allowManagedUnprotectOnly", "filesystem.unprotect", "/srv/a"),
    ("filesystem.allowManagedDevicesOnly", "filesystem.allowDevices", "/dev/a"),
    ("network.allowManagedDomainsOnly", "network.allowedDomains", "a.test"),
    ("network.allowManagedDomainsOnly", "network.allowWrite", "a.test"),
    ("network.allowManagedPortsOnly", "network.allowHostPorts", 80),
    ("network.allowManagedSocketsOnly", "network.allowUnixSockets", "@a"),
    ("credentials.allowManagedCredentialsOnly", "credentials.envVars", {"name": "A"}),
    ("environment.allowManagedPassOnly", "environment.pass", "A"),
    ("allowManagedIgnoreViolationsOnly", "ignoreViolations", {"*": ["a"]}),
    ("allowManagedWeakerOnly", "allowWeaker", "guard"),
    ("allowManagedExcludedCommandsOnly", "excludedCommands", "docker *"),
])
def test_a_lock_keeps_only_the_managed_entries(bawn, etc, lock, key, value):
    def layers():
        return [rule["layer"] for rule in listing(bawn, "--settings", own)["rules"]
                if rule["key"] == key and rule["layer"] != "default"]

    own = bawn.settings(nested(key, [value]))
    assert layers() == ["named"]
    etc.write("bawn/managed.json", json.dumps(nested(lock, True)))
    assert layers() == []
    etc.write("bawn/managed.d/a.json", json.dumps(nested(key, [value])))
    assert layers() == ["managed"]


@pytest.mark.needs_root
def test_flags_get_round_neither_a_managed_deny_nor_a_lock(bawn, etc, home, outside):
    etc.write("bawn/managed.json", json.dumps({
        "filesystem": {"denyRead": [str(outside)], "allowManagedReadPathsOnly": True},
        "network": {"allowManagedDomainsOnly": True}, "environment": {"deny": ["CORP"]}}))
    bawn.write(outside / "a", "secret\n")
    result = bawn.sh(f"cat {outside}/a; echo ran$CORP", "--allow-write", outside / "a",
                     "--pass-env", "CORP", "--allow-host", "a.test", env={"CORP": "x"})
    assert result.stdout == "ran\n" and "allowManagedDomainsOnly" in result.stderr
    assert not allows(bawn, "connect", "a.test", "--secret", "A=a.test")
    assert not allows(bawn, "read", home / ".ssh/id", "--allow-write", home / ".ssh/id")


@pytest.mark.needs_root
def test_the_minimum_boundary_is_the_default_and_the_floor(bawn, etc):
    etc.write("bawn/managed.json", '{"minimumBoundary": "gvisor"}')
    assert values(listing(bawn), "boundary") == ["gvisor"]
    assert values(listing(bawn, "--boundary", "vm"), "boundary") == ["vm"]
    assert "--boundary gvisor" in refusal(bawn, "--boundary", "container")


@pytest.mark.needs_root
def test_a_broken_or_writable_managed_file_stops_every_run(bawn, etc):
    etc.write("bawn/managed.d/a.json", "{")
    assert "managed.d/a.json" in refusal(bawn)
    etc.write("bawn/managed.d/a.json", "{}")
    assert bawn.sh("echo ran").stdout == "ran\n"
    with linux.creating_files_as(0, 0):
        os.chown("/etc/bawn/managed.d/a.json", bawn.uid, -1)
    assert "root must own it" in refusal(bawn)


@pytest.mark.needs_root
@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_an_allowed_host_does_not_open_a_locked_port(bawn, etc, host):
    def reaches():
        bawn.sh(f"curl -sm 1 {host}:{port}; true", "--allow-host", f"{host}:{port}").check()
        return bool(select.select([server], [], [], 0)[0]) and not server.accept()[0].close()

    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        assert reaches()
        etc.write("bawn/managed.json", '{"network": {"allowManagedPortsOnly": true}}')
        assert not reaches()
