/** What is at a path, and reading it. */

import { readFileSync, realpathSync, statSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import { InputError, orNull } from "../core/errors";

/** The most that is read into one string. V8 holds none longer than 512 MiB. */
export const MAX_FILE_BYTES = 256 * 2 ** 20;

const READ_FAULTS: Record<string, string> = {
  ENOENT: "no such file. Check the path.",
  ENOTDIR: "no such file. Check the path.",
  EISDIR: "this is a folder. Name the files in it.",
  EACCES: "permission denied. Make it readable.",
};

/** Turns a failure to open a file that the user named into a refusal. */
export function unreadable(path: string, error: unknown): unknown {
  const { code = "", syscall, message } = Object(error) as NodeJS.ErrnoException;
  const fault = READ_FAULTS[code] ?? (syscall && `cannot be read (${message}). Check the path.`);
  return fault ? new InputError(`${path}: ${fault}`) : error;
}

/** A user's file, whole. Throws an InputError if it is missing, unreadable or over `maxBytes`. */
export function readBytes(file: string, maxBytes = MAX_FILE_BYTES): Buffer {
  try {
    const { size } = statSync(file);
    if (size <= maxBytes) return readFileSync(file);
    const mib = (bytes: number) => `${Math.ceil(bytes / 2 ** 20)} MiB`;
    throw new InputError(
      `${file}: ${mib(size)} is over the limit of ${mib(maxBytes)}. Keep only what is needed.`,
    );
  } catch (error) {
    throw unreadable(file, error);
  }
}

export function readIfPresent(file: string): Buffer | null {
  return orNull(() => readFileSync(file));
}

/** The value in a JSON file, or null if it is missing or cut short. */
export function readJsonIfWhole(file: string): unknown {
  return orNull(() => JSON.parse(readFileSync(file, "utf8")));
}

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

const realPath = (path: string): string => orNull(() => realpathSync(path)) ?? resolve(path);

export function isSamePath(a: string, b: string): boolean {
  return realPath(a) === realPath(b);
}

export function isInside(path: string, folder: string): boolean {
  const route = relative(realPath(folder), realPath(path));
  return route.split(sep)[0] !== ".." && !isAbsolute(route);
}

export function isFile(path: string): boolean {
  return orNull(() => statSync(path).isFile()) ?? false;
}

export function isFolder(path: string): boolean {
  return orNull(() => statSync(path).isDirectory()) ?? false;
}
