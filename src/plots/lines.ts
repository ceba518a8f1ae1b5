/** Series as lines over steps: in one plot or in a panel a name, with each divergence marked. */

import type { Figure, Row } from "../core/figure";
import { type Metric, worseSign } from "../core/metric";
import type { Results, Run, Series } from "../core/results";
import type { Interval } from "../stats/types";
import { distinct } from "../stats/words/numbers";
import { type Axis, paddedRange, stepAxis } from "./axes";
import { armStyle, GREY } from "./colours";
import { edgeDot, label, line, type Mark, type MarkOptions, type Plot, plot } from "./marks";
import { thin } from "./thin";

export interface Curve extends Pick<MarkOptions<Point>, "size" | "dots" | "dash" | "symbol" | "colour"> {
  name: string;
  /** Of this curve alone, where several share a name. */
  label?: string;
  series: Series;
  /** The step at which its divergence began. */
  onset?: number;
  /** It lies under the others, and shows beside them by its width. */
  wide?: boolean;
}

type Point = { step: number; value: number };

interface LinePlot extends Omit<Plot, "marks" | "rows"> {
  row(label: string, step: number, value: number): Row;
  /** Frames the healthy part of the curves, on this side of the rest. */
  better?: Metric["better"];
  /** The points that the curves share, which bounds the size of a report however long the study. */
  budget?: number;
  logSteps?: boolean;
  panels?: boolean;
  /** Where a log axis draws zeros. */
  floor?: number;
  /** The steps between which onsets are marked. */
  between?: Interval;
  marks?: Mark[];
}

/** In the order of their arms, and in their colours. */
export function runCurves(results: Results, runs: Run[], seriesOf: (run: Run) => Series): Curve[] {
  const arms = distinct([...results.plan.arms.map(({ name }) => name), ...runs.map(({ arm }) => arm)]);
  const sorted = runs.toSorted((a, b) => arms.indexOf(a.arm) - arms.indexOf(b.arm));
  return sorted.map((run) => {
    const own = { label: run.label, series: seriesOf(run), onset: run.divergence?.onset };
    return { ...armStyle(results, run.arm), ...own, wide: run.arm === sorted[0]?.arm };
  });
}

export function plotLines(curves: Curve[], options: LinePlot): Figure {
  const { row, better, budget = 16_000, logSteps, panels, floor, between, marks = [], ...given } = options;
  const drawn = curves.filter(({ series }) => series.steps.length > 0);
  const most = Math.max(12, Math.min(1000, Math.floor(budget / drawn.length)));
  const lines = drawn.map(({ series: { steps, values }, ...curve }) => {
    const places = thin(values, most, logSteps);
    const points = places.map((at) => ({ step: steps[at], value: values[at] }) as Point);
    return { label: curve.name, ...curve, points, isThinned: points.length < steps.length };
  });
  const names = distinct(lines.map(({ name }) => name));
  const isSplit = panels && names.length > 1;
  const panelOf = (name: string) => ({ yaxis: `y${isSplit ? suffix(names.indexOf(name)) : ""}` });
  const range = better && healthyRange(lines, better);
  const leaves = ({ value }: Point) =>
    range && Number.isFinite(value) && (value < range[0] || value > range[1]);
  const [xaxis, yaxis] = [given.xaxis ?? stepAxis(lines, logSteps), { range, ...given.yaxis }];

  const at = `${given.xaxis ? "" : "step "}%{x:,}`;
  const traces = lines.map((one) =>
    line(one.points, {
      // Opaque, as two colours would blend into a third arm's.
      size: (one.wide && !isSplit ? 2 : 1) * (one.points.length < 100 ? 1.7 : 1.1),
      ...one,
      ...(floor && { text: "value" }),
      x: "step",
      y: ({ value }) => (value === 0 ? (floor ?? 0) : value),
      tip: `${at}: %{${floor ? "text" : "y"}:.5~g}<extra>${label(one.label)}</extra>`,
      plotly: panelOf(one.name),
    }),
  );
  const [from, to] = between ?? [0, Infinity];
  const look = { name: "divergence begins", symbol: "triangle-down", size: 12 };
  const onsets = curves.flatMap(({ onset, colour, name, label: run = name }) => {
    if (onset === undefined || onset < from || onset > to) return [];
    const plotly = isSplit ? { ...panelOf(name), y: [range?.[1]] } : {};
    const tip = `diverges at ${at}<extra>${label(run)}</extra>`;
    return edgeDot([run], { ...look, x: onset, colour, plotly, tip });
  });
  // The legend would take the first run's colour, so it gets a grey entry without a point.
  const key = onsets.length > 0 ? edgeDot([null], { ...look, x: () => null, colour: GREY }) : [];
  return plot({
    ...given,
    caption: [
      ...given.caption,
      lines.some(({ points }) => points.some(leaves)) &&
        "Values far from the rest leave the frame; autoscale shows them.",
      lines.some(({ isThinned }) => isThinned) &&
        "Long curves are thinned to the lowest and highest value of each stretch, so spikes remain.",
    ],
    marks: [traces, key, onsets, marks],
    rows: lines.flatMap((one) => one.points.map(({ step, value }) => row(one.label, step, value))),
    // On a phone each name takes a row of the legend, out of the figure's height.
    height: 350 + 16 * Math.min(names.length, 12),
    ...(isSplit ? panelLayout(names, xaxis, yaxis) : { xaxis, yaxis }),
  });
}

/** The first panel is on `y`, and `y2` is the upper edge. */
const suffix = (panel: number): string => (panel > 0 ? `${panel + 2}` : "");

/** Panels that share their steps and their scale, each named for its arm. The middle one has the axis's title. */
function panelLayout(arms: string[], xaxis: Axis, yaxis: Axis): object {
  const top = (panel: number) => 1 - (panel + 0.2) / arms.length;
  const axes = arms.map((_, panel) => {
    const title = panel === arms.length >> 1 ? yaxis.title : {};
    const own = { title, domain: [1 - (panel + 1) / arms.length, top(panel)], nticks: 4 };
    return [`yaxis${suffix(panel)}`, { ...yaxis, ...own, ...(panel > 0 && { matches: "y" }) }];
  });
  const corner = { xref: "paper", yref: "paper", x: 0, xanchor: "left", yanchor: "bottom", showarrow: false };
  return {
    height: 110 + 100 * Math.max(3, arms.length),
    xaxis: { ...xaxis, anchor: `y${suffix(arms.length - 1)}` },
    ...Object.fromEntries(axes),
    annotations: arms.map((arm, panel) => ({ ...corner, y: top(panel), text: `<b>${label(arm)}</b>` })),
  };
}

/** A curve's rarest values may leave the frame, or one tall spike would flatten all curves. */
const FRAMED_SHARE = 0.95;

/** A y range for each curve up to its onset of divergence, with some room to see a diverged one get worse. */
function healthyRange(lines: { points: Point[]; onset?: number }[], better: Metric["better"]): Interval {
  const sign = worseSign({ better });
  const before = (points: Point[], end = Infinity) =>
    points.flatMap(({ step, value }) => (Number.isFinite(value) && step < end ? sign * value : []));
  const healthy = lines.map(({ points, onset }) => before(points, onset));
  const curves = healthy.flat().length > 0 ? healthy : lines.map(({ points }) => before(points));
  // The frame holds each curve's start, and all its values but those far above the rest.
  const usual = curves.flatMap((values) => {
    const sorted = values.toSorted((a, b) => a - b);
    return [values[0], sorted[0], sorted[Math.floor((sorted.length - 1) * FRAMED_SHARE)]] as number[];
  });
  const [low, high] = paddedRange(usual, 0);
  const framed = curves.flat().filter((value) => value <= high + Math.max(high - low, Math.abs(high)) / 2);
  const [best, top] = paddedRange(framed, 0.04);
  const worst = lines.some(({ onset }) => onset !== undefined) ? top + (top - best) / 4 : top;
  return better === "lower" ? [best, worst] : [-worst, -best];
}
