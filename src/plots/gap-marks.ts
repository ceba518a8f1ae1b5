/** How every figure draws a gap: a dot on its two intervals, between dashed lines at ±margin. */

import type { Figure, Row } from "../core/figure";
import type { Results } from "../core/results";
import type { Comparison } from "../stats/types";
import { titled, valueName } from "../stats/words/metric";
import { figure } from "../stats/words/numbers";
import { warningsOf } from "../verdict/brief";
import { type Axis, axis, paddedRange, ZERO_LINE } from "./axes";
import { armStyle, type Look } from "./colours";
import { dot, line, type Mark, type Plot, plot, rule } from "./marks";

export type Gap = Pick<Comparison, "gap" | "ci90" | "ci95">;

const BARS_NOTE = "Thick bars are 90% intervals and thin bars 95%.";

export function gapColumns({ gap, ci90, ci95 }: Gap): Row {
  return { gap, ci90_low: ci90?.[0], ci90_high: ci90?.[1], ci95_low: ci95?.[0], ci95_high: ci95?.[1] };
}

/** A range for ±margin, and for these gaps with their intervals. */
export function gapRange({ margin }: Comparison, gaps: Partial<Gap>[]): [number, number] {
  const ends = gaps.flatMap(({ gap, ci95 }) => [gap ?? 0, ...(ci95 ?? [])]);
  return paddedRange([margin, -margin, ...ends], 0.1);
}

/** A plot that frames these gaps on the axis that it is not given. By default it has the comparison's warnings. */
export function gapPlot(comparison: Comparison, gaps: Partial<Gap>[], given: Plot): Figure {
  const along = given.xaxis ? "y" : "x";
  const { margin } = comparison;
  const title = titled(`gap in ${valueName(comparison)}`, comparison);
  const margins = [margin, -margin].map((at) => rule(along, at, { name: `margin ±${figure(margin)}` }));
  return plot({
    warnings: warningsOf(comparison),
    [`${along}axis`]: axis(title, { range: gapRange(comparison, gaps), ...ZERO_LINE }),
    ...given,
    caption: [...given.caption, gaps.some(({ ci90 }) => ci90) && BARS_NOTE],
    marks: [...given.marks, margins],
  });
}

/** On the axis that does not hold the gap. */
type Place = { x: number } | { y: number };

/** The bars, then the dot. */
export function gapMark(gap: Gap, look: Look & { tip?: string; size?: number }, at: Place): Mark[] {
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

type PlacedGap = Gap & { arm: string; at: number; order?: number; tip: string };

/** Arms' gaps at their places along `xaxis`. Those that would hide one another stand side by side, by their `order`. */
export function gapsAlong(xaxis: Axis, results: Results, points: PlacedGap[]): Mark[] {
  const [low, high] = xaxis.range as [number, number];
  const isLog = xaxis.type === "log";
  const share = (at: number) => (isLog ? Math.log10(at) : at) / (high - low);
  return points.flatMap((point) => {
    const together = points
      .filter(({ at }) => Math.abs(share(at) - share(point.at)) < DODGE / 2)
      .sort((a, b) => a.at - b.at || (a.order ?? 0) - (b.order ?? 0));
    const shift = (together.indexOf(point) - (together.length - 1) / 2) * DODGE * (high - low);
    const x = isLog ? point.at * 10 ** shift : point.at + shift;
    return gapMark(point, { ...armStyle(results, point.arm), tip: point.tip }, { x });
  });
}
