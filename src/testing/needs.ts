/** What a test may need from the machine. A test without it skips aloud, and CI fails on that skip. */

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { packagePath } from "../core/paths";

/** For `skipIf`: true, with a line on standard error, when `found` is falsy. */
export function lacks(what: string, found: unknown): boolean {
  if (!found) process.stderr.write(`Skipping the tests that need ${what}: this machine lacks it.\n`);
  return !found;
}

/** A path in the folder of sample data that may lie beside the checkout. */
export function sharedPath(...parts: string[]): string {
  return packagePath("..", "shared", ...parts);
}

export function lacksShared(): boolean {
  return lacks("the sample data in ../shared", existsSync(sharedPath("data")));
}

/** The first of these programs on `PATH`. */
export function findProgram(...names: string[]): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter);
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
}

export const chromium: string | undefined =
  process.env.YARDSTICK_CHROMIUM ?? findProgram("chromium", "chromium-browser", "google-chrome");
