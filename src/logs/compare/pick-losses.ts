/** Which of a run's series to judge. Where that is unclear, the user is asked. */

import { InputError } from "../../core/errors";
import { listNames, quote } from "../messages";
import { isLossName, isPlainLoss } from "../names";
import type { LogSeries, LossKind } from "../types";
import { matching } from "./pattern";
import { describe, type Picked } from "./pick-runs";

export interface Choice {
  train?: LogSeries;
  val?: LogSeries;
  /** Several series could be the training loss, so only the held-out one may be compared. */
  severalTrains?: boolean;
}

/** These two work for every format, whatever it calls them. */
const GENERAL_NAMES = new Map<string, LossKind>([
  ["val_loss", "val"],
  ["train_loss", "train"],
]);

function unclear(picked: Picked, problem: string, candidates: LogSeries[]): InputError {
  const names = listNames(candidates.map(({ metric }) => metric));
  return new InputError(`${describe(picked)}: ${problem}. Choose one with --metric:${names}`);
}

/** A run's main loss of one kind stands out from its parts and variants by its plain name. */
function ofKind({ run }: Picked, kind: LossKind): LogSeries[] {
  const all = run.series.filter((series) => series.kind === kind);
  const plain = all.filter(({ metric }) => isPlainLoss(metric));
  return plain.length > 0 ? plain : all;
}

function byDefault(picked: Picked): Choice {
  const [trains, vals] = [ofKind(picked, "train"), ofKind(picked, "val")];
  if (trains.length === 0) trains.push(...ofKind(picked, "unknown"));
  if (vals.length > 1) throw unclear(picked, "there are several held-out losses", vals);
  if (trains.length > 1 && vals.length === 0)
    throw unclear(picked, "there are several training losses", trains);
  return { train: trainAmong(trains), val: vals[0], severalTrains: trains.length > 1 };
}

/** Of one loss logged at two rates, as nanoGPT and Lightning do, the denser shows a divergence best. */
function trainAmong(trains: LogSeries[]): LogSeries | undefined {
  const [densest] = trains.toSorted((a, b) => b.steps.length - a.steps.length);
  return densest && (trains.length === 1 || isPlainLoss(densest.metric)) ? densest : undefined;
}

function findNamed(picked: Picked, metric: string): LogSeries[] {
  const { series } = picked.run;
  const namesOf = ({ metric, name }: LogSeries) => [metric, name];
  const named = matching(series, metric, namesOf);
  if (named.length > 0) return named;
  const kind = GENERAL_NAMES.get(metric.toLowerCase());
  if (!kind) return matching(series, `*${metric}*`, (one) => [one.metric]);
  const known = ofKind(picked, kind);
  return known.length > 0 ? known : ofKind(picked, "unknown").map((one) => ({ ...one, kind }));
}

function byName(picked: Picked, metric: string, notes: string[]): Choice {
  const found = findNamed(picked, metric);
  const [chosen] = found;
  if (!chosen) throw unclear(picked, `there is no series like ${quote(metric)}`, picked.run.series);
  if (found.length > 1) throw unclear(picked, `several series are like ${quote(metric)}`, found);
  if (!isLossName(chosen.metric) && !isPlainLoss(chosen.metric) && !/value$/i.test(chosen.metric)) {
    notes.push(
      `${quote(chosen.metric)} is not named as a loss. Lower is taken to be better, and the margin is in its units.`,
    );
  }
  if (chosen.kind !== "val" && picked.log.axis !== "final") return { train: chosen };
  return { train: trainAmong(ofKind(picked, "train")), val: chosen };
}

/** Scripts often fill the steps between evaluations with NaN. A diverged run does not keep coming back from it. */
function withoutFillers(series: LogSeries, notes: string[]): LogSeries {
  const kept = [...series.values.keys()].filter((at) => !Number.isNaN(series.values[at]));
  const returns = kept.filter((at) => at > 0 && Number.isNaN(series.values[at - 1])).length;
  if (returns < Math.max(2, kept.length - 2)) return series;
  notes.push(`${series.metric} is NaN between its values, which was taken as "not logged".`);
  const take = (array: Float64Array) => Float64Array.from(kept, (at) => array[at] as number);
  return { ...series, steps: take(series.steps), values: take(series.values) };
}

export function pickLosses(picked: Picked, metric: string | undefined, notes: string[]): Choice {
  const { train, val, severalTrains } =
    metric === undefined ? byDefault(picked) : byName(picked, metric, notes);
  if (train?.kind === "unknown" && !val) {
    notes.push(
      `${quote(train.metric)} was taken as a training loss. If it is held out, give --metric val_loss.`,
    );
  }
  return { train, val: val && withoutFillers(val, notes), severalTrains };
}
