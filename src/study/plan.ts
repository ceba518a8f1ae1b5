/** The plan: all that Python is told. `python/yardstick/plan.py` reads the same shape. */

/** The version of every stored file's layout. */
export const FORMAT = 1;

/** Part of every run's identity. Raise it when a change moves the numbers that a run gives. */
export const NUMERICS = 1;

/** A function in the user's Python file. A relative path starts at the plan's folder. */
export interface UserSource {
  file: string;
  sha256: string;
  factory: string;
  args: Record<string, unknown>;
}

export const GPT_SIZES = ["gpt-tiny", "gpt-7m", "gpt-30m", "gpt-82m", "gpt-124m", "gpt-355m"] as const;

/** ResNet-50 is only probed, never trained. */
export const MODEL_NAMES = [...GPT_SIZES, "resnet50"] as const;
export type ModelName = (typeof MODEL_NAMES)[number];

/**
 * A user's factory is called as `factory(vocab=, context=, **args)`. Its module maps token ids
 * (batch, context) to logits (batch, context, vocab).
 */
export type ModelSpec = ModelName | UserSource;

export type Algorithm = "adamw" | "lion" | "sgd";

/** How one optimizer state is stored: 8 bits in groups of 32 (the first two), or unquantised. */
export type StateStorage = "companded" | "linear" | "bf16" | "fp32";

/** fp32 weights and states: fused torch AdamW or SGD, or Lion. */
export interface ReferenceOptimizer {
  kind: "reference";
  algorithm: Algorithm;
}

/** The FlashOptim method, with a switch for each part. */
export interface FlashOptimizer {
  kind: "flash";
  algorithm: Algorithm;
  /** `auto` takes the flashoptim library on CUDA when it has these switches, else the portable one. */
  implementation: "auto" | "portable";
  /** `split24` and `split32` are bf16 plus an 8- or 16-bit correction. */
  weights: "split24" | "split32" | "bf16" | "fp32";
  momentum: StateStorage;
  variance: StateStorage;
  scales: "fp16" | "fp32";
  /** Update each tensor during the backward pass. A run with it cannot clip or accumulate. */
  gradientRelease: boolean;
}

/**
 * Any torch optimizer. It gets the decayed and undecayed parameter groups, then `args`, and the
 * recipe's `lr` and `betas` where its signature names them and `args` does not.
 */
export interface ImportedOptimizer {
  kind: "import";
  path: string;
  args: Record<string, unknown>;
  weights: "fp32" | "bf16";
  /** pip requirements, installed on demand. */
  requires: string[];
}

/** Called as `factory(model, lr=, **args)`; returns a torch optimizer. */
export interface UserOptimizer extends UserSource {
  kind: "file";
  weights: "fp32" | "bf16";
  requires: string[];
}

export type OptimizerSpec = ReferenceOptimizer | FlashOptimizer | ImportedOptimizer | UserOptimizer;

export interface Recipe {
  steps: number;
  /** Sequences in one forward pass. A step sees `batch * accumulate * context` tokens. */
  batch: number;
  accumulate: number;
  context: number;
  lr: number;
  warmup: number;
  schedule: "constant" | "linear" | "cosine";
  /** The last share of the steps over which the rate falls to zero; never starts within the warm-up. */
  decayShare: number;
  /** The largest global gradient norm; 0 for no clipping. */
  clip: number;
  /** On matrices only. */
  weightDecay: number;
  /** SGD takes the first as its momentum. */
  betas: [number, number];
  /** Steps between held-out evaluations; 0 for the end only. */
  evalEvery: number;
  evalBatches: number;
  /** `shuffle`: disjoint windows, each once an epoch. `random`: any window, with replacement. */
  sampling: "shuffle" | "random";
  /** Same-seed runs match bit for bit, and a repeat nudges its initial weights by one last-place unit. */
  deterministic: boolean;
  /** On CUDA: compile and capture the forward and backward pass. */
  compile: boolean;
}

interface TaskBase {
  /** A hash of all that decides the result. */
  id: string;
  /** The stem of the task's files: letters, digits, `_` and `-` only, and unique to its `id`. */
  name: string;
}

/** Leaves `runs/NAME.csv`, `.json` and `.log`. */
export interface RunTask extends TaskBase {
  kind: "run";
  /** The user's text. */
  arm: string;
  /**
   * `seed`: an ordinary run, with its own weights and data order. `repeat`: the first seed again.
   * `weights`: the first seed's data order with new initial weights. Verdicts use `seed` runs only.
   */
  role: "seed" | "repeat" | "weights";
  initSeed: number;
  dataSeed: number;
  /** 0 but for repeats. */
  repeat: number;
  model: ModelSpec;
  optimizer: OptimizerSpec;
  recipe: Recipe;
  /** Seconds of wall clock, compilation included, after which the run ends as a result. */
  timeBudgetS: number | null;
}

/** Leaves `probes/NAME.json` and `.log`. */
export interface ProbeTask extends TaskBase {
  kind: "probe";
  variant: string;
  model: ModelSpec;
  optimizer: OptimizerSpec;
  batch: number;
  context: number;
  /** ResNet-50 only: keep batch norm and `fc` in fp32, with unquantised states. */
  fullPrecisionHead: boolean;
  timeoutS: number;
}

/** Weight splitting's reconstruction error by exponent. Leaves `probes/NAME.json` and `.log`. */
export interface SplitErrorTask extends TaskBase {
  kind: "split-error";
  timeoutS: number;
}

export type Task = RunTask | ProbeTask | SplitErrorTask;

/** A modded-nanogpt token shard. A relative path starts at the plan's folder. */
export interface Shard {
  path: string;
  sha256: string;
  tokens: number;
}

export interface Corpus {
  /** What the text is, for the report. */
  description: string;
  /** Token ids are below this. It sets `gpt-tiny`'s vocabulary; other sizes have 50,304. */
  vocab: number;
  train: Shard[];
  val: Shard;
}

export interface Arm {
  name: string;
  /** The arm that this one is judged against; null for a reference. */
  reference: string | null;
}

/** Wall-clock rules for the whole job: a run gets `min(its budget, totalS - elapsed - reserveS)`. */
export interface JobBudget {
  totalS: number;
  reserveS: number;
  /** A run that would get less is recorded as skipped. */
  minRunS: number;
}

/** Stored as `plan.json`, beside the `runs/` and `probes/` that it fills. */
export interface Plan {
  format: number;
  numerics: number;
  name: string;
  margin: number;
  arms: Arm[];
  /** Null until the tokens have been fetched; a plan without it has no runs. */
  corpus: Corpus | null;
  /** Every task of the study, done or not, in the order to run them. */
  tasks: Task[];
  jobBudget: JobBudget | null;
  /** Seconds between a run's checkpoints. */
  checkpointEveryS: number;
  /** A worker silent for this long is killed, and its run recorded as hung. */
  hangTimeoutS: number;
  /** Compare runs although their device or library versions differ. */
  poolEnvironments: boolean;
}
