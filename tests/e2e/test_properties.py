"""Seeded random policies in real settings files: `why` agrees with a real sandbox, adding a deny
never allows more, and the order of rules never matters. $BAWN_TEST_SCALE multiplies the seeds."""

import contextlib
import json
import os
import random
import socket

import pytest

from lab import machine
from lab.scale import SCALE

SEEDS = range(3 * SCALE)
LAYERS = ["user", "workspace", "named", "flags"] + ["managed"] * machine.STARTED_BY_ROOT
FLAGS = {"filesystem.allowRead": "--allow-read", "filesystem.denyRead": "--deny-read",
         "filesystem.allowWrite": "--allow-write", "filesystem.denyWrite": "--deny-write",
         "filesystem.unprotect": "--unprotect", "network.allowedDomains": "--allow-host",
         "network.deniedDomains": "--deny-host", "network.allowUnixSockets": "--allow-socket"}
HOSTS = ["a.test", "b.a.test", "c.test"]
REQUEST_PATHS = ["/", "/x", "/x/y", "/x.json", "/z/y"]

# Prints whether each question's action worked. A write is tried last, as it may make a file.
ATTEMPTS = """
import http.client, json, socket, sys
def attempt(kind, *words):
    if kind == "read":
        return open(words[0]).read(7) == "made-up"
    if kind == "write":
        with open(words[0], "a") as file:
            return file.write("!") == 1
    if kind == "request":
        host, path = words[1].removeprefix("http://").split("/", 1)
        client = http.client.HTTPConnection(host, timeout=20)
        client.request(words[0], "/" + path)
        return client.getresponse().status == 200
    if words[0][0] == "/":
        return socket.socket(socket.AF_UNIX).connect(words[0]) is None
    host, port = words[0].split(":")
    with socket.create_connection((host, int(port)), timeout=20) as client:
        client.sendall(b"GET / HTTP/1.0\\r\\nHost: %s\\r\\n\\r\\n" % host.encode())
        return b"blocked-by-allowlist" not in client.recv(999)
for question in json.load(sys.stdin):
    try:
        print(int(attempt(*question)))
    except OSError:
        print(0)
"""


class World:
    """Files, servers and sockets, with questions about them and rules that bear on them."""

    def __init__(self, bawn, net, etc, stack, seed):
        self.bawn, self.etc, self.chance = bawn, etc, random.Random(seed)
        top, other = bawn.workspace, bawn.outside / "o"
        self.directories = [top / "a", top / "a/b", top / ".vscode", top / "a/.vscode",
                            top / ".git/hooks", other, other / "a", bawn.home / ".ssh"]
        self.names = ["f", "x.key", ".mcp.json"]
        self.files = [bawn.write(directory / name, "made-up")
                      for directory in [top, *self.directories] for name in self.names]
        (top / "link").symlink_to(other / "a")
        (top / "a/l.key").symlink_to("b/f")
        self.sockets = [top / "a/s.sock", other / "s.sock", other / "a/t"]
        for path in self.sockets:
            server = stack.enter_context(socket.socket(socket.AF_UNIX))
            server.bind(str(path))
            server.listen()
        self.servers = {host: net.http(host) for host in HOSTS}
        for host in HOSTS:
            net.tcp(host, 7)
        paths = [*self.files, top / "link/f", top / "a/l.key"]
        new = [directory / "new.key" for directory in self.directories]
        pick = self.chance.sample
        self.questions = [
            *(("read", str(path)) for path in pick(paths, 10)),
            *(("connect", f"{host}:{port}") for host in HOSTS for port in (7, 80)),
            *(("connect", str(path)) for path in self.sockets),
            *pick([("request", method, f"http://{host}{path}") for host in HOSTS
                   for path in REQUEST_PATHS for method in ("GET", "POST")], 8),
            *(("write", str(path)) for path in pick(paths + new, 10))]

    def value(self, key):
        choose = self.chance.choice
        if key.startswith("filesystem."):
            return str(choose(self.directories) / choose(["", "", "*.key", "**/f", *self.names]))
        if key == "network.allowUnixSockets":
            path = choose(self.sockets)
            return str(choose([path, path.parent, path.parent / "*.sock"]))
        host = choose([*HOSTS, "*.a.test"]) + choose(["", "", ":80", ":7"])
        if key.endswith("Domains"):
            return host
        entry = host + choose(["", "/x", "/x/y", "/*/y"])
        if "allow" in key or self.chance.random() < 0.7:
            return entry
        return {"path": entry, "unless": [choose(HOSTS) + choose(REQUEST_PATHS[1:])]}

    def rule(self, key):
        layer = self.chance.choice([name for name in LAYERS if name != "flags" or key in FLAGS])
        return layer, key, self.value(key)

    def rules(self):
        requests = [f"network.{verb}{what}" for verb in ("allow", "deny")
                    for what in ("Read", "Write")]
        keys = [*FLAGS, *requests, "network.allowedDomains", "filesystem.denyRead"]
        return [self.rule(key) for key in keys * 2 if self.chance.random() < 0.6]

    def install(self, rules):
        """Writes the settings files and returns the flags."""
        files, flags = {layer: {} for layer in LAYERS}, []
        for layer, key, value in rules:
            section, name = key.split(".")
            files[layer].setdefault(section, {}).setdefault(name, []).append(value)
            flags += [FLAGS[key], value] if layer == "flags" else []
        self.bawn.write(self.bawn.home / ".config/bawn/settings.json", files["user"])
        self.bawn.write(".bawn.json", files["workspace"])
        if "managed" in files:
            self.etc.write("bawn/managed.json", json.dumps(files["managed"]))
        return [*flags, "--settings", self.bawn.settings(files["named"])]

    def allowed_by_why(self, rules, trusted):
        flags = self.install(rules)
        if trusted:
            self.bawn("trust").check()
        statuses = [self.bawn("why", *flags, *question).returncode for question in self.questions]
        assert set(statuses) <= {0, 1}, rules
        return {question for question, status in zip(self.questions, statuses) if status == 0}

    def allowed_in_a_sandbox(self, rules, trusted):
        flags = self.install(rules)
        if trusted:
            self.bawn("trust").check()
        result = self.bawn.python(ATTEMPTS, *flags, input=json.dumps(self.questions)).check()
        answers = zip(self.questions, result.stdout.split(), strict=True)
        return {question for question, answer in answers if answer == "1"}


@pytest.fixture
def world(bawn, net, etc, seed):
    with contextlib.ExitStack() as stack:
        yield World(bawn, net, etc, stack, seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_why_agrees_with_a_sandbox(world, seed):
    rules, trusted = world.rules(), seed % 2
    allowed = world.allowed_by_why(rules, trusted)
    assert 0 < len(allowed) < len(world.questions)
    assert world.allowed_in_a_sandbox(rules, trusted) == allowed, rules
    arrived = {("request", request.method, f"http://{host}{request.path}")
               for host, server in world.servers.items() for request in server.requests}
    assert arrived == {question for question in allowed if question[0] == "request"}
    changed = {str(path) for directory in [world.bawn.workspace, *world.directories]
               for path in directory.iterdir()
               if path.is_file() and not path.is_symlink() and path.read_text().endswith("!")}
    assert changed == {os.path.realpath(path) for kind, *_, path in allowed if kind == "write"}


@pytest.mark.parametrize("seed", SEEDS)
def test_order_never_matters_and_a_deny_never_allows_more(world, seed):
    rules, trusted = world.rules(), seed % 2
    # Only files that exist, so that one run leaves the next the same tree.
    world.questions = [question for question in world.questions if "new.key" not in question[-1]]
    allowed = world.allowed_in_a_sandbox(rules, trusted)
    world.chance.shuffle(rules)
    assert allowed and world.allowed_in_a_sandbox(rules, trusted) == allowed, rules
    for key in ("filesystem.denyRead", "filesystem.denyWrite", "network.deniedDomains",
                "network.denyRead", "network.denyWrite"):
        rules.append(world.rule(key))
        narrower = world.allowed_in_a_sandbox(rules, trusted)
        assert narrower <= allowed, rules
        allowed = narrower
