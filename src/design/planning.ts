import { accessSync, constants, existsSync } from "node:fs";
import { join } from "node:path";
import { orNull } from "../core/errors";
import type { Task } from "../core/plan";
import { dependsOnCorpus } from "../core/tasks";
import { writeJson } from "../files/write";
import { carryHistory } from "../store/history";
import { finderOf, setAsideIfDamaged } from "../store/store";
import { transferResults } from "../store/transfer";
import { areKnown, type Inputs, saveInputs, valuesOf } from "./inputs";
import { saveSettingsCopy } from "./settings/copy";
import { baseDirOf, foldersOf, type RunnableStudy } from "./study";
import { type Listed, listTasks } from "./tasks";

export interface Planned extends Listed {
  inputs: Inputs;
  /** The plan's tasks, and those that it leaves out for as long as its data has not been fetched. */
  tasks: Task[];
}

export function planStudy(
  study: RunnableStudy,
  inputs: Inputs,
  finder = finderOf(foldersOf(study)),
): Planned {
  const settings = { ...study.settings, name: study.name };
  const listed = listTasks(settings, valuesOf(inputs), inputs.numerics, finder);
  const { tasks } = listed.plan;
  const known = areKnown(inputs) ? tasks : tasks.filter((task) => !dependsOnCorpus(task));
  return { ...listed, inputs, plan: { ...listed.plan, tasks: known }, tasks };
}

/**
 * Makes `out` a whole study folder: settings, inputs, plan, and the results of the study's own folder.
 * With `checkpoints` it is made ready to run: it gets those too, and its damaged results are set aside.
 * Without, a study that is read-only stays as it is.
 */
export async function savePlanned(
  study: RunnableStudy,
  { inputs, plan, missing = [] }: Planned & { missing?: Task[] },
  { checkpoints = false } = {},
): Promise<void> {
  const isWritable = orNull(() => accessSync(study.out, constants.W_OK)) !== null;
  if (!checkpoints && !isWritable && existsSync(join(study.out, "plan.json"))) return;
  saveSettingsCopy(study);
  saveInputs(study, inputs);
  writeJson(join(study.out, "plan.json"), plan);
  if (checkpoints) for (const task of missing) setAsideIfDamaged(study.out, task);
  const home = baseDirOf(study);
  if (home === study.out) return;
  transferResults(home, study.out, plan.tasks, checkpoints);
  carryHistory(home, study.out);
}
