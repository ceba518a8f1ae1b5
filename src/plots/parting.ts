import type { Figure } from "../core/figure";
import type { Run } from "../core/results";
import { valueAt } from "../stats/series";
import type { Comparison, Parting } from "../stats/types";
import { whole } from "../stats/words/numbers";
import { axis, stepAxis } from "./axes";
import type { Look } from "./colours";
import { comparisonWarnings, valueName } from "./comparison";
import { line, plot, rule } from "./marks";
import { namedAt } from "./text";
import { thinLines, thinningNote } from "./thin";

/** One run a side has no noise to hold a gap against. What it can show is the step at which the two part. */
export function plotParting(
  runs: Run[],
  comparison: Comparison,
  { series, step }: Parting,
  look: Look,
): Figure {
  const [theirs, ours] = (["reference", "candidate"] as const).map((side) => {
    const named = runs.filter(({ label }) => label === comparison.runs[side][0]?.label);
    return (named.find(({ arm }) => arm === comparison[side]) ?? named[0]) as Run;
  }) as [Run, Run];
  const steps = theirs[series].steps.filter((at) => valueAt(ours[series], at) !== null);
  const values = steps.map((at) => Number(valueAt(ours[series], at)) - Number(valueAt(theirs[series], at)));
  const lines = thinLines([{ series: { steps, values } }], Infinity);
  const points = lines.flatMap((one) => one.points);
  const name = series === "train" ? "training loss" : valueName(comparison);
  const where = step === null ? "agree to the digits logged" : `part at step ${whole(step)}`;
  return plot({
    title: `${comparison.candidate} − ${namedAt(comparison.reference, comparison)}: the runs ${where}`,
    caption: [
      `${ours.label} minus ${theirs.label} in ${name}. One run a side gives no interval and no seed noise.`,
      thinningNote(lines),
    ],
    warnings: comparisonWarnings(comparison),
    marks: [
      line(points, { ...look, name: "difference", x: "step", y: "value", tip: "step %{x:,}: %{y:+.3~g}" }),
      step === null ? [] : rule("x", step, { name: "first difference" }),
    ],
    xaxis: stepAxis(lines),
    yaxis: axis(`difference in ${name}`, { zeroline: true, zerolinecolor: "#999999", exponentformat: "e" }),
    rows: points.map(({ step, value }) => ({ step, difference: value })),
  });
}
