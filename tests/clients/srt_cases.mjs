// One program for both SandboxManagers. It prints what it saw, as JSON.
import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";

const { SandboxManager: manager } = await import(process.argv[2]);
const seen = { asked: [], enabledAtFirst: manager.isSandboxingEnabled() };
const config = (allowedDomains, deniedDomains = []) => ({
  network: { allowedDomains, deniedDomains },
  filesystem: { denyRead: ["secret"], allowWrite: ["open"], denyWrite: [] },
});
const fetch = (host) => `curl -sf -m 20 http://${host}.lab.test || echo refused`;

async function output(command, custom) {
  const wrapped = await manager.wrapWithSandbox(command, undefined, custom);
  return new Promise((resolve) => execFile("sh", ["-c", wrapped], (_, text) => resolve(text)));
}

await manager.initialize(config(["a.lab.test"], ["d.lab.test"]), async ({ host, port }) => {
  seen.asked.push(`${host}:${port}`);
  return host === "yes.lab.test";
});
seen.state = [manager.isSupportedPlatform(), manager.isSandboxingEnabled(),
  manager.checkDependencies().errors, manager.getNetworkRestrictionConfig()];
seen.files = await output("cat secret; echo 'it''s' \"$0\" | wc -w; touch open/f closed");
seen.made = [existsSync("open/f"), existsSync("closed")];
await output("touch open/g other/g", {
  filesystem: { denyRead: [], allowWrite: ["other"], denyWrite: [] } });
seen.custom = [existsSync("open/g"), existsSync("other/g")];
seen.unset = [await output("cat secret", null),
  await output("cat secret", { filesystem: { denyRead: undefined, allowWrite: [], denyWrite: [] } })];
seen.long = await output(`echo ${"x".repeat(70000)} | wc -c`);
seen.status = spawnSync("sh", ["-c", await manager.wrapWithSandbox("exit 7")]).status;
seen.hosts = [];
for (const host of ["a", "yes", "no", "d"]) seen.hosts.push(await output(fetch(host)));
await new Promise((resolve) => setTimeout(resolve, 200));
const store = manager.getSandboxViolationStore();
seen.violations = store.getViolationsForCommand(fetch("d")).map(({ line }) => line.split(" (")[0]);
seen.annotated = manager.annotateStderrWithSandboxFailures(fetch("d"), "x").split(" (")[0];

const { argv, env } = await manager.wrapWithSandboxArgv(`while read -r _; do ${fetch("a")}; done`);
const long = spawn(argv[0], argv.slice(1), { env });
const lines = createInterface(long.stdout)[Symbol.asyncIterator]();
seen.updates = [];
for (const denied of [[], ["a.lab.test"], []]) {
  manager.updateConfig(config(["a.lab.test"], denied));
  await new Promise((resolve) => setTimeout(resolve, 200));
  long.stdin.write("\n");
  seen.updates.push((await lines.next()).value);
}
long.stdin.end();
await once(long, "exit");
await manager.reset();
console.log(JSON.stringify(seen));
