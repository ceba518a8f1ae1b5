import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { execa } from "execa";
import { hasGpu } from "../core/gpu";
import { environmentFor, redact } from "../files/secrets";
import { type Backend, gpusOf, isSlowOnCpu, type Job, pythonForRounds, writeNames } from "./backend";
import { parseEvent } from "./events";
import { withScratch } from "./stage";

/** Time for running runs to write their checkpoints after an interrupt. */
const GRACE_MS = 150_000;
const STDERR_KEPT = 4000;

/** Done, a task failed, refused, and stopped with work left. */
const ORDERLY_EXITS = [0, 1, 2, 3];

/** Runs tasks on this machine. */
export function localBackend(): Backend {
  const setUp = pythonForRounds(hasGpu());
  // With this, Python checks the GPU and the shards once for all rounds.
  const launch = randomUUID();
  let startedAt: number | undefined;
  return async (job) => {
    const { out, missing: tasks, workers, deadlineS } = job;
    const isSlow = isSlowOnCpu(job.workload, tasks);
    // A laptop's built-in AMD graphics must not stop a small study, so that vendor counts only for a large one.
    const gpu = (hasGpu() && tasks.some((task) => gpusOf(task) !== 0)) || (hasGpu("amd") && isSlow);
    if (!gpu && isSlow && startedAt === undefined)
      job.note("There is no NVIDIA GPU to use, so this may take days on a CPU. See `yardstick export`.");
    const { executable, env } = await setUp(job);
    job.signal.throwIfAborted();
    startedAt ??= performance.now();
    const args = ["-m", "yardstick", join(out, "plan.json"), "--lifeline"];
    if (gpu) args.push("--require-gpu");
    if (workers !== undefined) args.push(`--workers=${workers}`);
    if (deadlineS !== undefined)
      args.push(`--deadline=${deadlineS - (performance.now() - startedAt) / 1000}`);
    const names = tasks.map(({ name }) => name);
    return withScratch(out, (scratch) => {
      writeNames(join(scratch, "tasks"), names);
      args.push("--only", `@${scratch}/tasks`);
      return supervise(executable, args, { ...env, YARDSTICK_LAUNCH: launch }, job);
    });
  };
}

async function supervise(executable: string, args: string[], env: object, job: Job): ReturnType<Backend> {
  const usersOwn = Object.fromEntries(Object.keys(env).map((name) => [name, process.env[name] ?? null]));
  // Its standard input stays open as the lifeline: however this process dies, Python sees the end of it.
  const child = execa(executable, args, {
    env: { ...environmentFor(job.workload.isExternal), ...env, YARDSTICK_RESTORE: JSON.stringify(usersOwn) },
    extendEnv: false,
    buffer: false,
    reject: false,
    cancelSignal: job.signal,
    forceKillAfterDelay: GRACE_MS,
  });
  let stderr = "";
  child.stderr.on("data", (chunk) => {
    stderr = (stderr + chunk).slice(-STDERR_KEPT);
  });
  try {
    for await (const line of child) {
      const event = parseEvent(line);
      if (event) job.onEvent(event);
    }
  } finally {
    child.stdin.destroy();
  }
  const { exitCode = -1, signal: killedBy } = await child;
  if (job.signal.aborted || (ORDERLY_EXITS.includes(exitCode) && !stderr.includes("Traceback")))
    return "ended";
  const how = killedBy ? `was killed by ${killedBy}` : `exited with ${exitCode}`;
  job.note(`Python ${how}.\n${redact(stderr)}`.trim());
  return "crashed";
}
