/** How well each way of splitting a weight gives its fp32 value back: the paper's Figure 3, and its claims. */

import type { Figure } from "../core/figure";
import type { SplitErrorRecord, SplitScheme } from "../core/records";
import type { Results } from "../core/results";
import { axis, logAxisWithZero, paddedRange } from "../plots/axes";
import { INK } from "../plots/colours";
import { plotLines } from "../plots/lines";
import { emptyFigure } from "../plots/marks";
import { missingWarnings } from "../plots/missing";
import { median } from "../stats/moments";
import { whole } from "../stats/words/numbers";
import { type Claim, type Finding, judged, RULE, untested } from "./claim";
import { PUBLISHED } from "./published";

/** These lines are no arm's, so they take no arm's colour. */
const SCHEMES = {
  bf16: { colour: "#8d95a3", dash: "dot", size: 2 },
  "bf16+bf16": { colour: "#aab1bc", dash: "solid", size: 3.5 },
  "bf16+int8": { colour: INK, dash: "dash", size: 1.6 },
  "bf16+int16": { colour: INK, dash: "solid", size: 1.6 },
} as const satisfies Record<SplitScheme, object>;

/** How well each way of splitting a weight gives its fp32 value back, by the value's exponent. */
export function plotSplitError(results: Results): Figure {
  const title = "Weight splitting: reconstruction error by exponent";
  const warnings = missingWarnings(results, (task) => task.kind === "split-error");
  const sweep = results.splitError;
  if (!sweep) return emptyFigure(title, "The study has no result of the weight-splitting sweep.", warnings);

  const steps = Float64Array.from(sweep.exponents);
  const curves = Object.entries(SCHEMES).map(([label, look]) => {
    const values = Float64Array.from(sweep.schemes[label as SplitScheme].mean_relative_error);
    return { ...look, label, name: label.replace("+", " + "), series: { steps, values } };
  });
  const errors = curves.flatMap(({ series }) => [...series.values]);
  return plotLines(curves, {
    title,
    caption: [
      `The portable implementation's mean relative error over ${describeSweep(sweep)}; exponent −127 stands for the subnormals.`,
      sweep.overflowed > 0 &&
        `The ${whole(sweep.overflowed)} values that bf16 rounds to infinity are left out.`,
    ],
    warnings,
    row: (scheme, exponent, mean_relative_error) => {
      const exact_share = sweep.schemes[scheme as SplitScheme].exact_share[steps.indexOf(exponent)];
      return { scheme, exponent, mean_relative_error, exact_share };
    },
    xaxis: axis("exponent of the fp32 value (power of 2)", { range: paddedRange(sweep.exponents, 0.03) }),
    ...logAxisWithZero("mean relative error (log scale)", errors, "exact"),
  });
}

function describeSweep({ exhaustive, values }: SplitErrorRecord): string {
  return exhaustive ? "all finite fp32 values" : `a sample of ${whole(values)} fp32 values, even by exponent`;
}

function checkSweep(sweep: SplitErrorRecord): Finding[] {
  const { int16ErrorBelow, int16ExactPercent, bf16ErrorAbove } = PUBLISHED.weightSplitting;
  const { "bf16+int16": int16, "bf16+int8": int8, "bf16+bf16": bf16 } = sweep.schemes;
  const scale = `${describeSweep(sweep)}, portable`;
  const exact = 100 * int16.overall_exact;
  const ratio = bf16.overall_error / int8.overall_error;
  const alike = bf16.overall_error > bf16ErrorAbove && Math.max(ratio, 1 / ratio) <= RULE.alike;
  const means = [bf16, int8].map((scheme) => scheme.overall_error.toExponential(1));
  // A few tiny exponents, where a bf16 correction underflows, can dominate its mean.
  const typical = [bf16, int8].map((scheme) => median(scheme.mean_relative_error).toExponential(1));
  return [
    judged(int16.overall_error < int16ErrorBelow, int16.overall_error.toExponential(1), scale),
    judged(exact >= int16ExactPercent - RULE.exactPoints, `${exact.toFixed(3)}%`, scale),
    judged(alike, `${means.join(" and ")}; at the median exponent ${typical.join(" and ")}`, scale),
  ];
}

export function splitClaims({ splitError }: Results): Claim[] {
  const { where, int16ErrorBelow, int16ExactPercent, bf16ErrorAbove } = PUBLISHED.weightSplitting;
  const lack = untested("no weight-splitting sweep");
  const [error = lack, exact = lack, alike = lack] = splitError ? checkSweep(splitError) : [];
  const over = `over ${bf16ErrorAbove.toExponential()}, and alike`;
  return [
    [`bf16 + int16: mean relative error (${where})`, `under ${int16ErrorBelow.toExponential()}`, ...error],
    [`bf16 + int16: values restored exactly (${where})`, `${int16ExactPercent}%`, ...exact],
    [`bf16 + bf16 is only about as good as bf16 + int8 (${where})`, over, ...alike],
  ];
}
