"""The lab keeps the promises that the other tests rest on."""

import errno
import socket
from pathlib import Path

import pytest

from lab import machine, paths
from lab.http import Response


def test_loopback_is_the_only_interface_and_nothing_is_routed_out(bawn):
    links = bawn.host("ip", "-json", "link", "show", "up").check().json()
    assert [link["ifname"] for link in links] == ["lo"]
    with socket.socket() as client:
        assert client.connect_ex(("192.0.2.99", 80)) == errno.ENETUNREACH


def test_programs_run_as_the_chosen_account_in_a_bare_environment(bawn, both_users):
    result = bawn.host_sh("id -un; getent passwd $(id -u) | cut -d: -f6")
    assert result.stdout.split() == ["root" if both_users == "root" else "lab", str(bawn.home)]
    names = {line.split("=")[0] for line in bawn.host("env").stdout.splitlines()}
    assert names == {"HOME", "LANG", "LOGNAME", "PATH", "USER"}


def test_the_default_account_has_no_capabilities_and_owns_the_test_files(bawn, workspace):
    (workspace / "note").write_text("")
    assert (workspace / "note").stat().st_uid == bawn.uid != 0
    assert "CapEff:\t0000000000000000" in bawn.host("cat", "/proc/self/status").stdout


@pytest.mark.parametrize("family", ["-4", "-6"])
@pytest.mark.parametrize("trust", [[], ["--cacert", machine.CA_BUNDLE, "--capath", "/none"]])
def test_servers_are_found_by_name_trusted_and_recorded(bawn, net, family, trust):
    net.host("a.test", ipv6=True)
    server = net.https("a.test", lambda request: Response([b"got ", request.body]))
    result = bawn.host("curl", "-sS", family, *trust, "-d", "data", f"{server.url}/x?y").check()
    assert result.stdout == "got data"
    assert [(r.method, r.path) for r in server.requests] == [("POST", "/x?y")]
    assert server.server_names == ["a.test"]
    assert (":" in server.connections[0]) == (family == "-6")
    assert net.dns.names == {"a.test"}


def test_the_hashed_directory_holds_the_authority(bawn, ca):
    leaf = ca.issue("a.test").certificate
    bawn.host("openssl", "verify", "-no-CAfile", "-CApath", "/etc/ssl/certs", leaf).check()


def test_files_in_etc_are_taken_back(bawn, etc):
    hosts = Path("/etc/hosts").read_text()
    etc.write("hosts", "203.0.113.5 a.test\n")
    managed = etc.write("bawn/managed.json", "{}")
    assert socket.gethostbyname("a.test") == "203.0.113.5"
    assert managed.stat().st_uid == (0 if machine.STARTED_BY_ROOT else machine.USER.uid)
    etc.restore()
    assert Path("/etc/hosts").read_text() == hosts
    assert not managed.parent.exists()


def test_bawn_is_reachable(bawn):
    assert bawn("--version").check().stdout.startswith("bawn ")
    assert bawn.host("test", "-r", paths.SOURCE / "LICENSE").returncode == 0
