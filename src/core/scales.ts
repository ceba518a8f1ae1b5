/** A study with scales is several studies of the same arms. Whatever looks an arm up by name takes one at a time. */

import { InputError } from "./errors";
import type { Plan, Task } from "./plan";
import type { Results, Run } from "./results";

/** In the study's order; none for a study without scales. */
export function scalesOf({ arms }: Plan): string[] {
  return [...new Set(arms.flatMap(({ scale }) => scale ?? []))];
}

const isAt = (scale: string | undefined) => (item: object) =>
  !("scale" in item) || [scale, undefined].includes(item.scale as string);

export function planAtScale(plan: Plan, scale: string | undefined): Plan {
  return { ...plan, arms: plan.arms.filter(isAt(scale)), tasks: plan.tasks.filter(isAt(scale)) };
}

/** One scale's part of the results; by default the first's. Probes are shared, and are matched by their setup. */
export function atScale(results: Results, scale: string | undefined = scalesOf(results.plan)[0]): Results {
  if (scale === undefined) return results;
  const names = scalesOf(results.plan);
  if (!names.includes(scale)) {
    const cure = names.length > 0 ? `Choose from ${names.join(", ")}.` : "Leave it out.";
    throw new InputError(`The study has no scale "${scale}". ${cure}`);
  }
  const isHere = isAt(scale);
  return {
    ...results,
    plan: planAtScale(results.plan, scale),
    runs: results.runs.filter(isHere),
    failures: results.failures.filter(({ task }) => isHere(task)),
    pending: results.pending.filter(isHere),
  };
}

/** The results of each scale; for a study without scales, the whole. */
export function byScale(results: Results): Results[] {
  const names = scalesOf(results.plan);
  return names.length > 0 ? names.map((scale) => atScale(results, scale)) : [results];
}

/** The finished runs, of any role, by the ids that a plan's arms list. */
export function runsById({ runs, auxiliary = [] }: Results): Map<Task["id"], Run> {
  return new Map([...runs, ...auxiliary].map((run) => [run.id ?? "", run]));
}
