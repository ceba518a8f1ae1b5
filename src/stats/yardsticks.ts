import type { RunTask } from "../core/plan";
import type { Run } from "../core/results";
import type { Endpoint } from "./endpoint";
import { type Entry, isMeasured, lossesOf } from "./entries";
import { mean, standardDeviation } from "./moments";
import { lossesAt, stepsToFollow } from "./series";
import type { Yardstick } from "./types";

const LABELS: Record<Yardstick["kind"], string> = {
  repeat: "the same seed repeated",
  weights: "new weights only",
  seed: "new weights and data order",
};

/** Each yardstick for which the reference has two or more healthy runs, from the least change to the most. */
export function findYardsticks(seeds: Entry[], extras: Entry[]): Yardstick[] {
  const withTheirSeed = (role: Run["role"]): Entry[] => {
    const varied = extras.filter(({ run }) => run?.role === role);
    const [first] = varied.map(taskOf);
    if (!first) return varied;
    const original = seeds.find((entry) => {
      const task = taskOf(entry);
      return task?.dataSeed === first.dataSeed && (role === "weights" || task.initSeed === first.initSeed);
    });
    return original ? [original, ...varied] : varied;
  };
  return (["repeat", "weights", "seed"] as const).flatMap((kind) => {
    const group = (kind === "seed" ? seeds : withTheirSeed(kind)).filter(isMeasured);
    if (group.length < 2) return [];
    const runs = group.map(({ label }) => label);
    return [{ kind, label: labelOf(kind, group), sd: standardDeviation(lossesOf(group)), runs }];
  });
}

function taskOf({ run }: Entry): RunTask | undefined {
  return run?.record?.task;
}

/** A study may fix the data order for all its seeds, and a log does not say what its seed changed. */
function labelOf(kind: Yardstick["kind"], group: Entry[]): string {
  if (kind !== "seed") return LABELS[kind];
  const dataSeeds = new Set(group.map((entry) => taskOf(entry)?.dataSeed));
  if (dataSeeds.has(undefined)) return "different seeds";
  return dataSeeds.size === 1 ? LABELS.weights : LABELS.seed;
}

/**
 * How many of its last steps the reference's mean curve took to gain as much as `gap`, signed like it.
 * Null when the curve is too coarse to say, had stopped falling, or never gained that much.
 */
export function stepsWorth(gap: number, reference: Run[], { metric, step: end }: Endpoint): number | null {
  const curve = stepsToFollow(reference, metric, end).flatMap((step) => {
    const losses = lossesAt(reference, metric, step);
    return losses ? [{ step, loss: mean(losses) }] : [];
  });
  const last = curve.at(-1);
  if (!last || curve.length < 3) return null;
  if (gap === 0) return 0;
  if (curve.some(({ loss }) => loss < last.loss - Math.abs(gap))) return null;
  const level = last.loss + Math.abs(gap);
  const index = curve.findLastIndex(({ loss }) => loss > level);
  const [above, below] = [curve[index], curve[index + 1]];
  if (!above || !below) return null;
  const crossing =
    above.step + ((above.loss - level) / (above.loss - below.loss)) * (below.step - above.step);
  return Math.sign(gap) * (end - crossing);
}
