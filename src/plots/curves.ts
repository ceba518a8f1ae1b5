/** Training curves: those of a study's runs, and those in one log. */

import { basename } from "node:path";
import { bisectLeft, bisectRight, groups } from "d3-array";
import type { Figure } from "../core/figure";
import { type Metric, metricNamed, VALIDATION_LOSS } from "../core/metric";
import type { Plan } from "../core/plan";
import { atMetric, type Results, type Run, type Series } from "../core/results";
import { atScale } from "../core/scales";
import type { Log } from "../logs/log";
import { detectDivergence, markDiverged } from "../stats/divergence";
import { metricLabel } from "../stats/words/metric";
import { count, distinct, figure, list, namedAt, stepRange, whole } from "../stats/words/numbers";
import { divergedLabels, onsets } from "../verdict/brief";
import { compareStudy } from "../verdict/study";
import { axis, valueAxis } from "./axes";
import { styleAt } from "./colours";
import { plotLines, runCurves } from "./lines";
import { emptyFigure } from "./marks";
import { type MetricOption, runsOfArms, type ScaleOption } from "./missing";

export interface CurveOptions extends ScaleOption, MetricOption {
  /** `"train"`: the training loss. `"val"`: the judged metric. Default: `"train"`, or `"val"` with `metric`, or when no run logged a training loss. */
  loss?: "train" | "val";
  /** The arms to draw. Default: all. */
  arms?: string[];
  /** The first step to draw, or a share of the longest run such as `"50%"`, to magnify the end. Default: 0. */
  from?: number | `${number}%`;
  /** The last step to draw, likewise. Default: the end. */
  to?: number | `${number}%`;
  /** Put the steps on a logarithmic axis, which spreads out the start of training. Default: false. */
  logSteps?: boolean;
  /** Give each arm a panel, so that none hides another. Default: true for the training loss. */
  panels?: boolean;
}

/**
 * Every run's training loss or metric over steps, one colour an arm, with the onset of each divergence marked.
 * @example show(plotCurves(results, { loss: "val", from: 500 }))
 */
export function plotCurves(all: Results, options: CurveOptions = {}): Figure {
  const part = markDiverged(atScale(all, options.scale));
  const results = atMetric(part, options.metric);
  const { runs, warnings } = runsOfArms(results, options.arms);
  const onlyVal = runs.length > 0 && runs.every((run) => run.train.steps.length === 0);
  const loss = options.loss ?? (onlyVal || options.metric ? "val" : "train");
  const metric = seriesMetric(results.plan, loss);
  const name = metricLabel(metric.name);
  const title = namedAt(`Each run's ${name}`, results.plan.arms[0]);
  const past = pastTheStop(part);

  const end = Math.max(0, ...runs.map((run) => run[loss].steps.at(-1) ?? 0));
  const toStep = (at: number | string) =>
    typeof at === "number" ? at : Math.round((end * Number.parseFloat(at)) / 100);
  const [from, to] = [toStep(options.from ?? 0), toStep(options.to ?? Infinity)];
  const seriesOf = ({ [loss]: { steps, values } }: Run): Series => {
    const [first, last] = [bisectLeft(steps, from), bisectRight(steps, to)];
    return { steps: steps.subarray(first, last), values: values.subarray(first, last) };
  };
  const drawn = runs.filter((run) => seriesOf(run).steps.length > 0);
  if (runs.length === 0) return emptyFigure(title, "There are no runs to draw.", warnings);
  const where = options.from === undefined && options.to === undefined ? "" : " in these steps";
  if (drawn.length === 0) return emptyFigure(title, `No run logged ${name}${where}.`, warnings);

  const ends = distinct(drawn.flatMap((run) => (run.divergence ? [] : (run[loss].steps.at(-1) ?? []))));
  // Arms of different lengths are compared at their ends on purpose.
  const endsAsPlanned = ({ id, plannedSteps, val, record }: Run) =>
    plannedSteps === null ? id && !record?.task.timeBudgetS : plannedSteps === val.steps.at(-1);
  if (ends.length > 1 && !drawn.every(endsAsPlanned)) {
    const lone = `Each run has one value of ${name}, at ${stepRange(ends)}, so they cannot be compared.`;
    if (drawn.every((run) => run[loss].steps.length === 1)) return emptyFigure(title, lone, warnings);
    warnings.push(`The runs end at ${stepRange(ends)}: compare them at the same step only.`);
  }

  const panels = (options.panels ?? loss === "train") && drawn.some(({ arm }) => arm !== drawn[0]?.arm);
  const finals = drawn.map((run) => seriesOf(run).values.at(-1) as number);
  const extra = drawn.filter(({ role }) => role !== "seed").length;
  const curves = runCurves(results, runs, seriesOf);
  for (const curve of curves) if (past.has(curve.label as string)) curve.dash = "dot";
  return plotLines(curves, {
    title,
    caption: [
      `${count(drawn.length, "run")}, one line each${from > 0 ? `, from step ${whole(from)}` : ""}; ${metric.better} is ${metric.assumed ? "assumed to be " : ""}better.`,
      !panels && "Lines that agree hide one another.",
      drawn.length < runs.length &&
        `${count(runs.length - drawn.length, "run")} left out, with no value in these steps.`,
      extra > 0 && `They include ${count(extra, "run")} that repeat the first seed's data order.`,
      drawn.some(({ label }) => past.has(label)) &&
        "Dotted runs lie past the stopping point, and are not counted.",
      divergenceNote(runs),
    ],
    warnings,
    row: (run, step, value) => ({ run, step, [metric.name]: value }),
    yaxis: valueAxis(metric, finals, { exponentformat: "e" }),
    better: metric.better,
    between: [from, to],
    logSteps: options.logSteps,
    panels,
  });
}

/** What a run's series holds. A training loss is known to be in nats only beside a metric that is. */
export function seriesMetric(plan: Plan, series: "train" | "val"): Metric {
  const [judged] = plan.metrics;
  // Logs that are judged on their training loss still have their validation loss as `val`.
  const isOfLogs = plan.tasks.length === 0;
  if (series === "val") return judged.name === "train_loss" && isOfLogs ? VALIDATION_LOSS : judged;
  return { ...VALIDATION_LOSS, name: "train_loss", unit: judged.unit === "nats" ? "nats" : null };
}

/** The labels of the runs that finished after their candidate's answer was decided. */
export function pastTheStop(results: Results): Set<string> {
  const comparisons = results.plan.arms.some(({ sequential }) => sequential) ? compareStudy(results) : [];
  return new Set(comparisons.flatMap(({ sequential }) => sequential?.past.map(({ label }) => label) ?? []));
}

function divergenceNote(runs: Run[]): string | false {
  const arms = groups(runs, (run) => run.arm).flatMap(([, own]) => {
    const lost = divergedLabels(own);
    return lost.length > 0
      ? `${list(lost)} (${lost.length} of ${own.length}, at ${stepRange(onsets(own))})`
      : [];
  });
  return arms.length > 0 && `Diverged: ${arms.join("; ")}.`;
}

const AXIS_TITLES = { epoch: "epoch", entry: "logged entry", final: "run" };

/**
 * Every series in one log, to see what a file holds before comparing it.
 * @example show(plotLog(readLog("trainer_state.json")))
 */
export function plotLog(log: Log): Figure {
  const metrics = log.series.map(({ metric }) => metricNamed(metric));
  const losses = metrics.every(({ unit }) => unit === "nats");
  const quantity = losses ? "loss" : "value";
  const title = `The ${losses ? "losses" : "series"} in ${basename(log.file)}`;
  if (log.series.length === 0) return emptyFigure(title, "The log has no series.", log.notes);
  const apart = log.axis === "final";
  const curves = log.series.map((series, at) => {
    const onset = apart ? undefined : detectDivergence(series, metrics[at])?.onset;
    return { ...styleAt(at, series.name), series, onset, ...(apart && { size: 0, dots: 9 }) };
  });
  const described = log.series.map(({ name, steps }) => `${name} (${count(steps.length, "point")})`);
  const lost = curves.flatMap(({ name, onset }) => (onset == null ? [] : `${name} at ${figure(onset, 9)}`));
  return plotLines(curves, {
    title,
    caption: [
      `Read as ${log.format}: ${described.join(", ")}.`,
      lost.length > 0 && `Diverged: ${lost.join("; ")}.`,
    ],
    warnings: log.notes,
    row: (series, step, value) => ({ series, [apart ? "run" : log.axis]: step, [quantity]: value }),
    xaxis: log.axis === "step" ? undefined : axis(AXIS_TITLES[log.axis]),
    yaxis: axis(`${quantity}, as logged`, { exponentformat: "e" }),
    better: metrics.every(({ better }) => better === "higher") ? "higher" : "lower",
  });
}
