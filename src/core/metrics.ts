/** A study with several metrics is judged on one at a time. */

import { InputError } from "./errors";
import { defaultMargin, metricWithValues } from "./metric";
import { NO_POINTS, type Results, type Run } from "./results";

/** The results with this metric as the plan's first, and as each run's `val`. */
export function atMetric(results: Results, name?: string): Results {
  const { plan, runs, auxiliary } = results;
  if (name === undefined || name === plan.metrics[0].name) return results;
  const metric = plan.metrics.find((one) => one.name === name);
  if (!metric) {
    const names = plan.metrics.map((one) => one.name).join(", ");
    throw new InputError(`The study has no metric "${name}". Choose from ${names}.`);
  }
  const turn = (run: Run): Run => ({ ...run, val: run.metrics[name] ?? NO_POINTS });
  return {
    ...results,
    plan: { ...plan, metrics: [metric, ...plan.metrics.filter((one) => one !== metric)] },
    tunedBy: results.tunedBy ?? plan.metrics[0].name,
    runs: runs.map(turn),
    auxiliary: auxiliary?.map(turn),
  };
}

/** The first metric's margin: the user's, or the default for where the first arm's runs end. */
export function marginOf({ plan, runs, auxiliary = [] }: Results): number {
  const [metric] = plan.metrics;
  const ends = (runs.length > 0 ? runs : auxiliary)
    .flatMap(({ arm, val }) => (arm === plan.arms[0]?.name ? (val.values.at(-1) ?? []) : []))
    .filter(Number.isFinite)
    .sort((a, b) => a - b);
  return metric.margin ?? defaultMargin(metricWithValues(metric, ends), ends[ends.length >> 1] ?? 1);
}
