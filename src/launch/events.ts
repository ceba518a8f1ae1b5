/** What Python says while it works, and what that adds up to: progress, and each task's outcome. */

import { orNull } from "../core/errors";
import type { Task } from "../core/plan";
import { isTrial, labelTask, plannedSteps } from "../core/tasks";
import type { Work } from "../design/work";
import { attempt } from "../logs/messages";
import { readLog } from "../logs/read";
import { sum } from "../stats/moments";
import { readRecord, taskFile } from "../store/store";
import type { Progress } from "./progress";

/**
 * One JSON line on the standard output of `python -m yardstick PLAN`.
 * That command exits with 0 (all done), 1 (a task failed), 2 (refused) or 3 (stopped with work left).
 */
export type WorkerEvent =
  /** The names of the tasks that this command will try. */
  | { event: "plan"; tasks: string[]; device: string }
  | { event: "start"; task: string }
  /** A user's command may log no step. `line` is the last that it printed. */
  | ({ event: "progress"; task: string; line?: string } & Figures)
  /** `stopped`: a deadline or signal came first; a long run has left a checkpoint. */
  | { event: "done"; task: string; status: "ok" | "failed" | "skipped" | "stopped"; message?: string }
  | { event: "note"; message: string }
  /** Bad input, or a machine that cannot do the work. */
  | { event: "refused"; message: string };

type Figures = Record<"step" | "loss" | "tokens_per_s", number | null>;
type EventOf<Name> = Extract<WorkerEvent, { event: Name }>;

/** The event in a line of Python's output; null for any other line. */
export function parseEvent(line: string): WorkerEvent | null {
  const value = orNull(() => JSON.parse(line));
  return typeof value?.event === "string" ? value : null;
}

/** `skipped`: the job's budget left it no time. */
type Failure = { status: "failed" | "skipped"; message: string };

/** What became of the tasks that had no result. */
export interface Tally {
  ran: number;
  /** They are tried again next time. */
  failures: (Failure & { id: string; task: string; log: string })[];
  /** Neither done nor failed. */
  left: number;
}

interface Tracked {
  task: Task;
  /** In assumed seconds. */
  work: number;
  /** How much of it is done, from 0 to 1. */
  share: number;
  /** Only work that was seen being done: not a diverged run's rest, nor another command's task. */
  timedWork: number;
  timedSeconds: number;
  hasEnded: boolean;
  /** When it last failed, before this call. */
  failedAt: string | undefined;
  /** A failure may show in an event alone: a full disk takes no record. */
  failure?: Failure;
  active?: Active;
}

/** A task that runs. `heardAt` is unset before its first report, which may follow a resume. */
interface Active {
  row: Progress["active"][number];
  startedAt: number;
  heardAt?: number;
  readAgainAt?: number;
  printed?: object;
}

/** Before this much has been timed, the time left would be mostly start-up. */
const MIN_TIMED_SECONDS = 5;

const ENDINGS = { ok: "done", failed: "FAILED", skipped: "skipped", stopped: "stopped" };

const workLeft = (some: Tracked[]): number => sum(some.map(({ work, share }) => work * (1 - share)));
const timedSeconds = (some: Tracked[]): number => sum(some.map((one) => one.timedSeconds));
const paceOf = (some: Tracked[]): number => timedSeconds(some) / sum(some.map((one) => one.timedWork));

/** Each arm goes at its own pace, and one that has not run at the others'. The probes' pace says nothing of a run's. */
function secondsOfWork(all: Tracked[]): number {
  const armOf = ({ task }: Tracked) => (isTrial(task) ? task.arm : null);
  const seconds = [...new Set(all.filter(({ share }) => share < 1).map(armOf))].map((arm) => {
    const own = all.filter((one) => armOf(one) === arm);
    const isTimed = arm === null || own.some(({ timedWork }) => timedWork > 0);
    return workLeft(own) * paceOf(isTimed ? own : all.filter(({ task }) => isTrial(task)));
  });
  return timedSeconds(all) < MIN_TIMED_SECONDS ? Number.NaN : sum(seconds);
}

/** The last training loss in a printed log, or else the last validation loss. */
function lastLoss(file: string): { step: number; loss: number } | undefined {
  const series = attempt([], () => readLog(file))?.runs.at(-1)?.series ?? [];
  const found = series.find(({ kind }) => kind === "train") ?? series.find(({ kind }) => kind === "val");
  const [step, loss] = [found?.steps.at(-1), found?.values.at(-1)];
  return step === undefined || loss === undefined ? undefined : { step, loss };
}

/** Follows one call's tasks through all of its rounds. */
export class Tracker {
  private readonly tracked = new Map<string, Tracked>();
  private round: Tracked[] = [];
  private isLastRound = true;
  /** How many tasks run side by side. */
  private lanes = 1;
  /** When all should be done, as it looked when work last advanced. */
  private dueAt = Number.NaN;
  readonly tally: Tally = { ran: 0, failures: [], left: 0 };

  /** `now` gives seconds. */
  constructor(
    private readonly out: string,
    private readonly gpu: boolean,
    private readonly now = () => performance.now() / 1000,
  ) {}

  has(task: Task): boolean {
    return this.tracked.has(task.name);
  }

  startRound(tasks: Task[], { more, workload }: Pick<Work, "more" | "workload">): void {
    this.isLastRound = !more;
    this.round = tasks.map((task) => {
      // Runs of which nothing is known count alike.
      const work = workload.cost(task, this.gpu).seconds || 1;
      const failedAt = readRecord(this.out, task)?.finished_at;
      return { task, work, share: 0, timedWork: 0, timedSeconds: 0, hasEnded: false, failedAt };
    });
    for (const one of this.round) this.tracked.set(one.task.name, one);
  }

  /** Adds the round to the tally. Results are counted from the files. */
  endRound(): void {
    for (const one of this.round) {
      const record = readRecord(this.out, one.task);
      const outcome =
        record && (record.status === "ok" || record.finished_at !== one.failedAt) ? record : one.failure;
      if (!outcome) this.tally.left += 1;
      else if (outcome.status === "ok") this.tally.ran += 1;
      else this.fail(one.task, outcome, taskFile(this.out, one.task, "log"));
      Object.assign(one, { active: undefined }, outcome && { hasEnded: true, share: 1 });
    }
    this.dueAt = Number.NaN;
  }

  /** Counts a task as failed although it has a record, from this call or an earlier one. */
  reject(task: Task, { message, log }: { message: string; log: string }): void {
    if (this.has(task)) this.tally.ran -= 1;
    this.fail(task, { status: "failed", message }, log);
  }

  /** Takes in an event, and gives what is to be said of it. */
  apply(event: WorkerEvent): string | null {
    if (event.event === "plan")
      return `Running ${event.tasks.length} of the study's tasks on ${event.device}`;
    if (event.event === "note") return event.message;
    const one = "task" in event && this.tracked.get(event.task);
    if (one && event.event === "done") return this.end(one, event);
    if (one && event.event === "start") this.begin(one);
    if (one && event.event === "progress") this.advance(one, event);
    return null;
  }

  progress(message: string | null): Progress {
    const all = [...this.tracked.values()];
    const secondsLeft = this.dueAt - this.now();
    return {
      message,
      stage: null,
      done: all.filter(({ hasEnded }) => hasEnded).length,
      total: all.length,
      fraction: 1 - workLeft(all) / sum(all.map(({ work }) => work)) || 0,
      // An estimate that has run out is wrong, and is not repeated.
      secondsLeft: secondsLeft > 0 && secondsLeft < Infinity ? secondsLeft : null,
      active: this.round.flatMap(({ active }) => active?.row ?? []),
    };
  }

  private fail(task: Task, { status, message }: Failure, log: string): void {
    this.tally.failures.push({ id: task.id, task: labelTask(task), status, message, log });
  }

  private begin(one: Tracked): Active {
    const row = { task: labelTask(one.task), step: 0, steps: plannedSteps(one.task) };
    one.active = { row: { ...row, loss: null, tokensPerS: null }, startedAt: this.now() };
    this.lanes = this.round.filter(({ active }) => active).length;
    return one.active;
  }

  private advance(one: Tracked, { step, loss, tokens_per_s, line }: EventOf<"progress">): void {
    const { task, active = this.begin(one) } = one;
    active.row = { ...active.row, step: step ?? 0, loss, tokensPerS: tokens_per_s, ...(line && { line }) };
    if (!("recipe" in task)) return void (loss === null && this.readPrinted(task, active));
    const now = this.now();
    const byClock = (now - active.startedAt) / (task.timeBudgetS ?? Infinity);
    const gained = Math.min(1, Math.max(active.row.step / task.recipe.steps, byClock)) - one.share;
    one.share += gained;
    if (active.heardAt !== undefined) one.timedWork += gained * one.work;
    one.timedSeconds += now - (active.heardAt ?? active.startedAt);
    active.heardAt = now;
    if (gained > 0) this.estimate();
  }

  /** A script may only print its loss. Its log is read for a twentieth of the time at most. */
  private readPrinted(task: Task, active: Active): void {
    const startedAt = this.now();
    if (startedAt >= (active.readAgainAt ?? 0)) {
      active.printed = lastLoss(taskFile(this.out, task, "log"));
      active.readAgainAt = startedAt + 20 * (this.now() - startedAt);
    }
    Object.assign(active.row, active.printed);
  }

  private end(one: Tracked, { status, message }: EventOf<"done">): string {
    const { task, active } = one;
    if (active && status === "ok") {
      if (!("recipe" in task)) one.timedWork = one.work;
      one.timedSeconds += this.now() - (active.heardAt ?? active.startedAt);
    }
    if (status === "failed" || status === "skipped") one.failure = { status, message: message ?? "" };
    Object.assign(one, { active: undefined }, status !== "stopped" && { hasEnded: true, share: 1 });
    this.estimate();
    return `${labelTask(task)} ${ENDINGS[status]}${message ? `: ${message}` : ""}`;
  }

  private estimate(): void {
    const all = [...this.tracked.values()];
    const lanes = Math.min(this.lanes, all.filter(({ hasEnded }) => !hasEnded).length);
    if (this.isLastRound) this.dueAt = this.now() + secondsOfWork(all) / lanes;
  }
}
