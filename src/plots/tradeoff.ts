import { extent, group } from "d3-array";
import type { Figure } from "../core/figure";
import type { Results } from "../core/results";
import { atScale } from "../core/scales";
import { armPairs } from "../core/tasks";
import { SIDES } from "../stats/sides";
import type { Change, Interval, Timing, Tradeoff } from "../stats/types";
import { describeDirection } from "../stats/words/metric";
import { distinct, figure, list, namedAt, sentences } from "../stats/words/numbers";
import { hasFairGap } from "../verdict/brief";
import { axis, paddedRange } from "./axes";
import { COSTS, type CostKey, isSame } from "./costs";
import { gapColumns, gapPlot, gapsAlong } from "./gap-marks";
import { emptyFigure } from "./marks";
import { NO_CANDIDATE, type ScaleOption } from "./missing";
import { cpuNote, type RankingOptions, rankingWarnings, rankOnOneMetric } from "./ranking";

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

export function chooseCost(ranked: Tradeoff[], against: keyof typeof CHOICES): CostKey {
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
  const scale = where?.scale ?? null;
  const all = rankOnOneMetric(results, options).filter((one) => one.scale === scale);
  const key = chooseCost(all, options.against ?? "memory");
  const { name, per = 1 } = COSTS[key];
  const title = namedAt(`The gap against ${name}`, where);
  // A reference lies at zero, so an arm that is judged against another candidate has no true place here.
  const candidates = armPairs(results.plan).map(({ candidate }) => candidate);
  const reasons = group(all, (one) => {
    if (candidates.includes(one.reference)) return "being judged against another candidate";
    if (!hasFairGap(one)) return "having diverged or no gap";
    return !one.savings?.[key] && `with no ${name} to compare`;
  });
  const drawn = reasons.get(false) ?? [];
  const names = (chosen: Tradeoff[]) => list(chosen.map(({ candidate }) => candidate));
  const leftOut = sentences(...[...reasons].map(([why, own]) => why && `Left out, ${why}: ${names(own)}.`));
  const [first] = drawn;
  if (!first) return emptyFigure(title, leftOut || NO_CANDIDATE);

  const costOf = ({ savings }: Tradeoff) => savings?.[key] as Change & Partial<Timing>;
  // Arms that were timed beside different runs did not take turns with each other, so only their ratios compare.
  const baselines = distinct(drawn.map((one) => costOf(one).reference));
  const isRelative = "ci95" in costOf(first) && baselines.length > 1;
  const unit = isRelative ? `${name}, as a multiple of the reference's` : COSTS[key].title;
  const pairs = drawn.flatMap((one) =>
    SIDES.map((side) => {
      const at = costOf(one)[side] / (isRelative ? costOf(one).reference : per);
      const gap = side === "candidate" ? one : { gap: 0, ci90: null, ci95: null };
      return { ...gap, arm: one[side], at, tip: `gap %{y:+.3~g} at ${figure(at, 4)}` };
    }),
  );
  const points = pairs.filter(({ arm }, at) => pairs.findIndex((other) => other.arm === arm) === at);
  // From zero, unless the costs are so close that they would then hide one another.
  const [low = 0, high = 0] = extent(points, ({ at }) => at);
  const range: Interval = low < 0.75 * high ? [0, 1.08 * high] : paddedRange([low, high], 0.15);
  const xaxis = axis(unit, { range, exponentformat: "SI", ...(low === high && { tickvals: [low] }) });
  const unclear = drawn.filter((one) => costOf(one).ci95 && !costOf(one).differs);
  const lone = drawn.filter((one) => costOf(one).ci95 === null);
  return gapPlot(first, points, {
    title,
    caption: [
      `Each arm's final gap to its reference, which lies at zero; ${describeDirection(first)}. Further ${key === "tokensPerSecond" ? "right" : "left"} costs less.`,
      distinct(drawn.map(({ reference }) => reference)).length > 1 &&
        `The references differ: ${drawn.map((one) => `${one.candidate} − ${one.reference}`).join(", ")}.`,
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
