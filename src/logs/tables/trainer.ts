/** What is known of the Hugging Face Trainer's values. It holds for all its outputs, whichever tracker wrote them. */

import type { LogRun, LogSeries, Request } from "../log";
import { about } from "../names";
import type { Table } from "./table";

/** A loss that converges comes near 0 before it is rounded to it. */
const FAR_FROM_ZERO = 0.05;

/** The closing `train_loss`, beside `train_runtime`, is the mean over the whole run, and no point of a curve. */
export function dropClosingMean({ notes }: Request, { columns, traits, length }: Table): void {
  for (const { name, length: points } of [...columns.values()]) {
    const isBeside = (end: string) => Number(columns.get(name.replace(/train_loss$/, end))?.length) >= points;
    if (!name.endsWith("train_loss") || !["train_runtime", "total_flos"].some(isBeside)) continue;
    if (length === 1 && traits.format === "json") continue;
    columns.delete(name);
    if (![...columns.keys()].some((other) => /loss|eval/.test(other)))
      notes.push("The Trainer logged no loss along the way. Lower logging_steps or eval_steps.");
  }
}

/** With logging_nan_inf_filter, on by default, a stretch of NaN losses is logged as 0. This puts the NaN back. */
export function restoreNaN(series: LogSeries[], { notes }: Request): LogRun["divergence"] {
  const loss = series.find(({ metric }) => /^(train[/._])?loss$/.test(metric));
  const start = loss ? loss.values.findLastIndex((value) => value !== 0) + 1 : 0;
  const onset = loss?.steps[start];
  if (!loss || onset === undefined) return undefined;
  const norm = series.find(({ metric }) => about(metric).isGradientNorm);
  const norms = norm?.values.filter((_, at) => (norm.steps[at] as number) >= onset) ?? new Float64Array(0);
  const isTrainer = series.some(({ metric }) => metric === loss.metric.replace("loss", "learning_rate"));
  const isSudden = isTrainer && !((loss.values[start - 1] ?? 0) < FAR_FROM_ZERO);
  const isDead = norms.length > 0 ? !norms.every(Number.isFinite) : isSudden;
  const what = `The loss is exactly 0 from step ${onset}, which is how the Trainer logs NaN.`;
  if (isDead || isTrainer)
    notes.push(`${what} ${isDead ? "It was read as NaN." : "Check that the run was healthy."}`);
  if (!isDead) return undefined;
  loss.values.fill(Number.NaN, start);
  return { onset, stop: loss.steps.at(-1) as number };
}
