"""Rules on requests, enforced, explained and recorded."""

import json
import re

import pytest

from lab import paths, services
from lab.wire import converse, statuses


def rules(bawn, **network):
    return "--settings", bawn.settings({"network": network})


def test_the_documented_example_reads_everything_and_pushes_to_one_organisation(bawn, net):
    page = (paths.SOURCE / "docs/reference/requests.md").read_text()
    example = re.search(r"```json\n(.*?)```", page, re.S)[1].replace("github.com", "git.test")
    mine, theirs = (services.bare_repository(bawn, name, {"file": "text"})
                    for name in ("my-org/tool", "my-org-2/tool"))
    services.git_over_https(bawn, net, "git.test")
    result = bawn.sh("""
        git clone -q https://git.test/my-org-2/tool.git && cd tool || exit
        git commit -q --allow-empty -m change
        git push -q https://git.test/my-org/tool.git HEAD:refs/heads/new; echo $?
        git push -q origin HEAD:refs/heads/new || echo refused
        """, "--settings", bawn.settings(example))
    assert result.stdout == "0\nrefused\n"
    assert "POST https://git.test/my-org-2/tool.git/git-receive-pack" in result.stderr
    assert "new" in bawn.host("git", "-C", mine, "branch").stdout
    assert "new" not in bawn.host("git", "-C", theirs, "branch").stdout


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_a_read_rule_lets_no_write_through(bawn, net, version):
    server = net.https("a.test")
    attempts = ["", "-I", "-d x", "-X GET -d x", "-X DELETE", "-H X_HTTP_Method_Override:PUT"]
    script = "".join(f"curl -s {version} {how} -o /dev/null -w '%{{http_code}} ' "
                     "https://a.test/docs/x\n" for how in attempts)
    result = bawn.sh(script, *rules(bawn, allowRead=["a.test/docs"]))
    assert result.stdout == "200 200 403 403 403 403 "
    assert [request.method for request in server.requests] == ["GET", "HEAD"]


def test_a_refusal_gives_the_rule_and_is_recorded_without_its_query(bawn, net, outside):
    server = net.https("a.test")
    flags = rules(bawn, allowedDomains=["a.test"],
                  denyRead=[{"path": "a.test/admin", "reason": "ask the operators"}])
    result = bawn.sh("curl -si 'https://a.test/Admin.json?key=hush' 'https://a.test/x?key=hush'",
                     *flags, "--events", outside / "events")
    for words in ("403", "x-proxy-error: blocked-by-sandbox-runtime", "ask the operators",
                  "network.denyRead", "a.test/admin", "unless", "hello from a.test"):
        assert words in result.stdout
    assert [request.path for request in server.requests] == ["/x?key=hush"]
    events = [event for event in map(json.loads, (outside / "events").read_text().splitlines())
              if event.get("kind") == "request"]
    assert [(event["target"], event["outcome"]) for event in events] == [
        ("GET https://a.test/Admin.json?…", "deny"), ("GET https://a.test/x?…", "allow")]
    assert "hush" not in json.dumps(events) + result.stderr


def test_why_agrees_with_enforcement(bawn, net):
    server = net.http("a.test")
    flags = rules(bawn, allowRead=["a.test"], allowWrite=["a.test/up"], denyRead=["a.test/*.key"])
    cases = [("GET", "/x", 200), ("PUT", "/x", 403), ("PUT", "/up/x", 200),
             ("GET", "/a/b%2Ekey", 403), ("PUT", "/up/../x", 400), ("PUT", "/up/..%2fx", 400)]
    sent = [f"{method} {path} HTTP/1.1\r\nHost: a.test\r\n\r\n" for method, path, _ in cases]
    for (method, path, status), answer in zip(cases, converse(bawn, "a.test", sent, *flags)):
        assert statuses(answer) == [status]
        assert ("X-Proxy-Error: ambiguous-request-target" in answer) == (status == 400)
        bawn("why", *flags, "request", method, "http://a.test" + path).check(int(status != 200))
    assert len(server.requests) == 2


@pytest.mark.parametrize("mode, arrives", [
    ("refuse", []), ("asSpelled", ["/a/../b"]), ("normalize", ["/b"])])
def test_ambiguous_request_target(bawn, net, mode, arrives):
    server = net.https("a.test")
    result = bawn.sh("curl -s --path-as-is https://a.test/a/../b", "--inspect",
                     *rules(bawn, allowedDomains=["a.test"], ambiguousRequestTarget=mode))
    assert ("more than one way" in result.stdout) == (mode == "refuse")
    assert [request.path for request in server.requests] == arrives


def test_rules_are_not_escaped_by_excluding_the_host(bawn, net):
    ruled, free = net.https("a.test"), net.https("b.test")
    flags = rules(bawn, allowRead=["a.test/docs"], allowedDomains=["b.test"],
                  tlsTerminate={"excludeDomains": ["a.test", "b.test"]})
    result = bawn.sh("curl -s https://a.test/docs https://b.test/", *flags)
    assert "excludeDomains" in result.stdout and "hello from b.test" in result.stdout
    assert not ruled.requests and free.requests


def test_a_websocket_is_a_write(bawn, net):
    server = net.http("a.test")
    sent = [f"GET {path} HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\n"
            "Upgrade: websocket\r\n\r\n" for path in ("/read", "/write")]
    flags = rules(bawn, allowRead=["a.test"], allowWrite=["a.test/write"])
    assert list(map(statuses, converse(bawn, "a.test", sent, *flags))) == [[403], [200]]
    assert [request.headers["Upgrade"] for request in server.requests] == ["websocket"]
