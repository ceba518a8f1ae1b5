/** Made-up parts of studies, for tests. No number here was measured. */

import type { ModelName } from "../../core/models";
import type { FlashOptimizer, OptimizerSpec, RunTask } from "../../core/plan";
import type { ProbeRecord, SplitErrorRecord } from "../../core/records";
import type { Results } from "../../core/results";
import { syntheticResults } from "../../store/testing/synthetic";
import { recordBase, syntheticProbe } from "../../store/testing/synthetic-records";
import { FLASH } from "../../workloads/trainer/optimizers";

export const REFERENCE: OptimizerSpec = { kind: "reference", algorithm: "adamw" };

export function flash(switches: Partial<FlashOptimizer> = {}): FlashOptimizer {
  return { ...FLASH, ...switches };
}

/** Makes an arm's tasks, probes and runs those of the portable optimizer with these switches. */
export function makePortable(results: Results, arm: string, switches: Partial<FlashOptimizer> = {}): void {
  const optimizer = flash({ implementation: "portable", ...switches });
  for (const task of results.plan.tasks)
    if (task.kind === "run" && task.arm === arm) task.optimizer = optimizer;
  for (const { task } of results.probes) if (task.variant === arm) task.optimizer = optimizer;
  for (const { record } of results.runs.filter((run) => run.arm === arm)) {
    if (!record) continue;
    (record.task as RunTask).optimizer = optimizer;
    record.implementation = "portable";
    record.state_check = { momentum: optimizer.momentum, variance: optimizer.variance };
  }
}

/** `ref`, a portable `flash`, and a `linear` that diverges at steps 40 and 41. */
export function controlledStudy(): Results {
  const results = syntheticResults();
  makePortable(results, "flash");
  return results;
}

/** A probe that stores `bytes` per parameter in weights, gradients and optimizer state. */
export function probe(
  model: ModelName,
  optimizer: OptimizerSpec,
  bytes: [number, number, number],
  changes: Partial<ProbeRecord> & { fullPrecisionHead?: boolean } = {},
): ProbeRecord {
  const { fullPrecisionHead = false, ...rest } = changes;
  const task = { id: "p", name: "p", variant: "any name", batch: 8, context: 1024, timeoutS: 1 };
  const n_params = model === "resnet50" ? 25_557_032 : 124_475_904;
  const stored = (each: number) => ({ uint8: each * n_params });
  return {
    ...syntheticProbe({ ...task, kind: "probe", model, optimizer, fullPrecisionHead }),
    n_params,
    storage: { weights: stored(bytes[0]), gradients: stored(bytes[1]), optimizer: stored(bytes[2]) },
    checkpoint_bytes: (bytes[0] + bytes[2]) * n_params,
    ...rest,
  };
}

export function sweep({ int16 = 5e-10, exact = 0.9992, bf16 = 2e-6, int8 = 3e-6 } = {}): SplitErrorRecord {
  const scheme = (error: number, share: number) => ({
    mean_relative_error: [10 * error, share > 0.9 ? 0 : error, error],
    exact_share: [share, share, share],
    overall_error: error,
    overall_exact: share,
  });
  return {
    ...recordBase({ kind: "split-error", id: "s", name: "s", timeoutS: 1 }),
    ...{ status: "ok", exhaustive: false, values: 3000, overflowed: 0, exponents: [-127, 0, 127] },
    schemes: {
      bf16: scheme(1e-3, 0),
      "bf16+bf16": scheme(bf16, 0),
      "bf16+int8": scheme(int8, 0),
      "bf16+int16": scheme(int16, exact),
    },
    environment: { device: "cpu", python: "3", torch: "2", cuda: null, packages: {} },
  };
}
