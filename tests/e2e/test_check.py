"""bawn check: each sound file is clean, and each change to one gives its finding."""

import copy
import re

import pytest

from findings import having
from lab import paths

PRIVATE_KEY = "-----BEGIN PRIVATE KEY-----\nmade-up\n"
SECRET = "made-up-secret-value"
NETWORK = {"allowedDomains": ["api.example.com"], "deniedDomains": []}
FILES = {"denyRead": ["~/.ssh", "~/.aws"], "allowWrite": ["."], "denyWrite": []}
BAWN, SRT, CLAUDE = ".bawn.json", "srt-settings.json", "claude.json"
REPOSITORY, CONTAINER = ".claude/settings.json", ".devcontainer/devcontainer.json"
SANDBOX = {"sandbox": {"enabled": True, "failIfUnavailable": True, "network": NETWORK,
                       "allowUnsandboxedCommands": False, "filesystem": FILES}}
SOUND = {
    BAWN: {"network": NETWORK},
    SRT: {"network": NETWORK, "filesystem": FILES},
    CLAUDE: SANDBOX,
    REPOSITORY: SANDBOX,
    CONTAINER: {"image": "base", "remoteUser": "agent", "capAdd": ["NET_ADMIN"],
                "postStartCommand": "sudo bawn firewall",
                "mounts": ["source=state,target=/home/agent/.claude,type=volume"]},
}
CODEX = """default_permissions = "work"
[permissions.work]
extends = ":workspace"
[permissions.work.filesystem]
"~/.ssh" = "deny"
"~/.aws" = "deny"
"""


def mask(*names):
    return [{"name": name, "mode": "mask"} for name in names]


CASES = [
    (BAWN, "network.allowedDomains", ["*"], "open-network"),
    (BAWN, "network.allowedDomains", ["0.0.0.0/0"], "open-network"),
    (BAWN, "network.allowedDomains", ["*.github.com"], "upload-host"),
    (BAWN, "network.allowedDomains", ["registry.packages.test"], "upload-host"),
    (BAWN, "network.allowedDomains", ["mine.s3.amazonaws.com"], ""),
    (BAWN, "network", {"allowedDomains": ["github.com"], "denyWrite": ["github.com"]}, ""),
    (BAWN, "network.allowUnixSockets", ["/var/run/docker.sock"], "engine-socket"),
    (BAWN, "network.allowUnixSockets", ["/run/postgresql"], ""),
    (BAWN, "filesystem.allowWrite", ["~/.local"], "write-path"),
    (BAWN, "filesystem.allowWrite", ["~/.claude"], ""),
    (BAWN, "filesystem.unprotect", [".mcp.json"], "write-agent-config"),
    (BAWN, "filesystem.unprotect", [".git/hooks"], "write-startup-file"),
    (BAWN, "filesystem.allowRead", ["~/.aws/credentials"], "credentials-readable"),
    (BAWN, "filesystem.allowRead", ["~"], "credentials-readable"),
    (BAWN, "credentials.envVars", mask("AWS_ACCESS_KEY_ID"), "half-aws-pair"),
    (BAWN, "credentials.envVars", mask("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), ""),
    (BAWN, "allowWeaker", ["guard"], "weaker-nesting"),
    (BAWN, "minimumBoundary", "vm", "ignored-key"),
    (BAWN, "filesystem.denyReads", [], "invalid-settings"),
    (SRT, "filesystem.disabled", True, "open-filesystem"),
    (SRT, "filesystem.denyRead", ["~/.ssh"], "credentials-readable"),
    (SRT, "filesystem.allowWrite", ["~/.zshrc"], "write-startup-file"),
    (SRT, "filesystem.allowWrite", ["~/.claude"], "write-agent-config"),
    (SRT, "filesystem.denyWrite", ["*.json"], "ignored-key"),
    (SRT, "credentials.envVars", mask("KEY"), "mask-without-tls"),
    (SRT, "enableWeakerNestedSandbox", True, "weaker-nesting"),
    (CLAUDE, "sandbox.enabled", False, "sandbox-off"),
    (CLAUDE, "sandbox.failIfUnavailable", False, "sandbox-optional"),
    (CLAUDE, "sandbox.allowUnsandboxedCommands", None, "escape-hatch"),
    (CLAUDE, "sandbox.excludedCommands", ["docker *"], "excluded-command"),
    (CLAUDE, "sandbox.network.allowAllUnixSockets", True, "engine-socket"),
    (CLAUDE, "sandbox.network.allowUnixSockets", ["/run/docker.sock"], "engine-socket"),
    (CLAUDE, "sandbox.credentials.envVars", mask("KEY"), "mask-without-tls"),
    (CLAUDE, "sandbox.network.allowManagedDomainsOnly", True, "ignored-key"),
    (CLAUDE, "sandbox.network.strictAllowlist", True, ""),
    (CLAUDE, "sandbox.somethingNew", True, "invalid-settings"),
    (CLAUDE, "permissions.allow", ["Write(src)"], "ignored-key"),
    (REPOSITORY, "sandbox.network.strictAllowlist", True, "ignored-key"),
    (CONTAINER, "privileged", True, "privileged-container"),
    (CONTAINER, "runArgs", ["--cap-add", "SYS_ADMIN"], "privileged-container"),
    (CONTAINER, "runArgs", ["--network=host"], "privileged-container"),
    (CONTAINER, "securityOpt", ["seccomp=unconfined"], "privileged-container"),
    (CONTAINER, "postStartCommand", "true", "open-network privileged-container"),
    (CONTAINER, "mounts", [{"source": "/var/run/docker.sock"}], "engine-socket"),
    (CONTAINER, "runArgs", ["-v", "${localEnv:HOME}/.ssh:/keys:ro"], "credentials-mounted"),
    (CONTAINER, "mounts", ["src=${localEnv:HOME}/.bashrc,dst=/rc"], "write-startup-file"),
    (CONTAINER, "mounts", ["src=${localEnv:HOME}/.bashrc,dst=/rc,readonly"], ""),
    (CONTAINER, "containerEnv", {"GH_TOKEN": SECRET}, "credentials-mounted"),
    (CONTAINER, "remoteUser", "root", "container-root"),
    (CONTAINER, "initializeCommand", "./setup", "host-command"),
]


def check(bawn, *args):
    result = bawn("check", "--json", *args)
    found = having(result, "problem", "warning")
    result.check(1 if found else 0)
    assert all(item["reason"] and item["fix"] for items in found.values() for item in items)
    assert SECRET not in result.stdout + result.stderr
    return found


def changed(settings, place, value):
    result = section = copy.deepcopy(settings)
    *path, key = place.split(".")
    for name in path:
        section = section.setdefault(name, {})
    section[key] = value
    return result


def test_sound_settings_give_no_findings(bawn):
    files = [bawn.write(name, content) for name, content in {**SOUND, "config.toml": CODEX}.items()]
    assert bawn("check", *files).check().stdout == "No findings.\n"
    assert bawn("check").check().stdout == "No findings.\n"
    for profile in paths.SOURCE.glob("profiles/*.json"):
        assert not check(bawn, "--profile", profile.stem)


def test_each_change_gives_its_finding(bawn):
    wrong = []
    for name, place, value, expected in CASES:
        found = check(bawn, bawn.write(name, changed(SOUND[name], place, value)))
        if set(found) != set(expected.split()):
            wrong.append((name, place, value, found))
    assert not wrong


@pytest.mark.parametrize("name, text, expected", [
    ("config.toml", 'sandbox_mode = "workspace-write"', "credentials-readable"),
    ("config.toml", 'sandbox_mode = "danger-full-access"',
     "credentials-readable open-filesystem open-network"),
    ("config.toml", CODEX + "[permissions.work.network]\nenabled = true", "open-network"),
    ("config.toml", 'approvals_reviewer = "auto_review"\n' + CODEX, "escape-hatch"),
    (".codex/config.toml", 'notify = ["bell"]\n' + CODEX, "ignored-key"),
])
def test_codex(bawn, name, text, expected):
    assert set(check(bawn, bawn.write(name, text))) == set(expected.split())


def test_version_scope_and_format(bawn):
    path = bawn.write(CLAUDE, SANDBOX)
    item, = check(bawn, path, "--claude-version", "2.1.99")["newer-key"]
    assert "deniedDomains needs Claude Code 2.1.113" in item["text"]
    assert not check(bawn, path, "--claude-version", "2.1.113")
    locks = bawn.write("locks.json", {"minimumBoundary": "vm"})
    assert not check(bawn, locks, "--scope", "managed")
    assert "credentials-readable" in check(bawn, bawn.write(BAWN, {}), "--format", "srt")
    for mistake in (["--claude-version", "new"], ["--format", "str"], ["missing.json"],
                    ["--sarif", "--json"], ["--read-only"]):
        assert bawn("check", path, *mistake).check(125).stdout == ""


def test_the_effective_policy_and_its_readable_secrets(bawn):
    token = "ghp_" + "a1B2c3" * 6
    exposed = {"app/.env.local": f"TOKEN={token}", "a\nb.key": PRIVATE_KEY,
               "tls/site.pem": PRIVATE_KEY, ".npmrc": f"//npm.test/:_authToken={token}",
               ".pypirc": SECRET, "app/.env.district": f"TOKEN={token}",
               "ci.json": {"type": "service_account", "private_key": PRIVATE_KEY}}
    harmless = {".env": f"TOKEN={token}", ".gitignore": ".env", "app/.env.example": "A=b",
                "ca.pem": "-----BEGIN CERTIFICATE-----", "app/.npmrc": "_authToken=${TOKEN}",
                "node_modules/a/test.key": SECRET, "package.json": {},
                "app/.env.tpl": "A=b", "app/.env-sample": "A=b"}
    for name, content in {**exposed, **harmless}.items():
        bawn.write(name, content)
    assert [item["file"] for item in check(bawn)["readable-secret"]] == [
        str(bawn.workspace / "ci.json")]
    bawn.host("git", "add", *exposed).check()  # what git tracks is not withheld
    found = check(bawn, "--allow-host", "pastebin.com")
    assert set(found) == {"readable-secret", "upload-host"}
    assert {item["file"] for item in found["readable-secret"]} == {
        str(bawn.workspace / name) for name in exposed}
    assert "a\\x0ab.key" in bawn("check").stdout
    hide = [word for name in exposed for word in ("--deny-read", name)]
    assert not check(bawn, *hide)
    item, = check(bawn, *hide, "--allow-read", ".env")["readable-secret"]
    assert "--allow-read" in item["text"]


def test_sarif_and_the_list_of_ids(bawn):
    bawn.write("my app/.bawn.json", '{\n  "network": {\n    "allowedDomains": ["*"]\n  }\n}')
    log = bawn("check", "--sarif", "my app/.bawn.json").check(1).json()
    run, = log["runs"]
    result, = run["results"]
    assert (log["version"], result["ruleId"], result["level"]) == ("2.1.0", "open-network", "error")
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20app/.bawn.json"}, "region": {"startLine": 3}}
    manual = (paths.SOURCE / "man/bawn-check.1.scd").read_text()
    assert {rule["id"] for rule in run["tool"]["driver"]["rules"]} == set(
        re.findall(r"^\*([a-z][a-z-]+)\*$", manual, re.MULTILINE))
