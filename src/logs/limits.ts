import { InputError } from "../core/errors";
import { whole } from "../stats/words/numbers";

export const MAX_LINES = 3_000_000;
export const MAX_LINE_LENGTH = 4_000_000;
export const MAX_RUNS = 2_000;

const LIMITS = {
  lines: [MAX_LINES, "Keep only the losses, or thin them."],
  characters: [MAX_LINE_LENGTH, "Remove it, or keep only the losses."],
  runs: [MAX_RUNS, "Give fewer; if these are one run's losses, add a step column."],
  columns: [50_000, "Export fewer runs or metrics."],
  values: [20_000_000, "Name fewer runs, or export the metric as CSV."],
  files: [200_000, "Name the folder that holds the runs."],
  GiB: [4, "Export the metric as CSV."],
} as const;

export function checkLimit(where: string, size: number, unit: keyof typeof LIMITS, line?: number): void {
  const [most, cure] = LIMITS[unit];
  if (size <= most) return;
  const what = line ? `line ${line} is ` : "";
  throw new InputError(`${where}: ${what}over the limit of ${whole(most)} ${unit}. ${cure}`);
}
