import type { Data } from "plotly.js-dist";
import type { Figure, Table } from "../core/figure";
import type { Results } from "../core/results";
import { atScale } from "../core/scales";
import { gapOverSteps, yardsticksOverSteps } from "../stats/curves";
import type { Comparison, GapPoint, YardstickCurve } from "../stats/types";
import { describeMeasure } from "../stats/words/metric";
import { whole } from "../stats/words/numbers";
import { armStyle, GREY, markerOnBar, translucent } from "./colours";
import {
  BARS_NOTE,
  chooseComparison,
  comparisonWarnings,
  describeGap,
  type GapOptions,
  gapAxisTitle,
  intervalTraces,
  marginTrace,
  NO_CANDIDATE,
  runsUsed,
  ZERO_LINE,
} from "./comparison";
import { axis, compact, emptyFigure, layout, paddedRange } from "./layout";
import { escapeLabel, namedAt, sentences } from "./text";
import { thin } from "./thin";

const MOST_STEPS = 200;
/** Early gaps can be many times the final one, so the steps after this share of the run set the scale. */
const SETTLED = 0.3;

type Edge = { step: number; low: number; high: number };
type Span = [number, number];

/**
 * The main figure: a candidate's mean gap to its reference over steps, with its intervals and ±margin,
 * against each yardstick of noise that the study has runs for.
 * @example show(plotGap(results, { candidate: "flash" }))
 */
export function plotGap(results: Results, options: GapOptions = {}): Figure {
  const comparison = chooseComparison(results, options);
  if (!comparison) return emptyFigure("The gap against seed noise", NO_CANDIDATE);
  const title = `${comparison.candidate} − ${namedAt(comparison.reference, comparison)}: the gap against seed noise`;
  const warnings = comparisonWarnings(comparison);
  const { runs } = atScale(results, comparison.scale ?? undefined);
  const points = thinPoints(gapOverSteps(comparison, runs));
  const [first, last] = [points[0], points.at(-1)];
  if (!first || !last)
    return comparison.gap === null
      ? emptyFigure(title, `There is no gap to draw. ${comparison.reason}`)
      : finalGap(results, comparison, title);

  const steps = new Set(points.map((point) => point.step));
  const yardsticks = yardsticksOverSteps(comparison, runs)
    .map((yardstick) => ({ ...yardstick, points: yardstick.points.filter(({ step }) => steps.has(step)) }))
    .filter((yardstick) => yardstick.points.length > 0);
  const span: Span = first === last ? [last.step - 1, last.step + 1] : [first.step, last.step];
  const range = frame(comparison, points, yardsticks, last.step);
  return {
    kind: "figure",
    title,
    caption: caption(comparison, points, yardsticks, range),
    warnings,
    data: [
      ...yardsticks.map((yardstick) => yardstickTrace(yardstick, span)),
      { ...marginTrace(comparison.margin, "y", span), legendrank: 4 },
      ...gapTraces(comparison, points, armStyle(results, comparison.candidate).colour),
    ],
    layout: layout({
      height: 460,
      xaxis: axis("training step", first === last ? { tickvals: [last.step] } : {}),
      yaxis: axis(gapAxisTitle(comparison), { range, ...ZERO_LINE }),
    }),
    table: gapTable(points, yardsticks),
  };
}

/** Arms of different lengths, steps to a target and lists of final values have one gap, and no curve of it. */
function finalGap(results: Results, comparison: Comparison, title: string): Figure {
  const { candidate, reference, gap, ci90, ci95, margin, seedNoise, better } = comparison;
  const style = armStyle(results, candidate);
  const noise = seedNoise === null ? [] : [-1, 1].map((step) => ({ step, low: -seedNoise, high: seedNoise }));
  const framed = [gap ?? 0, ...(ci95 ?? []), ...[margin, seedNoise ?? 0].flatMap((size) => [size, -size])];
  return {
    kind: "figure",
    title,
    caption: sentences(
      `${candidate} minus ${reference} in ${describeMeasure(comparison)}, from ${runsUsed(comparison)}; ${better} is better.`,
      `The gap is ${describeGap(comparison)}.`,
      ci90 && BARS_NOTE,
    ),
    warnings: comparisonWarnings(comparison),
    data: [
      ...(noise.length > 0 ? [noiseBand(noise, "")] : []),
      marginTrace(margin, "y", [-1, 1]),
      ...intervalTraces(comparison, style.colour, "y", 0),
      {
        type: "scatter",
        mode: "markers",
        name: "gap",
        x: [0],
        y: [compact(gap)],
        marker: markerOnBar(style),
        hovertemplate: "%{y:+.3~g}",
      },
    ],
    layout: layout({
      height: 340,
      xaxis: axis(escapeLabel(`${candidate} − ${reference}`), { tickvals: [], range: [-1, 1] }),
      yaxis: axis(gapAxisTitle(comparison), { range: paddedRange(framed, 0.1), ...ZERO_LINE }),
    }),
    table: {
      columns: ["gap", "ci90_low", "ci90_high", "ci95_low", "ci95_high", "sd_seed"],
      rows: [[gap, ci90?.[0], ci90?.[1], ci95?.[0], ci95?.[1], seedNoise].map(compact)],
    },
  };
}

function thinPoints(points: GapPoint[]): GapPoint[] {
  const gaps = Float64Array.from(points, (point) => point.gap);
  return thin(gaps, MOST_STEPS).map((place) => points[place] as GapPoint);
}

function frame(comparison: Comparison, points: GapPoint[], yardsticks: YardstickCurve[], end: number): Span {
  const settled = ({ step }: { step: number }) => step >= SETTLED * end;
  const gaps = points
    .filter(settled)
    .flatMap((point) => [point.gap, ...((point.step === end ? point.ci95 : point.ci90) ?? [])]);
  const noise = yardsticks.flatMap((yardstick) => yardstick.points.filter(settled).map(({ sd }) => sd));
  return paddedRange([...gaps, ...[comparison.margin, ...noise].flatMap((size) => [size, -size])], 0.1);
}

function caption(
  comparison: Comparison,
  points: GapPoint[],
  yardsticks: YardstickCurve[],
  range: Span,
): string {
  const { candidate, reference, paired, step, ci90, answer, better } = comparison;
  return sentences(
    `${candidate} minus ${reference}, from ${runsUsed(comparison)}${paired ? " of runs that share a seed" : ", unpaired"}; ${better} is better.`,
    step !== null &&
      `At step ${whole(step)} the gap is ${describeGap(comparison)}. No worse? ${answer === "undecided" ? "Undecided" : answer === "yes" ? "Yes" : "No"}.`,
    ci90 && "The bars at that step decide: the thick one is the 90% interval, and the thin one the 95%.",
    yardsticks.length > 0
      ? `Grey is the seed noise, the spread of ${reference} alone${ci90 ? ": it is context, and a gap inside it can be real" : ""}.`
      : `There is no seed noise to draw, which takes two healthy runs of ${reference}.`,
    points.some(({ gap }) => gap < range[0] || gap > range[1]) &&
      "Early gaps leave the frame; autoscale shows them.",
  );
}

function gapTable(points: GapPoint[], yardsticks: YardstickCurve[]): Table {
  const noise = yardsticks.map((yardstick) => new Map(yardstick.points.map(({ step, sd }) => [step, sd])));
  const intervals = ["ci90_low", "ci90_high", "ci95_low", "ci95_high"];
  return {
    columns: ["step", "gap", ...intervals, ...yardsticks.map(({ kind }) => `sd_${kind}`)],
    rows: points.map(({ step, gap, ci90, ci95 }) =>
      [step, gap, ci90?.[0], ci90?.[1], ci95?.[0], ci95?.[1], ...noise.map((sds) => sds.get(step))].map(
        compact,
      ),
    ),
  };
}

/** The mean gap with a band for its 90% interval, and bars for both intervals at the step that decides. */
function gapTraces(comparison: Comparison, points: GapPoint[], colour: string): Data[] {
  const mean: Data = {
    type: "scatter",
    mode: points.length <= 40 ? "lines+markers" : "lines",
    name: comparison.paired ? "mean paired gap" : "gap between the means",
    legendrank: 1,
    x: points.map((point) => point.step),
    y: points.map((point) => compact(point.gap)),
    line: { color: colour, width: 2.5 },
    marker: { color: colour, size: points.length === 1 ? 12 : 5 },
    hovertemplate: "step %{x:,}: %{y:+.3~g}<extra></extra>",
  };
  const edges = points.flatMap(({ step, ci90 }) => (ci90 ? [{ step, low: ci90[0], high: ci90[1] }] : []));
  const interval = { ...band(edges, translucent(colour, 0.28)), name: "90% interval", legendrank: 2 };
  const bars = points.slice(-1).flatMap((last) => intervalTraces(last, colour, "y", last.step));
  return [...(edges.length > 1 ? [interval] : []), ...bars, mean];
}

/** Seed noise is a grey band, and the two smaller yardsticks are grey lines. */
function yardstickTrace({ kind, label, points }: YardstickCurve, span: [number, number]): Data {
  const spread =
    points.length === 1 ? span.flatMap((step) => points.map(({ sd }) => ({ step, sd }))) : points;
  if (kind === "seed") {
    const edges = spread.map(({ step, sd }) => ({ step, low: -sd, high: sd }));
    return noiseBand(edges, "step %{x:,}: ");
  }
  const steps = spread.map(({ step }) => step);
  return {
    type: "scatter",
    mode: "lines",
    name: `±1 SD, ${label}`,
    x: [...steps, null, ...steps],
    y: [...spread.map(({ sd }) => compact(sd)), null, ...spread.map(({ sd }) => compact(-sd))],
    line: { color: GREY, width: kind === "repeat" ? 1.6 : 1, dash: kind === "repeat" ? "dot" : "solid" },
    hovertemplate: `step %{x:,}: %{y:.3~g}<extra>${label}</extra>`,
  };
}

function noiseBand(edges: Edge[], place: string): Data {
  return {
    ...band(edges, translucent(GREY, 0.2)),
    name: "seed noise (±1 SD)",
    legendrank: 3,
    mode: "lines",
    line: { color: translucent(GREY, 0.2), width: 0.5 },
    hoveron: "points+fills",
    hoverinfo: "name",
    hovertemplate: `${place}%{y:+.3~g}<extra>seed noise (±1 SD)</extra>`,
  };
}

function band(edges: Edge[], fillcolor: string) {
  const back = edges.toReversed();
  return {
    type: "scatter",
    mode: "none",
    x: [...edges, ...back].map(({ step }) => step),
    y: [...edges.map(({ high }) => compact(high)), ...back.map(({ low }) => compact(low))],
    fill: "toself",
    fillcolor,
    hoverinfo: "skip",
  } satisfies Data;
}
