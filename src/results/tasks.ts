import type { Plan, RunTask } from "../study/plan";

function runTasks(plan: Plan, arm: string, role: RunTask["role"]): RunTask[] {
  return plan.tasks.filter(
    (task): task is RunTask => task.kind === "run" && task.arm === arm && task.role === role,
  );
}

/** The runs of an arm that verdicts rest on, done or not. */
export function seedTasks(plan: Plan, arm: string): RunTask[] {
  return runTasks(plan, arm, "seed");
}

/** What people call a run: `ref_s0`, its first repeat `ref_s0_r1`, and with new weights `ref_s0_w1`. */
export function runLabel(task: RunTask, plan: Plan): string {
  const seed = `${task.arm}_s${task.dataSeed}`;
  if (task.role === "seed") return seed;
  if (task.role === "repeat") return `${seed}_r${task.repeat}`;
  return `${seed}_w${runTasks(plan, task.arm, "weights").findIndex(({ id }) => id === task.id) + 1}`;
}
