import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { refuseUnwritable } from "./faults";
import { readIfPresent } from "./read";

/** Makes `file`'s folder and calls `write`. What the user can cure becomes an InputError. */
export function writeInto(file: string, write: () => void): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    write();
  } catch (error) {
    refuseUnwritable(file, "--out")(error);
  }
}

/** Writes atomically, and not at all if the file has this content already. */
export function writeIfChanged(file: string, content: string | Buffer): void {
  if (readIfPresent(file)?.equals(Buffer.from(content))) return;
  writeInto(file, () => writeFileAtomic.sync(file, content));
}

export function writeJson(file: string, value: unknown): void {
  writeIfChanged(file, `${JSON.stringify(value, null, 2)}\n`);
}
