/** Runs cells in a kernel of this process's own, over Node's IPC channel: that needs no Jupyter and opens no port. */

import { execa } from "execa";
import type { Message } from "./server";
import { KERNEL_SCRIPT } from "./spec";

/** Time for running runs to write their checkpoints. */
const STOP_GRACE_MS = 30_000;

export class Kernel {
  private readonly child;
  private onMessage = (_: Message): void => {};

  constructor(cwd: string, env: NodeJS.ProcessEnv) {
    this.child = execa(process.execPath, [KERNEL_SCRIPT], {
      cwd,
      env: { ...env, JPY_PARENT_PID: String(process.pid) },
      stdio: ["ignore", 2, 2, "ipc"],
      serialization: "json",
      buffer: false,
      reject: false,
      forceKillAfterDelay: STOP_GRACE_MS,
    });
    this.child.on("message", (message: Message) => this.onMessage(message));
  }

  /** Resolves to true if the cell succeeded, once all its outputs are in. Rejects if the kernel dies. */
  execute(code: string, onOutput: (message: Message) => void): Promise<boolean> {
    return new Promise((resolve, reject) => {
      this.onMessage = (message) =>
        message.type === "execute_reply" ? resolve(message.content.status === "ok") : onOutput(message);
      this.child.then(({ signal, exitCode }) =>
        reject(new Error(`The kernel ended ${signal ? `on ${signal}` : `with exit code ${exitCode}`}.`)),
      );
      // A send fails only if the kernel has ended, which is told above.
      this.child.send(code, () => {});
    });
  }

  /** Interrupts the running cell, and waits until the kernel and its launches have ended. */
  async close(): Promise<void> {
    this.child.kill("SIGINT");
    this.child.kill();
    await this.child;
  }
}
