import type { WorkerEvent } from "./events";

/** The event in a line of Python's output; null for any other line. */
export function parseEvent(line: string): WorkerEvent | null {
  try {
    const value = JSON.parse(line);
    return typeof value?.event === "string" ? value : null;
  } catch {
    return null;
  }
}
