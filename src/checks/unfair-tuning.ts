/** A gap may come from how well each arm was tuned. */

import type { OptimizerSpec } from "../core/plan";
import { searchesOf, seedTasks } from "../core/tasks";
import { sum } from "../stats/moments";
import { mapSides } from "../stats/sides";
import { hasNoEffect } from "../stats/tuning";
import { count, figure } from "../stats/words/numbers";
import type { Check } from "./check";

/** The update rule, whatever stores its states. A user's own factory could be any. */
function algorithmOf(optimizer: OptimizerSpec | undefined): string | undefined {
  if (!optimizer || optimizer.kind === "file") return undefined;
  if ("algorithm" in optimizer) return optimizer.algorithm;
  const name = (optimizer.kind === "named" ? optimizer.name : optimizer.path).toLowerCase();
  const [, rule] =
    /(?:^|[.:])(?:paged|flash|fused|_)?(adamw?|lion|sgd)[_-]?(?:\d+bit|fp8)?$/.exec(name) ?? [];
  return rule === "adam" ? "adamw" : (rule ?? name);
}

export const unfairTuning: Check = {
  code: "unfair-tuning",
  blocks: null,
  find({ study, names, searches }) {
    if (!study) return [];
    const budgets = mapSides(names, (arm) => sum(searchesOf(study.plan, arm).map(({ budget }) => budget)));
    const rules = mapSides(names, (arm) => algorithmOf(seedTasks(study.plan, arm)[0]?.optimizer));
    const differ = Boolean(rules.reference && rules.candidate) && rules.reference !== rules.candidate;
    return [
      ...searches.map((search) => {
        const { arm, setting, best, atEdge } = search;
        const same = `Every ${setting} that was tried gave ${arm} the same result.`;
        if (hasNoEffect(search)) return { cause: same, cure: "Check that the setting takes effect." };
        const cause = `The best ${setting} for ${arm}, ${figure(best ?? 0)}, is at the edge of those tried, so ${arm} may do better beyond it.`;
        return best !== null && atEdge && { cause, cure: "Start the search there, or widen its grid." };
      }),
      budgets.reference !== budgets.candidate && {
        cause: `Tuning may try ${count(budgets.candidate, "value")} for ${names.candidate} and ${budgets.reference} for ${names.reference}, which favours the arm with more.`,
        cure: "Give both the same search.",
      },
      differ &&
        !searches.some(({ setting }) => /\blr$/.test(setting)) && {
          cause: `${names.candidate} and ${names.reference} are different algorithms, and this study tunes neither's learning rate. One that is off by a factor of 2 can cost many margins.`,
          cure: 'Add "tune": {"lr": "auto"} to study.json.',
        },
    ];
  },
};
