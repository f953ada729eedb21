"""bawn firewall, in a network namespace that each test makes and cables to the lab."""

import contextlib
import json
import os
import re
import signal
import socket
from pathlib import Path

import pytest

from lab import container, machine, paths, tools
from lab.waiting import wait_for

pytestmark = pytest.mark.root

LOG = "/run/bawn-firewall/log"
ALLOW = ("--allow-host", "allowed.test")
STANDINS = ("28.18.", "28.19.")
PYTHON = ("/usr/bin/python3", "-uSc")

# Sends one query and prints the last four bytes of the reply, or the error.
ASK = r"""
import socket, sys
name, server, port, source = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
labels = b"".join(bytes([len(part)]) + part.encode() for part in name.split("."))
s = socket.socket(socket.AF_INET6 if ":" in server else socket.AF_INET, socket.SOCK_DGRAM)
s.settimeout(20)
s.bind(("", source))
try:
    s.sendto(b"id\1\0\0\1\0\0\0\0\0\0" + labels + b"\0\0\1\0\1", (server, port))
    reply = s.recv(512)
    print(socket.inet_ntoa(reply[-4:]) if reply[7] else "no such name")
except OSError as error:
    print(type(error).__name__)
"""

# Docker's arrangement: a resolver on a random port, which forwards from inside as root.
DOCKER_RESOLVER = f"""
import socket
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
s.bind(("127.0.0.11", 41053))
print("ready")
for _ in range(100):
    query, client = s.recvfrom(512)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as upstream:
        upstream.sendto(query, ("{machine.NAMESERVER}", 53))
        s.sendto(upstream.recv(512), client)
"""
DOCKER_RULES = """table ip nat {
    chain OUTPUT { type nat hook output priority -100
        ip daddr 127.0.0.11 udp dport 53 dnat to 127.0.0.11:41053
    }
}
"""


@pytest.fixture
def box(bawn):
    tools.system("nft")
    with contextlib.closing(container.Container(bawn)) as made:
        yield made


def fetch(box, url, *flags):
    return box.agent("curl", "-gsS", "--max-time", "20", *flags, url)


def ask(box, name, server=machine.NAMESERVER, port=53, source=0):
    return box.agent(*PYTHON, ASK, name, server, port, source).check().stdout.strip()


def state(box):
    return box.agent(paths.BAWN, "firewall", "--status", "--json").json()["state"]


def assert_closed(box, server):
    before = len(server.connections)
    assert fetch(box, f"http://{server.address}").returncode == 7
    assert len(server.connections) == before
    assert state(box) == "closed"


def test_filters_by_name_and_logs(box, net):
    allowed, other = net.https("allowed.test"), net.https("other.test")
    assert fetch(box, other.url).stdout == "hello from other.test\n"
    assert state(box) == "off"
    net.dns.queries.clear()
    box.firewall(*ALLOW, *ALLOW, "--allow-host", "dead.test").check()
    assert not net.dns.queries and not allowed.connections, "the self-check contacts nobody"

    assert fetch(box, allowed.url).stdout == "hello from allowed.test\n"
    assert fetch(box, "https://dead.test").returncode != 0
    assert fetch(box, other.url).returncode == 6
    assert fetch(box, f"https://{other.address}").returncode == 7
    assert box.root("curl", "-s", f"https://{other.address}").returncode == 7
    assert len(other.connections) == 1 and "other.test" not in net.dns.names
    for line in ("refused connect other.test", f"refused connect {other.address}:443",
                 "failed connect dead.test:443"):
        wait_for(lambda: line in box.read(LOG), line)
    assert "The firewall is on" in box.firewall("--status").check().stdout


def test_addresses_rotate_and_a_neighbour_is_refused(box, net):
    first, second = net.http("203.0.113.70"), net.http("203.0.113.71")
    net.dns.records["allowed.test"] = net.dns.records["neighbour.test"] = [first.address]
    secure = net.https("neighbour.test")
    box.firewall(*ALLOW).check()
    assert first.name in fetch(box, "http://allowed.test").stdout
    assert fetch(box, secure.url, "--connect-to", "::allowed.test:").returncode == 35
    assert "hello" not in fetch(box, "http://allowed.test", "-H", "Host: neighbour.test").stdout
    assert fetch(box, f"http://{first.address}", "-H", "Host: allowed.test").returncode == 7
    assert not secure.connections and len(first.requests) == 1
    net.dns.records["allowed.test"] = [second.address]
    # The gateway keeps an answer for some seconds.
    slowly = ("http://allowed.test/[1-2]", "--no-globoff", "--rate", "2/s")
    wait_for(lambda: second.name in fetch(box, *slowly).stdout, "the new address")


def test_ipv6_and_address_rules(box, net):
    net.host("allowed.test", ipv4=False, ipv6=True)
    net.http("allowed.test")
    listed = [net.http("2001:db8::70"), net.http("203.0.113.70")]
    unlisted, other_port = net.http("2001:db8::80"), net.http("203.0.113.70", port=81)
    assert fetch(box, unlisted.url).returncode == 0
    box.firewall(*ALLOW, "--allow-host", "2001:db8::70/124", "--allow-host", "203.0.113.64/28:80",
                 "--allow-host", "203.0.113.70:80").check()
    assert fetch(box, "http://allowed.test").stdout == "hello from allowed.test\n"
    for server in listed:
        assert fetch(box, server.url).stdout == f"hello from {server.name}\n"
    assert fetch(box, unlisted.url).returncode == 7
    assert fetch(box, other_port.url).returncode != 0
    assert len(unlisted.connections) == 1 and not other_port.connections
    assert ask(box, "allowed.test", "2001:db8::53").startswith(STANDINS)
    wait_for(lambda: "refused connect [2001:db8::80]:80" in box.read(LOG), "the log")


def test_a_container_without_ipv4_gets_a_route(box, net):
    net.http("2001:db8::70")
    box.root("ip", "-4", "address", "flush", "dev", "eth0").check()
    box.firewall("--allow-host", "2001:db8::70").check()
    assert fetch(box, "http://[2001:db8::70]").returncode == 0
    assert "28.18.0.1" in box.root("ip", "address").stdout
    box.firewall("--remove").check()
    assert "28.18.0.1" not in box.root("ip", "address").stdout


def test_no_query_or_datagram_leaves(box, net):
    net.http("allowed.test")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.bind((net.host("allowed.test")[0], 443))
        box.firewall(*ALLOW, "--allow-host", listener.getsockname()[0]).check()
        assert ask(box, "x.test", *listener.getsockname()) == "PermissionError"
        with pytest.raises(BlockingIOError):
            listener.recv(1, socket.MSG_DONTWAIT)
    assert ask(box, "secret.leak.test") == "no such name"
    assert ask(box, "allowed.test").startswith(STANDINS)
    assert not net.dns.queries

    # The kernel still remembers the gateway's own lookup, whose port is now free.
    fetch(box, "http://allowed.test").check()
    flows = box.root("cat", "/proc/net/nf_conntrack").stdout
    ports = re.findall(rf"sport=(\d+) dport=53 .* mark={0x6261776e}", flows)
    assert ports
    assert ask(box, "secret.leak.test", source=ports[0]) == "PermissionError"
    assert net.dns.names == {"allowed.test"}


def test_a_loopback_address_does_not_leave_through_another_device(box):
    send = ("import socket; s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM);"
            "s.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b'eth0');"
            "s.sendto(b'x', ('127.0.0.1', 9))")
    box.agent(*PYTHON, send).check()
    box.firewall().check()
    assert "PermissionError" in box.agent(*PYTHON, send).check(1).stderr


@pytest.mark.parametrize("tracked", [False, True])
def test_open_connections_do_not_survive(box, net, tracked):
    heard = []
    server = net.tcp("allowed.test", 7, lambda peer: heard.extend(iter(lambda: peer.recv(99), b"")))
    if tracked:
        box.root("nft", "-f", "-", input=DOCKER_RULES).check()
    client = box.popen(*PYTHON, f"""
import socket
s = socket.create_connection(("{server.address}", 7), 20)
s.send(b"before")
input()
try:
    s.send(b"after")
    s.recv(1)
except OSError as error:
    print(type(error).__name__)
""")
    wait_for(lambda: heard, "the first message")
    box.firewall(*ALLOW).check()
    assert client.communicate("\n", 60)[0] == "ConnectionResetError\n"
    assert heard == [b"before"]


def test_an_upload_is_delivered_after_the_gateway_has_closed_its_socket(box, net):
    sizes = []
    net.tcp("allowed.test", 9, lambda peer: (
        peer.shutdown(socket.SHUT_WR),
        sizes.append(sum(map(len, iter(lambda: peer.recv(4096), b""))))))
    box.firewall(*ALLOW).check()
    box.agent(*PYTHON, "import socket; socket.create_connection(('allowed.test', 9), 20)"
                       ".sendall(bytes(8 << 20))").check()
    assert wait_for(lambda: sizes, "the upload") == [8 << 20]


def test_only_published_ports_are_reached_from_outside(box):
    server = box.popen(*PYTHON, """
import socket
listeners = [socket.create_server(("", port)) for port in (8000, 8001)]
print("ready")
for _ in range(3):
    listeners[0].accept()[0].send(b"hello")
""")
    assert server.stdout.readline() == "ready\n"
    box.firewall("--publish", "8000").check()
    with socket.create_connection((container.IPV4, 8000), 20) as client:
        assert client.recv(5) == b"hello"
    with pytest.raises(TimeoutError):
        socket.create_connection((container.IPV4, 8001), 0.3)
    for own in ("127.0.0.1", container.IPV4):
        box.agent(*PYTHON, f"import socket; socket.create_connection(('{own}', 8001), 20)").check()


def test_dockers_resolver_serves_only_the_gateway(box, net):
    net.http("allowed.test")
    box.cover("/etc/resolv.conf", "nameserver 127.0.0.11\noptions ndots:0\n")
    box.root("nft", "-f", "-", input=DOCKER_RULES).check()
    assert box.popen(*PYTHON, DOCKER_RESOLVER, uid=0).stdout.readline() == "ready\n"
    assert ask(box, "allowed.test", "127.0.0.11", 41053) == net.host("allowed.test")[0]
    assert "inside the firewall" not in box.firewall(*ALLOW).check().stderr
    assert fetch(box, "http://allowed.test").stdout == "hello from allowed.test\n"
    assert ask(box, "leak.test", "127.0.0.11") == ask(box, "leak.test") == "no such name"
    assert ask(box, "leak.test", "127.0.0.11", 41053) == "PermissionError"
    assert box.root("getent", "hosts", "leak.test").returncode == 2
    assert net.dns.names == {"allowed.test"}
    box.firewall("--remove").check()
    assert ask(box, "allowed.test", "127.0.0.11") == net.host("allowed.test")[0]


def test_names_in_the_hosts_file(box, net):
    database, other = net.tcp("203.0.113.70", 5432), net.http("203.0.113.71")
    web = net.http("203.0.113.70")
    box.cover("/etc/hosts", "127.0.0.1 localhost\n203.0.113.70 near db.test web.test # other.test\n"
                            "203.0.113.71\tother.test")
    box.firewall("--allow-host", "db.test:5432", "--allow-host", "web.test:80").check()
    assert box.agent(*PYTHON, "import socket; s = socket.create_connection(('db.test', 5432), 20);"
                              "s.send(b'x\\0'); print(s.recv(1))").stdout == "b'x'\n"
    assert fetch(box, "http://web.test").stdout == f"hello from {web.name}\n"
    assert "hello" not in fetch(box, "http://near").stdout
    assert fetch(box, "http://other.test").returncode == 7
    assert len(database.connections) == len(web.requests) == 1 and not other.connections


def test_a_second_start_replaces_the_first_and_remove_ends_it(box, net):
    allowed, other = net.http("allowed.test"), net.http("other.test")
    box.firewall(*ALLOW, "--gateway-id", "4242").check()
    first = box.processes()
    box.firewall("--allow-host", "other.test", "--gateway-id", "4242").check()
    assert sorted(box.processes().values()) == ["bawn", "bawn-gateway", "cat"]
    assert len(first.keys() & box.processes().keys()) == 1
    assert fetch(box, allowed.url).returncode == 6 and fetch(box, other.url).returncode == 0
    assert "only root" in box.agent(paths.BAWN, "firewall", "--remove").check(125).stderr
    assert state(box) == "on"
    for _ in range(2):
        box.firewall("--remove").check()
    wait_for(lambda: list(box.processes().values()) == ["cat"], "the daemon to end")
    assert fetch(box, allowed.url).returncode == 0
    assert box.root("nft", "list", "ruleset").stdout == ""
    assert "is off" in box.firewall("--status").check(1).stdout


def test_an_address_kept_over_a_second_start_leads_to_no_other_host(box, net):
    kept, _, added = (net.tcp(name, 7) for name in ("kept.test", "gone.test", "added.test"))
    box.firewall("--allow-host", "gone.test", "--allow-host", "kept.test").check()
    old = {name: ask(box, name) for name in ("gone.test", "kept.test")}
    box.firewall("--allow-host", "added.test", "--allow-host", "kept.test").check()
    assert ask(box, "added.test") not in old.values()
    echo = ("import socket, sys; s = socket.create_connection((sys.argv[1], 7), 20);"
            "s.send(b'x\\0'); print(s.recv(1))")
    assert box.agent(*PYTHON, echo, old["kept.test"]).stdout == "b'x'\n"
    assert box.agent(*PYTHON, echo, old["gone.test"]).stdout != "b'x'\n"
    assert len(kept.connections) == 1 and not added.connections


@pytest.mark.parametrize("victim", ["bawn", "bawn-gateway"])
def test_it_stays_closed_when_the_gateway_dies(box, net, victim):
    server = net.http("allowed.test")
    flags = (*ALLOW, "--allow-host", server.address)
    box.firewall(*flags).check()
    fetch(box, server.url).check()
    os.kill({name: pid for pid, name in box.processes().items()}[victim], signal.SIGKILL)
    wait_for(lambda: list(box.processes().values()) == ["cat"], "both processes to end")
    assert fetch(box, server.url).returncode == 6
    assert_closed(box, server)
    assert victim == "bawn" or "the gateway ended" in box.read(LOG)
    box.firewall(*flags).check()
    fetch(box, server.url).check()


@pytest.mark.parametrize("flags, complaint", [
    (("--settings", "/etc/hostname.missing"), "hostname.missing"),
    (("--alow-host", "allowed.test"), "did you mean --allow-host"),
    (("--events", "/run/missing/events"), "cannot write events"),
    (("--gateway-id", str(machine.USER.uid)), "belongs to an account"),
])
def test_any_error_leaves_it_closed(box, net, flags, complaint):
    server = net.http("allowed.test")
    result = box.firewall("--allow-host", server.address, *flags).check(125)
    assert complaint in result.stderr and "the network is closed" in result.stderr
    assert_closed(box, server)


def test_the_self_check_notices_other_rules_and_missing_ones(box, net):
    server = net.http("allowed.test")
    box.firewall(*ALLOW).check()
    box.root("nft", "insert rule inet bawn_firewall output accept").check()
    box.root("nft", "insert rule inet bawn_firewall postrouting accept").check()
    box.root("nft", "insert rule inet bawn_firewall output ip daddr 127.0.0.11 drop").check()
    assert "faulty: a packet gets out through eth0" in box.firewall("--status").check(1).stdout
    box.root("nft", "-f", "-", input="""table ip other {
        chain out { type filter hook output priority 0; oif != lo drop; }
    }\n""").check()
    assert "keeps the gateway from sending" in box.firewall(*ALLOW).check(125).stderr
    box.root("nft", "delete table ip other").check()
    assert_closed(box, server)


def test_the_gateways_id_is_nobody_elses(box):
    box.cover("/etc/subuid", "lab:65000:101\n")
    squatter = box.popen("sh", "-c", "echo ready; exec cat", uid=65101)
    assert squatter.stdout.readline() == "ready\n"
    box.firewall().check()
    for pid in (pid for pid, name in box.processes().items() if name.startswith("bawn")):
        status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").open())
        assert status["Uid"].split() == status["Gid"].split() == ["65102"] * 4
        assert not status["Groups"].split() and int(status["CapPrm"], 16) == 0
        assert int(status["NoNewPrivs"]) == 1
    assert box.root("find", "/run", "-uid", "65102").check().stdout == ""
    assert "subuid" in box.firewall("--gateway-id", "65000").check(125).stderr


@pytest.mark.parametrize("disguise", [
    "mount -t tmpfs none /proc/sys/net/core; touch /proc/sys/net/core/netdev_max_backlog",
    "mount -t tmpfs none /proc/sys/net",
])
def test_the_machines_own_network_needs_force(box, disguise):
    box.root("sh", "-ec", disguise).check()
    assert "nothing was changed" in box.firewall(*ALLOW).check(125).stderr
    box.firewall("--alow-host").check(125)
    assert box.root("nft", "list", "ruleset").check().stdout == ""
    box.firewall(*ALLOW, "--force").check()
    assert state(box) == "on"


def test_without_net_admin_it_says_so(box):
    result = box.root("setpriv", "--bounding-set", "-net_admin", paths.BAWN, "firewall").check(125)
    assert "--cap-add=NET_ADMIN" in result.stderr and "network is closed" not in result.stderr


def test_secrets_request_rules_and_events(box, net, bawn):
    server = net.https("allowed.test")
    settings = bawn.settings({"network": {"denyWrite": ["allowed.test"]},
                              "filesystem": {"denyRead": ["/opt"]}})
    settings.chmod(0o666)
    token = "made-up-0123456789abcdef"
    started = box.firewall("--secret", "TOKEN=allowed.test", "--settings", settings,
                           "--events", "/run/events", env={"TOKEN": token}).check()
    assert "does not enforce filesystem.denyRead" in started.stderr
    assert "users other than root can change" in started.stderr
    result = box.agent("sh", "-c", """. /run/bawn-firewall/env.sh; echo $TOKEN
        curl -s -H "Authorization: Bearer $TOKEN" https://allowed.test
        curl -s -d x https://allowed.test""")
    assert "hello from allowed.test" in result.stdout and token not in result.stdout
    assert [request.headers["Authorization"] for request in server.requests] == [f"Bearer {token}"]
    wait_for(lambda: ("request", "deny") in {
        (event["kind"], event.get("outcome"))
        for event in map(json.loads, box.read("/run/events").splitlines())}, "the event")
