/** What the readers of all stores share: runs in the making, notes and limits. */

import { basename, relative } from "node:path";
import { InputError } from "../../core/errors";
import { whole } from "../../stats/words/numbers";
import { quote } from "../messages";

const MAX_POINTS = 20_000_000;
const MOST_NAMED = 8;

/** One named metric, in written order: steps may repeat or go back, and values may be NaN or infinite. */
export interface StoreSeries {
  name: string;
  steps: number[];
  values: number[];
}

export type Setting = string | number | boolean;

export interface Draft {
  name: string;
  /** What tells it from a run of the same name. */
  id?: string;
  /** Its experiment, project or group, which joins its name where a store has several. */
  group?: string;
  settings: Map<string, Setting>;
  series: Map<string, StoreSeries>;
}

export class Reading {
  private points = 0;
  private readonly subjects = new Map<string, Set<string>>();

  constructor(private readonly path: string) {}

  /** A remark is given once, with all that it was made of. */
  note(remark: string, subject: string): void {
    this.subjects.set(remark, (this.subjects.get(remark) ?? new Set()).add(subject));
  }

  /** Notes reach reports, so they hold no more of a path than lies under the one that was named. */
  noteFile(remark: string, file: string): void {
    this.note(remark, relative(this.path, file) || basename(file));
  }

  get notes(): string[] {
    return [...this.subjects].map(([remark, subjects]) => {
      const more = subjects.size > MOST_NAMED ? ` and ${subjects.size - MOST_NAMED} more` : "";
      return `${remark}: ${[...subjects].slice(0, MOST_NAMED).map(quote).join(", ")}${more}.`;
    });
  }

  add(series: Draft["series"], name: string, step: number, value: number): void {
    if (++this.points > MAX_POINTS) {
      throw new InputError(
        `${this.path}: over the limit of ${whole(MAX_POINTS)} values. Name fewer runs, or export the metric as CSV.`,
      );
    }
    const known = series.get(name);
    known?.steps.push(step);
    known?.values.push(value);
    if (!known) series.set(name, { name, steps: [step], values: [value] });
  }
}

export const NOT_NUMBERS = "Left out, as they are not single numbers";

export function append(all: Draft["series"], { name, steps, values }: StoreSeries): void {
  const earlier: StoreSeries = all.get(name) ?? { name, steps: [], values: [] };
  all.set(name, { name, steps: earlier.steps.concat(steps), values: earlier.values.concat(values) });
}

/** Keeps the points whose step passes, and says whether any did not. */
export function keepSteps(series: StoreSeries, passes: (step: number) => boolean): boolean {
  const { steps, values } = series;
  series.values = values.filter((_, at) => passes(steps[at] as number));
  series.steps = steps.filter(passes);
  return series.steps.length < steps.length;
}
