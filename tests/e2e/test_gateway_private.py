"""A wildcard does not reach private addresses."""

import subprocess

import pytest

RANGES = {"10.9.0.2": "10.9.0.0/16", "100.64.0.9": "100.64.0.0/10", "fd12::2": "fd12::/16"}
WILDCARD = ("--allow-host", "*.example.test")
CURL = "curl -fs http://db.example.test/; echo ran"


@pytest.fixture(params=RANGES)
def server(request, net):
    """The lab delivers the address locally, as it does those of its other hosts."""
    route = ["local", request.param, "dev", "lo"]
    subprocess.run(["ip", "route", "add", *route], check=True, timeout=30)
    net.dns.records["db.example.test"] = [request.param]
    yield net.http("db.example.test")
    subprocess.run(["ip", "route", "del", *route], check=True, timeout=30)


def test_the_name_or_the_range_must_be_allowed_itself(bawn, server):
    for wildcard in (WILDCARD, ("--allow-host", "*", "--allow-weaker", "network")):
        refused = bawn.sh(CURL, *wildcard)
        assert refused.stdout == "ran\n" and not server.connections
    advice = refused.stderr.split("allow with: ")[1].splitlines()[0].split()
    for flags in (advice, ("--allow-host", RANGES[server.address])):
        assert bawn.sh(CURL, *WILDCARD, *flags).stdout == "hello from db.example.test\nran\n"


def test_a_wildcard_in_a_request_rule_is_no_different(bawn, server):
    def fetch(entry):
        return bawn.sh(CURL, "--settings", bawn.settings({"network": {"allowRead": [entry]}}))
    assert fetch("*.example.test").stdout == "ran\n" and not server.connections
    assert fetch("db.example.test").stdout.startswith("hello")
