/** A `.wandb` file is a LevelDB log of `Record` messages. A resumed run has a file for each start. */

import { basename } from "node:path";
import { crc32 } from "node:zlib";
import { groupBy } from "../log";
import { parsePythonJson } from "../numbers";
import { type Cursor, decoder, forEachRecord, verify } from "./binary";
import { addSettings, bySeed, type Draft, draft, FAILED, leaves, type Reading } from "./reading";

/** The fields that are read, numbered as in wandb_internal.proto. */
const SCHEMA = `
  message Record {
    optional Row row = 2; optional Config config = 5; optional Metric metric = 12; optional Run run = 17;
    optional Exit exit = 18;
  }
  message Row { repeated Item items = 1; optional Count step = 2; }
  message Count { optional int64 value = 1; }
  message Item { optional string key = 1; repeated string path = 2; optional string json = 16; }
  message Config { repeated Item items = 1; }
  message Metric { optional string name = 1; optional string glob = 2; optional string step = 4; }
  message Run {
    optional string id = 1; optional string project = 3; optional Config config = 4; optional string group = 6;
    optional string name = 8; optional Count started = 17; optional Branch branch = 23;
  }
  message Branch { optional string run = 1; optional double step = 2; }
  message Exit { optional int32 code = 1; }`;

type Items = { items: { key: string; path: string[]; json: string }[] } | null;
type Count = { value: number } | null;

interface RunRecord extends Record<"id" | "project" | "group" | "name", string> {
  config: Items;
  started: Count;
  branch: { run: string; step: number } | null;
}

const decodeRecord = decoder<{
  row: (Items & { step: Count }) | null;
  config: Items;
  metric: { name: string; glob: string; step: string } | null;
  run: RunRecord | null;
  exit: { code: number } | null;
}>(SCHEMA, "Record");

const MAGIC = Buffer.from(":W&B\xe1\xbe", "latin1");
const BLOCK_BYTES = 32_768;
/** Of the file, and of each chunk. */
const HEADER_BYTES = 7;
const [WHOLE, FIRST, MIDDLE, LAST] = [1, 2, 3, 4];

export const isWandbFile = (head: Buffer): boolean => head.subarray(0, MAGIC.length).equals(MAGIC);

/** A record that does not fit in its block is split into chunks. */
function nextRecord(cursor: Cursor): Buffer {
  const version = cursor.at === 0 && cursor.take(HEADER_BYTES).at(-1);
  if (version) throw new Error(`format version ${version} is unknown`);
  const chunks: Buffer[] = [];
  for (;;) {
    const left = BLOCK_BYTES - (cursor.at % BLOCK_BYTES);
    if (left < HEADER_BYTES) cursor.at += left;
    const header = cursor.take(HEADER_BYTES);
    const [length, kind] = [header.readUInt16LE(4), header.readUInt8(6)];
    const fits = ((cursor.at - HEADER_BYTES) % BLOCK_BYTES) + HEADER_BYTES + length <= BLOCK_BYTES;
    if (!fits || !(chunks.length > 0 ? [MIDDLE, LAST] : [WHOLE, FIRST]).includes(kind))
      throw new Error("its header is wrong");
    const chunk = cursor.take(length);
    verify(crc32(chunk, crc32(header.subarray(6))), header.readUInt32LE());
    chunks.push(chunk);
    if (kind === WHOLE || kind === LAST) return Buffer.concat(chunks);
  }
}

/** Newer writers split a nested value into an item for each leaf; those of an image or a histogram are joined again. */
function entriesOf(record: Items): [string, unknown][] {
  const items = record?.items ?? [];
  const media = items.flatMap(({ path }) => (path.at(-1) === "_type" ? path.slice(0, -1).join(".") : []));
  return items.flatMap(({ key, path, json }) => {
    const name = path.join(".") || key;
    const whole = media.find((prefix) => name.startsWith(`${prefix}.`));
    return whole || !json ? [[whole || name, undefined]] : leaves(name, parsePythonJson(json));
  });
}

/** One start of a run. */
interface Part extends Draft {
  run?: RunRecord;
  /** From `define_metric`: a name, or a prefix and `*`, and the metric that is its step. */
  stepMetrics: Map<string, string>;
  exitCode?: number;
}

function readPart(file: string, reading: Reading): Part {
  const part: Part = { ...draft(basename(file, ".wandb")), stepMetrics: new Map() };
  let step = -1;
  forEachRecord(file, reading, (cursor) => {
    const { row, config, metric, run, exit } = decodeRecord(nextRecord(cursor));
    const entries = entriesOf(row);
    const written = entries.find(([key]) => key === "_step")?.[1];
    if (row) step = typeof written === "number" ? written : Number(row.step?.value ?? step + 1);
    for (const [name, value] of entries) reading.add(part, step, name, value);
    if (run) part.run = Object.assign(part.run ?? run, run);
    for (const [key, value] of entriesOf(config ?? run?.config ?? null)) addSettings(part, key, value);
    if (metric?.step) part.stepMetrics.set(metric.name || metric.glob, metric.step);
    if (exit) part.exitCode = exit.code;
  });
  return part;
}

/** `parts` are in the order in which they started. */
function joinParts(parts: Part[], reading: Reading): Draft {
  const { run, name: file, exitCode } = parts.at(-1) as Part;
  const joined = draft(parts.findLast((part) => part.run?.name)?.run?.name ?? run?.id ?? file);
  const stepMetrics = new Map(parts.flatMap((part) => [...part.stepMetrics]));
  const globs = [...stepMetrics.keys()]
    .filter((key) => key.endsWith("*"))
    .sort((a, b) => b.length - a.length);
  joined.table.traits.stepOf = (metric) =>
    stepMetrics.get(metric) ??
    stepMetrics.get(globs.find((glob) => metric.startsWith(glob.slice(0, -1))) ?? "");
  for (const [at, { table }] of parts.entries()) {
    const branches = parts.slice(at + 1).flatMap((later) => later.run?.branch ?? []);
    const ends = branches.flatMap((branch) => (branch.run === run?.id ? branch.step + 1 : []));
    joined.table.append(table, Math.min(...ends));
  }
  if (parts.length > 1) reading.note("Resumed, or started again under the same id", joined.name);
  if (exitCode) reading.note(FAILED, joined.name);
  const settings = new Map(parts.flatMap((part) => [...part.settings]));
  return { ...joined, id: run?.id, group: run?.group || run?.project, settings };
}

export function readWandb(files: string[], reading: Reading): Draft[] {
  const startOf = ({ run }: Part) => Number(run?.started?.value ?? 0);
  const parts = files.map((file) => readPart(file, reading)).sort((a, b) => startOf(a) - startOf(b));
  const byId = groupBy(parts, ({ run, name }) => `${run?.project}/${run?.id ?? name}`);
  return [...byId.values()].flatMap((all) => [...bySeed(all).values()].map((own) => joinParts(own, reading)));
}
