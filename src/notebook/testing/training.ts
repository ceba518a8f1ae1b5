import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execaSync } from "execa";

/** A study of the tiny model on the built-in text: milliseconds a step. */
export function writeTinyStudy(folder: string, steps: number, changes: object = {}): void {
  const recipe = { steps, warmup: 5, batch: 2, context: 32, evalEvery: 10, evalBatches: 1 };
  const settings = { model: "gpt-tiny", corpus: "sotu", seeds: 2, recipe, ...changes };
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "study.json"), JSON.stringify(settings));
}

export interface Process {
  pid: number;
  parent: number;
  residentBytes: number;
  command: string;
}

/** The machine's processes, but for those that have ended and wait to be reaped. */
function liveProcesses(): Process[] {
  const { stdout } = execaSync("ps", ["-Aww", "-o", "pid=,ppid=,stat=,rss=,args="], { lines: true });
  return stdout.flatMap((line) => {
    const [pid, parent, state, kibibytes, ...words] = line.trim().split(/\s+/);
    return state?.startsWith("Z")
      ? []
      : {
          pid: Number(pid),
          parent: Number(parent),
          residentBytes: 1024 * Number(kibibytes),
          command: words.join(" "),
        };
  });
}

export function descendantsOf(pid: number | undefined, all = liveProcesses()): Process[] {
  return all
    .filter(({ parent }) => parent === pid)
    .flatMap((child) => [child, ...descendantsOf(child.pid, all)]);
}

export function stillAlive(processes: Process[]): Process[] {
  const pids = new Set(liveProcesses().map(({ pid }) => pid));
  return processes.filter(({ pid }) => pids.has(pid));
}

/** Waits until a run in this study has written some rows. */
export async function untilTraining(folder: string): Promise<void> {
  const runs = join(folder, "runs");
  const hasRows = (name: string) => name.endsWith(".csv") && statSync(join(runs, name)).size > 200;
  while (!existsSync(runs) || !readdirSync(runs).some(hasRows)) await sleep(200);
}
