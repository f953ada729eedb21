"""Codex's settings."""

import pytest

from policies import allows, listing, refusal, values

FROM = "--from", "codex"
WRITE = 'sandbox_mode = "workspace-write"\n'


@pytest.fixture
def config(bawn, home):
    return lambda text, name="config.toml": bawn.write(home / ".codex" / name, text)


def trusted(workspace):
    return f'[projects."{workspace}"]\ntrust_level = "trusted"\n'


def test_the_mode_decides_what_is_writable(bawn, config, home, workspace):
    assert not allows(bawn, "write", "a", *FROM)
    config(trusted(workspace))
    assert allows(bawn, "write", "a", *FROM)
    config(WRITE + '[sandbox_workspace_write]\nwritable_roots = ["~/x", "rel"]\n')
    assert values(listing(bawn, *FROM), "filesystem.allowWrite") == [
        f"{home}/x", f"{home}/.codex/rel"]
    assert not allows(bawn, "write", home / "x/.agents/a", *FROM)
    config('[sandbox_workspace_write]\nwritable_roots = ["~/y"]\n', "work.config.toml")
    assert values(listing(bawn, "--from", "codex:work"), "filesystem.allowWrite") == [f"{home}/y"]
    assert "no such profile" in refusal(bawn, "--from", "codex:absent")


def test_open_network_and_full_access_need_consent(bawn, config, outside):
    config(WRITE + "[sandbox_workspace_write]\nnetwork_access = true\n")
    assert "open network" in refusal(bawn, *FROM)
    assert allows(bawn, "connect", "a.test", *FROM, "--allow-weaker", "network")
    config('sandbox_mode = "danger-full-access"\n')
    assert "full access" in refusal(bawn, *FROM, "--allow-weaker", "network")
    bawn.sh(f"touch {outside}/a", *FROM, "--allow-weaker=network", "--allow-weaker=filesystem")
    assert (outside / "a").exists()


def test_a_permission_profile_holds(bawn, config, workspace, outside):
    for name in ("a.key", "docs/a", outside / "secret", outside / "open/a"):
        bawn.write(name, f"{name}\n")
    file = config(f"""sandbox_mode = "read-only"
        default_permissions = "child"
        features.network_proxy = true
        [permissions.base]
        extends = ":workspace"
        filesystem = {{ "{outside}" = "deny", "{outside}/open" = "deny" }}
        [permissions.child]
        extends = "base"
        [permissions.child.filesystem]
        "{outside}/open" = "write"
        ":workspace_roots" = {{ "**/*.key" = "deny", "docs" = "read" }}
        [permissions.child.network]
        enabled = true
        domains = {{ "**.a.test" = "allow", "no.a.test:1" = "deny" }}""")
    result = bawn.sh(f"cat a.key docs/a {outside}/secret; touch new docs/new {outside}/open/new",
                     "--settings", file)
    assert result.stdout == "docs/a\n" and not (workspace / "docs/new").exists()
    assert (workspace / "new").exists() and (outside / "open/new").exists()
    assert [allows(bawn, "connect", host, *FROM)
            for host in ("a.test", "x.a.test", "no.a.test", "b.test")] == [True, True, False, False]


def test_without_extends_only_listed_paths_are_readable(bawn, config, outside):
    bawn.write("a", "inside\n")
    bawn.write(outside / "a", "outside\n")
    config("""default_permissions = "p"
        [permissions.p.filesystem]
        ":minimal" = "read"
        ":workspace_roots" = "read" """)
    result = bawn.sh(f"cat a {outside}/a; touch b || echo refused", *FROM)
    assert result.stdout == "inside\nrefused\n", result


def test_the_environment_policy_applies(bawn, config):
    config(WRITE + """[shell_environment_policy]
        inherit = "core"
        exclude = ["lang", "LOG*"]
        set = { LOGNAME = "set" }""")
    script = 'echo "$OTHER|$LANG|$LOGNAME|$USER"'
    assert bawn.sh(script, *FROM, env={"OTHER": "1"}).stdout == f"||set|{bawn.name}\n"
    config(WRITE + """[shell_environment_policy]
        filters = { PATH = "include", "oth*" = "include" }
        set = { LOGNAME = "set" }""")
    assert bawn.sh(script, *FROM, env={"OTHER": "1"}).stdout == "1|||\n"


def test_a_project_needs_both_kinds_of_trust_to_widen(bawn, config, workspace, outside):
    bawn.write(".codex/config.toml", f"""[sandbox_workspace_write]
        writable_roots = ["{outside}"]
        [shell_environment_policy]
        exclude = ["B"]""")
    own = WRITE + '[shell_environment_policy]\nexclude = ["A"]\n'
    config(own)
    assert values(listing(bawn, *FROM), "environment.deny") == ["A"]
    config(own + trusted(workspace))
    assert values(listing(bawn, *FROM), "environment.deny") == ["A", "B"]
    assert not allows(bawn, "write", outside / "a", *FROM)
    bawn("trust", ".codex/config.toml").check()
    assert allows(bawn, "write", outside / "a", *FROM)


def test_requirements_cannot_be_weakened(bawn, config, etc, outside):
    config('sandbox_mode = "danger-full-access"\n')
    etc.write("codex/requirements.toml", f"""
        allowed_sandbox_modes = ["read-only", "workspace-write"]
        permissions.filesystem.deny_read = ["{outside}"]
        [experimental_network]
        enabled = true
        allowed_domains = ["corp.test"]
        managed_allowed_domains_only = true""")
    assert "read-only applies" in listing(bawn, *FROM)["warnings"][0]
    assert not allows(bawn, "write", "a", *FROM)
    config(WRITE + "sandbox_workspace_write.network_access = true\n")
    assert not allows(bawn, "read", outside, *FROM, "--allow-read", outside)
    policy = listing(bawn, *FROM, "--allow-host", "a.test")
    assert values(policy, "network.allowedDomains") == ["corp.test"]


@pytest.mark.parametrize("text, part", [
    ('model = "x"\nsandbox_mode = ', "config.toml:2:"),
    ('sandbox_mode = "workspace_write"', '"workspace-write"?'),
    ("[sandbox_workspace_write]\nwriteable_roots = []", ':2: sandbox_workspace_write.writeable'),
    ('default_permissions = "a"\npermissions.a.extends = "a"', "circle"),
    ('default_permissions = "a"', "no permission profile"),
    ('permissions.a.extends = ":workspace"', "default_permissions"),
    ('default_permissions = "a"\npermissions.a.filesystem.rel = "read"', "absolute"),
    pytest.param("a" + ".a" * 70 + " = 1", "64 levels", id="deep"),
    pytest.param("a" + ".a" * 500000 + " = 1", "64 levels", id="endless"),
])
def test_bad_files_stop_the_run(bawn, config, text, part):
    config(text)
    assert part in refusal(bawn, *FROM)


def test_other_keys_load_in_any_encoding_but_an_unknown_sandbox_key_does_not(bawn, config):
    text = WRITE + 'model = "caf\u00e9"\nwhen = 2020-01-01\n[sandbox_workspace_write]\n'
    config(text.replace("\n", "\r\n").encode("utf-16"))
    result = bawn.sh("touch a && echo ran", *FROM)
    assert result.stdout == "ran\n" and "model" not in result.stderr
    config(text + "novel = 1\n")
    assert "sandbox_workspace_write.novel: unknown key" in refusal(bawn, *FROM)


def test_a_rule_of_the_proxy_that_bawn_cannot_hold_is_refused(bawn, config):
    text = ('default_permissions = "p"\n[features]\nnetwork_proxy = true\n[permissions.p]\n'
            'extends = ":workspace"\n[permissions.p.network]\nenabled = true\n')
    config(text)
    assert bawn.sh("echo ran", *FROM).stdout == "ran\n"
    config(text + '[permissions.p.network.mitm.hooks.a]\nhost = "a.test"\n')
    assert "mitm.hooks: bawn cannot hold this rule" in refusal(bawn, *FROM)


def test_markers_move_the_projects_root(bawn, config, home):
    root = home / "tree"
    bawn.write(root / ".hg/store", "")
    bawn.write(root / ".codex/config.toml", 'sandbox_mode = "read-only"\n')
    bawn.write(root / "sub/a", "")
    config(WRITE + trusted(root))
    assert allows(bawn, "write", "a", *FROM, cwd=root / "sub")
    config(WRITE + 'project_root_markers = [".hg"]\n' + trusted(root))
    assert not allows(bawn, "write", "a", *FROM, cwd=root / "sub")


@pytest.mark.parametrize("rule", ['inherit = "core"', "ignore_default_excludes = false"])
def test_the_whole_agent_keeps_its_masked_key(bawn, config, rule):
    config(f"[shell_environment_policy]\n{rule}\n")
    key = "sk-proj-" + "made0up0" * 6
    result = bawn.sh("echo $OPENAI_API_KEY,$MONKEY", "--profile", "codex", *FROM,
                     env={"OPENAI_API_KEY": key, "MONKEY": "x"})
    assert result.stdout.startswith("sk-proj-") and result.stdout.endswith(",\n")
    assert key not in result.stdout
