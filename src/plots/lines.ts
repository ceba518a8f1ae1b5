/** Runs as lines over steps: in one plot or in a panel an arm, with each divergence marked. */

import { type Metric, worseSign } from "../core/metric";
import type { Results, Run } from "../core/results";
import { distinct } from "../stats/words/numbers";
import { type Axis, paddedRange } from "./axes";
import { armStyle, GREY } from "./colours";
import { edgeDot, line } from "./marks";
import { label } from "./text";
import type { Thinned } from "./thin";

interface LineOptions {
  /** What the download calls the values. */
  column: string;
  xaxis: Axis;
  yaxis: Axis;
  /** The runs whose divergence, if they have one, is marked. */
  diverged: Run[];
  /** Where a log axis draws zeros. */
  floor?: number;
  panels?: boolean;
  /** The labels of the runs to set apart. */
  dotted?: Set<string>;
}

/** All of a figure but its words. */
export function runLines(results: Results, lines: (Thinned & { run: Run })[], options: LineOptions) {
  const { column, xaxis, yaxis, floor, panels, dotted } = options;
  const drawn = lines.map(({ run }) => run.arm);
  const arms = distinct([...results.plan.arms.map(({ name }) => name), ...drawn]).filter((arm) =>
    drawn.includes(arm),
  );
  const panelOf = (arm: string) => ({ yaxis: `y${panels ? suffix(arms.indexOf(arm)) : ""}` });
  const curves = lines
    .toSorted((a, b) => arms.indexOf(a.run.arm) - arms.indexOf(b.run.arm))
    .map(({ run, points }) =>
      line(points, {
        ...armStyle(results, run.arm),
        ...(dotted?.has(run.label) && { dash: "dot" }),
        ...(floor && { text: "value" }),
        x: "step",
        y: ({ value }) => (value === 0 ? (floor ?? 0) : value),
        // Opaque, as two colours would blend into a third arm's. The first arm is wider, to show under the rest.
        size: (!panels && run.arm === arms[0] ? 2 : 1) * (points.length < 100 ? 1.7 : 1.1),
        tip: `step %{x:,}: %{${floor ? "text" : "y"}:.5~g}<extra>${label(run.label)}</extra>`,
        plotly: panelOf(run.arm),
      }),
    );
  const look = { name: "divergence begins", symbol: "triangle-down", size: 12 };
  const marked = options.diverged
    .filter((run) => run.divergence)
    .map((run) =>
      edgeDot(onsets([run]), {
        ...look,
        x: (onset) => onset,
        colour: armStyle(results, run.arm).colour,
        tip: `diverges at step %{x:,}<extra>${label(run.label)}</extra>`,
        plotly: panels ? { ...panelOf(run.arm), y: [yaxis.range?.[1]] } : {},
      }),
    );
  // The legend would take the first run's colour, so it gets a grey entry without a point.
  const key = marked.length > 0 ? edgeDot([null], { ...look, x: () => null, colour: GREY }) : [];
  return {
    marks: [curves, key, marked],
    rows: lines.flatMap(({ run, points }) =>
      points.map(({ step, value }) => ({ run: run.label, step, [column]: value })),
    ),
    // On a phone each arm takes a row of the legend, out of the figure's height.
    height: 350 + 16 * Math.min(arms.length, 12),
    xaxis,
    yaxis,
    ...(panels && panelLayout(arms, xaxis, yaxis)),
  };
}

/** The first panel is on `y`, and `y2` is the upper edge. */
const suffix = (panel: number): string => (panel > 0 ? `${panel + 2}` : "");

/** Panels that share their steps and their scale, each named for its arm. The middle one has the axis's title. */
function panelLayout(arms: string[], xaxis: Axis, yaxis: Axis): object {
  const top = (panel: number) => 1 - (panel + 0.2) / arms.length;
  const axes = arms.map((_, panel) => {
    const title = panel === arms.length >> 1 ? yaxis.title : {};
    const domain = [1 - (panel + 1) / arms.length, top(panel)];
    return [
      `yaxis${suffix(panel)}`,
      { ...yaxis, title, domain, nticks: 4, ...(panel > 0 && { matches: "y" }) },
    ];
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
export function healthyRange(
  lines: (Thinned & { onset?: number })[],
  better: Metric["better"],
): [number, number] {
  const sign = worseSign({ better });
  const before = ({ points }: Thinned, end = Infinity) =>
    points.flatMap(({ step, value }) => (Number.isFinite(value) && step < end ? sign * value : []));
  const healthy = lines.map((one) => before(one, one.onset));
  const [best, usual] = usualRange(healthy.flat().length > 0 ? healthy : lines.map((one) => before(one)));
  const worst = lines.some(({ onset }) => onset !== undefined) ? usual + (usual - best) / 4 : usual;
  return better === "lower" ? [best, worst] : [-worst, -best];
}

/** A y range that holds each curve's start and all its values but those far above the rest. */
function usualRange(curves: number[][]): [number, number] {
  const usual = curves.flatMap((values) => {
    const sorted = values.toSorted((a, b) => a - b);
    return [values[0], sorted[0], sorted[Math.floor((sorted.length - 1) * FRAMED_SHARE)]] as number[];
  });
  const [low, high] = paddedRange(usual, 0);
  const limit = high + Math.max((high - low) / 2, Math.abs(high) / 2);
  const framed = curves.flat().filter((value) => value <= limit);
  return paddedRange(framed, 0.04);
}

export function framingNote(lines: Thinned[], [bottom, top]: [number, number]): string | false {
  return (
    lines.some(({ points }) =>
      points.some(({ value }) => Number.isFinite(value) && (value > top || value < bottom)),
    ) && "Values far from the rest leave the frame; autoscale shows them."
  );
}

/** The steps at which these runs' divergences began. */
export function onsets(runs: Run[]): number[] {
  return runs.flatMap((run) => (run.divergence ? [run.divergence.onset] : []));
}
