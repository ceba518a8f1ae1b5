import type { Data, Layout, LayoutAxis } from "plotly.js-dist";
import type { Cell } from "../core/figure";
import { type Metric, worseSign } from "../core/metric";
import type { Results, Run } from "../core/results";
import { distinct } from "../stats/words/numbers";
import { armStyle, GREY } from "./colours";
import { type Axis, paddedRange } from "./layout";
import { label } from "./text";
import { lineMode, type Thinned } from "./thin";

export type Line = Thinned & { run: Run };

interface LineOptions {
  /** Where a log axis draws zeros. */
  zeroAt?: number;
  /** The arms that have a panel each, from the top. */
  panels?: string[];
  /** The labels of the runs to set apart. */
  dotted?: Set<string>;
}

/** A trace a run and a legend entry an arm, in the plan's order. */
export function lineTraces(
  results: Results,
  lines: Line[],
  { zeroAt = 0, panels = [], dotted }: LineOptions = {},
): Data[] {
  const arms = results.plan.arms.map((arm) => arm.name);
  const ordered = lines.toSorted((a, b) => arms.indexOf(a.run.arm) - arms.indexOf(b.run.arm));
  return ordered.map(({ run, x, y }, place) => {
    const { colour, symbol, dash } = armStyle(results, run.arm);
    return {
      type: "scatter",
      mode: lineMode(y),
      x,
      y: y.map((value) => (value === 0 ? zeroAt : value)),
      ...(zeroAt > 0 && { customdata: y }),
      yaxis: `y${panelSuffix(panels.indexOf(run.arm))}`,
      name: label(run.arm),
      legendgroup: `arm ${run.arm}`,
      showlegend: ordered[place - 1]?.run.arm !== run.arm,
      // Opaque, as two colours would blend into a third arm's. The first arm is wider, to show under the rest.
      line: {
        color: colour,
        width:
          (panels.length === 0 && run.arm === ordered[0]?.run.arm ? 2 : 1) * (x.length < 100 ? 1.7 : 1.1),
        dash: dotted?.has(run.label) ? "dot" : dash,
      },
      marker: { color: colour, symbol },
      hovertemplate: `step %{x:,}: %{${zeroAt > 0 ? "customdata" : "y"}:.5~g}<extra>${label(run.label)}</extra>`,
    };
  });
}

/** The first panel is on `y`, and `y2` is the onsets'. */
function panelSuffix(panel: number): string {
  return panel > 0 ? `${panel + 2}` : "";
}

/** Panels that share their steps and their scale, each named for its arm. The middle one has the axis's title. */
export function panelLayout(arms: string[], xaxis: Axis, yaxis: Axis): Partial<Layout> {
  const top = (panel: number) => 1 - panel / arms.length;
  const axes = arms.map((_, panel) => [
    `yaxis${panelSuffix(panel)}`,
    {
      ...yaxis,
      title: panel === arms.length >> 1 ? yaxis.title : {},
      domain: [top(panel + 1), top(panel + 0.2)],
      nticks: 4,
      ...(panel > 0 && { matches: "y" }),
    },
  ]);
  return {
    height: 110 + 100 * Math.max(3, arms.length),
    xaxis: { ...xaxis, anchor: `y${panelSuffix(arms.length - 1)}` as Axis["anchor"] },
    ...Object.fromEntries(axes),
    annotations: arms.map((arm, panel) => ({
      ...{ text: `<b>${label(arm)}</b>`, showarrow: false },
      ...({
        xref: "paper",
        yref: "paper",
        x: 0,
        y: top(panel + 0.2),
        xanchor: "left",
        yanchor: "bottom",
      } as const),
    })),
  };
}

/** A mark for each diverged run at its onset: on `onsetAxis`, where no scale can hide it, or at `top` in its arm's panel. */
export function onsetTraces(results: Results, runs: Run[], panels: string[] = [], top = 1): Data[] {
  const diverged = runs.filter((run) => run.divergence);
  if (diverged.length === 0) return [];
  const marker = { symbol: "triangle-down", size: 12, line: { color: "#ffffff", width: 1 } } as const;
  const shared = {
    type: "scatter",
    mode: "markers",
    legendgroup: "onsets",
    name: "divergence begins",
  } as const;
  const marks = distinct(diverged.map((run) => run.arm)).map((arm): Data => {
    const own = diverged.filter((run) => run.arm === arm);
    const panel = panels.indexOf(arm);
    return {
      ...shared,
      showlegend: false,
      yaxis: panel < 0 ? "y2" : `y${panelSuffix(panel)}`,
      x: onsets(own),
      y: own.map(() => (panel < 0 ? 1 : top)),
      cliponaxis: false,
      text: own.map((run) => label(run.label)),
      marker: { ...marker, color: armStyle(results, arm).colour },
      hovertemplate: "diverges at step %{x:,}<extra>%{text}</extra>",
    };
  });
  // The legend would take the first run's colour, so it gets a grey entry without a point.
  return [{ ...shared, x: [null], y: [null], marker: { ...marker, color: GREY } }, ...marks];
}

/** On a phone each arm takes a row of the legend, out of the figure's height. */
export function linesHeight(lines: Line[]): number {
  return 350 + 16 * Math.min(new Set(lines.map(({ run }) => run.arm)).size, 12);
}

export const onsetAxis: LayoutAxis = { overlaying: "y", range: [0, 1], visible: false, fixedrange: true };

export function lineRows(lines: Line[]): Cell[][] {
  return lines.flatMap(({ run, x, y }) => x.map((step, place) => [run.label, step, y[place] ?? null]));
}

/** A curve's rarest values may leave the frame, or one tall spike would flatten all curves. */
const FRAMED_SHARE = 0.95;

/** A y range for each curve up to its onset of divergence, with some room to see a diverged one get worse. */
export function healthyRange(
  lines: Thinned[],
  onsets: (number | undefined)[],
  better: Metric["better"],
): [number, number] {
  const sign = worseSign({ better });
  const before = ({ x, y }: Thinned, end = Infinity) =>
    y.flatMap((value, place) => (value !== null && (x[place] as number) < end ? sign * value : []));
  const healthy = lines.map((line, place) => before(line, onsets[place]));
  const [best, usual] = usualRange(healthy.flat().length > 0 ? healthy : lines.map((line) => before(line)));
  const worst = onsets.some((onset) => onset !== undefined) ? usual + (usual - best) / 4 : usual;
  return better === "lower" ? [best, worst] : [-worst, -best];
}

/** A y range that holds each curve's start and all its values but those far above the rest. */
function usualRange(curves: number[][]): [number, number] {
  const usual = curves.flatMap((values) => {
    const sorted = values.toSorted((a, b) => a - b);
    return [
      values[0] ?? [],
      sorted[0] ?? [],
      sorted[Math.floor((sorted.length - 1) * FRAMED_SHARE)] ?? [],
    ].flat();
  });
  const [low, high] = paddedRange(usual, 0);
  const limit = high + Math.max((high - low) / 2, Math.abs(high) / 2);
  return paddedRange(
    curves.flat().filter((value) => value <= limit),
    0.04,
  );
}

export function framingNote(lines: Thinned[], [bottom, top]: [number, number]): string | false {
  return (
    lines.some(({ y }) => y.some((value) => value !== null && (value > top || value < bottom))) &&
    "Values far from the rest leave the frame; autoscale shows them."
  );
}

/** The steps at which these runs' divergences began. */
export function onsets(runs: Run[]): number[] {
  return runs.flatMap((run) => (run.divergence ? [run.divergence.onset] : []));
}
