/**
 * The notebook kernel, `node main.js CONNECTION_FILE`: tslab, put together from its own parts so that no
 * output is lost, every error fails its cell, and the library can be imported from any folder.
 */

import "./source-maps";
import { Worker } from "node:worker_threads";
import { launchesEnded } from "../launches";
import { watchOnlySources } from "./compiler";
import { createCellExecutor } from "./executor";
import { resolveOwnPackage } from "./own-package";
import { publishError, serve } from "./server";

/** On a thread of its own, which runs even while a cell spins. Trainers then follow by their lifeline. */
function dieWithParent(): void {
  const watch = `
    const parent = process.ppid, starter = Number(process.env.JPY_PARENT_PID) || parent;
    const alive = (pid) => { try { return process.kill(pid, 0); } catch (error) { return error.code !== "ESRCH"; } };
    setInterval(() => (process.ppid === parent && alive(starter)) || process.kill(process.pid, "SIGKILL"), 200);`;
  new Worker(watch, { eval: true }).unref();
}

async function main(connectionFile: string): Promise<void> {
  dieWithParent();
  resolveOwnPackage(process.cwd());
  watchOnlySources();
  const executor = createCellExecutor(process.cwd(), publishError);
  process.on("SIGINT", () => executor.interrupt());
  // A launch hears the same signal, and needs a moment to checkpoint.
  process.on("SIGTERM", () => launchesEnded().then(() => process.exit()));
  const ports = await serve(executor, connectionFile);
  process.send?.(ports);
}

main(process.argv[2] ?? "").catch((error: unknown) => {
  console.error(error);
  process.exit(1);
});
