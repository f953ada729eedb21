"""`bawn proxy`: its protocols, listeners, token, reloads and what it hands to clients."""

import os
import signal
import socket
import subprocess

import pytest

from lab import machine
from lab.proxy import Proxy, basic, read_exactly, read_to_end
from lab.waiting import wait_for

ALLOW = ("--allow-host", "allowed.test")
HELLO = "hello from allowed.test\n"
TOKEN = "made-up-token-0123456789"
SECRET = "ghp_" + "MadeUpValue0" * 3
WITH_SECRET = {"env": {"GH_TOKEN": SECRET}}


def variables(text):
    return dict(line.split("=", 1) for line in text.splitlines())


@pytest.mark.parametrize("scheme", ["http", "socks5h"])
def test_only_allowed_hosts_are_reached(bawn, net, scheme):
    allowed = [net.https("allowed.test"), net.http("allowed.test")]
    others = [net.https("other.test"), net.http("other.test")]
    proxy = Proxy(bawn, *ALLOW)
    proxy.url = f"{scheme}://{proxy.address}"
    assert proxy.curl(*(server.url for server in allowed)) == HELLO * 2
    assert "hello" not in proxy.curl(*(server.url for server in others))
    assert not any(server.connections for server in others) and "other.test" not in net.dns.names
    assert proxy.event("allow")["target"] == "allowed.test:443"
    assert proxy.event("deny")["target"] == "other.test:443"
    proxy.announced("refused connect other.test:80")


def test_a_refusal_explains_itself(bawn):
    refusal = Proxy(bawn, *ALLOW).refusal("other.test:443")
    assert refusal.startswith("HTTP/1.1 403 host is not on the allow list\r\n")
    for text in ("X-Proxy-Error: blocked-by-allowlist\r\n", "--allow-host other.test:443",
                 "\r\n\r\nConnection blocked by network allowlist\n"):
        assert text in refusal


def test_a_refused_head_request_gets_no_body(bawn):
    proxy = Proxy(bawn, *ALLOW)
    head, whole = (proxy.ask(f"{method} http://other.test/ HTTP/1.0\r\n\r\n")
                   for method in ("HEAD", "GET"))
    assert head.endswith(b"\r\n\r\n") and whole.startswith(head + b"Connection blocked")


def test_each_request_on_one_connection_is_judged_by_its_own_target(bawn, net):
    servers = [net.http(name) for name in ("allowed.test", "second.test", "other.test")]
    proxy = Proxy(bawn, *ALLOW, "--allow-host", "second.test")
    answers = proxy.curl("-w", "%{num_connects}\n", *(server.url for server in servers))
    assert answers.startswith(f"{HELLO}1\nhello from second.test\n0\nConnection blocked")
    assert not servers[2].connections


def test_bytes_sent_before_the_answer_are_kept(bawn, net):
    net.tcp("allowed.test", 7)
    proxy = Proxy(bawn, *ALLOW)
    assert proxy.ask("CONNECT allowed.test:7 HTTP/1.0\r\n\r\nearly\n").endswith(b"\r\n\r\nearly\n")
    answer = proxy.ask(b"\x05\x01\x00" b"\x05\x01\x00\x03\x0callowed.test\x00\x07" b"early\n")
    assert answer == b"\x05\x00" b"\x05\x00\x00\x01" + bytes(6) + b"early\n"


def test_bad_requests_are_refused_and_the_proxy_goes_on(bawn, net):
    server = net.tcp("allowed.test", 7)
    proxy = Proxy(bawn, *ALLOW)
    greeting = b"\x05\x01\x00"
    for request, start in [
        (b"\x16\x03\x01\x00\x05hello", b"HTTP/1.1 400 "),
        (b"\x04\x01\x00\x07\xcb\x00\x71\x0a\x00", b"HTTP/1.1 400 "),
        (b"GET http://allowed.test:7/ HTTP/1.1\r\nX: " + b"x" * 100000, b"HTTP/1.1 431 "),
        (b"GET http://allowed.test:7/" + b"x" * 100000, b"HTTP/1.1 414 "),
        (b"CONNECT allowed.test HTTP/1.1\r\nHost: x\r\n\r\n", b"HTTP/1.1 40"),
        (b"CONNECT other.test@allowed.test:7 HTTP/1.1\r\nHost: x\r\n\r\n", b"HTTP/1.1 40"),
        (b"GET / HTTP/1.1\r\nHost: allowed.test:7\r\n\r\n", b"HTTP/1.1 404 "),
        (b"\x05\x01\x01", b"\x05\xff"),
        (greeting + b"\x05\x02\x00\x03\x0callowed.test\x00\x07", b"\x05\x00\x05\x07"),
        (greeting + b"\x05\x01\x00\x09", b"\x05\x00\x05\x08"),
        (greeting + b"\x04\x01\x00\x01", b"\x05\x00\x05\x01"),
        (greeting + b"\x05\x01\x01\x03\x0callowed.test\x00\x07", b"\x05\x00\x05\x01"),
        (greeting + b"\x05\x01\x00\x03\x0eallowed.test\x00x\x00\x07", b"\x05\x00\x05\x02"),
    ]:
        assert proxy.ask(request).startswith(start), request[:60]
    assert not server.connections
    proxy.connect("allowed.test:7").close()


def test_a_unix_socket_is_private_and_removed(bawn, net, outside):
    net.tcp("allowed.test", 7)
    path = outside / "proxy.sock"
    socket.create_server(str(path), family=socket.AF_UNIX).close()  # left by a crash
    path.chmod(0o777)
    proxy = Proxy(bawn, *ALLOW, "--listen", path)
    assert path.stat().st_mode & 0o777 == 0o600
    assert "in use" in bawn("proxy", "--listen", path).check(125).stderr
    with socket.socket(socket.AF_UNIX) as peer:
        peer.connect(str(path))
        peer.sendall(b"CONNECT allowed.test:7 HTTP/1.0\r\n\r\nping\n")
        peer.shutdown(socket.SHUT_WR)
        assert read_to_end(peer).endswith(b"\r\n\r\nping\n")
    proxy.process.terminate()
    assert proxy.process.wait(20) == 0 and not path.exists()


def test_bad_options_are_refused_and_lose_nothing(bawn):
    precious = bawn.write("precious", "short")
    for flags, complaint in [
        (["--listen", precious], "in use"),
        (["--listen", "example.test:80"], "not an address"),
        (["--listen", "0.0.0.0:0"], "needs a token"),
        (["--listen", f"{machine.OWN_IPV4}:0"], "needs a token"),
        (["--token-file", precious], "16 to 255"),
        (["--socket-mode", "rw"], "octal"),
    ]:
        assert complaint in bawn("proxy", *flags).check(125).stderr
    assert precious.read_text() == "short"


def test_the_token_is_demanded_in_every_protocol(bawn, net):
    secure, plain = net.https("allowed.test"), net.http("allowed.test")
    proxy = Proxy(bawn, *ALLOW, "--listen", f"{machine.OWN_IPV4}:0",
                  "--token-file", bawn.write("token", TOKEN + "\n"))
    for scheme in ("http", "socks5h"):
        for login in ("", f"me:{TOKEN[:-1]}@", f"me:{TOKEN}x@"):
            proxy.url = f"{scheme}://{login}{proxy.address}"
            assert "hello" not in proxy.curl(secure.url, plain.url)
    assert 'Proxy-Authenticate: Basic realm="bawn"' in proxy.refusal("allowed.test:443")
    assert proxy.ask("GET /env HTTP/1.0\r\n\r\n").startswith(b"HTTP/1.1 407 ")
    assert not secure.connections and not plain.connections
    for scheme in ("http", "socks5h"):
        proxy.url = f"{scheme}://me:{TOKEN}@{proxy.address}"
        assert proxy.curl(secure.url, plain.url) == HELLO * 2
    for value in (f"Bearer {TOKEN}", basic(TOKEN, "")):
        assert b" 200 " in proxy.ask(f"GET /env HTTP/1.0\r\nAuthorization: {value}\r\n\r\n")
    assert not any(request.headers["Proxy-Authorization"] for request in plain.requests)
    proxy.event("deny", "wrong token")
    assert TOKEN[:-1] not in proxy.log + str(proxy.events())


def test_a_reload_takes_effect_and_a_bad_one_changes_nothing(bawn, net):
    net.tcp("allowed.test", 7), net.tcp("other.test", 7)
    settings = bawn.settings({"network": {"allowedDomains": ["allowed.test"]}})
    proxy = Proxy(bawn, "--settings", settings)
    with proxy.connect("allowed.test:7") as earlier:
        bawn.write(settings, {"network": {"allowedDomains": ["other.test"]}})
        proxy.reload()
        for bad in ("{", {"network": {"allowedDomains": ["allowed.test"], "inspect": True}}):
            bawn.write(settings, bad)
            proxy.reload("the old policy stays")
        assert "403" in proxy.refusal("allowed.test:7")
        proxy.connect("other.test:7").close()
        earlier.sendall(b"still here\n")
        assert read_exactly(earlier, 11) == b"still here\n"


def test_clients_get_stand_ins_that_work_across_a_reload(bawn, net, outside):
    server = net.https("allowed.test")
    shared = outside / "for clients"
    proxy = Proxy(bawn, "--secret", "GH_TOKEN=allowed.test", "--client-dir", shared, **WITH_SECRET)
    proxy.reload()
    script = '. "$0/env.sh"; curl -sS -x "$1" -H "Authorization: Bearer $GH_TOKEN" "$2"'
    assert bawn.host("sh", "-c", script, shared, proxy.url, server.url).check().stdout == HELLO
    assert server.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
    for file in shared.iterdir():
        assert SECRET.encode() not in file.read_bytes() and b"PRIVATE" not in file.read_bytes()
        assert proxy.ask(f"GET /{file.name} HTTP/1.0\r\n\r\n").endswith(file.read_bytes())


def test_the_users_ca_keeps_stand_ins_across_restarts(bawn, ca, outside):
    key = bawn.write(outside / "ca.key", "")
    bawn.host("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
              "-nodes", "-subj", "/CN=own", "-keyout", key, "-out", outside / "ca.crt").check()
    own = bawn.settings({"network": {"tlsTerminate": {"caCertPath": str(outside / "ca.crt"),
                                                      "caKeyPath": str(key)}}})

    def provided(*flags):
        proxy = Proxy(bawn, "--secret", "GH_TOKEN=allowed.test", "--client-path", "/mnt/b", *flags,
                      **WITH_SECRET)
        return variables(bawn.host("curl", "-fsS", f"{proxy.url}/env").check().stdout)
    first = provided("--settings", own)
    assert first["SSL_CERT_FILE"] == "/mnt/b/bundle.pem"
    assert first == provided("--settings", own) != provided()


def test_the_status_listener_serves_only_health_and_metrics(bawn, net):
    server = net.tcp("allowed.test", 7)
    proxy = Proxy(bawn, *ALLOW, "--status", "0.0.0.0:0")
    proxy.refusal("other.test:7")
    proxy.address = proxy.announced("status listening on ").replace("0.0.0.0", machine.OWN_IPV4)
    assert proxy.ask("GET /healthz HTTP/1.0\r\n\r\n").endswith(b"\r\n\r\nok\n")
    assert b"\nbawn_proxy_refusals_total 1\n" in proxy.ask("GET /metrics HTTP/1.0\r\n\r\n")
    assert proxy.ask("GET /env HTTP/1.0\r\n\r\n").startswith(b"HTTP/1.1 404 ")
    assert proxy.refusal("allowed.test:7").startswith("HTTP/1.1 405 ") and not server.connections


def test_it_refuses_to_be_its_own_upstream(bawn):
    result = bawn("proxy", "--listen", "3128", env={"HTTPS_PROXY": "http://localhost:3128"})
    assert "this proxy itself" in result.check(125).stderr


def test_either_process_ends_with_the_other(bawn):
    proxy = Proxy(bawn)
    os.kill(int(proxy.gateway.name), signal.SIGKILL)
    assert proxy.process.wait(20) == 125 and "the gateway ended" in proxy.log
    proxy = Proxy(bawn)
    with proxy.open() as peer:
        proxy.process.kill()
        assert read_to_end(peer) == b""

    def closed():
        try:
            proxy.open().close()
        except ConnectionError:
            return True
    wait_for(closed, "the port to close")


def test_it_serves_and_stops_while_nobody_reads_its_stderr(bawn, net):
    server = net.http("allowed.test")
    process = bawn.popen("proxy", "--listen", "0", *ALLOW)
    address = process.stderr.readline().split()[-1]
    curl = ("curl", "-s", "-m", "20", "--noproxy", "", "-x", f"http://{address}")
    refused = bawn.host(*curl, "--fail-early", "http://h[1-3000].other.test/")
    assert refused.stdout.count("Connection blocked") == 3000
    assert bawn.host(*curl, server.url).stdout == HELLO
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 0
    assert 0 < process.stderr.read().count("refused connect") < 3000


@pytest.mark.needs_root
@pytest.mark.parametrize("listen", ["127.0.0.1:0", "[::1]:0"])
def test_another_user_is_served_only_if_the_proxy_is_told_to(bawn, net, listen):
    server = net.http("allowed.test")

    def as_stranger(url):
        return subprocess.run(["curl", "-s", "-m", "20", "-x", url, server.url], user=1501, env={},
                              cwd="/", capture_output=True, text=True, timeout=30).stdout
    proxy = Proxy(bawn, *ALLOW, "--listen", listen)
    assert "user 1501" in as_stranger(proxy.url) and not as_stranger(f"socks5h://{proxy.address}")
    assert "--any-user" in proxy.event("deny")["hint"] and not server.connections
    assert proxy.curl(server.url) == HELLO
    assert as_stranger(Proxy(bawn, *ALLOW, "--listen", listen, "--any-user").url) == HELLO
