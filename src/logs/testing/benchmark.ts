/** Measures the memory that large logs take, and how `compare` scales with runs: `vite-node --script` this after a build. */

import { execFileSync } from "node:child_process";
import { appendFileSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { packagePath } from "../../core/paths";

const dir = mkdtempSync(join(tmpdir(), "yardstick-logs-"));
const loss = (step: number, run = 0) => 3 + 7 / (1 + step / 50) + Math.sin(step * 1.7 + run * run) / 50;
const times = <T>(length: number, item: (at: number) => T) => Array.from({ length }, (_, at) => item(at));

/** The command in a new process, which reports its own peak memory and processor time. */
function measure(args: string[]): { megabytes: number; seconds: number } {
  const report = join(dir, "report.cjs");
  writeFileSync(report, 'process.on("exit", () => console.log(JSON.stringify(process.resourceUsage())));');
  const output = execFileSync(process.execPath, ["-r", report, packagePath("dist/cli/main.js"), ...args], {
    cwd: dir,
    encoding: "utf8",
    maxBuffer: 2 ** 28,
    stdio: ["ignore", "pipe", "ignore"],
  });
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(output.trim().split("\n").at(-1) as string);
  return {
    megabytes: Math.round(maxRSS * 1.024e-3),
    seconds: Math.round((userCPUTime + systemCPUTime) / 1e5) / 10,
  };
}

const LARGE: Record<string, [header: string, row: (step: number) => string]> = {
  "CSV, 4 columns": [
    "step,elapsed_s,loss,lr",
    (step) =>
      `${step},${(step / 7).toFixed(3)},${loss(step).toFixed(12)},${(1 / (step + 9)).toExponential(6)}`,
  ],
  "CSV, 3 losses, resumed": [
    "step,epoch,loss,aux_loss,val_loss,lr",
    (step) =>
      `${10 * (step < 1e6 ? step : step - 100)},${step >> 16},${times(3, (k) => loss(step, k).toFixed(6))},0.0006`,
  ],
  "CSV, 200 runs in rows": [
    "run,step,loss,val_loss",
    (row) => `adamw-seed-${row % 200},${Math.floor(row / 200)},${times(2, (k) => loss(row, k).toFixed(10))}`,
  ],
  "CSV, 50 runs in columns": [
    `Step,${times(50, (run) => `run${run} - loss`)}`,
    (step) => `${step},${times(50, (run) => loss(step, run).toFixed(6))}`,
  ],
  "JSON Lines": ["", (step) => JSON.stringify({ step, loss: loss(step), lr: 0.0006 })],
  printed: ["", (step) => `step ${step} | loss ${loss(step).toFixed(4)} | lr 6.0e-04 | grad_norm 0.51`],
};

try {
  for (const [name, [header, row]] of Object.entries(LARGE)) {
    if (!name.includes(process.argv[2] ?? "")) continue;
    const file = join(dir, "large");
    writeFileSync(file, `${header}\n`);
    for (let from = 0; statSync(file).size < 130e6 && from < 2_990_000; from += 5000) {
      appendFileSync(file, times(5000, (at) => `${row(from + at)}\n`).join(""));
    }
    console.log(`${name}, ${Math.round(statSync(file).size / 1e6)} MB:`, measure(["curves", file]));
  }
  for (const runs of "runs a side".includes(process.argv[2] ?? "") ? [200, 2000] : []) {
    const side = (name: string, shift: number) =>
      times(runs, (run) => {
        const rows = times(
          500,
          (at) => `${at},${loss(at, run + shift)},${at % 50 === 49 ? loss(at, run + shift + 0.5) : ""}\n`,
        );
        writeFileSync(join(dir, `${name}${run}.csv`), `step,loss,val_loss\n${rows.join("")}`);
        return `${name}${run}.csv`;
      });
    console.log(
      `${runs} runs a side:`,
      measure(["compare", "--ref", ...side("r", 0), "--candidate", ...side("c", 1e4)]),
    );
  }
} finally {
  rmSync(dir, { recursive: true });
}
