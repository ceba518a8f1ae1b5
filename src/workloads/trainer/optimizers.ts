import type { Algorithm, FlashOptimizer, OptimizerSpec, Task } from "../../core/plan";

export const FLASH: FlashOptimizer = {
  kind: "flash",
  algorithm: "adamw",
  implementation: "auto",
  weights: "split24",
  momentum: "companded",
  variance: "companded",
  scales: "fp16",
  gradientRelease: false,
};

type BuiltIn = Exclude<OptimizerSpec, { kind: "file" }>;
type Dtype = "fp32" | "bf16";

/** The rows of the paper's memory tables, for one algorithm. */
function memoryVariants(algorithm: Algorithm, prefix: string): [string, BuiltIn][] {
  const flash = { ...FLASH, algorithm };
  return [
    [`${prefix}ref`, { kind: "reference", algorithm }],
    [`${prefix}flash`, flash],
    [`${prefix}flash_gr`, { ...flash, gradientRelease: true }],
    [`${prefix}split_only`, { ...flash, momentum: "bf16", variance: "bf16" }],
    [`${prefix}split_fp32`, { ...flash, implementation: "portable", momentum: "fp32", variance: "fp32" }],
    [`${prefix}quant_only`, { ...flash, weights: "fp32" }],
    [`${prefix}flash_off`, { ...flash, weights: "fp32", momentum: "fp32", variance: "fp32" }],
  ];
}

function imported(path: string, requires: string[], args = {}, weights: Dtype = "fp32"): BuiltIn {
  return { kind: "import", path, args, weights, requires };
}

/** Python's `optim/named.py` sets these up. */
function named(name: string, requires: string[] = [], weights: Dtype = "fp32"): [string, BuiltIn] {
  return [name, { kind: "named", name, args: {}, weights, requires }];
}

const BITSANDBYTES = "bitsandbytes==0.50.2";
const TORCHAO = "torchao==0.18.0";
const PORTABLE: FlashOptimizer = { ...FLASH, implementation: "portable" };

/** These settings are part of recorded runs' identities: add a name rather than change one. */
export const BUILT_IN_OPTIMIZERS: ReadonlyMap<string, BuiltIn> = new Map([
  ...memoryVariants("adamw", ""),
  ["companded", PORTABLE],
  ["linear_momentum", { ...PORTABLE, momentum: "linear" }],
  ["linear_variance", { ...PORTABLE, variance: "linear" }],
  ["linear", { ...PORTABLE, momentum: "linear", variance: "linear" }],
  ["linear_fp32_scales", { ...PORTABLE, momentum: "linear", variance: "linear", scales: "fp32" }],
  ...memoryVariants("lion", "lion_"),
  ...memoryVariants("sgd", "sgd_"),
  ["bitsandbytes", imported("bitsandbytes.optim.AdamW8bit", [BITSANDBYTES])],
  ["torchao", imported("torchao.optim.AdamW8bit", [TORCHAO])],
  ["adamw_bf16", imported("torch.optim.AdamW", [], { fused: true }, "bf16")],
  named("torchao_4bit", [TORCHAO]),
  named("muon"),
  named("adafactor"),
  named("soap", ["pytorch-optimizer==4.1.0"]),
  named("schedule_free", ["schedulefree==1.4.1"]),
  named("kahan", ["torch-optimi==0.3.3"], "bf16"),
]);

export const releasesGradients = (spec: OptimizerSpec): boolean =>
  spec.kind === "flash" && spec.gradientRelease;

/** The pip requirements of a task's optimizer, precision and weights. */
export function requirementsOf(task: Task): string[] {
  if (!("optimizer" in task)) return [];
  const { precision } = "recipe" in task ? task.recipe : task;
  return [
    ...("requires" in task.optimizer ? task.optimizer.requires : []),
    ...(precision === "fp8" ? [TORCHAO] : []),
    ...(Object(task.model).lora?.bits ? [BITSANDBYTES] : []),
  ];
}
