/** Rows of named values, as W&B and Trackio keep them. Their own step often just counts the calls of `log`. */

import type { StoreSeries } from "./reading";
import { type Draft, keepSteps, NOT_NUMBERS, type Reading } from "./reading";

/** In order of preference. */
const STEP_KEYS = [/(?:^|[/.])global_step$/, /^(?:train(?:er)?[/.])?(?:step|iter|iteration)$/];

const NOT_FINITE: unknown[] = ["NaN", "Infinity", "-Infinity"];

export class History {
  /** The tracker's step for each row. */
  private readonly ownSteps: number[] = [];
  /** Here a point's step is its row. */
  private readonly columns: Draft["series"] = new Map();

  constructor(private readonly reading: Reading) {}

  addRow(step: number, entries: [string, unknown][]): void {
    const row = this.ownSteps.push(step) - 1;
    for (const [name, value] of entries) {
      const isNumber = typeof value === "number" || NOT_FINITE.includes(value);
      if (name.startsWith("_") || value === null) continue;
      if (isNumber) this.reading.add(this.columns, name, row, Number(value));
      else this.reading.note(NOT_NUMBERS, name);
    }
  }

  /** A logged step stands in for the tracker's own if that only counts rows. One that starts over each epoch does not. */
  private loggedStep(): string | undefined {
    if (this.ownSteps.some((step, row) => step !== (this.ownSteps[0] as number) + row)) return undefined;
    const [global, plain] = STEP_KEYS.map((key) =>
      [...this.columns.values()].find(({ name }) => key.test(name)),
    );
    const rises = plain?.values.every((value, at, all) => value >= (all[at - 1] ?? value));
    return global?.name ?? (rises ? plain?.name : undefined);
  }

  /** `declared` names the metric that the run chose as another's step. Rows past `lastOwnStep` are left out. */
  series(
    declared?: (name: string) => string | undefined,
    lastOwnStep = Number.POSITIVE_INFINITY,
  ): StoreSeries[] {
    const logged = this.loggedStep();
    const axes = new Map<string, number[]>();
    const axisOf = (key: string) => {
      if (!axes.has(key)) {
        const { steps: rows = [], values = [] } = this.columns.get(key) ?? {};
        const axis = this.ownSteps.map(() => Number.NaN);
        for (const [at, row] of rows.entries()) axis[row] = values[at] as number;
        axes.set(key, axis);
      }
      return axes.get(key) as number[];
    };

    return [...this.columns.values()].flatMap((column) => {
      const series = { ...column };
      keepSteps(series, (row) => (this.ownSteps[row] as number) <= lastOwnStep);
      const chosen = declared?.(series.name);
      const key = chosen ?? logged;
      if (key === series.name) return [];
      if (key !== undefined) {
        const axis = axisOf(key);
        const steps = series.steps.map((row) => axis[row] as number);
        if (chosen ? steps.some(Number.isFinite) : steps.every(Number.isFinite)) {
          this.reading.note("Steps are the logged values of", key);
          series.steps = steps;
          if (keepSteps(series, Number.isFinite)) {
            this.reading.note("Left out values logged without their step metric, of", series.name);
          }
          return series;
        }
        this.reading.note("Logged without the step metric, and so at the tracker's own steps", series.name);
      }
      return { ...series, steps: series.steps.map((row) => this.ownSteps[row] as number) };
    });
  }
}
