import type { Data } from "plotly.js-dist";
import type { Results } from "../core/results";
import type { Change } from "../stats/types";
import { armStyle, markerOnBar } from "./colours";
import { intervalTraces } from "./comparison";
import { compact } from "./layout";
import type { Ranked } from "./ranking";
import { label } from "./text";

/** Arms of equal cost move apart by this share of the axis, so that their intervals stay visible. */
const DODGE = 0.018;

interface Point {
  arm: string;
  cost: number;
  gap: number;
  intervals: Pick<Ranked["comparison"], "ci90" | "ci95">;
}

/** The drawn candidates, and their references at a gap of zero. */
export function toPoints(drawn: Ranked[], key: "bytesPerParameter" | "stepMs" | "tokensPerSecond"): Point[] {
  const points = new Map<string, Point>();
  for (const { comparison, savings, gap } of drawn) {
    const { candidate, reference } = comparison;
    const cost = savings?.[key] as Change;
    const none = { ci90: null, ci95: null };
    if (!points.has(reference))
      points.set(reference, { arm: reference, cost: cost.reference, gap: 0, intervals: none });
    points.set(candidate, {
      arm: candidate,
      cost: cost.candidate,
      gap: gap as number,
      intervals: comparison,
    });
  }
  return [...points.values()];
}

/** Each point's x, on an axis `width` wide, moved just clear of the one before it in order of cost. */
export function dodge(points: Point[], width: number): number[] {
  const places = new Map<Point, number>();
  let previous = -Infinity;
  for (const point of points.toSorted((a, b) => a.cost - b.cost)) {
    previous = Math.max(point.cost, previous + DODGE * width);
    places.set(point, previous);
  }
  return points.map((point) => places.get(point) as number);
}

export function pointTraces(results: Results, { arm, cost, gap, intervals }: Point, x: number): Data[] {
  const style = armStyle(results, arm);
  const marker: Data = {
    type: "scatter",
    mode: "markers",
    name: label(arm),
    x: [x],
    y: [compact(gap)],
    customdata: [cost],
    marker: markerOnBar(style),
    hovertemplate: "gap %{y:+.3~g} at %{customdata:,.4~r}",
  };
  return [...intervalTraces(intervals, style.colour, "y", x), marker].map((trace) => ({
    ...trace,
    legendgroup: arm,
  }));
}
