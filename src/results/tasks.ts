import type { Plan, RunTask } from "../study/plan";

/** The runs of an arm that verdicts rest on, done or not. */
export function seedTasks(plan: Plan, arm: string): RunTask[] {
  return plan.tasks.filter(
    (task): task is RunTask => task.kind === "run" && task.arm === arm && task.role === "seed",
  );
}
