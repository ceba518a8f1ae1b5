import { readdirSync } from "node:fs";
import { packagePath } from "../core/paths";

/**
 * The paths of a few small training logs that come with Yardstick, in the order of their seeds.
 * @example compareLogs({ ...exampleLogs(), paired: true })
 */
export function exampleLogs(): { ref: string[]; candidate: string[] } {
  const files = readdirSync(packagePath("data", "example-logs")).sort();
  const arm = (name: string) =>
    files
      .filter((file) => file.startsWith(`${name}_`))
      .map((file) => packagePath("data", "example-logs", file));
  return { ref: arm("ref"), candidate: arm("flash") };
}
