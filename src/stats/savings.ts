import { isDeepStrictEqual } from "node:util";
import type { BytesByDtype, ProbeRecord, RunRecord } from "../core/records";
import type { Results } from "../core/results";
import { seedTasks } from "../core/tasks";
import { bothSides, mapSides } from "./entries";
import { warnOfTimings } from "./guards/timings";
import { median, sum } from "./moments";
import type { Change, Savings, Sides } from "./types";
import { distinct } from "./words/numbers";
import { describeMemory, describeSpeed } from "./words/savings";

/** Measured bytes per parameter, by what holds them. */
export function bytesPerParameter({
  storage,
  n_params,
}: Pick<RunRecord, "storage" | "n_params">): Record<"weights" | "gradients" | "optimizer" | "total", number> {
  const share = (bytes: BytesByDtype): number => sum(Object.values(bytes)) / n_params;
  const parts = {
    weights: share(storage.weights),
    gradients: share(storage.gradients),
    optimizer: share(storage.optimizer),
  };
  return { ...parts, total: sum(Object.values(parts)) };
}

/** The memory and time that each candidate arm saves over its reference, in the study's order. */
export function summarizeSavings(results: Results): Savings[] {
  return results.plan.arms.flatMap(({ name, reference }) =>
    reference === null ? [] : [savingsOf(results, { reference, candidate: name })],
  );
}

function savingsOf(results: Results, names: Sides<string>): Savings {
  const runs = mapSides(names, (arm) => results.runs.flatMap((run) => (run.arm === arm && run.record) || []));
  const probes = matchProbes(results, names);
  const stored = runs.reference[0] && runs.candidate[0] ? mapSides(runs, ([run]) => run as RunRecord) : null;
  const measured = probes ?? stored;
  const figures = {
    ...names,
    bytesPerParameter: measured && change(mapSides<RunRecord | ProbeRecord, number>(measured, totalBytes)),
    peakBytes: probes && peakOf(probes),
    tokensPerSecond: throughputOf(runs),
    wallSeconds: null,
    peakGpuBytes: null,
    peakHostBytes: null,
    stepMs: probes && stepTimeOf(probes),
  };
  const warnings = warnOfTimings(runs, probes);
  return { ...figures, memory: describeMemory(figures), speed: describeSpeed(figures), warnings };
}

function totalBytes(record: RunRecord | ProbeRecord): number {
  return bytesPerParameter(record).total;
}

/** Like probes of the two arms' optimizers: on the model and batch that were trained, else the largest. */
function matchProbes({ plan, probes }: Results, names: Sides<string>): Sides<ProbeRecord> | null {
  const ofArm = mapSides(names, (arm) => {
    const optimizer = seedTasks(plan, arm)[0]?.optimizer;
    return probes.filter(({ task, variant }) =>
      optimizer ? isDeepStrictEqual(task.optimizer, optimizer) : variant === arm,
    );
  });
  const shape = ({ task }: ProbeRecord): unknown => [
    task.model,
    task.batch,
    task.context,
    task.fullPrecisionHead,
  ];
  const matches = ofArm.reference.flatMap((reference) =>
    ofArm.candidate
      .filter((candidate) => isDeepStrictEqual(shape(candidate), shape(reference)))
      .map((candidate) => ({ reference, candidate })),
  );
  const trained = seedTasks(plan, names.reference)[0];
  const likeness = ({ reference: { task } }: Sides<ProbeRecord>): number =>
    isDeepStrictEqual(task.model, trained?.model) ? 1 + Number(task.batch === trained?.recipe.batch) : 0;
  matches.sort((a, b) => likeness(b) - likeness(a) || b.reference.n_params - a.reference.n_params);
  return matches[0] ?? null;
}

function peakOf(probes: Sides<ProbeRecord>): Savings["peakBytes"] {
  const { model, task, environment } = probes.reference;
  const peak = change(mapSides(probes, (probe) => probe.peak_bytes));
  // A CPU's peak and a GPU's count different things.
  const onCpu = mapSides(probes, ({ environment }) => environment.device === "cpu");
  if (!peak || onCpu.reference !== onCpu.candidate) return null;
  return { ...peak, model, batch: task.batch, context: task.context, device: environment.device };
}

function stepTimeOf(probes: Sides<ProbeRecord>): Savings["stepMs"] {
  const { model, environment } = probes.reference;
  const time = change(mapSides(probes, (probe) => probe.step_ms));
  if (!time || environment.device !== probes.candidate.environment.device) return null;
  return { ...time, model, device: environment.device };
}

/**
 * Timings are never set against those of another card, even where losses are pooled.
 * Diverged runs are left out: they stop early, and their rate is not that of healthy training.
 */
function throughputOf(runs: Sides<RunRecord[]>): Savings["tokensPerSecond"] {
  const [best] = distinct(bothSides(runs).map(({ environment }) => environment.device))
    .map((device) => {
      const rates = mapSides(runs, (side) =>
        side.flatMap((run) => (run.environment.device === device && !run.diverged && run.tokens_per_s) || []),
      );
      return { device, rates, fewer: Math.min(rates.reference.length, rates.candidate.length) };
    })
    .sort((a, b) => b.fewer - a.fewer);
  const rate = best?.fewer ? change(mapSides(best.rates, median)) : null;
  return best && rate ? { ...rate, device: best.device, ci95: null, differs: false } : null;
}

function change({ reference, candidate }: Sides<number | null>): Change | null {
  return reference && candidate ? { reference, candidate, change: candidate / reference - 1 } : null;
}
