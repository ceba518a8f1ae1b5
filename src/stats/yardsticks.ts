import type { Run } from "../core/results";
import { isPretrained } from "../core/tasks";
import { mean, standardDeviation } from "./moments";
import { along, locate, type Point } from "./series";
import type { Yardstick } from "./types";

const dataSeedOf = ({ record }: Run): number | undefined => record?.task.dataSeed;

/** Each yardstick for which the reference has two or more of these `values`, from the least change to the most. */
export function findYardsticks(values: Map<Run, number>): Yardstick[] {
  const withRole = (role: Run["role"]): Run[] => [...values.keys()].filter((run) => run.role === role);
  return (["repeat", "weights", "seed"] as const).flatMap((kind) => {
    const [first, ...others] = withRole(kind);
    if (!first) return [];
    const key = kind === "repeat" ? ({ pairKey }: Run) => pairKey : dataSeedOf;
    const original = withRole("seed").find((run) => key(run) != null && key(run) === key(first));
    const group = [...(original && kind !== "seed" ? [original] : []), first, ...others];
    if (group.length < 2) return [];
    const sd = standardDeviation(group.map((run) => values.get(run) as number));
    return [{ kind, label: labelOf(kind, group), sd, runs: group.map(({ label }) => label) }];
  });
}

/** A study may fix the data order for all its seeds, a log does not say what its seed changed, and pretrained weights stay. */
function labelOf(kind: Yardstick["kind"], group: Run[]): string {
  if (kind === "repeat") return "the same seed repeated";
  const dataSeeds = new Set(group.map(dataSeedOf));
  const drawsWeights = group.every(({ record }) => record && !isPretrained(record.task.model));
  if (kind === "seed" && !drawsWeights) return "different seeds";
  return kind === "seed" && dataSeeds.size > 1 ? "new weights and data order" : "new weights only";
}

/**
 * How many of its last steps the reference's mean curve took to gain as much as `gap`, signed like it.
 * Null when the curve is too coarse to say, had stopped improving, or never gained that much.
 */
export function stepsWorth(gap: number, reference: Point[], sign: number): number | null {
  const back = reference.toReversed();
  const [steps, losses] = [back.map(({ step }) => step), back.map(({ values }) => sign * mean(values))];
  if (back.length < 3) return null;
  if (gap === 0) return 0;
  const leads = losses.map((loss) => along(losses, 0) - loss);
  const place = locate(leads, -Math.abs(gap));
  if (place === Infinity || leads.some((lead) => lead > Math.abs(gap))) return null;
  return Math.sign(gap) * (along(steps, 0) - along(steps, place));
}
