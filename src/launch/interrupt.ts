import { setImmediate as yieldOnce } from "node:timers/promises";

/** Gives `work` a signal that aborts with `outer`, and on SIGINT or SIGTERM. */
export async function untilInterrupted<T>(
  outer: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  // In a notebook, an interrupt kills the kernel if a cell's synchronous part spawned or listened for it.
  await yieldOnce();
  const controller = new AbortController();
  const abort = () => controller.abort(new Error("Interrupted."));
  process.on("SIGINT", abort).on("SIGTERM", abort);
  const signal = AbortSignal.any([controller.signal, ...(outer ? [outer] : [])]);
  return work(signal).finally(() => process.off("SIGINT", abort).off("SIGTERM", abort));
}
