/**
 * The notebook kernel, `node main.js [CONNECTION_FILE]`: tslab, put together from its own parts so that no
 * output is lost, every error fails its cell, and the library can be imported from any folder.
 */

import "./source-maps";
import { Worker } from "node:worker_threads";
import { launches } from "../display";
import { resolveOwnPackage, watchOnlySources } from "./compiler";
import { createCellExecutor } from "./executor";
import { publishError, serveJupyter, serveParent } from "./server";

/** On a thread of its own, which runs even while a cell spins. Trainers then follow by their lifeline. */
const DIE_WITH_PARENT = `
  const parent = process.ppid, starter = Number(process.env.JPY_PARENT_PID) || parent;
  const alive = (pid) => { try { return process.kill(pid, 0); } catch (error) { return error.code !== "ESRCH"; } };
  setInterval(() => (process.ppid === parent && alive(starter)) || process.kill(process.pid, "SIGKILL"), 200);`;

async function main(connectionFile?: string): Promise<void> {
  new Worker(DIE_WITH_PARENT, { eval: true }).unref();
  resolveOwnPackage(process.cwd());
  watchOnlySources();
  const executor = createCellExecutor(process.cwd(), publishError);
  process.on("SIGINT", () => executor.interrupt());
  // A launch hears the same signal, and needs a moment to checkpoint.
  process.on("SIGTERM", () => Promise.allSettled(launches).then(() => process.exit()));
  await (connectionFile ? serveJupyter(executor, connectionFile) : serveParent(executor));
}

main(process.argv[2]).catch((error: unknown) => {
  console.error(error);
  process.exit(1);
});
