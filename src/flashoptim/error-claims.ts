import type { SplitErrorRecord } from "../core/records";
import type { Results } from "../core/results";
import { median } from "../stats/moments";
import { figure } from "../stats/words/numbers";
import { type Claim, judged, RULE, untested } from "./claim";
import { describeSweep } from "./plot-split-error";
import { PUBLISHED } from "./published";
import { stateErrors, trajectoryRuns } from "./state-error";
import { runScale } from "./training-claims";

const exponential = (value: number) => value.toExponential(1);

/** The claims of the paper's Figure 3. */
export function splitClaims({ splitError }: Results): Claim[] {
  const { where, int16ErrorBelow, int16ExactPercent, bf16ErrorAbove } = PUBLISHED.weightSplitting;
  const claim = (
    text: string,
    paper: string,
    check: (schemes: SplitErrorRecord["schemes"]) => [boolean, string],
  ) => ({
    claim: `${text} (${where})`,
    paper,
    ...(splitError
      ? judged(...check(splitError.schemes), `${describeSweep(splitError)}, portable`)
      : untested("no weight-splitting sweep")),
  });
  return [
    claim("bf16 + int16: mean relative error", `under ${int16ErrorBelow.toExponential()}`, (schemes) => {
      const error = schemes["bf16+int16"].overall_error;
      return [error < int16ErrorBelow, exponential(error)];
    }),
    claim("bf16 + int16: values restored exactly", `${int16ExactPercent}%`, (schemes) => {
      const percent = 100 * schemes["bf16+int16"].overall_exact;
      return [percent >= int16ExactPercent - RULE.exactPoints, `${percent.toFixed(3)}%`];
    }),
    claim(
      "bf16 + bf16 is only about as good as bf16 + int8",
      `over ${bf16ErrorAbove.toExponential()}, and alike`,
      (schemes) => {
        const [float, integer] = [schemes["bf16+bf16"].overall_error, schemes["bf16+int8"].overall_error];
        const alike = Math.max(float / integer, integer / float) <= RULE.alike;
        // A few tiny exponents, where a bf16 correction underflows, can dominate its mean.
        const typical = (["bf16+bf16", "bf16+int8"] as const).map((scheme) =>
          exponential(median(schemes[scheme].mean_relative_error)),
        );
        const ours = `${exponential(float)} and ${exponential(integer)}; at the median exponent ${typical.join(" and ")}`;
        return [float > bf16ErrorAbove && alike, ours];
      },
    ),
  ];
}

/** The claims of the paper's Figure 4. */
export function stateClaims(results: Results): Claim[] {
  const runs = trajectoryRuns(results);
  const scale = runScale(runs);
  const lacking = untested("no full-precision run measured it");
  const errors = stateErrors(runs);
  const errorOf = (state: string) => errors.find((one) => one.state === state);
  const lowered = (["momentum", "variance"] as const).map((state) => {
    const error = errorOf(state);
    const ours = error && `${exponential(error.linear)} → ${exponential(error.companded)}`;
    const finding = ours ? judged(error.companded < error.linear, ours, scale) : lacking;
    return {
      claim: `Companding lowers the ${state}'s normalised MSE (Figure 4)`,
      paper: "lower",
      ...finding,
    };
  });
  const [momentum, variance] = [errorOf("momentum"), errorOf("variance")].map(
    (error) => error?.companded && error.linear / error.companded,
  );
  const most = {
    claim: "Companding helps the variance more than the momentum (Figure 4)",
    paper: "more",
    ...(momentum && variance
      ? judged(variance > momentum, `error ÷${figure(variance)} against ÷${figure(momentum)}`, scale)
      : lacking),
  };
  return [...lowered, most];
}
