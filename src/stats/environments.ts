/** Runs are compared only within one environment, unless the study pools them. */

import { cross, greatest } from "d3-array";
import type { Run } from "../core/results";
import { hasDiverged } from "./divergence";
import { mapSides, type Sides } from "./sides";
import { distinct, list } from "./words/numbers";

/**
 * The runs of the environment with the most seeds of both arms; all, if no environment has both. The choice never
 * looks at a result, and a run that diverged or crashed is never left out.
 */
export function inOneEnvironment(runs: Sides<Run[]>): Sides<Run[]> {
  const { reference, candidate } = mapSides(runs, groupByEnvironment);
  const choices = cross(reference, candidate).filter((sides) => describeEnvironments(sides.flat()) === "");
  const countSeeds = (side: Run[]): number => side.filter(({ role }) => role === "seed").length;
  const kept = greatest(choices, (sides) => Math.min(...sides.map(countSeeds)))?.flat();
  const counts = (run: Run) => !kept || kept.includes(run) || hasDiverged(run) || run.crash;
  return mapSides(runs, (side) => side.filter(counts));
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
