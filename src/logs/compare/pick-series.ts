/** Which of a run's series to judge, and as what. Where that is unclear, the user is asked. */

import { InputError } from "../../core/errors";
import { type Metric, metricNamed } from "../../core/metric";
import { withoutFillers } from "../blanks";
import type { Log, LogRun, LogSeries } from "../log";
import { listNames, quote } from "../messages";
import { about, firstOf, generalKind, isLossName, isPlainLoss, type LossKind, namedLike } from "../names";
import { describe, type Picked, withFullName } from "./pick-runs";

export interface Choice {
  train?: LogSeries;
  val?: LogSeries;
}

const isLoss = ({ metric }: LogSeries) => isLossName(metric) || about(metric).isUnnamed;

const namesOf = (series: LogSeries[]) => series.map(({ metric }) => metric);

/** The metrics that were read, and those that could be. */
export const loggedIn = ({ log, run }: Picked) => [...namesOf(run.series), ...(log.others ?? [])];

const unclear = (picked: Picked, problem: string, names: string[]) =>
  new InputError(`${describe(picked)}: ${problem}. Choose one with --metric:${listNames(names)}`);

/** A run's main loss of one kind stands out from its parts and variants by its plain name. */
function lossesOf({ series }: LogRun, kind: LossKind): LogSeries[] {
  const all = series.filter((one) => one.kind === kind && isLoss(one));
  const plain = all.filter(({ metric }) => isPlainLoss(metric));
  const curves = plain.filter(({ metric }) => !/final/i.test(metric));
  return firstOf(curves, plain, all);
}

const trainingLosses = (run: LogRun) => firstOf(lossesOf(run, "train"), lossesOf(run, "unknown"));

/**
 * Of one loss logged at two intervals, as nanoGPT and Lightning do, the denser shows a divergence best. Beside a
 * reward, a loss says nothing of quality, unless it is not finite.
 */
export function trainingLoss(run: LogRun): LogSeries | undefined {
  const trains = trainingLosses(run);
  const [densest] = trains.toSorted((a, b) => b.steps.length - a.steps.length);
  const isRL = rewardsOf(run).length > 0 && lossesOf(run, "val").length === 0;
  if (isRL) return trains.find(({ values }) => !Number.isFinite(values.at(-1)));
  return densest && (trains.length === 1 || isPlainLoss(densest.metric)) ? densest : undefined;
}

const rewardsOf = ({ series }: LogRun) => series.filter(({ metric }) => about(metric).isReward);

function byDefault(picked: Picked): Choice {
  const { run } = picked;
  const trains = trainingLosses(run);
  const validation = run.series.filter(({ kind }) => kind === "val");
  const vals = firstOf(lossesOf(run, "val"), validation, rewardsOf(run), trains.length > 0 ? [] : run.series);
  if (vals.length > 1) throw unclear(picked, "there are several metrics", namesOf(vals));
  if (trains.length > 1 && vals.length === 0)
    throw unclear(picked, "there are several training losses", namesOf(trains));
  return { train: trainingLoss(run), val: vals[0] };
}

/** The series that `metric` stands for. Numbers with no name of their own are whatever it calls them. */
export function findNamed(run: LogRun, metric: string): LogSeries[] {
  const { series } = run;
  const names = namedLike(namesOf(series), metric);
  const kind = generalKind(metric);
  const unnamed = series.filter((one) => series.length === 1 && /^(value|column 2)$/i.test(one.metric));
  return firstOf(
    series.filter((one) => names.includes(one.metric)),
    withFullName(series, metric),
    kind ? lossesOf(run, kind) : unnamed.map((one) => ({ ...one, metric })),
    kind ? lossesOf(run, "unknown").map((one) => ({ ...one, kind })) : [],
  );
}

function byName(picked: Picked, metric: string): Choice {
  const { log, run } = picked;
  const found = findNamed(run, metric);
  const [chosen] = found;
  if (!chosen) throw unclear(picked, `there is no series like ${quote(metric)}`, loggedIn(picked));
  if (found.length > 1) throw unclear(picked, `several series are like ${quote(metric)}`, namesOf(found));
  const isTraining = chosen.kind === "train" || (chosen.kind === "unknown" && isLoss(chosen));
  if (isTraining && log.axis !== "final") return { train: chosen };
  const train = trainingLoss(run);
  return { train: train?.values === chosen.values ? undefined : train, val: chosen };
}

export function pickSeries(picked: Picked, metric: string | undefined, notes: string[]): Choice {
  const { train, val } = metric === undefined ? byDefault(picked) : byName(picked, metric);
  const cure = "If it is from validation, give --metric val_loss.";
  if (train?.kind === "unknown" && !val)
    notes.push(`${quote(train.metric)} was taken as a training loss. ${cure}`);
  return { train, val: val && withoutFillers(val, notes) };
}

/** Every loss goes by the name `val_loss`, which the statistics change to suit the series that they read. */
export function metricOf(series: LogSeries, { lossUnit }: Log, better: Metric["better"] | undefined): Metric {
  const own = metricNamed(series.metric, { unit: lossUnit });
  const isKnown = !own.assumed || isPlainLoss(series.metric) || about(series.metric).isUnnamed;
  if (!isLoss(series) || !isKnown) return metricNamed(series.metric, { better });
  const metric = own.assumed ? metricNamed("loss", { unit: lossUnit }) : own;
  if ((better ?? metric.better) === "lower") return { ...metric, better: "lower", name: "val_loss" };
  const name = series.metric.replace(/^final_loss$/, "value");
  return { name, better: "higher", unit: null, assumed: false };
}
