/** Every file that we keep is written here, so that a full disk or a kill leaves the old one whole. */

import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { InputError, orNull } from "../core/errors";
import { isFile, readIfPresent } from "./read";

type Make = (partial: string) => void;

/** Each goes on with "another folder". */
const WRITE_FAULTS: Record<string, string> = {
  ENOSPC: "the disk is full. Free some space, or choose",
  EDQUOT: "the disk quota is used up. Free some space, or choose",
  EFBIG: "the file would pass the limit on size. Raise `ulimit -f`, or choose",
  EISDIR: "a folder has that name. Choose",
  EACCES: "permission is denied. Choose",
  EPERM: "permission is denied. Choose",
  EROFS: "the file system is read-only. Choose",
  // Node's recursive mkdir hides EROFS behind this.
  "mkdir ENOENT": "its folder cannot be made, as the file system is read-only or a link is broken. Choose",
  EEXIST: "a file stands where a folder is needed. Choose",
  ENOTDIR: "a file stands where a folder is needed. Choose",
};

/** For `catch`: turns a failure to write into a refusal. `setting` is what chooses the place. */
export function refuseUnwritable(path: string, setting: string): (error: unknown) => never {
  return (error) => {
    const { code = "", syscall } = Object(error) as NodeJS.ErrnoException;
    const fault = WRITE_FAULTS[`${syscall} ${code}`] ?? WRITE_FAULTS[code];
    if (!fault) throw error;
    throw new InputError(`Cannot write to ${path}: ${fault} another folder with ${setting}.`);
  };
}

/** Makes `file`'s folder and calls `write`. What the user can cure becomes an InputError that names `setting`. */
export function writeInto(file: string, write: () => void, setting = "--out"): void {
  try {
    fs.mkdirSync(dirname(file), { recursive: true });
    write();
  } catch (error) {
    refuseUnwritable(file, setting)(error);
  }
}

/** Has `make` put a file, a link or a folder beside `path`, and then gives it that name. */
export function putInPlace(path: string, make: Make, setting?: string): void {
  const partial = join(dirname(path), `.${randomUUID()}.partial`);
  try {
    writeInto(path, () => make(partial), setting);
    writeInto(path, () => fs.renameSync(partial, path), setting);
  } finally {
    orNull(() => fs.rmSync(partial, { recursive: true }));
  }
}

/**
 * Has `fill` write a new file, which takes the place and mode of the old one once it is on the disk.
 * write-file-atomic and atomically both take a short write for a whole one.
 */
function replace(file: string, fill: Make, setting?: string): void {
  const old = orNull(() => fs.statSync(file));
  const make: Make = (partial) => {
    fill(partial);
    sync(partial);
    if (old && fs.statSync(partial).mode !== old.mode) fs.chmodSync(partial, old.mode);
  };
  // A pipe or a device, such as /dev/stdout, cannot be replaced.
  if (old && !old.isFile()) writeInto(file, () => fill(file), setting);
  else putInPlace(old ? fs.realpathSync(file) : file, make, setting);
}

/** A network file system may report a full disk only now. */
function sync(file: string): void {
  const descriptor = fs.openSync(file, "r");
  try {
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** Writes all or nothing, and nothing if the file has this content already. */
export function writeIfChanged(file: string, content: string | Buffer, setting?: string): void {
  if (isFile(file) && readIfPresent(file)?.equals(Buffer.from(content))) return;
  replace(file, (partial) => fs.writeFileSync(partial, content), setting);
}

export function writeJson(file: string, value: unknown): void {
  writeIfChanged(file, `${JSON.stringify(value, null, 2)}\n`);
}

/** For what is kept only to save time: a cache that is read-only or full is no error. */
export function writeIfPossible(file: string, content: string): void {
  orNull(() => writeIfChanged(file, content));
}

/** Copies all or nothing. */
export function copyWhole(source: string, file: string, setting?: string): void {
  replace(file, (partial) => fs.copyFileSync(source, partial, fs.constants.COPYFILE_FICLONE), setting);
}
