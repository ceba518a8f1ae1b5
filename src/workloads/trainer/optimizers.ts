import { z } from "zod";
import { InputError, suggest } from "../../core/errors";
import type { Algorithm, FlashOptimizer, OptimizerSpec, Task } from "../../core/plan";
import type { Input, ValueFor } from "../input";
import { userSource } from "../sources/sources";
import type { OptimizerSetting } from "./settings";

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

/** `code` goes into identities. It is absent for as long as the package stays as it was first found, after its runs. */
const Package = z.object({ hash: z.string().optional(), code: z.string().optional() });

/** A package that no requirement pins may have been edited or upgraded. It may also be on other machines only. */
function packageInput(path: string): Input<z.infer<typeof Package> | null> {
  return {
    section: "code",
    schema: Package,
    keys: () => [path],
    async find(known, { fingerprint }) {
      if (!fingerprint) return known ?? null;
      const { [path]: hash = known?.hash } = await fingerprint([path]);
      return { hash, code: known && (known.hash ?? hash) === hash ? known.code : hash };
    },
  };
}

export function resolveOptimizer(given: OptimizerSetting, place: string, valueFor: ValueFor): OptimizerSpec {
  if (typeof given === "string") {
    const builtIn = BUILT_IN_OPTIMIZERS.get(given);
    if (builtIn) return builtIn;
    const hint = suggest(given, [...BUILT_IN_OPTIMIZERS.keys()]);
    throw new InputError(`${place}: "${given}" is not a built-in name, so it needs an "optimizer". ${hint}`);
  }
  if ("builtIn" in given) {
    const builtIn = resolveOptimizer(given.builtIn, place, valueFor);
    if ("args" in builtIn) return { ...builtIn, args: { ...builtIn.args, ...given.args } };
    throw new InputError(
      `${place}.optimizer: "${given.builtIn}" takes no "args". Change its recipe instead.`,
    );
  }
  if ("import" in given || "file" in given) {
    const { args = {}, weights = "fp32", requires = [] } = given;
    if ("file" in given) return { kind: "file", ...userSource(given, valueFor), weights, requires };
    // torch's version is recorded instead.
    const isLoose = requires.length === 0 && !given.import.startsWith("torch.");
    const code = isLoose && valueFor(packageInput(given.import))?.code;
    return { kind: "import", path: given.import, args, weights, requires, ...(code && { code }) };
  }
  const flash = { ...FLASH, ...given };
  // Lion and SGD have no variance, so its switch must not tell two of them apart.
  return flash.algorithm === "adamw" ? flash : { ...flash, variance: flash.momentum };
}
