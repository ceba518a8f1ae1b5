/** Which finished runs still count: those whose inputs are as they found them. */

import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { z } from "zod";
import { InputError } from "../../core/errors";
import { decisiveSettings, digest } from "../../core/identity";
import type { CommandRecord, Observed } from "../../core/records";
import type { Draft } from "../../core/tasks";
import { isFile, isFolder } from "../../files/read";
import { openRevision } from "../../files/revision";
import { readPlan } from "../../store/load";
import { finderOf } from "../../store/store";
import type { Input } from "../input";
import { hashFile, hashFolder, packageVersion } from "./hashes";

export type CommandDraft = Extract<Draft, { kind: "command" }>;

/** The finished runs of each command, the likeliest to be wanted first. `why` says why one counts no more. */
type Finished = Map<string, { record: CommandRecord; why: string | null }[]>;

const keyOf = (task: Draft): string => digest({ ...decisiveSettings(task), files: null, rerun: null });
const locate = (folder: string, name: string): string => resolve(folder, name.replace(/^~(?=\/)/, homedir()));

function listFinished(folders: string[]): CommandRecord[] {
  const { stems, find } = finderOf(folders);
  const planned = new Set(folders.flatMap((folder) => readPlan(folder)?.tasks.map(({ id }) => id) ?? []));
  const rank = ({ id, finished_at }: CommandRecord): string => `${Number(planned.has(id))} ${finished_at}`;
  return [...stems]
    .map(([id, name]) => find({ kind: "command", id, name })?.record)
    .filter((record): record is CommandRecord => record?.status === "ok")
    .sort((a, b) => rank(b).localeCompare(rank(a)));
}

/** The packages of another environment that the PATH now leads to, if that could run the script. */
function switchedSite({ program, task, inputs = [] }: CommandRecord): string | undefined {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((bin) => join(bin, task.command[0] ?? ""));
  const [then, now] = [program && locate(".", program), onPath.find(isFile)];
  const lib = now && then && now !== then && existsSync(then) ? resolve(dirname(now), "../lib") : "";
  const packages = inputs.filter(({ kind }) => kind === "package");
  return (isFolder(lib) ? readdirSync(lib) : [])
    .map((python) => join(lib, python, "site-packages"))
    .find((site) => isFolder(site) && packages.every(({ name }) => packageVersion(site, name)));
}

function describeChange({ kind, name, hash, guessed }: Observed, now: string | null): string {
  if (kind === "package") return `${name} is now ${now}${hash === "changed" ? "" : `, not ${hash}`}`;
  if (kind !== "file") return `the files ${name} have changed`;
  const change = hash === null ? "is new" : now === null ? "is gone" : "has changed";
  return `${name} ${change}${guessed ? ", and code that cannot be observed may read it" : ""}`;
}

/** `checkout` stands for the project in a revision. It is absent without its repository. */
async function checkFinished(folders: string[], project: string, revision?: string, checkout?: string) {
  const records = listFinished(folders);
  const files = records.flatMap(({ inputs = [] }) => inputs.filter(({ made }) => !made));
  const leftAlone = new Set(files.map(({ name }) => name));
  const doneWithout = new Set(files.filter((it) => it.hash === null && !it.copied).map(({ name }) => name));
  const states = new Map<string, string | null>();
  const stateOf = async ({ kind, name }: Observed, folder: string): Promise<string | null> => {
    const [key, path] = [[kind, folder, name].join(), locate(folder, name)];
    if (kind === "package" && !states.has(key)) states.set(key, packageVersion(folder, name));
    if (!states.has(key))
      states.set(key, kind === "file" ? await hashFile(path) : hashFolder(path, kind === "folder"));
    return states.get(key) ?? null;
  };
  const findChange = async (record: CommandRecord): Promise<string | null> => {
    const inputs = (record.inputs ?? []).filter(
      ({ kind, name, site }) => leftAlone.has(name) && (kind !== "package" || site),
    );
    const own = inputs.filter(({ kind, name, hash }) => kind === "file" && hash && !/^[~/]/.test(name));
    const code = own.filter(({ name, guessed }) => name.endsWith(".py") && !guessed);
    const signs = code.length > 0 ? code : own;
    // Without its project this is another machine, whose files say nothing of the run's.
    if (signs.length > 0 && !signs.some(({ name }) => isFile(join(checkout ?? project, name)))) return null;
    const switched = switchedSite(record);
    for (const input of inputs) {
      const isTracked = revision !== undefined && input.copied;
      const folder = input.site ? (switched ?? locate(".", input.site)) : isTracked ? checkout : project;
      const now = folder ? await stateOf(input, folder) : input.hash;
      // A study opens without its data, so what is absent has changed only if it is code, or a run could do without it.
      const countsIfGone = input.optional || doneWithout.has(input.name) || code.includes(input);
      const isKnown = now !== null || isTracked || countsIfGone;
      if (isKnown && now !== input.hash) return describeChange(input, now);
    }
    return null;
  };
  const finished: Finished = new Map();
  for (const record of records) {
    // Until runs were observed, their tasks named no revision.
    if (record.inputs && record.task.revision?.name !== revision) continue;
    const key = keyOf(record.task);
    finished.set(key, [...(finished.get(key) ?? []), { record, why: await findChange(record) }]);
  }
  return finished;
}

type Checked = { finished: Finished; commit?: string; folder?: string };

/** The finished runs, checked against the working tree or a revision, and that revision's checkout. */
export function finishedInput(revision: string | undefined, cwd = "."): Input<Checked> {
  return {
    section: `runs at ${revision ?? ""}`,
    schema: z.never(),
    keys: () => [],
    async find(_, { baseDir, folders }) {
      const project = resolve(baseDir, cwd);
      // A finished study may have left its repository. One that has never run is refused for its `files`.
      const forgive = (error: unknown) => (error instanceof InputError ? undefined : Promise.reject(error));
      const opened = revision ? await openRevision(project, revision).catch(forgive) : undefined;
      const checkout = opened && join(opened.folder, opened.prefix);
      const finished = await checkFinished(folders, project, revision, checkout);
      return { finished, commit: opened?.commit, folder: opened?.folder };
    },
  };
}

/**
 * Gives a trial the identity of a finished run that still counts, or else one that no run has had.
 * Stale runs stay, so undoing a change brings them back.
 */
export function withRerun(trial: CommandDraft, finished: Finished | undefined): CommandDraft {
  const runs = (finished?.get(keyOf(trial)) ?? []).filter(
    ({ record: { task, inputs } }) =>
      task.files === trial.files && (inputs || !trial.revision || task.arm === trial.arm),
  );
  const fresh = runs.find(({ why }) => why === null);
  const past = [trial.revision?.name ?? [], runs.map(({ record }) => record.id).sort()].flat();
  const rerun = fresh ? fresh.record.task.rerun : past.length > 0 ? digest(past) : undefined;
  return { ...trial, ...(rerun && { rerun }) };
}

/** Why a trial that has run before must run again. */
export function whyAgain(trial: CommandDraft, finished: Finished | undefined): string[] {
  const [last] = finished?.get(keyOf(trial)) ?? [];
  const why = last && (last.why ?? (last.record.task.files !== trial.files && 'its "files" have changed'));
  return why ? [`The runs of "${trial.arm}" start again: ${why}.`] : [];
}
