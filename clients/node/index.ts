/** Runs commands in a bawn sandbox. */

import { spawn as spawnProcess } from "node:child_process";
import type { ChildProcess, IOType, SpawnOptions } from "node:child_process";
import { EventEmitter } from "node:events";
import { accessSync } from "node:fs";
import { constants } from "node:os";
import type { Duplex, Stream } from "node:stream";

import { Control, SandboxError, program, toJson } from "./control.js";
import type { Answer, Question, SandboxEvent } from "./control.js";

export { SandboxError, program };
export type { Answer, Question, SandboxEvent };

export type Allowable =
  "read" | "write" | "connect" | "host-port" | "publish" | "ssh" | "sign-commits";
type Standard = IOType | Stream | number;

// They apply to bawn itself. With `shell`, the host's shell would run the command.
const PASSED_ON = [
  "cwd", "env", "uid", "gid", "detached", "signal", "timeout", "killSignal", "windowsHide",
] as const;

export interface Options extends Pick<SpawnOptions, (typeof PASSED_ON)[number]> {
  /** As in bawn-settings(5). */
  settings?: object;
  /** Options of `bawn run`. */
  flags?: readonly string[];
  /** If it is given, a host that no rule lists is asked about. */
  onQuestion?: (question: Question) => Answer | Promise<Answer>;
  /** Pipes by default. */
  stdio?: IOType | [Standard, Standard, Standard];
  /** Another bawn than the one in this package. */
  program?: string;
}

export class Sandbox extends EventEmitter<{ event: [SandboxEvent] }> {
  /** The exit status. It rejects if the command could not start, or `onQuestion` failed. */
  readonly exited: Promise<number>;
  readonly #control: Control;

  /** @param child has the command's streams. A signal for it goes to the command. */
  constructor(
    readonly child: ChildProcess,
    onQuestion?: Options["onQuestion"],
  ) {
    super();
    let began = false;
    const control = (this.#control = new Control(child.stdio[3] as Duplex, onQuestion));
    control.on("hello", () => (began = true));
    control.on("event", (event) => this.emit("event", event));
    const heard = new Promise<void>((resolve) => control.on("close", resolve));
    this.exited = new Promise<number>((resolve, reject) => {
      child.on("error", reject);
      child.on("exit", (status, signal) =>
        resolve(signal ? 128 + constants.signals[signal] : Number(status)),
      );
    }).then(async (status) => {
      await heard;
      if (control.failure) throw control.failure;
      if (began || child.killed) return status;
      throw new SandboxError("bawn did not take these flags; its standard error says why");
    });
    this.exited.catch(() => undefined); // it may be awaited only after the output is read
  }

  /** As `bawn allow WHAT VALUE`. A path is absolute. */
  allow(what: Allowable, value: string | number = "true"): Promise<void> {
    return this.#control.request({ type: "allow", what, value: String(value) });
  }

  /** Lays network rules over those that the run began with, in place of the last update. */
  update(network: object): Promise<void> {
    return this.#control.request({ type: "update", network });
  }
}

export function spawn(
  command: string,
  args: readonly string[] = [],
  options: Options = {},
): Sandbox {
  const { settings, flags = [], onQuestion, stdio = "pipe", program: chosen, ...rest } = options;
  for (const name of Object.keys(rest))
    if (!(PASSED_ON as readonly string[]).includes(name))
      throw new SandboxError(
        `spawn() has no option ${name}`,
        name === "shell" ? 'use spawn("sh", ["-c", line])' : "rules go under `settings`",
      );
  if (rest.cwd) accessSync(rest.cwd); // Node would report bawn as missing
  const document = settings && toJson(settings);
  const own = [...(document ? ["--settings-fd=4"] : []), ...(onQuestion ? ["--ask"] : [])];
  const standard = typeof stdio === "string" ? [stdio, stdio, stdio] : stdio;
  const child = spawnProcess(
    chosen ?? program,
    ["run", "--quiet", "--control-fd=3", ...own, ...flags, "--", command, ...args],
    { ...rest, stdio: [...standard, "pipe", document ? "pipe" : "ignore"] },
  );
  const file = child.stdio[4] as Duplex | null;
  file?.on("error", () => file.destroy()).end(document);
  return new Sandbox(child, onQuestion);
}
