"""The name in a TLS hello or a Host field must be the name that was allowed."""

import socket
import ssl
import time

import pytest

from lab.proxy import Proxy, client_hello, read_exactly, read_head, read_to_end
from lab.waiting import wait_for

POSTGRES_TLS_REQUEST = bytes.fromhex("0000000804d2162f")
ACCESS_DENIED = bytes.fromhex("15030300020231")
RETRY_REQUEST = bytes.fromhex("16030300260200002203" "03cf21ad74e59a6111be1d8c021e65b891"
                              "c2a211167abb8c5e079e09e2c8a8339c")
NAMES = pytest.mark.parametrize("name", ["allowed.test", "other.test"])


@pytest.fixture
def proxy(bawn):
    return Proxy(bawn, "--allow-host", "allowed.test", "--allow-host", "203.0.113.200")


class Recorder:
    """A server that follows a script of (bytes to wait for, answer), then records the rest."""

    def __init__(self, net, *script, host="allowed.test"):
        self.script, self.rests = script, []
        net.tcp(host, 4000, self)

    def __call__(self, peer):
        for count, answer in self.script:
            read_exactly(peer, count)
            peer.sendall(answer)
        self.rests.append(read_to_end(peer))

    def got(self, client):
        """Ends the client's side and returns what reached the server."""
        try:
            client.shutdown(socket.SHUT_WR)
        except OSError:
            pass
        return wait_for(lambda: self.rests, "the server to finish")[0]


def in_records(hello, size):
    body = hello[5:]
    pieces = [body[at:at + size] for at in range(0, len(body), size)]
    return b"".join(hello[:3] + len(piece).to_bytes(2, "big") + piece for piece in pieces)


def dribble(peer, data, slow_bytes=12):
    for at in range(slow_bytes):
        peer.sendall(data[at:at + 1])
        time.sleep(0.005)  # so that each byte is a read of its own
    peer.sendall(data[slow_bytes:])


def test_a_real_handshake_works_only_with_the_allowed_name(proxy, net):
    server = net.https("allowed.test")
    context = ssl.create_default_context()
    with pytest.raises(ssl.SSLError, match="(?i)access.denied"):
        context.wrap_socket(proxy.connect("allowed.test:443"), server_hostname="other.test")
    assert "other.test" in proxy.event("deny", "TLS server name")["reason"]
    assert proxy.curl(server.url) == "hello from allowed.test\n"
    assert server.server_names == ["allowed.test"]


def test_a_real_handshake_with_a_retry_request_works(proxy, net):
    context = net.authority.issue("allowed.test").server_context()
    context.set_ecdh_curve("secp521r1")  # no client guesses this one
    assert proxy.curl(net.http("allowed.test", None, 443, context).url).startswith("hello")


@NAMES
def test_splitting_and_waiting_change_nothing(proxy, net, name):
    server = Recorder(net, (0, b"greeting"))
    hello = in_records(client_hello(name), 7)
    with proxy.connect("allowed.test:4000") as peer:
        assert read_exactly(peer, 8) == b"greeting"
        dribble(peer, hello)
        assert server.got(peer) == (hello if name == "allowed.test" else b"")


@pytest.mark.parametrize("name", [None, "ALLOWED.test"])
def test_a_hello_with_no_name_or_another_spelling_passes(proxy, net, name):
    server, hello = Recorder(net), client_hello(name)
    with proxy.connect("allowed.test:4000") as peer:
        peer.sendall(hello)
        assert server.got(peer) == hello


@NAMES
def test_an_allowed_address_takes_only_allowed_names(proxy, net, name):
    server, hello = Recorder(net, host="203.0.113.200"), client_hello(name)
    with proxy.connect("203.0.113.200:4000") as peer:
        peer.sendall(hello)
        assert server.got(peer) == (hello if name == "allowed.test" else b"")


@NAMES
def test_the_second_hello_after_a_retry_request_is_checked(proxy, net, name):
    first, second = client_hello("allowed.test"), client_hello(name)
    between = bytes.fromhex("140303000101" "1703030002abcd")
    server = Recorder(net, (len(first), RETRY_REQUEST), (len(between), b"."))
    with proxy.connect("allowed.test:4000") as peer:
        peer.sendall(first + between)
        assert read_exactly(peer, len(RETRY_REQUEST) + 1) == RETRY_REQUEST + b"."
        peer.sendall(second)
        assert server.got(peer) == (second if name == "allowed.test" else b"")


@NAMES
@pytest.mark.parametrize("request_", [POSTGRES_TLS_REQUEST, b"STARTTLS\r\n"], ids=["psql", "smtp"])
def test_starttls_works_and_is_checked(proxy, net, name, request_):
    server, hello = Recorder(net, (len(request_), b"S")), client_hello(name)
    with proxy.connect("allowed.test:4000") as peer:
        peer.sendall(request_)
        assert peer.recv(1) == b"S"
        peer.sendall(hello)
        if name != "allowed.test":
            assert read_to_end(peer) == ACCESS_DENIED
        assert server.got(peer) == (hello if name == "allowed.test" else b"")


@NAMES
def test_the_host_of_a_dribbled_request_is_checked(proxy, net, name):
    server = net.http("allowed.test", port=4000)
    with proxy.connect("allowed.test:4000") as peer:
        dribble(peer, f"GET /page HTTP/1.1\r\nHost: {name}:4000\r\n\r\n".encode())
        status = read_head(peer).split()[1]
    whole = [request for request in server.requests if request.headers["Host"]]
    assert (status, len(whole)) == (("200", 1) if name == "allowed.test" else ("421", 0))


def test_a_few_letters_without_a_newline_do_not_stall(proxy, net):
    net.tcp("allowed.test", 7)
    with proxy.connect("allowed.test:7") as peer:
        for word in (b"GET", b" key", b"\r\n", b"\x16"):
            peer.sendall(word)
            assert read_exactly(peer, len(word)) == word


def test_opaque_tunnels_can_be_refused(bawn, net):
    opaque, web = net.tcp("allowed.test", 7), net.http("allowed.test")
    settings = bawn.settings({"network": {"refuseOpaqueTunnels": True}})
    proxy = Proxy(bawn, "--settings", settings, "--allow-host", "allowed.test")
    assert "403 connections that cannot be inspected" in proxy.refusal("allowed.test:7")
    with proxy.connect("allowed.test:80") as peer:
        peer.sendall(b"SSH-2.0-client\r\n")
        assert read_to_end(peer) == b""
    assert not opaque.connections and not web.connections
    assert proxy.curl("--proxytunnel", web.url) == "hello from allowed.test\n"
