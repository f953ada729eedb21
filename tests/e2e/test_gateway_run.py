"""The gateway as `bawn run` uses it, with no proxy protocol in between."""

import json
import socket

from lab.proxy import Upstream, read_to_end
from lab.waiting import wait_for

ALLOW = ("--allow-host", "allowed.test")


def test_another_name_on_an_allowed_connection_never_reaches_out(bawn, net):
    secure, plain = net.https("allowed.test"), net.http("allowed.test")
    result = bawn.sh("curl -sk --connect-to ::allowed.test: https://other.test; echo $?;"
                     "curl -so /dev/null -w '%{http_code}\n' -H 'Host: other.test' allowed.test",
                     *ALLOW)
    assert result.stdout == "35\n421\n" and "TLS server name other.test" in result.stderr
    assert not secure.server_names and not plain.requests
    assert bawn.run(*ALLOW, "curl", "-s", secure.url, plain.url).stdout.count("hello") == 2


def test_a_server_that_speaks_first_is_heard(bawn, net):
    net.tcp("allowed.test", 25, lambda peer: peer.sendall(b"220 hello\n"))
    assert bawn.run(*ALLOW, "bash", "-c", "cat </dev/tcp/allowed.test/25").stdout == "220 hello\n"


def test_what_a_command_sent_just_before_it_ended_arrives(bawn, net):
    received = []
    net.tcp("allowed.test", 9, lambda peer: received.append(read_to_end(peer)))
    bawn.run(*ALLOW, "bash", "-c", "head -c 300000 /dev/zero >/dev/tcp/allowed.test/9").check()
    assert wait_for(lambda: received) == [bytes(300000)]


def test_a_failure_is_recorded_and_explained(bawn, net, outside):
    net.host("allowed.test")
    result = bawn.run(*ALLOW, "--events", outside / "events", "curl", "-s", "https://allowed.test")
    assert result.returncode != 0 and "Connection refused" in result.stderr
    events = [json.loads(line) for line in (outside / "events").read_text().splitlines()]
    assert {event["outcome"] for event in events if event["kind"] == "connect"} == {"fail"}


def test_an_upstream_proxy_is_used_and_its_password_stays_outside(bawn, net):
    upstream, server = Upstream(net, ("me", "made-up")), net.https("allowed.test")
    net.tcp("corp.test", 3128, upstream)
    result = bawn.sh(f"curl -s {server.url}; env", *ALLOW,
                     env={"HTTPS_PROXY": "http://me:made-up@corp.test:3128"})
    assert result.stdout.startswith("hello from allowed.test") and "made-up" not in result.stdout
    assert upstream.seen == ["CONNECT allowed.test:443"]


def test_only_a_listed_abstract_socket_is_reached(bawn):
    code = ("import socket; peer = socket.socket(socket.AF_UNIX)\n"
            "print(peer.connect_ex('\\0bawn-lab') or peer.send(b'hello'))")
    with socket.create_server("\0bawn-lab", family=socket.AF_UNIX) as listener:
        listener.settimeout(20)
        assert bawn.python(code).check().stdout != "5\n"
        assert bawn.python(code, "--allow-socket", "@bawn-lab").check().stdout == "5\n"
        with listener.accept()[0] as first:
            assert read_to_end(first) == b"hello"
