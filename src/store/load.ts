import { basename, dirname, join } from "node:path";
import { InputError } from "../core/errors";
import { decisiveSettings, digest } from "../core/identity";
import { Plan, type Task } from "../core/plan";
import type { CommandRecord, Observed, ProbeRecord, RunRecord, SplitErrorRecord } from "../core/records";
import { emptyResults, fromRecord, NO_POINTS, type Results, type Run, runOfTrial } from "../core/results";
import { isTrial } from "../core/tasks";
import { findBlowUp } from "./attempts";
import type { Curves } from "./curve-file";
import { readVital } from "./files";
import { readHistory } from "./history";
import { type Finder, finderOf } from "./store";

/** A command's curves from the files that it left; or, without the metric, why there are none. */
export type ReadOutput = (outFolder: string, log: string, plan: Plan) => Output | string;
type Output = Curves & Pick<Run, "metrics" | "notes" | "crash" | "stoppedEarly">;

export function readPlan(dir: string): Plan | null {
  const cure = "Restore it, or delete it and run the study again: finished runs are kept.";
  return readVital(join(dir, "plan.json"), Plan, cure);
}

/** Reads what a study folder holds for its plan, and writes nothing. A damaged result is listed among the failures. */
export async function loadResults(dir: string, readOutput?: ReadOutput): Promise<Results> {
  const plan = readPlan(dir);
  if (!plan) throw new InputError(`${dir} has no plan.json, so it holds no results. Run the study first.`);
  return { ...readResults(plan, finderOf([dir]), readOutput), history: readHistory(dir) };
}

/** The results of any plan, as far as the finder's folders have them. */
export function readResults(plan: Plan, { find }: Finder, readOutput?: ReadOutput): Results {
  const results = emptyResults(plan);
  const auxiliary: Run[] = [];
  const { format, numerics } = plan;
  const unrecorded = { format, numerics, finished_at: "", status: "failed", cause: "error" } as const;
  const fail = (task: Task, message: string) =>
    results.failures.push({ ...unrecorded, id: task.id, task, message });
  const add = (run: Run) => {
    const val = run.metrics[plan.metrics[0].name] ?? NO_POINTS;
    (run.role === "tune" || run.role === "length" ? auxiliary : results.runs).push({ ...run, val });
  };
  for (const task of armByArm(plan)) {
    const { record, curves, damage, file, attempts = [] } = find(task, true) ?? {};
    if (!file) {
      results.pending.push(task);
    } else if (!record) {
      const stem = `${basename(dirname(file("json")))}/${basename(file("json"), ".json")}`;
      fail(task, `The result ${stem} is damaged: ${damage}. Restore it, or run the study again.`);
    } else if (record.status !== "ok") {
      results.failures.push({ ...record, task });
    } else if (task.kind === "run") {
      add(toRun({ ...(record as RunRecord), task }, curves as Curves));
    } else if (task.kind === "command") {
      if (!readOutput) throw new Error("The results of a command need `readOutput`.");
      const output = readOutput(file("out"), file("log"), plan);
      const blowUp = findBlowUp(attempts, plan.metrics[0], (out, log, name) => {
        const earlier = readOutput(out, log, { ...plan, metrics: [{ ...plan.metrics[0], name }] });
        return typeof earlier === "string" ? undefined : earlier.metrics[name];
      });
      const command = { ...(record as CommandRecord), task };
      if (typeof output === "string") fail(task, output);
      else add(toCommandRun(command, { ...output, crash: blowUp ?? output.crash }));
    } else if (task.kind === "probe") {
      results.probes.push({ ...(record as ProbeRecord), task, variant: task.variant });
    } else {
      results.splitError = { ...(record as SplitErrorRecord), task };
    }
  }
  return auxiliary.length > 0 ? { ...results, auxiliary } : results;
}

/** A plan runs its arms in turn, and people read them one after the other. */
function armByArm({ tasks, arms }: Plan): Task[] {
  const places = new Map(arms.map(({ name }, index) => [name, index]));
  const placeOf = (task: Task): number => (isTrial(task) ? (places.get(task.arm) ?? 0) : -1);
  return tasks.toSorted((a, b) => placeOf(a) - placeOf(b));
}

export function toRun(record: RunRecord, curves: Curves): Run {
  const known = fromRecord(record);
  const val = known.metrics.val_loss ?? NO_POINTS;
  return runOfTrial(record.task, { ...curves, ...known, val, launch: record.launch ?? undefined });
}

/** Arms should share all but what one takes from a revision, or from an interpreter that it names by its path. */
function describeInputs({ task, inputs }: CommandRecord): Partial<Run> {
  if (!inputs) return {};
  const [program = ""] = task.command;
  const nameOf = ({ kind, name }: Observed): string =>
    kind !== "package" ? name : `the package ${name}${program.includes("/") ? ` of ${program}` : ""}`;
  const hashesOf = (some: Observed[]) =>
    Object.fromEntries(some.map((one) => [nameOf(one), one.hash ?? "absent"]));
  const found = inputs.filter(({ made }) => !made);
  return {
    inputs: hashesOf(found.filter(({ copied }) => !(copied && task.revision))),
    fingerprint: digest({ ...decisiveSettings(task), rerun: null, inputs: hashesOf(found) }),
  };
}

export function toCommandRun(record: CommandRecord, output: Partial<Run>): Run {
  const { task, attempts = [], launch } = record;
  const costs = {
    wallSeconds: record.resumed ? undefined : record.elapsed_s,
    peakGpuBytes: record.peak_gpu_bytes ?? undefined,
    peakHostBytes: record.peak_host_bytes ?? undefined,
  };
  const environment = { device: record.environment.device };
  const known = { attempts, costs, environment, launch: launch ?? undefined, command: record };
  return runOfTrial(task, { ...output, ...known, ...describeInputs(record) });
}
