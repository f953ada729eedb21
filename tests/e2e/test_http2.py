"""HTTP/2 on either side of the gateway, with real clients and real gRPC."""

import hashlib
import json
import os

import pytest

from lab import http2, tools
from lab.http import Response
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


def test_an_http1_client_reaches_a_server_that_insists_on_http2(bawn, net, ca):
    identity = ca.issue("a.test")
    bawn.host_popen(tools.system("node"), "-e", """
        const [address, cert, key] = process.argv.slice(1), read = require("fs").readFileSync;
        require("http2").createSecureServer({cert: read(cert), key: read(key)},
            (request, response) => request.pipe(response)).listen(443, address);
        """, net.host("a.test")[0], identity.certificate, identity.key)
    net.wait_for_port("a.test", 443)
    assert bawn.sh("curl -s --http1.1 -d hello https://a.test/", *INSPECT).stdout == "hello"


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
