/** Times loading and judging 100 made-up runs: npx vite-node src/results/testing/time-loading.ts */

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { compareStudy } from "../../verdict/study";
import { loadResults } from "../load";
import { writeSyntheticStudy } from "./synthetic";

async function time<T>(what: string, work: () => T): Promise<Awaited<T>> {
  const [wall, cpu] = [performance.now(), process.cpuUsage()];
  const result = await work();
  const { user, system } = process.cpuUsage(cpu);
  const seconds = [(performance.now() - wall) / 1e3, (user + system) / 1e6].map((value) => value.toFixed(2));
  console.log(`${what}: ${seconds[0]} s (${seconds[1]} s of CPU)`);
  return result;
}

async function main(): Promise<void> {
  for (const steps of [2000, 20_000]) {
    const dir = mkdtempSync(join(tmpdir(), "yardstick-loading-"));
    try {
      writeSyntheticStudy(dir, { seeds: 50, steps, arms: [{ name: "ref" }, { name: "flash" }] });
      const results = await time(`Loading 100 runs of ${steps} steps`, () => loadResults(dir));
      await time("Judging them", () => compareStudy(results));
    } finally {
      rmSync(dir, { recursive: true });
    }
  }
  console.log(
    `Peak memory, making the runs included: ${Math.round(process.resourceUsage().maxRSS / 1024)} MiB`,
  );
}

void main();
