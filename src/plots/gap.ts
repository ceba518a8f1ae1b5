/** The two figures of one comparison: its gap over steps, and the final values that its test sees. */

import type { Figure } from "../core/figure";
import { atMetric, type Results, type Run } from "../core/results";
import { atScale } from "../core/scales";
import { findRuns, gapOverSteps, yardsticksOverSteps } from "../stats/curves";
import { scoreOf } from "../stats/divergence";
import { valueAt } from "../stats/series";
import { SIDES, type Side } from "../stats/sides";
import type { Comparison, Pair, Parting, YardstickCurve } from "../stats/types";
import { describeDirection, describeMeasure, runsUsed, valueName, valueTitle } from "../stats/words/metric";
import { count, list, namedAt, whole } from "../stats/words/numbers";
import { describeAnswer, describeGap, warningsOf } from "../verdict/brief";
import { compareStudy } from "../verdict/study";
import { axis, rowAxis, stepAxis, ZERO_LINE } from "./axes";
import { armStyle, GREY } from "./colours";
import { gapColumns, gapMark, gapPlot, gapRange } from "./gap-marks";
import { plotLines } from "./lines";
import { band, dot, emptyFigure, line, type Mark, plot, rule } from "./marks";
import { checkName, type MetricOption, NO_CANDIDATE, onMetric, type ScaleOption } from "./missing";
import { thinRows } from "./thin";

export interface GapOptions extends ScaleOption, MetricOption {
  /** The arm to judge, or a comparison already made. Default: the study's first candidate. */
  candidate?: string | Comparison;
}

const MOST_STEPS = 200;
/** Early gaps can be many times the final one, so the steps after this share of the run set the scale. */
const SETTLED = 0.3;
/** With more pairs than this, rows are too thin for a name each. */
const MOST_NAMED_ROWS = 20;

function chooseComparison(results: Results, { candidate, scale, metric }: GapOptions) {
  if (typeof candidate === "object") return candidate;
  const comparisons = onMetric(compareStudy(atScale(results, scale)), metric);
  const names = comparisons.map((comparison) => comparison.candidate);
  checkName("candidate", candidate, names);
  return comparisons[candidate === undefined ? 0 : names.indexOf(candidate)];
}

/** The results at a comparison's scale, with its metric as each run's `val`. */
function resultsOf(results: Results, { scale, metric }: Comparison): Results {
  const planned = results.plan.metrics.find(({ name }) => name === metric);
  return atMetric(atScale(results, scale ?? undefined), planned?.name);
}

/** "flash − ref at 124M", and its metric if the study has several. */
function gapName({ plan }: Results, comparison: Comparison): string {
  const metric = plan.metrics.length > 1 ? ` in ${valueName(comparison)}` : "";
  return `${comparison.candidate} − ${namedAt(comparison.reference, comparison)}${metric}`;
}

/**
 * The main figure: a candidate's mean gap to its reference over steps, with its intervals and ±margin,
 * against each yardstick of noise that the study has runs for.
 * @example show(plotGap(results, { candidate: "flash" }))
 */
export function plotGap(results: Results, options: GapOptions = {}): Figure {
  const comparison = chooseComparison(results, options);
  if (!comparison) return emptyFigure("The gap against seed noise", NO_CANDIDATE);
  const { candidate, reference, paired, step, ci90, parting } = comparison;
  const title = `${gapName(results, comparison)}: the gap against seed noise`;
  if (parting) return plotParting(results, comparison, parting);
  const { runs } = resultsOf(results, comparison);
  const all = gapOverSteps(comparison, runs);
  const points = thinRows(all, ({ gap }) => gap, MOST_STEPS);
  const last = points.at(-1);
  if (!last) return finalGap(results, comparison, title);

  const steps = new Set(points.map((point) => point.step));
  const yardsticks = yardsticksOverSteps(comparison, runs)
    .map((yardstick) => ({ ...yardstick, points: yardstick.points.filter(({ step }) => steps.has(step)) }))
    .filter((yardstick) => yardstick.points.length > 0);
  const settled = ({ step }: { step: number }) => step >= SETTLED * last.step;
  const spreads = yardsticks.flatMap(({ points }) => points.filter(settled).flatMap(({ sd }) => [-sd, sd]));
  const gaps = points.filter(settled).map(({ gap, ci90 }) => ({ gap, ci95: ci90 }));
  const framed = [last, ...gaps, ...spreads.map((gap) => ({ gap }))];
  const [low, high] = gapRange(comparison, framed);
  const leaves = all.some(({ gap, ci90 }) => (ci90 ?? [gap]).some((end) => end < low || end > high));
  const name = paired ? "mean paired gap" : "gap between the means";
  const look = { ...armStyle(results, candidate), name, tip: "step %{x:,}: %{y:+.3~g}" };
  const edges = points.flatMap(({ step, ci90 }) => (ci90 ? [{ step, low: ci90[0], high: ci90[1] }] : []));
  const interval = { name: "90% interval", colour: look.colour };
  const dots = points.length <= 40 ? 5 : 0;
  const sds = (at: number) =>
    yardsticks.map((one) => [`sd_${one.kind}`, one.points.find(({ step }) => step === at)?.sd]);
  return gapPlot(comparison, framed, {
    title,
    caption: [
      `${candidate} minus ${reference}, from ${runsUsed(comparison)}${paired ? " of runs that share a seed" : ", unpaired"}; ${describeDirection(comparison)}.`,
      step !== null &&
        `At step ${whole(step)} the gap is ${describeGap(comparison)}. No worse: ${describeAnswer(comparison).join("; ")}.`,
      ci90 && "The bars at that step decide.",
      yardsticks.length > 0
        ? `Grey is the seed noise, the spread of ${reference} alone${ci90 ? ": it is context, and a gap inside it can be real" : ""}.`
        : `There is no seed noise to draw, which takes two healthy runs of ${reference}.`,
      leaves && "Early values leave the frame; autoscale shows them.",
    ],
    marks: [
      yardsticks.flatMap(noiseMarks),
      edges.length > 1 ? band(edges, { ...interval, plotly: { legendrank: 2 } }) : [],
      line(points, { ...look, x: "step", y: "gap", size: 2.5, dots, plotly: { legendrank: 1 } }),
      gapMark(last, { ...look, size: points.length > 1 ? 5 : 13 }, { x: last.step }),
    ],
    height: 460,
    xaxis: stepAxis([{ points }]),
    rows: points.map((at) => ({ step: at.step, ...gapColumns(at), ...Object.fromEntries(sds(at.step)) })),
  });
}

/** Arms of different lengths, steps to a target and lists of final values have one gap, and no curve of it. */
function finalGap(results: Results, comparison: Comparison, title: string): Figure {
  const { candidate, reference, gap, seedNoise: sd } = comparison;
  if (gap === null) return emptyFigure(title, `There is no gap to draw. ${comparison.reason}`);
  return gapPlot(comparison, [comparison, { gap: sd }, { gap: sd && -sd }], {
    title,
    caption: [
      `${candidate} minus ${reference} in ${describeMeasure(comparison)}, from ${runsUsed(comparison)}; ${describeDirection(comparison)}.`,
      `The gap is ${describeGap(comparison)}.`,
    ],
    marks: [
      sd === null ? [] : noiseMarks({ kind: "seed", label: "", points: [{ step: 0, sd }] }),
      gapMark(comparison, { ...armStyle(results, candidate), name: "gap" }, { x: 0 }),
    ],
    height: 340,
    xaxis: axis(`${candidate} − ${reference}`, { tickvals: [], range: [-1, 1] }),
    rows: [{ ...gapColumns(comparison), sd_seed: sd }],
  });
}

/** Seed noise is a grey band, and the two smaller yardsticks are grey lines. One step alone is widened to show. */
function noiseMarks({ kind, label, points }: Omit<YardstickCurve, "sd" | "runs">): Mark[] {
  const sides = points.length === 1 ? [-1, 1] : [0];
  const edges = points.flatMap(({ step, sd }) =>
    sides.map((by) => ({ step: step + by, low: -sd, high: sd })),
  );
  const shared = { x: "step", tip: "%{y:+.3~g}", colour: GREY } as const;
  if (kind === "seed") return [band(edges, { ...shared, name: "seed noise (±1 SD)" })];
  const [size, dash] = kind === "repeat" ? [1.6, "dot"] : [1, "solid"];
  const look = { ...shared, name: `±1 SD, ${label}`, size, dash, dots: 0 };
  return [line(edges, { ...look, y: "high" }), line(edges, { ...look, y: "low" })];
}

/** One run a side has no noise to hold a gap against. What it can show is the step at which the two part. */
function plotParting(results: Results, comparison: Comparison, { series, step }: Parting): Figure {
  const { runs } = resultsOf(results, comparison);
  const only = (side: Side) =>
    findRuns(runs, comparison[side], [`${comparison.runs[side][0]?.label}`])[0] as Run;
  const [theirs, ours] = [only("reference"), only("candidate")];
  const steps = theirs[series].steps.filter((at) => valueAt(ours[series], at) !== null);
  const values = steps.map((at) => Number(valueAt(ours[series], at)) - Number(valueAt(theirs[series], at)));
  const name = series === "train" ? "training loss" : valueName(comparison);
  const where = step === null ? "agree to the digits logged" : `part at step ${whole(step)}`;
  const look = { ...armStyle(results, comparison.candidate), name: "difference" };
  const what = `${ours.label} minus ${theirs.label} in ${name}.`;
  return plotLines([{ ...look, series: { steps, values }, wide: true }], {
    title: `${comparison.candidate} − ${namedAt(comparison.reference, comparison)}: the runs ${where}`,
    caption: [what, "One run a side gives no interval and no seed noise."],
    warnings: warningsOf(comparison),
    marks: step === null ? [] : [rule("x", step, { name: "first difference" })],
    yaxis: axis(`difference in ${name}`, { ...ZERO_LINE, exponentformat: "e" }),
    row: (_, step, difference) => ({ step, difference }),
  });
}

/**
 * The numbers behind a verdict: each seed's final gap, with their mean, its intervals and ±margin.
 * Runs that are not paired have no gap of their own, so their final values are drawn.
 */
export function plotFinalGaps(results: Results, options: GapOptions = {}): Figure {
  const comparison = chooseComparison(results, options);
  if (!comparison) return emptyFigure("Each seed's final gap", NO_CANDIDATE);
  const { candidate, pairs, sequential } = comparison;
  if (pairs.length === 0) return finalValues(results, comparison);
  const look = armStyle(results, candidate);
  const past = pastPairs(resultsOf(results, comparison), comparison);
  const all = [...pairs, ...past];
  const rows = Math.min(all.length, MOST_NAMED_ROWS);
  const names = all.slice(0, rows).map((pair) => (all.length > rows ? "" : pair.candidate));
  const y = (pair: Pair) => (all.indexOf(pair) * (rows - 1)) / (all.length - 1 || 1);
  const text = (pair: Pair) => `${pair.candidate} − ${pair.reference}`;
  const seed = { y, text, symbol: `${look.symbol}-open`, tip: "%{x:+.3~g}<extra>%{text}</extra>" };
  const later = sequential?.past.map(({ label, divergence }) => label + (divergence ? " (diverged)" : ""));
  return gapPlot(comparison, [comparison, ...all], {
    title: `${gapName(results, comparison)}: each seed's final gap`,
    caption: [
      `The gap in ${describeMeasure(comparison)} between runs that share a seed; ${describeDirection(comparison)}.`,
      `The mean of ${count(pairs.length, "pair")} is ${describeGap(comparison)}.`,
      later?.[0] && `Past the stopping point, and not counted: ${list(later)}.`,
    ],
    marks: [
      dot(pairs, { ...seed, x: "gap", name: "one seed", colour: look.colour }),
      past.length > 0 ? dot(past, { ...seed, x: "gap", name: "past the stopping point", colour: GREY }) : [],
      gapMark(comparison, { ...look, name: "mean" }, { y: rows }),
    ],
    height: 140 + 22 * rows,
    yaxis: rowAxis([...names, "mean"]),
    rows: all.map((pair) => ({
      candidate_run: pair.candidate,
      reference_run: pair.reference,
      gap: pair.gap,
      ...(sequential && { counted: !past.includes(pair) }),
    })),
  });
}

/** The gaps of the runs that finished after the answer was decided. */
function pastPairs({ runs, plan }: Results, { sequential, reference }: Comparison): Pair[] {
  return (sequential?.past ?? []).flatMap(({ label, loss }) => {
    const seed = runs.find((run) => run.label === label)?.pairKey;
    const partner = runs.find((run) => run.arm === reference && run.role === "seed" && run.pairKey === seed);
    const theirs = partner && scoreOf(partner, plan.metrics[0]);
    if (!partner || loss === null || theirs == null) return [];
    return { candidate: label, reference: partner.label, gap: loss - theirs };
  });
}

function finalValues(results: Results, comparison: Comparison): Figure {
  const title = `${comparison.candidate} and ${namedAt(comparison.reference, comparison)}: each run's ${valueName(comparison)}`;
  const sides = SIDES.map((side) => ({
    arm: comparison[side],
    runs: comparison.runs[side].filter((run) => run.loss !== null),
  }));
  if (sides.some(({ runs }) => runs.length === 0))
    return emptyFigure(title, `There are no final values to compare. ${comparison.reason}`);
  const column = comparison.target ? "steps" : comparison.metric;
  return plot({
    title,
    caption: [
      `Each run's ${describeMeasure(comparison)}; ${describeDirection(comparison)}.`,
      `The test is not paired, and the gap between the means is ${describeGap(comparison)}.`,
    ],
    warnings: warningsOf(comparison),
    marks: sides.map(({ arm, runs }, row) => {
      // Spread over the row, so that equal values do not hide one another.
      const y = (_: unknown, place: number) => row + 0.5 * ((place + 0.5) / runs.length - 0.5);
      const tip = "%{x:.5~g}<extra>%{text}</extra>";
      return dot(runs, { ...armStyle(results, arm), x: "loss", y, text: "label", tip, legend: false });
    }),
    height: 200,
    xaxis: axis(valueTitle(valueName(comparison), comparison)),
    yaxis: rowAxis(sides.map(({ arm }) => arm)),
    rows: sides.flatMap(({ arm, runs }) => runs.map((run) => ({ arm, run: run.label, [column]: run.loss }))),
  });
}
