import type { Results } from "../core/results";
import { labelTask } from "../core/tasks";
import { loadOriginFolder } from "../logs/origin";
import { count, distinct, list } from "../stats/words/numbers";
import { readHistory } from "../store/history";
import { loadResults, readPlan, readResults } from "../store/load";
import { type Finder, finderOf, readHead } from "../store/store";
import { workloadOfPlan } from "../workloads";
import { readInputs } from "./inputs";
import { planStudy, savePlanned } from "./planning";
import { foldersOf, isRunnable, type Study } from "./study";

/** An arm has no other trials until its tuning is done. */
function findWait({ plan, failures, pending }: Results, task: unknown): string | undefined {
  const { arm, variant, scale } = Object(task);
  const own = plan.arms.find((one) => (arm ? one.name === arm && one.scale === scale : one.name === variant));
  const ids = own?.tuning?.flatMap(({ done, tried }) => (done ? [] : tried.flatMap(({ ids }) => ids))) ?? [];
  const awaited = [
    ...failures.flatMap(({ task }) => (ids.includes(task.id) ? `${labelTask(task)}, which failed` : [])),
    ...pending.flatMap((task) => (ids.includes(task.id) ? `${labelTask(task)}, which is missing` : [])),
  ];
  return awaited.length > 0 ? `the tuning of ${own?.name} waits for ${list(awaited)}` : undefined;
}

/** The results with a table of the records that the plan does not count, and a note on any that only wait. */
function withSetAside(results: Results, { folders, stems }: Finder): Results {
  const { tasks, arms } = results.plan;
  // A tuning run that stopped on a NaN has no task, but counts as a diverged value.
  const tried = arms.flatMap(({ tuning = [] }) => tuning.flatMap((search) => search.tried));
  const counted = new Set([...tasks.map(({ id }) => id), ...tried.flatMap(({ ids }) => ids)]);
  const rows: string[][] = [];
  const waits: string[] = [];
  for (const [id, name] of stems) {
    if (counted.has(id)) continue;
    const head = folders.map((folder) => readHead(folder, name)).find(Boolean);
    const wait = findWait(results, head?.task);
    if (wait && head?.status === "ok") waits.push(wait);
    const why = wait ?? "it is not of the study's present settings, code and data";
    rows.push([name, head?.status === "ok" ? "finished" : "no result", why]);
  }
  if (rows.length === 0) return results;
  const notes = distinct(waits).map((wait) => {
    const held = count(waits.filter((other) => other === wait).length, "finished result");
    return `Set aside: ${held}, as ${wait}. Run the study again, and those that fit the best value count once more.`;
  });
  const caption = "These files are in the study's folder, and no figure uses them.";
  const table = { columns: ["files", "state", "why"], rows };
  return { ...results, notes, tables: [{ kind: "table", title: "Set aside", caption, warnings: [], table }] };
}

/** The results that a study has so far. It needs no Python, GPU or corpus, and writes only to `study.out`. */
export async function loadStudy(study: Study): Promise<Results> {
  if (!isRunnable(study)) {
    const plan = readPlan(study.source);
    return plan ? loadResults(study.source, workloadOfPlan(plan).readOutput) : loadOriginFolder(study.source);
  }
  const inputs = await readInputs(study);
  const finder = finderOf(foldersOf(study));
  const planned = planStudy(study, inputs, finder);
  await savePlanned(study, planned);
  const results = readResults(planned.plan, finder, planned.workload.readOutput);
  return withSetAside({ ...results, history: readHistory(study.out) }, finder);
}
