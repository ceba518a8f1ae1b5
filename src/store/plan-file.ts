import { join } from "node:path";
import { InputError } from "../core/errors";
import { Plan } from "../core/plan";
import { readVital } from "./files";

/** Reads and checks a folder's `plan.json`. */
export async function readPlan(dir: string): Promise<Plan> {
  const cure = "Restore it, or delete it and run the study again: finished runs are kept.";
  const found = await readVital(join(dir, "plan.json"), Plan, cure);
  if (found) return found;
  throw new InputError(
    `${dir} has no plan.json, so it holds no results. Run the study first, with yardstick run.`,
  );
}
