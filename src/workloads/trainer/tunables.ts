import { Recipe } from "../../core/recipe";
import { overlay } from "../settings";
import { freeRange, type Tunable } from "../workload";
import type { TrainerArm } from "./settings";

/** The context and the evaluation's own settings change what is measured. */
const FIXED = ["context", "evalEvery", "evalBatches"];

/** An optimizer's own `lr` and `weight_decay` win over the recipe's, so the recipe's names stand for them. */
const ALIASES = new Map(Object.entries({ lr: "lr", weight_decay: "weightDecay" }));

export function listTunables(arm: TrainerArm, recipe: Recipe): Map<string, Tunable> {
  const tunables = new Map<string, Tunable>();
  for (const [name, start] of Object.entries(recipe)) {
    if (typeof start !== "number" || FIXED.includes(name)) continue;
    const isValid = (value: number | null) => Recipe.shape[name as keyof Recipe].safeParse(value).success;
    const ranges = [false, !isValid(0.5)].map((isCount) => freeRange(start, isCount));
    const snap = (value: number) => ranges.map((range) => range.snap(value)).find(isValid) ?? null;
    tunables.set(name, { start, snap, armWith: (value) => overlay(arm, { recipe: { [name]: value } }) });
  }
  const optimizer = Object(arm.optimizer);
  for (const [name, start] of Object.entries(optimizer.args ?? {})) {
    if (typeof start !== "number") continue;
    const alias = ALIASES.get(name);
    const armWith = (value: number) =>
      overlay(arm, { optimizer: { ...optimizer, args: { ...optimizer.args, [name]: value } } });
    const tunable = { ...freeRange(start, alias ? false : undefined), armWith };
    tunables.set(`args.${name}`, tunable).set(alias ?? `args.${name}`, tunable);
  }
  return tunables;
}
