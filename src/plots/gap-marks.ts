/** How every figure draws a gap: a dot on its two intervals, between dashed lines at ±margin. */

import type { Row } from "../core/figure";
import type { Results } from "../core/results";
import type { Comparison } from "../stats/types";
import { figure } from "../stats/words/numbers";
import { type Axis, axis, paddedRange } from "./axes";
import { armStyle, type Look } from "./colours";
import { titled, valueName } from "./comparison";
import { dot, line, type Mark, rule } from "./marks";

export type Gap = Pick<Comparison, "gap" | "ci90" | "ci95">;

export const BARS_NOTE = "Thick bars are 90% intervals and thin bars 95%.";

export function gapColumns({ gap, ci90, ci95 }: Gap): Row {
  return { gap, ci90_low: ci90?.[0], ci90_high: ci90?.[1], ci95_low: ci95?.[0], ci95_high: ci95?.[1] };
}

/** It frames ±margin, and these gaps with their intervals. */
export function gapAxis(comparison: Comparison, gaps: Partial<Gap>[]): Axis {
  const { margin } = comparison;
  const range = paddedRange(
    [margin, -margin, ...gaps.flatMap(({ gap, ci95 }) => [gap ?? 0, ...(ci95 ?? [])])],
    0.1,
  );
  return axis(titled(`gap in ${valueName(comparison)}`, comparison), {
    range,
    zeroline: true,
    zerolinecolor: "#999999",
  });
}

export function marginRules({ margin }: Comparison, along: "x" | "y" = "y"): Mark[] {
  return [margin, -margin].map((at) => rule(along, at, { name: `margin ±${figure(margin)}` }));
}

/** The bars, then the dot. `at` is the place on the axis that does not hold the gap. */
export function gapMark(
  gap: Gap,
  look: Look & { tip?: string; size?: number },
  at: { x: number } | { y: number },
): Mark[] {
  const own = (value: number | null) => value;
  const value = `%{${"x" in at ? "y" : "x"}:+.3~g}`;
  const options = { x: own, y: own, tip: value, ...look, ...at };
  const interval = (level: 90 | 95, size: number) => {
    const tip = `${level}% interval ends at ${value}`;
    return line(gap[`ci${level}`] ?? [], { ...options, size, tip, dash: "solid", dots: 0, legend: false });
  };
  // Plotly's triangles and stars are small for their size.
  const size = /star|triangle/.test(look.symbol) ? 17 : 13;
  return [interval(95, 1.5), interval(90, 5), dot([gap.gap], { size, ...options })];
}

/** Gaps at one place stand this share of the axis apart, so that their intervals stay visible. */
const DODGE = 0.02;

/** Arms' gaps at their places along `xaxis`. Those that would hide one another stand side by side, by their `order`. */
export function gapsAlong(
  xaxis: Axis,
  results: Results,
  comparison: Comparison,
  points: (Gap & { arm: string; at: number; order?: number; tip: string })[],
): { marks: Mark[]; xaxis: Axis; yaxis: Axis } {
  const [low, high] = xaxis.range as [number, number];
  const isLog = xaxis.type === "log";
  const share = (at: number) => (isLog ? Math.log10(at) : at) / (high - low);
  const marks = points.flatMap((point) => {
    const together = points
      .filter(({ at }) => Math.abs(share(at) - share(point.at)) < DODGE / 2)
      .sort((a, b) => a.at - b.at || (a.order ?? 0) - (b.order ?? 0));
    const shift = (together.indexOf(point) - (together.length - 1) / 2) * DODGE * (high - low);
    const x = isLog ? point.at * 10 ** shift : point.at + shift;
    return gapMark(point, { ...armStyle(results, point.arm), tip: point.tip }, { x });
  });
  return { marks: [...marks, ...marginRules(comparison)], xaxis, yaxis: gapAxis(comparison, points) };
}
