import type { Data } from "plotly.js-dist";
import type { Figure } from "../core/figure";
import type { SplitErrorRecord, SplitScheme } from "../core/records";
import type { Results } from "../core/results";
import { INK } from "../plots/colours";
import { axis, compact, emptyFigure, layout, logAxisWithZero, paddedRange } from "../plots/layout";
import { missingWarnings } from "../plots/missing";
import { sentences } from "../plots/text";
import { whole } from "../stats/words/numbers";

/** These lines are no arm's, so they take no arm's colour. */
const SCHEMES = {
  bf16: { color: "#8d95a3", dash: "dot", width: 2 },
  "bf16+bf16": { color: "#aab1bc", dash: "solid", width: 3.5 },
  "bf16+int8": { color: INK, dash: "dash", width: 1.6 },
  "bf16+int16": { color: INK, dash: "solid", width: 1.6 },
} as const satisfies Record<SplitScheme, object>;

/** How well each way of splitting a weight gives its fp32 value back, by the value's exponent. */
export function plotSplitError(results: Results): Figure {
  const title = "Weight splitting: reconstruction error by exponent";
  const warnings = missingWarnings(results, (task) => task.kind === "split-error");
  const sweep = results.splitError;
  if (!sweep) return emptyFigure(title, "The study has no result of the weight-splitting sweep.", warnings);

  const schemes = Object.keys(SCHEMES) as SplitScheme[];
  const errors = schemes.flatMap((scheme) => sweep.schemes[scheme].mean_relative_error);
  const { axis: yaxis, floor } = logAxisWithZero("mean relative error (log scale)", errors, "exact");
  const data = schemes.map((scheme): Data => {
    const own = sweep.schemes[scheme].mean_relative_error;
    return {
      type: "scatter",
      mode: "lines",
      name: scheme.replace("+", " + "),
      x: sweep.exponents,
      y: own.map((error) => (error === 0 ? floor : compact(error))),
      customdata: own.map(compact),
      line: SCHEMES[scheme],
      hovertemplate: "exponent %{x}: %{customdata:.2e}",
    };
  });
  return {
    kind: "figure",
    title,
    caption: sentences(
      `The portable implementation's mean relative error over ${describeSweep(sweep)}; exponent −127 stands for the subnormals.`,
      sweep.overflowed > 0 &&
        `The ${whole(sweep.overflowed)} values that bf16 rounds to infinity are left out.`,
    ),
    warnings,
    data,
    layout: layout({
      xaxis: axis("exponent of the fp32 value (power of 2)", { range: paddedRange(sweep.exponents, 0.03) }),
      yaxis,
    }),
    table: {
      columns: ["scheme", "exponent", "mean_relative_error", "exact_share"],
      rows: schemes.flatMap((scheme) => {
        const { mean_relative_error, exact_share } = sweep.schemes[scheme];
        return sweep.exponents.map((exponent, at) => [
          scheme,
          exponent,
          compact(mean_relative_error[at]),
          compact(exact_share[at]),
        ]);
      }),
    },
  };
}

export function describeSweep({ exhaustive, values }: SplitErrorRecord): string {
  return exhaustive ? "all finite fp32 values" : `a sample of ${whole(values)} fp32 values, even by exponent`;
}
