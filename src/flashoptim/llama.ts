/** The authors' memory claim for an 8B model. No preset probes one, so ours come from the record that checks `fit`. */

import { readFileSync } from "node:fs";
import { packagePath } from "../core/paths";
import { whole } from "../stats/words/numbers";
import { type Claim, untested } from "./claim";
import { PUBLISHED } from "./published";

/** The 8B step at batch 1, among the lines that `python -m yardstick.fit.validate` writes. */
function recorded(arm: string): { gib: number; how: string; context: number } {
  const lines = readFileSync(packagePath("data", "h100-fit", "peaks.jsonl"), "utf8")
    .trim()
    .split("\n");
  const wanted = Object.entries({ model: "llama-8b", arm, checkpointing: false, gpu_gb: 80, batch: 1 });
  const found = lines
    .map((line) => JSON.parse(line))
    .find((each) => wanted.every(([key, value]) => each[key] === value));
  const { peak_bytes: measured, estimated_bytes: estimated, context } = found;
  const how = measured === null ? "estimated by fit: it does not fit an H100" : "measured on an H100";
  return { gib: (measured ?? estimated) / 2 ** 30, how, context };
}

export function llamaClaim(): Claim {
  const paper = PUBLISHED.finetuningPeakGiB;
  const [reference, flash] = [recorded("ref"), recorded("flash")];
  const [from, to] = [reference, flash].map(({ gib, how }) => `${gib.toFixed(1)} GiB (${how})`);
  return {
    claim: `Peak memory in fine-tuning ${paper.model}`,
    paper: `${paper.reference} → ${paper.flash} GiB, ${paper.reference - paper.flash} less, at a batch size that we do not know`,
    ...untested(
      `not probed by this study. Yardstick's own record has ${from} → ${to}, ${(reference.gib - flash.gib).toFixed(1)} less`,
      `random weights in that shape, one row of ${whole(flash.context)} tokens`,
    ),
  };
}
