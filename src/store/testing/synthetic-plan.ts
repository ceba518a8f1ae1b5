import { createHash } from "node:crypto";
import { VALIDATION_LOSS } from "../../core/metric";
import type { FlashOptimizer, OptimizerSpec, Plan, ProbeTask, RunTask } from "../../core/plan";
import { FORMAT } from "../../core/plan";
import type { Recipe } from "../../core/recipe";
import { FLASH } from "../../workloads/trainer/optimizers";

export interface SyntheticArm {
  /** The first arm is the reference. A name with `linear` in it has linear states. */
  name: string;
  /** The true gap to the reference at the last step. */
  gap?: number;
  divergeAt?: number;
  seeds?: number;
  /** How many of its last seeds fail. */
  failed?: number;
}

export interface SyntheticOptions {
  seeds?: number;
  steps?: number;
  /** Seeds the made-up noise. */
  seed?: number;
  margin?: number;
  arms?: SyntheticArm[];
  /** Further reference runs: of its first seed, and of that seed's data order with new weights. */
  repeats?: number;
  newWeights?: number;
  probes?: boolean;
}

export const DEFAULT_ARMS: SyntheticArm[] = [
  { name: "ref" },
  { name: "flash", gap: 0.001 },
  { name: "linear", divergeAt: 40, seeds: 2 },
];

const REFERENCE: OptimizerSpec = { kind: "reference", algorithm: "adamw" };
const LINEAR: FlashOptimizer = {
  ...FLASH,
  implementation: "portable",
  momentum: "linear",
  variance: "linear",
};
const VARIANTS: Record<string, OptimizerSpec> = {
  ref: REFERENCE,
  flash: FLASH,
  flash_gr: { ...FLASH, gradientRelease: true },
  split_only: { ...FLASH, momentum: "bf16", variance: "bf16" },
  quant_only: { ...FLASH, weights: "fp32" },
};

export function syntheticPlan(options: SyntheticOptions): Plan {
  const { arms = DEFAULT_ARMS, margin = null, probes = true } = options;
  const shard = (path: string, tokens: number) => ({ path, sha256: "0".repeat(64), tokens });
  return {
    format: FORMAT,
    workload: "pretraining",
    numerics: 1,
    name: "synthetic test data",
    metrics: [{ ...VALIDATION_LOSS, margin }],
    accept: [],
    arms: arms.map(({ name }, index) => ({ name, reference: index === 0 ? null : (arms[0]?.name ?? null) })),
    corpus: {
      description: "None: these are made-up numbers for tests",
      vocab: 50_257,
      train: [shard("train.bin", 1e9)],
      val: shard("val.bin", 1e6),
    },
    tasks: [...(probes ? probeTasks() : []), ...arms.flatMap((arm, index) => runTasks(arm, index, options))],
    jobBudget: null,
    checkpointEveryS: 600,
    hangTimeoutS: 600,
    poolEnvironments: false,
  };
}

function runTasks(arm: SyntheticArm, index: number, options: SyntheticOptions): RunTask[] {
  const { seeds = 5, steps = 300, repeats = 0, newWeights = 0 } = options;
  const optimizer = index === 0 ? REFERENCE : arm.name.includes("linear") ? LINEAR : FLASH;
  const task = (role: RunTask["role"], initSeed: number, dataSeed: number, repeat = 0): RunTask => ({
    ...identify(`arm${index}_s${dataSeed}`, [role, initSeed, repeat, steps]),
    ...{ kind: "run", arm: arm.name, role, initSeed, dataSeed, repeat, model: "gpt-124m" },
    optimizer: { ...optimizer },
    recipe: recipeOf(steps),
    timeBudgetS: null,
  });
  const times = (length: number, make: (index: number) => RunTask) =>
    Array.from({ length }, (_, i) => make(i));
  return [
    ...times(arm.seeds ?? seeds, (seed) => task("seed", seed, seed)),
    ...times(index === 0 ? repeats : 0, (i) => task("repeat", 0, 0, i + 1)),
    ...times(index === 0 ? newWeights : 0, (i) => task("weights", 2 ** 31 + i + 1, 0)),
  ];
}

function recipeOf(steps: number): Recipe {
  return {
    ...{ steps, batch: 8, accumulate: 1, context: 1024, lr: 6e-4, warmup: Math.ceil(steps / 10) },
    ...{ schedule: "linear", decayShare: 0.4, clip: 1, weightDecay: 0.1, betas: [0.9, 0.95] },
    ...{
      evalEvery: Math.ceil(steps / 15),
      evalBatches: 8,
      sampling: "shuffle",
      deterministic: true,
      compile: true,
    },
  };
}

function probeTasks(): ProbeTask[] {
  return (["gpt-30m", "gpt-124m"] as const).flatMap((model) =>
    Object.entries(VARIANTS).map(([variant, optimizer]) => ({
      ...identify(`${variant}_${model}`, []),
      ...{ kind: "probe", variant, model, optimizer, batch: 8, context: 1024, fullPrecisionHead: false },
      timeoutS: 300,
    })),
  );
}

function identify(stem: string, rest: unknown[]): { id: string; name: string } {
  const id = createHash("sha256")
    .update(JSON.stringify([stem, rest]))
    .digest("hex")
    .slice(0, 16);
  return { id, name: `${stem}-${id}` };
}
