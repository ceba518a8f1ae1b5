import type { Figure } from "../core/figure";
import type { Results } from "../core/results";
import { metricOf } from "../core/tasks";
import { scoreOf } from "../stats/divergence";
import type { Comparison, Pair } from "../stats/types";
import { describeMeasure } from "../stats/words/metric";
import { count, list } from "../stats/words/numbers";
import { axis, rowAxis } from "./axes";
import { armStyle, GREY } from "./colours";
import {
  chooseComparison,
  comparisonWarnings,
  describeGap,
  type GapOptions,
  gapName,
  NO_CANDIDATE,
  resultsOf,
  valueName,
  valueTitle,
} from "./comparison";
import { gapMark, gapPlot } from "./gap-marks";
import { dot, emptyFigure, plot } from "./marks";
import { namedAt } from "./text";

/** With more pairs than this, rows are too thin for a name each. */
const MOST_NAMED_ROWS = 20;

/**
 * The numbers behind a verdict: each seed's final gap, with their mean, its intervals and ±margin.
 * Runs that are not paired have no gap of their own, so their final values are drawn.
 */
export function plotFinalGaps(results: Results, options: GapOptions = {}): Figure {
  const comparison = chooseComparison(results, options);
  if (!comparison) return emptyFigure("Each seed's final gap", NO_CANDIDATE);
  return comparison.pairs.length > 0 ? pairedGaps(results, comparison) : finalValues(results, comparison);
}

/** The gaps of the runs that finished after the answer was decided. */
function pastPairs(results: Results, comparison: Comparison): Pair[] {
  const { sequential, reference } = comparison;
  const { runs, plan } = resultsOf(results, comparison);
  return (sequential?.past ?? []).flatMap(({ label, loss }) => {
    const seed = runs.find((run) => run.label === label)?.pairKey;
    const partner = runs.find((run) => run.arm === reference && run.role === "seed" && run.pairKey === seed);
    const theirs = partner && scoreOf(partner, metricOf(plan));
    if (!partner || loss === null || theirs == null) return [];
    return { candidate: label, reference: partner.label, gap: loss - theirs };
  });
}

function pairedGaps(results: Results, comparison: Comparison): Figure {
  const { candidate, pairs, sequential } = comparison;
  const look = armStyle(results, candidate);
  const past = pastPairs(results, comparison);
  const all = [...pairs, ...past];
  const rows = Math.min(all.length, MOST_NAMED_ROWS);
  const names = all.slice(0, rows).map((pair) => (all.length > rows ? "" : pair.candidate));
  const y = (pair: Pair) => (all.indexOf(pair) * (rows - 1)) / (all.length - 1 || 1);
  const text = (pair: Pair) => `${pair.candidate} − ${pair.reference}`;
  const seed = {
    x: "gap",
    y,
    text,
    symbol: `${look.symbol}-open`,
    tip: "%{x:+.3~g}<extra>%{text}</extra>",
  } as const;
  const later =
    sequential?.past.map(({ label, divergence }) => `${label}${divergence ? " (diverged)" : ""}`) ?? [];
  return gapPlot(comparison, [comparison, ...all], {
    title: `${gapName(results, comparison)}: each seed's final gap`,
    caption: [
      `The gap in ${describeMeasure(comparison)} between runs that share a seed.`,
      `Further ${comparison.better === "lower" ? "left" : "right"} is better. The mean of ${count(pairs.length, "pair")} is ${describeGap(comparison)}.`,
      later.length > 0 && `Past the stopping point, and not counted: ${list(later)}.`,
    ],
    marks: [
      dot(pairs, { ...seed, name: "one seed", colour: look.colour }),
      past.length > 0 ? dot(past, { ...seed, name: "past the stopping point", colour: GREY }) : [],
      gapMark(comparison, { ...look, name: "mean" }, { y: rows }),
    ],
    height: 140 + 22 * rows,
    yaxis: rowAxis([...names, "mean"]),
    rows: all.map((pair) => ({
      candidate_run: pair.candidate,
      reference_run: pair.reference,
      gap: pair.gap,
      ...(sequential && { counted: !past.includes(pair) }),
    })),
  });
}

function finalValues(results: Results, comparison: Comparison): Figure {
  const title = `${comparison.candidate} and ${namedAt(comparison.reference, comparison)}: each run's ${valueName(comparison)}`;
  const sides = (["reference", "candidate"] as const).map((side) => ({
    arm: comparison[side],
    runs: comparison.runs[side].filter((run) => run.loss !== null),
  }));
  if (sides.some(({ runs }) => runs.length === 0)) {
    return emptyFigure(title, `There are no final values to compare. ${comparison.reason}`);
  }
  const column = comparison.target ? "steps" : comparison.metric;
  return plot({
    title,
    caption: [
      `Each run's ${describeMeasure(comparison)}; ${comparison.better} is better.`,
      `The test is not paired, and the gap between the means is ${describeGap(comparison)}.`,
    ],
    warnings: comparisonWarnings(comparison),
    marks: sides.map(({ arm, runs }, row) => {
      // Spread over the row, so that equal values do not hide one another.
      const y = (_: unknown, place: number) => row + 0.5 * ((place + 0.5) / runs.length - 0.5);
      const tip = "%{x:.5~g}<extra>%{text}</extra>";
      return dot(runs, { ...armStyle(results, arm), x: "loss", y, text: "label", tip, legend: false });
    }),
    height: 200,
    xaxis: axis(valueTitle(valueName(comparison), comparison)),
    yaxis: rowAxis(sides.map(({ arm }) => arm)),
    rows: sides.flatMap(({ arm, runs }) => runs.map((run) => ({ arm, run: run.label, [column]: run.loss }))),
  });
}
