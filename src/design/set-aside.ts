/** The records in a study's folders that its plan does not count, and why. */

import type { Plan } from "../core/plan";
import type { Results } from "../core/results";
import { labelTask } from "../core/tasks";
import { count, list } from "../stats/words/numbers";
import { type Finder, readHead } from "../store/store";

/** An arm has no other trials until its tuning is done. */
function findWait({ plan, failures, pending }: Results, task: unknown): string | undefined {
  const { arm, variant, scale } = Object(task);
  const own = plan.arms
    .filter(({ name }) => name === (arm ?? variant))
    .find((one) => !arm || one.scale === scale);
  const ids = own?.tuning?.flatMap(({ done, tried }) => (done ? [] : tried.flatMap(({ ids }) => ids))) ?? [];
  const awaited = [
    ...failures.flatMap(({ task }) => (ids.includes(task.id) ? `${labelTask(task)}, which failed` : [])),
    ...pending.flatMap((task) => (ids.includes(task.id) ? `${labelTask(task)}, which is missing` : [])),
  ];
  return awaited.length > 0 ? `the tuning of ${own?.name} waits for ${list(awaited)}` : undefined;
}

/** A tuning run that stopped on a NaN has no task, but counts as a diverged value. */
function countedIds({ tasks, arms }: Plan): Set<string> {
  const tried = arms.flatMap(({ tuning = [] }) => tuning.flatMap((search) => search.tried));
  return new Set([...tasks.map(({ id }) => id), ...tried.flatMap(({ ids }) => ids)]);
}

/** The results with a table of those records, and a note on any that only wait for a tuning run. */
export function withSetAside(results: Results, { folders, stems }: Finder): Results {
  const counted = countedIds(results.plan);
  const others = [...stems].flatMap(([id, name]) => {
    if (counted.has(id)) return [];
    const head = folders.map((folder) => readHead(folder, name)).find(Boolean);
    const isFinished = head?.status === "ok";
    return { name, isFinished, wait: findWait(results, head?.task) };
  });
  if (others.length === 0) return results;
  const waiting = others.flatMap(({ isFinished, wait }) => (isFinished && wait) || []);
  const notes = [...new Set(waiting)].map((wait) => {
    const held = count(waiting.filter((other) => other === wait).length, "finished result");
    return `Set aside: ${held}, as ${wait}. Run the study again, and those that fit the best value count once more.`;
  });
  const rows = others.map(
    ({ name, isFinished, wait = "it is not of the study's present settings, code and data" }) => [
      name,
      isFinished ? "finished" : "no result",
      wait,
    ],
  );
  const caption = "These files are in the study's folder, and no figure uses them.";
  const table = { columns: ["files", "state", "why"], rows };
  return { ...results, notes, tables: [{ kind: "table", title: "Set aside", caption, warnings: [], table }] };
}
