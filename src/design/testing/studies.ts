import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { FORMAT, NUMERICS, type Task } from "../../core/plan";
import { taskFile } from "../../store/store";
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
  return findWork(open(...args), {}, { fetch: false });
}

/** The least that counts as a task's result or failure when planning. */
export function writeRecord(folder: string, task: Task, fields: object = {}): void {
  const head = {
    format: FORMAT,
    numerics: NUMERICS.pretraining,
    id: task.id,
    status: "ok",
    finished_at: "2026-01-01",
  };
  const steps = task.kind === "run" ? { steps: 2 } : {};
  write(taskFile(folder, task, "json"), JSON.stringify({ ...head, task, ...steps, ...fields }));
  if (task.kind === "run") write(taskFile(folder, task, "csv"), "step,elapsed_s,loss,lr\n0,0,4,1\n1,0,3,1\n");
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
