export const INTERRUPTED = 130;

/** Aborts on Ctrl-C or SIGTERM, so that a command can stop its processes. A second Ctrl-C does not wait. */
export function interruptSignal(): AbortSignal {
  const controller = new AbortController();
  let interrupts = 0;
  process.on("SIGTERM", () => controller.abort());
  process.on("SIGINT", () => (++interrupts > 1 ? process.exit(INTERRUPTED) : controller.abort()));
  return controller.signal;
}

/** Runs a command's `work`. Whatever it throws after an interrupt follows from that, and is not shown. */
export async function interruptibly(work: (signal: AbortSignal) => Promise<void>, message?: string) {
  const signal = interruptSignal();
  await work(signal).catch((error: unknown) => {
    if (!signal.aborted) throw error;
    if (message) console.error(message);
    process.exitCode = INTERRUPTED;
  });
}
