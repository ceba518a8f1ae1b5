import { isDeepStrictEqual } from "node:util";
import type { Algorithm } from "../core/plan";
import type { Results, Run } from "../core/results";
import { seedTasks } from "../core/tasks";
import { isVariant, type Variant } from "./published";

/** The arms that are one of the paper's set-ups. */
export function armsOf({ plan }: Results, algorithm: Algorithm, variant: Variant): string[] {
  const fits = (name: string) => isVariant(seedTasks(plan, name)[0]?.optimizer, algorithm, variant);
  return plan.arms.map(({ name }) => name).filter(fits);
}

export function seedRuns(results: Results, arm: string): Run[] {
  return results.runs.filter((run) => run.arm === arm && run.role === "seed");
}

export type Ablation = ReturnType<typeof findAblations>[number];

/**
 * The arms that store a state in 8 bits without companding, found by their settings. An arm's control differs from it in
 * the storage of its states alone, and ran on the same implementation.
 */
export function findAblations(results: Results) {
  const implementationOf = (arm: string) => seedRuns(results, arm)[0]?.record?.implementation;
  return results.plan.arms.flatMap(({ name: arm }) => {
    const optimizer = seedTasks(results.plan, arm)[0]?.optimizer;
    if (optimizer?.kind !== "flash") return [];
    const { algorithm, scales, weights } = optimizer;
    // Only AdamW has a variance.
    const states = (["momentum", "variance"] as const).slice(0, algorithm === "adamw" ? 2 : 1);
    const linear = states.filter((state) => optimizer[state] === "linear");
    const implementation = weights === "split24" && implementationOf(arm);
    const alike = armsOf(results, algorithm, "flash").filter((other) => sameSetup(results, arm, other));
    const name = implementation && alike.find((other) => implementationOf(other) === implementation);
    const control = name ? { arm: name, runs: seedRuns(results, name) } : undefined;
    return linear.length > 0 ? { arm, algorithm, scales, linear, runs: seedRuns(results, arm), control } : [];
  });
}

/** Whether two arms train the same model on the same corpus with the same recipe. */
export function sameSetup({ plan }: Results, ...arms: [string, string]): boolean {
  const [ours, theirs] = arms.map((arm) => {
    const [task] = seedTasks(plan, arm);
    return [task?.model, task?.corpus, task?.recipe];
  });
  return isDeepStrictEqual(ours, theirs);
}

/** True when each run's live optimizer was seen to store its states as the settings say. */
export function storageConfirmed(runs: Run[]): boolean {
  return runs.every(({ record }) => {
    const settings: Record<string, unknown> = record?.task.optimizer ?? {};
    const seen = Object.entries(record?.state_check ?? {});
    return seen.length > 0 && seen.every(([state, kind]) => settings[state] === kind);
  });
}
