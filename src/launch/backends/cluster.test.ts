import fc from "fast-check";
import { expect, it } from "vitest";
import type { Task } from "../../core/plan";
import { shareTasks } from "./cluster";

function tasksOf(probes: number, runs: number): Task[] {
  const some = (kind: string, count: number) =>
    Array.from({ length: count }, (_, i) => ({ kind, name: `${kind}${i}` }));
  return [...some("probe", probes), ...some("run", runs)] as Task[];
}

it("gives each task to one job, in order, with even shares of runs and the probes together", () => {
  const counts = [fc.nat(5), fc.integer({ min: 1, max: 40 }), fc.integer({ min: 1, max: 12 })] as const;
  const property = fc.property(...counts, (probes, runs, most) => {
    const tasks = tasksOf(probes, runs);
    const jobs = shareTasks(tasks, most, { jobBudget: null });
    expect(jobs.flat()).toEqual(tasks.map(({ name }) => name));
    expect(jobs.length).toBeLessThanOrEqual(most);
    expect(jobs.slice(1).flat().join()).not.toContain("probe");
    const runsIn = jobs.map((names) => names.filter((name) => name.startsWith("run")).length);
    expect(Math.max(...runsIn)).toBe(Math.ceil(runs / most));
    expect(jobs).not.toContainEqual([]);
  });
  fc.assert(property, { seed: 1 });
});

it("keeps probes alone, or a study with a budget for the whole job, in one job", () => {
  expect(shareTasks(tasksOf(3, 0), 5, { jobBudget: null })).toHaveLength(1);
  expect(shareTasks(tasksOf(3, 4), 5, { jobBudget: { totalS: 60, reserveS: 0, minRunS: 0 } })).toHaveLength(
    1,
  );
});
