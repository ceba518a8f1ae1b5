import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { cancelJob, getJob, runJob, streamJobLogs } from "@huggingface/hub";
import { asHubError, either, HubError, retrying, timeout, unless } from "../../../corpus/hub/requests";
import { readIfPresent } from "../../../files/read";
import { redact } from "../../../files/secrets";
import { writeIfChanged, writeInto } from "../../../files/write";
import { forwardEvent, pause, pollPauseMs, type Watcher } from "../cluster";
import type { Submission } from "../submissions";
import { type Account, explained, openAccount } from "./account";

/** The SDK's own type lacks most of the stages that the service sends. */
const ENDED = ["COMPLETED", "CANCELED", "ERROR", "DELETED"];
const RECONNECT_MS = 1000;
/** The log of a job that has ended may stay open. */
const LAST_READ_MS = 5000;

export type JobSpec = Omit<Parameters<typeof runJob>[0], keyof Account | "credentials" | "labels">;

/** One job of a submission. */
export class HubJob {
  /** Its label on the service, and the stem of its archive in the bucket. */
  readonly name: string;
  /** Unknown for a job that never started. */
  private jobId: string | undefined;
  private readonly account: Account;

  constructor(
    private readonly submission: Submission,
    private readonly index: number,
    private readonly watcher: Watcher,
  ) {
    this.name = `${submission.id}-${index}`;
    this.jobId = submission.jobs[index]?.id;
    this.account = openAccount(submission.namespace, watcher.signal);
  }

  get page(): string {
    return `${this.account.hubUrl}/jobs/${this.account.namespace}/${this.jobId}`;
  }

  /** What it printed, apart from events, as far as it has been followed. */
  get log(): string {
    return `${readIfPresent(this.file("log")) ?? ""}`.trim();
  }

  /** Where its log and archives are kept in the study. */
  file(extension: string): string {
    return join(this.watcher.out, ".work", "hf-jobs", this.submission.id, `${this.index}.${extension}`);
  }

  /** Gives its id. A request whose answer is lost may have started it, so none is sent twice. */
  async start(spec: JobSpec): Promise<string> {
    // No interrupt cuts this short: a job that costs money must not start unseen.
    const account = openAccount(this.account.namespace);
    try {
      this.jobId = (await runJob({ ...account, ...spec, labels: { name: this.name } })).id;
    } catch (thrown) {
      const error = asHubError(thrown);
      if (error.retryable) this.jobId = await retrying({}, () => this.findId(account)).catch(() => undefined);
      if (!this.jobId) throw error;
    }
    return this.jobId;
  }

  state() {
    return this.account.ask("look up a job", () => this.look());
  }

  cancel(): Promise<void> {
    return this.account.ask("cancel a job", async () => {
      const { hasEnded } = await this.look();
      if (this.jobId && !hasEnded) await cancelJob({ ...this.account, jobId: this.jobId });
    });
  }

  /** Passes its events on until it has ended. It runs on while this machine is off the network, and so does this. */
  async follow(watcher = this.watcher): Promise<void> {
    const ended = new AbortController();
    let reading: Promise<void> | undefined;
    try {
      for (let startedAt = Date.now(), wasAway = false; ; await pause(startedAt, watcher)) {
        const state = await this.look().catch(asHubError);
        watcher.signal.throwIfAborted();
        if (state instanceof HubError) {
          if (!state.retryable) throw explained("look up a job", state);
          if (!wasAway) watcher.note(`Hugging Face does not answer (${state.message}). Still trying.`);
        } else {
          if (state.id && !reading) writeIfChanged(this.file("log"), "");
          if (state.id) reading ??= this.readLog(state.id, ended.signal, watcher);
          if (state.hasEnded) return;
        }
        wasAway = state instanceof HubError;
      }
    } finally {
      ended.abort();
      await reading;
    }
  }

  /** The service sends the log from its start on each connection; this takes each line once. */
  private async readLog(jobId: string, ended: AbortSignal, watcher: Watcher): Promise<void> {
    const [file, lines] = [this.file("log"), [] as string[]];
    const read = async (until: AbortSignal): Promise<void> => {
      const account = openAccount(this.account.namespace, either(watcher.signal, until));
      let index = -1;
      for await (const { message } of streamJobLogs({ ...account, jobId })) {
        // Counting is not enough: where a connection ends in mid-line, the SDK gives the stump as a line.
        if (lines[++index] === message) continue;
        lines.splice(index, lines.length, message);
        if (!forwardEvent(message, watcher))
          writeInto(file, () => appendFileSync(file, redact(`${message}\n`)));
      }
    };
    // A connection may end for whatever reason: only the job's state tells that it is over.
    for (const startedAt = Date.now(); !ended.aborted; ) {
      await read(ended).catch(() => {});
      const ms = Math.max(RECONNECT_MS, pollPauseMs(startedAt) / 3);
      await sleep(ms, undefined, { signal: ended }).catch(() => {});
    }
    await read(timeout(LAST_READ_MS)).catch(() => {});
  }

  /** A job that never started, or that the service has forgotten, has ended and has no id. */
  private async look() {
    this.jobId ??= await this.findId(this.account);
    const job = this.jobId && (await getJob({ ...this.account, jobId: this.jobId }).catch(unless(404)));
    const { stage, message } = job ? job.status : { stage: "DELETED", message: null };
    return { id: job && this.jobId, stage, message, hasEnded: ENDED.includes(stage) };
  }

  /** The list comes in pages, of which the SDK's `listJobs` gives only the first. */
  private async findId({ hubUrl, namespace, fetch }: Account): Promise<string | undefined> {
    let page: string | undefined = `${hubUrl}/api/jobs/${namespace}?label=name%3D${this.name}`;
    while (page) {
      const response: Response = await fetch(page);
      const jobs = (await response.json()) as { id: string; labels?: Record<string, string> }[];
      const found = jobs.find(({ labels }) => labels?.name === this.name);
      if (found) return found.id;
      page = /<([^>]+)>;\s*rel="next"/.exec(response.headers.get("link") ?? "")?.[1];
    }
  }
}
