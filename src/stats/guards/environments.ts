import type { Environment } from "../../core/records";
import type { Run } from "../../core/results";
import { divergenceOf } from "../divergence";
import { bothSides, mapSides } from "../entries";
import type { Sides, Warning } from "../types";
import { distinct, list } from "../words/numbers";

interface Pool {
  runs: Sides<Run[]>;
  /** False when no environment has runs of both arms. */
  comparable: boolean;
  warnings: Warning[];
}

const CURE = 'Set "poolEnvironments": true in study.json to compare them anyway.';

/**
 * The runs that may be compared: all of them when `pooled`, else those of the environment with the most
 * seeds of both arms. The choice never looks at a loss, and a diverged run is never left out.
 */
export function poolRuns(runs: Sides<Run[]>, pooled: boolean): Pool {
  const everywhere = environmentsOf(bothSides(runs));
  const differences = describeDifferences(everywhere);
  if (differences === "") return { runs, comparable: true, warnings: [] };
  const warn = (text: string): Warning[] => [
    { code: "different-environments", message: `The runs differ in ${differences}. ${text}` },
  ];
  if (pooled) return { runs, comparable: true, warnings: warn("They are pooled, as the study asks.") };

  const [best] = sharedEnvironments(runs).sort((a, b) => fewerSeeds(b) - fewerSeeds(a));
  if (!best) return { runs, comparable: false, warnings: warn(`No test is made across them. ${CURE}`) };
  const chosen = new Set(bothSides(best));
  const keep = (run: Run): boolean => chosen.has(run) || divergenceOf(run) !== null;
  const leftOut = bothSides(runs).flatMap((run) => (keep(run) ? [] : [run.label]));
  return {
    runs: mapSides(runs, (side) => side.filter(keep)),
    comparable: true,
    warnings: warn(
      leftOut.length > 0 ? `Left out for that: ${list(leftOut)}. ${CURE}` : "Diverged runs still count.",
    ),
  };
}

/** Each way to take one environment's runs from each arm such that the two environments agree. */
function sharedEnvironments(runs: Sides<Run[]>): Sides<Run[]>[] {
  const groups = mapSides(runs, groupByEnvironment);
  return groups.reference
    .flatMap((reference) => groups.candidate.map((candidate) => ({ reference, candidate })))
    .filter((sides) => describeDifferences(environmentsOf(bothSides(sides))) === "");
}

function groupByEnvironment(runs: Run[]): Run[][] {
  const groups: Run[][] = [];
  for (const run of runs) {
    const group = groups.find((members) => describeDifferences(environmentsOf([...members, run])) === "");
    if (group) group.push(run);
    else groups.push([run]);
  }
  return groups;
}

function fewerSeeds({ reference, candidate }: Sides<Run[]>): number {
  return Math.min(...[reference, candidate].map((runs) => runs.filter(({ role }) => role === "seed").length));
}

function environmentsOf(runs: Run[]): Environment[] {
  return runs.flatMap(({ record }) => record?.environment ?? []);
}

/** Empty when all agree. A package that only one arm uses, such as its optimizer's, is no difference. */
function describeDifferences(environments: Environment[]): string {
  const facts = environments.flatMap(({ device, torch, cuda, packages }) =>
    Object.entries({ ...packages, device, torch, CUDA: cuda ?? "none" }),
  );
  const differences = distinct(facts.map(([name]) => name)).flatMap((name) => {
    const values = distinct(facts.filter(([other]) => other === name).map(([, value]) => value));
    return values.length > 1 ? [`${name} (${values.join(", ")})`] : [];
  });
  return list(differences);
}
