import { sort } from "d3-array";
import type { TextTable } from "../core/figure";
import { worseSign } from "../core/metric";
import type { Results } from "../core/results";
import { severity } from "../stats/decision";
import { summarizeSavings } from "../stats/savings";
import type { Change, Comparison, Savings, Timing, Tradeoff } from "../stats/types";
import {
  describeDirection,
  describeMeasure,
  hasSeveralMetrics,
  titled,
  valueName,
} from "../stats/words/metric";
import { distinct, figure, list, namedAt, whole } from "../stats/words/numbers";
import { describeAnswer, describeGap, hasFairGap, warningsOf } from "../verdict/brief";
import { compareStudy } from "../verdict/study";
import { COSTS, type CostKey, cpuTimesNote } from "./costs";
import { textTable } from "./marks";
import { type MetricOption, NO_CANDIDATE, onMetric } from "./missing";

export interface RankingOptions extends MetricOption {
  /** The comparisons to rank. Default: `compareStudy(results)`. */
  comparisons?: Comparison[];
}

export function withSavings(comparison: Comparison, all: Savings[]): Tradeoff {
  const { candidate, scale } = comparison;
  return { ...comparison, savings: all.find((one) => one.candidate === candidate && one.scale === scale) };
}

/** Only gaps in one metric, to one reference, at one scale compare. */
export function areRivals(a: Comparison, b: Comparison): boolean {
  return a.reference === b.reference && a.scale === b.scale && a.metric === b.metric;
}

/** Each group of rivals, by answer and then by gap. */
export function rank(results: Results, options: RankingOptions): Tradeoff[] {
  const { comparisons: all = compareStudy(results), metric } = options;
  const comparisons = metric === undefined ? all : onMetric(all, metric);
  const savings = summarizeSavings(results);
  const ranked = comparisons.map((comparison) => withSavings(comparison, savings));
  const group = (one: Comparison) => comparisons.findIndex((other) => areRivals(other, one));
  const shortfall = (one: Comparison) =>
    hasFairGap(one) ? worseSign(one) * Number(one.gap) : Number.MAX_VALUE;
  return sort(ranked, group, severity, shortfall);
}

/** For a figure, whose one axis holds one metric. */
export function rankOnOneMetric(results: Results, options: RankingOptions): Tradeoff[] {
  const ranked = rank(results, options);
  return ranked.filter(({ metric }) => metric === ranked[0]?.metric);
}

/** The warnings of the arms drawn, and one more if their gaps were not measured alike. */
export function rankingWarnings(ranked: Tradeoff[]): string[] {
  const all = ranked.filter(hasFairGap);
  // An arm of another length is read at its own end on purpose.
  const bases = distinct(all.filter(({ step }) => step !== null).map(describeMeasure));
  const kinds = distinct(all.map(({ scale, metric }) => `${scale} ${metric}`));
  const isUnlike = bases.length > 1 && kinds.length === 1;
  const unlike = isUnlike ? [`These gaps were not measured alike: ${list(bases)}.`] : [];
  return [...unlike, ...attributedWarnings(all)];
}

/** Each warning once. One that holds for some of the comparisons alone starts with their scales or candidates. */
export function attributedWarnings(ranked: Tradeoff[]): string[] {
  const all = ranked.map((entry) => ({ ...entry, texts: warningsOf(entry) }));
  return distinct(all.flatMap(({ texts }) => texts)).map((warning) => {
    const concerned = all.filter(({ texts }) => texts.includes(warning));
    if (concerned.length === all.length) return warning;
    const scales = distinct(concerned.flatMap(({ scale }) => scale ?? []));
    const candidates = distinct(concerned.map(({ candidate }) => candidate));
    const isAll = (holds: (one: Comparison) => boolean) => all.filter(holds).length === concerned.length;
    if (isAll(({ scale }) => scale !== null && scales.includes(scale)))
      return `At ${list(scales)}: ${warning}`;
    if (!isAll(({ candidate }) => candidates.includes(candidate)))
      return `For ${list(concerned.map((one) => namedAt(one.candidate, one)))}: ${warning}`;
    return warning.startsWith(`${list(candidates)} `) ? warning : `For ${list(candidates)}: ${warning}`;
  });
}

export function cpuNote(ranked: Tradeoff[]): string | false {
  const timings = ranked.flatMap(({ savings }) => [savings?.stepMs, savings?.tokensPerSecond]);
  return cpuTimesNote(timings.map((timing) => timing?.device));
}

/** "7.125 (16)": the candidate's cost, and its reference's. */
function bothCosts(key: CostKey, cost: (Change & Partial<Timing>) | null | undefined): string {
  if (!cost) return "not compared";
  const { per = 1, digits } = COSTS[key];
  const format = (value: number) => (digits ? figure(value, digits) : whole(value / per));
  const doubt = cost.ci95 ? ", no clear change" : ", in one run";
  return `${format(cost.candidate)} (${format(cost.reference)})${cost.differs === false ? doubt : ""}`;
}

/** Every candidate on every metric, or on the one given, in order of its answer and its gap, with its memory and speed beside its reference's. */
export function rankingTable(results: Results, options: RankingOptions = {}): TextTable {
  const title = "The arms, ranked by their answer and gap";
  const ranked = rank(results, options);
  const [first] = ranked;
  if (!first) return textTable(title, [NO_CANDIDATE], []);
  const keys = (Object.keys(COSTS) as CostKey[]).filter((key) => ranked.some((one) => one.savings?.[key]));
  const [scaled, several] = [ranked.some(({ scale }) => scale !== null), hasSeveralMetrics(ranked)];
  const metricOf = (one: Comparison) => `${titled(valueName(one), one)}, ${describeDirection(one)}`;
  const rows = ranked.map((comparison) => ({
    arm: comparison.candidate,
    reference: comparison.reference,
    ...(scaled && { scale: comparison.scale }),
    ...(several && { metric: metricOf(comparison) }),
    answer: comparison.answer,
    verdict: describeAnswer(comparison).slice(1).join(", ") || comparison.verdict,
    [several ? "gap" : titled("gap", first)]: hasFairGap(comparison) ? describeGap(comparison) : "none",
    ...Object.fromEntries(keys.map((key) => [COSTS[key].title, bothCosts(key, comparison.savings?.[key])])),
  }));
  const caption = [
    'The answer is to "is it no worse?", and the verdict to "does it differ?".',
    !several && !first.assumed && `A ${first.better} gap is better.`,
    `Arms are ranked among those with the same ${list([scaled && "scale", several && "metric", "reference"].filter((one) => one !== false))}, whose costs are in brackets.`,
    "Arms whose intervals overlap may be in either order.",
    cpuNote(ranked),
  ];
  return textTable(title, caption, rows, rankingWarnings(ranked));
}
