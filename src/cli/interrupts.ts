export const INTERRUPTED = 130;

/**
 * Runs a command's `work` with a signal that aborts on Ctrl-C or SIGTERM, so that it can stop its processes.
 * Whatever it throws after that follows from it, and is not shown. A second Ctrl-C does not wait.
 */
export async function interruptibly(work: (signal: AbortSignal) => Promise<void>, message?: string) {
  const controller = new AbortController();
  let interrupts = 0;
  process.on("SIGTERM", () => controller.abort());
  process.on("SIGINT", () => (++interrupts > 1 ? process.exit(INTERRUPTED) : controller.abort()));
  await work(controller.signal).catch((error: unknown) => {
    if (!controller.signal.aborted) throw error;
    if (message) console.error(message);
    process.exitCode = INTERRUPTED;
  });
}
