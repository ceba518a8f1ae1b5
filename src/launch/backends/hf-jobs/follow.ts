import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { streamJobLogs } from "@huggingface/hub";
import { redact } from "../../../files/secrets";
import { writeIfChanged, writeInto } from "../../../files/write";
import { note } from "../../backend";
import { forwardEvent, pollPauseMs, type Watcher } from "../cluster";
import type { Submission } from "../submissions";
import { type Account, explained, isRefusal } from "./account";
import { accountOf, type JobState, stateOf } from "./jobs";

const RECONNECT_MS = 1000;
/** The log of a job that has ended may stay open. */
const LAST_READ_MS = 5000;

/** Where a submission's logs and archives are kept in the study. */
export const localFile = ({ out }: Watcher, { id }: Submission, name: string): string =>
  join(out, ".work", "hf-jobs", id, name);

/** A job's log. The service sends it from the start on each connection; this gives each line once. */
class JobLog {
  private readonly lines: string[] = [];

  constructor(
    private readonly jobId: string,
    private readonly onLine: (line: string) => void,
  ) {}

  /** Reads until the connection ends, for whatever reason: only the job's state tells that it is over. */
  async read(account: Account): Promise<void> {
    let index = 0;
    try {
      for await (const { message } of streamJobLogs({ ...account, jobId: this.jobId })) {
        // Counting is not enough: where a connection ends in mid-line, the SDK gives the stump as a line.
        if (this.lines[index] !== message) {
          this.lines.splice(index, this.lines.length, message);
          this.onLine(String(message));
        }
        index++;
      }
    } catch {}
  }
}

/** Passes a job's events on until it has ended, and keeps the rest of its log. */
export async function followJob(submission: Submission, index: number, watcher: Watcher): Promise<void> {
  const { signal } = watcher;
  let state = await awaitState(submission, index, watcher);
  if (!state.id) return;
  const file = localFile(watcher, submission, `${index}.log`);
  writeIfChanged(file, "");
  const log = new JobLog(state.id, (line) => {
    if (!forwardEvent(line, watcher)) writeInto(file, () => appendFileSync(file, `${redact(line)}\n`));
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
