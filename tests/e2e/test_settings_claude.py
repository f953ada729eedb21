"""Claude Code's settings."""

import json

from policies import allows, listing, refusal, values

FROM = "--from", "claude"
MANAGED = "claude-code/managed-settings.json"


def hosts(*names, **more):
    return {"sandbox": {"network": {"allowedDomains": list(names), **more}}}


def test_scopes_merge_and_a_repository_needs_trust(bawn, home, outside):
    bawn.write(outside / "settings.json", hosts("user.test", httpProxyPort=1))
    bawn.write(".claude/settings.json", hosts("shared.test", deniedDomains=["no.test"]))
    bawn.write(".claude/settings.local.json", hosts("local.test", httpProxyPort=2))
    env = {"CLAUDE_CONFIG_DIR": outside}
    policy = listing(bawn, *FROM, env=env)
    assert values(policy, "network.allowedDomains") == ["user.test"]
    assert values(policy, "network.deniedDomains") == ["no.test"]
    bawn("trust", ".claude/settings.json", ".claude/settings.local.json").check()
    policy = listing(bawn, *FROM, env=env, cwd=".claude")
    assert values(policy, "network.allowedDomains") == ["user.test", "shared.test", "local.test"]
    assert values(policy, "network.httpProxyPort") == ["2"]


def test_both_path_grammars(bawn, home, workspace):
    bawn.write(home / ".claude/settings.json", {
        "sandbox": {"filesystem": {"denyWrite": ["//a", "/b", "~/c", "./d"]}},
        "permissions": {"deny": ["Read(//a)", "Read(/b)", "Read(~/c/**)", "Read(./d)", "Read(.env)",
                                 "Read(keys/**)", "Read(e/f)", "Bash(rm *)", "Read"]}})
    policy = listing(bawn, *FROM)
    assert values(policy, "filesystem.denyWrite") == ["/a", "/b", f"{home}/c", f"{home}/.claude/d"]
    assert values(policy, "filesystem.denyRead") == [
        "/a", f"{home}/.claude/b", f"{home}/c", f"{workspace}/d", f"{workspace}/**/.env",
        f"{workspace}/**/keys", f"{workspace}/e/f"]


def test_a_policy_given_only_under_permissions_holds(bawn, workspace, outside):
    bawn.write("deep/.env", "secret\n")
    file = bawn.settings({"model": "x", "permissions": {
        "allow": ["WebFetch(domain:*.a.test)", f"Edit(/{outside}/out/**)"],
        "deny": ["Read(.env)", "Edit(*.lock)"]}})
    result = bawn.sh(f"cat deep/.env; touch a deep/a.lock {outside}/out; echo ran",
                     "--settings", file)
    assert result.stdout == "ran\n" and not (workspace / "deep/a.lock").exists()
    assert (workspace / "a").exists() and (outside / "out").exists()
    assert allows(bawn, "connect", "x.a.test", "--settings", file)


def test_a_trusted_repository_still_cannot_set_some_keys(bawn):
    bawn.write(".claude/settings.json", {"sandbox": {
        "filesystem": {"disabled": True}, "allowNestedUserNamespaces": True,
        "network": {"tlsTerminate": {}, "allowUnixSockets": ["/run/a"]},
        "credentials": {"envVars": [{"name": "A", "mode": "mask"},
                                    {"name": "B", "mode": "deny"}]}}})
    bawn("trust", ".claude/settings.json").check()
    policy = listing(bawn, *FROM)
    assert [rule["value"] for rule in policy["rules"] if rule["layer"] == "named"] == ["B"]
    assert len(policy["notes"]) == 5


def test_managed_settings_bind_a_repository_and_lock_domains(bawn, home, etc, outside):
    bawn.write(home / ".claude/settings.json", hosts("user.test"))
    bawn.write(".claude/settings.json", {"sandbox": {
        "excludedCommands": ["docker *"], "network": {"allowedDomains": ["repo.test"]},
        "filesystem": {"allowRead": [f"{outside}/a"]}}})
    bawn("trust", ".claude/settings.json").check()
    assert values(listing(bawn, *FROM), "excludedCommands") == ["docker *"]
    etc.write(MANAGED, json.dumps({"sandbox": {
        "allowUnsandboxedCommands": False, "filesystem": {"denyRead": [str(outside)]}}}))
    policy = listing(bawn, *FROM)
    assert values(policy, "network.allowedDomains") == ["user.test"]
    assert values(policy, "excludedCommands") == values(policy, "filesystem.allowRead") == []
    etc.write("claude-code/managed-settings.d/a.json",
              json.dumps(hosts("corp.test", allowManagedDomainsOnly=True)))
    policy = listing(bawn, *FROM, "--allow-host", "flag.test")
    assert values(policy, "network.allowedDomains") == ["corp.test"]


def test_an_unknown_key_under_sandbox_stops_the_run(bawn):
    newer = bawn.settings({"theme": 1, "sandbox": {"network": {"quantumTunnels": True}}})
    assert "quantumTunnels" in refusal(bawn, "--settings", newer)
    result = bawn.sh("echo ran", "--settings", bawn.settings({"theme": 1, "sandbox": {}}))
    assert result.stdout == "ran\n" and "theme" not in result.stderr
    slip = bawn.settings({"sandbox": {"filesystem": {"denyReads": []}}})
    assert '"denyRead"?' in refusal(bawn, "--settings", slip)
    own_key = bawn.settings({"sandbox": {"allowWeaker": ["network"], **hosts("*")["sandbox"]}})
    assert "sandbox.allowWeaker: unknown key" in refusal(bawn, "--settings", own_key)


def test_a_key_for_macos_at_the_wrong_level_is_only_listed(bawn):
    file = bawn.settings({"sandbox": {"network": {"enableWeakerNetworkIsolation": True}}})
    assert bawn.sh("echo ran", "--settings", file).check().stdout == "ran\n"
    assert "enableWeakerNetworkIsolation" in json.dumps(listing(bawn, "--settings", file)["notes"])


def test_the_lists_allow_ask_and_deny_hold_for_files(bawn, workspace, outside):
    for name in ("denied", "asked", "read-only", "open"):
        bawn.write(name, name + "\n")
    file = bawn.settings({"sandbox": {"filesystem": {
        "allow": [str(outside)], "ask": [{"path": [f"{workspace}/asked"], "reason": "why"}],
        "deny": [f"{workspace}/denied", {"path": f"{workspace}/read-only", "access": "write"}]}}})
    result = bawn.sh(f"for f in denied asked read-only open {outside}/new; do "
                     "cat $f; echo x >>$f; done", "--settings", file)
    assert result.stdout == "read-only\nopen\n"
    assert [path.name for path in workspace.glob("[a-z]*") if "x" in path.read_text()] == ["open"]
    assert (outside / "new").read_text() == "x\n"


def test_the_lists_allow_and_deny_hold_for_requests(bawn, net):
    kept, denied = net.https("a.corp.test"), net.https("b.corp.test")
    file = bawn.settings({"sandbox": {"network": {
        "allow": ["a.corp.test", "b.corp.test"],
        "deny": ["b.corp.test", {"domain": "a.corp.test", "access": "write", "path": "/admin/**",
                                 "unless": ["/admin/ping"]}]}}})
    bawn.sh(f"curl {denied.url}; for p in admin/users admin/ping open; do "
            f"curl -d x https://a.corp.test/$p; done; curl https://a.corp.test/admin/read",
            "--settings", file)
    assert not denied.connections
    assert [request.path for request in kept.requests] == ["/admin/ping", "/open", "/admin/read"]


def test_local_ports_are_ports_of_the_host(bawn, home):
    bawn.write(home / ".claude/settings.json", hosts(allowLocalPorts=[5432]))
    assert allows(bawn, "connect", "localhost:5432", *FROM)
    assert values(listing(bawn, *FROM), "network.allowHostPorts") == ["5432"]


def test_managed_settings_can_lock_the_excluded_commands(bawn, home, etc):
    bawn.write(home / ".claude/settings.json", {"sandbox": {"excludedCommands": ["curl *"]}})
    assert values(listing(bawn, *FROM), "excludedCommands") == ["curl *"]
    etc.write(MANAGED, json.dumps({"sandbox": {"allowManagedExcludedCommandsOnly": True,
                                               "excludedCommands": ["docker *"]}}))
    assert values(listing(bawn, *FROM), "excludedCommands") == ["docker *"]


def test_a_mask_injects_only_with_tls_termination(bawn):
    def inject_hosts(**network):
        entry = {"name": "A", "mode": "mask", "injectHosts": ["a.test"]}
        file = bawn.settings({"sandbox": {"network": network, "credentials": {"envVars": [entry]}}})
        return [rule["detail"]["injectHosts"] for rule in listing(bawn, "--settings", file)["rules"]
                if rule["key"] == "credentials.envVars"]

    assert inject_hosts() == [[]]
    assert inject_hosts(tlsTerminate={}) == [["a.test"]]


def test_a_relative_deny_holds_from_a_subdirectory(bawn):
    bawn.write(".claude/settings.json", {"permissions": {"deny": ["Read(./keys/**)", "Read(*.k)"]}})
    for name in ("keys/a", "b.k", "sub/keys/c", "sub/open"):
        bawn.write(name, name)
    result = bawn.sh("cat ../keys/a ../b.k keys/c open", *FROM, cwd="sub")
    assert result.stdout == "sub/open"


def test_a_named_file_is_above_the_repository_and_below_the_managed_scope(bawn, etc):
    bawn.write(".claude/settings.json", hosts("repo.test"))
    bawn("trust", ".claude/settings.json").check()
    named = bawn.settings(hosts("named.test", httpProxyPort=1))
    etc.write(MANAGED, json.dumps(hosts(httpProxyPort=2)))
    policy = listing(bawn, *FROM, "--settings", named)
    assert values(policy, "network.allowedDomains") == ["repo.test", "named.test"]
    assert values(policy, "network.httpProxyPort") == ["2"]
    strict = json.dumps({"sandbox": {"allowUnsandboxedCommands": False}})
    policy = listing(bawn, *FROM, "--settings", "/dev/stdin", input=strict)
    assert values(policy, "network.allowedDomains") == []


def test_a_domain_that_only_webfetch_takes_stops_a_run_only_as_a_deny(bawn):
    rules = [f"WebFetch(domain:{name})" for name in ("*.gov", "b\u00fccher.test", "a.test")]
    policy = listing(bawn, "--settings", bawn.settings({"permissions": {"allow": rules}}))
    assert values(policy, "network.allowedDomains") == ["a.test"] and len(policy["warnings"]) == 2
    assert "ASCII" in refusal(bawn, "--settings", bawn.settings({"permissions": {"deny": rules}}))


def test_the_local_files_slash_is_the_starting_directory(bawn, workspace):
    bawn.write(".claude/settings.local.json", {"permissions": {"deny": ["Read(/a)"]}})
    bawn.write("sub/f", "")
    assert values(listing(bawn, *FROM, cwd="sub"), "filesystem.denyRead") == [
        f"{workspace}/sub/a", f"{workspace}/a"]


def test_scrubbing_keeps_the_filesystem_rules_on(bawn, home, outside):
    bawn.write(home / ".claude/settings.json", {"sandbox": {"filesystem": {"disabled": True}}})
    asked = "write", outside / "f", *FROM, "--allow-weaker", "filesystem"
    assert allows(bawn, *asked)
    assert not allows(bawn, *asked, env={"CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": "1"})
