import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { InputError } from "../core/errors";
import { isFolder } from "../files/places";
import { count } from "../stats/words/numbers";
import { readRecord } from "../store/store";
import { readJsonFile } from "./formats/run-files";

const PlannedTasks = z.object({
  tasks: z.array(
    z.object({
      kind: z.enum(["run", "probe", "split-error"]),
      id: z.string(),
      name: z.string().regex(/^[\w-]+$/),
    }),
  ),
});

export function isStudyFolder(dir: string): boolean {
  return existsSync(join(dir, "plan.json")) && isFolder(join(dir, "runs"));
}

/** The names of a study's finished runs. Its `runs/` also keeps those of earlier settings, and unfinished ones. */
export function listStudyRuns(dir: string): { names: Set<string>; notes: string[] } {
  const file = join(dir, "plan.json");
  const plan = PlannedTasks.safeParse(readJsonFile(file));
  if (!plan.success)
    throw new InputError(`${file} is not a study's plan. Restore it, or name the runs/ folder.`);
  const planned = plan.data.tasks.filter(({ kind }) => kind === "run");
  const done = planned.filter((task) => readRecord(dir, task)?.status === "ok");
  const lacking = planned.length - done.length;
  return {
    names: new Set(done.map(({ name }) => name)),
    notes:
      lacking > 0 ? [`${count(lacking, "planned run")} ${lacking === 1 ? "has" : "have"} no result.`] : [],
  };
}
