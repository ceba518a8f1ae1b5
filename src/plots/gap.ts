import type { Figure } from "../core/figure";
import type { Results } from "../core/results";
import { atScale } from "../core/scales";
import { gapOverSteps, yardsticksOverSteps } from "../stats/curves";
import type { Comparison, GapPoint, YardstickCurve } from "../stats/types";
import { describeMeasure } from "../stats/words/metric";
import { whole } from "../stats/words/numbers";
import { axis, stepAxis } from "./axes";
import { armStyle, GREY, translucent } from "./colours";
import {
  chooseComparison,
  comparisonWarnings,
  describeGap,
  type GapOptions,
  NO_CANDIDATE,
  runsUsed,
} from "./comparison";
import { BARS_NOTE, gapAxis, gapColumns, gapMark, marginRules } from "./gap-marks";
import { band, emptyFigure, line, type Mark, plot } from "./marks";
import { namedAt } from "./text";
import { thin } from "./thin";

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
  const { candidate, reference, paired, step, ci90, answer, better } = comparison;
  const title = `${candidate} − ${namedAt(reference, comparison)}: the gap against seed noise`;
  const { runs } = atScale(results, comparison.scale ?? undefined);
  const all = gapOverSteps(comparison, runs);
  const gaps = Float64Array.from(all, ({ gap }) => gap);
  const points = thin(gaps, MOST_STEPS).map((place) => all[place] as GapPoint);
  const last = points.at(-1);
  if (!last) return finalGap(results, comparison, title);

  const steps = new Set(points.map((point) => point.step));
  const yardsticks = yardsticksOverSteps(comparison, runs)
    .map((yardstick) => ({ ...yardstick, points: yardstick.points.filter(({ step }) => steps.has(step)) }))
    .filter((yardstick) => yardstick.points.length > 0);
  const settled = ({ step }: { step: number }) => step >= SETTLED * last.step;
  const yaxis = gapAxis(comparison, [
    last,
    ...points.filter(settled).map(({ gap, ci90 }) => ({ gap, ci95: ci90 })),
    ...yardsticks.flatMap((yardstick) =>
      yardstick.points.filter(settled).flatMap(({ sd }) => [{ gap: sd }, { gap: -sd }]),
    ),
  ]);
  const [bottom, top] = yaxis.range as [number, number];
  const look = {
    ...armStyle(results, candidate),
    name: paired ? "mean paired gap" : "gap between the means",
  };
  const edges = points.flatMap(({ step, ci90 }) => (ci90 ? [{ step, low: ci90[0], high: ci90[1] }] : []));
  const interval = {
    name: "90% interval",
    colour: translucent(look.colour, 0.28),
    plotly: { legendrank: 2 },
  };
  const tip = "step %{x:,}: %{y:+.3~g}";
  return plot({
    title,
    caption: [
      `${candidate} minus ${reference}, from ${runsUsed(comparison)}${paired ? " of runs that share a seed" : ", unpaired"}; ${better} is better.`,
      step !== null &&
        `At step ${whole(step)} the gap is ${describeGap(comparison)}. No worse? ${answer === "undecided" ? "Undecided" : answer === "yes" ? "Yes" : "No"}.`,
      ci90 && "The bars at that step decide: the thick one is the 90% interval, and the thin one the 95%.",
      yardsticks.length > 0
        ? `Grey is the seed noise, the spread of ${reference} alone${ci90 ? ": it is context, and a gap inside it can be real" : ""}.`
        : `There is no seed noise to draw, which takes two healthy runs of ${reference}.`,
      gaps.some((gap) => gap < bottom || gap > top) && "Early gaps leave the frame; autoscale shows them.",
    ],
    warnings: comparisonWarnings(comparison),
    marks: [
      yardsticks.flatMap(noiseMarks),
      edges.length > 1 ? band(edges, { ...interval, x: "step" }) : [],
      line(points, {
        ...look,
        x: "step",
        y: "gap",
        size: 2.5,
        dots: points.length <= 40 ? 5 : 0,
        tip,
        plotly: { legendrank: 1 },
      }),
      gapMark(last, { ...look, size: points.length > 1 ? 5 : 13 }, { x: last.step }),
      marginRules(comparison),
    ],
    height: 460,
    xaxis: stepAxis([{ points }]),
    yaxis,
    rows: points.map((point) => ({
      step: point.step,
      ...gapColumns(point),
      ...Object.fromEntries(
        yardsticks.map(({ kind, points }) => [
          `sd_${kind}`,
          points.find(({ step }) => step === point.step)?.sd,
        ]),
      ),
    })),
  });
}

/** Arms of different lengths, steps to a target and lists of final values have one gap, and no curve of it. */
function finalGap(results: Results, comparison: Comparison, title: string): Figure {
  const { candidate, reference, gap, ci90, seedNoise: sd, better } = comparison;
  if (gap === null) return emptyFigure(title, `There is no gap to draw. ${comparison.reason}`);
  return plot({
    title,
    caption: [
      `${candidate} minus ${reference} in ${describeMeasure(comparison)}, from ${runsUsed(comparison)}; ${better} is better.`,
      `The gap is ${describeGap(comparison)}.`,
      ci90 && BARS_NOTE,
    ],
    warnings: comparisonWarnings(comparison),
    marks: [
      sd === null ? [] : noiseMarks({ kind: "seed", label: "", points: [{ step: 0, sd }] }),
      gapMark(comparison, { ...armStyle(results, candidate), name: "gap" }, { x: 0 }),
      marginRules(comparison),
    ],
    height: 340,
    xaxis: axis(`${candidate} − ${reference}`, { tickvals: [], range: [-1, 1] }),
    yaxis: gapAxis(comparison, [comparison, { gap: sd }, { gap: sd && -sd }]),
    rows: [{ ...gapColumns(comparison), sd_seed: sd }],
  });
}

/** Seed noise is a grey band, and the two smaller yardsticks are grey lines. One step alone is widened to show. */
function noiseMarks({ kind, label, points }: Omit<YardstickCurve, "sd" | "runs">): Mark[] {
  const sides = points.length === 1 ? [-1, 1] : [0];
  const edges = points.flatMap(({ step, sd }) =>
    sides.map((side) => ({ step: step + side, low: -sd, high: sd })),
  );
  const shared = { x: "step", tip: "%{y:+.3~g}" } as const;
  if (kind === "seed")
    return [band(edges, { ...shared, name: "seed noise (±1 SD)", colour: translucent(GREY, 0.2) })];
  const look = {
    name: `±1 SD, ${label}`,
    colour: GREY,
    ...(kind === "repeat" ? { size: 1.6, dash: "dot" } : { size: 1 }),
  };
  return (["high", "low"] as const).map((y) => line(edges, { ...shared, ...look, y, dots: 0 }));
}
