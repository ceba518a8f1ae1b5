import { cpSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { packagePath } from "../../core/paths";

/** Puts this version's `yardstick` package into `folder`, in place of any earlier copy. */
export function copyPythonPackage(folder: string): void {
  const target = join(folder, "yardstick");
  rmSync(target, { recursive: true, force: true });
  const filter = (path: string): boolean => basename(path) !== "__pycache__";
  cpSync(packagePath("python", "yardstick"), target, { recursive: true, filter });
}
