/** Prints the table of docs/verdict.md: npx vite-node src/stats/testing/print-simulation.ts */

import { simulate, simulatePeeking } from "./simulate";

const TRIALS = 100_000;
const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

console.log("| noise | test | seeds | spread | 90% covers | 95% covers | false `equivalent` | power |");
console.log(`|${" --- |".repeat(8)}`);
for (const noise of ["normal", "heavy", "skewed"] as const) {
  for (const test of ["paired", "Welch"] as const) {
    for (const seeds of [2, 3, 5, 10]) {
      const { spread, cover90, cover95, falseEquivalence, power } = simulate({ test, noise, seeds }, TRIALS);
      const rates = [cover90, cover95, falseEquivalence, power].map(percent);
      console.log(`| ${[noise, test, seeds, spread.toFixed(4), ...rates].join(" | ")} |`);
    }
  }
}
console.log(`\nFalse \`equivalent\` when adding seeds from 2 to 20: ${percent(simulatePeeking(20, TRIALS))}`);
