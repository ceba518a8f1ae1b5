import { group } from "d3-array";
import type { Figure } from "../core/figure";
import type { Results } from "../core/results";
import { atScale } from "../core/scales";
import { armPairs } from "../core/tasks";
import type { Change, Timing } from "../stats/types";
import { distinct, figure, list, sentences } from "../stats/words/numbers";
import { type Axis, axis, paddedRange } from "./axes";
import { NO_CANDIDATE } from "./comparison";
import { isSame } from "./costs";
import { type Gap, gapColumns, gapPlot, gapsAlong } from "./gap-marks";
import { emptyFigure } from "./marks";
import {
  COSTS,
  type CostKey,
  cpuNote,
  type Ranked,
  type RankingOptions,
  rankingWarnings,
  rankOnOneMetric,
} from "./ranking";
import { namedAt, type ScaleOption } from "./text";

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
  const all = rankOnOneMetric(results, options).filter(
    ({ comparison }) => comparison.scale === (where?.scale ?? null),
  );
  const key = chooseCost(all, options.against ?? "memory");
  const { name, title: unit, per = 1 } = COSTS[key];
  const title = namedAt(`The gap against ${name}`, where);
  // A reference lies at zero, so an arm that is judged against another candidate has no true place here.
  const candidates = armPairs(results.plan).map(({ candidate }) => candidate);
  const reasons = group(all, ({ comparison, gap, savings }) => {
    if (candidates.includes(comparison.reference)) return "being judged against another candidate";
    return gap === null ? "having diverged or no gap" : !savings?.[key] && `with no measured ${name}`;
  });
  const drawn = reasons.get(false) ?? [];
  const names = (chosen: Ranked[]) => list(chosen.map(({ comparison }) => comparison.candidate));
  const leftOut = sentences(...[...reasons].map(([why, own]) => why && `Left out, ${why}: ${names(own)}.`));
  if (!drawn[0]) return emptyFigure(title, leftOut || NO_CANDIDATE);

  const point = (arm: string, cost: number, gap: Gap) => {
    return { ...gap, arm, at: cost / per, tip: `gap %{y:+.3~g} at ${figure(cost / per, 4)}` };
  };
  const pairs = drawn.flatMap(({ comparison, savings }) => {
    const cost = savings?.[key] as Change;
    return [
      point(comparison.reference, cost.reference, { gap: 0, ci90: null, ci95: null }),
      point(comparison.candidate, cost.candidate, comparison),
    ];
  });
  const points = pairs.filter(({ arm }, at) => pairs.findIndex((other) => other.arm === arm) === at);
  const xaxis = costAxis(unit, points);
  const first = drawn[0].comparison;
  const timing = ({ savings }: Ranked) => savings?.[key] as Partial<Timing>;
  const unclear = drawn.filter((one) => timing(one).ci95 && !timing(one).differs);
  const lone = drawn.filter((one) => timing(one).ci95 === null);
  return gapPlot(first, points, {
    title,
    caption: [
      `Each arm's final gap to its reference, which lies at zero. ${first.better === "lower" ? "Lower" : "Higher"} and further ${key === "tokensPerSecond" ? "right" : "left"} is better.`,
      distinct(drawn.map(({ comparison }) => comparison.reference)).length > 1 &&
        `The references differ: ${drawn.map(({ comparison }) => `${comparison.candidate} − ${comparison.reference}`).join(", ")}.`,
      (key === "stepMs" || key === "tokensPerSecond") && cpuNote(drawn),
      unclear.length > 0 && `The runs show no clear change of ${name} for ${names(unclear)}.`,
      lone.length > 0 && `The ${name} rests on one run for ${names(lone)}.`,
      "Arms of nearly equal cost, if any, stand side by side.",
      leftOut,
    ],
    warnings: rankingWarnings(drawn),
    marks: gapsAlong(xaxis, results, points),
    xaxis,
    rows: points.map((one) => ({ arm: one.arm, [unit]: one.at, ...gapColumns(one) })),
  });
}

/** From zero, unless the costs are so close that they would then hide one another. */
function costAxis(title: string, points: { at: number }[]): Axis {
  const costs = points.map(({ at }) => at);
  const [low, high] = paddedRange(costs, 0);
  const range: Axis["range"] = low < 0.75 * high ? [0, 1.08 * high] : paddedRange(costs, 0.15);
  return axis(title, { range, exponentformat: "SI", ...(low === high && { tickvals: [low] }) });
}
