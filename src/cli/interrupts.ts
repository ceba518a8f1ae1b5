export const INTERRUPTED = 130;

/** Aborts on Ctrl-C or SIGTERM, so that a command can stop its processes. A second Ctrl-C does not wait. */
export function interruptSignal(): AbortSignal {
  const controller = new AbortController();
  let interrupts = 0;
  process.on("SIGTERM", () => controller.abort());
  process.on("SIGINT", () => (++interrupts > 1 ? process.exit(INTERRUPTED) : controller.abort()));
  return controller.signal;
}
