"""HTTP/1.x through the gateway: what is forwarded, what is refused, and how bodies are framed."""

import hashlib
import json
import re
import threading

import pytest

from lab import tools
from lab.http import Response
from lab.proxy import Proxy, read_exactly, read_head
from lab.waiting import wait_for
from lab.wire import CLIENT, answering, converse, gateway_peak_kib, statuses

ALLOW = ("--allow-host", "a.test")
POST = "POST / HTTP/1.1\r\nHost: a.test\r\n"
CHUNKED = POST + "Transfer-Encoding: chunked\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def get(path="/", host="a.test", more=""):
    return f"GET {path} HTTP/1.1\r\nHost: {host}\r\n{more}\r\n"


def test_host_is_checked_on_every_request_of_a_connection(bawn, net):
    server = net.http("a.test")
    requests = [get("/1"), get("/no", "other.test"), get("/2", "A.TEST.:80"),
                get("/no", "a.test:81"), get("http://other.test/no"),
                get("http://a.test/no", "other.test"), get("http://a.test/3"),
                get("/no", "a.test/x"), get("https://a.test/no")]
    [answer] = converse(bawn, "a.test", ["".join(requests)], *ALLOW, "--allow-host", "other.test")
    assert statuses(answer) == [200, 421, 200, 421, 421, 421, 200, 400, 421]
    assert 'names the host "other.test"' in answer
    assert [request.path for request in server.requests] == ["/1", "/2", "/3"]
    assert len(server.connections) == 1


def test_an_address_may_be_asked_for_an_allowed_name_only(bawn, net):
    server = net.http("a.test")
    [answer] = converse(bawn, server.address, [get("/yes") + get("/no", "other.test")],
                        *ALLOW, "--allow-host", server.address)
    assert statuses(answer) == [200, 421]
    assert [request.path for request in server.requests] == ["/yes"]


def test_what_ordinary_clients_send_arrives_as_spelled(bawn, net):
    server = net.http("a.test")
    paths = ["/@scope%2fname", "/a/../b", "/a;b/c?x={1}|%", "/caf\xc3\xa9"]
    [answer] = converse(bawn, "a.test", ["".join(map(get, paths))], *ALLOW)
    assert statuses(answer) == [200] * len(paths)
    assert [request.path for request in server.requests] == paths


def test_ambiguous_framing_is_refused_and_ends_the_connection(bawn, net):
    server = net.http("a.test")
    cases = {
        POST + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n": (400, "both"),
        POST + "Content-Length: 0\r\nContent-Length: 5\r\n\r\n": (400, "more than one"),
        POST + "X: 1\nHost: other.test\r\n\r\n": (400, "bare line feed"),
        CHUNKED + "1\r\nab\r\n0\r\n\r\n": (400, "longer than its size"),
        get(more="X: " + "x" * 70000 + "\r\n"): (431, "64 KiB"),
    }
    sent = [text + get("/smuggled") for text in cases]
    *refused, twin = converse(bawn, "a.test", [*sent, CHUNKED + "1\r\na\r\n0\r\n\r\n"], *ALLOW)
    for answer, (status, words) in zip(refused, cases.values()):
        assert statuses(answer) == [status] and words in answer
    assert statuses(twin) == [200]
    assert [request.body for request in server.requests] == [b"a"]


def test_connect_and_upgrades_cannot_hide_later_requests(bawn, net):
    server = net.http("a.test")
    upgrade = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n"
    connect = "CONNECT other.test:80 HTTP/1.1\r\nHost: a.test\r\n\r\n"
    [answer] = converse(bawn, "a.test", [get(more=upgrade) + connect], *ALLOW)
    assert statuses(answer) == [200, 400]
    assert [request.headers.keys() for request in server.requests] == [["Host"]]


def test_an_http_1_0_client_gets_no_chunks(bawn, net):
    server = net.http("a.test", lambda _: Response([b"one", b"two"]))
    [answer] = converse(bawn, "a.test", ["GET / HTTP/1.0\r\n\r\n"], *ALLOW)
    assert answer.endswith("Connection: close\r\n\r\nonetwo")
    assert server.requests[0].headers["Host"] == "a.test"


def test_a_length_is_forwarded_without_leading_zeros(bawn, net):
    server = net.http("a.test")
    converse(bawn, "a.test", [POST + "Content-Length: 010\r\n\r\n0123456789"], *ALLOW)
    assert [request.headers["Content-Length"] for request in server.requests] == ["10"]


def test_max_forwards_counts_the_gateway(bawn, net):
    server = net.http("a.test")
    cases = [("OPTIONS", 0), ("TRACE", 0), ("OPTIONS", 1), ("OPTIONS", 10 ** 30), ("GET", 0)]
    requests = [get(more=f"Max-Forwards: {hops}\r\n").replace("GET", method)
                for method, hops in cases]
    [answer] = converse(bawn, "a.test", ["".join(requests)], *ALLOW)
    assert statuses(answer) == [200, 501, 200, 200, 200]
    assert [(request.method, int(request.headers["Max-Forwards"])) for request in server.requests
            ] == [("OPTIONS", 0), ("OPTIONS", 2 ** 31 - 2), ("GET", 0)]


def test_trailers_and_interim_responses_pass(bawn, net):
    reply = (b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
             b"HTTP/1.1 200 Fine\r\nTransfer-Encoding: chunked\r\n\r\n"
             b"2\r\nhi\r\n0\r\nSum: 1\r\n\r\n")
    net.tcp("a.test", 80, answering(reply))
    assert converse(bawn, "a.test", [get()], *ALLOW) == [reply.decode()]


@pytest.mark.parametrize("reply, expected", [
    (b"HTTP/1.0 200 OK\r\n\r\nto the end", "to the end 200 0"),
    (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut", "cut 200 18"),
    (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\ncut\r\n", "cut 200 18"),
    (b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab", "Length\n 502 0"),
    (b"HTTP/1.1 101 x\r\nUpgrade: h2c\r\n\r\n", "did not offer\n 502 0"),
    (b"", "without a response\n 502 0"),
])
def test_a_faulty_response_never_looks_complete(bawn, net, reply, expected):
    net.tcp("a.test", 80, answering(reply))
    result = bawn.sh("curl -s -w ' %{http_code} %{exitcode}' http://a.test/", *ALLOW)
    assert result.stdout.endswith(expected)


def test_a_kept_connection_that_closes_is_retried_only_when_that_is_safe(bawn, net):
    server = net.tcp("a.test", 80, answering(OK, b""))
    [safe] = converse(bawn, "a.test", [get() + get() + get()], *ALLOW)
    assert statuses(safe) == [200, 200, 200] and len(server.connections) == 3
    [unsafe] = converse(bawn, "a.test", [get() + POST + "\r\n"], *ALLOW)
    assert statuses(unsafe) == [200] and len(server.connections) == 4


def test_a_proxy_client_may_change_target_and_scheme_on_one_connection(bawn, net):
    plain, secure = net.http("a.test"), net.https("a.test")
    net.tcp("a.test", 7)
    urls = ("http://a.test/1", "https://a.test/2", "http://a.test:80/3")
    requests = "".join(get(url, more="Proxy-Authorization: x\r\n") for url in urls)
    answer = Proxy(bawn, *ALLOW).ask(requests + "CONNECT a.test:7 HTTP/1.0\r\n\r\necho").decode()
    assert statuses(answer) == [200] * 4 and answer.endswith("echo")
    assert [request.path for request in plain.requests + secure.requests] == ["/1", "/3", "/2"]
    assert plain.requests[0].headers.keys() == ["Host"]


def test_a_reload_applies_to_the_next_request_of_an_open_connection(bawn, net):
    net.tcp("a.test", 80, answering(OK, OK))
    settings = bawn.settings({"network": {"allowedDomains": ["a.test"]}})
    proxy = Proxy(bawn, "--settings", settings)
    with proxy.connect("a.test:80") as peer:
        peer.sendall(get().encode())
        assert read_exactly(peer, len(OK)) == OK
        bawn.write(settings, {})
        proxy.reload()
        peer.sendall(get().encode())
        assert "blocked-by-allowlist" in read_head(peer)


EXPECTING = """
import socket, sys
peer = socket.create_connection(("a.test", 80), timeout=20)
peer.sendall(b"PUT / HTTP/1.1\\r\\nHost: a.test\\r\\nContent-Length: 2\\r\\n"
             b"Expect: 100-continue\\r\\n\\r\\n")
first = peer.recv(4096)
if b" 100 " in first:
    peer.sendall(b"hi")
    peer.shutdown(socket.SHUT_WR)
print((first + peer.makefile("rb").read()).decode())
"""


def test_the_server_decides_on_expect_100_continue(bawn, net):
    willing = net.http("a.test")
    assert statuses(bawn.python(EXPECTING, *ALLOW).check().stdout) == [100, 200]
    assert willing.requests[0].body == b"hi"
    willing.close()
    net.tcp("a.test", 80, answering(b"HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n", b""))
    answer = bawn.python(EXPECTING, *ALLOW).check().stdout
    assert statuses(answer) == [413] and "Connection: close" in answer


def test_a_server_learns_that_the_client_has_left(bawn, net):
    left = threading.Event()

    def stream(peer):
        read_head(peer)
        peer.sendall(b"HTTP/1.1 200 OK\r\n\r\nx")
        if not peer.recv(1):
            left.set()
    net.tcp("a.test", 80, stream)
    run = bawn.popen("run", *ALLOW, "--", "/usr/bin/python3", "-c",
                     "import urllib.request as u; u.urlopen('http://a.test').read(1); input()")
    wait_for(left.is_set, "the end of the connection")
    assert run.poll() is None


SLOW_READER = """
import hashlib, http.client, time
client = http.client.HTTPConnection("a.test")
client.request("POST", "/", (bytes([n]) * (1 << 20) for n in range(48)))
response, digest = client.getresponse(), hashlib.md5()
time.sleep(0.3)
while part := response.read(1 << 20):
    digest.update(part)
print(digest.hexdigest(), flush=True)
input()
"""


def test_large_bodies_pass_in_bounded_memory(bawn, net):
    net.http("a.test", lambda request: request.body)
    run = bawn.popen("run", *ALLOW, "--", "/usr/bin/python3", "-c", SLOW_READER)
    sent = b"".join(bytes([n]) * (1 << 20) for n in range(48))
    assert run.stdout.readline().strip() == hashlib.md5(sent).hexdigest()
    assert gateway_peak_kib(run.pid) < 16 << 10


NODE_SERVER = """
const [address] = process.argv.slice(1);
require("http").createServer({requireHostHeader: true}, (request, response) => {
  let body = "";
  request.setEncoding("latin1").on("data", part => body += part).on("end", () => {
    const {method, url, headers, trailers} = request;
    for (const name of ["connection", "transfer-encoding"]) delete headers[name];
    headers["content-length"] = Number(headers["content-length"]);
    const seen = JSON.stringify({method, url, headers, body, trailers});
    response.end(`<${Buffer.from(seen).toString("hex")}>`);
  });
}).listen(80, address).httpAllowHalfOpen = true;
"""

NODE_SEEDS = [
    POST + "Content-Length: 3\r\nX-A: b c\r\n\r\nabc",
    CHUNKED + "3;e=f\r\nabc\r\n0\r\nX-T: 1\r\n\r\n",
]


def mutations(text):
    """Every deletion of a byte, and every insertion of one that parsers disagree about."""
    for at in range(len("POST /"), len(text)):
        yield text[:at] + text[at + 1:]
        for byte in "\r\n \t\0,:;0\xa0":
            yield text[:at] + byte + text[at:]


def test_node_reads_what_is_forwarded_as_it_reads_the_original(bawn, net):
    bawn.host_popen(tools.system("node"), "-e", NODE_SERVER, net.host("a.test")[0])
    net.wait_for_port("a.test", 80)
    cases = [*NODE_SEEDS, *(case for seed in NODE_SEEDS for case in mutations(seed))]
    sent = [case + get("/next") for case in cases]
    answers = converse(bawn, "a.test", sent, *ALLOW, "--quiet")
    passed, through = zip(*(pair for pair in zip(sent, answers) if 200 in statuses(pair[1])))
    direct = bawn.host("/usr/bin/python3", "-c", CLIENT,
                       input=json.dumps(["a.test", 80, passed])).check().json()

    def seen(answer):
        """What Node reported for each request, or None for one that was refused."""
        found = (re.search("<([0-9a-f]+)>", part) for part in answer.split("HTTP/1.1 ")[1:])
        return [match and json.loads(bytes.fromhex(match[1])) for match in found]
    agreed = 0
    for case, ours, theirs in zip(passed, map(seen, through), map(seen, direct)):
        # Either parser may refuse more. What both accept, they must read alike.
        both = [pair for pair in zip(ours, theirs) if all(pair)]
        assert all(mine == other for mine, other in both), case
        agreed += len(both) == 2
    assert seen(through[1])[0]["trailers"] == {"x-t": "1"} and agreed > 100
