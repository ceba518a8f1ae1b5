import { join } from "node:path";
import { scratchFolder, write } from "../../testing/scratch";
import type { Log } from "../log";
import { readLog } from "../read";

type Content = string | Uint8Array;

/** A new folder with these files. */
export function folder(files: Record<string, Content>): string {
  const dir = scratchFolder();
  for (const [name, content] of Object.entries(files)) write(join(dir, name), content);
  return dir;
}

/** The default name has no extension, so that only the content can tell the format. */
export function file(content: Content, name = "log"): string {
  return join(folder({ [name]: content }), name);
}

export const lines = (...rows: (string | number)[]) => `${rows.join("\n")}\n`;

export const read = (...rows: string[]): Log => readLog(file(lines(...rows)));

/** Each series as `step:value` pairs, short enough to check by eye. */
export function points(log: Log): Record<string, string> {
  const pairs = ({ steps, values }: Log["series"][number]) =>
    [...steps].map((step, at) => `${step}:${values[at]}`);
  return Object.fromEntries(log.series.map((series) => [series.name, pairs(series).join(" ")]));
}

export const kinds = (log: Log) => log.series.map(({ kind }) => kind);

/** A run's CSV and JSON in the original trainer's layout. */
export function runFiles(arm: string, seed: number, steps: number, loss: (step: number) => number) {
  const rows = Array.from({ length: steps }, (_, step) => `${step},${step / 10},${loss(step)},0.001`);
  const summary = { arm, init_seed: seed, steps, val_loss: loss(steps) + 0.05, diverged: false };
  return {
    [`${arm}_s${seed}.csv`]: lines("step,elapsed_s,loss,lr", ...rows),
    [`${arm}_s${seed}.json`]: JSON.stringify(summary),
  };
}
