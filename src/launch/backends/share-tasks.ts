import type { Plan, Task } from "../../core/plan";
import { isTrial } from "../../core/tasks";

/**
 * Deals tasks into at most `most` jobs. Neighbours stay together, as an arm's seeds share a compile.
 * Probes stay in one job, so that their timings come from one GPU.
 */
export function shareTasks(tasks: Task[], most: number, { jobBudget }: Pick<Plan, "jobBudget">): string[][] {
  const namesOf = (some: Task[]): string[] => some.map(({ name }) => name);
  const runs: Task[] = tasks.filter(isTrial);
  const probes = tasks.filter((task) => !isTrial(task));
  // A budget for the whole job is kept by one clock.
  if (jobBudget || runs.length === 0) return [namesOf(tasks)];

  const count = Math.min(most, runs.length);
  const edge = (job: number): number => Math.floor((job * runs.length) / count);
  const jobs = Array.from({ length: count }, (_, job) => runs.slice(edge(job), edge(job + 1)));
  if (probes.length > 0 && count < most) jobs.unshift(probes);
  else jobs[0]?.unshift(...probes);
  return jobs.map(namesOf);
}
