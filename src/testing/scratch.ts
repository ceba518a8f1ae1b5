import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** An empty folder that is removed after the current test. */
export function scratchFolder(): string {
  const dir = mkdtempSync(join(tmpdir(), "yardstick-results-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return dir;
}
