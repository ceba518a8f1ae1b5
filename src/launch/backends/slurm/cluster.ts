import { createReadStream, rmSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { readIfPresent } from "../../../files/read";
import { redact } from "../../../files/secrets";
import { writeIfChanged } from "../../../files/write";
import { forwardEvent, type Jobs, lastLines, pollPauseMs, type Watcher } from "../cluster";
import type { Submission } from "../submissions";
import { scancel, squeue } from "./commands";

const READ_EVERY_MS = 500;

export function placesOf(out: string, { id }: Submission) {
  return {
    /** The script, a copy of the Python package, and each job's `N.tasks`, `N.events`, `N.log` and `N.exit`. */
    folder: join(out, ".work", "slurm", id),
    /** The plan as it was submitted. Python writes beside its plan, so this cannot lie in that folder. */
    planFile: join(out, `.${id}.json`),
  };
}

export const slurmCluster = (submission: Submission, watcher: Watcher): Jobs => ({
  isOver: async () => (await squeue(submission, watcher.signal)).length === 0,
  cancel: () => scancel(submission),
  follow: () => follow(submission, watcher),
  collect: () => collect(submission, watcher),
});

async function follow(submission: Submission, watcher: Watcher): Promise<void> {
  const { folder } = placesOf(watcher.out, submission);
  const readers = submission.jobs.map((_, index) => lineReader(join(folder, `${index}.events`)));
  const startedAt = Date.now();
  let [askAt, told, over] = [0, "", false];
  while (!over) {
    if (Date.now() >= askAt) {
      // A controller that is busy or restarting does not end the jobs, so it does not end the wait.
      const queue = await squeue(submission, watcher.signal).catch((error: Error) => error);
      watcher.signal.throwIfAborted();
      const news = queue instanceof Error ? `${queue.message}. Still trying.` : describeQueue(queue);
      if (news && news !== told) watcher.note(news);
      [askAt, told] = [Date.now() + pollPauseMs(startedAt), news];
      over = Array.isArray(queue) && queue.length === 0;
    }
    for (const read of readers) for (const line of await read()) forwardEvent(line, watcher);
    if (!over) await sleep(READ_EVERY_MS, undefined, { signal: watcher.signal });
  }
}

function describeQueue(queue: string[][]): string {
  const waiting = queue.filter(([state]) => state !== "RUNNING" && state !== "COMPLETING");
  const reasons = new Set(waiting.map(([, reason]) => reason).filter((reason) => reason !== "None"));
  if (reasons.size === 0) return "";
  return `Slurm has ${waiting.length} of the jobs waiting (${[...reasons].sort().join(", ")})`;
}

/** Each call gives the whole lines that have been added to the file since the last. */
function lineReader(file: string): () => Promise<string[]> {
  let start = 0;
  return async () => {
    const added = await buffer(createReadStream(file, { start })).catch(() => Buffer.alloc(0));
    const whole = added.subarray(0, added.lastIndexOf("\n") + 1);
    start += whole.length;
    return whole.toString().split("\n");
  };
}

/** The jobs wrote their results into the study themselves. Their logs stay. */
async function collect(submission: Submission, watcher: Watcher): Promise<void> {
  const { folder } = placesOf(watcher.out, submission);
  for (const index of submission.jobs.keys()) {
    const file = join(folder, `${index}.log`);
    const printed = `${readIfPresent(file) ?? ""}`;
    // Set-up lines may have printed the variables that a user's command is given.
    const log = redact(printed);
    if (log !== printed) writeIfChanged(file, log);
    const status = `${readIfPresent(join(folder, `${index}.exit`)) ?? ""}`.trim();
    if (status === "0") continue;
    if (log.trim()) watcher.note(`A job ended early. From ${file}:${lastLines(log.trim())}`);
    else if (!status)
      watcher.note(`A job ended without a word. It was cancelled, or its node cannot write to ${folder}`);
  }
  clearUp(watcher.out, submission);
}

export function clearUp(out: string, submission: Submission): void {
  const { folder, planFile } = placesOf(out, submission);
  for (const path of [planFile, join(folder, "yardstick")]) rmSync(path, { recursive: true, force: true });
}
