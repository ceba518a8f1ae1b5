/** One TensorBoard event file: TFRecord framing around `Event` messages. */

import { buf as crc32c } from "crc-32/crc32c";
import { parseJson } from "../numbers";
import { type Cursor, decoder, forEachRecord, verify } from "./binary";
import { addSettings, type Draft, draft, type Reading } from "./reading";

/** The fields that are read, numbered as in tensorboard.compat.proto and the hparams plugin. */
const SCHEMA = `
  message Event {
    optional double time = 1; optional int64 step = 2; optional Summary summary = 5; optional Session session = 7;
  }
  message Session { optional int32 status = 1; }
  message Summary { repeated Entry entries = 1; }
  message Entry {
    optional string tag = 1; optional float number = 2; optional Tensor tensor = 8; optional Metadata metadata = 9;
  }
  message Metadata { optional Plugin plugin = 1; }
  message Plugin { optional string name = 1; optional bytes content = 2; }
  message Tensor {
    optional int32 type = 1; optional Shape shape = 2; optional bytes content = 4; repeated float floats = 5;
    repeated double doubles = 6; repeated int32 ints = 7; repeated bytes strings = 8; repeated int64 longs = 10;
    repeated int32 halves = 13;
  }
  message Shape { repeated bytes dimensions = 2; }
  message HParams { optional Start start = 3; }
  message Start { map<string, Value> values = 1; }
  message Value { optional double number = 2; optional string text = 3; optional bool flag = 4; }`;

interface Tensor extends Record<"floats" | "doubles" | "ints" | "longs" | "halves", number[]> {
  type: number;
  shape: { dimensions: Buffer[] } | null;
  content: Buffer;
  strings: Buffer[];
}

interface Entry {
  tag: string;
  number: number;
  tensor: Tensor | null;
  metadata: { plugin: { name: string; content: Buffer } | null } | null;
}

const decodeEvent = decoder<{
  time: number;
  step: number;
  summary: { entries: Entry[] } | null;
  session: { status: number } | null;
}>(SCHEMA, "Event");
const decodeHParams = decoder<{ start: { values: Record<string, object> } | null }>(SCHEMA, "HParams");

const SESSION_START = 1;
const HEADER_BYTES = 12;
/** transformers writes its arguments as JSON, and CleanRL as a Markdown table. */
const SETTINGS_TAG = /^(?:args|config|hparams|hyperparameters)(?:\/text_summary)?$/;

function maskedChecksum(bytes: Buffer): number {
  const sum = crc32c(bytes);
  return (((sum >>> 15) | (sum << 17)) + 0xa282ead8) >>> 0;
}

export const isEventFile = (head: Buffer): boolean =>
  head.length >= HEADER_BYTES && maskedChecksum(head.subarray(0, 8)) === head.readUInt32LE(8);

function nextRecord(cursor: Cursor): Buffer {
  const header = cursor.take(HEADER_BYTES);
  verify(maskedChecksum(header.subarray(0, 8)), header.readUInt32LE(8));
  const record = cursor.take(Number(header.readBigUInt64LE()));
  verify(maskedChecksum(record), cursor.take(4).readUInt32LE());
  return record;
}

function fromFloat16(bits: number): number {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (exponent ? 2 ** (exponent - 15) * (1 + fraction) : 2 ** -14 * fraction);
}

/** By TensorFlow's DataType: float32, float64, int32, int64, bfloat16, float16. */
const NUMBER_OF: Record<number, (tensor: Tensor) => number> = {
  1: ({ floats, content }) => floats[0] ?? content.readFloatLE(),
  2: ({ doubles, content }) => doubles[0] ?? content.readDoubleLE(),
  3: ({ ints, content }) => ints[0] ?? content.readInt32LE(),
  9: ({ longs, content }) => Number(longs[0] ?? content.readBigInt64LE()),
  14: ({ halves, content }) =>
    new Float32Array(Uint32Array.of((halves[0] ?? content.readUInt16LE()) << 16).buffer)[0] as number,
  19: ({ halves, content }) => fromFloat16(halves[0] ?? content.readUInt16LE()),
};

function scalarOf(entry: Entry): number | undefined {
  if (Object.hasOwn(entry, "number")) return entry.number;
  const { tensor } = entry;
  if (!tensor || tensor.shape?.dimensions.length) return undefined;
  const { content, floats, doubles, ints, longs, halves } = tensor;
  const filled = [content, floats, doubles, ints, longs, halves].some(({ length }) => length > 0);
  return filled ? NUMBER_OF[tensor.type]?.(tensor) : undefined;
}

/** What a writer wrote from one start to the next. */
export interface Session extends Draft {
  /** The wall times of the first event and of the last. */
  opened: number;
  closed: number;
  /** A restart voids what was written earlier from this step on. */
  purgeStep: number;
  hasHParams?: boolean;
}

export function readEventFile(file: string, reading: Reading): Session[] {
  const sessions: Session[] = [];
  forEachRecord(file, reading, (cursor) => {
    const { time, step, summary, session: mark } = decodeEvent(nextRecord(cursor));
    const purgeStep = mark?.status === SESSION_START ? Number(step) : Number.POSITIVE_INFINITY;
    if (sessions.length === 0 || purgeStep < Infinity)
      sessions.push({ ...draft(file), opened: time, closed: time, purgeStep });
    const session = sessions.at(-1) as Session;
    session.closed = time;
    for (const entry of summary?.entries ?? []) {
      const { tag, tensor, metadata } = entry;
      if (metadata?.plugin?.name === "hparams") {
        const { start } = decodeHParams(Buffer.from(metadata.plugin.content));
        session.hasHParams ||= start !== null;
        for (const [key, value] of Object.entries(start?.values ?? {}))
          addSettings(session, key, Object.values(value)[0]);
      } else if (SETTINGS_TAG.test(tag) && tensor?.strings[0]) {
        const text = tensor.strings[0].toString();
        addSettings(session, "", parseJson(text));
        for (const [, key = "", value] of text.matchAll(/^\|([^|\n]+)\|([^|\n]*)\|$/gm))
          addSettings(session, key.trim(), value?.trim());
        // Lightning writes this placeholder beside its hyperparameters.
      } else if (tag !== "hp_metric" || scalarOf(entry) !== -1) {
        reading.add(session, Number(step), tag, scalarOf(entry), time);
      }
    }
  });
  return sessions;
}
