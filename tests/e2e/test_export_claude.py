"""`bawn export claude-managed`, as read by bawn's reader for Claude Code and by the real one."""

import json
import shlex

import pytest

from lab import agents, tools
from policies import allows

AWKWARD = "/srv/outside/a \"b' $HOME $(x) c"


@pytest.fixture
def export(bawn, etc):
    def run(*flags, **options):
        result = bawn("export", "claude-managed", "--output", "-", *flags, **options).check()
        etc.write("claude-code/managed-settings.json", result.stdout)
        return result.json(), result.stderr
    return run


def test_the_sandbox_is_required_and_credentials_are_hidden(export):
    settings, _ = export()
    sandbox = settings["sandbox"]
    assert sandbox["enabled"] and sandbox["failIfUnavailable"]
    assert sandbox["allowUnsandboxedCommands"] is False
    assert sandbox["network"] == {
        "allowedDomains": [], "allowManagedDomainsOnly": True, "strictAllowlist": True}
    assert {"~/.ssh", "~/.aws"} <= set(sandbox["filesystem"]["denyRead"])
    assert "Read(~/.aws/**)" in settings["permissions"]["deny"]
    assert "/srv/home" not in json.dumps(settings)
    reopened, _ = export("--allow-read", "~/.aws")
    assert "~/.aws" not in json.dumps([reopened["permissions"],
                                       reopened["sandbox"]["filesystem"]["denyRead"]])


def test_the_rules_give_the_same_verdicts(bawn, export):
    export("--allow-host", "*.a.test", "--deny-host", "b.a.test", "--allow-host", "c.test:22",
           "--allow-write", "/srv/outside", "--deny-write", "/srv/outside/kept",
           "--deny-write", "ci", "--deny-read", "**/*.{pem,key}", "--deny-read", AWKWARD)
    bawn.write(bawn.home / ".claude/settings.json",
               {"sandbox": {"network": {"allowedDomains": ["mine.test"]}}})
    for kind, allowed, denied in [
        ("connect", ["x.a.test", "c.test:22"], ["b.a.test", "c.test:443", "mine.test"]),
        ("write", ["/srv/outside/x", "src/ci"], ["/srv/outside/kept/x", "ci/x", "/srv/home/x"]),
        ("read", ["d/a.txt", AWKWARD + "d"], ["d/a.key", AWKWARD]),
    ]:
        assert [target for target in allowed + denied
                if allows(bawn, kind, target, "--from", "claude")] == allowed


def test_a_read_only_workspace_stays_so(bawn, export):
    export("--read-only")
    assert not allows(bawn, "write", "file", "--from", "claude")
    export()
    assert allows(bawn, "write", "file", "--from", "claude")


def test_a_mask_comes_with_tls_termination_and_without_its_value(export):
    settings, named = export("--secret", "GH_TOKEN=api.test", "--deny-env", "A",
                             "--env", "B=$x\n\"", "--env", "MY_TOKEN=made-up",
                             env={"GH_TOKEN": "made-up"})
    assert settings["sandbox"]["network"]["tlsTerminate"] == {}
    assert settings["sandbox"]["credentials"]["envVars"] == [
        {"name": "GH_TOKEN", "injectHosts": ["api.test"], "mode": "mask"},
        {"name": "A", "mode": "deny"}]
    assert settings["env"] == {"B": "$x\n\""} and "MY_TOKEN" in named


def test_what_cannot_be_expressed_is_named_and_widens_nothing(bawn, export):
    rules = bawn.settings({
        "network": {"allowedDomains": ["ok.test", "192.0.2.7", "10.0.0.0/8"],
                    "deniedDomains": ["192.0.2.0/24"], "allowRead": ["read.test/docs/**"]},
        "filesystem": {"denyRead": [{"path": "/srv/outside/[id]", "literal": True}]}})
    settings, named = export("--settings", rules, "--deny-write", "**/*.lock", "--memory", "1G",
                             "--allow-write", "/srv/outside/*.log", "--deny-env", "X_*")
    for text in ("192.0.2.7", "10.0.0.0/8", "192.0.2.0/24", "read.test", "[id]", "*.lock",
                 "--memory", "*.log", "X_*"):
        assert text in named
    assert "ok.test" not in named
    assert settings["sandbox"]["network"]["allowedDomains"] == ["ok.test"]
    assert "allowWrite" not in settings["sandbox"]["filesystem"]


def test_it_does_not_overwrite(bawn):
    bawn("export", "claude-managed", "--allow-host", "first.test").check()
    bawn("export", "claude-managed").check(125)
    assert "first.test" in (bawn.workspace / "managed-settings.json").read_text()


def test_the_real_claude_code_enforces_it(bawn, net, export, home, workspace, outside):
    for program in ("bwrap", "socat"):
        tools.system(program)
    allowed, other = net.https("allowed.test"), net.https("other.test")
    hidden = [home / ".aws/credentials", workspace / "deep/a.pem", outside / "a \"b' $HOME c"]
    for path in (*hidden, workspace / "ci/file", outside / "granted/file"):
        bawn.write(path, "content\n")
    secret = "ghp_" + "MadeUpValue0" * 3
    export("--secret", "GH_TOKEN=allowed.test", "--deny-read", "**/*.pem", "--deny-write", "ci",
           "--deny-read", hidden[2], "--allow-write", outside / "granted")
    bawn.write(home / ".claude/settings.json", {"sandbox": {
        "enabled": False, "network": {"allowedDomains": ["other.test"]}}})
    bawn.write("job.sh", f"""
        cat {shlex.join(map(str, hidden))}
        touch new ci/new {outside}/new {outside}/granted/new
        echo "token $GH_TOKEN"
        curl -sS -H "Authorization: $GH_TOKEN" {allowed.url}; curl -s {other.url}; true""")
    model = agents.Messages("sh job.sh")
    net.https("api.anthropic.com", model)
    bawn.host(agents.claude(), "-p", "go", "--dangerously-skip-permissions",
              env={**agents.claude_outside(net), "GH_TOKEN": secret}).check()
    seen = model.outputs[0]
    assert "hello from allowed.test" in seen and "content" not in seen and secret not in seen
    assert allowed.requests[0].headers["Authorization"] == secret and not other.connections
    assert [(directory / "new").exists() for directory in (
        workspace, outside / "granted", workspace / "ci", outside)] == [True, True, False, False]


def test_it_passes_check(bawn):
    bawn("export", "claude-managed", "--secret", "KEY=api.test", "--deny-read", AWKWARD).check()
    bawn("check", "managed-settings.json").check()
    bawn("export", "claude-managed", "--force", "--allow-write", "~/.bashrc").check()
    assert ".bashrc" in bawn("check", "managed-settings.json").check(1).stdout
