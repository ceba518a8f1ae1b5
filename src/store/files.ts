import { readFileSync, statSync } from "node:fs";
import type { z } from "zod";
import { InputError } from "../core/errors";
import { checkFormat } from "../files/format";
import { migrate } from "./migrate";

export const MIB = 2 ** 20;
const MAX_JSON_BYTES = 64 * MIB;

/** A stored file that cannot be what it should be. The message continues "FILE is damaged: ". */
export class Damage extends Error {}

/** A file's bytes, or null if there is none. One past `maxBytes` is refused unread. */
export function readBounded(file: string, maxBytes: number): Buffer | null {
  try {
    const found = statSync(file);
    if (!found.isFile()) throw new InputError(`${file} is not a plain file. Move it out of the study.`);
    if (found.size > maxBytes) {
      throw new InputError(`${file} is over the limit of ${maxBytes / MIB} MiB. Move it out of the study.`);
    }
    return readFileSync(file);
  } catch (error) {
    if (error instanceof InputError) throw error;
    if (isAbsence(error)) return null;
    throw new InputError(`${file} cannot be read: ${(error as Error).message}. Check its permissions.`);
  }
}

export function isAbsence(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === "ENOENT" || code === "ENOTDIR";
}

/** A stored JSON file's content, or undefined if there is none. A newer format is refused. */
export function readStored(file: string): unknown {
  const bytes = readBounded(file, MAX_JSON_BYTES);
  if (!bytes) return undefined;
  let content: unknown;
  try {
    content = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw new Damage("it is cut short, or is not JSON");
  }
  checkFormat(content, file);
  return migrate(file, content);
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
    const content = readStored(file);
    return content === undefined ? null : conform(schema, content);
  } catch (error) {
    throw error instanceof Damage ? new InputError(`${file} is damaged: ${error.message}. ${cure}`) : error;
  }
}
