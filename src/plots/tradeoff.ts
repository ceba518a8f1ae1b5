import type { Data } from "plotly.js-dist";
import type { Figure } from "../core/figure";
import type { Results } from "../core/results";
import { atScale } from "../core/scales";
import type { Change, Timing } from "../stats/types";
import { distinct, list } from "../stats/words/numbers";
import { armStyle, markerOnBar } from "./colours";
import { BARS_NOTE, gapAxisTitle, intervalTraces, marginTrace, NO_CANDIDATE, ZERO_LINE } from "./comparison";
import { isSame } from "./costs";
import { axis, compact, emptyFigure, layout, paddedRange } from "./layout";
import { type CostKey, cpuNote, type Ranked, type RankingOptions, rank, rankingWarnings } from "./ranking";
import { label, namedAt, type ScaleOption, sentences } from "./text";

export interface TradeoffOptions extends RankingOptions, ScaleOption {
  /**
   * The cost on the x axis: `"bytes"` per parameter, the optimizer's `"stepTime"` from the probes, or whole training
   * steps' `"throughput"`. `"memory"` is the bytes where the arms differ in them, else the peak, and `"speed"` is the
   * throughput, or a command's wall time. Default: `"memory"`.
   */
  against?: keyof typeof CHOICES;
}

const CHOICES = {
  bytes: ["bytesPerParameter"],
  stepTime: ["stepMs"],
  throughput: ["tokensPerSecond"],
  memory: ["bytesPerParameter", "peakBytes", "peakGpuBytes", "peakHostBytes"],
  speed: ["tokensPerSecond", "wallSeconds"],
} as const;

const MIB = 2 ** 20;

const AXES: Record<CostKey, { name: string; unit: string; per?: number }> = {
  bytesPerParameter: { name: "memory", unit: "bytes per parameter" },
  peakBytes: { name: "peak memory", unit: "peak memory (MiB)", per: MIB },
  peakGpuBytes: { name: "peak GPU memory", unit: "peak GPU memory (MiB)", per: MIB },
  peakHostBytes: { name: "peak CPU memory", unit: "peak CPU memory (MiB)", per: MIB },
  stepMs: { name: "optimizer step time", unit: "optimizer step (ms)" },
  tokensPerSecond: { name: "training speed", unit: "tokens per second" },
  wallSeconds: { name: "wall time", unit: "wall time (s)" },
};

export function chooseCost(ranked: Ranked[], against: keyof typeof CHOICES): CostKey {
  const keys: readonly [CostKey, ...CostKey[]] = CHOICES[against];
  const costs = (key: CostKey) => ranked.flatMap(({ savings }) => savings?.[key] ?? []);
  const tells = (key: CostKey) => costs(key).some((cost) => key !== "bytesPerParameter" || !isSame(cost));
  return keys.find(tells) ?? keys[0];
}

/**
 * What each arm costs in quality against what it saves: its gap with intervals, over memory or time.
 * @example show(plotTradeoff(results, { against: "stepTime" }))
 */
export function plotTradeoff(study: Results, options: TradeoffOptions = {}): Figure {
  const results = atScale(study, options.scale ?? options.comparisons?.[0]?.scale ?? undefined);
  const [where] = results.plan.arms;
  const all = rank(results, options).filter(({ comparison }) => comparison.scale === (where?.scale ?? null));
  const key = chooseCost(all, options.against ?? "memory");
  const { name, unit } = AXES[key];
  const title = namedAt(`The gap against ${name}`, where);
  // A reference lies at zero, so an arm that is judged against another candidate has no true place here.
  const chained = all.filter(({ comparison }) =>
    results.plan.arms.some(({ name, reference }) => name === comparison.reference && reference !== null),
  );
  const ranked = all.filter((entry) => !chained.includes(entry));
  const drawn = ranked.filter(({ gap, savings }) => gap !== null && savings?.[key]);
  const names = (chosen: Ranked[]) => list(chosen.map(({ comparison }) => comparison.candidate));
  const noGap = ranked.filter(({ gap }) => gap === null);
  const noCost = ranked.filter(({ gap, savings }) => gap !== null && !savings?.[key]);
  const leftOut = sentences(
    chained.length > 0 && `Left out, being judged against another candidate: ${names(chained)}.`,
    noGap.length > 0 && `Left out, having diverged or no gap: ${names(noGap)}.`,
    noCost.length > 0 && `Left out, with no measured ${name}: ${names(noCost)}.`,
  );
  if (!drawn[0]) return emptyFigure(title, leftOut || NO_CANDIDATE);

  const points = toPoints(drawn, key);
  const span = paddedRange([0, ...points.map(({ cost }) => cost)], 0.08);
  const first = drawn[0].comparison;
  const { margin } = first;
  const framed = [
    margin,
    -margin,
    ...points.flatMap(({ gap, intervals }) => [gap, ...(intervals.ci95 ?? [])]),
  ];
  const places = dodge(points, span[1] - span[0]);
  const unclear = drawn.filter(({ savings }) => (savings?.[key] as Timing | undefined)?.differs === false);
  return {
    kind: "figure",
    title,
    caption: sentences(
      `Each arm's final gap to its reference, which lies at zero. ${first.better === "lower" ? "Lower" : "Higher"} and further ${key === "tokensPerSecond" ? "right" : "left"} is better.`,
      distinct(drawn.map(({ comparison }) => comparison.reference)).length > 1 &&
        `The references differ: ${drawn.map(({ comparison }) => `${comparison.candidate} − ${comparison.reference}`).join(", ")}.`,
      (key === "stepMs" || key === "tokensPerSecond") && cpuNote(drawn),
      unclear.length > 0 && `The runs show no clear change of ${name} for ${names(unclear)}.`,
      drawn.some(({ comparison }) => comparison.ci90) && BARS_NOTE,
      places.some((x, at) => x !== points[at]?.cost) && "Arms of nearly equal cost are drawn slightly apart.",
      leftOut,
    ),
    warnings: rankingWarnings(drawn),
    data: [
      ...points.flatMap((point, at) => pointTraces(results, point, places[at] as number)),
      marginTrace(margin, "y", [0, span[1]]),
    ],
    layout: layout({
      xaxis: axis(unit, {
        range: [0, Math.max(span[1], ...places.map((x) => x * 1.03))],
        exponentformat: "SI",
      }),
      yaxis: axis(gapAxisTitle(first), { range: paddedRange(framed), ...ZERO_LINE }),
    }),
    table: {
      columns: ["arm", unit, "gap", "ci90_low", "ci90_high", "ci95_low", "ci95_high"],
      rows: points.map(({ arm, cost, gap, intervals: { ci90, ci95 } }) => [
        arm,
        ...[cost, gap, ci90?.[0], ci90?.[1], ci95?.[0], ci95?.[1]].map(compact),
      ]),
    },
  };
}

/** Arms of equal cost move apart by this share of the axis, so that their intervals stay visible. */
const DODGE = 0.018;

interface Point {
  arm: string;
  cost: number;
  gap: number;
  intervals: Pick<Ranked["comparison"], "ci90" | "ci95">;
}

/** The drawn candidates, and their references at a gap of zero. */
function toPoints(drawn: Ranked[], key: CostKey): Point[] {
  const { per = 1 } = AXES[key];
  const points = new Map<string, Point>();
  for (const { comparison, savings, gap } of drawn) {
    const { candidate, reference } = comparison;
    const cost = savings?.[key] as Change;
    const none = { ci90: null, ci95: null };
    if (!points.has(reference))
      points.set(reference, { arm: reference, cost: cost.reference / per, gap: 0, intervals: none });
    points.set(candidate, {
      arm: candidate,
      cost: cost.candidate / per,
      gap: gap as number,
      intervals: comparison,
    });
  }
  return [...points.values()];
}

/** Each point's x, on an axis `width` wide, moved just clear of the one before it in order of cost. */
function dodge(points: Point[], width: number): number[] {
  const places = new Map<Point, number>();
  let previous = -Infinity;
  for (const point of points.toSorted((a, b) => a.cost - b.cost)) {
    previous = Math.max(point.cost, previous + DODGE * width);
    places.set(point, previous);
  }
  return points.map((point) => places.get(point) as number);
}

function pointTraces(results: Results, { arm, cost, gap, intervals }: Point, x: number): Data[] {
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
