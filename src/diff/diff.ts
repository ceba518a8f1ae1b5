/** Does a change compute the same thing? Starts each side, and the reference again for a yardstick. */

import { mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { InputError } from "../core/errors";
import { isFolder } from "../files/read";
import { untilInterrupted } from "../launch/interrupt";
import { count, list } from "../stats/words/numbers";
import { checkBaseline, type Diff, decide, diffRecordings, measureKinks, measureRounding } from "./decision";
import { checkGoldenTarget, readGolden, writeGolden } from "./golden";
import { findProject, prepareBase } from "./project";
import { record, type Start } from "./start";

const DEFAULT_STEPS = 12;
const MOST_STEPS = 1000;

/** A program and its arguments, or a line for the shell. */
type Command = string | string[];

/** Give `ref` and `candidate`, or a `command` with one of `base`, `save` and `against`. */
export interface DiffOptions {
  ref?: Command;
  candidate?: Command;
  command?: Command;
  /** A git revision, to hold the working tree against. */
  base?: string;
  /** A golden file to write. */
  save?: string;
  /** A golden file to hold the command against. */
  against?: string;
  /** Optimizer steps. Default: 12, or those of the golden file. */
  steps?: number;
  /** Where the commands run. Default: the working folder. */
  cwd?: string;
  signal?: AbortSignal;
  onMessage?: (message: string) => void;
}

const wordsOf = (command: Command = []): string[] =>
  typeof command === "string" ? ["sh", "-c", command] : command;

function checkOptions(options: DiffOptions): void {
  const keys = ["ref", "candidate", "base", "save", "against", "command"] as const;
  const given = keys.filter((key) => options[key]?.length).join(" ");
  if (!["ref candidate", "base command", "save command", "against command"].includes(given)) {
    throw new InputError(
      'diff takes --ref "COMMAND" with --candidate "COMMAND", or one of --base REV, --save FILE and --against FILE followed by -- COMMAND.',
    );
  }
  const { steps = DEFAULT_STEPS, cwd = "." } = options;
  if (!Number.isInteger(steps) || steps < 1 || steps > MOST_STEPS)
    throw new InputError(`--steps must be a whole number from 1 to ${MOST_STEPS}.`);
  if (!isFolder(cwd)) throw new InputError(`${cwd} is not a folder. Check cwd.`);
}

async function diffIn(scratch: string, options: DiffOptions, signal: AbortSignal): Promise<Diff> {
  const { command, ref = command, candidate = command, save, against } = options;
  if (save) checkGoldenTarget(save);
  const golden = against ? readGolden(against) : null;
  const steps = options.steps ?? golden?.reference.steps ?? DEFAULT_STEPS;
  const saved = golden?.reference.steps ?? steps;
  if (steps !== saved)
    throw new InputError(`${against} holds ${count(saved, "step")}. Leave out --steps, or save it again.`);
  const cwd = realpathSync(options.cwd ?? ".");
  const named = typeof command === "string" ? command.split(/\s+/) : wordsOf(command);
  const base = options.base ? await prepareBase(cwd, options.base, named, join(scratch, "base")) : null;
  const place = { cwd, project: await findProject(cwd), out: join(scratch, "run") };
  const start = (name: string, side: Pick<Start, "command" | "base">, hook = {}) => {
    options.onMessage?.(`Running the ${name} for ${count(steps, "step")}`);
    return record(name, { ...side, ...place, hook: { steps, ...hook } }, signal);
  };
  const referenceSide = { command: wordsOf(ref), base };
  const reference = golden?.reference ?? (await start("reference", referenceSide));
  const hook = { reference: join(scratch, "reference.json") };
  writeFileSync(hook.reference, JSON.stringify(reference));
  const rerun = (nudge: number) => start("nudged reference", referenceSide, { ...hook, nudge });
  if (save) {
    const baseline = await measureKinks(await measureRounding(reference, rerun), rerun);
    const result = checkBaseline(baseline);
    if (result.answer !== "rounding") return { ...result, notes: [...result.notes, "Nothing was saved."] };
    writeGolden(save, baseline);
    return { ...result, summary: `Saved ${count(steps, "step")} and their rounding in ${save}.` };
  }
  const recorded = await start("candidate", { command: wordsOf(candidate), base: null }, hook);
  const result = golden ? decide(golden, recorded) : await diffRecordings(reference, recorded, rerun);
  if (base?.changed.length === 0) result.notes.push(`The working tree does not differ from ${options.base}.`);
  if (base?.shared.length)
    result.notes.push(`Git does not track ${list(base.shared)}, so both sides had the same.`);
  return result;
}

/**
 * Says whether two trainings are identical, differ only by rounding, or are different, from a few steps of each.
 * The commands' writes and uploads are thrown away.
 * @example show(await diff({ base: "main", command: "python train.py" }));
 */
export async function diff(options: DiffOptions): Promise<Diff> {
  checkOptions(options);
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "ys-")));
  const result = untilInterrupted(options.signal, (signal) => diffIn(scratch, options, signal));
  return result.finally(() => rm(scratch, { recursive: true, force: true }));
}
