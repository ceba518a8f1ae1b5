import type { Data, LayoutAxis } from "plotly.js-dist";
import type { Cell } from "../core/figure";
import type { Results, Run } from "../core/results";
import { armStyle, GREY } from "./colours";
import { paddedRange } from "./layout";
import { label } from "./text";
import { lineMode, type Thinned } from "./thin";

export type Line = Thinned & { run: Run };

/** A trace a run and a legend entry an arm, in the plan's order. A log axis draws its zeros at `zeroAt`. */
export function lineTraces(results: Results, lines: Line[], zeroAt = 0): Data[] {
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
      name: label(run.arm),
      legendgroup: `arm ${run.arm}`,
      showlegend: ordered[place - 1]?.run.arm !== run.arm,
      // Opaque, as two colours would blend into a third arm's. The first arm is wider, to show under the rest.
      line: {
        color: colour,
        width: (run.arm === ordered[0]?.run.arm ? 2 : 1) * (x.length < 100 ? 1.7 : 1.1),
        dash,
      },
      marker: { color: colour, symbol },
      hovertemplate: `step %{x:,}: %{${zeroAt > 0 ? "customdata" : "y"}:.5~g}<extra>${label(run.label)}</extra>`,
    };
  });
}

/** A mark for each diverged run at its onset. They lie on `onsetAxis`, so no scale can hide them. */
export function onsetTraces(results: Results, runs: Run[]): Data[] {
  const diverged = runs.filter((run) => run.divergence);
  if (diverged.length === 0) return [];
  const marker = { symbol: "triangle-down", size: 12, line: { color: "#ffffff", width: 1 } } as const;
  const shared = { type: "scatter", mode: "markers", legendgroup: "onsets", yaxis: "y2" } as const;
  return [
    // The legend would take the first run's colour, so it gets a grey entry without a point.
    { ...shared, name: "divergence begins", x: [null], y: [null], marker: { ...marker, color: GREY } },
    {
      ...shared,
      name: "divergence begins",
      showlegend: false,
      x: diverged.map((run) => run.divergence?.onset ?? null),
      y: diverged.map(() => 1),
      cliponaxis: false,
      text: diverged.map((run) => label(run.label)),
      marker: { ...marker, color: diverged.map((run) => armStyle(results, run.arm).colour) },
      hovertemplate: "diverges at step %{x:,}<extra>%{text}</extra>",
    },
  ];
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

/** A y range for each curve up to its onset of divergence, with some room to see a diverged one climb. */
export function healthyRange(lines: Thinned[], onsets: (number | undefined)[]): [number, number] {
  const before = ({ x, y }: Thinned, end = Infinity) =>
    y.filter((value, place): value is number => value !== null && (x[place] as number) < end);
  const healthy = lines.map((line, place) => before(line, onsets[place]));
  const [bottom, top] = usualRange(healthy.flat().length > 0 ? healthy : lines.map((line) => before(line)));
  return [bottom, onsets.some((onset) => onset !== undefined) ? top + (top - bottom) / 4 : top];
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

export function framingNote(lines: Thinned[], [, top]: [number, number]): string | false {
  return (
    lines.some(({ y }) => y.some((value) => value !== null && value > top)) &&
    "Values far above the rest leave the frame; autoscale shows them."
  );
}

/** The steps at which these runs' divergences began. */
export function onsets(runs: Run[]): number[] {
  return runs.flatMap((run) => (run.divergence ? [run.divergence.onset] : []));
}
