/** Prints the tables of stopping early in docs/verdict.md: npx vite-node src/stats/testing/print-stopping.ts */

import { fixedPairsFor, simulateStopping } from "./simulate";

const TRIALS = 20_000;
const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;
const row = (...cells: unknown[]): void => console.log(`| ${cells.join(" | ")} |`);

row("noise", "max", "false yes", "false no", "90% covers");
for (const noise of ["normal", "heavy", "skewed"] as const) {
  for (const max of [5, 10, 30]) {
    const { yes, no, cover90 } = simulateStopping(max, 1, 1, noise, TRIALS);
    row(noise, max, ...[yes, no, cover90].map(percent));
  }
}
row("max", "spread", "power", "mean pairs", "fixed pairs", "saved");
for (const [max, spreads] of [
  [10, [0.6, 0.75, 1]],
  [20, [1, 1.2, 1.5]],
  [30, [1.2, 1.5, 1.8]],
] as const) {
  for (const spread of spreads) {
    const { yes, meanPairs } = simulateStopping(max, 0, spread, "normal", TRIALS);
    const fixed = fixedPairsFor(yes, spread);
    row(max, spread, percent(yes), meanPairs.toFixed(1), fixed.toFixed(1), percent(1 - meanPairs / fixed));
  }
}
row("SDs from the margin", "decided within four pairs of 30");
for (const distance of [3, 5, 10])
  row(distance, percent(simulateStopping(30, 1 + distance, 1, "normal", TRIALS).quick));
