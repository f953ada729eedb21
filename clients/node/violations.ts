/** sandbox-runtime's record of what was refused. */

export interface SandboxViolationEvent {
  line: string;
  command?: string;
  timestamp: Date;
}

type Listener = (violations: SandboxViolationEvent[]) => void;

const MOST_KEPT = 100;

export class SandboxViolationStore {
  #violations: SandboxViolationEvent[] = [];
  #total = 0;
  readonly #listeners = new Set<Listener>();

  /** A model reads the lines between tags, and the command chose parts of them. */
  addViolation(violation: SandboxViolationEvent): void {
    const line = violation.line.replace(/[\p{Cc}\p{Cf}<>]/gu, " ");
    this.#total++;
    this.#set([...this.#violations, { ...violation, line }].slice(-MOST_KEPT));
  }

  getViolations(limit?: number): SandboxViolationEvent[] {
    return this.#violations.slice(limit === undefined ? 0 : -limit);
  }

  getCount(): number {
    return this.#violations.length;
  }

  getTotalCount(): number {
    return this.#total;
  }

  getViolationsForCommand(command: string): SandboxViolationEvent[] {
    return this.#violations.filter((violation) => violation.command === command);
  }

  clear(): void {
    this.#set([]);
  }

  subscribe(listener: Listener): () => void {
    this.#listeners.add(listener);
    listener(this.getViolations());
    return () => void this.#listeners.delete(listener);
  }

  #set(violations: SandboxViolationEvent[]): void {
    this.#violations = violations;
    for (const listener of this.#listeners) listener(this.getViolations());
  }
}
