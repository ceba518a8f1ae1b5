import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import type { Task } from "../../core/plan";
import { sweep } from "../../flashoptim/testing/studies";
import { taskFile } from "../../store/store";
import { recordBase, syntheticProbe, syntheticRun } from "../../store/testing/synthetic-records";
import { scratchFolder, write } from "../../testing/scratch";
import { openStudy } from "../open";
import { savePlanned } from "../planning";
import type { SettingsInput } from "../settings/schema";
import { type RunnableStudy, requireRunnable } from "../study";
import { findWork, type Work } from "../work";

const VOCAB = 64;

/** A shard of tokens that a model can learn to predict. */
export function shard(tokens: number, stride = 7): Buffer {
  const header = new Int32Array(256);
  header.set([20240520, 1, tokens]);
  const body = Uint16Array.from({ length: tokens }, (_, at) => (at * stride + ((at * at) % 5)) % VOCAB);
  return Buffer.concat([Buffer.from(header.buffer), Buffer.from(body.buffer)]);
}

/** Runs that take Python a fraction of a second. */
export const SMALL = {
  model: "gpt-tiny",
  corpus: { train: "train.bin", val: "val.bin", vocab: VOCAB },
  recipe: { steps: 12, batch: 2, context: 16, lr: 3e-3, warmup: 2, evalEvery: 6, evalBatches: 2 },
  seeds: 2,
  arms: [
    { name: "ref", probe: false },
    { name: "flash", probe: false },
  ],
} satisfies SettingsInput;

export function editStudy(dir: string, changes: SettingsInput = {}): void {
  write(join(dir, "study.json"), JSON.stringify({ ...SMALL, ...changes }));
}

/** A study folder with shards of its own. */
export function makeStudy(changes: SettingsInput = {}): string {
  const dir = scratchFolder();
  write(join(dir, "train.bin"), shard(20_000));
  write(join(dir, "val.bin"), shard(2000, 11));
  editStudy(dir, changes);
  return dir;
}

export function open(...args: Parameters<typeof openStudy>): RunnableStudy {
  return requireRunnable(openStudy(...args));
}

export function workOf(...args: Parameters<typeof openStudy>): Promise<Work> {
  return findWork(open(...args), {}, { fetch: false, everything: true });
}

/** A made-up result or failure, whole enough to count. */
export function writeRecord(folder: string, task: Task, fields: Record<string, unknown> = {}): void {
  const save = (record: object) =>
    write(taskFile(folder, task, "json"), JSON.stringify({ ...record, id: task.id, task, ...fields }));
  if ((fields.status ?? "ok") !== "ok") {
    save({ ...recordBase(task), cause: "error", message: "A made-up failure." });
  } else if (task.kind === "run") {
    const { record, curves } = syntheticRun(
      { ...task, recipe: { ...task.recipe, steps: 2 } },
      { name: task.arm },
      1,
    );
    const rows = Array.from(curves.train.values, (loss, step) => `${step},0,${loss},1\n`);
    write(taskFile(folder, task, "csv"), `step,elapsed_s,loss,lr\n${rows.join("")}`);
    save(record);
  } else if (task.kind === "command") {
    writeCommandResult(folder, task, { val_loss: 2 + task.seed / 100 });
  } else {
    save(task.kind === "probe" ? syntheticProbe(task) : sweep());
  }
}

/** A made-up run of a command that logged these values at its last step. */
export function writeCommandResult(folder: string, task: Task, values: Record<string, number>): void {
  const line = `${JSON.stringify({ step: 10, ...values })}\n`;
  write(join(taskFile(folder, task, "out"), "metrics.jsonl"), line);
  const costs = {
    elapsed_s: 1,
    peak_gpu_bytes: null,
    peak_host_bytes: 1e8,
    environment: { device: "cpu", gpus: 0 },
  };
  const record = {
    ...recordBase(task),
    status: "ok",
    ...costs,
    kept: { "metrics.jsonl": line.length },
    notes: [],
  };
  write(taskFile(folder, task, "json"), JSON.stringify(record));
}

/** Gives every missing task such a result. */
export async function finish(...args: Parameters<typeof openStudy>): Promise<Task[]> {
  const study = open(...args);
  const work = await workOf(...args);
  await savePlanned(study, work);
  for (const task of work.missing) writeRecord(study.out, task);
  return work.tasks;
}

/** The content of every plain file below a folder. */
export function readTree(folder: string): Record<string, string> {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
  return Object.fromEntries(files.map((file) => [relative(folder, file), readFileSync(file, "latin1")]));
}
