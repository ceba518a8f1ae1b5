/** How one statement of the FlashOptim paper is held against a study, by the rule in docs/paper.md. */

import type { ProbeRecord } from "../core/records";
import type { Run } from "../core/results";
import { modelName } from "../core/tasks";
import { count, whole } from "../stats/words/numbers";

export const STATUSES = ["reproduced", "not reproduced", "undecided", "not tested"] as const;

/** What was measured, or what the study lacks; and the model, length and implementation behind that, if any. */
export type Finding = [ours: string, scale: string, status: (typeof STATUSES)[number]];

/** A row of the table. Its text has what the paper says, and where. */
export type Claim = [text: string, paper: string, ...Finding];

/** `holds` is null where the runs neither bear the claim out nor refute it. */
export function judged(holds: boolean | null, ours: string, scale: string): Finding {
  return [ours, scale, holds === null ? "undecided" : holds ? "reproduced" : "not reproduced"];
}

export const untested = (why: string, scale = ""): Finding => [why, scale, "not tested"];

export const areNear = (ours: number[], paper: number[], within: number): boolean =>
  ours.every((value, at) => Math.abs(value - Number(paper[at])) <= within);

/** "gpt-124m, 1,500 steps of 8,192 tokens, 10 seeds, flashoptim". */
export function runScale(runs: Run[], seeds = runs.length): string {
  const record = runs[0]?.record;
  if (!record) return "";
  const { batch, accumulate, context } = record.task.recipe;
  const steps = Math.max(...runs.map((run) => run.plannedSteps ?? run.record?.steps ?? 0));
  const length = `${whole(steps)} steps of ${whole(batch * accumulate * context)} tokens`;
  return `${modelName(record.task.model)}, ${length}, ${count(seeds, "seed")}, ${record.implementation}`;
}

/** "gpt-124m, flashoptim 0.1.4". */
export function probeScale({ model, implementation, environment }: ProbeRecord): string {
  return `${model}, ${implementation} ${environment.packages[implementation] ?? ""}`.trimEnd();
}

/** How near our figure must come. These were fixed before any study was run, and no study sets them. */
export const RULE = {
  /** Bytes per parameter. The paper counts whole bytes, and leaves out the scales' 1/16 byte a state. */
  bytes: 0.25,
  /** GiB: half of the last digit that the paper prints. */
  gib: 0.005,
  /** Percentage points, for savings that the paper prints as whole percentages. */
  savingPoints: 0.5,
  /** Our ratio of flash's step time to the reference's may be this many times the paper's. */
  stepRatio: 1.1,
  /** Percentage points of exactly restored values: the last digit that the paper prints. */
  exactPoints: 0.01,
  /** Two errors are "about as good" within this factor. */
  alike: 3,
  /** Nats of validation loss that count as no loss of quality. */
  margin: 0.01,
} as const;
