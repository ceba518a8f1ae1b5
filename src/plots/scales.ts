import { sort } from "d3-array";
import type { Figure } from "../core/figure";
import type { RunRecord } from "../core/records";
import type { Results } from "../core/results";
import { scalesOf } from "../core/scales";
import type { Comparison } from "../stats/types";
import { describeDirection } from "../stats/words/metric";
import { distinct, list, namedAt } from "../stats/words/numbers";
import { hasFairGap } from "../verdict/brief";
import { axis, paddedRange } from "./axes";
import { gapColumns, gapPlot, gapsAlong } from "./gap-marks";
import { emptyFigure, label } from "./marks";
import { attributedWarnings, type RankingOptions, rankOnOneMetric } from "./ranking";

export interface ScalesOptions extends RankingOptions {
  /**
   * The x axis: the reference's `"size"` in parameters, its `"tokens"` in a run, its `"batch"` in tokens, a command's
   * variable, or each `"scale"` by name. Default: the first of them that tells all the scales apart.
   */
  against?: keyof typeof RECORDED | "scale" | (string & {});
}

const tokensInUpdate = ({ task: { recipe } }: RunRecord) => recipe.batch * recipe.accumulate * recipe.context;
const tokensInRun = (run: RunRecord) => run.task.recipe.steps * tokensInUpdate(run);

const RECORDED = {
  size: { name: "model size", unit: "parameters", of: (run: RunRecord) => run.n_params },
  tokens: { name: "training length", unit: "tokens in a run", of: tokensInRun },
  batch: { name: "batch size", unit: "tokens in an update", of: tokensInUpdate },
};

/** What is known of all these scales as a positive number. */
function quantitiesOf({ runs, plan }: Results, scales: string[], arm: string) {
  const records = scales.map((scale) => runs.find((run) => run.scale === scale && run.arm === arm)?.record);
  const vars = scales.map((scale) => plan.arms.find((one) => one.scale === scale && one.name === arm)?.vars);
  return [
    ...Object.entries(RECORDED).map(([key, { of, name, unit }]) => {
      return { key, name, unit, values: records.map((record) => (record ? of(record) : 0)) };
    }),
    ...Object.keys(vars[0] ?? {}).map((key) => {
      return { key, name: key, unit: key, values: vars.map((own) => Number(own?.[key])) };
    }),
  ].filter(({ values }) => values.every((value) => value > 0) && distinct(values).length > 1);
}

const SHORT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/**
 * Whether an answer carries over: each candidate's gap and its intervals at each of the study's scales.
 * @example show(plotScales(results, { against: "tokens" }))
 */
export function plotScales(results: Results, options: ScalesOptions = {}): Figure {
  const names = scalesOf(results.plan);
  const ranked = rankOnOneMetric(results, options);
  const order = ({ candidate }: Comparison) => results.plan.arms.findIndex(({ name }) => name === candidate);
  const drawn = sort(ranked.filter(hasFairGap), order);
  const [first] = drawn;
  const title = "The gap at each scale";
  if (names.length === 0) return emptyFigure(title, "The study has no scales.");
  if (!first) return emptyFigure(title, "No scale has a gap yet.");

  const scales = names.filter((name) => drawn.some(({ scale }) => scale === name));
  const tuned = results.plan.arms.flatMap(({ tuning = [] }) => tuning.map(({ setting }) => setting));
  const { against } = options;
  const quantity = quantitiesOf(results, scales, first.reference).find(({ key, values }) =>
    against ? key === against : !tuned.includes(key) && distinct(values).length === scales.length,
  );
  if (against && against !== "scale" && !quantity)
    return emptyFigure(`The gap against ${against}`, `The scales are not known to differ in ${against}.`);
  const values = quantity?.values ?? [...scales.keys()];
  const points = drawn.map((comparison) => {
    const order = scales.indexOf(comparison.scale as string);
    const tip = `${label(comparison.scale ?? "")}: %{y:+.3~g}; no worse? ${comparison.answer}`;
    return { ...comparison, arm: comparison.candidate, at: values[order] as number, order, tip };
  });

  const places = quantity ? values.map(Math.log10) : values;
  const ticks = distinct(values);
  const tickText = (value: number) => {
    const here = scales.filter((_, at) => values[at] === value).map(label);
    const lines = here.length > 1 ? here : here.flatMap((name) => name.split(/(?<=,) /));
    return distinct([...(quantity ? [SHORT.format(value)] : []), ...lines]).join("<br>");
  };
  const xaxis = axis(quantity ? `${quantity.unit} (log scale)` : "scale", {
    type: quantity ? "log" : "linear",
    range: paddedRange([Math.min(...places) - 0.2, Math.max(...places) + 0.2], 0.08),
    tickvals: ticks,
    ticktext: ticks.map(tickText),
  });
  const leftOut = ranked.filter((one) => !hasFairGap(one));
  return gapPlot(first, points, {
    title: quantity ? `The gap against ${quantity.name}` : title,
    caption: [
      `Each candidate's final gap to its reference; ${describeDirection(first)}.`,
      ticks.length < scales.length &&
        "Scales that share a place stand from left to right as they are listed.",
      "No line joins the scales: nothing was measured between or beyond them.",
      leftOut.length > 0 &&
        `Left out, having diverged or no gap: ${list(leftOut.map((one) => namedAt(one.candidate, one)))}.`,
    ],
    warnings: attributedWarnings(ranked),
    marks: gapsAlong(xaxis, results, points),
    xaxis,
    rows: points.map(({ scale, at, arm, reference, answer, ...gap }) => {
      return { scale, ...(quantity && { [quantity.unit]: at }), arm, reference, answer, ...gapColumns(gap) };
    }),
  });
}
