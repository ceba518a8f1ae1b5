import { isDeepStrictEqual } from "node:util";
import type { FlashOptimizer, OptimizerSpec } from "../core/plan";
import type { Results, Run } from "../core/results";
import { seedTasks } from "../core/tasks";
import { identify } from "./published";

/** An arm that stores a state linearly, and the companded arm to hold it against. */
export interface Ablation {
  arm: string;
  optimizer: FlashOptimizer;
  runs: Run[];
  /** It differs in the storage of its states alone, and ran on the same implementation. */
  control: { arm: string; runs: Run[] } | null;
}

export function armOptimizer(results: Results, arm: string): OptimizerSpec | undefined {
  return seedTasks(results.plan, arm)[0]?.optimizer;
}

export function seedRuns(results: Results, arm: string): Run[] {
  return results.runs.filter((run) => run.arm === arm && run.role === "seed");
}

/** The study's ablations of companding, found by their settings. */
export function findAblations(results: Results): Ablation[] {
  const arms = results.plan.arms.flatMap(({ name }) => {
    const optimizer = armOptimizer(results, name);
    return optimizer?.kind === "flash" ? [{ arm: name, optimizer, runs: seedRuns(results, name) }] : [];
  });
  const controls = arms.filter(({ optimizer }) => identify(optimizer)?.variant === "flash");
  return arms
    .filter(({ optimizer }) => linearStates(optimizer).length > 0)
    .map((ablation) => ({
      ...ablation,
      control: controls.find((other) => controlFor(results, ablation, other)) ?? null,
    }));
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

function controlFor(
  results: Results,
  ablation: Omit<Ablation, "control">,
  control: Omit<Ablation, "control">,
): boolean {
  const [ours, theirs] = [ablation.runs[0]?.record, control.runs[0]?.record];
  if (!ours || !theirs) return false;
  return (
    ours.implementation === theirs.implementation &&
    ablation.optimizer.algorithm === control.optimizer.algorithm &&
    ablation.optimizer.weights === control.optimizer.weights &&
    sameSetup(results, ablation.arm, control.arm)
  );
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
