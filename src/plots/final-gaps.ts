import type { Data } from "plotly.js-dist";
import type { Figure } from "../core/figure";
import type { Results } from "../core/results";
import { atScale } from "../core/scales";
import { metricOf } from "../core/tasks";
import { scoreOf } from "../stats/divergence";
import type { Comparison, Pair } from "../stats/types";
import { describeMeasure } from "../stats/words/metric";
import { count, list } from "../stats/words/numbers";
import { armStyle, GREY, markerOnBar } from "./colours";
import {
  BARS_NOTE,
  chooseComparison,
  comparisonWarnings,
  describeGap,
  type GapOptions,
  gapAxisTitle,
  intervalTraces,
  marginTrace,
  NO_CANDIDATE,
  valueName,
  valueTitle,
  ZERO_LINE,
} from "./comparison";
import { axis, compact, emptyFigure, layout, paddedRange, rowAxis } from "./layout";
import { escapeLabel, label, namedAt, sentences } from "./text";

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
function pastPairs(results: Results, { sequential, reference, scale }: Comparison): Pair[] {
  const { runs, plan } = atScale(results, scale ?? undefined);
  return (sequential?.past ?? []).flatMap(({ label, loss }) => {
    const seed = runs.find((run) => run.label === label)?.pairKey;
    const partner = runs.find((run) => run.arm === reference && run.role === "seed" && run.pairKey === seed);
    const theirs = partner && scoreOf(partner, metricOf(plan));
    return partner && loss !== null && theirs != null
      ? { candidate: label, reference: partner.label, gap: loss - theirs }
      : [];
  });
}

function pairedGaps(results: Results, comparison: Comparison): Figure {
  const { candidate, reference, pairs, sequential } = comparison;
  const style = armStyle(results, candidate);
  const { colour, symbol } = style;
  const past = pastPairs(results, comparison);
  const all = [...pairs, ...past];
  const named = all.length <= MOST_NAMED_ROWS;
  const rows = Math.min(all.length, MOST_NAMED_ROWS);
  const names = named ? all.map((pair) => pair.candidate) : new Array<string>(rows).fill("");
  const framed = [
    ...all.map(({ gap }) => gap),
    ...(comparison.ci95 ?? []),
    comparison.margin,
    -comparison.margin,
  ];
  const points = (own: Pair[], name: string, color: string): Data => ({
    type: "scatter",
    mode: "markers",
    name,
    x: own.map((pair) => compact(pair.gap)),
    y: own.map((pair) => compact(all.indexOf(pair) * (named ? 1 : (rows - 1) / (all.length - 1)))),
    text: own.map((pair) => `${label(pair.candidate)} − ${label(pair.reference)}`),
    marker: { color, symbol: `${symbol}-open`, size: 8, line: { width: 2 } },
    hovertemplate: "%{x:+.3~g}<extra>%{text}</extra>",
  });
  const later =
    sequential?.past.map(({ label, divergence }) => `${label}${divergence ? " (diverged)" : ""}`) ?? [];
  const mean: Data = {
    type: "scatter",
    mode: "markers",
    name: "mean",
    x: [compact(comparison.gap)],
    y: [rows],
    marker: markerOnBar(style),
    hovertemplate: "mean %{x:+.3~g}<extra></extra>",
  };
  return {
    kind: "figure",
    title: `${candidate} − ${namedAt(reference, comparison)}: each seed's final gap`,
    caption: sentences(
      `The gap in ${describeMeasure(comparison)} between runs that share a seed.`,
      `Further ${comparison.better === "lower" ? "left" : "right"} is better. The mean of ${count(pairs.length, "pair")} is ${describeGap(comparison)}.`,
      comparison.ci90 && BARS_NOTE,
      later.length > 0 && `Past the stopping point, and not counted: ${list(later)}.`,
    ),
    warnings: comparisonWarnings(comparison),
    data: [
      points(pairs, "one seed", colour),
      ...(past.length > 0 ? [points(past, "past the stopping point", GREY)] : []),
      ...intervalTraces(comparison, colour, "x", rows),
      mean,
      marginTrace(comparison.margin, "x", [-1, rows + 1]),
    ],
    layout: layout({
      height: 140 + 22 * rows,
      xaxis: axis(gapAxisTitle(comparison), {
        range: paddedRange(framed),
        ...ZERO_LINE,
      }),
      yaxis: rowAxis([...names, "mean"]),
    }),
    table: {
      columns: ["candidate_run", "reference_run", "gap", ...(sequential ? ["counted"] : [])],
      rows: all.map((pair) => [
        pair.candidate,
        pair.reference,
        pair.gap,
        ...(sequential ? [!past.includes(pair)] : []),
      ]),
    },
  };
}

function finalValues(results: Results, comparison: Comparison): Figure {
  const title = `${comparison.candidate} and ${namedAt(comparison.reference, comparison)}: each run's ${valueName(comparison)}`;
  const warnings = comparisonWarnings(comparison);
  const sides = (["reference", "candidate"] as const).map((side) => ({
    arm: comparison[side],
    runs: comparison.runs[side].filter((run) => run.loss !== null),
  }));
  if (sides.some(({ runs }) => runs.length === 0)) {
    return emptyFigure(title, `There are no final values to compare. ${comparison.reason}`);
  }
  const data = sides.map(({ arm, runs }, row): Data => {
    const { colour, symbol } = armStyle(results, arm);
    return {
      type: "scatter",
      mode: "markers",
      x: runs.map((run) => compact(run.loss)),
      // Spread over the row, so that equal values do not hide one another.
      y: runs.map((_, place) => compact(row + 0.5 * ((place + 0.5) / runs.length - 0.5))),
      text: runs.map((run) => label(run.label)),
      marker: { color: colour, symbol, size: 9 },
      hovertemplate: "%{x:.5~g}<extra>%{text}</extra>",
    };
  });
  return {
    kind: "figure",
    title,
    caption: `Each run's ${describeMeasure(comparison)}; ${comparison.better} is better. The test is not paired, and the gap between the means is ${describeGap(comparison)}.`,
    warnings,
    data,
    layout: layout({
      height: 200,
      showlegend: false,
      xaxis: axis(escapeLabel(valueTitle(valueName(comparison), comparison))),
      yaxis: rowAxis(sides.map(({ arm }) => arm)),
    }),
    table: {
      columns: ["arm", "run", comparison.target ? "steps" : comparison.metric],
      rows: sides.flatMap(({ arm, runs }) => runs.map((run) => [arm, run.label, run.loss])),
    },
  };
}
