import { DEFAULT_RECIPE } from "../core/recipe";
import { BUILT_IN_CORPUS, fineWeb } from "../corpus/source";
import type { PRESET_NAMES } from "../workloads/trainer/settings";
import type { SettingsInput } from "./settings/schema";

export type PresetName = (typeof PRESET_NAMES)[number];
type Sweep = NonNullable<SettingsInput["probes"]>[number];

const VARIANTS = ["ref", "flash", "flash_gr", "split_only", "quant_only"];
const AT_BATCH_8 = { batch: 8, context: 1024 };

const SCALING_PROBES: Sweep[] = [
  { models: ["gpt-30m", "gpt-82m", "gpt-124m", "gpt-355m"], variants: VARIANTS, ...AT_BATCH_8 },
  { models: ["resnet50"], variants: ["ref", "flash"], ...AT_BATCH_8 },
];

const LION_ROWS = ["lion_ref", "lion_flash", "lion_flash_gr", "lion_split_fp32", "lion_quant_only"];
const GPT_ROWS = ["split_fp32", ...LION_ROWS, "sgd_ref", "sgd_flash", "sgd_flash_gr"];
const SGD_ROWS = ["sgd_ref", "sgd_flash", "sgd_split_fp32", "sgd_quant_only", "sgd_flash_off"];

/** With the scaling probes: every row of the paper's Tables 1, 6 and 8. */
const PAPER_PROBES: Sweep[] = [
  { models: ["gpt-124m"], variants: [...GPT_ROWS, "flash_off", "lion_flash_off"], ...AT_BATCH_8 },
  { models: ["resnet50"], variants: ["split_fp32", "quant_only", "flash_off", ...SGD_ROWS], ...AT_BATCH_8 },
  { models: ["resnet50"], variants: ["flash", "sgd_flash"], fullPrecisionHead: true, ...AT_BATCH_8 },
];

const LION_RECIPE = { lr: 2e-4 };

/** A recipe in which rounding-sized noise on every step moves `ref`'s loss by under a fifth of the margin. */
const cpu: SettingsInput = {
  model: "llama-tiny",
  corpus: BUILT_IN_CORPUS,
  recipe: {
    ...DEFAULT_RECIPE,
    steps: 120,
    context: 64,
    lr: 1.5e-3,
    warmup: 120,
    evalEvery: 30,
    evalBatches: 20,
  },
  seeds: 5,
  arms: ["ref", "flash", { name: "linear", seeds: 1, probe: false }],
  probes: [{ models: ["gpt-tiny", "gpt-7m"], variants: ["ref", "flash"] }],
  splitError: true,
};

const gpu: SettingsInput = {
  model: "gpt-124m",
  corpus: fineWeb(1),
  recipe: DEFAULT_RECIPE,
  seeds: 10,
  arms: ["ref", "flash", { name: "linear", seeds: 1, probe: false }],
  probes: SCALING_PROBES,
};

/** A job on a wall-clock budget: four runs in 170 minutes. */
const original: SettingsInput = {
  ...gpu,
  recipe: {
    ...DEFAULT_RECIPE,
    steps: 100_000,
    schedule: "constant",
    decayShare: 0,
    evalEvery: 0,
    sampling: "random",
    deterministic: false,
  },
  seeds: 1,
  dataSeed: 1234,
  arms: [
    { name: "ref", seeds: 2, timeBudgetS: [2400, 1200] },
    { name: "flash", timeBudgetS: 2400 },
    { name: "linear", timeBudgetS: 900, probe: false },
  ],
  order: ["ref_s0", "flash_s0", "ref_s1", "linear_s0"],
  jobBudget: { totalS: 10_200, reserveS: 300, minRunS: 300 },
  flashoptimCommit: "43548ceebbbdb869c4ea9db7b21bba1cf9ae7004",
};

const ABLATIONS = ["linear_momentum", "linear_variance", "linear", "linear_fp32_scales"];

/** Every claim of the paper, at the `gpu` preset's length. All of that preset's results count here too. */
const claims: SettingsInput = {
  ...gpu,
  arms: [
    { name: "ref", repeats: 3, weightsOnly: 3 },
    "flash",
    { name: "lion_ref", seeds: 5, recipe: LION_RECIPE, reference: null },
    { name: "lion_flash", seeds: 5, recipe: LION_RECIPE },
    { name: "companded", seeds: 3 },
    ...ABLATIONS.map((name) => ({ name, seeds: 3, reference: "companded", probe: false })),
  ],
  probes: [...SCALING_PROBES, ...PAPER_PROBES],
  splitError: true,
};

/** 20,000 steps of 491,520 tokens: 9.83B, which 99 shards hold without a repeat. */
const paper: SettingsInput = {
  ...claims,
  corpus: fineWeb(99),
  recipe: {
    ...DEFAULT_RECIPE,
    steps: 20_000,
    batch: 32,
    accumulate: 15,
    warmup: 700,
    schedule: "cosine",
    decayShare: 1,
    evalEvery: 500,
    evalBatches: 320,
  },
  seeds: 3,
  arms: [
    { name: "ref", probe: false },
    { name: "flash", probe: false },
    { name: "lion_ref", recipe: LION_RECIPE, reference: null, probe: false },
    { name: "lion_flash", recipe: LION_RECIPE, probe: false },
    { name: "linear", seeds: 1, probe: false },
  ],
};

/** The ways in which people fit a model into less memory, each at its own best learning rate. */
const finetune: SettingsInput = {
  model: { hf: "HuggingFaceTB/SmolLM2-135M-Instruct" },
  corpus: {
    dataset: "openai/gsm8k",
    train: "main/train-00000-of-00001.parquet",
    val: "main/test-00000-of-00001.parquet",
    prompt: "question",
    answer: "answer",
    description: "GSM8K (openai/gsm8k)",
  },
  recipe: { steps: 500, batch: 8, context: 1024 },
  seeds: 5,
  tune: { lr: "auto" },
  arms: ["ref", "flash", "bitsandbytes", "adamw_bf16", { name: "lora", lora: { rank: 16 } }],
};

/**
 * The recipe is the one that `data/h100-quick-pilot` chose, where only `ref` ran. The limit on seeds is what fits five
 * minutes of an H100, with two pairs a round, since each round starts Python anew.
 */
const quick: SettingsInput = {
  model: "gpt-30m",
  corpus: fineWeb(1),
  recipe: {
    ...DEFAULT_RECIPE,
    steps: 720,
    batch: 64,
    context: 128,
    lr: 3e-3,
    warmup: 180,
    decayShare: 0.75,
    evalEvery: 120,
    evalBatches: 32,
  },
  seeds: { until: "decided", max: 16, step: 2 },
  tune: { lr: "auto" },
  arms: ["ref", "flash"],
};

export type Presets = Record<PresetName, SettingsInput>;

/** What a new study gets. To improve a preset, replace it here. */
export const PRESETS: Presets = { cpu, gpu, original, claims, paper, finetune, quick };

export function isPreset(name: unknown): name is PresetName {
  return typeof name === "string" && Object.hasOwn(PRESETS, name);
}
