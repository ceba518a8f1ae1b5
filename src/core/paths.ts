import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** A path inside the installed package, which is read and never written. */
export function packagePath(...parts: string[]): string {
  return resolve(__dirname, "..", "..", ...parts);
}

/** A path inside the per-user cache: Python environments, built corpora, compiled kernels. */
export function cachePath(...parts: string[]): string {
  const home = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  return resolve(process.env.YARDSTICK_CACHE || join(home, "yardstick"), ...parts);
}

export function packageJson<T>(...parts: string[]): T {
  return JSON.parse(readFileSync(packagePath(...parts), "utf8"));
}

export const packageVersion = (): string => packageJson<{ version: string }>("package.json").version;
