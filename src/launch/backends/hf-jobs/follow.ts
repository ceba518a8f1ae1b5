import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { writeIfChanged } from "../../../files/write";
import { redact } from "../../secrets";
import { note, pollPauseMs, type Watcher } from "../cluster";
import { forwardEvent } from "../output";
import type { Submission } from "../submissions";
import { explained, isRefusal } from "./account";
import { accountOf, type JobState, stateOf } from "./jobs";
import { JobLog } from "./logs";

const RECONNECT_MS = 1000;
/** The log of a job that has ended may stay open. */
const LAST_READ_MS = 5000;

/** Where a submission's logs and archives are kept in the study. */
export const localFile = ({ out }: Watcher, { id }: Submission, name: string): string =>
  join(out, ".work", "hf-jobs", id, name);

/** Passes a job's events on until it has ended, and keeps the rest of its log. */
export async function followJob(submission: Submission, index: number, watcher: Watcher): Promise<void> {
  const { signal } = watcher;
  let state = await awaitState(submission, index, watcher);
  if (!state.id) return;
  const file = localFile(watcher, submission, `${index}.log`);
  writeIfChanged(file, "");
  const log = new JobLog(state.id, (line) => {
    if (!forwardEvent(line, watcher)) appendFileSync(file, `${redact(line)}\n`);
  });

  const ended = new AbortController();
  const reading = keepReading(log, submission, AbortSignal.any([signal, ended.signal]));
  try {
    for (
      const startedAt = Date.now();
      !state.hasEnded;
      state = await awaitState(submission, index, watcher)
    ) {
      await sleep(pollPauseMs(startedAt), undefined, { signal });
    }
  } finally {
    ended.abort();
    await reading;
  }
  await log.read(accountOf(submission, AbortSignal.any([signal, AbortSignal.timeout(LAST_READ_MS)])));
}

async function keepReading(log: JobLog, submission: Submission, signal: AbortSignal): Promise<void> {
  for (const startedAt = Date.now(); !signal.aborted; ) {
    await log.read(accountOf(submission, signal));
    await sleep(Math.max(RECONNECT_MS, pollPauseMs(startedAt) / 3), undefined, { signal }).catch(() => {});
  }
}

/** A job runs on while this machine is off the network, so this waits for as long as that lasts. */
async function awaitState(submission: Submission, index: number, watcher: Watcher): Promise<JobState> {
  const { signal } = watcher;
  const account = accountOf(submission, signal);
  for (let startedAt: number | undefined; ; ) {
    try {
      return await stateOf(submission, index, account);
    } catch (error) {
      signal.throwIfAborted();
      if (isRefusal(error)) throw explained("look up a job", error);
      if (!startedAt)
        note(watcher, `Hugging Face does not answer (${(error as Error).message}). Still trying.`);
      startedAt ??= Date.now();
      await sleep(pollPauseMs(startedAt), undefined, { signal });
    }
  }
}
