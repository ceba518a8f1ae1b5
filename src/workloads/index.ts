import { InputError } from "../core/errors";
import type { Plan } from "../core/plan";
import { command } from "./command/workload";
import { finetuning } from "./finetuning/workload";
import { pretraining } from "./pretraining";
import type { SettingsOf } from "./settings";
import type { Workload } from "./workload";

/** A study has the first that claims its settings. */
export const WORKLOADS = [command, finetuning, pretraining] as const;

export function workloadFor(settings: SettingsOf): Workload {
  return WORKLOADS.find((workload: Workload) => workload.claims(settings)) ?? pretraining;
}

export function workloadOfPlan(plan: Pick<Plan, "workload">): Workload {
  const found = WORKLOADS.find(({ name }) => name === plan.workload);
  if (found) return found;
  throw new InputError(`This Yardstick has no workload "${plan.workload}". Upgrade yardstick-kit.`);
}
