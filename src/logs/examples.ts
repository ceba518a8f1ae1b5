import { readdirSync } from "node:fs";
import { join } from "node:path";
import { packagePath } from "../core/paths";

/**
 * The paths of a few small training logs that come with Yardstick, in the order of their seeds.
 * @example compareLogs({ ...exampleLogs(), paired: true })
 */
export function exampleLogs(): { ref: string[]; candidate: string[] } {
  const folder = packagePath("data", "example-logs");
  const files = readdirSync(folder).sort();
  const arm = (name: string) => files.flatMap((file) => (file.startsWith(name) ? join(folder, file) : []));
  return { ref: arm("ref_"), candidate: arm("flash_") };
}
