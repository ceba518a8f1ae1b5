import type { Results } from "../core/results";
import type { Comparison } from "../stats/types";
import { signed } from "../stats/words/numbers";
import { describeDivergence, describeGap, onsets } from "../verdict/brief";
import { compareStudy } from "../verdict/study";
import { type Ablation, armsOf, findAblations, sameSetup, seedRuns, storageConfirmed } from "./ablations";
import { type Claim, type Finding, judged, RULE, runScale, untested } from "./claim";
import { ALGORITHM_NAMES, PUBLISHED } from "./published";

const IMPORTED = "imported runs do not record their settings";

/** The first comparison of the paper's method with its full-precision reference; the library's, if one ran. */
export function qualityComparison(results: Results, algorithm: "adamw" | "lion"): Comparison | undefined {
  const [flash, references] = [armsOf(results, algorithm, "flash"), armsOf(results, algorithm, "reference")];
  const fitting = compareStudy(results).filter(
    ({ candidate, reference }) => flash.includes(candidate) && references.includes(reference),
  );
  const ranLibrary = ({ candidate }: Comparison) =>
    seedRuns(results, candidate)[0]?.record?.implementation === "flashoptim";
  const onLoss = fitting.filter(({ metric }) => metric === "val_loss");
  return onLoss.find(ranLibrary) ?? onLoss[0] ?? fitting[0];
}

export function qualityClaims(results: Results): Claim[] {
  return (["adamw", "lion"] as const).map((algorithm) => {
    const { reference, flash } = PUBLISHED.quality[algorithm];
    const comparison = qualityComparison(results, algorithm);
    const gap = flash.mean - reference.mean;
    const lack = untested(results.imported ? IMPORTED : "no such pair of arms");
    return [
      `Flash ${ALGORITHM_NAMES[algorithm]} loses no quality: gap in validation loss (${PUBLISHED.quality.where})`,
      `${gap === 0 ? "0.000" : signed(gap)} (${reference.mean.toFixed(3)} → ${flash.mean.toFixed(3)})`,
      ...(comparison ? checkQuality(results, comparison) : lack),
    ];
  });
}

function checkQuality(results: Results, comparison: Comparison): Finding {
  const { verdict, ci90, metric } = comparison;
  const runs = seedRuns(results, comparison.candidate);
  if (runs.length === 0) return untested("no runs");
  const scale = runScale(runs, comparison.n.candidate);
  if (!storageConfirmed(runs)) return untested("the runs do not confirm how their states are stored", scale);
  if (!sameSetup(results, comparison.candidate, comparison.reference))
    return untested("the arms differ in more than the optimizer", scale);
  if (verdict === "diverged") return judged(false, describeDivergence(runs), scale);
  if (metric !== "val_loss") return untested("no validation loss at a common step", scale);
  const gap = `${describeGap(comparison)}${comparison.exploratory ? ", exploratory" : ""}`;
  if (!ci90) return judged(null, gap, scale);
  const block = comparison.warnings.find(({ blocks }) => blocks);
  if (block && (ci90[1] < RULE.margin || verdict !== "worse"))
    return judged(null, `${gap}, blocked by ${block.code}`, scale);
  if (ci90[1] < RULE.margin || ci90[0] > RULE.margin) return judged(ci90[1] < RULE.margin, gap, scale);
  return judged(null, `${gap}, which spans ${RULE.margin}`, scale);
}

/** The claim of the paper's Figure 5, read in both ways: linear states, and a linear variance alone. */
export function instabilityClaims(results: Results): Claim[] {
  const ablations = findAblations(results).filter((one) => one.algorithm === "adamw" && one.runs.length > 0);
  const find = (states: string, scales: string) =>
    ablations.find((one) => one.linear.join() === states && one.scales === scales);
  const claim = (text: string, states: string, asideName: string, aside: Ablation | undefined): Claim => {
    const ablation = find(states, "fp16");
    const lack = untested(results.imported ? IMPORTED : "no runs of such an arm");
    const [ours, ...rest] = ablation ? checkInstability(ablation) : lack;
    const beside = aside ? `; ${asideName}: ${describeDivergence(aside.runs)}` : "";
    return [`${text} (Figure 5)`, "diverges rapidly", ours + beside, ...rest];
  };
  const [both, momentum] = ["momentum,variance", find("momentum", "fp16")];
  return [
    claim("With linear 8-bit states, AdamW diverges", both, "with fp32 scales", find(both, "fp32")),
    claim("A linear variance alone makes it diverge", "variance", "a linear momentum alone", momentum),
  ];
}

function checkInstability({ runs, control }: Ablation): Finding {
  const [outcome, scale] = [describeDivergence(runs), runScale(runs)];
  if (!storageConfirmed(runs)) return untested("the runs do not confirm that their states are linear", scale);
  if (!control) return untested(`${outcome}, but no companded control ran on the same implementation`, scale);
  const ours = `${outcome}; control: ${describeDivergence(control.runs)}`;
  if (onsets(control.runs).length > 0) return judged(null, ours, scale);
  return judged(onsets(runs).length === runs.length, ours, scale);
}
