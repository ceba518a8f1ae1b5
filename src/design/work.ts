/** What a study should run next. */

import { InputError, suggest } from "../core/errors";
import { digest } from "../core/identity";
import type { Task, Trial } from "../core/plan";
import { dependsOnCorpus, isTrial, labelTask } from "../core/tasks";
import { median, sum } from "../stats/moments";
import { count } from "../stats/words/numbers";
import { type Finder, finderOf } from "../store/store";
import { type FindOptions, findInputs, type Inputs, readInputs, valuesOf } from "./inputs";
import { type Planned, planStudy } from "./planning";
import { inFile } from "./settings/parse";
import { foldersOf, type RunnableStudy } from "./study";

/** A command's runs go one at a time until one has given the metric, or this many have failed. */
const MAX_FAILED_PILOTS = 2;

/** Which of a study's tasks to run. */
export interface Selection {
  /** Only the memory probes and the splitting sweep, or only the training runs. */
  only?: "probes" | "runs";
  /** Only these arms' runs and probes. */
  arms?: string[];
  /** Identities of tasks to leave alone, such as those that have just failed. */
  skip?: ReadonlySet<string>;
  /** Start no run that would take the study's finished runs past this many GPU-hours in all. */
  maxGpuHours?: number;
}

interface WorkOptions extends FindOptions {
  /** All that is known to be missing, without a first run to try the command. */
  everything?: boolean;
  /** The last round of this launch, whose shards and code are kept to. */
  previous?: Work;
}

export interface Work extends Planned {
  /** The next round: selected, and without a result. */
  missing: Task[];
  /** Another round may follow this one. */
  more: boolean;
}

const isDone = ({ find }: Finder, task: Task): boolean => find(task)?.record?.status === "ok";

function selectTasks({ only, arms, skip }: Selection, { plan, tasks }: Planned): Task[] {
  const names = plan.arms.map(({ name }) => name);
  const unknown = arms?.find((arm) => !names.includes(arm));
  if (unknown !== undefined)
    throw new InputError(`The study has no arm "${unknown}". ${suggest(unknown, names)}`);
  // Two probes of one optimizer are one task, which has only one of their names.
  const optimizers = new Set(
    tasks.flatMap((task) => ("recipe" in task && arms?.includes(task.arm) ? digest(task.optimizer) : [])),
  );
  const isOfArms = (task: Task, wanted: string[]): boolean =>
    task.kind === "probe"
      ? wanted.includes(task.variant) || optimizers.has(digest(task.optimizer))
      : isTrial(task) && wanted.includes(task.arm);
  const ofKind = tasks.filter((task) => !only || (only === "runs") === isTrial(task));
  return ofKind.filter((task) => (!arms || isOfArms(task, arms)) && !skip?.has(task.id));
}

/** Results of two numerics versions cannot be mixed. Says whether the study goes on with today's, and why. */
function settleNumerics(study: RunnableStudy, { inputs, missing, workload }: Work, finder: Finder) {
  const [stored, current] = [inputs.numerics, workload.numerics];
  if (missing.length === 0 || stored === current) return null;
  const cause = `The stored results come from numerics version ${stored}, and this Yardstick has ${current}`;
  // Trying a failure again is not worth every other result.
  if (missing.every((task) => finder.find(task)?.record))
    return { goesOn: false, note: `${cause}, so failed tasks are not tried again.` };
  if (stored > current)
    throw new InputError(`${study.source}: ${cause}. Upgrade yardstick-kit to add to them.`);
  const note = `${cause}. The two cannot be mixed, so every task runs again; the old files stay.`;
  return { goesOn: true, note };
}

function warnOfEdits(began: Inputs, now: Inputs): string[] {
  const inProject = (copy: string): string => copy.split("/").slice(2).join("/");
  const isOld = (copy: string, bytes: Buffer): boolean =>
    began.copies.has(copy) ||
    [...began.copies].some(([other, theirs]) => inProject(other) === inProject(copy) && theirs.equals(bytes));
  const [edited] = [...now.copies].find(([copy, bytes]) => !isOld(copy, bytes)) ?? [];
  if (!edited) return [];
  return [
    `Warning: ${inProject(edited)} changed while the study ran. These runs keep to its earlier content, and will count only with that. If your script writes it, leave it out of "files".`,
  ];
}

/** Each finished run that leaves its metrics in files of its own; `message` says why it gave none, if it did not. */
function* checkOutputs({ plan, tasks, workload: { readOutput } }: Planned, { find }: Finder) {
  if (!readOutput) return;
  for (const task of tasks) {
    const found = find(task);
    if (found?.record?.status !== "ok") continue;
    const output = readOutput(found.file("out"), found.file("log"), plan);
    yield { task, log: found.file("log"), message: typeof output === "string" ? output : "" };
  }
}

/** The selected runs that ended well and gave no metric. Running them again would not help. */
export function listUnscored(study: RunnableStudy, work: Work, selection: Selection) {
  const tasks = selectTasks(selection, work);
  return [...checkOutputs({ ...work, tasks }, finderOf(foldersOf(study)))].filter(({ message }) => message);
}

/** Holds a command's other runs back until one has given the metric, and refuses if those that ended have not. */
function pilotFirst(study: RunnableStudy, work: Work, finder: Finder, failed: number): Work {
  let complaint: string | undefined;
  for (const { task, message } of checkOutputs(work, finder)) {
    if (!message) return work;
    complaint ??= `${study.source}: stopped after ${labelTask(task)}. ${message}`;
  }
  if (complaint) throw new InputError(complaint);
  const isPilot = work.missing.length > 0 && failed < MAX_FAILED_PILOTS;
  return isPilot ? { ...work, missing: work.missing.slice(0, 1), more: true } : work;
}

/**
 * Keeps the trials that fit, at the cost of their arm's finished runs, else of the dearest at their scale.
 * The first of a scale whose cost is unknown runs alone.
 */
function withinBudget(work: Work, finder: Finder, hours: number): Work {
  const stepsOf = (trial: Trial): number => ("recipe" in trial ? trial.recipe.steps : 1);
  const spent = work.tasks.filter(isTrial).flatMap((trial) => {
    const record = finder.find(trial)?.record;
    if (!record || !("elapsed_s" in record)) return [];
    const seconds =
      record.elapsed_s * ("kept" in record ? Math.max(1, record.environment.gpus) : (trial.gpus ?? 1));
    return [{ trial, seconds, perStep: seconds / ("steps" in record ? Math.max(1, record.steps) : 1) }];
  });
  let left = hours * 3600 - sum(spent.map(({ seconds }) => seconds));
  const missing: Task[] = [];
  for (const task of work.missing) {
    if (isTrial(task)) {
      const here = spent.filter(({ trial }) => trial.scale === task.scale);
      const own = here.flatMap(({ trial, perStep }) => (trial.arm === task.arm ? perStep : []));
      left -=
        (own.length > 0 ? median(own) : Math.max(0, ...here.map(({ perStep }) => perStep))) * stepsOf(task);
      if (left <= 0) break;
      if (here.length === 0) return { ...work, missing: [...missing, task], more: true };
    }
    missing.push(task);
  }
  if (missing.length > 0)
    return { ...work, missing, more: work.more || missing.length < work.missing.length };
  const note = `Stopped at the limit of ${hours} GPU-hours, before the study was finished. Raise --max-gpu-hours to go on.`;
  const notes = work.missing.length > 0 ? [...work.notes, note] : work.notes;
  return { ...work, missing, more: false, notes };
}

/** Whoever opens a study that is nearly done may not expect it to need its data. */
function explainLack(error: unknown, { tasks, missing }: Work, finder: Finder): never {
  if (!(error instanceof InputError) || !tasks.some((task) => isDone(finder, task))) throw error;
  const labels = `${missing.slice(0, 3).map(labelTask).join(", ")}${missing.length > 3 ? ", …" : ""}`;
  throw new InputError(
    `The study lacks ${count(missing.length, "result")} (${labels}), and the data to run them: ${error.message}\n` +
      "Put the data back and run the study again, or show what there is with `yardstick report --no-run`.",
  );
}

/** Finds the next round of tasks to run, and writes nothing into the study. */
export async function findWork(study: RunnableStudy, selection: Selection, how: WorkOptions): Promise<Work> {
  const { fetch, everything, fingerprint, previous, ...watch } = how;
  const finder = finderOf(foldersOf(study));
  const assess = (inputs: Inputs): Work => {
    const planned = planStudy(study, inputs, finder);
    const missing = selectTasks(selection, planned).filter((task) => !isDone(finder, task));
    return { ...planned, missing, more: planned.later.length > 0 };
  };
  const current = await readInputs(study, { ...watch, fingerprint: previous ? undefined : fingerprint });
  const inputs = previous?.inputs ?? current;
  let work = assess(inputs);
  const settled = settleNumerics(study, work, finder);
  if (settled && !settled.goesOn) return { ...work, missing: [], more: false, notes: [settled.note] };
  if (settled) work = assess({ ...inputs, numerics: work.workload.numerics });
  const explain = (error: unknown) => explainLack(error, work, finder);
  if (fetch && work.missing.some(dependsOnCorpus))
    work = assess(await findInputs(study, work.inputs, { ...watch, fetch }).catch(explain));
  const { workload, plan, missing, notes } = work;
  const unclear = plan.metrics.find(({ assumed }) => assumed);
  if (unclear && missing.some(isTrial)) {
    throw new InputError(
      `${study.source}: the name "${unclear.name}" does not say whether higher or lower is better. Give the metric "better": "higher" or "lower". Finished runs are kept.`,
    );
  }
  if (settled) notes.push(settled.note);
  if (missing.length > 0)
    notes.push(...inFile(study.source, () => workload.review?.(plan, missing, valuesOf(work.inputs)) ?? []));
  notes.push(...warnOfEdits(inputs, current));
  const failed = everything ? Number.POSITIVE_INFINITY : (selection.skip?.size ?? 0);
  if (workload.readOutput) work = pilotFirst(study, work, finder, failed);
  return selection.maxGpuHours === undefined ? work : withinBudget(work, finder, selection.maxGpuHours);
}
