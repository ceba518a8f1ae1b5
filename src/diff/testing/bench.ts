/** Runs cases through the real recorder and decision, many to a Python process. */

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { execa } from "execa";
import { packagePath } from "../../core/paths";
import { type Diff, diffRecordings } from "../decision";
import { type Recording, recordingSchema } from "../recording";
import type { Case } from "./cases";

const STEPS = 12;
const LOSS_STEPS = 60;

type Run = Pick<Case, "kind" | "precision" | "change">;

export function openBench(python: string, scratch: string, size: "small" | "full", jobs = 1) {
  const workers = Array.from({ length: jobs }, () => {
    const child = execa(python, [packagePath("src/diff/testing/worker.py")], {
      env: { PYTHONSAFEPATH: "" },
      stderr: "inherit",
      buffer: false,
      reject: false,
    });
    return { child, lines: createInterface(child.stdout)[Symbol.asyncIterator]() };
  });
  const idle = [...workers];
  const waiting: ((worker: (typeof workers)[number]) => void)[] = [];
  const replies = new Map<string, Promise<unknown>>();

  async function send(line: string): Promise<unknown> {
    const worker =
      idle.pop() ?? (await new Promise<(typeof workers)[number]>((resolve) => waiting.push(resolve)));
    worker.child.stdin.write(`${line}\n`);
    const { value } = await worker.lines.next();
    (waiting.shift() ?? ((free) => idle.push(free)))(worker);
    if (!value) throw new Error(`The worker failed on ${line}`);
    return JSON.parse(value);
  }

  /** A reference and its nudged runs serve every change to that model. */
  function ask(request: object): Promise<unknown> {
    const line = JSON.stringify(request);
    if (!replies.has(line)) replies.set(line, send(line));
    return replies.get(line) as Promise<unknown>;
  }

  const saved = new Set<string>();

  async function record({ kind, precision, change }: Run, nudge?: number): Promise<Recording> {
    const run = async (change: string, hook: object) =>
      recordingSchema.parse(
        await ask({ case: { kind, precision, change, size }, hook: { steps: STEPS, ...hook } }),
      );
    const [recorded, reference] = [await run("", {}), join(scratch, `${kind}-${precision}.json`)];
    if (!saved.has(reference)) writeFileSync(reference, JSON.stringify(recorded));
    saved.add(reference);
    return change || nudge ? run(change, { reference, nudge }) : recorded;
  }

  return {
    record,
    describe: () => ask({}) as Promise<object>,
    async diff(one: Run): Promise<Diff> {
      const reference = { ...one, change: "" };
      return diffRecordings(await record(reference), await record(one), (nudge) => record(reference, nudge));
    },
    /** The largest relative gap between the two sides' losses, in ordinary training. */
    async lossGap({ kind, precision, change }: Case): Promise<number> {
      const losses = (change: string) =>
        ask({ case: { kind, precision, change, size }, steps: LOSS_STEPS }) as Promise<number[]>;
      const [ours, theirs] = await Promise.all([losses(""), losses(change)]);
      return Math.max(...ours.map((loss, step) => Math.abs((theirs[step] ?? 0) / loss - 1)));
    },
    async close() {
      for (const { child } of workers) child.stdin.end();
      await Promise.all(workers.map(({ child }) => child));
    },
  };
}
