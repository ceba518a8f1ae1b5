import type { Task } from "../core/plan";
import { labelTask } from "../core/tasks";
import { assumedSeconds } from "./cost";
import type { WorkerEvent } from "./events";
import type { Progress } from "./progress";

/** Before this much has been timed, the time left would be mostly start-up. */
const MIN_TIMED_SECONDS = 5;

const ENDINGS = { ok: "done", failed: "FAILED", skipped: "skipped", stopped: "stopped" };

interface Active {
  row: Progress["active"][number];
  startedAt: number;
  /** The share of the task that is done. Null before its first report, which may follow a resume. */
  share: number | null;
}

/** Turns Python's events into progress. `now` gives seconds. */
export function trackProgress(
  tasks: Task[],
  now = () => performance.now() / 1000,
): (event: WorkerEvent) => Progress {
  const byName = new Map(tasks.map((task) => [task.name, task]));
  const active = new Map<Task, Active>();
  const ended = new Set<Task>();
  const totalCost = tasks.reduce((sum, task) => sum + assumedSeconds(task), 0);
  let endedCost = 0;
  /** Only work that was seen being done sets the pace: not a diverged run's rest, nor another command's task. */
  let timedCost = 0;
  let startedAt: number | null = null;

  function begin(task: Task): Active {
    const steps = task.kind === "run" && task.timeBudgetS === null ? task.recipe.steps : null;
    const row = { task: labelTask(task), step: 0, steps, loss: null, tokensPerS: null };
    const state = { row, startedAt: now(), share: null };
    startedAt ??= now();
    active.set(task, state);
    return state;
  }

  function advance(task: Task, { step, loss, tokens_per_s }: Extract<WorkerEvent, { event: "progress" }>) {
    if (task.kind !== "run") return;
    const state = active.get(task) ?? begin(task);
    const byClock = task.timeBudgetS === null ? 0 : (now() - state.startedAt) / task.timeBudgetS;
    const share = Math.min(1, Math.max(step / task.recipe.steps, byClock));
    timedCost += (share - (state.share ?? share)) * assumedSeconds(task);
    state.share = share;
    state.row = { ...state.row, step, loss, tokensPerS: tokens_per_s };
  }

  function end(task: Task, { status, message }: Extract<WorkerEvent, { event: "done" }>): string {
    if (active.has(task) && task.kind !== "run") timedCost += assumedSeconds(task);
    active.delete(task);
    if (status !== "stopped" && !ended.has(task)) {
      ended.add(task);
      endedCost += assumedSeconds(task);
    }
    return `${labelTask(task)} ${ENDINGS[status]}${message ? `: ${message}` : ""}`;
  }

  function apply(event: WorkerEvent): string | null {
    if (event.event === "plan")
      return `Running ${event.tasks.length} of the study's tasks on ${event.device}`;
    if (event.event === "note") return event.message;
    const task = event.event === "refused" ? undefined : byName.get(event.task);
    if (task && event.event === "done") return end(task, event);
    if (task && event.event === "start") begin(task);
    if (task && event.event === "progress") advance(task, event);
    return null;
  }

  return (event) => {
    const message = apply(event);
    const doneCost = [...active].reduce(
      (sum, [task, { share }]) => sum + (share ?? 0) * assumedSeconds(task),
      endedCost,
    );
    const elapsed = now() - (startedAt ?? now());
    const canTell = elapsed >= MIN_TIMED_SECONDS && timedCost > 0 && ended.size < tasks.length;
    return {
      message,
      stage: null,
      done: ended.size,
      total: tasks.length,
      fraction: Math.min(1, doneCost / totalCost),
      secondsLeft: canTell ? (Math.max(0, totalCost - doneCost) * elapsed) / timedCost : null,
      active: [...active.values()].map(({ row }) => row),
    };
  };
}
