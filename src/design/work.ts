import { InputError } from "../core/errors";
import { digest } from "../core/identity";
import { NUMERICS, type Task } from "../core/plan";
import type { TaskRecord } from "../core/records";
import { dependsOnCorpus } from "../core/tasks";
import type { Watch } from "../corpus/progress";
import { indexStems, readRecord } from "../store/store";
import { fetchCorpus, readInputs } from "./inputs";
import { type Planned, planStudy } from "./planning";
import { suggest } from "./settings/problems";
import { foldersOf, type RunnableStudy } from "./study";

/** Which of a study's tasks to run. */
export interface Selection {
  /** Only the memory probes and the splitting sweep, or only the training runs. */
  only?: "probes" | "runs";
  /** Only these arms' runs and probes. */
  arms?: string[];
  /** Identities of tasks to leave alone, such as those that have just failed. */
  skip?: ReadonlySet<string>;
}

export interface Work extends Planned {
  /** Selected, and without a result. */
  missing: Task[];
  notes: string[];
}

function selector({ only, arms, skip }: Selection, { plan, tasks }: Planned): (task: Task) => boolean {
  const names = plan.arms.map(({ name }) => name);
  const unknown = arms?.find((arm) => !names.includes(arm));
  if (unknown !== undefined)
    throw new InputError(`The study has no arm "${unknown}". ${suggest(unknown, names)}`);
  // Two probes of one optimizer are one task, which has only one of their names.
  const optimizers = new Set(
    tasks.flatMap((task) => (task.kind === "run" && arms?.includes(task.arm) ? digest(task.optimizer) : [])),
  );
  const isOfArms = (task: Task, wanted: string[]): boolean =>
    task.kind === "probe"
      ? wanted.includes(task.variant) || optimizers.has(digest(task.optimizer))
      : task.kind === "run" && wanted.includes(task.arm);
  return (task) =>
    (only === undefined || (only === "runs") === (task.kind === "run")) &&
    (arms === undefined || isOfArms(task, arms)) &&
    !skip?.has(task.id);
}

function recordReader(study: RunnableStudy): (task: Task) => TaskRecord[] {
  const folders = foldersOf(study).map((folder) => ({ folder, stems: indexStems(folder) }));
  return (task) =>
    folders.flatMap(
      ({ folder, stems }) => readRecord(folder, { ...task, name: stems.get(task.id) ?? task.name }) ?? [],
    );
}

/**
 * Finds what is left to run, and writes nothing into the study. With `fetch`, the shards are made ready if
 * a run needs them.
 */
export async function findWork(
  study: RunnableStudy,
  selection: Selection,
  { fetch, ...watch }: Watch & { fetch: boolean },
): Promise<Work> {
  const recordsOf = recordReader(study);
  const assess = (planned: Planned, notes: string[]): Work => {
    const selected = planned.tasks.filter(selector(selection, planned));
    const missing = selected.filter((task) => !recordsOf(task).some(({ status }) => status === "ok"));
    return { ...planned, missing, notes };
  };
  let work = assess(planStudy(study, await readInputs(study, watch)), []);
  const { numerics } = work.inputs;
  if (work.missing.length > 0 && numerics !== NUMERICS.pretraining) {
    const cause = `The stored results come from numerics version ${numerics}, and this Yardstick has ${NUMERICS.pretraining}`;
    // Trying a failure again is not worth every other result.
    if (work.missing.every((task) => recordsOf(task).length > 0)) {
      return { ...work, missing: [], notes: [`${cause}, so failed tasks are not tried again.`] };
    }
    if (numerics > NUMERICS.pretraining)
      throw new InputError(`${study.source}: ${cause}. Upgrade yardstick-kit to add to them.`);
    const note = `${cause}. The two cannot be mixed, so every task runs again; the old files stay.`;
    work = assess(planStudy(study, { ...work.inputs, numerics: NUMERICS.pretraining }), [note]);
  }
  if (!fetch || !work.missing.some(dependsOnCorpus)) return work;
  return assess(planStudy(study, await fetchCorpus(study, work.inputs, watch)), work.notes);
}
