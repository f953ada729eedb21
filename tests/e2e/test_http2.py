"""HTTP/2 on either side of the gateway, with real clients and real gRPC."""

import gzip
import hashlib
import json
import os
import socket
import threading
import time

import h2.config
import h2.connection
import h2.events
import pytest
from hpack import NeverIndexedHeaderTuple

from lab import http2, tools
from lab.http import Response
from lab.proxy import Proxy
from lab.waiting import wait_for
from lab.wire import gateway_peak_kib

INSPECT = ("--inspect", "--allow-host", "a.test")
SECRET = ("--secret", "TOKEN=a.test")
REAL = "made-up-3f9c2b7e41d8a605"


def serve(net, version, handler):
    return http2.serve(net, "a.test", handler) if version == "2" else net.https("a.test", handler)


def node(bawn, code, *flags, **options):
    return bawn.run(*flags, "--", tools.system("node"), "-e", code, **options).check()


@pytest.mark.parametrize("client, server", [("1.1", "1.1"), ("2", "1.1"), ("2", "2")])
def test_bodies_and_secrets_cross_between_versions(bawn, net, client, server):
    served = serve(net, server, lambda request: Response(
        request.body, headers={"x-echo": request.headers["x-key"]}))
    body = bawn.write("body", os.urandom(3 << 20)).read_bytes()
    curl = (f'curl -s --http{client} -H "X-Key: $TOKEN" -H Expect: -o back https://a.test/ '
            "-w '%{http_version} %header{x-echo}\n'")
    script = f"{curl} -T body && cmp body back && {curl} -T - <body && cmp body back; echo $TOKEN"
    *answers, stand_in = bawn.sh(script, *SECRET, env={"TOKEN": REAL}).stdout.splitlines()
    assert answers == [f"{client} {stand_in}"] * 2
    for request in served.requests:
        assert request.headers["x-key"] == REAL
        assert hashlib.md5(request.body).digest() == hashlib.md5(body).digest()


@pytest.mark.parametrize("flags", [INSPECT, INSPECT[1:]], ids=["inspected", "tried"])
def test_an_http1_client_reaches_a_server_that_insists_on_http2(bawn, net, ca, flags):
    identity = ca.issue("a.test")
    bawn.host_popen(tools.system("node"), "-e", """
        const [address, cert, key] = process.argv.slice(1), read = require("fs").readFileSync;
        require("http2").createSecureServer({cert: read(cert), key: read(key)},
            (request, response) => request.pipe(response)).listen(443, address);
        """, net.host("a.test")[0], identity.certificate, identity.key)
    net.wait_for_port("a.test", 443)
    assert bawn.sh("curl -s --http1.1 -d hello https://a.test/", *flags).stdout == "hello"


def test_cleartext_http2_has_its_authority_checked(bawn, net):
    server = http2.serve(net, "a.test", lambda _: "", tls=False)
    curl = "curl -s --http2-prior-knowledge -o /dev/null -w '%{http_code} '"
    result = bawn.sh(f"{curl} -H 'Host: b.test' http://a.test/no; {curl} http://a.test/yes",
                     "--allow-host", "a.test")
    assert result.stdout == "421 200 "
    assert [request.path for request in server.requests] == ["/yes"]


ASK = """
const client = require("http2").connect("https://a.test", {maxSendHeaderBlockLength: 1 << 20});
const ask = headers => new Promise(resolve => {
  let status, body = "";
  client.request(headers).on("response", head => status = head[":status"])
    .on("data", part => body += part).on("error", () => {})
    .on("close", () => resolve([status, body])).end();
});
const report = answers => { console.log(JSON.stringify(answers)); client.destroy(); };
"""


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_many_streams_share_a_connection(bawn, net, version):
    server = serve(net, version, lambda request: request.path)
    code = ASK + """ask({":path": "/first"}).then(() => Promise.all(
        Array.from({length: 150}, (_, n) => ask({":path": "/" + n})))).then(report)"""
    assert node(bawn, code, *INSPECT).json() == [[200, f"/{n}"] for n in range(150)]
    assert len(server.connections) <= (100 if version == "1.1" else 1)


def test_a_connection_is_reused_after_its_buffers_were_given_back(bawn, net):
    server = serve(net, "2", lambda request: request.headers["x-long"])
    code = ASK + """const long = letter => ask({"x-long": letter.repeat(30000)});
        long("X").then(first => setTimeout(() => long("Z").then(next => report([first, next])),
                                           300))"""
    assert node(bawn, code, *INSPECT).json() == [[200, "X" * 30000], [200, "Z" * 30000]]
    assert len(server.connections) == 1


def test_a_connection_outlasts_a_thousand_requests_by_curl(bawn, net):
    """curl 7.88 resets each stream that it has finished."""
    server = serve(net, "2", lambda _: "")
    result = bawn.sh("curl -s --http2 -w '%{http_code} ' 'https://a.test/[1-1300]'", *INSPECT)
    assert result.stdout == "200 " * 1300
    assert len(server.connections) == 1


class Peer:
    """Either end of a connection, which sends whatever it is told to."""

    def __init__(self, peer, client_side):
        self._peer = peer
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(
            client_side, validate_outbound_headers=False, normalize_outbound_headers=False))
        self.h2.initiate_connection()

    def events(self, *kinds):
        """Sends what is queued, and yields the events of those kinds."""
        while True:
            self._peer.sendall(self.h2.data_to_send())
            if not (data := self._peer.recv(65536)):
                return
            yield from (each for each in self.h2.receive_data(data) if isinstance(each, kinds))

    def request(self, path, *fields, method="GET", end=True):
        stream = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream, [(":method", method), (":scheme", "http"), (":path", path),
                                      (":authority", "a.test"), *fields], end_stream=end)
        return stream

    def round_trip(self):
        self.h2.ping(bytes(8))
        next(self.events(h2.events.PingAckReceived))


@pytest.mark.parametrize("way", ["reset", "protocol error"])
def test_abandoned_requests_reach_the_server_at_a_bounded_rate(bawn, net, way):
    paths = []

    def answer_only_waits(peer):
        server = Peer(peer, client_side=False)
        for event in server.events(h2.events.RequestReceived):
            paths.append(dict(event.headers)[b":path"])
            if paths[-1] == b"/waits":
                server.h2.send_headers(event.stream_id, [(":status", "204")], end_stream=True)
    net.tcp("a.test", 80, answer_only_waits)
    with Proxy(bawn, "--allow-host", "a.test").connect("a.test:80") as peer:
        client = Peer(peer, client_side=True)
        start = time.monotonic()
        client.request("/waits")
        next(client.events(h2.events.ResponseReceived))
        for batch in range(1, 41):
            streams = [client.request("/abandoned", end=False) for _ in range(40)]
            client.round_trip()
            # The gateway answers the ping before it forwards, and drops what is reset meanwhile.
            if batch <= 5:
                wait_for(lambda: paths.count(b"/abandoned") == 40 * batch, "the batch to arrive")
            for stream in streams:
                if way == "reset":
                    client.h2.reset_stream(stream)
                else:
                    client.h2.send_headers(stream, [(":path", "/trailer")], end_stream=True)
            client.round_trip()
        client.request("/waits")
        next(client.events(h2.events.ResponseReceived))
    assert 200 <= paths.count(b"/abandoned") <= 300 + 100 * (time.monotonic() - start)


def test_a_server_that_speaks_first_does_not_confuse_its_client(bawn, net):
    dropped = threading.Event()

    def answer(peer):
        server = Peer(peer, client_side=False)
        try:
            for event in server.events(h2.events.RequestReceived):
                server.h2.send_headers(event.stream_id, [(":status", "204")], end_stream=True)
        finally:
            dropped.set()
    net.tcp("a.test", 80, answer)
    with Proxy(bawn, "--allow-host", "a.test").connect("a.test:80") as peer:
        wait_for(dropped.is_set, "the gateway to take the connection for HTTP/2")
        client = Peer(peer, client_side=True)
        client.request("/")
        assert next(client.events(h2.events.ResponseReceived)).headers == [(b":status", b"204")]


def never_indexed(event):
    return {each[0] for each in event.headers if isinstance(each, NeverIndexedHeaderTuple)}


def test_secrets_and_marked_fields_are_never_indexed(bawn, net, ca):
    marked = []

    def answer(peer):
        server = Peer(peer, client_side=False)
        for event in server.events(h2.events.RequestReceived):
            marked.append(never_indexed(event))
            server.h2.send_headers(event.stream_id, [
                (":status", "204"), NeverIndexedHeaderTuple("x-back", "1"), ("x-plain", "1")],
                end_stream=True)
    context = ca.issue("a.test").server_context()
    context.set_alpn_protocols(["h2"])
    net.tcp("a.test", 443, answer, context)
    net.tcp("b.test", 80, answer)
    bawn.sh('curl -sS --http2 -H "X-Key: $TOKEN" -H "X-Plain: 1" "https://a.test/?$TOKEN"', *SECRET,
            env={"TOKEN": REAL}).check()
    with Proxy(bawn, "--allow-host", "b.test").connect("b.test:80") as peer:
        client = Peer(peer, client_side=True)
        client.h2.send_headers(1, [
            (":method", "GET"), (":scheme", "http"), (":path", "/"), (":authority", "b.test"),
            NeverIndexedHeaderTuple("x-mine", "1"), ("x-plain", "1"), ("cookie", "a=" + "1" * 30),
            NeverIndexedHeaderTuple("cookie", "b=2")], end_stream=True)
        assert never_indexed(next(client.events(h2.events.ResponseReceived))) == {b"x-back"}
    assert marked == [{b":path", b"x-key"}, {b"x-mine", b"cookie"}]


def test_both_sides_get_a_goaway_when_an_idle_connection_is_closed(bawn, net):
    codes = []

    def answer(peer):
        server = Peer(peer, client_side=False)
        for event in server.events(h2.events.RequestReceived, h2.events.ConnectionTerminated):
            if isinstance(event, h2.events.ConnectionTerminated):
                codes.append(event.error_code)
                return
            server.h2.send_headers(event.stream_id, [(":status", "204")], end_stream=True)
    net.tcp("a.test", 80, answer)
    with Proxy(bawn, "--allow-host", "a.test").connect("a.test:80") as peer:
        client = Peer(peer, client_side=True)
        stream = client.request("/")
        next(client.events(h2.events.ResponseReceived))
        client.round_trip()
        peer.shutdown(socket.SHUT_WR)
        farewell, = client.h2.receive_data(b"".join(iter(lambda: peer.recv(65536), b"")))
        assert (farewell.error_code, farewell.last_stream_id) == (0, stream)
        wait_for(lambda: codes == [0], "the server's GOAWAY")


def test_a_malformed_request_is_not_translated(bawn, net):
    server = http2.serve(net, "a.test", lambda _: "", tls=False)
    cases = [("/", ("x", "1\r\nhost: b.test")), ("/", ("x: y", "1")), ("/", ("x", " 1")),
             ("/", ("transfer-encoding", "chunked")), ("/", ("content-length", "5")),
             ("/", (":path", "/again")), ("/a HTTP/1.1",), ("http://b.test/",), ("*",)]
    with Proxy(bawn, "--allow-host", "a.test").connect("a.test:80") as peer:
        client = Peer(peer, client_side=True)
        for case in [*cases, ("/sound",)]:
            client.request(*case)
            event = next(client.events(h2.events.StreamReset, h2.events.ResponseReceived))
            assert isinstance(event, h2.events.StreamReset) == (case in cases), case
    assert [request.path for request in server.requests] == ["/sound"]


@pytest.mark.parametrize("coding, expected", [("gzip", 0), (" gzip\t", 0), ("gzip\x01", 92)])
def test_a_faulty_field_in_a_response_is_never_just_dropped(bawn, net, coding, expected):
    def echo_compressed(peer):
        server = Peer(peer, client_side=False)
        for event in server.events(h2.events.RequestReceived):
            head = [(":status", "200"), ("content-encoding", coding)]
            server.h2.send_headers(event.stream_id, head)
            server.h2.send_data(event.stream_id, gzip.compress(REAL.encode()), end_stream=True)
    context = net.authority.issue("a.test").server_context()
    context.set_alpn_protocols(["h2"])
    net.tcp("a.test", 443, echo_compressed, context)
    script = """body=$(curl -s --http2 --compressed https://a.test/); echo $?
                echo "$body"; echo "$TOKEN" """
    status, body, stand_in = bawn.sh(script, *SECRET, env={"TOKEN": REAL}).stdout.splitlines()
    assert (int(status), body) == (expected, "" if expected else stand_in)


def test_a_refused_stream_leaves_the_others_alone(bawn, net):
    server = net.https("a.test", lambda request: request.headers["Cookie"])
    asked = [{":authority": "b.test"}, {":authority": "a.test", "host": "b.test"},
             {":method": "CONNECT", ":authority": "b.test:443"}, {":path": "/a/../b"},
             {f"x-{n}": "1" for n in range(300)}, {"cookie": ["a=1", "b=2"]}]
    code = ASK + f"Promise.all({json.dumps(asked)}.map(ask)).then(report)"
    answers = node(bawn, code, *INSPECT, "--allow-host", "b.test").json()
    assert [status for status, _ in answers] == [421, 421, 400, 400, 431, 200]
    assert answers[-1][1] == "a=1; b=2" and len(server.requests) == 1


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_a_stream_that_is_not_read_holds_back_only_itself(bawn, net, version):
    serve(net, version, lambda request: bytes(48 << 20) if request.path == "/large" else "small")
    code = ASK + """
        const large = client.request({":path": "/large"}).on("response", async () => {
          for (let n = 0; n < 30; n++) await ask({":path": "/small"});
          let size = 0;
          large.on("data", part => size += part.length).on("end", () => console.log(size));
        });
        process.stdin.resume();"""
    run = bawn.popen("run", *INSPECT, "--", tools.system("node"), "-e", code)
    assert int(run.stdout.readline()) == 48 << 20
    assert gateway_peak_kib(run.pid) < 24 << 10


GRPC_SERVER = """
import concurrent.futures, grpc, sys
address, certificate, key = sys.argv[1:]
def fail(request, context):
    key = dict(context.invocation_metadata())["x-key"]
    print(key, flush=True)
    context.abort(grpc.StatusCode.NOT_FOUND, key)
def echo(requests, context):
    key = dict(context.invocation_metadata())["x-key"].encode()
    yield from (key if request == b"key" else request for request in requests)
    context.set_trailing_metadata([("x-sum", "1")])
def wait(request, context):
    context.add_callback(lambda: print("cancelled", flush=True))
    yield b"begun"
    sys.stdin.read()
server = grpc.server(concurrent.futures.ThreadPoolExecutor(4), [
    grpc.method_handlers_generic_handler("t", {
        "fail": grpc.unary_unary_rpc_method_handler(fail),
        "echo": grpc.stream_stream_rpc_method_handler(echo),
        "wait": grpc.unary_stream_rpc_method_handler(wait)})])
pair = (open(key, "rb").read(), open(certificate, "rb").read())
server.add_secure_port(address + ":443", grpc.ssl_server_credentials([pair]))
server.start()
server.wait_for_termination(60)
"""

GRPC_CLIENT = """
import grpc, os, queue
channel, key = grpc.secure_channel("a.test", grpc.ssl_channel_credentials()), os.environ["TOKEN"]
try:
    channel.unary_unary("/t/fail")(b"", metadata=[("x-key", key)], timeout=20)
except grpc.RpcError as error:
    print(error.code().name, error.details() == key)
outgoing = queue.Queue()
call = channel.stream_stream("/t/echo")(iter(outgoing.get, None), timeout=20,
                                        metadata=[("x-key", key)])
for message in (b"one", os.urandom(2 << 20)):
    outgoing.put(message)
    print(next(call) == message)
outgoing.put(b"key")
print(next(call) == key.encode())
outgoing.put(None)
print(list(call), call.code().name, dict(call.trailing_metadata()))
call = channel.unary_stream("/t/wait")(b"", timeout=60)
next(call)
print(call.cancel(), flush=True)
input()
"""


def test_grpc_streams_trailers_and_cancellation(bawn, net, ca):
    identity = ca.issue("a.test")
    server = bawn.host_popen("/usr/bin/python3", "-c", GRPC_SERVER, net.host("a.test")[0],
                             identity.certificate, identity.key)
    net.wait_for_port("a.test", 443)
    run = bawn.popen("run", *SECRET, "--", "/usr/bin/python3", "-c", GRPC_CLIENT,
                     env={"TOKEN": REAL})
    assert [run.stdout.readline().strip() for _ in range(6)] == [
        "NOT_FOUND True", "True", "True", "True", "[] OK {'x-sum': '1'}", "True"]
    assert [server.stdout.readline().strip() for _ in range(2)] == [REAL, "cancelled"]
    assert run.poll() is None
