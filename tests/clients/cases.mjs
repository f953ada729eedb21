// `cases.mjs COUNT`: what tests/e2e/test_packages.py expects of each client, as lines.
import { readdirSync, readFileSync } from "node:fs";
import { spawn } from "bawn";

const run = spawn("sh", ["task"], {
  settings: { network: { deniedDomains: ["d.lab.test"] } },
  stdio: ["ignore", "inherit", "inherit"],
  async onQuestion({ host }) {
    console.log(`asked ${host}`);
    await run.allow("connect", "allowed.lab.test");
    await run.update({ allowedDomains: ["updated.lab.test"] });
    await run.allow("connect", "d.lab.test").catch(({ message }) => console.log(message));
    return "once";
  },
});
const refused = [];
run.on("event", ({ outcome, target }) => outcome === "deny" && refused.push(target));
console.log(`status ${await run.exited}\nrefused ${refused}`);

for (const [command, settings] of [["true", { netwrok: {} }], ["missing", {}]])
  await spawn(command, [], { settings }).exited.catch(({ message }) => console.log(message));

const open = () => readdirSync("/proc/self/fd").length;
await new Promise((resolve) => setTimeout(resolve, 100));
const before = open();
for (let i = 0; i < Number(process.argv[2]); i++) await spawn("true", [], { stdio: "ignore" }).exited;
const children = readFileSync(`/proc/self/task/${process.pid}/children`, "utf8");
console.log(`leaked ${open() - before} '${children}'`);
