"""Terminated TLS: who is trusted, what is left alone, and the protocols that stream."""

import queue
import re
import ssl
import threading

import pytest

from lab.authority import Authority
from lab.http import Response
from lab.wire import answering, gateway_peak_kib

INSPECT = ("--inspect", "--allow-host", "a.test")
SECRET = ("--secret", "TOKEN=a.test")
REAL = "made-up-3f9c2b7e41d8a605"
STATUS = "curl -s -w ' %{http_code}' "


def terminate(bawn, **settings):
    return "--settings", bawn.settings({"network": {"tlsTerminate": settings}})


def test_only_hosts_that_need_it_are_terminated(bawn, net, ca):
    for name in ("a.test", "b.test", "c.test"):
        net.https(name)
    # With only the lab's root, curl succeeds just where it sees the server's own certificate.
    script = f"""for name in a b c; do
        curl -s https://$name.test/ >/dev/null || echo broken
        curl -s --cacert {ca.path} --capath /none https://$name.test/ || echo terminated
    done"""
    hosts = ("--allow-host", "b.test", "--allow-host", "c.test")
    off = bawn.settings({"network": {"inspect": False}})
    result = bawn.sh(script, *SECRET, *hosts, "--settings", off, env={"TOKEN": REAL})
    assert result.stdout == "terminated\nhello from b.test\nhello from c.test\n"
    result = bawn.sh(script, *INSPECT, *hosts, *terminate(bawn, excludeDomains=["c.test"]))
    assert result.stdout == "terminated\nterminated\nhello from c.test\n"
    result = bawn.sh(script, "--allow-host", "a.test", *hosts, "--no-inspect", "b.test")
    assert result.stdout == "terminated\nhello from b.test\nterminated\n"


def test_the_server_gets_a_closure_alert(bawn, net):
    endings = queue.Queue()

    def talk(peer):
        answering(b"HTTP/1.1 204 No Content\r\n\r\n")(peer)
        peer.suppress_ragged_eofs = False
        try:
            endings.put(peer.recv(1))
        except OSError as error:
            endings.put(error)
    context = net.authority.issue("a.test").server_context()
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    net.tcp("a.test", 443, talk, context)
    assert bawn.sh(STATUS + "https://a.test/", *INSPECT).stdout == " 204"
    assert endings.get(timeout=20) == b""


@pytest.mark.parametrize("fault, words", [
    ("stranger", "unable to get local issuer"), ("expired", "expired"), ("name", "mismatch")])
def test_a_server_that_is_not_verified_gets_no_request(bawn, net, ca, outside, fault, words):
    issuer = Authority(outside / "ca", "stranger") if fault == "stranger" else ca
    identity = issuer.issue("b.test" if fault == "name" else "a.test", expired=fault == "expired")
    server = net.http("a.test", port=443, tls=identity.server_context())
    result = bawn.sh(STATUS + '-H "X-Key: $TOKEN" https://a.test/', *SECRET, env={"TOKEN": REAL})
    assert words in result.stdout and result.stdout.endswith(" 502")
    assert "certificate is not trusted" in result.stderr
    assert server.connections and not server.requests


@pytest.mark.parametrize("way", ["settings", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "directory"])
def test_a_private_authority_can_be_trusted(bawn, net, outside, way):
    private = Authority(outside / "ca", "private")
    net.http("a.test", port=443, tls=private.issue("a.test").server_context())
    bawn.write(outside / "hashed" / f"{private.subject_hash()}.0", private.path.read_text())
    flags = terminate(bawn, extraCaCertPaths=[str(private.path)]) if way == "settings" else ()
    env = {"SSL_CERT_DIR": outside / "hashed"} if way == "directory" else {way: private.path}
    result = bawn.sh("curl -s https://a.test/", *INSPECT, *flags, env=env)
    assert result.stdout == "hello from a.test\n"


@pytest.mark.parametrize("variable, value", [
    ("SSL_CERT_FILE", "certs/1.0"), ("NODE_EXTRA_CA_CERTS", "certs/1.0"),
    ("SSL_CERT_DIR", "certs"), ("SSL_CERT_DIR", "certs/")])
def test_the_command_cannot_add_a_trusted_root(bawn, workspace, variable, value):
    roots = bawn.write("certs/1.0", "mine\n")
    script = "echo added >>certs/1.0; echo ran"
    result = bawn.sh(script, env={variable: f"{workspace}/{value}"})
    assert result.stdout == "ran\n" and roots.read_text() == "mine\n"
    assert "trusted roots" in result.stderr
    bawn.sh(script).check()
    assert roots.read_text() == "mine\nadded\n"


def test_an_address_is_verified_as_an_address(bawn, net):
    server = net.https("203.0.113.99")
    result = bawn.sh(f"curl -s {server.url}", "--inspect", "--allow-host", "203.0.113.99")
    assert result.stdout == "hello from 203.0.113.99\n" and server.server_names == [None]


def test_a_client_certificate_goes_only_to_its_hosts(bawn, net, ca, outside):
    servers = []
    for name in ("a.test", "b.test"):
        context = ca.issue(name).server_context()
        context.load_verify_locations(ca.path)
        context.verify_mode = ssl.CERT_REQUIRED
        servers.append(net.http(name, port=443, tls=context))
    identity = ca.issue("client.test")
    key = bawn.write(outside / "client.key", identity.key.read_text())
    entry = {"hosts": ["a.test"], "certPath": str(identity.certificate), "keyPath": str(key)}
    result = bawn.sh(f"{STATUS} https://a.test/; {STATUS} https://b.test/; cat {key}", *INSPECT,
                     "--allow-host", "b.test", *terminate(bawn, clientCertificates=[entry]))
    assert re.fullmatch(r"hello from a.test\n 200bawn: .*certificate required.*\n 502",
                        result.stdout)
    assert [len(server.requests) for server in servers] == [1, 0]


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_host_must_name_the_target_inside_tls(bawn, net, version):
    server = net.https("a.test")
    curl = f"curl -s {version} -o /dev/null -w '%{{http_code}} '"
    result = bawn.sh(f"{curl} -H 'Host: b.test' https://a.test/no; {curl} https://a.test/yes",
                     *INSPECT, "--allow-host", "b.test")
    assert result.stdout == "421 200 "
    assert [request.path for request in server.requests] == ["/yes"]


TUNNELS = """
import http.client, time
def ask(client):
    client.request("GET", "/")
    response = client.getresponse()
    response.read()
    return response.status, response.getheader("X-Proxy-Error")
clients = [http.client.HTTPSConnection("a.test") for _ in range(3)]
print(*map(ask, clients), ask(clients[0]))
clients[0].close()
print(any(time.sleep(0.02) or ask(clients[2])[0] == 200 for _ in range(500)))
"""


def test_past_max_tunnels_a_client_is_told_and_the_others_go_on(bawn, net):
    net.https("a.test")
    result = bawn.python(TUNNELS, *INSPECT, *terminate(bawn, maxTunnels=2))
    assert result.stdout == "(200, None) (200, None) (503, 'too-many-tunnels') (200, None)\nTrue\n"
    assert "maxTunnels" in result.stderr


STALLED_CLIENT = """
import contextlib, socket, ssl
hello = ssl.MemoryBIO()
with contextlib.suppress(ssl.SSLWantReadError):
    ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), hello, False, "a.test").do_handshake()
peer = socket.create_connection(("a.test", 443), timeout=8)
peer.sendall(hello.read())
print(len(peer.makefile("rb").read()) > 0)
"""


def test_a_handshake_has_a_deadline_on_either_side(bawn, net):
    net.tcp("a.test", 443, lambda peer: peer.makefile("rb").read())
    result = bawn.python(STALLED_CLIENT, *INSPECT, *terminate(bawn, handshakeTimeoutMs=100))
    assert result.stdout == "True\n" and "client did not finish its TLS" in result.stderr
    result = bawn.sh(STATUS + "https://a.test/", *INSPECT,
                     *terminate(bawn, handshakeTimeoutMs=1500))
    assert "server did not finish its TLS" in result.stdout and result.stdout.endswith(" 504")


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_an_event_arrives_before_the_next_is_made(bawn, net, version):
    seen = threading.Event()

    def events():
        yield f"data: {REAL}\n\n".encode()
        yield b"data: in time\n\n" if seen.wait(20) else b"data: late\n\n"
    net.https("a.test", lambda _: Response(events(), headers={"Content-Type": "text/event-stream"}))
    run = bawn.popen("run", *SECRET, "--", "curl", "-sN", version, "https://a.test/",
                     env={"TOKEN": REAL})
    first = run.stdout.readline() + run.stdout.readline()
    seen.set()
    assert len(first) == len(f"data: {REAL}\n\n") and REAL not in first
    assert run.stdout.read() == "data: in time\n\n"


SOCKET_SERVER = """
import asyncio, ssl, sys, websockets
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(*sys.argv[2:])
async def talk(peer):
    key = peer.request_headers["X-Key"]
    print(key, flush=True)
    await peer.send([key[:5], key[5:]])
    async for message in peer:
        await peer.send(message)
async def main():
    async with websockets.serve(talk, sys.argv[1], 443, ssl=context):
        await asyncio.sleep(60)
asyncio.run(main())
"""

SOCKET_CLIENT = """
import asyncio, os, websockets
async def main():
    key = os.environ["TOKEN"]
    async with websockets.connect("wss://a.test/", extra_headers={"X-Key": key}) as peer:
        echoed, large = await peer.recv(), os.urandom(500000)
        await peer.send(large)
        print(echoed == key, await peer.recv() == large)
    print(peer.close_code)
asyncio.run(main())
"""


def test_websocket_is_injected_relayed_and_scrubbed(bawn, net, ca):
    identity = ca.issue("a.test")
    server = bawn.host_popen("/usr/bin/python3", "-c", SOCKET_SERVER, net.host("a.test")[0],
                             identity.certificate, identity.key)
    net.wait_for_port("a.test", 443)
    assert bawn.python(SOCKET_CLIENT, *SECRET, env={"TOKEN": REAL}).stdout == "True True\n1000\n"
    assert server.stdout.readline() == REAL + "\n"


def test_ranges_cannot_read_a_secret_in_slices(bawn, net):
    stored = b"x" * 40000 + REAL.encode() + b"y" * 40000

    def ranged(request):
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        described = f"bytes {first}-{last}/{len(stored)}"
        return Response(stored[first:last + 1], 206, {"Content-Range": described})
    net.https("a.test", ranged)
    script = """for r in 39998-40009 40010-40019 40020-40025; do curl -sr $r https://a.test/; done
                echo " $TOKEN" """
    joined, stand_in = bawn.sh(script, *SECRET, env={"TOKEN": REAL}).stdout.split()
    assert joined == f"xx{stand_in}yy" and stand_in != REAL


def test_listed_response_headers_are_stripped_and_trailers_scrubbed(bawn, net, ca):
    reply = ("HTTP/1.1 200 OK\r\nSet_Cookie: a\r\nX-Kept: b\r\nTransfer-Encoding: chunked\r\n\r\n"
             f"0\r\nSET-COOKIE: c\r\nX-Echo: {REAL}\r\n\r\n")
    net.tcp("a.test", 443, answering(reply.encode()), ca.issue("a.test").server_context())
    settings = bawn.settings({"network": {"stripResponseHeaders": ["set-cookie"]}})
    shown = bawn.sh("curl -s --http1.1 -D - https://a.test/", *SECRET, "--settings", settings,
                    env={"TOKEN": REAL}).stdout
    assert "X-Kept: b" in shown and "X-Echo: " in shown
    assert "cookie" not in shown.lower() and REAL not in shown


HOLDER = """
import http.client, ssl
context = ssl.create_default_context()
clients = [http.client.HTTPSConnection("a.test", context=context) for _ in range(60)]
for count, client in enumerate(clients):
    client.request("GET", "/")
    client.getresponse().read()
    if count in (0, len(clients) - 1):
        print(flush=True)
        input()
"""


def test_an_idle_connection_holds_little_memory(bawn, net):
    server = net.https("a.test")
    run = bawn.popen("run", *INSPECT, "--", "/usr/bin/python3", "-c", HOLDER)
    run.stdout.readline()
    before = gateway_peak_kib(run.pid)
    print(file=run.stdin, flush=True)
    run.stdout.readline()
    assert len(server.requests) == 60
    assert (gateway_peak_kib(run.pid) - before) / 60 < 56
