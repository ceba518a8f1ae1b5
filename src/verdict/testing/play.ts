/** Puts a made-up study through the built command. */

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { seededRandom } from "../../stats/random";
import type { Comparison } from "../../stats/types";
import { yardstick } from "../../testing/command";
import type { Kind } from "./kinds";

export type Outcome = "yes" | "no" | "blocked" | "too noisy" | "refused";

/** Prints a log. On a first try it stops at a line `exit 1`, and on a later one it begins after that. */
const SCRIPT = `log=$1-$2.log
grep -q '^exit 1' $log || exec cat $log
mkdir $log.tried 2>/dev/null || exec sed '1,/^exit 1/d' $log
sed '/^exit 1/,$d' $log; exit 1
`;

function writeLogs({ log, runs = [5, 5] }: Kind, dir: string, repeat: number): string[][] {
  const { normal: noise } = seededRandom(repeat);
  const ofSeeds = Array.from({ length: Math.max(...runs) }, noise);
  return ["reference", "candidate"].map((arm, side) =>
    ofSeeds.slice(0, runs[side]).map((ofSeed, seed) => {
      const lines = [`seed: ${seed}`, ...log({ isCandidate: side === 1, seed, ofSeed, noise })];
      writeFileSync(join(dir, `${arm}-${seed}.log`), `${lines.join("\n")}\n`);
      return `${arm}-${seed}.log`;
    }),
  );
}

/** Any yes on the way counts: whoever adds seeds or tries again stops there. */
export async function play(kind: Kind, dir: string, repeat: number): Promise<Outcome> {
  const [reference = [], candidate = []] = writeLogs(kind, dir, repeat);
  writeFileSync(join(dir, "train.sh"), SCRIPT);
  let outcome: Outcome = "refused";
  for (const changes of kind.studies ?? [null]) {
    const arms = ["reference", "candidate"].map((name) => ({ name, vars: { method: name } }));
    const study = { command: ["sh", "train.sh", "{method}", "{seed}"], arms, seeds: 5, ...changes };
    writeFileSync(join(dir, "study.json"), JSON.stringify(study));
    const args = changes ? ["run", "."] : ["compare", "--candidate", ...candidate, "--ref", ...reference];
    const { exitCode, stdout, stderr } = await yardstick(
      [...args, ...(kind.args ?? []), "--json", "--require", "no-worse"],
      { cwd: dir },
    );
    if (exitCode === 0) return "yes";
    if (exitCode === 2) continue;
    if (exitCode !== 3) throw new Error(`${kind.name}: ${stderr}`);
    const printed = JSON.parse(stdout);
    const comparisons: Comparison[] = printed.comparisons ?? [printed];
    const isBlocked = comparisons.some(({ warnings }) => warnings.some(({ blocks }) => blocks));
    outcome = comparisons.some(({ answer }) => answer === "no") ? "no" : isBlocked ? "blocked" : "too noisy";
  }
  return outcome;
}
