/**
 * Makes a release's fixtures from its built checkout, in a folder named for its version, and records the gaps of every
 * finished study. Those in 0.1.0/ are from commit c40b40a, and those in 0.2.0/ from 2d777b5.
 *
 *   YARDSTICK_PYTHON=PYTHON npx vite-node src/testing/releases/make.ts CHECKOUT [--gaps-only]
 */

import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import { create } from "tar";
import { COMMAND, SCRIPT } from "../command";
import { archiveOf, Checkout, FINISHED, GAPS_FILE } from "./checkout";

const PYTHON = process.env.YARDSTICK_PYTHON ?? "python3";
const VOCAB = 32;

/** The rest of the recipe and the splitting sweep are the preset's. */
const SETTINGS = {
  name: "released",
  extends: "cpu",
  model: { file: "model.py", factory: "build", args: { width: 8 } },
  corpus: { train: "train.bin", val: "val.bin", vocab: VOCAB },
  recipe: { steps: 150, batch: 2 },
  seeds: 2,
  probes: [],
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

/** An arm with a batch of its own is scored on the study's windows. */
const TUNED = {
  ...SETTINGS,
  recipe: { steps: 20, warmup: 4, batch: 2, context: 16, evalEvery: 10, evalBatches: 4 },
  seeds: { until: "decided", max: 4 },
  tune: { lr: [0.003, 0.03] },
  speedup: { lengths: [0.5], seeds: 2 },
  model: "gpt-tiny",
  arms: [
    { name: "ref", probe: false },
    { name: "wide", optimizer: "flash", recipe: { batch: 4 }, probe: false },
  ],
  probes: [],
  splitError: false,
};

const rows = (from: number, count: number): string =>
  ["q,a", ...Array.from({ length: count }, (_, n) => `${from + n} twice,${2 * (from + n)}`), ""].join("\n");

const FINETUNE = {
  "study.json": JSON.stringify({
    model: { hf: "tiny" },
    corpus: { train: "train.csv", val: "val.csv", prompt: "q", answer: "a" },
    recipe: { steps: 8, batch: 2, context: 24, lr: 0.01 },
    seeds: 2,
    arms: [{ name: "ref", probe: false }, "lora"],
  }),
  "train.csv": rows(0, 30),
  "val.csv": rows(30, 8),
};

const TINY_MODEL =
  "import sys, tiny_model; tiny_model.save_model(sys.argv[1], hidden_size=8, intermediate_size=8, num_hidden_layers=1)";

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

/** All of `.work/` but the checkpoints holds this machine's paths, as the logs of fine-tuning may. */
function pack({ root }: Checkout, cwd: string, name: string): void {
  const filter = (path: string) =>
    !/__pycache__|\.work\/(?!checkpoints)./.test(path) && !(name === "finetune" && path.endsWith(".log"));
  const file = archiveOf(`${require(join(root, "package.json")).version}/${name}`);
  mkdirSync(dirname(file), { recursive: true });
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

async function finish(
  release: Checkout,
  name: string,
  files: object,
  study = release.folder(),
): Promise<string> {
  for (const [file, content] of Object.entries(files)) writeFileSync(join(study, file), content);
  await release.command("run", study, "--workers", "1");
  pack(release, study, name);
  return study;
}

async function makeUnfinished(release: Checkout, study: string): Promise<void> {
  const interrupted = copyWithout(release, study, /(flash|mine|adamax)_s1|(history|verdicts)\.json/);
  for (const arm of ["flash", "mine"]) await interrupt(release, interrupted, arm);
  pack(release, interrupted, "interrupted");

  const job = release.folder();
  await release.command("export", interrupted, job, "--shards");
  pack(release, copyWithout(release, job, /\/yardstick$/), "job");
  await execa(PYTHON, ["-m", "yardstick", "plan.json", "--workers", "1"], { cwd: job });
  pack(release, copyWithout(release, job, /\/(shards|yardstick)$/), "job-results");
}

async function makeArchives(release: Checkout): Promise<void> {
  // Without its first line, which prints this machine's variables.
  const script = SCRIPT.replace("env\n", "");
  await finish(release, "command", { "study.json": JSON.stringify(COMMAND), "train.sh": script });
  await finish(release, "tuned", { ...FILES, "study.json": JSON.stringify(TUNED) });
  const study = release.folder();
  await execa(PYTHON, ["-c", TINY_MODEL, join(study, "tiny")], {
    cwd: join(release.root, "python", "tests"),
  });
  await finish(release, "finetune", FINETUNE, study);
  await makeUnfinished(release, await finish(release, "finished", FILES));
}

async function main([root = "", flag]: string[]): Promise<void> {
  const scratch = mkdtempSync(join(tmpdir(), "yardstick-release-"));
  const release = new Checkout(resolve(root), scratch);
  if (flag !== "--gaps-only") await makeArchives(release);
  const gaps: Record<string, unknown> = {};
  for (const name of [...FINISHED, ...release.recorded()])
    gaps[name] = release.gaps(await release.load(release.locate(name)));
  writeFileSync(GAPS_FILE, `${JSON.stringify(gaps, null, 2)}\n`);
  rmSync(scratch, { recursive: true });
}

main(process.argv.slice(2));
