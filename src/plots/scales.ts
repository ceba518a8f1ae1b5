import type { Data } from "plotly.js-dist";
import { InputError } from "../core/errors";
import type { Figure } from "../core/figure";
import type { RunRecord } from "../core/records";
import type { Results } from "../core/results";
import { scalesOf } from "../core/scales";
import { distinct, list } from "../stats/words/numbers";
import { armStyle, markerOnBar } from "./colours";
import { BARS_NOTE, gapAxisTitle, intervalTraces, marginTrace, ZERO_LINE } from "./comparison";
import { axis, compact, emptyFigure, layout, paddedRange } from "./layout";
import { attributedWarnings, type RankingOptions, rank } from "./ranking";
import { label, namedAt, sentences } from "./text";

export interface ScalesOptions extends RankingOptions {
  /**
   * The x axis: the reference's `"size"` in parameters, its `"tokens"` in a run, its `"batch"` in tokens, or each `"scale"`
   * by name. Default: the first of them that tells all the scales apart.
   */
  against?: keyof typeof QUANTITIES | "scale";
}

const QUANTITIES = {
  size: { name: "model size", unit: "parameters", of: (run: RunRecord) => run.n_params },
  tokens: {
    name: "training length",
    unit: "tokens in a run",
    of: ({ task: { recipe } }: RunRecord) => recipe.steps * recipe.batch * recipe.accumulate * recipe.context,
  },
  batch: {
    name: "batch size",
    unit: "tokens in an update",
    of: ({ task: { recipe } }: RunRecord) => recipe.batch * recipe.accumulate * recipe.context,
  },
};

/** Points at one place move apart by this share of the axis, so that their intervals stay visible. */
const DODGE = 0.025;

const SHORT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/**
 * Whether an answer carries over: each candidate's gap and its intervals at each of the study's scales.
 * @example show(plotScales(results, { against: "tokens" }))
 */
export function plotScales(results: Results, options: ScalesOptions = {}): Figure {
  const names = scalesOf(results.plan);
  const ranked = rank(results, options);
  const drawn = ranked.filter(({ gap }) => gap !== null).map(({ comparison }) => comparison);
  const [first] = drawn;
  if (names.length === 0 || !first) {
    return emptyFigure(
      "The gap at each scale",
      names.length > 0 ? "No scale has a gap yet." : "The study has no scales.",
    );
  }
  const scales = names.filter((name) => drawn.some(({ scale }) => scale === name));
  const records = scales.map(
    (scale) => results.runs.find((run) => run.scale === scale && run.arm === first.reference)?.record,
  );
  const valuesOf = (key: keyof typeof QUANTITIES) =>
    records.flatMap((record) => (record ? QUANTITIES[key].of(record) : []));
  const tellsApart = (key: keyof typeof QUANTITIES) => new Set(valuesOf(key)).size === scales.length;
  const { against = (["size", "tokens", "batch"] as const).find(tellsApart) ?? "scale" } = options;
  const quantity = against === "scale" ? undefined : QUANTITIES[against];
  const values = against === "scale" ? scales.map((_, place) => place) : valuesOf(against);
  if (values.length < scales.length) {
    throw new InputError(
      `The ${against} of these runs is not recorded. Draw them with { against: "scale" }.`,
    );
  }

  // Places are even along the axis: logarithms of a quantity, else the scales' order.
  const places = quantity ? values.map(Math.log10) : values;
  const toX = (place: number) => (quantity ? 10 ** place : place);
  const range = paddedRange([...places, Math.min(...places) - 0.2, Math.max(...places) + 0.2], 0.08);
  const indexOf = ({ scale }: typeof first) => scales.indexOf(scale as string);
  const data = drawn.flatMap((comparison): Data[] => {
    const { candidate, scale, gap, answer } = comparison;
    const together = drawn
      .filter((other) => values[indexOf(other)] === values[indexOf(comparison)])
      .sort((a, b) => indexOf(a) - indexOf(b) || a.candidate.localeCompare(b.candidate));
    const shift = (together.indexOf(comparison) - (together.length - 1) / 2) * DODGE * (range[1] - range[0]);
    const x = toX((places[indexOf(comparison)] as number) + shift);
    const style = armStyle(results, candidate);
    const point: Data = {
      ...{ type: "scatter", mode: "markers", name: label(candidate), x: [x], y: [compact(gap)] },
      marker: markerOnBar(style),
      showlegend: drawn.find((other) => other.candidate === candidate) === comparison,
      hovertemplate: `${label(scale ?? "")}: %{y:+.3~g}; no worse? ${answer}`,
    };
    return [...intervalTraces(comparison, style.colour, "y", x), point].map((trace) => ({
      ...trace,
      legendgroup: candidate,
    }));
  });
  const ticks = distinct(values);
  const tickText = (value: number) =>
    [
      ...(quantity ? [SHORT.format(value)] : []),
      ...scales.filter((_, at) => values[at] === value).map(label),
    ].join("<br>");
  const leftOut = ranked
    .filter(({ gap }) => gap === null)
    .map(({ comparison }) => namedAt(comparison.candidate, comparison));
  const framed = [
    first.margin,
    -first.margin,
    ...drawn.flatMap(({ gap, ci95 }) => [gap ?? 0, ...(ci95 ?? [])]),
  ];
  return {
    kind: "figure",
    title: quantity ? `The gap against ${quantity.name}` : "The gap at each scale",
    caption: sentences(
      `Each candidate's final gap to its reference; ${first.better} is better.`,
      drawn.some(({ ci90 }) => ci90) && BARS_NOTE,
      "No line joins the scales: nothing was measured between or beyond them.",
      leftOut.length > 0 && `Left out, having diverged or no gap: ${list(leftOut)}.`,
    ),
    warnings: attributedWarnings(ranked),
    data: [...data, marginTrace(first.margin, "y", [toX(range[0]), toX(range[1])])],
    layout: layout({
      xaxis: axis(quantity ? `${quantity.unit} (log scale)` : "scale", {
        type: quantity ? "log" : "linear",
        range,
        tickvals: ticks,
        ticktext: ticks.map(tickText),
      }),
      yaxis: axis(gapAxisTitle(first), { range: paddedRange(framed), ...ZERO_LINE }),
    }),
    table: {
      columns: [
        "scale",
        ...(quantity ? [quantity.unit] : []),
        "arm",
        "reference",
        "answer",
        "gap",
        "ci90_low",
        "ci90_high",
        "ci95_low",
        "ci95_high",
      ],
      rows: drawn.map((comparison) => {
        const { scale, candidate, reference, answer, gap, ci90, ci95 } = comparison;
        const figures = [gap, ci90?.[0], ci90?.[1], ci95?.[0], ci95?.[1]].map(compact);
        return [
          scale,
          ...(quantity ? [values[indexOf(comparison)] ?? null] : []),
          candidate,
          reference,
          answer,
          ...figures,
        ];
      }),
    },
  };
}
