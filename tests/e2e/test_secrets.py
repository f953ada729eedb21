"""A secret can be used from the sandbox, and cannot be seen there."""

import base64
import gzip
import json
import threading

import pytest

from lab import paths
from lab.authority import Authority
from lab.http import Response
from lab.waiting import wait_for

REAL = "ghp_Zq8Lm2Xw9Kd4Tn7Vb1Rc6Hy3Js5Pf0GaEuOi"
ENV = {"TOKEN": REAL}
SECRET = ("--secret", "TOKEN=api.test")
SEND = 'curl -sS -H "Key: $TOKEN" '


def settings(bawn, network=None, **credentials):
    network = {"allowedDomains": ["api.test"], **(network or {})}
    return "--settings", bawn.settings({"network": network, "credentials": credentials})


def masked(**entry):
    return {"mode": "mask", "injectHosts": ["api.test"], **entry}


def keys(server):
    return [request.headers["Key"] for request in server.requests]


def test_only_its_own_host_gets_the_real_value(bawn, both_users, net):
    api, other, plain = net.https("api.test"), net.https("other.test"), net.http("api.test")
    result = bawn.sh(f'echo "$TOKEN"; {SEND} {api.url} {other.url} {plain.url}',
                     *SECRET, "--allow-host", "other.test", env=ENV).check()
    stand_in = result.stdout.split()[0]
    assert stand_in != REAL and stand_in.startswith("ghp_") and len(stand_in) == len(REAL)
    assert (keys(api), keys(other), keys(plain)) == ([REAL], [stand_in], [stand_in])
    assert result.stderr == ""


def test_repeated_flags_add_hosts(bawn, net):
    api, other = net.https("api.test"), net.https("other.test")
    bawn.sh(f"{SEND} {api.url} {other.url}", *SECRET, "--secret", "TOKEN=other.test",
            env=ENV).check()
    assert keys(api) == keys(other) == [REAL]


def test_an_entry_without_hosts_has_the_allowed_ones_and_yields_to_a_flag(bawn, net):
    api = net.https("api.test")
    flags = settings(bawn, envVars=[{"name": "TOKEN", "mode": "mask"}])
    for more in ((), ("--deny-env", "TOKEN")):
        bawn.sh(f"{SEND} {api.url}", *flags, *more, env=ENV).check()
    assert keys(api) == [REAL, None]


def test_an_upstream_that_fails_verification_gets_nothing(bawn, net, outside):
    impostor = Authority(outside / "impostor", "impostor").issue("api.test").server_context()
    false, true = net.http("api.test", port=8443, tls=impostor), net.https("api.test")
    bawn.sh(f"{SEND} {false.url}; {SEND} {true.url}", *SECRET, env=ENV).check()
    assert false.connections and not false.requests
    assert keys(true) == [REAL]


def test_basic_auth_and_queries_are_injected_and_a_body_is_not(bawn, net):
    api = net.https("api.test")
    result = bawn.sh(f'echo "$TOKEN"; curl -sS -u "me:$TOKEN" -d "$TOKEN" "{api.url}/?k=$TOKEN"',
                     *SECRET, env=ENV).check()
    request, = api.requests
    assert base64.b64decode(request.headers["Authorization"].split()[1]) == f"me:{REAL}".encode()
    assert request.path == f"/?k={REAL}"
    assert request.body.decode() == result.stdout.split()[0] != REAL


def test_a_body_is_injected_when_the_entry_asks(bawn, net):
    api = net.https("api.test")
    flags = settings(bawn, envVars=[masked(name="TOKEN", injectBody=True)])
    bawn.sh(f'curl -sS -d "client_secret=$TOKEN" {api.url}; '
            f'yes "$TOKEN" | head -n 50000 | curl -sS -H Expect: -T - {api.url}',
            *flags, env={"TOKEN": "a&b=c/d+secret"}).check()
    assert api.requests[0].body == b"client_secret=a%26b%3Dc%2Fd%2Bsecret"
    assert api.requests[1].body == b"a&b=c/d+secret\n" * 50000


@pytest.mark.parametrize("protocol", ["--http1.1", "--http2"])
def test_an_echo_comes_back_as_the_stand_in(bawn, net, protocol):
    def echo(request):
        text = f"{request.headers['Key']} {request.headers['Authorization']}\n".encode()
        headers = {"Echo": request.headers["Key"]}
        if request.path == "/gzip":
            text, headers["Content-Encoding"] = gzip.compress(text), "gzip"
        whole = request.path == "/"
        return Response(text if whole else [bytes([byte]) for byte in text], headers=headers)

    api = net.https("api.test", echo)
    result = bawn.sh(f'echo "$TOKEN"; {SEND} {protocol} --compressed -i -u "me:$TOKEN" '
                     f"{api.url}/ {api.url}/bytewise {api.url}/gzip", *SECRET, env=ENV).check()
    stand_in = result.stdout.split()[0]
    basic = base64.b64encode(f"me:{stand_in}".encode()).decode()
    assert keys(api) == [REAL] * 3
    assert result.stdout.count(f"{stand_in} Basic {basic}\n") == 3
    assert result.stdout.lower().count(f"echo: {stand_in.lower()}") == 3


@pytest.mark.parametrize("escaped, digits", [("<>&", "04x"), ("<>&='", "04x"), ("<>&'+", "04X")],
                         ids=["Go", "Gson", ".NET"])
def test_an_echo_in_json_is_found_however_it_is_escaped(bawn, net, escaped, digits):
    real = "MadeUp+first&second<third'fourth=="
    escapes = {ord(sign): f"\\u{ord(sign):{digits}}" for sign in escaped}
    api = net.https("api.test", lambda request: f'["{request.headers["Key"].translate(escapes)}"]')
    [echo] = bawn.sh(f"{SEND} {api.url}", *SECRET, env={"TOKEN": real}).check().json()
    assert keys(api) == [real] and "MadeUp" not in echo


def test_a_response_that_cannot_be_checked_is_refused(bawn, net):
    api = net.https("api.test", lambda request: Response(
        "content", headers={"Content-Encoding": request.path[1:]}))
    result = bawn.sh(f"curl -s -w ' %{{http_code}}\n' {api.url}/br {api.url}/identity",
                     *SECRET, env=ENV).check()
    assert "cannot be checked for secrets" in result.stdout
    assert result.stdout.endswith(" 502\ncontent 200\n")


def test_an_event_arrives_before_the_next_is_sent(bawn, net):
    received = threading.Event()

    def events():
        yield b"data: ghp_ one\n"
        yield b"data: two\n" if received.wait(30) else b"data: late\n"

    api = net.https("api.test", lambda _: Response(events()))
    process = bawn.popen("run", *SECRET, "--", "curl", "-sSN", api.url, env=ENV)
    assert process.stdout.readline() == "data: ghp_ one\n"
    received.set()
    assert process.stdout.read() == "data: two\n"


@pytest.mark.parametrize("hosts, several", [
    (["api.test:443", "api.test:8443"], False), (["api.test", "other.test"], True),
    (["*.api.test"], True), (["203.0.113.0/24"], True)])
def test_a_mask_must_name_its_hosts_where_several_are_allowed(bawn, workspace, hosts, several):
    flags = settings(bawn, {"allowedDomains": hosts}, envVars=[{"name": "TOKEN", "mode": "mask"}])
    result = bawn.run(*flags, "touch", "ran", env=ENV).check(125 if several else 0)
    assert (workspace / "ran").exists() != several
    assert ('"TOKEN"' in result.stderr and "no injectHosts" in result.stderr) == several


def test_srt_sends_a_mask_without_hosts_to_every_allowed_one(bawn, net):
    api, other = net.https("api.test"), net.https("other.test")
    flags = settings(bawn, {"allowedDomains": ["api.test", "other.test"], "tlsTerminate": {}},
                     envVars=[{"name": "TOKEN", "mode": "mask"}])
    bawn.host(bawn.executable.with_name("srt"), *flags, "-c", f"{SEND} {api.url} {other.url}",
              env=ENV).check()
    assert keys(api) == keys(other) == [REAL]


@pytest.mark.parametrize("value, word", [(None, "not set"), ("", "empty")])
def test_a_secret_flag_needs_its_variable(bawn, workspace, value, word):
    result = bawn.run(*SECRET, "touch", "ran", env={"TOKEN": value}).check(125)
    assert f"TOKEN: the variable is {word}" in result.stderr and not (workspace / "ran").exists()
    bawn.run(*SECRET, "touch", "ran", env=ENV).check()
    assert (workspace / "ran").exists()


def test_the_real_value_is_nowhere_to_be_seen(bawn, both_users, net, outside):
    api = net.https("api.test", lambda request: str(request.headers) + request.path)
    events = outside / "events.jsonl"
    flags = (*SECRET, "--events", events, "--pass-env", "COPY")
    env = {**ENV, "COPY": f"--key {REAL}"}
    result = bawn.sh(
        f'echo "copy $COPY $TOKEN"; {SEND} "{api.url}/?k=$TOKEN"; {SEND} "https://no.test/$TOKEN"; '
        "cat /proc/*/environ /proc/*/cmdline /dev/.bawn/* $SSL_CERT_FILE; "
        "find /tmp /dev/shm . ~ -type f -exec cat {} +; echo done", *flags, env=env)
    _, _, copy, stand_in = result.stdout.splitlines()[0].split()
    assert copy == stand_in and result.stdout.endswith("done\n") and keys(api) == [REAL]
    shown = [bawn("policy", *form, *flags, env=env).check().stdout for form in ((), ("--json",))]
    assert "api.test" in events.read_text() and all("TOKEN" in text for text in shown)
    for text in (result.stdout, result.stderr, events.read_text(), *shown):
        assert REAL not in text and "PRIVATE KEY" not in text


@pytest.mark.parametrize("name", ["~/.config/gh/hosts.yml", "~/.netrc", "~/notes", ".env"])
def test_a_masked_file_shows_the_rest_and_stays_as_it_is(bawn, net, name):
    api = net.https("api.test")
    content = f"user: me\ntoken: {REAL}\n"
    path = bawn.write(name.replace("~", str(bawn.home)), content, 0o600)
    bawn.write(".gitignore", ".env\n")
    flags = settings(bawn, files=[masked(path=name, extract=r"token: (\S+)")])
    result = bawn.sh(f"cat {name}; TOKEN=$(sed -n 's/token: //p' {name}); {SEND} {api.url}; "
                     f"echo x >> {name}; mv {name} moved; ln {name} linked; cat moved linked",
                     *flags)
    assert result.stdout.startswith("user: me\ntoken: ghp_") and REAL not in result.stdout
    assert keys(api) == [REAL] and path.read_text() == content


@pytest.mark.parametrize("kind", ["masked", "source"])
def test_a_file_stays_covered_when_the_host_replaces_it(bawn, outside, kind):
    path = bawn.write(outside / "token", REAL)
    flags = (settings(bawn, files=[masked(path=str(path))]) if kind == "masked" else
             settings(bawn, envVars=[masked(name="TOKEN", source={"file": str(path)})]))
    process = bawn.popen("run", *flags, "--", "sh", "-c",
                         f'while read -r _; do echo "[$(cat {path})]"; done')

    def seen():
        process.stdin.write("\n")
        process.stdin.flush()
        return process.stdout.readline()

    before = seen()
    assert before.startswith("[") and REAL not in before
    bawn.write(outside / "new", "the-second-value").rename(path)
    assert {seen() for _ in range(20)} == {before}


@pytest.mark.parametrize("kind", ["masked", "source"])
def test_a_file_cannot_be_moved_to_where_the_next_run_shows_it(bawn, workspace, kind):
    path = bawn.write("private/token", REAL)
    bawn.write("plain/file")
    flags = (settings(bawn, files=[masked(path=str(path))]) if kind == "masked" else
             settings(bawn, envVars=[masked(name="TOKEN", source={"file": str(path)})]))
    bawn.sh("mv private moved; mv plain allowed", *flags).check()
    assert (workspace / "allowed/file").exists()
    assert path.read_text() == REAL and not (workspace / "moved").exists()


def test_no_flag_is_offered_for_the_file_of_a_source(bawn):
    path = bawn.write("token", REAL)
    flags = settings(bawn, envVars=[masked(name="TOKEN", source={"file": str(path)})])
    result = bawn.sh("echo x >token; echo x >plain", *flags).check()
    assert "source of a secret" in result.stderr and "--" not in result.stderr
    assert path.read_text() == REAL and (bawn.workspace / "plain").exists()
    for question in ("read", "write"):
        bawn("why", *flags, "--allow-read", path, "--unprotect", path, question, path).check(1)


def test_the_documented_settings_load(bawn):
    page = (paths.SOURCE / "docs/reference/secrets.md").read_text()
    example = page.split("```")[1].removeprefix("json")
    shown = bawn("policy", "--settings", bawn.settings(example)).check().stdout
    assert "GH_TOKEN" in shown and ".npmrc" in shown


def test_what_cannot_be_masked_is_withheld_and_said(bawn):
    bawn.write("binary", b"\0" + REAL.encode())
    bawn.write("folder/inner", REAL)
    bawn.write("plain", "readable\n")
    flags = settings(bawn, files=[masked(path="binary"), masked(path="folder")],
                     envVars=[masked(name="VALUE", extract="x=(.+)")])
    result = bawn.sh('cat binary folder/inner; echo "[$VALUE]"; cat plain', *flags,
                     env={"VALUE": REAL}).check()
    assert result.stdout == "[]\nreadable\n"
    assert result.stderr.count("cannot be masked") == 3 and REAL not in result.stderr


def test_a_wrong_pattern_stops_the_run(bawn, workspace):
    flags = settings(bawn, envVars=[masked(name="TOKEN", extract="(unclosed")])
    result = bawn.sh("touch ran", *flags, env=ENV).check(125)
    assert "TOKEN" in result.stderr and not (workspace / "ran").exists()


@pytest.mark.parametrize("kind", ["file", "command"])
def test_a_source_is_read_again_when_it_expires(bawn, net, outside, kind):
    api = net.https("api.test")
    path = bawn.write(outside / "token", f"{REAL}\n")
    source = {"file": str(path)} if kind == "file" else {"command": f"cat {path}"}
    flags = settings(bawn, envVars=[masked(name="TOKEN", source={**source, "ttl": "1s"})])
    process = bawn.popen("run", *flags, "--allow-read", outside, "--", "sh", "-c",
                         f"while read -r _; do {SEND} {api.url}; done; cat {path}")

    def sent():
        process.stdin.write("\n")
        process.stdin.flush()
        assert process.stdout.readline() == "hello from api.test\n"
        return keys(api)[-1]

    assert sent() == REAL
    path.write_text("the-second-value\n")
    wait_for(lambda: sent() == "the-second-value", "the new value")
    readable = process.communicate(timeout=30)[0]
    assert readable == ("" if kind == "file" else "the-second-value\n")


def test_a_project_cannot_name_a_source_until_it_is_trusted(bawn, outside):
    mark = outside / "ran"
    entry = masked(name="TOKEN", source={"command": f"touch {mark}; echo {REAL}"})
    bawn.write(".bawn.json", {"credentials": {"envVars": [entry]}})
    assert bawn.sh('echo "[$TOKEN]"', "--allow-host", "api.test").check().stdout == "[]\n"
    assert not mark.exists()
    named = bawn.sh('echo "[$TOKEN]"', "--allow-host", "api.test", "--settings", ".bawn.json")
    assert named.check().stdout.startswith("[ghp_") and mark.exists()


def test_the_users_own_authority_signs_and_its_key_is_hidden(bawn, net, outside):
    api = net.https("api.test")
    bawn.host_sh("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mine -days 1 "
                 "-keyout ca.key -out ca.crt; openssl genpkey -algorithm ed25519 -out other.key",
                 cwd=outside)

    def flags(key):
        authority = {"caCertPath": str(outside / "ca.crt"), "caKeyPath": str(outside / key)}
        return ("--allow-read", outside,
                *settings(bawn, {"tlsTerminate": authority}, envVars=[masked(name="TOKEN")]))

    script = f'echo "$TOKEN"; cat {outside}/ca.key; {SEND} --cacert {outside}/ca.crt -v {api.url}'
    first, second = (bawn.sh(script, *flags("ca.key"), env=ENV).check() for _ in range(2))
    assert "issuer: CN=mine" in first.stderr and "PRIVATE" not in first.stdout
    assert keys(api) == [REAL] * 2 and first.stdout == second.stdout
    assert "does not belong" in bawn.sh("true", *flags("other.key"), env=ENV).check(125).stderr


def test_a_jwt_can_be_decoded_inside_and_is_whole_upstream(bawn, net):
    def part(value):
        return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")

    token = f"{part({'alg': 'RS256'})}.{part({'sub': 'a-person', 'plan': 'team'})}.{'s' * 86}"
    api = net.https("api.test")
    flags = settings(bawn, envVars=[masked(name="TOKEN", decode="jwt", maskClaims=["sub"])])
    result = bawn.sh(f'echo "$TOKEN"; {SEND} {api.url}', *flags, env={"TOKEN": token}).check()
    claims = json.loads(base64.urlsafe_b64decode(result.stdout.split(".")[1] + "=="))
    assert claims["plan"] == "team" and claims["sub"] != "a-person"
    assert keys(api) == [token]


def test_a_host_that_is_excluded_from_termination_gets_no_secret_and_a_warning(bawn, net):
    api = net.https("api.test")
    flags = settings(bawn, {"tlsTerminate": {"excludeDomains": ["api.test"]}})
    result = bawn.sh(f"{SEND} {api.url}", *SECRET, *flags, env=ENV).check()
    assert len(keys(api)) == 1 and keys(api) != [REAL] and "excludeDomains" in result.stderr
