/**
 * Makes the fixtures from a built checkout of the release. Those in 0.1.0/ are from commit c40b40a.
 *
 *   YARDSTICK_PYTHON=PYTHON npx vite-node src/testing/releases/make.ts CHECKOUT [--observe-only]
 *
 * `--observe-only` keeps the archives, and records again after a change to `observe.ts` or `program.ts`.
 */

import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { execa } from "execa";
import { create } from "tar";
import { Checkout, FIXTURES, OBSERVERS } from "./observe";

const VOCAB = 32;

/** The rest of the recipe, the probes and the splitting sweep are the preset's. */
const SETTINGS = {
  name: "released",
  extends: "cpu",
  model: { file: "model.py", factory: "build", args: { width: 8 } },
  corpus: { train: "train.bin", val: "val.bin", vocab: VOCAB },
  recipe: { steps: 150, batch: 2 },
  seeds: 2,
  arms: [
    "ref",
    "flash",
    { name: "mine", optimizer: { file: "mine.py", factory: "make", args: { alpha: 0.95 } } },
    { name: "adamax", optimizer: { import: "torch.optim.Adamax", args: { eps: 1e-7 } } },
  ],
};

const FILES = {
  "study.json": JSON.stringify(SETTINGS, null, 2),
  "train.bin": shard(20_000, 1),
  "val.bin": shard(4000, 2),
  "layers.py": "from torch import nn\n\n\ndef head(width, vocab):\n    return nn.Linear(width, vocab)\n",
  "model.py": `from layers import head
from torch import nn


def build(vocab, context, width):
    return nn.Sequential(nn.Embedding(vocab, width), head(width, vocab))
`,
  "mine.py": `import torch


def make(model, lr, alpha):
    return torch.optim.RMSprop(model.parameters(), lr=lr, alpha=alpha)
`,
};

/** Each token is the one before, plus 1 to 3. */
function shard(tokens: number, seed: number): Buffer {
  const header = new Int32Array(256);
  header.set([20240520, 1, tokens]);
  let [token, state] = [0, seed];
  const body = Uint16Array.from({ length: tokens }, () => {
    state = (state * 48271) % 2147483647;
    token = (token + 1 + (state % 3)) % VOCAB;
    return token;
  });
  return Buffer.concat([Buffer.from(header.buffer), Buffer.from(body.buffer)]);
}

/** Links to the shards hold this machine's paths, and `run` makes them again. */
function pack(cwd: string, name: string): void {
  const filter = (path: string) => !/__pycache__|\.work\/shards/.test(path);
  const file = join(FIXTURES, `${name}.tar.gz`);
  create({ file, cwd, filter, gzip: { level: 9 }, portable: true, sync: true }, readdirSync(cwd));
}

function copyWithout(release: Checkout, study: string, tasks: RegExp): string {
  const dir = release.folder();
  cpSync(study, dir, { recursive: true, filter: (path) => !tasks.test(path) });
  return dir;
}

/** Starts an arm's missing run, and sends Ctrl-C once it has written some steps. */
async function interrupt(release: Checkout, dir: string, arm: string): Promise<void> {
  const command = release.command("run", dir, "--arms", arm, "--only", "runs");
  const hasSteps = (name: string) =>
    name.match(`^${arm}_s1.*csv$`) && readFileSync(join(dir, "runs", name), "utf8").includes("\n0,");
  while (!readdirSync(join(dir, "runs")).some(hasSteps)) await sleep(1);
  command.kill("SIGINT");
  await command.catch(() => {});
  if (!readdirSync(join(dir, ".work", "checkpoints")).some((name) => name.startsWith(arm))) {
    throw new Error(`${arm} ended before it was interrupted. Try again.`);
  }
}

async function makeArchives(release: Checkout): Promise<void> {
  const study = release.folder();
  await release.command("init", study, "--preset", "cpu");
  for (const [name, content] of Object.entries(FILES)) writeFileSync(join(study, name), content);
  await release.command("report", study);
  rmSync(join(study, "report.html"));
  pack(study, "finished");

  const interrupted = copyWithout(
    release,
    study,
    /(flash|mine|adamax)_s1|notebooks|(history|verdicts)\.json/,
  );
  for (const arm of ["flash", "mine"]) await interrupt(release, interrupted, arm);
  pack(interrupted, "interrupted");

  const job = release.folder();
  await release.command("export", interrupted, job, "--shards");
  pack(job, "job");
  await execa(process.env.YARDSTICK_PYTHON ?? "python3", ["-m", "yardstick", "plan.json"], { cwd: job });
  pack(copyWithout(release, job, /\/shards$/), "job-results");
}

async function main([root = "", flag]: string[]): Promise<void> {
  const scratch = mkdtempSync(join(tmpdir(), "yardstick-release-"));
  const release = new Checkout(resolve(root), scratch);
  if (flag !== "--observe-only") await makeArchives(release);
  const observed: Record<string, unknown> = {};
  for (const [name, observe] of Object.entries(OBSERVERS)) observed[name] = await observe(release);
  writeFileSync(join(FIXTURES, "observed.json.gz"), gzipSync(JSON.stringify(observed, null, 1)));
  rmSync(scratch, { recursive: true });
}

main(process.argv.slice(2));
