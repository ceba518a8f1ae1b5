import { parseEvent } from "../parse-event";
import type { Watcher } from "./cluster";

const LINES_SHOWN = 8;

/** Passes a line of a job's output on if it is an event, and says whether it was. */
export function forwardEvent(line: string, { onEvent }: Pick<Watcher, "onEvent">): boolean {
  const event = parseEvent(line);
  // Each job announces its own share of the tasks, which would read as the whole.
  if (event && event.event !== "plan") onEvent(event);
  return event !== null;
}

export function lastLines(lines: string[]): string {
  return lines
    .slice(-LINES_SHOWN)
    .map((line) => `  ${line}`)
    .join("\n");
}
