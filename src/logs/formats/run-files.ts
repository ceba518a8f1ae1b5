/** A run's `NAME.csv` with the `NAME.json` beside it, as Yardstick and the original trainer write them. */

import { existsSync } from "node:fs";
import { basename } from "node:path";
import { z } from "zod";
import { RunRecord } from "../../core/records";
import { pairKey } from "../../core/tasks";
import { isObject, type JsonObject } from "../../files/read";
import { readText } from "../../files/text";
import { refusal } from "../messages";
import { parseJson } from "../numbers";
import { nameSeries, toSeries } from "../series";
import type { LogRun, Request } from "../types";
import { damagedJson } from "./json";

/** Here, unlike in other people's JSON, null is known to stand for a non-finite loss. */
const Loss = z.union([
  z.number(),
  z.null().transform(() => Number.NaN),
  z.enum(["NaN", "Infinity", "-Infinity"]).transform(Number),
]);

const Summary = z.object({
  arm: z.string(),
  init_seed: z.number(),
  steps: z.number(),
  val_loss: Loss,
  diverged: z.boolean().optional(),
  divergence: z.object({ onset: z.number(), stop: z.number() }).nullish(),
  evals: z.array(z.object({ step: z.number(), loss: Loss })).optional(),
  task: z
    .object({ role: z.enum(["seed", "repeat", "weights", "tune", "length"]), dataSeed: z.number() })
    .optional(),
});

const WholeRecord = RunRecord.extend({
  task: z.looseObject({
    kind: z.literal("run"),
    optimizer: z.looseObject({ kind: z.string() }),
    recipe: z.looseObject({}),
  }),
});

/** Yardstick's own summaries are whole records, which let more mistakes be caught. */
const asRecord = (document: JsonObject) =>
  WholeRecord.safeParse(document).success ? (document as unknown as RunRecord) : null;

export const isRunSummary = (document: unknown): document is JsonObject =>
  isObject(document) && ["arm", "init_seed", "steps", "val_loss"].every((key) => key in summaryOf(document));

/** A record under the original trainer's keys. */
function summaryOf(document: JsonObject): JsonObject {
  const record = asRecord(document);
  if (!record) return document;
  const { task, evals } = record;
  return { arm: task.arm, init_seed: task.initSeed, val_loss: evals.at(-1)?.loss ?? null, ...document };
}

export const withExtension = (file: string, extension: string) =>
  file.replace(/(\.(csv|json))?(\.gz)?$/i, extension);

export function readJsonFile(file: string): unknown {
  const document = parseJson(readText(file));
  if (document === null) throw damagedJson(file);
  return document;
}

/** Adds validation losses, arm, seed and divergence from a run's summary. */
export function addSummary(file: string, run: LogRun, document: JsonObject, notes: string[]): LogRun {
  const parsed = Summary.safeParse(summaryOf(document));
  if (!parsed.success) {
    const [issue] = parsed.error.issues;
    const what = `${issue?.path.join(".")} is wrong (${issue?.message})`;
    throw refusal({ file }, `${what}. Restore the file, or move it away.`);
  }
  const { arm, init_seed, steps, val_loss, diverged, divergence, evals = [], task } = parsed.data;
  const lastRow = run.series.find(({ metric }) => metric.toLowerCase() === "loss")?.steps.at(-1);
  const ends = `${basename(file)} gives ${steps} steps, but the curve ends at step ${lastRow}`;
  if (lastRow !== undefined && (lastRow < steps - 1 || lastRow > steps))
    notes.push(`${ends}: it is cut, or another run's.`);
  const points = evals.length > 0 ? evals : [{ step: steps, loss: val_loss }];
  const lossAt = new Map(points.toSorted((a, b) => a.step - b.step).map(({ step, loss }) => [step, loss]));
  const val = nameSeries(run.name, "val_loss", toSeries([...lossAt.keys()], [...lossAt.values()]));
  return {
    ...run,
    series: [...run.series.filter(({ metric }) => metric !== "val_loss"), val],
    arm,
    role: task?.role,
    record: asRecord(document),
    pairKey: pairKey(init_seed, task?.dataSeed),
    divergence: divergence ?? (diverged ? { onset: steps, stop: steps } : null),
  };
}

export function addSummaryBeside(source: Request, run: LogRun): LogRun {
  const file = withExtension(source.file, ".json");
  if (!existsSync(file)) return run;
  const document = readJsonFile(file);
  if (isRunSummary(document)) return addSummary(file, run, document, source.notes);
  const failed =
    isObject(document) && typeof document.message === "string" && `: the run failed (${document.message})`;
  source.notes.push(`${basename(file)} beside it has no validation loss${failed || ""}.`);
  return run;
}
