/** What the first run says of itself, and where it leads. */

import { existsSync } from "node:fs";
import { packagePath } from "../core/paths";
import { isUneditedCopy } from "../design/settings/copy";
import type { Study } from "../design/study";

export const NOTICE =
  "This is a demonstration: a tiny model, trained for seconds. Its answer need not hold for a real one. Next:";

/** The `cpu` preset, by its name or by the folder that it wrote. */
export function isDemonstration({ name, dir, source, settings }: Study): boolean {
  const isTiny = name === "cpu" && String(settings?.model).endsWith("-tiny");
  return isTiny && (dir === null || isUneditedCopy(source));
}

/** Only a clone has the recorded studies. */
export function nextCommands(): string[] {
  return [
    ...(existsSync(packagePath("data", "h100-wikipedia"))
      ? ["# The same question for GPT-2 124M, recorded on an H100", "npm start -- data/h100-wikipedia"]
      : ["# The same question for GPT-2 124M, on your NVIDIA GPU", "npx yardstick report gpu"]),
    "# A study of your own script",
    'npx yardstick init my-study --command "python train.py --seed {seed} --opt {opt} --logdir {out}"',
  ];
}
