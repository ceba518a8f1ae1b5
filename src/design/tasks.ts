/** From settings to every task of a study, with its identity and its place in the order. */

import { InputError } from "../core/errors";
import { digest, type IdentityContext, identify } from "../core/identity";
import type { Arm, Task } from "../core/plan";
import { type Draft, isTrial, labelTask } from "../core/tasks";
import { draftCommands } from "./command";
import { draftPretraining, type Surroundings } from "./pretraining";
import { type DraftedArm, listArms } from "./settings/arms";
import type { Settings } from "./settings/schema";
import type { FileRequest } from "./sources";

const MAX_RUNS = 10_000;

export interface Context extends IdentityContext, Omit<Surroundings, "locate"> {
  /** The folder with the stored copies of a command's files. */
  files?(request: FileRequest): string | null;
}

/** A file stem from the user's text. It cannot be a path, an option or a spreadsheet formula. */
function nameTask(task: Draft, id: string): string {
  const safe = labelTask(task).replace(/[^\w-]+/g, "_");
  return `${safe.slice(-60).replace(/^[-_]+/, "")}-${id}`;
}

/** Seed by seed, forwards and backwards in turn, so that a drift in the machine's speed falls on all arms alike. */
function interleave(arms: DraftedArm[]): Draft[] {
  const rounds = Math.max(0, ...arms.map(({ trials }) => trials.length));
  const seeded = Array.from({ length: rounds }, (_, round) =>
    (round % 2 === 0 ? arms : arms.toReversed()).flatMap(({ trials }) => trials[round] ?? []),
  );
  return [...seeded.flat(), ...arms.flatMap(({ extras }) => extras)];
}

function inOrder(trials: Draft[], order: string[]): Draft[] {
  const byLabel = new Map(trials.map((trial) => [labelTask(trial), trial]));
  const first = order.map((label) => {
    const trial = byLabel.get(label);
    if (trial) return trial;
    throw new InputError(
      `order: the study has no run "${label}". List runs as ARM_sSEED, or set "order": [].`,
    );
  });
  return [...new Set([...first, ...trials])];
}

function refuseTooMany(settings: Settings): void {
  const counts = listArms(settings).map(
    ({ seeds, repeats = 0, weightsOnly = 0 }) => seeds.length + repeats + weightsOnly,
  );
  const count = counts.reduce((sum, one) => sum + one, 0);
  if (count > MAX_RUNS)
    throw new InputError(`${count} runs are over the limit of ${MAX_RUNS}. Use fewer seeds or arms.`);
}

/** Every task of a study, in the order to run them. Two probes that measure the same thing become one. */
export function listTasks(
  settings: Settings,
  locate: Surroundings["locate"],
  context: Context,
): { arms: Arm[]; tasks: Task[] } {
  refuseTooMany(settings);
  const { arms, probes } = settings.command
    ? { arms: draftCommands(settings, context.files ?? digest), probes: [] }
    : draftPretraining(settings, { ...context, locate });
  const tasks = new Map<string, Task>();
  for (const draft of [...probes, ...inOrder(interleave(arms), settings.order)]) {
    const id = identify(draft, context);
    const twin = tasks.get(id);
    if (twin && isTrial(twin) && isTrial(draft)) {
      const same = settings.command
        ? "the same command on the same files"
        : "the same setup on the same seed";
      throw new InputError(
        `arms "${twin.arm}" and "${draft.arm}" are ${same}, so there is nothing to compare. Change or remove one, or give it other seeds.`,
      );
    }
    if (!twin) tasks.set(id, { id, name: nameTask(draft, id), ...draft });
  }
  return { arms: arms.map(({ trials, extras, ...arm }) => arm), tasks: [...tasks.values()] };
}

/** Throws an InputError if the settings contradict each other. Reads no file. */
export function checkDesign(settings: Settings): void {
  const standIn = (file: string) => ({ file, sha256: file });
  listTasks(settings, standIn, { numerics: 0, corpus: null, flashoptimCommit: null });
}
