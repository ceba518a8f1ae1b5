import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll } from "vitest";

const root = realpathSync(mkdtempSync(join(tmpdir(), "yardstick test ")));
afterAll(() => rmSync(root, { recursive: true, force: true }));

/** A new folder outside the checkout, with a space in its path, that is removed after the test file. */
export function scratchFolder(): string {
  mkdirSync(root, { recursive: true });
  return mkdtempSync(join(root, "t"));
}

/** Writes a file and any folder that it needs, and gives its path. */
export function write(file: string, content: string | Uint8Array): string {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
  return file;
}
