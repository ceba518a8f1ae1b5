import type { Figure } from "../core/figure";
import type { Results, Run } from "../core/results";
import { gapOverSteps, yardsticksOverSteps } from "../stats/curves";
import { valueAt } from "../stats/series";
import type { Comparison, Interval, Parting, YardstickCurve } from "../stats/types";
import { describeMeasure, runsUsed } from "../stats/words/metric";
import { whole } from "../stats/words/numbers";
import { axis, stepAxis, ZERO_LINE } from "./axes";
import { armStyle, GREY } from "./colours";
import {
  chooseComparison,
  comparisonWarnings,
  describeAnswer,
  describeGap,
  type GapOptions,
  gapName,
  NO_CANDIDATE,
  resultsOf,
  valueName,
} from "./comparison";
import { gapColumns, gapMark, gapPlot, gapRange } from "./gap-marks";
import { plotLines } from "./lines";
import { band, emptyFigure, line, type Mark, rule } from "./marks";
import { namedAt } from "./text";
import { thinRows } from "./thin";

const MOST_STEPS = 200;
/** Early gaps can be many times the final one, so the steps after this share of the run set the scale. */
const SETTLED = 0.3;

/**
 * The main figure: a candidate's mean gap to its reference over steps, with its intervals and ±margin,
 * against each yardstick of noise that the study has runs for.
 * @example show(plotGap(results, { candidate: "flash" }))
 */
export function plotGap(results: Results, options: GapOptions = {}): Figure {
  const comparison = chooseComparison(results, options);
  if (!comparison) return emptyFigure("The gap against seed noise", NO_CANDIDATE);
  const { candidate, reference, paired, step, ci90, better, parting } = comparison;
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
  const framed = [
    last,
    ...points.filter(settled).map(({ gap, ci90 }) => ({ gap, ci95: ci90 })),
    ...yardsticks
      .flatMap(({ points }) => points.filter(settled))
      .map(({ sd }) => ({ ci95: [-sd, sd] as Interval })),
  ];
  const [low, high] = gapRange(comparison, framed);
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
      `${candidate} minus ${reference}, from ${runsUsed(comparison)}${paired ? " of runs that share a seed" : ", unpaired"}; ${better} is better.`,
      step !== null &&
        `At step ${whole(step)} the gap is ${describeGap(comparison)}. No worse: ${describeAnswer(comparison).join("; ")}.`,
      ci90 && "The bars at that step decide.",
      yardsticks.length > 0
        ? `Grey is the seed noise, the spread of ${reference} alone${ci90 ? ": it is context, and a gap inside it can be real" : ""}.`
        : `There is no seed noise to draw, which takes two healthy runs of ${reference}.`,
      all.some(({ gap }) => gap < low || gap > high) && "Early gaps leave the frame; autoscale shows them.",
    ],
    marks: [
      yardsticks.flatMap(noiseMarks),
      edges.length > 1 ? band(edges, { ...interval, plotly: { legendrank: 2 } }) : [],
      line(points, { ...look, x: "step", y: "gap", size: 2.5, dots, plotly: { legendrank: 1 } }),
      gapMark(last, { ...look, size: points.length > 1 ? 5 : 13 }, { x: last.step }),
    ],
    height: 460,
    xaxis: stepAxis([{ points }]),
    rows: points.map((point) => ({
      step: point.step,
      ...gapColumns(point),
      ...Object.fromEntries(sds(point.step)),
    })),
  });
}

/** Arms of different lengths, steps to a target and lists of final values have one gap, and no curve of it. */
function finalGap(results: Results, comparison: Comparison, title: string): Figure {
  const { candidate, reference, gap, seedNoise: sd, better } = comparison;
  if (gap === null) return emptyFigure(title, `There is no gap to draw. ${comparison.reason}`);
  return gapPlot(comparison, [comparison, { gap: sd }, { gap: sd && -sd }], {
    title,
    caption: [
      `${candidate} minus ${reference} in ${describeMeasure(comparison)}, from ${runsUsed(comparison)}; ${better} is better.`,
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
    sides.map((side) => ({ step: step + side, low: -sd, high: sd })),
  );
  const shared = { x: "step", tip: "%{y:+.3~g}", colour: GREY } as const;
  if (kind === "seed") return [band(edges, { ...shared, name: "seed noise (±1 SD)" })];
  const [size, dash] = kind === "repeat" ? [1.6, "dot"] : [1, "solid"];
  const look = { name: `±1 SD, ${label}`, size, dash };
  return (["high", "low"] as const).map((y) => line(edges, { ...shared, ...look, y, dots: 0 }));
}

/** One run a side has no noise to hold a gap against. What it can show is the step at which the two part. */
function plotParting(results: Results, comparison: Comparison, { series, step }: Parting): Figure {
  const { runs } = resultsOf(results, comparison);
  const [theirs, ours] = (["reference", "candidate"] as const).map((side) => {
    const named = runs.filter(({ label }) => label === comparison.runs[side][0]?.label);
    return (named.find(({ arm }) => arm === comparison[side]) ?? named[0]) as Run;
  }) as [Run, Run];
  const steps = theirs[series].steps.filter((at) => valueAt(ours[series], at) !== null);
  const values = steps.map((at) => Number(valueAt(ours[series], at)) - Number(valueAt(theirs[series], at)));
  const name = series === "train" ? "training loss" : valueName(comparison);
  const where = step === null ? "agree to the digits logged" : `part at step ${whole(step)}`;
  const look = { ...armStyle(results, comparison.candidate), name: "difference", label: "difference" };
  return plotLines([{ ...look, series: { steps, values }, wide: true }], {
    title: `${comparison.candidate} − ${namedAt(comparison.reference, comparison)}: the runs ${where}`,
    caption: [
      `${ours.label} minus ${theirs.label} in ${name}. One run a side gives no interval and no seed noise.`,
    ],
    warnings: comparisonWarnings(comparison),
    marks: step === null ? [] : [rule("x", step, { name: "first difference" })],
    yaxis: axis(`difference in ${name}`, { ...ZERO_LINE, exponentformat: "e" }),
    row: (_, step, difference) => ({ step, difference }),
  });
}
