"""What a command costs through each library, beyond `bawn run` from the same language. It needs the
packages of `./dev package static`."""

import shutil
from typing import Iterator

from lab import paths, tools

from ..figure import Figure, Target
from ..rig import Rig

# Each prints the median milliseconds of every way, which take turns.
NODE = """
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as bawn from "./npm/index.js";
const config = { network: { allowedDomains: [], deniedDomains: [] },
                 filesystem: { denyRead: [], allowWrite: ["."], denyWrite: [] } };
const run = (...words) => once(spawn(words[0], words.slice(1), { stdio: "ignore" }), "exit");
const ways = { bawn: () => bawn.spawn("true", [], { stdio: "ignore" }).exited,
               "bawn run": () => run(bawn.program, "run", "true") };
for (const [name, module] of [["bawn/srt", "./npm/srt.js"], ["srt", process.argv[3]]]) {
  const { SandboxManager } = await import(module);
  await SandboxManager.initialize(config);
  ways[name] = async () => run("sh", "-c", await SandboxManager.wrapWithSandbox("true"));
}
const times = Object.fromEntries(Object.keys(ways).map((name) => [name, []]));
for (let i = 0; i < process.argv[2]; i++)
  for (const name of Object.keys(ways).sort(() => Math.random() - 0.5)) {
    const start = performance.now();
    await ways[name]();
    times[name].push(performance.now() - start);
  }
for (const name in times) times[name] = times[name].sort((a, b) => a - b)[process.argv[2] >> 1];
console.log(JSON.stringify(times));
process.exit();
"""

PYTHON = """
import ctypes, json, statistics, subprocess, sys, time
import bawn
library, error = ctypes.CDLL(sys.argv[2]), ctypes.create_string_buffer(2048)
library.bawn_spawn.restype = ctypes.c_void_p
options = (ctypes.c_char_p * 6)(*[None] * 5, bawn.PROGRAM.encode())
def by_c():
    run = library.bawn_spawn((ctypes.c_char_p * 2)(b"true"), options, error)
    assert run and library.bawn_wait(ctypes.c_void_p(run), error) == 0
ways = {"bawn": lambda: bawn.run("true", check=True), "libbawn": by_c,
        "bawn run": lambda: subprocess.run([bawn.PROGRAM, "run", "true"], check=True)}
times = {name: [] for name in ways}
for _ in range(int(sys.argv[1])):
    for name, way in ways.items():
        start = time.perf_counter()
        way()
        times[name].append((time.perf_counter() - start) * 1000)
print(json.dumps({name: statistics.median(values) for name, values in times.items()}))
"""


def bench_clients(rig: Rig) -> Iterator[Figure]:
    made = paths.SOURCE / "build-release"
    if not (made / "wheel").exists():
        print("  skipped: run ./dev package static first")
        return
    for name in ("npm", "wheel"):
        shutil.copytree(made / name, rig.user.outside / name)
    rounds = rig.size(200)
    script = rig.user.write(rig.user.outside / "time.mjs", NODE)
    node = rig.run([tools.conda("nodejs", "node"), script, rounds,
                    tools.npm("@anthropic-ai/sandbox-runtime") / "dist/index.js"]).json()
    python = rig.run(["/usr/bin/python3", "-c", PYTHON, rounds, paths.BUILD / "lib/libbawn.so"],
                     env={"PYTHONPATH": rig.user.outside / "wheel"}).json()
    for title, values in (("A command from Node.js", node), ("A command from Python", python)):
        yield Figure(title, "ms", values, [Target("bawn run", at_most=1 + 1 / values["bawn run"])])
