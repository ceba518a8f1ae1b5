import type { Run } from "../../core/results";
import { bothSides, mapSides } from "../sides";
import type { Sides, Warning } from "../types";
import { distinct, list } from "../words/numbers";

interface Pool {
  runs: Sides<Run[]>;
  /** Set when no environment has runs of both arms. */
  obstacle?: string;
  warnings: Warning[];
}

const APART = "The two arms ran on different devices or library versions, which alone could make a gap.";
const CURE = 'Set "poolEnvironments": true in study.json to compare them anyway.';

/**
 * The runs that may be compared: all of them when `pooled`, else those of the environment with the most
 * seeds of both arms. The choice never looks at a result, and a diverged run is never left out.
 */
export function poolRuns(runs: Sides<Run[]>, pooled: boolean): Pool {
  const differences = describeDifferences(bothSides(runs));
  if (differences === "") return { runs, warnings: [] };
  const warn = (text: string): Warning[] => [
    { code: "different-environments", message: `The runs differ in ${differences}. ${text}` },
  ];
  if (pooled) return { runs, warnings: warn("They are pooled, as the study asks.") };

  const [best] = sharedEnvironments(runs).sort((a, b) => fewerSeeds(b) - fewerSeeds(a));
  if (!best) return { runs, obstacle: APART, warnings: warn(`No test is made across them. ${CURE}`) };
  const chosen = new Set(bothSides(best));
  const keep = (run: Run): boolean => chosen.has(run) || run.divergence !== null;
  const leftOut = bothSides(runs).flatMap((run) => (keep(run) ? [] : [run.label]));
  return {
    runs: mapSides(runs, (side) => side.filter(keep)),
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
    .filter((sides) => describeDifferences(bothSides(sides)) === "");
}

function groupByEnvironment(runs: Run[]): Run[][] {
  const groups: { facts: Record<string, string>; members: Run[] }[] = [];
  for (const run of runs) {
    const facts = factsOf(run);
    const group = groups.find((known) =>
      Object.entries(facts).every(([name, value]) => (known.facts[name] ?? value) === value),
    );
    Object.assign(group?.facts ?? {}, facts);
    if (group) group.members.push(run);
    else groups.push({ facts, members: [run] });
  }
  return groups.map(({ members }) => members);
}

function fewerSeeds({ reference, candidate }: Sides<Run[]>): number {
  return Math.min(...[reference, candidate].map((runs) => runs.filter(({ role }) => role === "seed").length));
}

/** An engine's first numerics version is not recorded. */
function factsOf({ record, command }: Run): Record<string, string> {
  if (!record) return command ? { device: command.environment.device } : {};
  const { device, torch, cuda, packages } = record.environment;
  return { [`yardstick ${record.engine}`]: "1", ...packages, device, torch, CUDA: cuda ?? "none" };
}

/** Empty when all agree. A package that only one arm uses, such as its optimizer's, is no difference. */
function describeDifferences(runs: Run[]): string {
  const facts = runs.flatMap((run) => Object.entries(factsOf(run)));
  const differences = distinct(facts.map(([name]) => name)).flatMap((name) => {
    const values = distinct(facts.filter(([other]) => other === name).map(([, value]) => value));
    return values.length > 1 ? [`${name} (${values.join(", ")})`] : [];
  });
  return list(differences);
}
