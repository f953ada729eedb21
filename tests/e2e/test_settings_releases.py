"""bawn knows every sandbox key of the pinned releases of Claude Code, srt and Codex.

When a pin moves and one of these fails, teach the reader the key: enforce it, or refuse it by name.
"""

import json
import re
import subprocess

import pytest

from lab import paths, tools

BOGUS = "noSuchKeyAnywhere"


def nested(path, value):
    """bawn takes one value in place of a list, so a list of objects needs no level of its own."""
    for name in reversed(path):
        value = {name: value}
        if name == "unless":
            value = {"domain" if "sandbox" in path else "path": "a.test", name: [value[name]]}
    return value


def calls_unknown(bawn, document):
    result = bawn("policy", "--settings", bawn.settings(document))
    return "unknown key" in result.stderr


def unknown_keys(bawn, keys, base):
    unknown = [".".join(key) for key in keys if calls_unknown(bawn, base | nested(key, {}))]
    # Where a made-up key passes, the check above says nothing.
    unchecked = {".".join(parent) for parent in {key[:-1] for key in keys}
                 if not calls_unknown(bawn, base | nested((*parent, BOGUS), {}))}
    return unknown, unchecked


def keys_of_declaration(text):
    """The paths of the members in a TypeScript declaration, by their indentation."""
    path = []
    for indent, name in re.findall(r"^( +)(\w+)\??: ", text, re.MULTILINE):
        path[len(indent) // 4 - 1:] = [name]
        yield tuple(path)


def test_claude_code(bawn):
    sdk = paths.TOOLS / "npm-files/@anthropic-ai/claude-agent-sdk"
    installed = json.loads((tools.npm("@anthropic-ai/claude-code") / "package.json").read_text())
    described = json.loads((sdk / "package.json").read_text())["claudeCodeVersion"]
    assert described == installed["version"]
    block = re.search(r"^    sandbox\?: \{$.*?^    \};$", (sdk / "sdk.d.ts").read_text(),
                      re.MULTILINE | re.DOTALL).group()
    keys = [key for key in keys_of_declaration(block) if len(key) > 1]
    assert ("sandbox", "filesystem", "deny", "access") in keys
    unknown, unchecked = unknown_keys(bawn, keys, {})
    assert unknown == []
    assert unchecked == set()


WALK_SCHEMA = """
const { SandboxRuntimeConfigSchema } = await import(process.argv[1]);
function* walk(schema, path) {
  const d = schema._def;
  const shape = typeof d.shape == "function" ? d.shape() : d.shape;
  for (const [name, member] of Object.entries(shape ?? {})) {
    yield [...path, name];
    yield* walk(member, [...path, name]);
  }
  for (const inner of [d.innerType, d.schema, d.element, d.type, d.in, ...(d.options ?? [])])
    if (inner?._def) yield* walk(inner, path);
}
console.log(JSON.stringify([...walk(SandboxRuntimeConfigSchema, [])]));
"""


def test_sandbox_runtime(bawn):
    module = tools.npm("@anthropic-ai/sandbox-runtime") / "dist/index.js"
    output = bawn.host(tools.conda("nodejs", "node"), "--input-type=module", "-e", WALK_SCHEMA,
                       module).check()
    keys = sorted({tuple(key) for key in output.json()})
    assert ("credentials", "envVars", "injectHosts") in keys
    unknown, unchecked = unknown_keys(bawn, keys, {"network": {}})
    assert unknown == []
    assert [name for name in unchecked if not name.startswith("windows")] == []


NETWORK = """enabled proxy_url enable_socks5 socks_url enable_socks5_udp allow_upstream_proxy
    dangerously_allow_non_loopback_proxy dangerously_allow_all_unix_sockets mode domains
    unix_sockets allow_local_binding transparent_tcp"""
# Codex ships no schema, but its program states how many members each table has.
CODEX_TABLES = {
    "NetworkToml": ("permissions.p.network", NETWORK + " mitm"),
    "NetworkProxyConfigToml": ("features.network_proxy", NETWORK + """
        credential_broker credentials"""),
    "RawNetworkRequirementsToml": ("experimental_network", """enabled http_port socks_port
        allow_upstream_proxy dangerously_allow_non_loopback_proxy dangerously_allow_all_unix_sockets
        domains allowed_domains denied_domains review_domains managed_allowed_domains_only
        unix_sockets allow_unix_sockets allow_local_binding header_injections transparent_tcp"""),
    "PermissionProfileToml": ("permissions.p", """description extends workspace_roots filesystem
        network credentials"""),
    "ShellEnvironmentPolicyTomlRaw": ("shell_environment_policy", """inherit ignore_default_excludes
        exclude set include_only filters experimental_use_profile"""),
    "RemoteSandboxConfigToml": ("remote_sandbox_config", "hostname_patterns allowed_sandbox_modes"),
}


@pytest.fixture(scope="module")
def codex_tables():
    [program] = tools.npm("@openai").glob("codex-linux-*/vendor/*/bin/codex")
    found = subprocess.run(["grep", "-aoE", "struct [A-Za-z]+ with [0-9]+ element", program],
                           env={"LC_ALL": "C"}, capture_output=True, text=True, check=True).stdout
    return {name: int(count) for name, count in re.findall(r"struct (\w+) with (\d+)", found)}


def test_codex(bawn, home, codex_tables):
    def is_unknown(table, name):
        bawn.write(home / ".codex/config.toml", f"[{table}]\n{name} = 1.5\n")
        return "unknown key" in bawn("policy", "--from", "codex").stderr

    for struct, (table, names) in CODEX_TABLES.items():
        assert codex_tables[struct] == len(set(names.split())), struct
        assert [name for name in names.split() if is_unknown(table, name)] == []
        assert is_unknown(table, BOGUS)
