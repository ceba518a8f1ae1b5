/** Prints the simulated figures of docs/verdict.md: npx vite-node src/stats/testing/print-simulation.ts */

import { fixedPairsFor, simulate, simulatePeeking, simulateStopping } from "./simulate";

const TRIALS = 10_000;
const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;
const row = (...cells: unknown[]): void => console.log(`| ${cells.join(" | ")} |`);
const NOISES = ["normal", "heavy", "skewed"] as const;

row("false yes", ...NOISES);
for (const test of ["paired", "Welch", "one run"] as const) {
  const rates = NOISES.map((noise) => simulate({ test, noise, seeds: 5, gap: 1, spread: 1 }, TRIALS).yes);
  row(`${test}, 5 seeds`, ...rates.map(percent));
}
row(
  "stopping early, max 30",
  ...NOISES.map((noise) => percent(simulateStopping(30, 1, 1, noise, TRIALS).yes)),
);
row("adding seeds from 2 to 20", percent(simulatePeeking(20, TRIALS)));
row("spread", "power", "pairs saved with max 30");
for (const spread of [1.2, 1.5, 1.8]) {
  const { yes, meanPairs } = simulateStopping(30, 0, spread, "normal", TRIALS);
  row(spread, percent(yes), percent(1 - meanPairs / fixedPairsFor(yes, spread)));
}
