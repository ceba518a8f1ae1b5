/** What an arm is, and what it changes. */

import { basename } from "node:path";
import type {
  Algorithm,
  FlashOptimizer,
  Lora,
  ModelSpec,
  OptimizerSpec,
  Plan,
  RunTask,
  StateStorage,
} from "../../core/plan";
import { planAtScale } from "../../core/scales";
import { corpusOf, describeRanks, isPretrained, seedTrials } from "../../core/tasks";
import type { Sides } from "../types";
import { distinct } from "./numbers";

const ALGORITHMS: Record<Algorithm, string> = { adamw: "AdamW", lion: "Lion", sgd: "SGD" };
const NAMED: Record<string, string> = {
  torchao_4bit: "torchao's 4-bit AdamW",
  muon: "Muon",
  adafactor: "Adafactor",
  soap: "SOAP",
  schedule_free: "schedule-free AdamW",
  kahan: "AdamW with Kahan summation",
};
const STATES: Record<StateStorage, string> = {
  companded: "8-bit",
  linear: "linear 8-bit",
  bf16: "bf16",
  fp32: "fp32",
};
const WEIGHTS = {
  split24: null,
  split32: "32-bit split weights",
  bf16: "bf16 weights",
  fp32: "fp32 weights",
};

const armOf = ({ arms }: Plan, arm: string) => arms.find(({ name }) => name === arm);

/** One line: `fp32 AdamW`, `FlashOptim AdamW, 8-bit states, lr 0.001`, a command's variables. Null for a log. */
export function describeArm(plan: Plan, arm: string): string | null {
  const reference = armOf(plan, arm)?.reference ?? arm;
  const changed = changedSettings(plan, { reference, candidate: arm });
  const always = ["optimizer", "files from", ...Object.keys(armOf(plan, arm)?.vars ?? {})];
  const shown = [...settingsOf(plan, arm)].filter(([key]) => always.includes(key) || changed.includes(key));
  return shown.map(([key, value]) => labelOf(key, plan, arm) + value).join(", ") || null;
}

/** `model gpt-30m in place of gpt-124m; lr 0.001 in place of 0.0006`. Null if the plan shows no change. */
export function describeChanges(plan: Plan, names: Sides<string>): string | null {
  const [ours, theirs] = [settingsOf(plan, names.candidate), settingsOf(plan, names.reference)];
  const changes = changedSettings(plan, names).map((key) => {
    return `${labelOf(key, plan, names.candidate)}${ours.get(key) ?? "unset"} in place of ${theirs.get(key) ?? "none"}`;
  });
  return changes.join("; ") || null;
}

/** What sets one of an arm's scales apart from the study's others: `gpt-30m, batch 32`. */
export function describeScale(plan: Plan, scale: string, arm: string): string {
  const all = plan.arms.map((one) => ({
    name: one.name,
    settings: settingsOf(planAtScale(plan, one.scale), one.name),
  }));
  const varies = (key: string): boolean =>
    all.some((a) => all.some((b) => a.name === b.name && a.settings.get(key) !== b.settings.get(key)));
  const here = planAtScale(plan, scale);
  return [...settingsOf(here, arm)]
    .flatMap(([key, value]) =>
      varies(key) ? `${key === "model" ? "" : labelOf(key, here, arm)}${value}` : [],
    )
    .join(", ");
}

/** An optimizer and a method of fine-tuning speak for themselves, unless they are the user's variables. */
function labelOf(key: string, plan: Plan, arm: string): string {
  return ["optimizer", "method"].includes(key) && !armOf(plan, arm)?.vars ? "" : `${key} `;
}

/** The settings in which two arms' trials differ. A change of code is `files from`. */
export function changedSettings(plan: Plan, names: Sides<string>): string[] {
  const [ours, theirs] = [settingsOf(plan, names.candidate), settingsOf(plan, names.reference)];
  if ([names.candidate, names.reference].some((arm) => seedTrials(plan, arm).length === 0)) return [];
  return distinct([...ours.keys(), ...theirs.keys()]).filter((key) => ours.get(key) !== theirs.get(key));
}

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
    ...(recipe && {
      activationCheckpointing: false,
      precision: "default",
      ...recipe,
      on: describeRanks(ranks),
    }),
    transform: transform && describeModel(transform),
    ...options,
    ...vars,
    "files from": revision ?? (plan.arms.some((other) => other.revision) ? "the working tree" : undefined),
  };
  return new Map(
    Object.entries(settings).flatMap(([key, value]) => (value === undefined ? [] : [[key, text(value)]])),
  );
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
  const name =
    optimizer.kind === "named"
      ? (NAMED[optimizer.name] ?? optimizer.name)
      : optimizer.kind === "import"
        ? optimizer.path
        : describeModel({ ...optimizer, args: {} });
  return `${withArgs(name, optimizer.args)}${optimizer.weights === "bf16" ? ", bf16 weights" : ""}`;
}

function describeFlash(optimizer: FlashOptimizer): string {
  const { algorithm, momentum, variance } = optimizer;
  const parts = [
    `FlashOptim ${ALGORITHMS[algorithm]}`,
    algorithm !== "adamw" || momentum === variance
      ? `${STATES[momentum]} states`
      : `${STATES[momentum]} momentum, ${STATES[variance]} variance`,
    WEIGHTS[optimizer.weights],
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

function text(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}
