import { isDeepStrictEqual } from "node:util";
import type { Algorithm, FlashOptimizer } from "../core/plan";
import type { Results, Run } from "../core/results";
import { seedTasks } from "../core/tasks";
import { isVariant, type Variant } from "./published";

/** An arm that stores a state linearly, and the companded arm to hold it against. */
export interface Ablation {
  arm: string;
  optimizer: FlashOptimizer;
  runs: Run[];
  /** It differs in the storage of its states alone, and ran on the same implementation. */
  control: { arm: string; runs: Run[] } | undefined;
}

/** The arms that are one of the paper's set-ups. */
export function armsOf({ plan }: Results, algorithm: Algorithm, variant: Variant): string[] {
  const fits = (name: string) => isVariant(seedTasks(plan, name)[0]?.optimizer, algorithm, variant);
  return plan.arms.map(({ name }) => name).filter(fits);
}

export function seedRuns(results: Results, arm: string): Run[] {
  return results.runs.filter((run) => run.arm === arm && run.role === "seed");
}

/** The study's ablations of companding, found by their settings. */
export function findAblations(results: Results): Ablation[] {
  return results.plan.arms.flatMap(({ name: arm }) => {
    const optimizer = seedTasks(results.plan, arm)[0]?.optimizer;
    if (optimizer?.kind !== "flash" || linearStates(optimizer).length === 0) return [];
    const runs = seedRuns(results, arm);
    const implementation = optimizer.weights === "split24" && runs[0]?.record?.implementation;
    const control = armsOf(results, optimizer.algorithm, "flash")
      .map((other) => ({ arm: other, runs: seedRuns(results, other) }))
      .find(
        (other) =>
          implementation &&
          other.runs[0]?.record?.implementation === implementation &&
          sameSetup(results, arm, other.arm),
      );
    return { arm, optimizer, runs, control };
  });
}

/** The states that an optimizer stores in 8 bits without companding. Only AdamW has a variance. */
export function linearStates(optimizer: FlashOptimizer): ("momentum" | "variance")[] {
  const states =
    optimizer.algorithm === "adamw" ? (["momentum", "variance"] as const) : (["momentum"] as const);
  return states.filter((state) => optimizer[state] === "linear");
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
    const optimizer = record?.task.optimizer;
    const seen = Object.entries(record?.state_check ?? {}) as ["momentum" | "variance", string][];
    return (
      optimizer?.kind === "flash" &&
      seen.length > 0 &&
      seen.every(([state, kind]) => optimizer[state] === kind)
    );
  });
}
