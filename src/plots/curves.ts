import type { Figure } from "../core/figure";
import type { Results, Run, Series } from "../core/results";
import { count, distinct, whole } from "../stats/words/numbers";
import { axis, emptyFigure, layout, stepAxis } from "./layout";
import {
  framingNote,
  healthyRange,
  lineRows,
  linesHeight,
  lineTraces,
  onsetAxis,
  onsets,
  onsetTraces,
} from "./lines";
import { checkArms, missingWarnings } from "./missing";
import { sentences, stepRange } from "./text";
import { thinLines, thinningNote } from "./thin";

const POINT_BUDGET = 16_000;

export interface CurveOptions {
  /** Which loss to draw. Default: `"train"`, or `"val"` when no run logged a training loss. */
  loss?: "train" | "val";
  /** The arms to draw. Default: all. */
  arms?: string[];
  /** The first step to draw, or a share of the longest run such as `"50%"`, to magnify the end. Default: 0. */
  from?: number | `${number}%`;
  /** The last step to draw, likewise. Default: the end. */
  to?: number | `${number}%`;
  /** Put the steps on a logarithmic axis, which spreads out the start of training. Default: false. */
  logSteps?: boolean;
}

/**
 * Every run's loss over steps, one colour an arm, with the onset of each divergence marked.
 * @example show(plotCurves(results, { loss: "val", from: 500 }))
 */
export function plotCurves(results: Results, options: CurveOptions = {}): Figure {
  const { arms } = options;
  checkArms(results, arms ?? []);
  const chosen = (arm: string) => arms?.includes(arm) ?? true;
  const runs = results.runs.filter((run) => chosen(run.arm));
  const onlyVal = runs.length > 0 && runs.every((run) => run.train.steps.length === 0);
  const loss = options.loss ?? (onlyVal ? "val" : "train");
  const name = loss === "train" ? "training loss" : "held-out loss";
  const title = `Each run's ${name}`;
  const warnings = missingWarnings(results, (task) => task.kind === "run" && chosen(task.arm));

  const end = Math.max(0, ...runs.map((run) => run[loss].steps.at(-1) ?? 0));
  const [from, to] = [toStep(options.from ?? 0, end), toStep(options.to ?? Infinity, end)];
  const curves = runs
    .map((run) => ({ run, series: between(run[loss], from, to) }))
    .filter(({ series }) => series.steps.length > 0);
  if (curves.length === 0) {
    const where = options.from === undefined && options.to === undefined ? "" : " in these steps";
    return emptyFigure(
      title,
      runs.length ? `No run has a ${name}${where}.` : "There are no runs to draw.",
      warnings,
    );
  }

  const ends = distinct(curves.flatMap(({ run }) => (run.divergence ? [] : (run[loss].steps.at(-1) ?? []))));
  if (ends.length > 1 && curves.every(({ run }) => run[loss].steps.length === 1)) {
    return emptyFigure(
      title,
      `Each run has one ${name}, at ${stepRange(ends)}, so they cannot be compared.`,
      warnings,
    );
  }
  if (ends.length > 1)
    warnings.push(`The runs end at ${stepRange(ends)}: compare them at the same step only.`);

  const lines = thinLines(curves, POINT_BUDGET, options.logSteps);
  const range = healthyRange(
    lines,
    lines.map(({ run }) => run.divergence?.onset),
  );
  const extra = lines.filter(({ run }) => run.role !== "seed").length;
  const marked = runs.filter(
    ({ divergence }) => divergence && divergence.onset >= from && divergence.onset <= to,
  );
  return {
    kind: "figure",
    title,
    caption: sentences(
      `${count(lines.length, "run")}, one line each${from > 0 ? `, from step ${whole(from)}` : ""}; lines that agree hide one another.`,
      lines.length < runs.length &&
        `${count(runs.length - lines.length, "run")} left out, with no such loss in these steps.`,
      extra > 0 &&
        `They include ${count(extra, "run")} made for the yardsticks, on the first seed's data order.`,
      divergenceNote(runs),
      framingNote(lines, range),
      thinningNote(lines),
    ),
    warnings,
    data: [...lineTraces(results, lines), ...onsetTraces(results, marked)],
    layout: layout({
      height: linesHeight(lines),
      xaxis: stepAxis(options.logSteps),
      yaxis: axis(`${name} (nats)`, { range, exponentformat: "e" }),
      yaxis2: onsetAxis,
    }),
    table: { columns: ["run", "step", `${loss}_loss`], rows: lineRows(lines) },
  };
}

function toStep(place: number | `${number}%`, end: number): number {
  return typeof place === "number" ? place : Math.round((end * Number.parseFloat(place)) / 100);
}

function between({ steps, values }: Series, from: number, to: number): Series {
  const start = steps.findIndex((step) => step >= from);
  const end = steps.findLastIndex((step) => step <= to) + 1;
  const [first, last] = start < 0 ? [0, 0] : [start, end];
  return { steps: steps.subarray(first, last), values: values.subarray(first, last) };
}

function divergenceNote(runs: Run[]): string | false {
  const arms = distinct(runs.map((run) => run.arm)).flatMap((arm) => {
    const own = runs.filter((run) => run.arm === arm);
    const steps = onsets(own);
    return steps.length > 0 ? [`${arm} (${steps.length} of ${own.length}, at ${stepRange(steps)})`] : [];
  });
  return arms.length > 0 && `Diverged: ${arms.join("; ")}.`;
}
