/** `npm run bench:diff -- [--size small|full] [--half NAME] [--jobs N] [--no-losses] [--out FILE]` */

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { openBench } from "./bench";
import { CASES } from "./cases";

const { values: flags } = parseArgs({
  options: {
    size: { type: "string", default: "full" },
    half: { type: "string" },
    jobs: { type: "string", default: "1" },
    "no-losses": { type: "boolean" },
    out: { type: "string" },
  },
});

async function main(): Promise<void> {
  const scratch = mkdtempSync(join(tmpdir(), "diff-benchmark-"));
  const size = flags.size === "small" ? "small" : "full";
  const bench = openBench(process.env.YARDSTICK_PYTHON ?? "python3", scratch, size, Number(flags.jobs));
  const machine = await bench.describe();
  const isSlow = ({ change }: { change: string }) => Number(change === "torch.compile");
  const chosen = CASES.filter(({ half }) => half === (flags.half ?? half)).sort(
    (a, b) => isSlow(b) - isSlow(a),
  );
  const rows = await Promise.all(
    chosen.map(async (one) => {
      const { answer, summary, readings, hidden } = await bench.diff(one);
      const level = readings.reduce((most, { level }) => Math.max(most, Math.min(level, 1e30)), 0);
      return { ...one, answer, level, lossGap: null as number | null, hidden, summary };
    }),
  );
  const short = (_: string, value: unknown) =>
    typeof value === "number" ? Number(value.toPrecision(3)) : value;
  const lines = () => [{ ...machine, size }, ...rows].map((row) => `${JSON.stringify(row, short)}\n`);
  const save = () => flags.out && writeFileSync(flags.out, lines().join(""));
  save();
  await Promise.all(
    (flags["no-losses"] ? [] : rows).map(async (row) => {
      row.lossGap = await bench.lossGap(row);
      save();
    }),
  );
  await bench.close();
  rmSync(scratch, { recursive: true });

  const table = new Map<string, Record<string, string>>();
  for (const { half, precision, isBug } of rows) {
    const group = rows.filter(
      (row) => row.half === half && row.precision === precision && row.isBug === isBug,
    );
    const share = (flagged: (row: (typeof rows)[number]) => boolean) =>
      `${group.filter(flagged).length} of ${group.length}`;
    table.set(`${half}, ${precision}, ${isBug ? "bugs" : "harmless"}`, {
      different: share(({ answer }) => answer === "different"),
      undecided: share(({ answer }) => answer === "undecided"),
      ...(!flags["no-losses"] && {
        "losses not equal": share(({ lossGap }) => Number(lossGap) > 0),
        "losses 5% apart": share(({ lossGap }) => Number(lossGap) > 0.05),
      }),
    });
  }
  console.table(Object.fromEntries([...table].sort()));
}

void main();
