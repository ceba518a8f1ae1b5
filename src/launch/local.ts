import { execa } from "execa";
import { hasGpu } from "../core/gpu";
import type { Task } from "../core/plan";
import { mayUseFlashoptim } from "../core/tasks";
import type { Backend, Job } from "./backend";
import { parseEvent } from "./parse-event";
import { withExtras } from "./python/extras";
import { setUpPython } from "./python/packages";
import { redact, withoutSecrets } from "./secrets";

/** Time for running runs to write their checkpoints after an interrupt. */
const GRACE_MS = 150_000;
const STDERR_KEPT = 4000;

/** Done, a task failed, refused, and stopped with work left. */
const ORDERLY_EXITS = [0, 1, 2, 3];

export interface LocalOptions {
  /** The most runs at once. Default: one for each GPU, or for each CPU core. */
  workers?: number;
  /** Seconds after which running runs checkpoint and stop. */
  deadlineS?: number;
}

function isSlowOnCpu(task: Task): boolean {
  return "model" in task && typeof task.model === "string" && task.model !== "gpt-tiny";
}

function warnOfCpu({ tasks, onEvent }: Job): void {
  if (hasGpu() || !tasks.some(isSlowOnCpu)) return;
  const message = "This machine has no GPU, and this study may take days on a CPU. See `yardstick export`.";
  onEvent({ event: "note", message });
}

/** Runs tasks on this machine. */
export function localBackend({ workers, deadlineS }: LocalOptions = {}): Backend {
  return async (job) => {
    const { signal, onEvent } = job;
    warnOfCpu(job);
    const setup = { signal, onMessage: (message: string) => onEvent({ event: "note", message }) };
    const library = hasGpu() && job.tasks.some(mayUseFlashoptim);
    const python = await withExtras(await setUpPython(["base"], setup), job, library, setup);
    signal.throwIfAborted();

    const args = ["-m", "yardstick", job.planFile, "--lifeline"];
    if (workers !== undefined) args.push("--workers", String(workers));
    if (deadlineS !== undefined) args.push("--deadline", String(deadlineS));
    args.push("--only", ...job.tasks.map(({ name }) => name));
    // Its standard input stays open as the lifeline: however this process dies, Python sees the end of it.
    const child = execa(python.executable, args, {
      env: { ...withoutSecrets(process.env), ...python.env },
      extendEnv: false,
      buffer: false,
      reject: false,
      cancelSignal: signal,
      forceKillAfterDelay: GRACE_MS,
    });
    let stderr = "";
    child.stderr.on("data", (chunk) => {
      stderr = (stderr + chunk).slice(-STDERR_KEPT);
    });
    try {
      for await (const line of child) {
        const event = parseEvent(line);
        if (event) onEvent(event);
      }
    } finally {
      child.stdin.destroy();
    }
    const { exitCode = -1, signal: killedBy } = await child;
    if (signal.aborted || (ORDERLY_EXITS.includes(exitCode) && !stderr.includes("Traceback"))) return "ended";
    const how = killedBy ? `was killed by ${killedBy}` : `exited with ${exitCode}`;
    onEvent({ event: "note", message: `Python ${how}.\n${redact(stderr)}`.trim() });
    return "crashed";
  };
}
