"""Bytes through the gateway: dialling, ends of streams, back-pressure and limits."""

import hashlib
import random
import resource
import socket
import threading

import pytest

from lab import machine
from lab.proxy import Proxy, read_exactly, read_to_end, reset
from lab.waiting import wait_for


@pytest.fixture
def proxy(bawn):
    return Proxy(bawn, "--allow-host", "*.lab.test")


def resident_kib(proxy):
    return int((proxy.gateway / "status").read_text().split("RssAnon:")[1].split()[0])


def open_connections(proxy):
    """Not counting the one that asks."""
    metrics = proxy.ask("GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n").decode()
    return int(metrics.split("\nbawn_proxy_open_connections ")[1].split()[0]) - 1


def echoes(peer, text=b"ping\n"):
    peer.sendall(text)
    return read_exactly(peer, len(text)) == text


def test_bulk_data_arrives_intact_in_both_directions_at_once(proxy, net):
    net.tcp("a.lab.test", 7)
    data = b"\xff" + random.Random(1).randbytes(24 << 20)
    with proxy.connect("a.lab.test:7") as peer:
        def send():
            peer.sendall(data)
            peer.shutdown(socket.SHUT_WR)
        threading.Thread(target=send).start()
        assert hashlib.sha256(read_to_end(peer)).digest() == hashlib.sha256(data).digest()
    wait_for(lambda: open_connections(proxy) == 0, "the tunnel to end")


def test_the_tail_of_each_large_reply_arrives(proxy, net):
    size = (3 << 20) + 1

    def talker(peer):
        while peer.recv(1):
            peer.sendall(bytes(size))
    net.tcp("a.lab.test", 9, talker)
    with proxy.connect("a.lab.test:9") as peer:
        for _ in range(16):
            peer.sendall(b"?")
            assert len(read_exactly(peer, size)) == size


@pytest.mark.parametrize("sent", [b"", b"word", b"\x16", b"a line\n" * 50000], ids=len)
def test_the_reply_to_a_half_close_arrives(proxy, net, sent):
    net.tcp("a.lab.test", 9, lambda peer: peer.sendall(b"%d" % len(read_to_end(peer))))
    with proxy.connect("a.lab.test:9") as peer:
        peer.sendall(sent)
        peer.shutdown(socket.SHUT_WR)
        assert read_to_end(peer) == b"%d" % len(sent)


def test_a_client_can_go_on_after_the_servers_half_close(proxy, net):
    received = []

    def talker(peer):
        peer.shutdown(socket.SHUT_WR)
        received.append(read_to_end(peer))
    net.tcp("a.lab.test", 9, talker)
    with proxy.connect("a.lab.test:9") as peer:
        assert peer.recv(1) == b""
        peer.sendall(b"late\n")
    assert wait_for(lambda: received) == [b"late\n"]


def test_a_servers_reset_reaches_the_client_after_its_last_words(proxy, net):
    def talker(peer):
        peer.recv(10)
        peer.sendall(b"sorry")
        reset(peer)
    net.tcp("a.lab.test", 9, talker)
    with proxy.connect("a.lab.test:9") as peer:
        peer.sendall(b"go\n")
        assert read_exactly(peer, 5) == b"sorry"
        with pytest.raises(ConnectionResetError):
            peer.recv(1)


def test_a_clients_reset_reaches_the_server(proxy, net):
    endings = []

    def talker(peer):
        peer.sendall(peer.recv(10))
        try:
            endings.append(peer.recv(1))
        except ConnectionResetError:
            endings.append("reset")
    net.tcp("a.lab.test", 9, talker)
    peer = proxy.connect("a.lab.test:9")
    assert echoes(peer)
    reset(peer)
    assert wait_for(lambda: endings) == ["reset"]
    wait_for(lambda: open_connections(proxy) == 0, "the tunnel to end")


def test_urgent_data_does_not_end_a_tunnel(proxy, net):
    net.tcp("a.lab.test", 7)
    with proxy.connect("a.lab.test:7") as peer:
        assert all(echoes(peer) for _ in range(12))
        peer.send(b"!", socket.MSG_OOB)
        assert echoes(peer)


def test_stalled_readers_hold_back_their_servers_and_nobody_else(proxy, net):
    stalled = []

    def flood(peer):
        peer.recv(10)
        peer.settimeout(0.5)
        try:
            for _ in range(256):
                peer.sendall(bytes(1 << 20))
        except TimeoutError:
            stalled.append(peer.dup())
    net.tcp("a.lab.test", 9, flood)
    net.tcp("a.lab.test", 7)
    before = resident_kib(proxy)
    readers = [proxy.connect("a.lab.test:9") for _ in range(40)]  # more than there are pipes
    for reader in readers:
        reader.sendall(b"go\n")
    wait_for(lambda: len(stalled) == len(readers), "every server to stall")
    with proxy.connect("a.lab.test:7") as peer:
        assert echoes(peer)
    assert resident_kib(proxy) - before < 4096
    for opened in readers + stalled:
        opened.close()
    wait_for(lambda: open_connections(proxy) == 0, "the tunnels to end")


def test_past_the_limit_clients_are_told_and_the_others_go_on(bawn, net):
    net.tcp("a.lab.test", 7)
    proxy = Proxy(bawn, "--allow-host", "a.lab.test",
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    held = [proxy.connect("a.lab.test:7") for _ in range(16)]
    refusal = proxy.refusal("a.lab.test:7")
    assert refusal.startswith("HTTP/1.1 503 ") and "X-Proxy-Error: too-many-tunnels" in refusal
    proxy.event("fail", "16 connections are open")
    crowd = [proxy.open() for _ in range(80)]  # more than there are descriptors
    assert all(echoes(peer) for peer in held)
    for peer in held + crowd:
        peer.close()
    wait_for(lambda: open_connections(proxy) == 0, "the connections to end")
    with proxy.connect("a.lab.test:7") as peer:
        assert echoes(peer)


def test_a_name_is_resolved_once_and_dead_addresses_are_passed_over(proxy, net):
    server = net.tcp("203.0.113.77", 7)
    # One address refuses; at the other a full backlog leaves the handshake unanswered.
    with socket.create_server(("2001:db8::76", 7), family=socket.AF_INET6, backlog=0), \
            socket.create_connection(("2001:db8::76", 7)):
        net.dns.records["a.lab.test"] = ["2001:db8::76", "203.0.113.76", server.address]
        with proxy.connect("a.lab.test:7") as peer:
            assert echoes(peer)
    assert [query.type for query in net.dns.queries].count(1) == 1


def test_ipv6_names_and_literals(bawn, net):
    net.host("six.test", ipv4=False, ipv6=True)
    server = net.tcp("six.test", 7)
    proxy = Proxy(bawn, "--allow-host", "six.test", "--allow-host", "2001:db8::/64")
    for target in ("six.test:7", f"[{server.address}]:7"):
        with proxy.connect(target) as peer:
            assert echoes(peer)


@pytest.mark.parametrize("address, reason", [
    ("127.0.0.1", "resolved to a loopback address"),
    (machine.OWN_IPV4, "resolved to an address of this machine"),
    ("203.0.113.99", "resolved to a denied address"),
])
def test_an_allowed_name_cannot_lead_to_a_refused_address(bawn, net, address, reason):
    refused, allowed = net.tcp(address, 7), net.tcp("203.0.113.98", 7)
    net.dns.records.update({"bad.lab.test": [address], "both.lab.test": [address, allowed.address]})
    proxy = Proxy(bawn, "--allow-host", "*.lab.test", "--deny-host", "203.0.113.99")
    refusal = proxy.refusal("bad.lab.test:7")
    assert refusal.startswith(f"HTTP/1.1 403 {reason}\r\n")
    assert "X-Proxy-Error: blocked-by-sandbox-runtime" in refusal
    with proxy.connect("both.lab.test:7") as peer:
        assert echoes(peer)
    assert not refused.connections


def test_failures_say_what_failed(proxy, net):
    net.host("closed.lab.test")
    assert "502 cannot connect: Connection refused" in proxy.refusal("closed.lab.test:7")
    assert "502 cannot resolve the name" in proxy.refusal("unknown.lab.test:7")
    assert proxy.event("fail", "cannot resolve")["target"] == "unknown.lab.test:7"


def test_the_gateway_is_confined(bawn, both_users):
    proxy = Proxy(bawn)
    status = (proxy.gateway / "status").read_text()
    for line in ("NoNewPrivs:\t1", "Seccomp:\t2", "CapPrm:\t" + "0" * 16, "CapEff:\t" + "0" * 16):
        assert line + "\n" in status
    if bawn.uid != 0:
        assert bawn.host("cat", proxy.gateway / "environ").returncode != 0
        bawn.host("cat", proxy.gateway / "status").check()
