/** A small Jupyter client: enough to run cells in the kernel, with no Python. */

import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import { Dealer, Subscriber } from "zeromq";
import type { Endpoints } from "../kernel/server";
import { KERNEL_SCRIPT } from "../kernel/spec";
import { decodeMessage, encodeRequest, type Message } from "./messages";

export interface Kernel {
  /** Resolves to true if the cell succeeded, once all its outputs are in. Rejects if the kernel dies. */
  execute(code: string, onMessage?: (message: Message) => void): Promise<boolean>;
  /** Interrupts the running cell, and waits until the kernel and its launches have ended. */
  close(): Promise<void>;
}

/** Time for running runs to write their checkpoints. */
const STOP_GRACE_MS = 30_000;
/** tslab aborts every cell that comes within 200 ms of an error. */
const ABORT_WINDOW_MS = 250;

async function spawnKernel(cwd: string, env: NodeJS.ProcessEnv, key: string) {
  const folder = mkdtempSync(join(tmpdir(), "yardstick-kernel-"));
  const file = join(folder, "connection.json");
  const ports = ["shell", "iopub", "control", "stdin", "hb"].map((name) => [`${name}_port`, 0]);
  writeFileSync(
    file,
    JSON.stringify({ transport: "tcp", ip: "127.0.0.1", key, ...Object.fromEntries(ports) }),
  );
  const child = execa(process.execPath, [KERNEL_SCRIPT, file], {
    cwd,
    env: { ...env, JPY_PARENT_PID: String(process.pid) },
    stdio: ["ignore", 2, 2],
    ipc: true,
    reject: false,
    forceKillAfterDelay: STOP_GRACE_MS,
  });
  const died = child.then(({ signal, exitCode }): never => {
    throw new Error(`The kernel ended ${signal ? `on ${signal}` : `with exit code ${exitCode}`}.`);
  });
  try {
    const endpoints = await Promise.race([child.getOneMessage().catch(() => died), died]);
    return { child, died, endpoints: endpoints as Endpoints };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export async function startKernel(cwd: string, env: NodeJS.ProcessEnv): Promise<Kernel> {
  const key = randomUUID();
  const { child, died, endpoints } = await spawnKernel(cwd, env, key);
  const shell = new Dealer({ linger: 0 });
  const iopub = new Subscriber({ linger: 0, receiveHighWaterMark: 0 });
  shell.connect(endpoints.shell);
  iopub.connect(endpoints.iopub);
  iopub.subscribe();

  const replies = new EventEmitter();
  const receive = async (socket: Dealer | Subscriber): Promise<never> => {
    for await (const frames of socket) {
      const message = decodeMessage(key, frames);
      replies.emit(message.parentId ?? "", message);
    }
    return died;
  };
  const broken = Promise.race([died, receive(shell), receive(iopub)]);

  /** Resolves to the reply's status once the kernel is idle again. The two come on different sockets. */
  async function request(type: string, content: object, onMessage?: (message: Message) => void) {
    const { id, frames } = encodeRequest(key, type, content);
    const heard = (test: (message: Message) => boolean) =>
      new Promise<Message>((resolve) => replies.on(id, (message) => test(message) && resolve(message)));
    const reply = heard(({ type }) => type.endsWith("_reply"));
    const idle = heard((message) => message.type === "status" && message.content.execution_state === "idle");
    if (onMessage) replies.on(id, onMessage);
    const [{ content: answer }] = await Promise.race([
      Promise.all([reply, idle, shell.send(frames)]),
      broken,
    ]);
    return "status" in answer ? answer.status : undefined;
  }

  const kernel: Kernel = {
    async execute(code, onMessage) {
      const status = await request("execute_request", { code }, onMessage);
      if (status !== "ok") await sleep(ABORT_WINDOW_MS);
      return status === "ok";
    },
    async close() {
      child.kill("SIGINT");
      child.kill();
      await child;
      for (const socket of [shell, iopub]) socket.close();
    },
  };

  // A subscriber misses what is published before it has joined: ask until it hears an answer.
  const heard = () => Promise.race([request("kernel_info_request", {}).then(() => true), sleep(100, false)]);
  try {
    while (!(await heard()));
  } catch (error) {
    await kernel.close();
    throw error;
  }
  return kernel;
}
