import { greatest, sum } from "d3-array";
import type { Algorithm } from "../core/plan";
import type { ProbeRecord } from "../core/records";
import type { Results } from "../core/results";
import { bytesPerParameter } from "../stats/savings";
import { figure } from "../stats/words/numbers";
import { type Claim, judged, RULE, untested } from "./claim";
import { findProbes, probeScale } from "./probes";
import { ALGORITHM_NAMES, PUBLISHED, type Variant } from "./published";

type Pair = [reference: ProbeRecord, flash: ProbeRecord];

/** Bytes per parameter in training, for each algorithm, and in a checkpoint. */
export function byteClaims(results: Results): Claim[] {
  const training = (["adamw", "sgd", "lion"] as const).flatMap((algorithm) =>
    (["flash", "gradientRelease"] as const).map((variant) => {
      const { where, rows } = PUBLISHED.bytesPerParameter[algorithm];
      const release = variant === "gradientRelease" ? " with gradient release" : "";
      return byteClaim(
        `${ALGORITHM_NAMES[algorithm]}${release}: bytes per parameter (${where})`,
        [rows.reference, rows[variant]].map((row) => sum(Object.values(row ?? {}))),
        probePair(results, algorithm, variant),
        (probe) => bytesPerParameter(probe).total,
      );
    }),
  );
  const { reference, flash } = PUBLISHED.checkpointBytesPerParameter;
  const saved = (probe: ProbeRecord) => probe.checkpoint_bytes / probe.n_params;
  const pair = probePair(results, "adamw", "flash");
  return [...training, byteClaim("AdamW checkpoint: bytes per parameter", [reference, flash], pair, saved)];
}

/** The reference's and the variant's probes on one model: the paper's GPT-2 if probed, else the largest. */
function probePair(results: Results, algorithm: Algorithm, variant: Variant): Pair | undefined {
  const references = findProbes(results, algorithm, "reference");
  const pairs = findProbes(results, algorithm, variant).flatMap((probe): Pair[] => {
    const reference = references.find(({ model }) => model === probe.model);
    return reference ? [[reference, probe]] : [];
  });
  return greatest(pairs, ([{ task, n_params }]) =>
    task.model === PUBLISHED.quality.model ? Infinity : n_params,
  );
}

function byteClaim(
  claim: string,
  paper: number[],
  pair: Pair | undefined,
  measure: (probe: ProbeRecord) => number,
): Claim {
  const stated = { claim, paper: paper.join(" → ") };
  if (!pair) return { ...stated, ...untested("not probed") };
  const ours = pair.map(measure);
  const holds = ours.every((bytes, side) => Math.abs(bytes - (paper[side] as number)) <= RULE.bytes);
  return {
    ...stated,
    ...judged(holds, ours.map((bytes) => figure(bytes, 4)).join(" → "), probeScale(pair[1])),
  };
}
