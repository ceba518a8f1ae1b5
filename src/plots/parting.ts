import type { Figure } from "../core/figure";
import type { Results, Run } from "../core/results";
import { valueAt } from "../stats/series";
import type { Comparison, Parting } from "../stats/types";
import { whole } from "../stats/words/numbers";
import { axis, ZERO_LINE } from "./axes";
import { armStyle } from "./colours";
import { comparisonWarnings, resultsOf, valueName } from "./comparison";
import { plotLines } from "./lines";
import { rule } from "./marks";
import { namedAt } from "./text";

/** One run a side has no noise to hold a gap against. What it can show is the step at which the two part. */
export function plotParting(results: Results, comparison: Comparison, { series, step }: Parting): Figure {
  const { runs } = resultsOf(results, comparison);
  const [theirs, ours] = (["reference", "candidate"] as const).map((side) => {
    const named = runs.filter(({ label }) => label === comparison.runs[side][0]?.label);
    return (named.find(({ arm }) => arm === comparison[side]) ?? named[0]) as Run;
  }) as [Run, Run];
  const steps = theirs[series].steps.filter((at) => valueAt(ours[series], at) !== null);
  const values = steps.map((at) => Number(valueAt(ours[series], at)) - Number(valueAt(theirs[series], at)));
  const name = series === "train" ? "training loss" : valueName(comparison);
  const where = step === null ? "agree to the digits logged" : `part at step ${whole(step)}`;
  const look = { ...armStyle(results, comparison.candidate), name: "difference", label: "difference" };
  return plotLines([{ ...look, series: { steps, values }, wide: true }], {
    title: `${comparison.candidate} − ${namedAt(comparison.reference, comparison)}: the runs ${where}`,
    caption: [
      `${ours.label} minus ${theirs.label} in ${name}. One run a side gives no interval and no seed noise.`,
    ],
    warnings: comparisonWarnings(comparison),
    marks: step === null ? [] : [rule("x", step, { name: "first difference" })],
    yaxis: axis(`difference in ${name}`, { ...ZERO_LINE, exponentformat: "e" }),
    row: (_, step, difference) => ({ step, difference }),
  });
}
