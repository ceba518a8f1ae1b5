import { isDeepStrictEqual } from "node:util";
import { cross, greatest, intersection, least } from "d3-array";
import type { ProbeTask, RunTask } from "../core/plan";
import type { BytesByDtype, ProbeRecord, RunRecord } from "../core/records";
import type { Costs, Results, Run } from "../core/results";
import { byScale } from "../core/scales";
import { armPairs, describeRanks, modelName, searchesOf, seedTasks } from "../core/tasks";
import { hasDiverged, markDiverged } from "./divergence";
import { median, sum } from "./moments";
import { bothSides, findPartners, mapSides, SIDES, type Sides } from "./sides";
import { estimateGap, interval } from "./t-test";
import type { Change, Interval, Savings, Timing } from "./types";
import { distinct, list, sentences } from "./words/numbers";
import { describeMemory, describeSpeed, isSame } from "./words/savings";

/** Measured bytes per parameter, by what holds them. */
export function bytesPerParameter({ storage, n_params }: Pick<RunRecord, "storage" | "n_params">) {
  const share = (bytes: BytesByDtype): number => sum(Object.values(bytes)) / n_params;
  const [weights, gradients] = [share(storage.weights), share(storage.gradients)];
  const optimizer = share(storage.optimizer);
  return { weights, gradients, optimizer, total: weights + gradients + optimizer };
}

/** The memory and time that each candidate arm saves over its reference, in the study's order. */
export function summarizeSavings(results: Results): Savings[] {
  const scales = byScale(markDiverged(results));
  return scales.flatMap((part) => armPairs(part.plan).map((names) => savingsOf(part, names)));
}

export function savingsOf(results: Results, names: Sides<string>): Savings {
  const runs = mapSides(names, (arm) => results.runs.filter((run) => run.arm === arm && deviceOf(run)));
  const probes = matchProbes(results, names);
  const records = mapSides(runs, (side, name) => probes?.[name] ?? side[0]?.record);
  const figures = {
    ...names,
    scale: results.plan.arms[0]?.scale ?? null,
    bytesPerParameter: change(mapSides(records, (record) => record && bytesPerParameter(record).total)),
    peakBytes: peakOf(results, runs, probes),
    tokensPerSecond: timingOf(runs, "tokensPerSecond"),
    stepMs: probes && stepTimeOf(probes),
    wallSeconds: timingOf(runs, "wallSeconds"),
    peakGpuBytes: onOneDevice(runs, "peakGpuBytes")?.medians ?? null,
    peakHostBytes: onOneDevice(runs, "peakHostBytes")?.medians ?? null,
  };
  const trained = mapSides(runs, (side, name) => side[0]?.record ?? probes?.[name]);
  const ranks = mapSides(trained, (record) => describeRanks(record?.task ?? {}, record?.environment.device));
  const spread =
    (trained.reference?.task.parallel || trained.candidate?.task.parallel) &&
    (ranks.candidate === ranks.reference
      ? `both train on ${ranks.candidate}`
      : `${names.candidate} trains on ${ranks.candidate}, and ${names.reference} on ${ranks.reference}`);
  const warnings = [...warnOfTimings(names, runs, Object.values(probes ?? {}))];
  return {
    ...figures,
    memory: sentences(describeMemory(figures), spread && `Memory is that of the fullest GPU: ${spread}.`),
    speed: sentences(describeSpeed(figures), spread && `Speed is that of the whole run: ${spread}.`),
    warnings: warnings.map((message) => ({ code: "unlike-timings", message, blocks: false })),
  };
}

/** What decides a probe's memory, beside its optimizer. */
function shapeOf(task: RunTask | ProbeTask): unknown[] {
  const { model, transform, gpus, parallel } = task;
  const { batch, context, activationCheckpointing, precision } = "recipe" in task ? task.recipe : task;
  const head = "fullPrecisionHead" in task && task.fullPrecisionHead;
  return [model, transform, gpus, parallel, batch, context, activationCheckpointing, precision, head];
}

const isAlike = (a: RunTask | ProbeTask, b: RunTask | ProbeTask): boolean =>
  isDeepStrictEqual(shapeOf(a), shapeOf(b));

/**
 * Each arm's own probe. Where the study plans none, arms that differ in the optimizer alone can take two probes of one
 * shape from a sweep of their model. One that is planned and missing has no stand-in.
 */
function matchProbes(results: Results, names: Sides<string>): Sides<ProbeRecord> | null {
  const { plan, probes, failures, pending } = results;
  const runs = mapSides(names, (arm) => seedTasks(plan, arm)[0]);
  const trained = runs.reference ?? runs.candidate;
  const tasks = [...probes, ...failures].map(({ task }) => task).concat(pending);
  const planned = tasks.filter((task) => task.kind === "probe");
  const ofArm = mapSides(runs, (run, side) =>
    planned.filter((task) =>
      run ? isDeepStrictEqual(task.optimizer, run.optimizer) : task.variant === names[side],
    ),
  );
  const own = mapSides(runs, (run, side) => run && ofArm[side].find((task) => isAlike(task, run)));
  const recordOf = (task: ProbeTask | undefined) => probes.find((probe) => probe.task === task);
  // What an arm will be trained on is open until it is tuned, so then only the other's own shape will do.
  const isTuned = Object.values(names).some((arm) => searchesOf(plan, arm).length > 0);
  const isOpen = isTuned && (!runs.reference || !runs.candidate);
  const fits = (task: ProbeTask): boolean => {
    if (!trained || isOpen) return trained ? isAlike(task, trained) : !isOpen;
    return isAlike(trained, runs.candidate ?? trained) && isDeepStrictEqual(task.model, trained.model);
  };
  const swept = cross(ofArm.reference.filter(fits), ofArm.candidate).filter(([a, b]) => isAlike(a, b));
  const nearest = greatest(swept, ([task]) =>
    trained ? Number(task.batch === trained.recipe.batch) : (recordOf(task)?.n_params ?? 0),
  );
  const pair = own.reference && own.candidate ? [own.reference, own.candidate] : nearest;
  const [reference, candidate] = pair?.map(recordOf) ?? [];
  return reference && candidate ? { reference, candidate } : null;
}

/**
 * An eager probe misses what the packed engine saves, above all in fp8. So where every seed was packed, the peaks are
 * the runs' own: each arm's least, as a worker's earlier runs can only add to it.
 */
function peakOf(
  results: Results,
  runs: Sides<Run[]>,
  probes: Sides<ProbeRecord> | null,
): Savings["peakBytes"] {
  const seeds = (all: Run[]) => all.flatMap(({ role, record }) => (role === "seed" && record) || []);
  const { reference, candidate } = mapSides(runs, (side) =>
    least(seeds(side), (record) => (record.tokens_per_s && record.peak_bytes) ?? Number.NaN),
  );
  const packed = seeds(results.runs).every(({ engine }) => engine === "packed") && reference && candidate;
  const records: Sides<RunRecord | ProbeRecord> | null = packed ? { reference, candidate } : probes;
  const peak = records && change(mapSides(records, (record) => record.peak_bytes));
  if (!peak) return null;
  // A CPU's peak and a GPU's count different things.
  const devices = mapSides(records, ({ environment }) => environment.device);
  if ((devices.reference === "cpu") !== (devices.candidate === "cpu")) return null;
  const shapes = mapSides(records, (record) => {
    const { batch, context } = "variant" in record ? record.task : record.task.recipe;
    return { model: "variant" in record ? record.model : modelName(record.task.model), batch, context };
  });
  const own = !isDeepStrictEqual(shapes.reference, shapes.candidate) && { candidateShape: shapes.candidate };
  return { ...peak, ...shapes.reference, device: devices.reference, packed: Boolean(packed), ...own };
}

function stepTimeOf(probes: Sides<ProbeRecord>): Savings["stepMs"] {
  const { model, environment } = probes.reference;
  const time = change(mapSides(probes, (probe) => probe.step_ms));
  if (!time || environment.device !== probes.candidate.environment.device) return null;
  return { ...time, model, device: environment.device };
}

const deviceOf = ({ environment }: Run | ProbeRecord): string | undefined => environment.device;

/**
 * A cost on the device that measured most runs of both arms, even where results are pooled over devices.
 * Diverged runs are left out: they stop early, and their speed is not that of healthy training.
 */
function onOneDevice(all: Sides<Run[]>, cost: keyof Costs) {
  const measured = mapSides(all, (side) => side.filter((run) => run.costs[cost] && !hasDiverged(run)));
  const choices = distinct(bothSides(all).flatMap((run) => deviceOf(run) ?? [])).map((device) => {
    const runs = mapSides(measured, (side) => side.filter((run) => deviceOf(run) === device));
    const medians = change(mapSides(runs, (side) => median(side.map((run) => run.costs[cost] as number))));
    return { device, runs, medians };
  });
  return greatest(choices, ({ runs }) => Math.min(runs.reference.length, runs.candidate.length));
}

/** The runs of the launches that ran both arms. A time from another day or machine is no baseline. */
function tookTurns(all: Sides<Run[]>): Sides<Run[]> {
  const shared = intersection(...SIDES.map((side) => all[side].map(({ launch }) => launch)));
  return mapSides(all, (side) => side.filter(({ launch }) => shared.has(launch)));
}

/** Runs of one seed are made side by side, so pairing them cancels the machine's drift. */
function timingOf(all: Sides<Run[]>, cost: keyof Costs): Timing | null {
  const found = onOneDevice(tookTurns(all), cost);
  if (!found?.medians) return null;
  const { medians, device } = found;
  const seeds = mapSides(found.runs, (side) => side.filter(({ role }) => role === "seed"));
  const logOf = (run: Run): number => Math.log(run.costs[cost] as number);
  const ratios = findPartners(seeds).map(({ reference, candidate }) => logOf(candidate) - logOf(reference));
  const logs = mapSides(seeds, (side) => side.map(logOf));
  const estimate = logs.candidate.length > 1 && estimateGap(ratios, logs);
  if (!estimate) return { ...medians, device, ci95: null, differs: false };
  // The interval is about the mean ratio. It is stretched where the ratio of the medians lies outside it.
  const ends = [...interval(estimate, 0.95).map(Math.expm1), medians.change];
  const ci95: Interval = [Math.min(...ends), Math.max(...ends)];
  return { ...medians, device, ci95, differs: (ci95[0] > 0 || ci95[1] < 0) && !isSame(medians) };
}

function change({ reference, candidate }: Sides<number | null | undefined>): Change | null {
  return reference && candidate ? { reference, candidate, change: candidate / reference - 1 } : null;
}

/** Warns when two arms were timed on different devices, or trained by different engines. */
function* warnOfTimings(names: Sides<string>, runs: Sides<Run[]>, probes: ProbeRecord[]): Generator<string> {
  const devices = distinct([...bothSides(runs), ...probes].flatMap((one) => deviceOf(one) ?? []));
  if (devices.length > 1)
    yield `Timings come from different devices: ${list(devices)}. Only those of one device are compared.`;
  if (runs.reference.length > 0 && runs.candidate.length > 0 && tookTurns(runs).reference.length === 0)
    yield "Speed is not compared, as the two arms did not take turns on one machine. Add a seed to both, and run the study.";
  const engineOf = ({ record }: Run) => record?.engine.replace("plain", "eager") ?? [];
  const { reference, candidate } = mapSides(runs, (side) => list(distinct(side.flatMap(engineOf)).sort()));
  if (reference && candidate && reference !== candidate)
    yield `${names.candidate} trained on the ${candidate} engine and ${names.reference} on the ${reference} engine, which alone can change the speed.`;
}
