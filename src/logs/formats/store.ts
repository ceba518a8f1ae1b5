/** A tracker's store, put through the same rules as text. */

import { pairKey } from "../../core/tasks";
import { Collector } from "../collect";
import { listNames, refusal } from "../messages";
import { isExtreme, isLossName, isMetricName, namedLike } from "../names";
import { restartsOf } from "../repeats";
import { toSeries } from "../series";
import { readStore } from "../stores";
import type { StoreSeries } from "../stores/reading";
import type { LogRun, Reading, Request } from "../types";

/** More than any series has points. */
const PASS = 2 ** 32;

/** The Trainer closes with `train_loss`, the mean over the whole run, beside `train_runtime`. */
const isClosingMean = ({ name }: StoreSeries, all: StoreSeries[]) =>
  name.endsWith("train_loss") && all.some((other) => other.name === name.replace(/loss$/, "runtime"));

export function readTracked(request: Request): Reading {
  const { format, runs: stored, notes } = readStore(request.file);
  request.notes.push(...notes);
  const cure = () => "Log each value under its own name or step.";
  const isOptional = (name: string) =>
    !isLossName(name) && namedLike([name], request.metric ?? "val_loss").length === 0;
  const collector = new Collector(
    { ...request, show: () => "", cure, severalAre: "ranks or batches", isOptional },
    (name) => isMetricName(name) && !isExtreme(name),
  );
  for (const { name, seed, series } of stored) {
    const run = stored.length > 1 ? name : "";
    if (seed !== null) collector.seeds.set(run, pairKey(seed));
    for (const one of series) {
      if (isClosingMean(one, series))
        request.notes.push(`${one.name} is the mean over the whole run, and was left out.`);
      if (isClosingMean(one, series) || !collector.wants(one.name)) continue;
      // A store keeps no order between series, so their passes from the first step are matched from the last.
      const starts = new Set(restartsOf(toSeries(one.steps, one.values)));
      let pass = -starts.size;
      one.steps.forEach((step, at) => {
        if (starts.has(at)) pass++;
        collector.at({ line: pass * PASS + step, step, run });
        collector.add(one.name, one.values[at] as number);
      });
    }
  }
  const { runs, others } = collector.finish();
  if (runs.length === 0)
    throw refusal(request, `no series is named as a loss. Give one as --metric:${listNames(others)}`);
  // A lone run keeps its name, but its series go by theirs alone.
  if (stored.length === 1 && runs.length === 1) Object.assign(runs[0] as LogRun, { name: stored[0]?.name });
  const isKeras = runs.every(({ series }) =>
    series.every(({ metric }) => /\bepoch_|_vs_iterations$/.test(metric)),
  );
  return { format, axis: isKeras ? "epoch" : "step", runs, others };
}
