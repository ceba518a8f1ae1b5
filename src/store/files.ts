import { readdirSync, readFileSync, statSync } from "node:fs";
import type { z } from "zod";
import { InputError, orNull } from "../core/errors";
import { checkFormat } from "../core/plan";
import { unreadable } from "../files/read";
import { migrate } from "./migrate";

const MAX_JSON_MIB = 64;
const MAX_FILES = 400_000;

/** A stored file that cannot be what it should be. The message continues "FILE is damaged: ". */
export class Damage extends Error {}

/** What `read` gives, or null if nothing is at the path. */
export function ifPresent<T>(path: string, read: () => T): T | null {
  try {
    return read();
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes(Object(error).code)) return null;
    throw unreadable(path, error);
  }
}

export function listFiles(folder: string): string[] {
  const names = ifPresent(folder, () => readdirSync(folder)) ?? [];
  if (names.length <= MAX_FILES) return names.sort();
  throw new InputError(`${folder} holds over ${MAX_FILES} files, which is the limit. Split the study.`);
}

/** A file's bytes, or null if there is none. One past the limit is refused unread. */
export function readBounded(file: string, maxMib: number): Buffer | null {
  const found = ifPresent(file, () => statSync(file));
  if (!found) return null;
  if (found.isFile() && found.size <= maxMib * 2 ** 20) return ifPresent(file, () => readFileSync(file));
  const fault = found.isFile() ? `is over the limit of ${maxMib} MiB` : "is not a plain file";
  throw new InputError(`${file} ${fault}. Move it out of the study.`);
}

/** A stored JSON file's content, or null if there is none. A newer format is refused. */
export function readStored<T>(file: string, schema: z.ZodType<T>): T | null {
  const bytes = readBounded(file, MAX_JSON_MIB);
  if (!bytes) return null;
  const parsed = orNull(() => ({ content: JSON.parse(new TextDecoder().decode(bytes)) }));
  if (!parsed) throw new Damage("it is cut short, or is not JSON");
  checkFormat(parsed.content, file);
  return conform(schema, migrate(file, parsed.content));
}

export function conform<T>(schema: z.ZodType<T>, content: unknown): T {
  const parsed = schema.safeParse(content);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw new Damage(`${issue?.path.join(".") || "its content"} is wrong (${issue?.message})`);
}

/** A file without which the study cannot be read, or null if there is none; damage is refused with `cure`. */
export function readVital<T>(file: string, schema: z.ZodType<T>, cure: string): T | null {
  try {
    return readStored(file, schema);
  } catch (error) {
    throw error instanceof Damage ? new InputError(`${file} is damaged: ${error.message}. ${cure}`) : error;
  }
}
