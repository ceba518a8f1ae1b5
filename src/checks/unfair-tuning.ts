/** A gap may come from how well each arm was tuned. */

import type { OptimizerSpec } from "../core/plan";
import { searchesOf, seedTasks } from "../core/tasks";
import { sum } from "../stats/moments";
import { mapSides } from "../stats/sides";
import { hasNoEffect } from "../stats/tuning";
import { count, figure } from "../stats/words/numbers";
import type { Findings, Sample } from "./check";

/** The update rule, whatever stores its states. A user's own factory could be any. */
function algorithmOf(optimizer: OptimizerSpec | undefined): string | undefined {
  if (!optimizer || optimizer.kind === "file") return undefined;
  if ("algorithm" in optimizer) return optimizer.algorithm;
  const name = (optimizer.kind === "named" ? optimizer.name : optimizer.path).toLowerCase();
  const [, rule] =
    /(?:^|[.:])(?:paged|flash|fused|_)?(adamw?|lion|sgd)[_-]?(?:\d+bit|fp8)?$/.exec(name) ?? [];
  return rule === "adam" ? "adamw" : (rule ?? name);
}

export function* unfairTuning({ study, names, searches }: Sample): Findings {
  if (!study) return;
  for (const search of searches) {
    const { arm, setting, best, atEdge } = search;
    const same = `Every ${setting} that was tried gave ${arm} the same result.`;
    const edge = `The best ${setting} for ${arm}, ${figure(best ?? 0)}, is at the edge of those tried, so ${arm} may do better beyond it.`;
    if (hasNoEffect(search)) yield { cause: same, cure: "Check that the setting takes effect." };
    else if (best !== null && atEdge)
      yield { cause: edge, cure: "Start the search there, or widen its grid." };
  }
  const budgets = mapSides(names, (arm) => sum(searchesOf(study.plan, arm).map(({ budget }) => budget)));
  const unequal = `Tuning may try ${count(budgets.candidate, "value")} for ${names.candidate} and ${budgets.reference} for ${names.reference}, which favours the arm with more.`;
  if (budgets.reference !== budgets.candidate) yield { cause: unequal, cure: "Give both the same search." };
  const rules = mapSides(names, (arm) => algorithmOf(seedTasks(study.plan, arm)[0]?.optimizer));
  const differ = rules.reference && rules.candidate && rules.reference !== rules.candidate;
  const untuned = `${names.candidate} and ${names.reference} are different algorithms, and this study tunes neither's learning rate. One that is off by a factor of 2 can cost many margins.`;
  if (differ && !searches.some(({ setting }) => /\blr$/.test(setting)))
    yield { cause: untuned, cure: 'Add "tune": {"lr": "auto"} to study.json.' };
}
