"""`srt proxy`: every request is put to a decider."""

import base64
import json
import os
import socket
import subprocess

import pytest

from lab.http import Response
from lab.proxy import TIMEOUT, Upstream, basic, read_exactly
from lab.waiting import wait_for
from runtimes import SRT

HELLO = {"t": "hello", "proto": 1, "allowedDomains": ["*.lab.test", "github.com"],
         "deniedDomains": ["no.lab.test"]}


class Host:
    """Whoever starts the proxy: it holds the listener, the CA, the decider and the lifeline."""

    def __init__(self, bawn, *flags, hello=HELLO, program=[SRT]):
        self.bawn = bawn
        self.ca = bawn.settings({}).with_name("ca.crt")
        # sandbox-runtime takes only RSA, which is slow to make.
        key = ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"] if program == [SRT] else ["rsa:2048"]
        bawn.host("openssl", "req", "-x509", "-newkey", *key, "-nodes",
                  "-subj", "/CN=host", "-keyout", self.ca, "-out", self.ca).check()
        self.decider, theirs = socket.socketpair()
        self.decider.settimeout(TIMEOUT)
        pem, pem_writer = os.pipe()
        os.write(pem_writer, self.ca.read_bytes())
        with theirs, socket.create_server(("127.0.0.1", 0)) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            fds = (listener.fileno(), theirs.fileno(), pem)
            self.process = bawn.host_popen(
                *program, "proxy", "--listen-fd", fds[0], "--decider-fd", fds[1],
                "--ca-fd", pem, "--lifeline-fd", 0, *flags, pass_fds=fds)
        os.close(pem), os.close(pem_writer)
        assert self.receive() == {"t": "hello", "proto": 1}
        self.send(hello)

    def send(self, message):
        frame = json.dumps(message).encode()
        self.decider.sendall(len(frame).to_bytes(4, "big") + frame)

    def receive(self):
        size = int.from_bytes(read_exactly(self.decider, 4), "big")
        return json.loads(read_exactly(self.decider, size))

    def curl(self, *args):
        return self.bawn.host_popen("curl", "-sSi", "--http1.1", "-m", TIMEOUT, "-x", self.url,
                                    "--cacert", self.ca, *args, stderr=subprocess.STDOUT)

    def decide(self, verdict, *args):
        """Returns the question and what the client got."""
        client = self.curl(*args)
        question = self.receive()
        self.send({"t": "verdict", "id": question["id"], **verdict})
        return question, client.stdout.read()


def test_an_allow_edits_the_request_and_a_deny_stops_it(bawn, net):
    server = net.https("a.lab.test", lambda _: Response("fine", headers={"X_Gone": "1"}))
    host = Host(bawn, "--strip-response-header", "set-cookie", "x-gone")
    question, answer = host.decide(
        {"action": "allow", "setHeaders": {"x-new": ["1", "2"]}, "removeHeaders": ["x-old"],
         "cred": "api", "credential": "made-up"},
        "-H", "X_Old: 1", "-H", "Cookie: a", "-A", "", f"{server.url}/a/b?c=d")
    assert question == {
        "t": "req", "id": 1, "method": "GET", "host": "a.lab.test", "port": 443, "path": "/a/b",
        "query": "c=d", "hostHeader": "a.lab.test", "sni": "a.lab.test",
        "headers": {"accept": ["*/*"], "x_old": ["1"], "cookie": ["a"]}}
    headers = server.requests[0].headers
    assert (headers.get_all("x-new"), headers["Authorization"]) == (["1", "2"], "Bearer made-up")
    assert not headers["X_Old"] and not headers["Cookie"]
    assert answer.endswith("fine") and "X_Gone" not in answer

    question, answer = host.decide({"action": "deny", "status": 429, "reason": "later"}, server.url)
    assert question["id"] == 2 and len(server.requests) == 1
    assert " 429 " in answer and "X-Deny-Reason: decider\n" in answer and "later" in answer
    assert "X-Deny-Reason: host_not_allowed" in host.curl("https://no.lab.test").stdout.read()
    host.process.stdin.close()
    assert host.process.wait(TIMEOUT) == 0


def test_a_github_credential_is_a_password(bawn, net):
    server = net.https("github.com")
    Host(bawn).decide({"action": "allow", "cred": "github", "credential": "made-up"}, server.url)
    assert server.requests[0].headers["Authorization"] == basic("x-access-token", "made-up")


@pytest.mark.parametrize("most, shown", [(4, {"data": "MDEyMw==", "cut": True}),
                                         (10, {"data": base64.b64encode(b"0123456789").decode()})])
def test_the_decider_can_see_the_body(bawn, net, most, shown):
    server, host = net.https("a.lab.test"), Host(bawn)
    client = host.curl("-d", "0123456789", server.url)
    host.send({"t": "verdict", "id": host.receive()["id"], "action": "need_body", "max": most})
    assert host.receive() == {"t": "body", "id": 1, **shown} and not server.requests
    host.send({"t": "verdict", "id": 1, "action": "allow"})
    assert "hello from" in client.stdout.read() and server.requests[0].body == b"0123456789"


@pytest.mark.parametrize("flags", [[], ["--plaintext-header-set"]])
def test_headers_are_set_in_clear_text_only_on_request(bawn, net, flags):
    server = net.http("a.lab.test")
    _, answer = Host(bawn, *flags).decide({"action": "allow", "setHeaders": {"x-a": ["1"]}},
                                          server.url)
    assert [request.headers["x-a"] for request in server.requests] == ["1"] * len(flags)
    assert ("plaintext_header_set" in answer) == (not flags)


@pytest.mark.parametrize("verdict", [{"action": "allow", "setHeaders": {"host": ["x"]}},
                                     {"action": "allow", "extra": 1}, {"action": "allow", "id": 9}])
def test_a_broken_protocol_refuses_and_stops(bawn, net, verdict):
    server, host = net.https("a.lab.test"), Host(bawn)
    assert "X-Deny-Reason: decider_unavailable" in host.decide(verdict, server.url)[1]
    assert host.process.wait(TIMEOUT) == 0 and not server.connections
    assert "broke the protocol" in host.process.stderr.read()


def test_silence_refuses_and_a_late_allow_changes_nothing(bawn, net):
    server, host = net.https("a.lab.test"), Host(bawn)
    assert "timed out" in host.curl(server.url).stdout.read()
    host.send({"t": "verdict", "id": host.receive()["id"], "action": "allow"})
    host.decide({"action": "allow"}, f"{server.url}/second")
    assert [request.path for request in server.requests] == ["/second"]


def test_the_parent_gets_the_newest_token(bawn, net):
    server, upstream, heads = net.https("a.lab.test"), Upstream(net), []

    def talker(client):
        heads.append(client.recv(4096, socket.MSG_PEEK).decode())
        upstream(client)
    token = bawn.write("token", "first\n")
    host = Host(bawn, "--parent-proxy", f"http://127.0.0.1:{net.tcp('localhost', 0, talker).port}",
                "--parent-proxy-token-file", token)
    assert "hello from" in host.decide({"action": "allow"}, server.url)[1]
    assert "Proxy-Authorization: Bearer first\r\n" in heads[0]
    token.write_text("second")
    wait_for(lambda: host.decide({"action": "allow"}, server.url) and "Bearer second" in heads[-1])


def test_exit_statuses(bawn):
    assert Host(bawn, hello={**HELLO, "proto": 2}).process.wait(TIMEOUT) == 1
    for flags in (["--listen", "127.0.0.1:0"], ["--decider-fd", 0], ["--unknown"],
                  ["--decider-fd", 0, "--listen", "0.0.0.0:0"],
                  ["--decider-fd", 0, "--listen", "0", "--ca-fd", 0, "--parent-proxy", "a.test:1"]):
        bawn.host(SRT, "proxy", *flags).check(2)
