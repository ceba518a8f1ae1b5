/** Runs are compared only within one environment, unless the study pools them. */

import type { Run } from "../core/results";
import { hasDiverged } from "./divergence";
import { bothSides, mapSides } from "./sides";
import type { Sides } from "./types";
import { distinct, list } from "./words/numbers";

/**
 * The runs of the environment with the most seeds of both arms; all, if no environment has both. The choice never
 * looks at a result, and a run that diverged or crashed is never left out.
 */
export function inOneEnvironment(runs: Sides<Run[]>): Sides<Run[]> {
  const groups = mapSides(runs, groupByEnvironment);
  const seeds = (sides: Sides<Run[]>): number =>
    Math.min(...Object.values(sides).map((side: Run[]) => side.filter(({ role }) => role === "seed").length));
  const [best] = groups.reference
    .flatMap((reference) => groups.candidate.map((candidate) => ({ reference, candidate })))
    .filter((sides) => describeEnvironments(bothSides(sides)) === "")
    .sort((a, b) => seeds(b) - seeds(a));
  return mapSides(runs, (all, side) =>
    all.filter((run) => !best || best[side].includes(run) || hasDiverged(run) || run.crash),
  );
}

function groupByEnvironment(runs: Run[]): Run[][] {
  const groups: { facts: Run["environment"]; members: Run[] }[] = [];
  for (const run of runs) {
    const group = groups.find(({ facts }) =>
      Object.entries(run.environment).every(([name, value]) => (facts[name] ?? value) === value),
    );
    Object.assign(group?.facts ?? {}, run.environment);
    if (group) group.members.push(run);
    else groups.push({ facts: { ...run.environment }, members: [run] });
  }
  return groups.map(({ members }) => members);
}

/** Each name that has several values, with those. One that only some have, such as an optimizer's package, agrees. */
export function disagreements(records: Record<string, string>[]): [name: string, values: string[]][] {
  const values = new Map<string, string[]>();
  for (const [name, value] of records.flatMap(Object.entries))
    values.set(name, distinct([...(values.get(name) ?? []), value]));
  return [...values].filter(([, found]) => found.length > 1);
}

/** `torch (2.11, 2.13)`; empty when all agree. */
export function describeEnvironments(runs: Run[]): string {
  const differences = disagreements(runs.map(({ environment }) => environment));
  return list(differences.map(([name, values]) => `${name} (${values.join(", ")})`));
}
