/** A luckier retry must not hide a blow-up, even one that stayed finite and that the script never noticed. */

import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import type { Plan } from "../core/plan";
import { newRun, type Run } from "../core/results";
import { divergenceOf } from "../stats/divergence";

type Read = (outFolder: string, log: string, plan: Plan) => Pick<Run, "train" | "metrics"> | string;

/** Reads what a command's earlier attempts left in `.work/attempts`, and says which of them diverged. */
export function findBlowUp(log: string, plan: Plan, read: Read): string | undefined {
  const [metric] = plan.metrics;
  const place = join(".work", "attempts", basename(log, ".log"));
  const folder = join(log, "..", "..", place);
  const hasDiverged = (attempt: string, name: string): boolean | null => {
    const [out, printed] = [join(folder, attempt, "out"), join(folder, attempt, "output.log")];
    const output = read(out, printed, { ...plan, metrics: [{ ...metric, name }] });
    if (typeof output === "string") return null;
    const run = newRun({ label: attempt, arm: "", train: output.train });
    return divergenceOf({ ...run, val: output.metrics[metric.name] ?? run.val }, metric) !== null;
  };
  // An attempt may have failed before its first evaluation.
  const found = (existsSync(folder) ? readdirSync(folder) : []).find(
    (attempt) => hasDiverged(attempt, metric.name) ?? hasDiverged(attempt, "train_loss"),
  );
  return found && `blew up in an earlier attempt, which is in ${join(place, found)}`;
}
