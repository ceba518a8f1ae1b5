/** The metrics that a user's command left behind. */

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../core/errors";
import type { Series } from "../core/results";
import { readLog } from "./read";
import { NO_POINTS } from "./series";

export interface CommandOutput {
  /** The metric asked for; empty if it is nowhere. */
  val: Series;
  train: Series;
  lr: Series;
  /** The file that `val` is from. */
  source: string | null;
  /** The name of every series seen. */
  found: string[];
  notes: string[];
}

/** Looks in metrics.jsonl, else in any log or store under the folder, else in what the command printed. */
export function readCommandOutput(folder: string, printedLog: string, metric: string): CommandOutput {
  const names = existsSync(folder) ? (readdirSync(folder, { recursive: true }) as string[]).sort() : [];
  const files = [...new Set(["metrics.jsonl", ...names])].map((name) => join(folder, name));
  const found = new Set<string>();
  for (const file of [...files, printedLog]) {
    try {
      const { series, runs, notes } = readLog(file, { metric });
      for (const one of series) found.add(one.metric);
      const val = series.find((one) => one.metric === metric);
      if (!val) continue;
      const train = series.find(({ kind }) => kind === "train") ?? NO_POINTS;
      return { val, train, lr: runs[0]?.lr ?? NO_POINTS, source: file, found: [...found], notes };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
    }
  }
  return { val: NO_POINTS, train: NO_POINTS, lr: NO_POINTS, source: null, found: [...found], notes: [] };
}
