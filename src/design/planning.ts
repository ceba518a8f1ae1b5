import { join } from "node:path";
import { FORMAT, type Plan, type Task } from "../core/plan";
import { dependsOnCorpus } from "../core/tasks";
import { writeJson } from "../files/write";
import { carryHistory } from "../store/carry-history";
import { indexStems } from "../store/store";
import { transferResults } from "../store/transfer";
import { type Inputs, saveInputs } from "./inputs";
import { saveSettingsCopy } from "./settings/copy";
import { baseDirOf, foldersOf, type RunnableStudy } from "./study";
import { listTasks } from "./tasks";

export interface Planned {
  inputs: Inputs;
  plan: Plan;
  /** The plan's tasks, and those that it leaves out for as long as it has no corpus. */
  tasks: Task[];
}

export function planStudy(study: RunnableStudy, inputs: Inputs): Planned {
  const { settings } = study;
  const { numerics, corpus } = inputs;
  const locate = (given: string) => {
    const source = inputs.sources.get(given);
    if (!source) throw new Error(`${given} was not read.`);
    return { file: source.file, sha256: source.sha256 };
  };
  const listed = listTasks(settings, locate, {
    numerics,
    corpus,
    flashoptimCommit: settings.flashoptimCommit,
  });
  const stems = new Map(
    foldersOf(study)
      .toReversed()
      .flatMap((folder) => [...indexStems(folder)]),
  );
  const tasks = listed.tasks.map((task) => ({ ...task, name: stems.get(task.id) ?? task.name }));
  const plan: Plan = {
    format: FORMAT,
    numerics,
    name: study.name,
    margin: settings.margin,
    arms: listed.arms,
    corpus,
    tasks: tasks.filter((task) => corpus !== null || !dependsOnCorpus(task)),
    jobBudget: settings.jobBudget,
    checkpointEveryS: settings.checkpointEveryS,
    hangTimeoutS: settings.hangTimeoutS,
    poolEnvironments: settings.poolEnvironments,
  };
  return { inputs, plan, tasks };
}

/** Makes `out` a whole study folder: settings, inputs, plan, and the results of the study's own folder. */
export async function savePlanned(
  study: RunnableStudy,
  { inputs, plan }: Planned,
  { checkpoints = false } = {},
): Promise<void> {
  saveSettingsCopy(study);
  saveInputs(study, inputs);
  writeJson(join(study.out, "plan.json"), plan);
  const home = baseDirOf(study);
  if (home === study.out) return;
  transferResults(home, study.out, plan.tasks, { checkpoints });
  await carryHistory(home, study.out);
}
