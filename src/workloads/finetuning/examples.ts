/**
 * Fine-tuning data, checked and written in one form: a line of `{"messages": [...]}` or `{"text": ...}` for each row.
 * Its hash is therefore the same whatever the files' format, encoding and other fields.
 */

import { createHash, randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { InputError, orNull } from "../../core/errors";
import { digest } from "../../core/identity";
import { cachePath } from "../../core/paths";
import { Corpus, type Shard } from "../../core/plan";
import { sha256Of } from "../../corpus/hash";
import { locate, type PrepareOptions } from "../../corpus/prepare";
import type { Watch } from "../../corpus/progress";
import { describeFiles } from "../../corpus/source";
import type { Row } from "../../corpus/text/rows";
import { isObject, type JsonObject, readJsonIfWhole, unreadable } from "../../files/read";
import { refuseUnwritable, writeIfPossible } from "../../files/write";
import type { Input } from "../input";
import { BadData, corpusInput } from "../trainer/data";
import { lacksField, readRows } from "./rows";
import type { ExamplesSource } from "./settings";

/** Raise it when the same files would give other rows, or another message. 1 kept the space of a CSV's ", ". */
const VERSION = 2;
const MAX_BYTES = 2 ** 30;
const ROLES = new Map([
  ...["system", "developer", "user", "assistant", "tool"].map((role) => [role, role] as const),
  ["human", "user"],
  ["gpt", "assistant"],
]);

type Fields = Pick<ExamplesSource, "prompt" | "answer" | "messages" | "text">;
type Reading = Watch & { version: number; fields: Fields; folder: string };

function textOf(value: unknown, what: string): string {
  if (["number", "bigint", "boolean"].includes(typeof value)) return String(value);
  if (value === null || value === undefined) return "";
  if (typeof value !== "string")
    throw new InputError(
      `${what} is not text. For a list of chat messages, name the field under "messages".`,
    );
  if (/\p{Surrogate}/u.test(value))
    throw new InputError(`${what} holds half of a Unicode character, as when an emoji is cut. Correct it.`);
  return value;
}

function filled(text: string, what: string): string {
  if (!text.trim()) throw new InputError(`${what} is empty. Fill it in, or remove the row.`);
  return text;
}

/** Takes OpenAI's and ShareGPT's forms. Other keys, such as `tool_calls`, are for the chat template. */
function toMessage(given: unknown, what: string): JsonObject {
  const { from, value, role: named = from, content: said = value, ...others } = isObject(given) ? given : {};
  const role = ROLES.get(String(named).toLowerCase());
  if (!role) {
    const found = named === undefined ? "no role" : `the role ${JSON.stringify(String(named).slice(0, 60))}`;
    throw new InputError(
      `${what} has ${found}. Give each a "role" (system, user, assistant or tool) and "content".`,
    );
  }
  const parts = [said].flat().map((part) => (isObject(part) && part.type === "text" ? part.text : part));
  if (parts.some(isObject)) throw new InputError(`${what} holds more than text. Keep only its text.`);
  const content = parts.map((part) => textOf(part, what)).join("");
  // Parquet gives every message the keys of all, with nulls.
  const rest = Object.fromEntries(Object.entries(others).filter(([, one]) => one != null));
  const mayBeEmpty = role === "system" || role === "tool" || rest.tool_calls;
  return { role, content: mayBeEmpty ? content : filled(content, what), ...rest };
}

function toChat(given: unknown, what: string): JsonObject[] {
  const list = typeof given === "string" ? orNull(() => JSON.parse(given)) : given;
  if (!Array.isArray(list))
    throw new InputError(
      `${what} is not a list of messages, as in [{"role": "user", "content": "Hi"}, ...].`,
    );
  const messages = list.map((message, index) => toMessage(message, `${what}, message ${index + 1}`));
  const firstAnswer = messages.findIndex(({ role }) => role === "assistant");
  if (firstAnswer > 0) return messages;
  const fault = firstAnswer < 0 ? "has no message from the assistant" : "starts with the assistant";
  throw new InputError(`${what} ${fault}. Add a prompt and its answer, or remove the row.`);
}

function toExample(row: JsonObject, { prompt, answer, messages, text = "text" }: Fields, where: string) {
  const get = (field: string): unknown => {
    if (!Object.hasOwn(row, field)) throw lacksField(where, field, Object.keys(row));
    return row[field];
  };
  const read = (fields: string | string[]): string => {
    const texts = [fields].flat().map((field) => textOf(get(field), `${where}: "${field}"`));
    return filled(texts.filter(Boolean).join("\n"), `${where}: "${[fields].flat()[0]}"`);
  };
  if (messages) return { messages: toChat(get(messages), `${where}: "${messages}"`) };
  if (!prompt || !answer) return { text: read(text) };
  const question = { role: "user", content: read(prompt) };
  return { messages: [question, { role: "assistant", content: read(answer) }] };
}

type See = (hash: string, where: string) => void;

/** Writes the files' rows to the file `name`, and shows `see` a hash of each. */
async function writeExamples(files: string[], name: string, reading: Reading, see: See): Promise<Shard> {
  const { fields, folder, ...watch } = reading;
  const named = Object.values(fields).flatMap((field) => field ?? []);
  let [rows, bytes] = [0, 0];
  const toLine = (file: string, { place, values }: Row): string => {
    const example = toExample(values, fields, `${file}, ${place}`);
    const line = JSON.stringify(example, (_, one) => (typeof one === "bigint" ? Number(one) : one));
    [rows, bytes] = [rows + 1, bytes + Buffer.byteLength(line)];
    if (bytes > MAX_BYTES) throw new InputError(`${file}, ${place}: the rows pass 1 GiB. Take a sample.`);
    see(createHash("sha1").update(line).digest("base64"), `${place} of ${basename(file)}`);
    return `${line}\n`;
  };
  async function* lines(): AsyncGenerator<string> {
    for (const file of files) {
      const before = rows;
      watch.onProgress?.({ message: `checking ${basename(file)}`, done: 0, total: 0 });
      for await (const batch of readRows(file, named.length > 0 ? named : ["text"], watch))
        for (const row of batch) yield toLine(file, row);
      if (rows === before) throw new InputError(`${file} has no rows.`);
    }
  }
  const path = join(folder, name);
  const partial = `${path}.${randomUUID()}.partial`;
  try {
    await pipeline(lines, createWriteStream(partial), { signal: watch.signal });
    await rename(partial, path);
  } catch (error) {
    throw error instanceof InputError ? new BadData(error.message) : error;
  } finally {
    await rm(partial, { force: true });
  }
  return { path, sha256: await sha256Of(path), tokens: 0, rows };
}

async function build(train: string[], val: string[], reading: Reading): Promise<Corpus> {
  await mkdir(reading.folder, { recursive: true });
  const valRows: [hash: string, where: string][] = [];
  const valShard = await writeExamples(val, "val.jsonl", reading, (...row) => valRows.push(row));
  const unseen = new Set(valRows.map(([hash]) => hash));
  const trainShard = await writeExamples(train, "train.jsonl", reading, (hash) => unseen.delete(hash));
  const shared = valRows.filter(([hash]) => !unseen.has(hash));
  const overlap = shared[0] && { rows: shared.length, first: shared[0][1] };
  return { description: "", vocab: 0, train: [trainShard], val: valShard, ...(overlap && { overlap }) };
}

async function isWhole({ train, val }: Corpus): Promise<boolean> {
  for (const { path, sha256 } of [...train, val])
    if ((await sha256Of(path).catch(() => null)) !== sha256) return false;
  return true;
}

/** Finds or downloads the files, checks every row, and gives the two files that Python reads. */
export async function prepareExamples(
  source: ExamplesSource,
  options: PrepareOptions,
  version = VERSION,
): Promise<Corpus> {
  const { dataset, prompt, answer, messages, text } = source;
  const [train = [], val = []] = await locate(source, [[source.train].flat(), [source.val]], options);
  const contents: string[] = [];
  for (const file of [...train, ...val]) {
    const sha256 = await sha256Of(file, options).catch((error) => Promise.reject(unreadable(file, error)));
    contents.push(`${sha256} ${basename(file)}`);
  }
  const fields = { prompt, answer, messages, text };
  const folder = cachePath("examples", digest([version, contents, train.length, fields]));
  let corpus = Corpus.safeParse(readJsonIfWhole(join(folder, "corpus.json"))).data;
  if (!corpus || !(await isWhole(corpus))) {
    const reading = { ...options, version, fields, folder };
    corpus = await build(train, val, reading).catch(refuseUnwritable(folder, "YARDSTICK_CACHE"));
    writeIfPossible(join(folder, "corpus.json"), JSON.stringify(corpus));
  }
  return { ...corpus, description: source.description ?? describeFiles(train, dataset) };
}

/** A study whose files have not changed keeps the rows that it began with, and so its runs. */
export function examplesInput(source: ExamplesSource): Input<Corpus> {
  const hashes = ({ train, val }: Corpus) => [...train, val].map(({ sha256 }) => sha256).join();
  return corpusInput(source, async (lookup, known) => {
    const found = await prepareExamples(source, lookup);
    if (!known || hashes(found) === hashes(known)) return found;
    const first = await prepareExamples(source, lookup, 1).catch(() => found);
    return hashes(first) === hashes(known) ? first : found;
  });
}
