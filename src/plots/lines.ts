import type { Data, LayoutAxis } from "plotly.js-dist";
import type { Results, Run } from "../results/types";
import { armStyle } from "./colours";
import type { Cell } from "./figure";
import { label } from "./text";
import type { Thinned } from "./thin";

export type Line = Thinned & { run: Run };

/** A trace a run and a legend entry an arm, in the plan's order. */
export function lineTraces(results: Results, lines: Line[]): Data[] {
  const arms = results.plan.arms.map((arm) => arm.name);
  const ordered = lines.toSorted((a, b) => arms.indexOf(a.run.arm) - arms.indexOf(b.run.arm));
  return ordered.map(({ run, x, y }, place) => {
    const { colour, symbol, dash } = armStyle(results, run.arm);
    return {
      type: "scatter",
      mode: x.length < 8 ? "lines+markers" : "lines",
      x,
      y,
      name: label(run.arm),
      legendgroup: run.arm,
      showlegend: ordered[place - 1]?.run.arm !== run.arm,
      opacity: lines.length > 6 ? 0.75 : 1,
      line: { color: colour, width: 1.3, dash },
      marker: { color: colour, symbol },
      hovertemplate: `step %{x:,}: %{y:.5~g}<extra>${label(run.label)}</extra>`,
    };
  });
}

/** A mark for each diverged run at its onset. They lie on `onsetAxis`, so no scale can hide them. */
export function onsetTraces(results: Results, runs: Run[]): Data[] {
  const diverged = runs.filter((run) => run.divergence);
  if (diverged.length === 0) return [];
  const marker = { symbol: "triangle-down", size: 11, line: { color: "#ffffff", width: 1 } } as const;
  return [
    {
      type: "scatter",
      mode: "markers",
      name: "divergence begins",
      x: diverged.map((run) => run.divergence?.onset ?? null),
      y: diverged.map(() => 1),
      yaxis: "y2",
      cliponaxis: false,
      text: diverged.map((run) => label(run.label)),
      marker: { ...marker, color: diverged.map((run) => armStyle(results, run.arm).colour) },
      hovertemplate: "diverges at step %{x:,}<extra>%{text}</extra>",
    },
  ];
}

export const onsetAxis: LayoutAxis = { overlaying: "y", range: [0, 1], visible: false, fixedrange: true };

export function lineRows(lines: Line[]): Cell[][] {
  return lines.flatMap(({ run, x, y }) => x.map((step, place) => [run.label, step, y[place] ?? null]));
}
