"""No process inside a sandbox holds a real secret or a removed variable."""

import contextlib
import os
import re
from pathlib import Path

import pytest

from lab import agents
from lab.processes import family

pytestmark = pytest.mark.needs_root  # init is not dumpable

PLACES = ("masked", "removed", "denied", "assigned", "proxy", "source", "dotenv", "npmrc", "git",
          "claude", "codex", "mcp", "token")
SECRETS = {place: f"ghp_Zq8Lm2Xw9Kd4Tn7Vb1Rc6Hy3Js5Pf0Ga{place}X" for place in PLACES}


def memory_of(pid):
    maps = Path(f"/proc/{pid}/maps").read_text()
    parts = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", maps, re.MULTILINE):
            with contextlib.suppress(OSError):
                parts.append(os.pread(memory.fileno(), int(end, 16) - int(start, 16),
                                      int(start, 16)))
    return b"".join(parts)


def found_in(memory):
    """By their ends, since the allocator overwrites the start of a freed block."""
    return {place for place, secret in SECRETS.items() if secret[-14:].encode() in memory}


@pytest.mark.parametrize("named", [(), ("--name", "kept", "--idle", "0")], ids=["plain", "named"])
def test_processes_inside_hold_no_secret(bawn, home, workspace, named):
    bawn.write(".gitignore", ".env\n")
    bawn.write(".env", f"PORT=80\nAPI_TOKEN={SECRETS['dotenv']}\n")
    bawn.host("git", "remote", "add", "origin", f"https://u:{SECRETS['git']}@git.test/r").check()
    bawn.write(home / ".npmrc", f"fund=false\n//npm.test/:_authToken={SECRETS['npmrc']}\n")
    bawn.write(home / ".claude/settings.json", {"env": {"A_TOKEN": SECRETS["claude"]}})
    bawn.write(home / ".claude.json", {"mcpServers": {"a": {"env": {"B_TOKEN": SECRETS["mcp"]}}}})
    bawn.write(home / ".claude/.credentials.json", agents.claude_sign_in(SECRETS["token"]))
    bawn.write(home / ".codex/config.toml",
               f'[mcp_servers.a]\nenv = {{C_TOKEN = "{SECRETS["codex"]}"}}\n')
    settings = bawn.settings({
        "network": {"parentProxy": {"https": f"http://me:{SECRETS['proxy']}@proxy.test:3128"}},
        "credentials": {"envVars": [{"name": "FETCHED", "mode": "mask", "injectHosts": ["api.test"],
                                     "source": {"command": ["echo", SECRETS["source"]]}}]}})
    process = bawn.popen(
        "run", *named, "--profile", "claude", "--from", "claude", "--from", "codex", "--settings",
        settings, "--secret", "MASKED=api.test", "--pass-env", "COPY", "--deny-env", "PLAIN",
        "--env", f"ASSIGNED={SECRETS['assigned']}", "--secret", "ASSIGNED=api.test", "--",
        "sh", "-c", "cat .env > /dev/null; git status -s > made; readlink /proc/self/ns/pid; cat",
        env={"MASKED": SECRETS["masked"], "COPY": f"--key {SECRETS['masked']}",
             "REMOVED_TOKEN": SECRETS["removed"], "PLAIN": SECRETS["denied"][4:],
             "HARMLESS": "this-one-is-passed"})
    namespace = process.stdout.readline().strip()
    assert namespace.startswith("pid:"), process.communicate()
    inside = []
    for pid in family(process.pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if os.readlink(f"/proc/{pid}/ns/pid") == namespace:
                inside.append(memory_of(pid))
    assert len(inside) >= 2 and b"this-one-is-passed" in inside[0]
    assert [found_in(memory) for memory in inside] == [set()] * len(inside)
    assert {"masked", "removed", "denied", "assigned"} <= found_in(memory_of(process.pid))
