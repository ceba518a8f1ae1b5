import { Recipe } from "../../core/recipe";
import { overlay } from "../arms";
import { freeRange, type Tunable } from "../workload";
import type { TrainerArm } from "./settings";

/** Not the context or the evaluation's own settings, which change what is measured. */
const IN_RECIPE = [
  "lr",
  "weightDecay",
  "warmup",
  "clip",
  "decayShare",
  "batch",
  "accumulate",
  "steps",
] as const;

/** An optimizer's own `lr` and `weight_decay` win over the recipe's, so the recipe's names stand for them. */
const ALIASES = new Map([
  ["lr", "lr"],
  ["weight_decay", "weightDecay"],
]);

export function listTunables(arm: TrainerArm, recipe: Recipe): Map<string, Tunable> {
  const tunables = new Map<string, Tunable>();
  for (const name of IN_RECIPE) {
    const isValid = (value: number | null): boolean => Recipe.shape[name].safeParse(value).success;
    const nearest = (value: number) =>
      [false, !isValid(0.5)].map((isCount) => freeRange(0, isCount).snap(value));
    tunables.set(name, {
      start: recipe[name],
      snap: (value) => nearest(value).find(isValid) ?? null,
      armWith: (value) => overlay(arm, { recipe: { [name]: value } }),
    });
  }
  const optimizer = Object(arm.optimizer);
  for (const [name, start] of Object.entries(optimizer.args ?? {})) {
    if (typeof start !== "number") continue;
    const alias = ALIASES.get(name);
    const tunable: Tunable = {
      ...freeRange(start, alias ? false : undefined),
      armWith: (value) =>
        overlay(arm, { optimizer: { ...optimizer, args: { ...optimizer.args, [name]: value } } }),
    };
    tunables.set(`args.${name}`, tunable).set(alias ?? `args.${name}`, tunable);
  }
  return tunables;
}
