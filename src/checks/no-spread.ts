/** Runs that repeat each other make the noise look smaller than it is, and an interval without width passes any gate. */

import { isDeepStrictEqual } from "node:util";
import type { Run } from "../core/results";
import { differByRounding, hasEarlyLosses } from "../stats/closeness";
import { uncheckedAnswer } from "../stats/measure";
import { bothSides, mapSides, SIDES, type Sides } from "../stats/sides";
import { list } from "../stats/words/numbers";
import type { Findings, Sample } from "./check";
import { readsTheSame } from "./no-effect";

/** Each run that has the seed or the very curves of an earlier one, with that one. */
function findCopies(runs: Run[]): Map<Run, Run> {
  const seen = new Map<string, Run>();
  const copies = new Map<Run, Run>();
  for (const run of runs) {
    const curves = [run.train.values, run.val.values];
    const key = curves.map((values) => [values.length, values.reduce((a, b) => a + b, 0)]).join();
    const alike = run.train.steps.length + run.val.steps.length > 2 ? seen.get(key) : undefined;
    const isSame = alike && isDeepStrictEqual(curves, [alike.train.values, alike.val.values]);
    const original = seen.get(`seed ${run.pairKey}`) ?? (isSame ? alike : undefined);
    if (original) copies.set(run, original);
    else seen.set(key, run).set(`seed ${run.pairKey ?? run.label}`, run);
  }
  return copies;
}

/** On a GPU, such runs still differ by rounding. */
function ignoresSeed(runs: Run[]): boolean {
  const [reference, ...others] = runs;
  const pairs = reference ? others.map((candidate) => ({ reference, candidate })) : [];
  if (pairs.length === 0) return false;
  const isClose = (pair: Sides<Run>): boolean => hasEarlyLosses(pair) && differByRounding([pair]);
  return findCopies(runs).size === pairs.length || pairs.every(isClose);
}

export function describeCopies({ runs }: Sample): { copies: Run[]; cause: string } {
  const found = bothSides(mapSides(runs, (side) => [...findCopies(side)]));
  const named = found.map(([run, original]) => `${run.label} repeats ${original.label}`);
  return { copies: found.map(([run]) => run), cause: `Not every run is a new seed: ${list(named)}.` };
}

export function* noSpread(sample: Sample): Findings {
  const { runs, names, values, estimate, scores } = sample;
  if (!estimate || readsTheSame(sample)) return;
  const seedless = SIDES.filter((side) => ignoresSeed(runs[side].filter((run) => scores.has(run))));
  if (seedless.length > 0) {
    const cause = `Every seed of ${list(seedless.map((side) => names[side]))} gave the same run, so the seed noise is unknown.`;
    const cure = "Pass the seed to the script, and use it for the initial weights and the data order.";
    return yield { cause, cure };
  }
  const { copies, cause } = describeCopies(sample);
  if (uncheckedAnswer(sample) !== uncheckedAnswer(sample, copies))
    yield { cause, cure: "Give each run once." };
  // Equal gaps between unequal values still differ by the rounding of their subtraction.
  const hasNoWidth = estimate.standardError <= 1e-14 * Math.abs(values.reference[0] ?? 0);
  const varies = SIDES.some((side) => new Set(values[side]).size > 1);
  const cure = "Check that the runs have different seeds, and log more digits.";
  if (hasNoWidth && !varies)
    yield { cause: "No result varies with the seed, so the interval has no width.", cure };
}
