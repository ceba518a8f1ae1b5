import type { Results, Run } from "../core/results";
import { modelName } from "../core/tasks";
import { describeGap } from "../plots/comparison";
import { onsets } from "../plots/lines";
import { stepRange } from "../plots/text";
import type { Comparison } from "../stats/types";
import { count, signed, whole } from "../stats/words/numbers";
import {
  type Ablation,
  armOptimizer,
  findAblations,
  linearStates,
  sameSetup,
  seedRuns,
  storageConfirmed,
} from "./ablations";
import { type Claim, type Finding, judged, RULE, undecided, untested } from "./claim";
import { driverStudy } from "./driver";
import { ALGORITHM_NAMES, isVariant, PUBLISHED, type Variant } from "./published";

/** "gpt-124m, 1,500 steps of 8,192 tokens, 10 seeds, flashoptim". */
export function runScale(runs: Run[], seeds = runs.length): string {
  const record = runs[0]?.record;
  if (!record) return "";
  const { batch, accumulate, context } = record.task.recipe;
  const steps = Math.max(...runs.map((run) => run.plannedSteps ?? run.record?.steps ?? 0));
  const length = `${whole(steps)} steps of ${whole(batch * accumulate * context)} tokens`;
  return `${modelName(record.task.model)}, ${length}, ${count(seeds, "seed")}, ${record.implementation}`;
}

/** The first comparison of the paper's method with its full-precision reference; the library's, if one ran. */
export function qualityComparison(
  results: Results,
  comparisons: Comparison[],
  algorithm: "adamw" | "lion",
): Comparison | undefined {
  const is = (arm: string, variant: Variant) => {
    const optimizer = armOptimizer(results, arm);
    return optimizer !== undefined && isVariant(optimizer, algorithm, variant);
  };
  const fitting = comparisons.filter(
    ({ candidate, reference }) => is(candidate, "flash") && is(reference, "reference"),
  );
  const ranLibrary = ({ candidate }: Comparison) =>
    seedRuns(results, candidate)[0]?.record?.implementation === "flashoptim";
  return fitting.find(ranLibrary) ?? fitting[0];
}

export function qualityClaims(results: Results, comparisons: Comparison[]): Claim[] {
  return (["adamw", "lion"] as const).map((algorithm) => {
    const { reference, flash } = PUBLISHED.quality[algorithm];
    const comparison = qualityComparison(results, comparisons, algorithm);
    const gap = flash.mean - reference.mean;
    return {
      claim: `Flash ${ALGORITHM_NAMES[algorithm]} loses no quality: gap in validation loss (${PUBLISHED.quality.where})`,
      paper: `${gap === 0 ? "0.000" : signed(gap)} (${reference.mean.toFixed(3)} → ${flash.mean.toFixed(3)})`,
      ...(comparison
        ? checkQuality(results, comparison)
        : untested(driverStudy(results)?.lack ?? "no such pair of arms")),
    };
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
  if (!ci90) return undecided(gap, scale);
  if (ci90[1] < RULE.margin || ci90[0] > RULE.margin) return judged(ci90[1] < RULE.margin, gap, scale);
  return undecided(`${gap}, which spans ${RULE.margin}`, scale);
}

/** The claim of the paper's Figure 5, read in both ways: linear states, and a linear variance alone. */
export function instabilityClaims(results: Results): Claim[] {
  const ablations = findAblations(results);
  const find = (states: string, scales: string) =>
    ablations.find(({ optimizer, runs }) => {
      const fits = linearStates(optimizer).join() === states && optimizer.scales === scales;
      return fits && optimizer.algorithm === "adamw" && runs.length > 0;
    });
  const aside = (name: string, ablation: Ablation | undefined) =>
    ablation ? `; ${name}: ${describeDivergence(ablation.runs)}` : "";
  const check = (states: string) => checkInstability(find(states, "fp16"), driverStudy(results)?.lack);
  const [both, variance] = [check("momentum,variance"), check("variance")];
  return [
    {
      claim: "With linear 8-bit states, AdamW diverges (Figure 5)",
      paper: "diverges rapidly",
      ...both,
      ours: both.ours + aside("with fp32 scales", find("momentum,variance", "fp32")),
    },
    {
      claim: "A linear variance alone makes it diverge (Figure 5)",
      paper: "diverges rapidly",
      ...variance,
      ours: variance.ours + aside("a linear momentum alone", find("momentum", "fp16")),
    },
  ];
}

function checkInstability(ablation: Ablation | undefined, lack = "no runs of such an arm"): Finding {
  if (!ablation) return untested(lack);
  const { runs, control } = ablation;
  const [outcome, scale] = [describeDivergence(runs), runScale(runs)];
  if (!storageConfirmed(runs)) return untested("the runs do not confirm that their states are linear", scale);
  if (!control) return untested(`${outcome}, but no companded control ran on the same implementation`, scale);
  const ours = `${outcome}; control: ${describeDivergence(control.runs)}`;
  if (onsets(control.runs).length > 0) return undecided(ours, scale);
  return judged(onsets(runs).length === runs.length, ours, scale);
}

function describeDivergence(runs: Run[]): string {
  const steps = onsets(runs);
  return `${steps.length} of ${runs.length} diverged${steps.length > 0 ? `, at ${stepRange(steps)}` : ""}`;
}
