import { FORMAT, type OptimizerSpec, type ProbeTask, type RunTask, type Task } from "../../core/plan";
import type { BytesByDtype, ProbeRecord, RunRecord } from "../../core/records";
import type { Run } from "../../core/results";
import { sum } from "../../stats/moments";
import { seededRandom } from "../../stats/random";
import type { SyntheticArm } from "./synthetic-plan";

const PARAMETERS = { small: 30_000_000, large: 124_000_000 };

export function recordBase<T extends Task>(task: T) {
  return {
    format: FORMAT,
    numerics: 1,
    id: task.id,
    task,
    finished_at: "2000-01-01T00:00:00Z",
  };
}

function environment(): RunRecord["environment"] {
  return { device: "Synthetic GPU", python: "3.12.0", torch: "2.0.0", cuda: "12.0", packages: {} };
}

function storageOf(optimizer: OptimizerSpec, n: number): RunRecord["storage"] {
  if (optimizer.kind !== "flash") {
    return { weights: { float32: 4 * n }, gradients: { float32: 4 * n }, optimizer: { float32: 8 * n } };
  }
  const split = optimizer.weights !== "fp32";
  const weights: BytesByDtype = split ? { bfloat16: 2 * n } : { float32: 4 * n };
  const correction = split ? n : 0;
  const states: BytesByDtype =
    optimizer.variance === "bf16"
      ? { int8: correction, bfloat16: 4 * n }
      : { int8: correction + n, uint8: n, float16: n / 8 };
  return { weights, gradients: optimizer.gradientRelease ? {} : weights, optimizer: states };
}

function implementationOf(optimizer: OptimizerSpec): string {
  if (optimizer.kind !== "flash") return "torch";
  return optimizer.implementation === "portable" ? "portable" : "flashoptim";
}

export function syntheticProbe(task: ProbeTask): ProbeRecord {
  const { optimizer, variant } = task;
  const n_params = task.model === "gpt-124m" ? PARAMETERS.large : PARAMETERS.small;
  const storage = storageOf(optimizer, n_params);
  const bytes = (...parts: BytesByDtype[]): number => sum(parts.flatMap((part) => Object.values(part)));
  return {
    ...{ ...recordBase(task), status: "ok", variant, model: String(task.model), n_params, storage },
    implementation: implementationOf(optimizer),
    peak_bytes: bytes(storage.weights, storage.gradients, storage.optimizer) + 2e9,
    step_ms: variant === "flash_gr" ? null : (n_params / PARAMETERS.large) * (variant === "ref" ? 2 : 2.5),
    checkpoint_bytes: bytes(storage.weights, storage.optimizer),
    environment: environment(),
  };
}

/** A falling curve, moved by its data order (SD 0.02), its weights (0.01) and its own rounding (0.002). */
function syntheticCurves(task: RunTask, arm: SyntheticArm, seed: number) {
  const { steps: planned, lr: peak, warmup, decayShare } = task.recipe;
  const batches = seededRandom(seed * 7919 + task.dataSeed);
  const own = seededRandom(seed + Number.parseInt(task.id.slice(0, 7), 16));
  const weights = seededRandom(seed * 7919 + task.initSeed + 104_729);
  const offset = 0.02 * batches.normal() + 0.01 * weights.normal() + 0.002 * own.normal() + (arm.gap ?? 0);
  const onset = arm.divergeAt === undefined ? Number.POSITIVE_INFINITY : arm.divergeAt + task.dataSeed;
  const level = (step: number): number => {
    const progress = step / planned;
    const blowUp = step >= onset ? 8 + 0.2 * (step - onset) : 0;
    return 4.5 + 6.4 / Math.sqrt(1 + 60 * progress) + offset * Math.sqrt(progress) + blowUp;
  };
  const steps = Float64Array.from({ length: Math.min(planned, onset + 110) }, (_, step) => step);
  const losses = steps.map((step) => level(step) + 0.08 * batches.normal() + 0.005 * own.normal());
  const rates = steps.map(
    (step) => peak * Math.min((step + 1) / warmup, 1, (1 - step / planned) / decayShare),
  );
  return { level, onset, curves: { train: { steps, values: losses }, lr: { steps, values: rates } } };
}

export function syntheticRun(
  task: RunTask,
  arm: SyntheticArm,
  seed: number,
): { record: RunRecord; curves: Pick<Run, "train" | "lr"> } {
  const { optimizer, recipe } = task;
  const { level, onset, curves } = syntheticCurves(task, arm, seed);
  const steps = curves.train.steps.length;
  const diverged = onset < steps;
  const marks = [...curves.train.steps.filter((step) => step % recipe.evalEvery === 0), steps];
  const traced = marks.slice(1);
  const flash = optimizer.kind === "flash" ? optimizer : null;
  const zeroShare = flash?.variance === "linear" ? 0.4 : 0.001;
  const record: RunRecord = {
    ...{ ...recordBase(task), status: "ok", n_params: PARAMETERS.large, steps, tokens: steps * 8192 },
    ...{ peak_bytes: 4e9, elapsed_s: steps / 50, engine: "compiled", notes: [] },
    final_loss: curves.train.values.at(-1) ?? null,
    stop_reason: diverged ? "diverged" : "steps",
    divergence: diverged ? { onset, stop: steps - 1 } : null,
    evals: marks.map((step) => ({ step, loss: level(step) })),
    eval_tokens: recipe.evalBatches * 8192,
    tokens_per_s: flash ? 420_000 : 400_000,
    implementation: implementationOf(optimizer),
    storage: storageOf(optimizer, PARAMETERS.large),
    state_check: { momentum: flash?.momentum ?? "fp32", variance: flash?.variance ?? "fp32" },
    init_digest: `weights-${task.initSeed}`,
    state_trace: (flash?.implementation === "portable" ? traced : []).map((step) => ({
      step,
      zero_variance: (zeroShare * step) / (step + 20),
      zero_scales: (zeroShare * step) / (step + 60),
      update_norm: step >= onset ? 500 : 2,
    })),
    state_error: (flash ? [] : traced).flatMap((step) => [
      { step, state: "momentum", linear: 3e-5, companded: 2e-5 },
      { step, state: "variance", linear: 4e-5, companded: 1e-5 },
    ]),
    environment: environment(),
  };
  return { record, curves };
}
