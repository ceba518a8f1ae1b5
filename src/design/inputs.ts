/** `inputs.json`: what identities need from outside `study.json`. Its sections of data and code are the workload's. */

import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { FORMAT } from "../core/plan";
import type { Watch } from "../corpus/progress";
import { refuseSecretsIn } from "../files/secrets";
import { writeIfChanged, writeJson } from "../files/write";
import { readVital } from "../store/files";
import { workloadFor } from "../workloads";
import { type Input, type Lookup, rebaser, type ValueFor } from "../workloads/input";
import { PRESETS, type Presets } from "./presets";
import { baseDirOf, foldersOf, type RunnableStudy } from "./study";
import { listTasks } from "./tasks";

export interface Inputs extends Pick<Lookup, "shardFiles" | "copies"> {
  numerics: number;
  /** A `value` is undefined until it has been found once. */
  entries: Map<string, { input: Input; value: unknown; isAtHand?: true }>;
}

const Stored = z.object({ format: z.int(), numerics: z.int() });
const Section = z.record(z.string(), z.looseObject({}));

/** Damage is refused: read as absent, it would give a plan without the study's results. */
function readStored<T>(folder: string, schema: z.ZodType<T>): T | null {
  const cure = "Restore it, or delete it and run the study again with its shards and code at hand.";
  return readVital(join(folder, "inputs.json"), schema, cure);
}

function readSection<T>(folder: string, section: string, schema: z.ZodType<T>): Record<string, T> {
  const stored = readStored(folder, z.object({ [section]: z.record(z.string(), schema).optional() }));
  return stored?.[section] ?? {};
}

/** The presets as the study in these folders first ran with them, so that improving one orphans no result. */
export function presetsOf(folders: string[]): Presets {
  const kept = folders.map((folder) => readSection(folder, "presets", Section.valueType));
  return Object.assign({}, PRESETS, ...kept.toReversed());
}

const idOf = ({ section, keys }: Input): string => [section, ...keys((path) => path)].join();

export function valuesOf({ entries }: Inputs): ValueFor {
  return <T>(input: Input<T>) => entries.get(idOf(input))?.value as T | undefined;
}

/** Until then, the tasks that rest on data have stand-ins for identities. */
export function areKnown({ entries }: Inputs): boolean {
  return [...entries.values()].every(({ value }) => value !== undefined);
}

export type FindOptions = Watch & Partial<Pick<Lookup, "fetch" | "fingerprint">>;

/** The same inputs, with those that were not at hand looked for. */
export async function findInputs(study: RunnableStudy, inputs: Inputs, how: FindOptions): Promise<Inputs> {
  const entries = new Map(inputs.entries);
  const place = { source: study.source, baseDir: baseDirOf(study), folders: foldersOf(study) };
  const lookup = { fetch: false, ...how, ...place, shardFiles: inputs.shardFiles, copies: inputs.copies };
  for (const [id, { input, value, isAtHand }] of entries) {
    const found = isAtHand ? undefined : await input.find(value, lookup);
    if (found !== undefined) entries.set(id, { input, value: found, isAtHand: true });
  }
  return { ...inputs, entries };
}

/** Looks at the user's own files, in case they have changed. Without `fetch` it downloads and builds nothing. */
export async function readInputs(study: RunnableStudy, how: FindOptions = {}): Promise<Inputs> {
  refuseSecretsIn(study.settings, study.source);
  const folders = foldersOf(study);
  const remembered = ({ section, schema, keys }: Input): unknown =>
    folders.flatMap((folder) => {
      const values = readSection(folder, section, schema);
      return keys(rebaser(baseDirOf(study), folder)).flatMap((key) => values[key] ?? []);
    })[0];
  const entries: Inputs["entries"] = new Map();
  listTasks(study.settings, (input): undefined => {
    if (!entries.has(idOf(input))) entries.set(idOf(input), { input, value: remembered(input) });
  });
  const versions = folders.flatMap((folder) => readStored(folder, Stored)?.numerics ?? []);
  const numerics = versions.length > 0 ? Math.max(...versions) : workloadFor(study.settings).numerics;
  return findInputs(study, { numerics, entries, shardFiles: new Map(), copies: new Map() }, how);
}

/** Writes the copies of the user's files, which plans name in place of the originals. */
export function saveSources({ copies }: Inputs, folder: string): void {
  for (const [file, bytes] of copies) {
    const path = join(folder, file);
    const isNew = !existsSync(path);
    writeIfChanged(path, bytes);
    if (isNew && /^(#!|.ELF)/.test(bytes.toString("latin1", 0, 4))) chmodSync(path, 0o755);
  }
}

/** Earlier entries stay, so that undoing an edit to `study.json` brings its results back. */
export function saveInputs(study: RunnableStudy, inputs: Inputs): void {
  const { out, settings } = study;
  const sections: Record<string, object | number> = readStored(out, Stored.catchall(Section)) ?? {};
  const note = (section: string, key: string, value: unknown): void => {
    if (value) sections[section] = { ...Object(sections[section]), [key]: value };
  };
  if (settings.extends) note("presets", settings.extends, presetsOf(foldersOf(study))[settings.extends]);
  for (const { input, value } of inputs.entries.values())
    for (const key of input.keys(rebaser(baseDirOf(study), out))) note(input.section, key, value);
  saveSources(inputs, out);
  writeJson(join(out, "inputs.json"), { ...sections, format: FORMAT, numerics: inputs.numerics });
}
