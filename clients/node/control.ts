/** One end of `bawn run --control-fd`. */

import { EventEmitter } from "node:events";
import type { Duplex } from "node:stream";
import { fileURLToPath } from "node:url";

/** The bawn that this package carries. */
export const program = fileURLToPath(new URL("prefix/bin/bawn", import.meta.url));

/** The command chose the target, so escape it before you show it. */
export interface SandboxEvent {
  kind: string;
  target: string;
  outcome: string;
  reason?: string;
  hint?: string;
  fix?: string;
  allow?: string;
}

export interface Question {
  id: number;
  host: string;
  port: number;
  request?: string;
}

export type Answer = "once" | "run" | "always" | "no";

/** bawn refused settings or a rule, or could not start the command. */
export class SandboxError extends Error {
  override name = "SandboxError";

  constructor(
    message: string,
    readonly fix = "",
  ) {
    super(fix ? `${message}; fix: ${fix}` : message);
  }
}

const ANSWERS: unknown[] = ["once", "run", "always", "no"];

/** JSON would drop a function, a Map or a Set in silence, and with it a rule. */
export function toJson(value: object): string {
  return JSON.stringify(value, (name, part: unknown) => {
    if (typeof part === "function" || part instanceof Map || part instanceof Set)
      throw new SandboxError(`bawn does not support ${name}: a callback, Map or Set is no setting`);
    return part;
  });
}

interface Failure {
  message: string;
  fix: string;
}

type Message =
  | { type: "hello"; label?: string }
  | { type: "event"; event: SandboxEvent }
  | ({ type: "question" } & Question)
  | { type: "ok" }
  | ({ type: "error" } & Failure)
  | { type: "exit"; status: number; error?: Failure };

export class Control extends EventEmitter<{
  hello: [label?: string];
  event: [SandboxEvent];
  close: [];
}> {
  failure?: unknown;
  #closed = false;
  readonly #waiting: ((failure?: SandboxError) => void)[] = [];

  constructor(
    private readonly socket: Duplex,
    private readonly ask?: (question: Question) => Answer | Promise<Answer>,
  ) {
    super();
    let rest = "";
    socket.setEncoding("utf8");
    socket.on("data", (text: string) => {
      const lines = (rest + text).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) this.#take(line);
    });
    socket.on("error", () => socket.destroy());
    socket.on("close", () => {
      this.#closed = true;
      for (const settle of this.#waiting.splice(0)) settle(new SandboxError("the run has ended"));
      this.emit("close");
    });
  }

  request(message: object): Promise<void> {
    if (this.#closed) return Promise.reject(new SandboxError("the run has ended"));
    return new Promise((resolve, reject) => {
      this.socket.write(`${toJson(message)}\n`);
      this.#waiting.push((failure) => (failure ? reject(failure) : resolve()));
    });
  }

  #take(line: string): void {
    let message: Message;
    try {
      message = { ...JSON.parse(line) };
    } catch {
      this.socket.destroy();
      return;
    }
    if (message.type === "hello") this.emit("hello", message.label);
    if (message.type === "event") this.emit("event", message.event);
    if (message.type === "question" && this.ask) void this.#answer(message);
    if (message.type === "ok") this.#waiting.shift()?.();
    if (message.type === "error")
      this.#waiting.shift()?.(new SandboxError(message.message, message.fix));
    if (message.type === "exit" && message.error)
      this.failure = new SandboxError(message.error.message, message.error.fix);
  }

  /** A callback that fails has said no. The question may have been settled meanwhile. */
  async #answer(question: Question): Promise<void> {
    let answer: unknown = "no";
    try {
      const given = await this.ask?.(question);
      if (!ANSWERS.includes(given))
        throw new SandboxError(`${given} is no answer`, `return one of ${ANSWERS.join(", ")}`);
      answer = given;
    } catch (failure) {
      this.failure ??= failure;
    }
    await this.request({ type: "answer", id: question.id, answer }).catch(() => undefined);
  }
}
