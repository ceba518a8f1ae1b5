/**
 * `npm run bench:diff-scripts -- [--only REGEX] [--jobs N] [--out FILE]`: whole scripts through `diff`, as a user
 * starts them. It needs transformers, peft, lightning and liger-kernel; the last cases need a GPU.
 */

import { appendFileSync, copyFileSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { packagePath } from "../../core/paths";
import { diff } from "../diff";

const TORCHRUN =
  "CUDA_VISIBLE_DEVICES= python -m torch.distributed.run --standalone --nproc-per-node 2 loop.py";
const ON_CPU = "CUDA_VISIBLE_DEVICES= python loop.py";
const OLD = 'PYTHONPATH="$PYTHONPATH:$OLD_TRANSFORMERS" python frameworks.py trainer';

/** The reference, what the candidate adds to it (or its whole command), and whether that changes training. */
const CASES: [string, string, boolean][] = [
  ["python frameworks.py trainer bf16", "compile", false],
  ["python frameworks.py trainer bf16", "liger", false],
  ["python frameworks.py trainer", "liger", false],
  ["python frameworks.py trainer bf16-weights", "liger", false],
  ["python frameworks.py trainer", "accumulate", false],
  [OLD, "accumulate", true],
  ["python frameworks.py trainer bf16", "epsilon", true],
  ["python frameworks.py trainer fp16", "eager", false],
  ["python frameworks.py trainer bf16-weights", "eager", false],
  ["python frameworks.py trainer bf16-weights", "higher-rate", true],
  ["python frameworks.py trainer lora bf16", "eager", false],
  ["python frameworks.py trainer lora bf16-weights", "alpha", true],
  ["python frameworks.py lightning bf16", "eager", false],
  ["python frameworks.py lightning fp16", "eager", false],
  ["python frameworks.py lightning", "epsilon", true],
  ["python loop.py bf16", "compile", false],
  ["python loop.py", "compile-step", false],
  ["python loop.py fp16", "fused accumulate", false],
  ["python loop.py fp16 clip", "smooth", true],
  ["python loop.py bf16-weights", "fused accumulate", false],
  ["python loop.py muon workers", "accumulate", false],
  ["python loop.py ema", "slow-ema", true],
  ["python loop.py clip", "undivided", true],
  [`${ON_CPU} clip`, `${TORCHRUN} clip ddp`, false],
  [`${ON_CPU} clip bf16`, `${TORCHRUN} clip bf16 fsdp`, false],
  [`${TORCHRUN} clip fsdp`, `${ON_CPU} clip`, false],
  [ON_CPU, TORCHRUN, true],
];

const options = { only: { type: "string" }, jobs: { type: "string" }, out: { type: "string" } } as const;
const { values: flags } = parseArgs({ options });
const left = CASES.filter((one) => new RegExp(flags.only ?? "").test(one.join(" ")));

async function work(): Promise<void> {
  for (let next = left.shift(); next; next = left.shift()) {
    const [ref, change, isBug] = next;
    const [cwd, started] = [mkdtempSync(join(tmpdir(), "diff-scripts-")), Date.now()];
    for (const file of ["loop.py", "frameworks.py"])
      copyFileSync(packagePath("src/diff/testing", file), join(cwd, file));
    const candidate = change.includes("python") ? change : `${ref} ${change}`;
    let starts = 0;
    const result = await diff({ ref, candidate, cwd, onMessage: () => starts++ }).then(
      ({ answer, summary, notes, readings }) => {
        const level = readings.reduce((most, { level }) => Math.max(most, Math.min(level, 1e30)), 0);
        return { answer, level: Number(level.toPrecision(3)), summary, notes };
      },
      (error) => ({ error: String(error) }),
    );
    const seconds = Math.round((Date.now() - started) / 1000);
    const line = JSON.stringify({
      ref,
      change,
      isBug,
      ...result,
      starts,
      seconds,
      filesWritten: readdirSync(cwd).length - 2,
    });
    console.log(line);
    if (flags.out) appendFileSync(flags.out, `${line}\n`);
    rmSync(cwd, { recursive: true });
  }
}

process.setMaxListeners(0);
for (let job = 0; job < Number(flags.jobs ?? 1); job++) void work();
