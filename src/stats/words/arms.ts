/** What an arm is, and what it changes. */

import { basename } from "node:path";
import type {
  Algorithm,
  FlashOptimizer,
  Lora,
  ModelSpec,
  OptimizerSpec,
  Plan,
  StateStorage,
} from "../../core/plan";
import { planAtScale } from "../../core/scales";
import { corpusOf, describeRanks, isPretrained, seedTasks, seedTrials } from "../../core/tasks";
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

/** One line: `fp32 AdamW`, `FlashOptim AdamW, 8-bit states, lr 0.001`, a command's variables. Null for a log. */
export function describeArm(plan: Plan, arm: string): string | null {
  const reference = plan.arms.find(({ name }) => name === arm)?.reference ?? arm;
  const [task] = seedTasks(plan, arm);
  const own = settingsOf(plan, arm);
  const changed = changedSettings(plan, { reference, candidate: arm });
  const keys = task ? changed.filter((key) => key !== "optimizer") : [...own.keys()];
  const settings = keys.flatMap((key) => (own.has(key) ? `${labelOf(key, plan, arm)}${own.get(key)}` : []));
  return [...(task ? [describeOptimizer(task.optimizer)] : []), ...settings].join(", ") || null;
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

/** Our trainer's optimizer and method of fine-tuning speak for themselves. */
function labelOf(key: string, plan: Plan, arm: string): string {
  return ["optimizer", "method"].includes(key) && seedTasks(plan, arm).length > 0 ? "" : `${key} `;
}

export function changedSettings(plan: Plan, names: Sides<string>): string[] {
  const [ours, theirs] = [settingsOf(plan, names.candidate), settingsOf(plan, names.reference)];
  if ([names.candidate, names.reference].some((arm) => seedTrials(plan, arm).length === 0)) return [];
  return distinct([...ours.keys(), ...theirs.keys()]).filter((key) => ours.get(key) !== theirs.get(key));
}

function settingsOf(plan: Plan, arm: string): Map<string, string> {
  const [task] = seedTasks(plan, arm);
  const { vars, revision } = plan.arms.find(({ name }) => name === arm) ?? {};
  const hasRevisions = plan.arms.some((other) => other.revision !== undefined);
  const settings = task
    ? {
        optimizer: describeOptimizer(task.optimizer),
        ...(isPretrained(task.model)
          ? {
              model: describeModel({ ...task.model, lora: undefined }),
              method: task.model.lora ? describeLora(task.model.lora) : "full fine-tuning",
              activationCheckpointing: false,
            }
          : { model: describeModel(task.model) }),
        corpus: corpusOf(plan, task)?.description,
        ...task.recipe,
        on: describeRanks(task),
      }
    : { ...vars, "files from": revision ?? (hasRevisions ? "the working tree" : undefined) };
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

function describeLora({ rank, alpha, dropout, targets }: Lora): string {
  const parts = [
    `rank ${rank}`,
    `alpha ${alpha}`,
    dropout && `dropout ${dropout}`,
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
