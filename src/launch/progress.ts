import { formatCount, formatDuration } from "../core/units";
import type { Watch } from "../corpus/progress";

/** Where a study stands. It is plain JSON. */
export interface Progress {
  /** Something to tell once: a step of the set-up, a note, or a task's end. */
  message: string | null;
  /** What is being fetched or set up; null once tasks run. */
  stage: string | null;
  /** Tasks that have ended, of those that this call tries. */
  done: number;
  total: number;
  /** From 0 to 1: of the stage if there is one, else of all tasks by their expected times. */
  fraction: number;
  secondsLeft: number | null;
  /** `steps` is null for probes, time-budgeted runs and a user's command. */
  active: {
    task: string;
    step: number;
    steps: number | null;
    loss: number | null;
    tokensPerS: number | null;
    /** What a user's command printed last. */
    line?: string;
  }[];
}

export interface Reporting {
  onProgress?: (progress: Progress) => void;
}

function describeActive({ task, step, steps, loss, tokensPerS, line }: Progress["active"][number]): string {
  const parts = [
    task,
    step > 0 && `step ${step}${steps === null ? "" : `/${steps}`}`,
    loss !== null && `loss ${loss.toFixed(3)}`,
    tokensPerS !== null && `${formatCount(tokensPerS)} tokens/s`,
    step === 0 && line,
  ];
  return parts.filter(Boolean).join(" ");
}

/** One line, such as `3/12 done, about 2 min left | flash_s0 step 120/300 loss 5.104 15k tokens/s`. */
export function describeProgress({ stage, done, total, secondsLeft, active }: Progress): string {
  const left = secondsLeft === null ? "" : `, about ${formatDuration(secondsLeft)} left`;
  return [`${stage ?? `${done}/${total} done`}${left}`, ...active.map(describeActive)].join(" | ");
}

/** Reports the notes and downloads that come before any task as progress. */
export function watchSetup(report?: (progress: Progress) => void) {
  const idle = { message: null, stage: null, done: 0, total: 0, fraction: 0, secondsLeft: null, active: [] };
  let first = { message: "", done: 0, at: 0 };
  const onProgress: Watch["onProgress"] = ({ message, done, total }) => {
    if (message !== first.message) first = { message, done, at: Date.now() };
    const seconds = (Date.now() - first.at) / 1000;
    const canTell = seconds > 1 && done > first.done;
    const secondsLeft = canTell ? ((total - done) * seconds) / (done - first.done) : null;
    report?.({ ...idle, stage: message, fraction: total > 0 ? Math.min(1, done / total) : 0, secondsLeft });
  };
  return { onProgress, onMessage: (message: string) => report?.({ ...idle, message }) };
}
