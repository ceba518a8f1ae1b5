/** What an arm is, and what it changes. */

import { basename } from "node:path";
import type { FlashOptimizer, Lora, ModelSpec, OptimizerSpec, Plan, RunTask } from "../../core/plan";
import { planAtScale } from "../../core/scales";
import { corpusOf, describeRanks, isPretrained, searchesOf, seedTrials } from "../../core/tasks";
import type { Sides } from "../sides";
import { distinct, figure } from "./numbers";

const ALGORITHMS = { adamw: "AdamW", lion: "Lion", sgd: "SGD" };
const NAMED: Record<string, string> = {
  torchao_4bit: "torchao's 4-bit AdamW",
  muon: "Muon",
  adafactor: "Adafactor",
  soap: "SOAP",
  schedule_free: "schedule-free AdamW",
  kahan: "AdamW with Kahan summation",
};
const STATES = { companded: "8-bit", linear: "linear 8-bit", bf16: "bf16", fp32: "fp32" };
const WEIGHTS = { split24: null, split32: "32-bit split", bf16: "bf16", fp32: "fp32" };

const armOf = ({ arms }: Plan, arm: string) => arms.find(({ name }) => name === arm);

/** `FlashOptim AdamW, 8-bit states` and `lr 0.001 (tuned)`, or a command's variables. None for a log. */
export function setupOf(plan: Plan, arm: string): string[] {
  const { reference, vars = {} } = armOf(plan, arm) ?? {};
  const changed = changedSettings(plan, { reference: reference ?? arm, candidate: arm });
  return describeSettings(plan, arm, ["optimizer", "files from", ...Object.keys(vars), ...changed]);
}

export const describeArm = (plan: Plan, arm: string): string | null => setupOf(plan, arm).join(", ") || null;

/** An arm's values of these settings, and then those that tuning chose. */
export function describeSettings(plan: Plan, arm: string, keys: string[]): string[] {
  const tuned = searchesOf(plan, arm).filter(({ best }) => best !== null);
  const plain = [...settingsOf(plan, arm)]
    .filter(([key]) => keys.includes(key) && !tuned.some(({ setting }) => setting === key))
    .map(([key, value]) => labelOf(key, plan, arm) + value);
  return [...plain, ...tuned.map(({ setting, best }) => `${setting} ${figure(best as number)} (tuned)`)];
}

/** `model gpt-30m in place of gpt-124m; lr 0.001 in place of 0.0006`. Null if the plan shows no change. */
export function describeChanges(plan: Plan, names: Sides<string>): string | null {
  const [ours, theirs] = [settingsOf(plan, names.candidate), settingsOf(plan, names.reference)];
  const describe = (key: string): string =>
    `${labelOf(key, plan, names.candidate)}${ours.get(key) ?? "unset"} in place of ${theirs.get(key) ?? "none"}`;
  return changedSettings(plan, names).map(describe).join("; ") || null;
}

/** The settings in which any arm differs between a study's scales. */
export function scaledSettings(plan: Plan): string[] {
  return plan.arms.flatMap(({ name, scale }) => {
    const first = planAtScale(plan, armOf(plan, name)?.scale);
    return differingKeys(settingsOf(planAtScale(plan, scale), name), settingsOf(first, name));
  });
}

/** An optimizer and a method of fine-tuning speak for themselves, unless they are the user's variables. */
function labelOf(key: string, plan: Plan, arm: string): string {
  return ["optimizer", "method"].includes(key) && !armOf(plan, arm)?.vars ? "" : `${key} `;
}

/** The settings in which two arms' trials differ. A change of code is `files from`. */
export function changedSettings(plan: Plan, names: Sides<string>): string[] {
  if ([names.candidate, names.reference].some((arm) => seedTrials(plan, arm).length === 0)) return [];
  return differingKeys(settingsOf(plan, names.candidate), settingsOf(plan, names.reference));
}

const differingKeys = (a: Map<string, string>, b: Map<string, string>): string[] =>
  distinct([...a.keys(), ...b.keys()]).filter((key) => a.get(key) !== b.get(key));

/** Whichever of these the arm and its trials have. */
function settingsOf(plan: Plan, arm: string): Map<string, string> {
  const [trial] = seedTrials(plan, arm);
  const { optimizer, model, recipe, transform, options, ...ranks }: Partial<RunTask> = Object(trial);
  const { vars, revision } = armOf(plan, arm) ?? {};
  const settings = {
    optimizer: optimizer && describeOptimizer(optimizer),
    model: model && describeModel(isPretrained(model) ? { ...model, lora: undefined } : model),
    method: isPretrained(model) ? (model.lora ? describeLora(model.lora) : "full fine-tuning") : undefined,
    corpus: trial && corpusOf(plan, trial)?.description,
    ...(recipe && { activationCheckpointing: false, precision: "default", ...recipe }),
    on: recipe && describeRanks(ranks),
    transform: transform && describeModel(transform),
    ...options,
    ...vars,
    "files from": revision ?? (plan.arms.some((other) => other.revision) ? "the working tree" : undefined),
  };
  const given = Object.entries(settings).filter(([, value]) => value !== undefined);
  return new Map(given.map(([key, value]) => [key, text(value)]));
}

export function describeModel(model: ModelSpec): string {
  if (isPretrained(model)) {
    const { hf, revision, lora } = model;
    return `${hf}@${revision.slice(0, 7)}${lora ? ` with ${describeLora(lora)}` : ""}`;
  }
  return typeof model === "string" ? model : withArgs(`${basename(model.file)}:${model.factory}`, model.args);
}

function describeLora({ rank, alpha, dropout, targets, bits }: Lora): string {
  const parts = [
    `rank ${rank}`,
    `alpha ${alpha}`,
    dropout && `dropout ${dropout}`,
    bits && `${bits}-bit weights`,
    targets && `on ${targets.join(", ")}`,
  ];
  return `LoRA (${parts.filter(Boolean).join(", ")})`;
}

function describeOptimizer(optimizer: OptimizerSpec): string {
  if (optimizer.kind === "reference") return `fp32 ${ALGORITHMS[optimizer.algorithm]}`;
  if (optimizer.kind === "flash") return describeFlash(optimizer);
  const { args, weights } = optimizer;
  const named = (name: string) => `${withArgs(name, args)}${weights === "bf16" ? ", bf16 weights" : ""}`;
  if (optimizer.kind === "named") return named(NAMED[optimizer.name] ?? optimizer.name);
  return named(optimizer.kind === "import" ? optimizer.path : describeModel({ ...optimizer, args: {} }));
}

function describeFlash(optimizer: FlashOptimizer): string {
  const { algorithm, momentum, variance, weights } = optimizer;
  const parts = [
    `FlashOptim ${ALGORITHMS[algorithm]}`,
    algorithm !== "adamw" || momentum === variance
      ? `${STATES[momentum]} states`
      : `${STATES[momentum]} momentum, ${STATES[variance]} variance`,
    WEIGHTS[weights] && `${WEIGHTS[weights]} weights`,
    optimizer.scales === "fp32" && "fp32 scales",
    optimizer.gradientRelease && "gradient release",
    optimizer.implementation === "portable" && "portable",
  ];
  return parts.filter(Boolean).join(", ");
}

function withArgs(name: string, args: Record<string, unknown>): string {
  const given = Object.entries(args).map(([key, value]) => `${key}=${text(value)}`);
  return given.length > 0 ? `${name}(${given.join(", ")})` : name;
}

export function text(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}
