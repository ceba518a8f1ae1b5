import { isDeepStrictEqual } from "node:util";
import type { ProbeTask, RunTask } from "../core/plan";
import type { BytesByDtype, ProbeRecord, RunRecord } from "../core/records";
import type { Costs, Results, Run } from "../core/results";
import { byScale } from "../core/scales";
import { armPairs, searchesOf, seedTasks } from "../core/tasks";
import { hasDiverged, markDiverged } from "./divergence";
import { median, sum } from "./moments";
import { bothSides, mapSides } from "./sides";
import { estimateGap, interval } from "./t-test";
import type { Change, Interval, ProbeShape, Savings, Sides, Timing, Warning } from "./types";
import { distinct, list } from "./words/numbers";
import { describeMemory, describeSpeed, describeSpread, isSame } from "./words/savings";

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
  return byScale(markDiverged(results)).flatMap((part) =>
    armPairs(part.plan).map((names) => savingsOf(part, names)),
  );
}

export function savingsOf(results: Results, names: Sides<string>): Savings {
  const runs = mapSides(names, (arm) => results.runs.filter((run) => run.arm === arm && deviceOf(run)));
  const probes = matchProbes(results, names);
  const stored = mapSides(runs, (side, name) => probes?.[name] ?? side[0]?.record);
  const sampledPeak = (cost: keyof Costs): Change | null => {
    const found = onOneDevice(runs, cost);
    return found && change(mapSides(found.values, median));
  };
  const figures = {
    ...names,
    scale: results.plan.arms[0]?.scale ?? null,
    bytesPerParameter: change(
      mapSides(stored, (record) => (record ? bytesPerParameter(record).total : null)),
    ),
    peakBytes: probes && peakOf(probes),
    tokensPerSecond: timingOf(runs, "tokensPerSecond"),
    stepMs: probes && stepTimeOf(probes),
    wallSeconds: timingOf(runs, "wallSeconds"),
    peakGpuBytes: sampledPeak("peakGpuBytes"),
    peakHostBytes: sampledPeak("peakHostBytes"),
  };
  const memory = describeMemory(figures);
  const ranks = mapSides(runs, (side, name) => {
    const found = side[0]?.record ?? probes?.[name];
    return { ...found?.task, device: found?.environment.device };
  });
  const spread = describeSpread(names, ranks);
  return {
    ...figures,
    memory: memory + (spread && ` Memory is that of the fullest GPU: ${spread}.`),
    speed: describeSpeed(figures) + (spread && ` Speed is that of the whole run: ${spread}.`),
    warnings: warnOfTimings(runs, probes),
  };
}

/** What decides a probe's memory, beside its optimizer. */
function shapeOf(task: RunTask | ProbeTask): unknown[] {
  const { batch, context, activationCheckpointing, precision } = "recipe" in task ? task.recipe : task;
  const head = "fullPrecisionHead" in task && task.fullPrecisionHead;
  return [
    task.model,
    batch,
    context,
    head,
    activationCheckpointing,
    precision,
    task.transform,
    task.gpus,
    task.parallel,
  ];
}

const isAlike = (a: RunTask | ProbeTask, b: RunTask | ProbeTask): boolean =>
  isDeepStrictEqual(shapeOf(a), shapeOf(b));

/**
 * Each arm's own probe. Where the study plans none, arms that differ in the optimizer alone can take two probes of one
 * shape from a sweep of their model. One that is planned and missing has no stand-in.
 */
function matchProbes(
  { plan, probes, failures, pending }: Results,
  names: Sides<string>,
): Sides<ProbeRecord> | null {
  const runs = mapSides(names, (arm) => seedTasks(plan, arm)[0]);
  const trained = runs.reference ?? runs.candidate;
  const planned = [...probes, ...failures].map(({ task }) => task).concat(pending);
  const ofArm = mapSides(runs, (run, side) =>
    planned.filter(
      (task): task is ProbeTask =>
        task.kind === "probe" &&
        (run ? isDeepStrictEqual(task.optimizer, run.optimizer) : task.variant === names[side]),
    ),
  );
  const own = mapSides(runs, (run, side) => run && ofArm[side].find((task) => isAlike(task, run)));
  const recordOf = (task: ProbeTask | undefined) => probes.find((probe) => probe.task === task);
  // What an arm will be trained on is open until it is tuned, so then only the other's own shape will do.
  const isOpen =
    (!runs.reference || !runs.candidate) &&
    bothSides(mapSides(names, (arm) => searchesOf(plan, arm))).length > 0;
  const fits = (task: ProbeTask): boolean => {
    if (!trained || isOpen) return trained ? isAlike(task, trained) : !isOpen;
    return isAlike(trained, runs.candidate ?? trained) && isDeepStrictEqual(task.model, trained.model);
  };
  const rank = (task: ProbeTask): number =>
    trained ? Number(task.batch === trained.recipe.batch) : (recordOf(task)?.n_params ?? 0);
  const [swept] = ofArm.reference
    .filter(fits)
    .sort((a, b) => rank(b) - rank(a))
    .flatMap((reference) =>
      ofArm.candidate
        .filter((task) => isAlike(task, reference))
        .map((candidate) => ({ reference, candidate })),
    );
  const pair = own.reference && own.candidate ? own : swept;
  const [reference, candidate] = [pair?.reference, pair?.candidate].map(recordOf);
  return reference && candidate ? { reference, candidate } : null;
}

function peakOf(probes: Sides<ProbeRecord>): Savings["peakBytes"] {
  const peak = change(mapSides(probes, (probe) => probe.peak_bytes));
  // A CPU's peak and a GPU's count different things.
  const onCpu = mapSides(probes, ({ environment }) => environment.device === "cpu");
  if (!peak || onCpu.reference !== onCpu.candidate) return null;
  const shapes = mapSides(
    probes,
    ({ model, task: { batch, context } }): ProbeShape => ({ model, batch, context }),
  );
  const own = isDeepStrictEqual(shapes.reference, shapes.candidate)
    ? {}
    : { candidateShape: shapes.candidate };
  return { ...peak, ...shapes.reference, device: probes.reference.environment.device, ...own };
}

function stepTimeOf(probes: Sides<ProbeRecord>): Savings["stepMs"] {
  const { model, environment } = probes.reference;
  const time = change(mapSides(probes, (probe) => probe.step_ms));
  if (!time || environment.device !== probes.candidate.environment.device) return null;
  return { ...time, model, device: environment.device };
}

const deviceOf = ({ environment }: Run): string | undefined => environment.device;

/**
 * A cost on the device that measured most runs of both arms, even where results are pooled over devices.
 * Diverged runs are left out: they stop early, and their speed is not that of healthy training.
 */
function onOneDevice(all: Sides<Run[]>, cost: keyof Costs) {
  const [best] = distinct(bothSides(all).flatMap((run) => deviceOf(run) ?? []))
    .map((device) => {
      const runs = mapSides(all, (side) =>
        side.filter((run) => deviceOf(run) === device && !hasDiverged(run) && run.costs[cost]),
      );
      const values = mapSides(runs, (side) => side.map((run) => run.costs[cost] as number));
      return { device, runs, values, fewer: Math.min(runs.reference.length, runs.candidate.length) };
    })
    .sort((a, b) => b.fewer - a.fewer);
  return best?.fewer ? best : null;
}

/** The runs of the launches that ran both arms. A time from another day or machine is no baseline. */
function tookTurns(all: Sides<Run[]>): Sides<Run[]> {
  const launches = mapSides(all, (side) => new Set(side.map(({ launch }) => launch)));
  return mapSides(all, (side) =>
    side.filter(({ launch }) => launches.reference.has(launch) && launches.candidate.has(launch)),
  );
}

/** Runs of one seed are made side by side, so pairing them cancels the machine's drift. */
function timingOf(all: Sides<Run[]>, cost: keyof Costs): Timing | null {
  const found = onOneDevice(tookTurns(all), cost);
  const medians = found && change(mapSides(found.values, median));
  if (!found || !medians) return null;
  const logs = mapSides(
    found.runs,
    (side) =>
      new Map(
        side
          .filter(({ role }) => role === "seed")
          .map((run) => [run.pairKey, Math.log(run.costs[cost] as number)]),
      ),
  );
  const ratios = [...logs.candidate].flatMap(([seed, log]) =>
    logs.reference.has(seed) ? log - (logs.reference.get(seed) as number) : [],
  );
  const values = mapSides(logs, (side) => [...side.values()]);
  const estimate = values.candidate.length > 1 && estimateGap(ratios, values);
  if (!estimate) return { ...medians, device: found.device, ci95: null, differs: false };
  // The interval is about the mean ratio. It is stretched where the ratio of the medians lies outside it.
  const ends = [...interval(estimate, 0.95).map(Math.expm1), medians.change];
  const ci95: Interval = [Math.min(...ends), Math.max(...ends)];
  return {
    ...medians,
    device: found.device,
    ci95,
    differs: (ci95[0] > 0 || ci95[1] < 0) && !isSame(medians),
  };
}

function change({ reference, candidate }: Sides<number | null>): Change | null {
  return reference && candidate ? { reference, candidate, change: candidate / reference - 1 } : null;
}

/** Warns when two arms were timed on different devices, or trained by different engines. */
function warnOfTimings(runs: Sides<Run[]>, probes: Sides<ProbeRecord> | null): Warning[] {
  const warnings: Warning[] = [];
  const probed = probes
    ? [probes.reference, probes.candidate].map(({ environment }) => environment.device)
    : [];
  const devices = distinct([...bothSides(runs).flatMap((run) => deviceOf(run) ?? []), ...probed]);
  if (devices.length > 1) {
    const message = `Timings come from different devices: ${list(devices)}. Only those of one device are compared.`;
    warnings.push({ code: "unlike-timings", message, blocks: false });
  }
  if (runs.reference.length > 0 && runs.candidate.length > 0 && tookTurns(runs).reference.length === 0) {
    const message =
      "Speed is not compared, as the two arms did not take turns on one machine. Add a seed to both, and run the study.";
    warnings.push({ code: "unlike-timings", message, blocks: false });
  }
  const engines = mapSides(runs, (side) => {
    const names = side.flatMap(({ record }) =>
      record?.engine === "plain" ? "eager" : (record?.engine ?? []),
    );
    return list(distinct(names).sort());
  });
  if (engines.reference && engines.candidate && engines.reference !== engines.candidate) {
    const message =
      `${runs.candidate[0]?.arm} trained on the ${engines.candidate} engine and ${runs.reference[0]?.arm} on the ` +
      `${engines.reference} engine, which alone can change the speed.`;
    warnings.push({ code: "unlike-timings", message, blocks: false });
  }
  return warnings;
}
