"""Settings and options as people write them, good and bad."""

import json
import os
import re

import pytest

from lab import paths
from policies import allows, listing, refusal, values

GOOD = '{"network": {"allowedDomains": ["a.test"]}}'
COMMENTED = """// for the team
{
  "$schema": "x", "_comment": "one", "_comment": "two",
  /* hosts */ "network": {"allowedDomains": ["a.test", /* "b.test" */ ],}, # done
  "filesystem": {"denyRead": null},
}"""


@pytest.mark.parametrize("content", [
    COMMENTED, COMMENTED.replace("\n", "\r\n"), GOOD.encode("utf-8-sig"), GOOD.encode("utf-16"),
    GOOD.encode("utf-16-le"), GOOD.encode("utf-16-be"), b"// caf\xe9\n" + GOOD.encode(),
    '{"network": {"allowedDomains": " A.test "}}',
], ids=["comments", "crlf", "bom", "utf-16", "le", "be", "latin-1 comment", "one string"])
def test_forms_that_people_save_load(bawn, content):
    policy = listing(bawn, "--settings", bawn.settings(content))
    assert values(policy, "network.allowedDomains") == ["a.test"]


@pytest.mark.parametrize("content, parts", [
    ('{\n"filesystem": {\n"denyReads": []}}', [":3: filesystem.denyReads", '"denyRead"?']),
    ({"allowedDomains": []}, ["did you mean network.allowedDomains?"]),
    ({"netwrok": {}}, ['"network"?']),
    ({"permissions": {}, "filesystem": {}}, ["permissions: unknown key"]),
    ('{"network": {"allowedDomains": [\n"a.test",\n5]}}', [":3: network.allowedDomains[1]"]),
    ({"network": {"allowedDomains": ["*.com"]}}, ["top-level domain"]),
    ({"network": {"allowedDomains": [".a.test"]}}, ["*.a.test"]),
    ({"network": {"allowedDomains": ["*"]}}, ["open network", "--allow-weaker network"]),
    ({"filesystem": {"disabled": True}}, ["full access", "--allow-weaker filesystem"]),
    ({"filesystem": {"denyRead": ["$NOT_SET/x"]}}, ["$NOT_SET"]),
    ({"filesystem": {"denyRead": [""]}}, ["empty"]),
    ({"network": {"tlsTerminate": {"caCertPath": "a"}}}, ["caKeyPath"]),
    ({"credentials": {"envVars": [{"name": "A", "mode": "msk"}]}}, ['"mask"?']),
    ({"limits": {"memory": "lots"}}, ["limits.memory", "512M"]),
    ({"mandatoryDenySearchDepth": 11}, ["1 to 10"]),
    ({"default": "allow"}, ["expected deny"]),
    ('{"filesystem": {"denyRead": ["a"],\n"denyRead": []}}', [":2: filesystem.denyRead", "twice"]),
    ('{"quiet": true\n "stage": true}', [":2:", "not valid JSON"]),
    ('{"quiet": true /* ', ["never closed"]),
    ("", ["empty"]), ("[]", ["one object"]), (b"\x7fELF\x02\x01\x01\0\0", ["not a text file"]),
    pytest.param('{"_a":' + "[" * 64 + "]" * 64 + "}", ["64 levels"], id="deep"),
    pytest.param(GOOD + " " * (4 << 20), ["4 MiB"], id="large"),
    pytest.param('{"_a": [' + "{}," * 200_000 + "0]}", ["400000 values"], id="crowded"),
    pytest.param("a = [" + "{}," * 200_000 + "0]", ["400000 values"], id="crowded TOML"),
])
def test_bad_settings_stop_the_run_and_say_where(bawn, content, parts):
    file = bawn.settings(content)
    message = refusal(bawn, "--settings", file)
    assert all(part in message for part in [str(file), *parts]), message


def test_a_file_that_cannot_be_read_stops_the_run(bawn, home, workspace):
    assert "No such file" in refusal(bawn, "--settings", "absent.json")
    assert "4 MiB" in refusal(bawn, "--settings", "/dev/zero")
    os.mkfifo(workspace / ".bawn.json")
    assert "not a regular file" in refusal(bawn)
    (workspace / ".bawn.json").unlink()
    own = bawn.write(home / ".config/bawn/settings.json", GOOD, mode=0)
    assert "Permission denied" in refusal(bawn)
    own.chmod(0o600)
    assert bawn.sh("echo started").stdout == "started\n"


@pytest.mark.parametrize("flags, part", [
    (["--allow-hots", "a"], "did you mean --allow-host?"),
    (["--deny-read", "--quiet"], "needs a value"),
    (["--publish=0"], "1 to 65535"),
    (["--from", "cluade"], '"claude"?'),
    (["--profile", "unatended"], "--profile unattended?"),
    (["--workspace", "absent"], "No such file"),
    (["--env", "A"], "NAME=VALUE"),
])
def test_bad_options_stop_the_run(bawn, flags, part):
    assert part in refusal(bawn, *flags)


def test_paths_and_hosts_are_read_as_meant(bawn, home, workspace):
    bawn.write("app/[id]/page")
    bawn.write("sub/file")
    policy = listing(bawn, "--deny-write=x", "--settings", bawn.settings({
        "filesystem": {"denyWrite": ["~", "$HOME/a/", "//tmp", "b/**", "*.{c,h}", "app/[id]",
                                     "/Users/me/x", "C:\\x"]},
        "network": {"allowedDomains": ["https://a.test/", "b.test:22"], "allowLocalBinding": True,
                    "deniedDomains": ["http://c.test"]}}), cwd="sub")
    assert values(policy, "filesystem.denyWrite") == [str(path) for path in (
        home, home / "a", "/tmp", workspace / "b", workspace / "*.c", workspace / "*.h",
        workspace / "app/[id]", workspace / "app/[id]", workspace / "sub/x")]
    assert values(policy, "network.allowedDomains") == ["a.test:443", "b.test:22"]
    assert values(policy, "network.deniedDomains") == ["c.test"]
    assert len(policy["notes"]) == 3 and not policy["warnings"]


def test_a_glob_from_the_root_spares_system_directories(bawn, home):
    bawn.write(home / "a/key.pem", "hidden\n")
    flags = "--deny-read", "//**/*.pem"
    assert "not system directories" in bawn("policy", *flags).stdout
    assert allows(bawn, "read", "/etc/ssl/certs/a.pem", *flags)
    assert bawn.sh("cat ~/a/key.pem; echo ran", *flags).stdout == "ran\n"


def test_a_deny_of_the_root_leaves_what_is_granted_beneath(bawn, outside):
    bawn.write("a", "inside\n")
    bawn.write(outside / "a", "outside\n")
    file = bawn.settings({"filesystem": {"denyRead": ["/"], "allowRead": ["/usr"]}})
    assert bawn.sh(f"cat a {outside}/a /etc/passwd", "--settings", file).stdout == "inside\n"


def test_settings_can_come_through_a_pipe(bawn):
    assert bawn.sh("echo $A", "--settings", "/dev/stdin",
                   input='{"environment": {"set": {"A": 1}}}').stdout == "1\n"


def test_an_empty_allow_list_allows_nothing(bawn, workspace):
    file = bawn.settings({"network": {"allowedDomains": []}, "filesystem": {"allowWrite": []}})
    assert not allows(bawn, "connect", "a.test", "--settings", file)
    assert bawn.sh("touch a; echo ran", "--settings", file).stdout == "ran\n"
    assert not (workspace / "a").exists()


def test_no_output_shows_a_secret(bawn):
    file = bawn.settings({
        "network": {"parentProxy": {"https": "http://me:CANARY@proxy.test:3128"}},
        "credentials": {"envVars": [{"name": "B", "source": {"command": "echo CANARY"}}]},
        "environment": {"set": {"C": "CANARY"}}})
    flags = "--settings", file, "--secret", "A=a.test", "--env", "D=CANARY"
    for form in ("--all", "--json"):
        shown = bawn("policy", form, *flags, env={"A": "CANARY"}).check()
        assert "proxy.test:3128" in shown.stdout and "CANARY" not in shown.stderr + shown.stdout
    assert not allows(bawn, "read", file, *flags)
    assert "CANARY" not in refusal(bawn, "--secret", "A=ghp_CANARY0123456789012345")
    assert "CANARY" not in refusal(bawn, "--settings", bawn.settings('{"a": CANARY}'))


def keys():
    text = (paths.SOURCE / "src/lib/policy/keys.def").read_text()
    return re.findall(r'^KEY\(\w+, "([\w.]+)", (?:"([\w-]+)"|NULL), \w+, (\w+),', text, re.M)


def schema():
    return json.loads((paths.SOURCE / "docs/settings.schema.json").read_text())


def schema_places(node, prefix=""):
    for name, member in node["properties"].items():
        if "properties" in member and "description" not in member:
            yield from schema_places(member, f"{prefix}{name}.")
        else:
            yield prefix + name, member
            yield from ((f"{prefix}{name}.{inner}", key)
                        for inner, key in member.get("properties", {}).items()
                        if "description" in key)


def test_schema_manual_and_help_have_every_key(bawn):
    places = dict(schema_places(schema()))
    manual = (paths.SOURCE / "man/bawn-settings.5.scd").read_text()
    usage = bawn("policy", "--help").check().stdout
    reader = (paths.SOURCE / "src/host/settings/formats/format_bawn.c").read_text()
    extras = re.findall(r'\{\{"([\w.]+)",', reader)
    assert set(places) == {place for place, _, _ in keys()} | set(extras)
    for place, flag, form in keys():
        assert f"*{place}*" in manual
        assert not flag or (f"*{flag}*" in manual and f"  {flag} " in usage)
        assert form == "LIST" or places[place].get("type") != "array"


def test_profiles_fit_the_schema_and_load(bawn):
    jsonschema = pytest.importorskip("jsonschema", reason="jsonschema is missing")
    jsonschema.Draft7Validator.check_schema(schema())
    profiles = [file.read_text() for file in (paths.SOURCE / "profiles").glob("*.json")]
    assert profiles
    for text in profiles:
        listing(bawn, "--settings", bawn.settings(text))
        jsonschema.validate(json.loads(re.sub(r"(?m)^\s*//.*", "", text)), schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"filesystem": {"denyReads": []}}, schema())


@pytest.mark.parametrize("typed", ["keys ", " keys", "keys\r", "sub\\keys", '"keys"', "keys\u200b"])
def test_a_deny_with_a_slip_of_typing_is_refused_by_name(bawn, typed):
    bawn.write("keys", "made-up")
    bawn.write("sub/keys", "made-up")
    file = bawn.settings({"filesystem": {"denyRead": [typed]}})
    message = refusal(bawn, "--settings", file)
    assert "denyRead" in message and "would deny nothing" in message
    assert "would deny nothing" in refusal(bawn, "--deny-read", typed)


def test_a_deny_holds_for_a_name_that_really_ends_in_a_space(bawn):
    bawn.write("keys ", "closed")
    bawn.write("keys", "open")
    assert bawn.sh("cat 'keys ' keys", "--deny-read", "keys ").stdout == "open"


@pytest.mark.parametrize("stored, typed", [("\u00e9", "e\u0301"), ("e\u0301", "\u00e9")])
def test_a_deny_holds_for_both_forms_of_an_accent(bawn, stored, typed):
    bawn.write(f"{stored}/key", "closed")
    bawn.write("e/key", "open")
    assert bawn.sh("cat */key", "--deny-read", typed).stdout == "open"
