/** Prints the benchmark of docs/verdict.md, after a build: npx vite-node src/verdict/testing/benchmark.ts [REPEATS] */

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { HONEST, SPOILED, UNSEEN } from "./kinds";
import { type Outcome, play } from "./play";

const OUTCOMES: Outcome[] = ["yes", "no", "blocked", "too noisy", "refused"];
const row = (...cells: unknown[]): void => console.log(`| ${cells.join(" | ")} |`);
const tally = (all: Outcome[]): number[] =>
  OUTCOMES.map((outcome) => all.filter((one) => one === outcome).length);

async function main(repeats: number): Promise<void> {
  row("kind", ...OUTCOMES);
  // Each study has noise of its own. The tests use the seed 0.
  let seed = 0;
  for (const [group, kinds] of Object.entries({ HONEST, SPOILED, UNSEEN })) {
    const all: Outcome[] = [];
    for (const kind of kinds) {
      for (let repeat = 0; repeat < repeats; repeat++) {
        const dir = mkdtempSync(join(tmpdir(), "yardstick-benchmark-"));
        all.push(await play(kind, dir, ++seed).finally(() => rmSync(dir, { recursive: true })));
      }
      row(kind.name, ...tally(all.slice(-repeats)));
    }
    row(`**${group.toLowerCase()}: ${kinds.length} kinds**`, ...tally(all));
  }
}

main(Number(process.argv[2] ?? 10));
