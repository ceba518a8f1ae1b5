/** The claims on memory: bytes per parameter, and the peak of an 8B model. */

import { readFileSync } from "node:fs";
import { greatest, sum } from "d3-array";
import { packagePath } from "../core/paths";
import type { ProbeRecord } from "../core/records";
import type { Results } from "../core/results";
import { bytesPerParameter } from "../stats/savings";
import { figure, whole } from "../stats/words/numbers";
import { type Claim, judged, probeScale, RULE, untested } from "./claim";
import { ALGORITHM_NAMES, findProbes, PUBLISHED, type Variant } from "./published";

/** The reference's and the variant's probes on one model: the paper's GPT-2 if probed, else the largest. */
function probePair(results: Results, algorithm: string, variant: Variant) {
  const pairs = findProbes(results, algorithm, variant).flatMap((probe) => {
    const reference = findProbes(results, algorithm, "reference").find(({ model }) => model === probe.model);
    return reference ? [[reference, probe] as const] : [];
  });
  return greatest(pairs, ([one]) => (one.task.model === PUBLISHED.quality.model ? Infinity : one.n_params));
}

/** In training, for each algorithm, and in a checkpoint. */
export function byteClaims(results: Results): Claim[] {
  const trained = (probe: ProbeRecord) => bytesPerParameter(probe).total;
  const saved = (probe: ProbeRecord) => probe.checkpoint_bytes / probe.n_params;
  const claim = (
    text: string,
    paper: number[],
    pair: ReturnType<typeof probePair>,
    measure = trained,
  ): Claim => {
    if (!pair) return [text, paper.join(" → "), ...untested("not probed")];
    const holds = pair.every((probe, side) => Math.abs(measure(probe) - Number(paper[side])) <= RULE.bytes);
    const ours = pair.map((probe) => figure(measure(probe), 4));
    return [text, paper.join(" → "), ...judged(holds, ours.join(" → "), probeScale(pair[1]))];
  };
  const training = (["adamw", "sgd", "lion"] as const).flatMap((algorithm) =>
    (["flash", "gradientRelease"] as const).map((variant) => {
      const { where, rows } = PUBLISHED.bytesPerParameter[algorithm];
      const name = `${ALGORITHM_NAMES[algorithm]}${variant === "flash" ? "" : " with gradient release"}`;
      const paper = [rows.reference, rows[variant]].map((row) => sum(Object.values(row)));
      return claim(`${name}: bytes per parameter (${where})`, paper, probePair(results, algorithm, variant));
    }),
  );
  const { reference, flash } = PUBLISHED.checkpointBytesPerParameter;
  const pair = probePair(results, "adamw", "flash");
  return [...training, claim("AdamW checkpoint: bytes per parameter", [reference, flash], pair, saved)];
}

/** The 8B step at batch 1, among the lines that `python -m yardstick.fit.validate` writes. */
function recordedPeak(arm: string): { gib: number; text: string; context: number } {
  const lines = readFileSync(packagePath("data/h100-fit/peaks.jsonl"), "utf8").trim().split("\n");
  const wanted = Object.entries({ model: "llama-8b", arm, checkpointing: false, gpu_gb: 80, batch: 1 });
  const found = lines
    .map((line) => JSON.parse(line))
    .find((one) => wanted.every(([key, is]) => one[key] === is));
  const gib = (found.peak_bytes ?? found.estimated_bytes) / 2 ** 30;
  const how = found.peak_bytes === null ? "estimated by fit: it does not fit an H100" : "measured on an H100";
  return { gib, text: `${gib.toFixed(1)} GiB (${how})`, context: found.context };
}

/** No preset probes an 8B model, so our figures come from the record that checks `fit`. */
export function llamaClaim(): Claim {
  const { model, reference, flash } = PUBLISHED.finetuningPeakGiB;
  const [from, to] = [recordedPeak("ref"), recordedPeak("flash")];
  return [
    `Peak memory in fine-tuning ${model}`,
    `${reference} → ${flash} GiB, ${reference - flash} less, at a batch size that we do not know`,
    `not probed by this study. Yardstick's own record has ${from.text} → ${to.text}, ${(from.gib - to.gib).toFixed(1)} less`,
    `random weights in that shape, one row of ${whole(to.context)} tokens`,
    "not tested",
  ];
}
