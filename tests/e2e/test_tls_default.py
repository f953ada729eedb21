"""TLS is read with no flag: the kept authority, and the servers that get a plain tunnel."""

import json
import shlex
import ssl

import pytest

from lab import tools
from lab.authority import Authority
from runtimes import SRT

ALLOW = ("--allow-host", "a.test")
STATUS = "curl -s -o /dev/null -w '%{http_code} '"
FRONTED = f"{STATUS} -H 'Host: other.test' https://a.test/no; {STATUS} https://a.test/yes"
AUTHORITY = ".local/state/bawn/authority"


def paths(server):
    return [request.path for request in server.requests]


def test_a_request_for_another_host_is_refused_in_the_first_run_and_later_ones(bawn, net):
    server = net.https("a.test")
    for _ in range(2):
        result = bawn.sh(FRONTED, *ALLOW)
        assert result.stdout == "421 200 " and "other.test" in result.stderr
    assert paths(server) == ["/yes", "/yes"]


def test_the_trial_costs_the_server_no_second_connection(bawn, net):
    server = net.https("a.test")
    assert bawn.sh("curl -s --path-as-is https://a.test//x/../y", *ALLOW).stdout
    assert paths(server)[0].endswith("/x/../y") and len(server.connections) == 1


def test_a_server_that_is_silent_in_the_trial_gives_504(bawn, net):
    net.tcp("a.test", 443, lambda peer: peer.makefile("rb").read())
    settings = bawn.settings({"network": {"tlsTerminate": {"handshakeTimeoutMs": 1500}}})
    result = bawn.sh(f"{STATUS} https://a.test/", *ALLOW, "--settings", settings)
    assert result.stdout == "504 " and "server did not finish its TLS" in result.stderr


def test_the_srt_name_leaves_tls_alone(bawn, net, ca):
    net.https("a.test")
    settings = bawn.settings({
        "network": {"allowedDomains": ["a.test"], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []}})
    result = bawn.host(SRT, "--settings", settings, "-c",
                       f"curl -s --cacert {ca.path} --capath /none https://a.test/")
    assert result.stdout == "hello from a.test\n"


def test_one_authority_is_kept_and_a_later_start_needs_no_gateway(bawn, home):
    first = bawn.sh("cat /dev/.bawn/ca.pem").check().stdout
    run = bawn.popen("run", "--", "sh", "-c", "cat /dev/.bawn/ca.pem; echo end; read line")
    assert "".join(iter(run.stdout.readline, "end\n")) == first and "PRIVATE" not in first
    children = bawn.host("ps", "-o", "comm=", "--ppid", run.pid).stdout
    assert "bawn" in children and "gateway" not in children
    kept = home / AUTHORITY / "authority.pem"
    assert kept.read_text().startswith(first) and kept.stat().st_mode & 0o077 == 0


def test_the_key_cannot_be_read_inside(bawn, home):
    other = bawn.write(home / "notes", "open\n")
    for _ in range(2):
        result = bawn.sh(f"cat {home / AUTHORITY}/authority.pem {other}", "--allow-read", home)
        assert result.stdout == "open\n"


@pytest.mark.parametrize("damage", [
    "rm -r $PWD", ": >authority.pem", "rm trust-*.0", "rm trust-*.1",
    "touch -d '-9 years' authority.pem", "rm *; chmod 500 ."])
def test_damaged_state_does_not_stop_inspection(bawn, net, home, damage):
    net.https("a.test")
    bawn.sh("true").check()
    bawn.host_sh(damage, cwd=home / AUTHORITY).check()
    assert bawn.sh(FRONTED, *ALLOW).stdout == "421 200 "


def test_a_run_outlives_the_removal_of_its_authority(bawn, net, home):
    net.https("a.test")
    bawn.sh("true").check()
    run = bawn.popen("run", *ALLOW, "--", "sh", "-c", f"echo up; read line; {FRONTED}")
    run.stdout.readline()
    bawn.host("rm", "-r", home / AUTHORITY).check()
    assert run.communicate("\n", timeout=30)[0] == "421 200 "


def test_a_changed_store_shows_in_the_next_run(bawn, outside):
    roots = outside / "roots.pem"
    for name in ("first", "second"):
        root = Authority(outside / name, name).path.read_text()
        bawn.write(roots, root)
        result = bawn.sh("cat $SSL_CERT_FILE", "--allow-read", roots, env={"SSL_CERT_FILE": roots})
        assert root in result.stdout


def test_a_server_with_a_private_root_gets_a_tunnel(bawn, net, outside, workspace):
    private = Authority(workspace / "ca", "private")
    net.http("a.test", port=443, tls=private.issue("a.test").server_context())
    events = outside / "events"
    result = bawn.sh(f"curl -s --cacert {private.path} https://a.test/ https://a.test/;"
                     "curl -s https://a.test/; echo $?", *ALLOW, "--events", events)
    assert result.stdout == "hello from a.test\n" * 2 + "60\n" and not result.stderr
    reasons = [json.loads(line).get("reason", "") for line in events.read_text().splitlines()]
    assert sum("private root" in reason for reason in reasons) == 1


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_server_that_wants_a_client_certificate_gets_a_tunnel(bawn, net, ca, version):
    context = ca.issue("a.test").server_context()
    context.load_verify_locations(ca.path)
    context.verify_mode, context.maximum_version = ssl.CERT_REQUIRED, version
    net.http("a.test", port=443, tls=context)
    identity = ca.issue("client.test")
    both = identity.certificate.read_text() + identity.key.read_text()
    result = bawn.sh("cat >/tmp/id; curl -s --cert /tmp/id https://a.test/", *ALLOW, input=both)
    assert result.stdout == "hello from a.test\n"


ECHO = """
import socket, ssl
peer = ssl.create_default_context().wrap_socket(socket.create_connection(("a.test", 6380)),
                                                server_hostname="a.test")
peer.sendall(b"*1\\r\\n$4\\r\\nPING\\r\\n")
print(peer.recv(100).split()[-1].decode())
"""


def test_another_protocol_inside_tls_works(bawn, net, ca):
    net.tcp("a.test", 6380, lambda peer: peer.sendall(peer.recv(100)),
            ca.issue("a.test").server_context())
    assert bawn.python(ECHO, *ALLOW).stdout == "PING\n"


def test_a_server_that_offers_http_is_read_on_any_port(bawn, net, ca):
    context = ca.issue("a.test").server_context()
    context.set_alpn_protocols(["http/1.1"])
    server = net.http("a.test", port=4000, tls=context)
    script = FRONTED.replace("//a.test", "//a.test:4000").replace("curl", "curl --no-alpn")
    assert bawn.sh(script, *ALLOW).stdout == "421 200 " and paths(server) == ["/yes"]


@pytest.mark.parametrize("fault", ["name", "date"])
def test_a_wrong_certificate_under_a_trusted_root_opens_no_tunnel(bawn, net, ca, fault):
    identity = ca.issue("b.test" if fault == "name" else "a.test", expired=fault == "date")
    server = net.http("a.test", port=443, tls=identity.server_context())
    script = f"{STATUS} -k https://a.test/"
    result = bawn.sh(script, *ALLOW)
    assert result.stdout == "502 " and "--no-inspect a.test" in result.stderr
    assert not server.requests
    assert bawn.sh(script, *ALLOW, "--no-inspect", "a.test").stdout == "200 "


def test_an_allowed_address_is_read_under_an_allowed_name(bawn, net):
    server = net.https("a.test")
    script = FRONTED.replace("curl", f"curl --resolve a.test:443:{server.address}")
    assert bawn.sh(script, *ALLOW, "--allow-host", server.address).stdout == "421 200 "


@pytest.mark.parametrize("client", ["curl", "node"])
def test_a_client_that_pins_is_offered_the_flag_and_gets_no_tunnel_by_itself(bawn, net, ca, client):
    server = net.https("a.test")
    code = (f"https.get('https://a.test/', {{ca: fs.readFileSync('{ca.path}')}},"
            " reply => reply.pipe(process.stdout)).on('error', () => {})")
    command = (f"curl -s --cacert {ca.path} --capath /none https://a.test/" if client == "curl"
               else shlex.join([str(tools.system("node")), "-e", code]))
    result = bawn.sh(f"{command}; {command}; echo ran", *ALLOW)
    assert result.stdout == "ran\n" and not server.requests
    advice = result.stderr.split("allow with: ")[1].splitlines()[0]
    assert advice == "--no-inspect a.test:443"
    assert bawn.sh(command, *ALLOW, *advice.split()).stdout == "hello from a.test\n"


SPARE = """
import http.client
used, spare = (http.client.HTTPSConnection("a.test") for _ in range(2))
spare.connect()
used.request("GET", "/")
print(used.getresponse().status)
spare.close()
"""


def test_an_unused_connection_is_no_rejection(bawn, net):
    net.https("a.test")
    result = bawn.python(SPARE, *ALLOW)
    assert (result.stdout, result.stderr) == ("200\n", "")
