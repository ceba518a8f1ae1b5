/** What Python says while it works, and what that adds up to: progress, and each task's outcome. */

import type { Task } from "../core/plan";
import { isTrial, labelTask, plannedSteps } from "../core/tasks";
import type { Work } from "../design/work";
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
  | {
      event: "progress";
      task: string;
      step: number | null;
      loss: number | null;
      tokens_per_s: number | null;
      line?: string;
    }
  /** `stopped`: a deadline or signal came first; a long run has left a checkpoint. */
  | { event: "done"; task: string; status: "ok" | "failed" | "skipped" | "stopped"; message?: string }
  | { event: "note"; message: string }
  /** Bad input, or a machine that cannot do the work. */
  | { event: "refused"; message: string };

type EventOf<Name> = Extract<WorkerEvent, { event: Name }>;

/** The event in a line of Python's output; null for any other line. */
export function parseEvent(line: string): WorkerEvent | null {
  try {
    const value = JSON.parse(line);
    return typeof value?.event === "string" ? value : null;
  } catch {
    return null;
  }
}

interface Failure {
  /** `skipped`: the job's budget left it no time. */
  status: "failed" | "skipped";
  message: string;
}

/** What became of the tasks that had no result. */
export interface Tally {
  ran: number;
  /** They are tried again next time. */
  failures: (Failure & { id: string; task: string; log: string })[];
  /** Neither done nor failed. */
  left: number;
}

/** Tasks that go at one pace: an arm's runs, or the probes. Work is in assumed seconds. */
interface Group {
  isTrials: boolean;
  workLeft: number;
  /** Only work that was seen being done: not a diverged run's rest, nor another command's task. */
  timedWork: number;
  timedSeconds: number;
}

interface Tracked {
  task: Task;
  group: Group;
  work: number;
  /** How much of it is done, from 0 to 1. */
  share: number;
  hasEnded: boolean;
  /** When it last failed, before this call. */
  failedAt: string | undefined;
  /** A failure may show in an event alone: a full disk takes no record. */
  failure?: Failure;
}

interface Active {
  row: Progress["active"][number];
  startedAt: number;
  /** When it last reported. Null before its first report, which may follow a resume. */
  heardAt: number | null;
}

/** Before this much has been timed, the time left would be mostly start-up. */
const MIN_TIMED_SECONDS = 5;

const ENDINGS = { ok: "done", failed: "FAILED", skipped: "skipped", stopped: "stopped" };

/** Follows one call's tasks through all of its rounds. */
export class Tracker {
  private readonly tracked = new Map<string, Tracked>();
  private readonly groups = new Map<string | null, Group>();
  private readonly active = new Map<Tracked, Active>();
  private round: Tracked[] = [];
  private isLastRound = true;
  private totalWork = 0;
  private ended = 0;
  /** How many tasks run side by side. */
  private lanes = 1;
  /** When all should be done, as it looked when work last advanced. */
  private dueAt: number | null = null;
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
      const arm = isTrial(task) ? task.arm : null;
      const group = this.groups.get(arm) ?? {
        isTrials: arm !== null,
        workLeft: 0,
        timedWork: 0,
        timedSeconds: 0,
      };
      // Runs of which nothing is known count alike.
      const work = workload.cost(task, this.gpu).seconds || 1;
      const failedAt = readRecord(this.out, task)?.finished_at;
      const tracked = { task, group, work, share: 0, hasEnded: false, failedAt };
      group.workLeft += work;
      this.totalWork += work;
      this.groups.set(arm, group);
      this.tracked.set(task.name, tracked);
      return tracked;
    });
  }

  /** Adds the round to the tally. Results are counted from the files. */
  endRound(): void {
    for (const tracked of this.round) {
      const { task, failedAt } = tracked;
      const record = readRecord(this.out, task);
      const outcome =
        record && (record.status === "ok" || record.finished_at !== failedAt) ? record : tracked.failure;
      if (!outcome) this.tally.left += 1;
      else if (outcome.status === "ok") this.tally.ran += 1;
      else {
        const { status, message } = outcome;
        const log = taskFile(this.out, task, "log");
        this.tally.failures.push({ id: task.id, task: labelTask(task), status, message, log });
      }
      if (outcome) this.markEnded(tracked);
    }
    this.active.clear();
    this.dueAt = null;
  }

  /** Counts a task as failed although it has a record, from this call or an earlier one. */
  reject(task: Task, why: { message: string; log: string }): void {
    if (this.has(task)) this.tally.ran -= 1;
    this.tally.failures.push({ id: task.id, task: labelTask(task), status: "failed", ...why });
  }

  /** Takes in an event, and gives what is to be said of it. */
  apply(event: WorkerEvent): string | null {
    if (event.event === "plan")
      return `Running ${event.tasks.length} of the study's tasks on ${event.device}`;
    if (event.event === "note") return event.message;
    const tracked = event.event === "refused" ? undefined : this.tracked.get(event.task);
    if (tracked && event.event === "done") return this.end(tracked, event);
    if (tracked && event.event === "start") this.begin(tracked);
    if (tracked && event.event === "progress") this.advance(tracked, event);
    return null;
  }

  progress(message: string | null): Progress {
    const workLeft = sum([...this.groups.values()].map((group) => group.workLeft));
    const secondsLeft = (this.dueAt ?? 0) - this.now();
    return {
      message,
      stage: null,
      done: this.ended,
      total: this.tracked.size,
      fraction: this.totalWork > 0 ? Math.min(1, Math.max(0, 1 - workLeft / this.totalWork)) : 0,
      // An estimate that has run out is wrong, and is not repeated.
      secondsLeft: this.dueAt !== null && secondsLeft > 0 ? secondsLeft : null,
      active: [...this.active.values()].map(({ row }) => row),
    };
  }

  private begin(tracked: Tracked): Active {
    const { task } = tracked;
    const row = { task: labelTask(task), step: 0, steps: plannedSteps(task), loss: null, tokensPerS: null };
    const state = { row, startedAt: this.now(), heardAt: null };
    this.active.set(tracked, state);
    this.lanes = this.active.size;
    return state;
  }

  private advance(tracked: Tracked, { step, loss, tokens_per_s, line }: EventOf<"progress">): void {
    const { task, group } = tracked;
    const state = this.active.get(tracked) ?? this.begin(tracked);
    state.row = { ...state.row, step: step ?? 0, loss, tokensPerS: tokens_per_s, ...(line ? { line } : {}) };
    if (!("recipe" in task)) return;
    const now = this.now();
    const byClock = task.timeBudgetS === null ? 0 : (now - state.startedAt) / task.timeBudgetS;
    const work = this.setShare(tracked, Math.min(1, Math.max(state.row.step / task.recipe.steps, byClock)));
    if (state.heardAt !== null) group.timedWork += work;
    group.timedSeconds += now - (state.heardAt ?? state.startedAt);
    state.heardAt = now;
    if (work > 0) this.estimate();
  }

  private end(tracked: Tracked, { status, message }: EventOf<"done">): string {
    const { task, group } = tracked;
    const state = this.active.get(tracked);
    if (state && status === "ok") {
      if (!("recipe" in task)) group.timedWork += tracked.work;
      group.timedSeconds += this.now() - (state.heardAt ?? state.startedAt);
    }
    this.active.delete(tracked);
    if (status === "failed" || status === "skipped") tracked.failure = { status, message: message ?? "" };
    if (status !== "stopped") this.markEnded(tracked);
    this.estimate();
    return `${labelTask(task)} ${ENDINGS[status]}${message ? `: ${message}` : ""}`;
  }

  private markEnded(tracked: Tracked): void {
    if (!tracked.hasEnded) this.ended += 1;
    tracked.hasEnded = true;
    this.setShare(tracked, 1);
  }

  /** Gives the work that this adds. */
  private setShare(tracked: Tracked, share: number): number {
    const work = (share - tracked.share) * tracked.work;
    tracked.share = share;
    tracked.group.workLeft -= work;
    return work;
  }

  /** An arm that has not run is given the other arms' pace. The probes' pace says nothing of a run's. */
  private estimate(): void {
    const groups = [...this.groups.values()];
    const paceOf = (some: Group[]) =>
      sum(some.map((group) => group.timedSeconds)) / sum(some.map((group) => group.timedWork));
    const seconds = groups
      .filter(({ workLeft }) => workLeft > 1e-9 * this.totalWork)
      .map((group) => {
        const alike =
          group.timedWork > 0 ? [group] : groups.filter(({ isTrials }) => isTrials === group.isTrials);
        return group.workLeft * paceOf(alike);
      });
    const left = sum(seconds) / Math.max(1, Math.min(this.lanes, this.tracked.size - this.ended));
    const isTimed = sum(groups.map((group) => group.timedSeconds)) >= MIN_TIMED_SECONDS;
    this.dueAt = this.isLastRound && isTimed && Number.isFinite(left) ? this.now() + left : null;
  }
}
