/** sandbox-runtime's SandboxManager, for Linux. A wrapped command carries its settings, and connects
 * to this process for questions, violations and newer network rules. */

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import type { Server, Socket } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

import { Control, SandboxError, program, toJson } from "./control.js";
import type { SandboxEvent } from "./control.js";
import { SandboxViolationStore } from "./violations.js";

export { SandboxViolationStore };
export type { SandboxViolationEvent } from "./violations.js";

type Section = Record<string, unknown>;
type PathEntry = string | { path: string; literal?: boolean };

export interface NetworkConfig extends Section {
  allowedDomains: string[];
  deniedDomains: string[];
  allowUnixSockets?: string[];
  allowLocalBinding?: boolean;
}

export interface FilesystemConfig extends Section {
  denyRead: PathEntry[];
  allowRead?: PathEntry[];
  allowWrite: PathEntry[];
  denyWrite: PathEntry[];
}

export interface SandboxRuntimeConfig extends Section {
  network: NetworkConfig;
  filesystem: FilesystemConfig;
  ignoreViolations?: Record<string, string[]>;
  enableWeakerNestedSandbox?: boolean;
}

export type NetworkHostPattern = { host: string; port: number | undefined };
export type SandboxAskCallback = (
  params: NetworkHostPattern,
) => Promise<boolean | { allow: false; reason: string }>;
export type WrapWithSandboxOptions = { commandId?: string };

interface Session {
  server: Server;
  path: string;
  ask?: SandboxAskCallback;
  reportsFiles: boolean;
  runs: Set<Control>;
  longCommands: Map<string, string>;
}

const LONGEST_LABEL = 4096;

let config: SandboxRuntimeConfig | undefined;
let session: Session | undefined;
const store = new SandboxViolationStore();

function unsupported(name: string): never {
  throw new SandboxError(`bawn/srt does not support ${name}`);
}

function quote(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

/** To srt, a field that is null or undefined is not given. */
function given<T extends object>(fields?: T | null): Partial<T> {
  return Object.fromEntries(
    Object.entries(fields ?? {}).filter(([, value]) => value !== undefined && value !== null),
  ) as Partial<T>;
}

/** bawn judges the settings. */
function checked(settings: SandboxRuntimeConfig): SandboxRuntimeConfig {
  const text = toJson(settings);
  const trial = spawnSync(program, ["as-srt", "--settings-json", text, "--check"]);
  if (trial.status !== 0) throw trial.error ?? new SandboxError(String(trial.stderr).trim());
  return JSON.parse(text);
}

function record({ reportsFiles }: Session, command: string, event: SandboxEvent): void {
  const isFile = event.kind === "read" || event.kind === "write";
  if (event.outcome !== "deny" || (isFile && !reportsFiles)) return;
  const kind = event.kind === "connect" ? "network-outbound" : event.kind;
  const line = `deny ${kind} ${event.target} (${event.reason})`;
  const isIgnored = Object.entries(config?.ignoreViolations ?? {}).some(
    ([pattern, parts]) =>
      (pattern === "*" || command.includes(pattern)) && parts.some((part) => line.includes(part)),
  );
  if (!isIgnored) store.addViolation({ line, command, timestamp: new Date() });
}

/** A run must not go on under rules that were withdrawn. */
function sendRules(run: Control, network: object = config?.network ?? {}): void {
  run.request({ type: "update", network }).catch((failure: SandboxError) => {
    if (failure.message === "the run has ended") return;
    process.emitWarning(`${failure.message}; its network is closed`);
    run.request({ type: "update", network: CLOSED }).catch(() => undefined);
  });
}

const CLOSED = { allowedDomains: [], deniedDomains: ["*"] };

function serve(current: Session, socket: Socket): void {
  let command = "";
  const run = new Control(socket, async ({ host, port }) =>
    (await current.ask?.({ host, port })) === true ? "once" : "no",
  );
  run.on("hello", (label) => {
    command = current.longCommands.get(String(label)) ?? String(label);
    current.runs.add(run);
    sendRules(run, session === current ? undefined : CLOSED);
  });
  run.on("event", (event) => record(current, command, event));
  run.on("close", () => current.runs.delete(run));
}

async function initialize(
  runtimeConfig: SandboxRuntimeConfig,
  ask?: SandboxAskCallback,
  enableLogMonitor = false,
): Promise<void> {
  if (session) return;
  config = checked(runtimeConfig);
  const path = join(mkdtempSync(join(tmpdir(), "bawn-")), "manager");
  const server = createServer((socket) => serve(current, socket)).unref();
  const current: Session = {
    server, path, ask, reportsFiles: enableLogMonitor, runs: new Set(), longCommands: new Map(),
  };
  session = current;
  process.once("exit", removeSocket);
  await once(server.listen(path), "listening");
}

function removeSocket(): void {
  if (session) rmSync(dirname(session.path), { recursive: true, force: true });
}

/** The kernel limits the wrapped string, so a long command is in it only once. */
function labelFor({ longCommands }: Session, command: string): string {
  if (command.length <= LONGEST_LABEL) return command;
  const label = createHash("sha256").update(command).digest("hex");
  longCommands.set(label, command);
  return label;
}

async function wrapWithSandbox(
  command: string,
  binShell = "bash",
  customConfig?: Partial<SandboxRuntimeConfig> | null,
  abortSignal?: AbortSignal,
  options: WrapWithSandboxOptions = {},
): Promise<string> {
  abortSignal?.throwIfAborted();
  if (!session || !config) throw new SandboxError("SandboxManager.initialize() must come first");
  if (customConfig?.network) unsupported("customConfig.network; use updateConfig()");
  const settings = {
    ...config,
    ...given(customConfig),
    filesystem: { ...config.filesystem, ...given(customConfig?.filesystem) },
    network: { ...config.network, ask: Boolean(session.ask) },
  };
  const manager = `${process.pid}:${session.path}`;
  const words = [program, "as-srt", "--settings-json", toJson(settings)];
  words.push("--manager", manager, "--label", labelFor(session, options.commandId ?? command));
  return [...words, "--", binShell, "-c", command].map(quote).join(" ");
}

function checkDependencies(): { warnings: string[]; errors: string[] } {
  const trial = spawnSync(program, ["as-srt", "--settings-json", "{}", "true"]);
  return { warnings: [], errors: trial.status === 0 ? [] : [String(trial.error ?? trial.stderr)] };
}

const supported = {
  initialize,
  wrapWithSandbox,
  checkDependencies,
  checkDependenciesAsync: async () => checkDependencies(),

  async wrapWithSandboxArgv(
    command: string,
    binShell?: string,
    customConfig?: Partial<SandboxRuntimeConfig>,
    abortSignal?: AbortSignal,
    _cwd?: string,
    options?: WrapWithSandboxOptions,
  ): Promise<{ argv: string[]; env: NodeJS.ProcessEnv }> {
    const wrapped = await wrapWithSandbox(command, binShell, customConfig, abortSignal, options);
    return { argv: ["/bin/sh", "-c", `exec ${wrapped}`], env: process.env };
  },

  updateConfig(newConfig: SandboxRuntimeConfig): void {
    config = checked(newConfig);
    for (const run of session?.runs ?? []) sendRules(run);
  },

  async reset(): Promise<void> {
    for (const run of session?.runs ?? []) sendRules(run, CLOSED);
    session?.server.close();
    removeSocket();
    process.off("exit", removeSocket);
    session = undefined;
  },

  annotateStderrWithSandboxFailures(command: string, stderr: string): string {
    const lines = store.getViolationsForCommand(command).map(({ line }) => `${line}\n`);
    const block = `\n<sandbox_violations>\n${lines.join("")}</sandbox_violations>`;
    return lines.length > 0 ? stderr + block : stderr;
  },

  getNetworkRestrictionConfig(): { allowedHosts?: string[]; deniedHosts?: string[] } {
    const { allowedDomains, deniedDomains } = config?.network ?? {};
    return {
      ...(allowedDomains && { allowedHosts: allowedDomains }),
      ...(deniedDomains?.length ? { deniedHosts: deniedDomains } : {}),
    };
  },

  getSandboxViolationStore: () => store,
  getConfig: () => config,
  getAllowUnixSockets: () => config?.network.allowUnixSockets,
  getAllowLocalBinding: () => config?.network.allowLocalBinding,
  getIgnoreViolations: () => config?.ignoreViolations,
  getEnableWeakerNestedSandbox: () => config?.enableWeakerNestedSandbox,
  getLinuxGlobPatternWarnings: (): string[] => [],
  isSupportedPlatform: () => process.platform === "linux",
  isSandboxingEnabled: () => config !== undefined,
  waitForNetworkInitialization: async () => session !== undefined,
  cleanupAfterCommand: (): void => undefined,
};

const UNSUPPORTED = [
  "getAllowMachLookup", "getAwsPairRegistry", "getFsReadConfig", "getFsWriteConfig",
  "getLinuxHttpSocketPath", "getLinuxSocksSocketPath", "getMaskedFileStore", "getMitmCA",
  "getProxyAuthToken", "getProxyPort", "getSentinelRegistry", "getSocksProxyPort",
  "getWindowsBackend", "getWindowsProfileRead", "getWindowsProfileReadRefresh",
  "getWindowsProfileReadWarnings", "registerCommandNetworkLists", "spawnSandboxed",
  "unregisterCommandNetworkLists",
];

export const SandboxManager = Object.assign(
  Object.fromEntries(UNSUPPORTED.map((name) => [name, () => unsupported(name)])) as object,
  supported,
);
