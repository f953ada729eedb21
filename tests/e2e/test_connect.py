"""connect() and lookups give what they give outside."""

import ipaddress
import struct
import threading
import time

import pytest

import walls
from lab import tools
from lab.dns import Query
from walls import engine_named  # noqa: F401

ALLOW = ("--allow-host", "allowed.test")
CONNECT = """
import errno, socket, sys
for timeout in (None, 5):
    for port in (4000, 4001):
        peer = socket.socket()
        peer.settimeout(timeout)
        code = peer.connect_ex(("allowed.test", port))
        if code == 0:
            peer.sendall(b"echo")
            print(peer.recv(4).decode(), peer.getpeername()[1])
        else:
            print(errno.errorcode[code])
"""


@pytest.mark.parametrize("boundary", ["native", "container"])
def test_a_closed_port_is_refused(bawn, net, boundary, engine_named):  # noqa: F811
    server = net.tcp("allowed.test", 4000)
    flags = walls.flags_for(boundary, bawn, engine_named)
    assert bawn.python(CONNECT, *ALLOW, *flags).check().stdout == "echo 4000\nECONNREFUSED\n" * 2
    assert len(server.connections) == 2


def test_a_slow_answer_does_not_block_and_still_arrives(bawn, net, monkeypatch):
    net.tcp("allowed.test", 4000)
    answer = net.dns._answer
    monkeypatch.setattr(net.dns, "_answer", lambda packet: time.sleep(0.2) or answer(packet))
    code = """
import errno, select, socket, sys
peer = socket.socket(socket.AF_INET6 if sys.argv[2] == "6" else socket.AF_INET)
peer.setblocking(False)
print(errno.errorcode[peer.connect_ex(("allowed.test", int(sys.argv[1])))],
      len(select.select([], [peer], [], 0)[1]), len(select.select([], [peer], [], 10)[1]),
      errno.errorcode.get(peer.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR), "open"))
if sys.argv[1] == "4000":
    peer.setblocking(True)
    peer.sendall(b"echo")
    print(peer.recv(4).decode(), peer.getpeername()[1])
"""
    for family in (4, 6):
        run = [*ALLOW, "--", "/usr/bin/python3", "-c", code]
        assert bawn.run(*run, 4000, family).stdout == "EINPROGRESS 0 1 open\necho 4000\n"
        assert bawn.run(*run, 4001, family).stdout == "EINPROGRESS 0 1 ECONNREFUSED\n"


def test_a_loop_waits_for_the_port(bawn, net):
    net.host("allowed.test")
    nc = tools.system("nc")
    loop = f"for i in $(seq 200); do {nc} -z -w1 allowed.test 4000 && exit; echo no; sleep .1; done"
    process = bawn.popen("run", *ALLOW, "--", "sh", "-c", loop + "; false")
    assert process.stdout.readline() == "no\n"
    net.tcp("allowed.test", 4000)
    assert process.wait(timeout=30) == 0


def test_names_get_addresses_that_are_not_reserved(bawn):
    found = bawn.python("import socket\nfor *_, at in socket.getaddrinfo('allowed.test', 80): "
                        "print(at[0])", *ALLOW).check().stdout.split()
    addresses = [ipaddress.ip_address(text) for text in found]
    assert addresses[0].version == 4
    assert all(address.is_global and not address.is_reserved for address in addresses)


@pytest.mark.parametrize("transport", ["+notcp", "+tcp"])
def test_other_records_of_allowed_names(bawn, net, transport):
    service = struct.pack("!HHH", 0, 1, 27017) + b"\x02db\x07allowed\x04test\0"
    for name in ("allowed.test", "other.test"):
        net.dns.others[Query(f"_mongodb._tcp.{name}", 33)] = [service]
        net.dns.others[Query(name, 16)] = [b"\x02hi"]

    def dig(*words):
        return bawn.run(*ALLOW, "--", tools.system("dig"), "+short", transport, *words).stdout
    assert dig("SRV", "_mongodb._tcp.Allowed.test") == "0 1 27017 db.allowed.test.\n"
    assert dig("TXT", "allowed.test") == '"hi"\n'
    assert dig("A", "allowed.test").startswith("28.")
    assert dig("SRV", "_mongodb._tcp.other.test") == dig("TXT", "other.test") == ""
    assert dig("SRV", "_far-too-long-for-a-service._tcp.allowed.test") == ""
    assert net.dns.names == {"_mongodb._tcp.allowed.test", "allowed.test"}


def test_ping_and_the_machines_own_name(bawn):
    ping = tools.system("ping")
    assert bawn.sh(f"{ping} -c1 127.0.0.1 && getent hosts $(hostname)").check().stderr == ""


def test_a_dead_name_server_holds_up_only_its_own_names(bawn, net, etc, monkeypatch):
    server = net.http("203.0.113.77")
    etc.write("hosts", "127.0.0.1 localhost\n203.0.113.77 listed.test\n")
    release = threading.Event()
    monkeypatch.setattr(net.dns, "_answer", lambda packet: release.wait(30) and b"")
    code = """
import socket, urllib.request
waiting = [socket.socket() for _ in range(300)]
for number, peer in enumerate(waiting):
    peer.setblocking(False)
    peer.connect_ex((f"n{number}.dead.test", 4000))
print(urllib.request.urlopen("http://listed.test/", timeout=3).read().decode(), end="")
"""
    result = bawn.python(code, "--allow-host", "*.dead.test", "--allow-host", "listed.test")
    release.set()
    assert result.stdout == "hello from 203.0.113.77\n" and server.requests


def test_a_name_in_the_hosts_file_works_in_a_container(bawn, net, etc, engine_named):  # noqa: F811
    net.http("203.0.113.77")
    etc.write("hosts", "127.0.0.1 localhost\n203.0.113.77 listed.test\n")
    flags = walls.flags_for("container", bawn, engine_named)
    result = bawn.sh("curl -sS listed.test", "--allow-host", "listed.test", *flags)
    assert result.stdout == "hello from 203.0.113.77\n", result
