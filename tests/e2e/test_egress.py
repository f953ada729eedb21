"""Which hosts and ports a command reaches, in each direction, and what the name server sees."""

import socket

import pytest

from lab import machine

# Prints, for each HOST/PORT, whether an echo came back.
DIAL = """
import socket, sys
for target in sys.argv[1:]:
    try:
        with socket.create_connection(target.split("/"), timeout=20) as peer:
            peer.sendall(b"ping\\n")
            print(peer.recv(5) == b"ping\\n")
    except OSError:
        print(False)
"""


def reached(bawn, flags, *targets):
    """The targets that answer. A target is HOST/PORT."""
    result = bawn.run(*flags, "--", "/usr/bin/python3", "-c", DIAL, *targets).check()
    answers = result.stdout.split()
    assert len(answers) == len(targets)
    return [target for target, answer in zip(targets, answers) if answer == "True"]


@pytest.mark.parametrize("flags, allowed, refused", [
    ("", "", "a.test/7 203.0.113.200/7 2001:db8::200/7"),
    ("--allow-host a.test", "a.test/7 a.test/8", "b.test/7 sub.a.test/7 nota.test/7"),
    ("--allow-host *.a.test", "x.a.test/7 y.x.a.test/7", "a.test/7 xa.test/7 x.a.test.b.test/7"),
    ("--allow-host a.test:7", "a.test/7", "a.test/8"),
    ("--allow-host *.a.test --deny-host y.a.test", "x.a.test/7", "y.a.test/7"),
    ("--allow-host a.test --deny-host a.test:8", "a.test/7", "a.test/8"),
    ("--allow-host 203.0.113.200", "203.0.113.200/7", "203.0.113.201/7"),
    ("--allow-host [2001:db8::200]:7", "2001:db8::200/7", "2001:db8::200/8 2001:db8::201/7"),
    ("--allow-host 203.0.113.192/28 --deny-host 203.0.113.201",
     "203.0.113.200/7", "203.0.113.201/7 203.0.113.208/7"),
    ("--allow-host 2001:db8::200/120", "2001:db8::2ff/7", "2001:db8::300/7"),
])
def test_rules(bawn, net, flags, allowed, refused):
    targets = [*refused.split(), *allowed.split()]
    servers = {target: net.tcp(target.split("/")[0], int(target.split("/")[1]))
               for target in targets}
    assert reached(bawn, flags.split(), *targets) == allowed.split()
    assert [target for target in targets if servers[target].connections] == allowed.split()


def test_an_allowed_name_does_not_allow_its_address(bawn, net, both_users):
    server = net.tcp("a.test", 7)
    assert reached(bawn, ["--allow-host", "a.test"], f"{server.address}/7", "A.Test./7") == [
        "A.Test./7"]
    assert len(server.connections) == 1


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", machine.OWN_IPV4, machine.OWN_IPV6])
def test_an_allowed_name_cannot_lead_to_the_machine_itself(bawn, net, address):
    inward = net.tcp(address, 7)
    net.dns.records["inward.a.test"] = [address]
    net.tcp("outward.a.test", 7)
    assert reached(bawn, ["--allow-host", "*.a.test"], "inward.a.test/7", "outward.a.test/7") == [
        "outward.a.test/7"]
    assert not inward.connections


def test_looking_up_a_name_sends_no_query_out(bawn, net):
    net.tcp("used.a.test", 7)
    net.host("other.test")
    result = bawn.sh("for name in data.a.test other.test bare; do "
                     "getent hosts $name >/dev/null; echo $?; done", "--allow-host", "*.a.test")
    assert result.stdout.split() == ["0", "0", "2"] and "connect other.test" in result.stderr
    assert net.dns.queries == []
    assert reached(bawn, ["--allow-host", "*.a.test"], "other.test/7", "used.a.test/7") == [
        "used.a.test/7"]
    assert net.dns.names == {"used.a.test"}
    assert len(net.dns.queries) == len(set(net.dns.queries))


def test_a_query_sent_straight_to_the_name_server_does_not_arrive(bawn, net):
    code = f"""
import socket
client = socket.socket(type=socket.SOCK_DGRAM)
client.settimeout(5)
try:
    client.sendto(b"id\\1\\0\\0\\1" + bytes(6) + b"\\4data\\1a\\4test\\0\\0\\x10\\0\\1",
                  ("{machine.NAMESERVER}", 53))
    client.recv(512)
except OSError:
    pass
print("tried")
"""
    flags = ("--allow-host", "*.a.test", "--allow-host", machine.NAMESERVER)
    assert bawn.python(code, *flags).check().stdout == "tried\n"
    assert net.dns.queries == []
    bawn.host("/usr/bin/python3", "-c", code).check()
    assert net.dns.names == {"data.a.test"}


def test_only_listed_ports_of_the_hosts_loopback_are_seen(bawn, net, both_users):
    listed, other = net.tcp("localhost", 5000), net.tcp("localhost", 5001)
    assert reached(bawn, [], "localhost/5000") == []
    assert not listed.connections
    assert reached(bawn, ["--allow-host-port", 5000], "localhost/5000", "127.0.0.1/5000",
                   "localhost/5001") == ["localhost/5000", "127.0.0.1/5000"]
    assert not other.connections


SERVE = """
import socket, sys
listeners = [socket.create_server((sys.argv[1], port), family=socket.getaddrinfo(
    sys.argv[1], 0)[0][0]) for port in (3000, 3001)]
print("listening", flush=True)
with listeners[0].accept()[0] as peer:
    peer.sendall(peer.makefile("rb").read().upper())
sys.stdin.read()
"""


@pytest.mark.parametrize("bound", ["127.0.0.1", "0.0.0.0", "::1"])
def test_only_published_ports_are_seen_and_only_on_loopback(bawn, bound):
    process = bawn.popen("run", "--publish", 3000, "--", "/usr/bin/python3", "-c", SERVE, bound)
    assert process.stdout.readline() == "listening\n"
    for address in (("127.0.0.1", 3001), (machine.OWN_IPV4, 3000)):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address, timeout=20)
    with socket.create_connection(("127.0.0.1", 3000), timeout=20) as client:
        client.sendall(b"from the host")
        client.shutdown(socket.SHUT_WR)
        assert client.makefile("rb").read() == b"FROM THE HOST"
    process.communicate(timeout=20)
    assert process.returncode == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", 3000), timeout=20)


def test_publishing_a_port_that_is_taken_stops_the_run(bawn, net, workspace):
    net.tcp("localhost", 3000)
    assert "3000" in bawn.run("--publish", 3000, "--", "touch", "ran").check(125).stderr
    assert not (workspace / "ran").exists()
    bawn.run("--publish", 3001, "--", "touch", "ran").check()
    assert (workspace / "ran").exists()


def test_a_server_inside_can_use_the_port_of_an_allowed_host(bawn, net):
    server = net.http("a.test", port=8080)
    result = bawn.python(f"""
import socket, urllib.request
with socket.create_server(("", 8080)) as own:
    print(urllib.request.urlopen("{server.url}").read().decode(), end="")
    socket.create_connection(("localhost", 8080)).sendall(b"own")
    print(own.accept()[0].recv(3).decode())
""", "--allow-host", "a.test").check()
    assert result.stdout == "hello from a.test\nown\n"
