import { join } from "node:path";
import { digest, identify } from "../core/identity";
import { FORMAT, type Plan, type Task } from "../core/plan";
import { dependsOnCorpus } from "../core/tasks";
import { writeJson } from "../files/write";
import { carryHistory } from "../store/history";
import { readPlan, readResults } from "../store/load";
import { finderOf, setAsideIfDamaged } from "../store/store";
import { transferResults } from "../store/transfer";
import { readOutput } from "./command";
import { type Inputs, saveInputs } from "./inputs";
import { saveSettingsCopy } from "./settings/copy";
import { baseDirOf, foldersOf, type RunnableStudy } from "./study";
import { type Context, type Listed, listTasks, metricsFrom } from "./tasks";

export interface Planned extends Pick<Listed, "outlook" | "notes"> {
  inputs: Inputs;
  plan: Plan;
  /** The plan's tasks, and those that it leaves out for as long as it has no corpus. */
  tasks: Task[];
}

function contextOf(study: RunnableStudy, inputs: Inputs, stems: Map<string, string>): Context {
  const { numerics, corpus, corpora, sources, models, code = {}, isReleased } = inputs;
  const identity = { numerics, corpus, corpora, flashoptimCommit: study.settings.flashoptimCommit };
  const changed = Object.entries(code).filter(([, { hash, unhashed }]) => hash !== unhashed);
  let planned: Set<string> | undefined;
  return {
    ...identity,
    models,
    code: Object.fromEntries(changed.map(([path, { hash }]) => [path, hash])),
    files: (request) => sources.get(digest(request))?.file ?? null,
    wasReleased(task) {
      if (!isReleased) return false;
      planned ??= new Set(
        foldersOf(study).flatMap((folder) => readPlan(folder)?.tasks.map(({ id }) => id) ?? []),
      );
      return [stems, planned].some((ids) => ids.has(identify(task, identity)));
    },
  };
}

export function planStudy(
  study: RunnableStudy,
  inputs: Inputs,
  finder = finderOf(foldersOf(study)),
): Planned {
  const { settings } = study;
  const { numerics, corpus, corpora } = inputs;
  const models = Object.values(inputs.models ?? {}).map(({ hf, revision, ...files }) => [revision, files]);
  const locate = (given: string) => {
    const source = inputs.sources.get(given);
    if (!source) throw new Error(`${given} was not read.`);
    return { file: source.file, sha256: source.sha256 };
  };
  const { stems } = finder;
  const planOf = (arms: Plan["arms"], tasks: Task[]): Plan => ({
    format: FORMAT,
    numerics,
    name: study.name,
    metrics: metricsFrom(settings),
    accept: settings.accept ?? [],
    arms,
    corpus,
    ...(corpora && { corpora }),
    ...(models.length > 0 && { models: Object.fromEntries(models) }),
    tasks: tasks.filter((task) => corpus !== null || !dependsOnCorpus(task)),
    jobBudget: settings.jobBudget,
    checkpointEveryS: settings.checkpointEveryS,
    hangTimeoutS: settings.hangTimeoutS,
    poolEnvironments: settings.poolEnvironments,
  });
  const context: Context = {
    ...contextOf(study, inputs, stems),
    read: (arms, trials) => readResults(planOf(arms, trials), finder, readOutput),
  };
  const { arms, outlook, notes, ...listed } = listTasks(settings, locate, context);
  const tasks = listed.tasks.map((task) => ({ ...task, name: stems.get(task.id) ?? task.name }));
  return { inputs, plan: planOf(arms, tasks), tasks, outlook, notes };
}

/**
 * Makes `out` a whole study folder: settings, inputs, plan, and the results of the study's own folder.
 * With `checkpoints` it is made ready to run: it gets those too, and its damaged results are set aside.
 */
export async function savePlanned(
  study: RunnableStudy,
  { inputs, plan, missing = [] }: Planned & { missing?: Task[] },
  { checkpoints = false } = {},
): Promise<void> {
  saveSettingsCopy(study);
  saveInputs(study, inputs);
  writeJson(join(study.out, "plan.json"), plan);
  if (checkpoints) for (const task of missing) setAsideIfDamaged(study.out, task);
  const home = baseDirOf(study);
  if (home === study.out) return;
  transferResults(home, study.out, plan.tasks, { checkpoints });
  carryHistory(home, study.out);
}
