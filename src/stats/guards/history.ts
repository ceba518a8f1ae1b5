import type { VerdictSeen } from "../../core/results";
import type { Sides, Warning } from "../types";

/**
 * Warns when the seeds or the margin have changed since a verdict on these runs was seen. Runs go by
 * identity, so renaming an arm clears nothing, and a study with all new runs starts afresh.
 */
export function warnOfChanges(
  history: VerdictSeen[],
  plannedIds: Sides<string[]>,
  margin: number,
): Warning[] {
  const planned = new Set([...plannedIds.reference, ...plannedIds.candidate]);
  const looks = history.flatMap(({ at, margin, comparisons }) =>
    comparisons
      .map(({ verdict, runIds }) => ({ day: at.slice(0, 10), margin, verdict, ids: new Set(runIds) }))
      .filter(({ ids }) =>
        Object.values(plannedIds).every((side: string[]) => side.some((id) => ids.has(id))),
      ),
  );
  const warnings: Warning[] = [];
  const otherSeeds = looks.find(
    ({ ids }) => ids.size !== planned.size || [...ids].some((id) => !planned.has(id)),
  );
  if (otherSeeds) {
    const { ids, verdict, day } = otherSeeds;
    const change = [...ids].every((id) => planned.has(id)) ? "added" : "removed or replaced";
    const message =
      `Seeds were ${change} after the verdict "${verdict}" was seen on ${day} (${ids.size} runs planned ` +
      `then, ${planned.size} now). Changing seeds until a verdict appears makes a false one more likely, so ` +
      "this one is exploratory. Confirm it on fresh seeds.";
    warnings.push({ code: "seeds-changed", message });
  }
  const otherMargin = looks.find((look) => look.margin !== margin);
  if (otherMargin) {
    const message =
      `The margin was changed from ${otherMargin.margin} to ${margin} after the verdict ` +
      `"${otherMargin.verdict}" was seen on ${otherMargin.day}, so this one is exploratory.`;
    warnings.push({ code: "margin-changed", message });
  }
  return warnings;
}
