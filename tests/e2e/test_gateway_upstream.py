"""Going out through another proxy."""

import socket
import threading

import pytest

from lab.proxy import Proxy, Upstream, basic, read_exactly, read_head

ALLOW = ("--allow-host", "allowed.test", "--allow-host", "*.near.test")
LOGIN = ("me", "p@ss:word")
IN_URL = "me:p%40ss%3Aword@"
HELLO = "hello from allowed.test\n"


def start_upstream(net, scheme="http", login=None, certified="corp.test"):
    upstream = Upstream(net, login)
    tls = net.authority.issue(certified).server_context() if scheme == "https" else None
    net.tcp("corp.test", 3128, upstream, tls)
    return upstream


@pytest.mark.parametrize("scheme, verb", [("http", "CONNECT"), ("https", "CONNECT"),
                                          ("socks5h", "SOCKS")])
def test_each_kind_of_proxy_with_a_password(bawn, net, scheme, verb):
    upstream = start_upstream(net, scheme, LOGIN)
    server = net.https("allowed.test", lambda _: "x" * 3_000_000)
    net.tcp("allowed.test", 25, lambda peer: peer.sendall(b"220 hello\r\n"))
    proxy = Proxy(bawn, *ALLOW, env={"https_proxy": f"{scheme}://{IN_URL}corp.test:3128/"})
    assert proxy.curl(server.url) == "x" * 3_000_000
    with proxy.connect("allowed.test:25") as peer:
        assert read_exactly(peer, 100) == b"220 hello\r\n"
    assert "403" in proxy.refusal("other.test:443")
    assert upstream.seen == [f"{verb} allowed.test:443", f"{verb} allowed.test:25"]
    assert "allowed.test" not in net.dns.names


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_wrong_password_is_explained_and_never_shown(bawn, net, scheme):
    start_upstream(net, scheme, LOGIN)
    server = net.https("allowed.test")
    proxy = Proxy(bawn, *ALLOW, env={"ALL_PROXY": f"{scheme}://me:mistaken@corp.test:3128"})
    refusal = proxy.refusal("allowed.test:443")
    assert "502 upstream proxy corp.test:3128: rejected the user and password" in refusal
    proxy.event("fail", "rejected")
    assert "mistaken" not in refusal + proxy.log + str(proxy.events())
    assert not server.connections


def test_an_https_proxy_must_prove_its_name(bawn, net):
    upstream = start_upstream(net, "https", certified="someone.test")
    proxy = Proxy(bawn, *ALLOW, env={"HTTPS_PROXY": f"https://{IN_URL}corp.test:3128"})
    assert "TLS failed: hostname mismatch" in proxy.refusal("allowed.test:443")
    assert not upstream.seen


@pytest.mark.parametrize("certified, trusted", [("*.corp.test", True), ("p*.corp.test", False)])
def test_a_proxy_may_show_only_a_whole_wildcard(bawn, net, certified, trusted):
    upstream = Upstream(net)
    net.tcp("proxy.corp.test", 3128, upstream, net.authority.issue(certified).server_context())
    server = net.https("allowed.test")
    proxy = Proxy(bawn, *ALLOW, env={"HTTPS_PROXY": "https://proxy.corp.test:3128"})
    assert (proxy.curl(server.url) == HELLO) == trusted == bool(upstream.seen)


def test_trace_does_not_bring_the_password_back(bawn, net):
    def echo(peer):
        peer.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + read_head(peer).encode())
    net.tcp("corp.test", 3128, echo)
    proxy = Proxy(bawn, *ALLOW, env={"HTTP_PROXY": f"{IN_URL}corp.test:3128"})
    traced = proxy.curl("-X", "TRACE", "http://allowed.test/")
    assert traced.startswith("TRACE http://allowed.test/ ") and basic(*LOGIN) not in traced
    assert basic(*LOGIN) in proxy.curl("http://allowed.test/")


@pytest.mark.parametrize("how", [[], ["--proxytunnel"]])
def test_plain_http_needs_no_connect(bawn, net, how):
    upstream = start_upstream(net, login=LOGIN)
    proxy = Proxy(bawn, *ALLOW, env={"HTTP_PROXY": f"{IN_URL}corp.test:3128"})
    assert proxy.curl(*how, "http://allowed.test/a?b") == "forwarded\n"
    assert upstream.seen == ["GET http://allowed.test/a?b"]


def test_settings_beat_variables_and_no_proxy_goes_direct(bawn, net):
    upstream = start_upstream(net)
    far, near = net.https("allowed.test"), net.https("a.near.test")
    settings = bawn.settings({"network": {"parentProxy": {"https": "http://corp.test:3128"}}})
    proxy = Proxy(bawn, *ALLOW, "--settings", settings,
                  env={"HTTPS_PROXY": "http://corp.test:1", "no_proxy": "x.test, .near.test"})
    assert proxy.curl(far.url, near.url) == HELLO + "hello from a.near.test\n"
    assert upstream.seen == ["CONNECT allowed.test:443"]


def test_a_dead_proxy_is_not_bypassed(bawn, net):
    net.host("corp.test")
    server = net.https("allowed.test")
    proxy = Proxy(bawn, *ALLOW, env={"HTTPS_PROXY": "corp.test:3128"})
    proxy.reload()  # by now the gateway has wiped most of its environment
    assert "upstream proxy corp.test:3128: cannot connect" in proxy.refusal("allowed.test:443")
    assert not server.connections


def test_a_malformed_variable_stops_the_start(bawn):
    result = bawn("proxy", "--listen", "0", env={"HTTP_PROXY": "ftp://me:hidden@corp.test"})
    assert "HTTP_PROXY" in result.check(125).stderr and "hidden" not in result.stderr


@pytest.mark.parametrize("key, verb", [("httpProxyPort", "CONNECT"), ("socksProxyPort", "SOCKS")])
def test_an_external_proxy_port(bawn, net, key, verb):
    upstream, server = Upstream(net), net.https("allowed.test")
    port = net.tcp("localhost", 0, upstream).port
    proxy = Proxy(bawn, *ALLOW, "--settings", bawn.settings({"network": {key: port}}))
    assert proxy.curl(server.url) == HELLO
    assert upstream.seen == [f"{verb} allowed.test:443"]


def test_a_mitm_proxy_gets_only_its_domains(bawn, net, outside):
    upstream, listed, other = Upstream(net), net.https("allowed.test"), net.https("a.near.test")
    mitm = {"socketPath": str(outside / "mitm"), "domains": ["allowed.test"]}
    with socket.create_server(mitm["socketPath"], family=socket.AF_UNIX) as listener:
        (outside / "mitm").chmod(0o666)

        def serve():
            with listener.accept()[0] as client:
                upstream(client)
        threading.Thread(target=serve, daemon=True).start()
        proxy = Proxy(bawn, *ALLOW, "--settings", bawn.settings({"network": {"mitmProxy": mitm}}))
        assert proxy.curl(other.url, listed.url) == "hello from a.near.test\n" + HELLO
    assert upstream.seen == ["CONNECT allowed.test:443"]
