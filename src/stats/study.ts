import { isDeepStrictEqual } from "node:util";
import { type Metric, metricWithValues, POINTS } from "../core/metric";
import type { Plan, Trial } from "../core/plan";
import type { Results, Run } from "../core/results";
import { byScale } from "../core/scales";
import { corpusOf, findIncomparable, metricOf, plannedIds, seedTasks, seedTrials } from "../core/tasks";
import { divergenceOf, scoreOf } from "./divergence";
import { describeGain, findOtherTokens, warnOfCuts, warnOfOverlap, warnOfSmallGain } from "./finetuning";
import { poolRuns } from "./guards/environments";
import { warnOfChanges } from "./guards/history";
import { warnOfDivergedRepeats, warnOfMissing, warnOfReadings } from "./guards/missing";
import { warnOfRepeatedData, warnOfWarmup, warnOfWeights } from "./guards/settings";
import { warnOfStorage } from "./guards/storage";
import { warnOfTwins } from "./guards/twins";
import { type Design, judge } from "./judge";
import { decideInOrder, firstLook, pairsInOrder } from "./sequential";
import { valueAt } from "./series";
import { bothSides, mapSides, type Side } from "./sides";
import { findSpeedup } from "./speedup";
import { holm } from "./t-test";
import { checkTuning, warnOfNearTies } from "./tuning";
import type { Comparison, Findings, Sequential, Sides } from "./types";
import { describeChanges } from "./words/arms";
import { putIntoWords } from "./words/verdict";

/** Each candidate arm of a study judged against its reference, scale by scale, in the study's order. */
export function compareStudy(results: Results): Comparison[] {
  return byScale(markDiverged(results)).flatMap((part) => {
    const all = armPairs(part.plan).flatMap((names) => compareArms(part, names) ?? []);
    const several = all.filter(({ p }) => p !== null).length > 1;
    const adjusted = several ? holm(all.map(({ p }) => p)) : [];
    return all.map((findings, index) =>
      putIntoWords({ ...findings, pHolm: adjusted[index] ?? null, speedup: findSpeedup(part, findings) }),
    );
  });
}

/** Each candidate with its reference. */
export function armPairs({ arms }: Plan): Sides<string>[] {
  return arms.flatMap(({ name, reference }) => (reference === null ? [] : [{ reference, candidate: name }]));
}

/** The results, with each run's `divergence` set to what its record or its curves show. */
export function markDiverged(results: Results): Results {
  const metric = metricOf(results.plan);
  return { ...results, runs: results.runs.map((run) => ({ ...run, divergence: divergenceOf(run, metric) })) };
}

/** Two scripts may log one share in two ways. */
function findMixedScales(metric: Metric, runs: Sides<Run[]>, names: Sides<string>): string | undefined {
  const tops = mapSides(runs, (side) =>
    side.map(({ val }) => val.values.reduce((a, b) => Math.max(a, b), 0)),
  );
  if (metricWithValues(metric, bothSides(tops)).unit !== POINTS) return undefined;
  const [low, high] = tops.reference.every((top) => top <= 1)
    ? (["reference", "candidate"] as const)
    : (["candidate", "reference"] as const);
  const isMixed =
    tops[low].some((top) => top > 0) &&
    tops[low].every((top) => top <= 1) &&
    tops[high].every((top) => top > 10);
  return isMixed
    ? `${metric.name} is in percent for ${names[high]}, but never above 1 for ${names[low]}. Log both on one scale.`
    : undefined;
}

/** Null when the study plans no runs of these arms, as one of probes alone does. */
function compareArms(results: Results, names: Sides<string>): Findings | null {
  const { plan } = results;
  const trials = mapSides(names, (arm) => seedTrials(plan, arm));
  const finished = mapSides(names, (arm) => results.runs.filter((run) => run.arm === arm));
  const tuning = checkTuning(results, names);
  if (bothSides(trials).length + bothSides(finished).length === 0 && !tuning.obstacle) return null;

  const { done, sequential } = stopInOrder(results, names, finished);
  const planned = plannedEnds(trials, done) ?? (sequential || tuning.obstacle ? "last" : undefined);
  const isShort = ({ divergence, val }: Run, side: Side): boolean =>
    !divergence &&
    planned !== undefined &&
    (planned === "last" ? val.steps.length === 0 : valueAt(val, planned[side]) === null);
  const short = mapSides(done, (runs, side) => runs.filter((run) => isShort(run, side)));
  const complete = mapSides(done, (runs, side) => runs.filter((run) => !isShort(run, side)));
  const { runs, obstacle, warnings: unpooled } = poolRuns(complete, plan.poolEnvironments);
  const tasks = mapSides(names, (arm) => seedTasks(plan, arm)[0]);
  const unlike =
    (tasks.reference && tasks.candidate && findIncomparable(plan, tasks.reference, tasks.candidate)) ||
    findOtherTokens(bothSides(runs));
  const hindrance = sequential && checkSequence(sequential, bothSides(runs).length < bothSides(done).length);
  const findings = judge(runs, {
    names,
    judged: metricOf(plan),
    margin: metricOf(plan).margin ?? undefined,
    planned,
    deliberate: bothSides(trials).length > 0,
    maxPairs: sequential?.max,
    obstacle: tuning.obstacle ?? obstacle ?? hindrance ?? undefined,
    refusal: unlike
      ? `The losses cannot be compared: they are scored ${unlike}. Validate both arms on the same tokens.`
      : findMixedScales(metricOf(plan), runs, names),
  });

  const ids = mapSides(names, (arm) => plannedIds(plan, arm));
  const changes = warnOfChanges(results.history, ids, metricOf(plan).margin ?? 0.01);
  const repeated = (["candidate", "reference"] as const).flatMap((side) =>
    tasks[side]
      ? warnOfRepeatedData(tasks[side], findings.steps?.[side] ?? 0, corpusOf(plan, tasks[side]))
      : [],
  );
  const sameModel = isDeepStrictEqual(tasks.reference?.model, tasks.candidate?.model);
  // A reference that stops early has more seeds for the sake of other candidates.
  const isShared = plan.arms.some(({ name, sequential }) => name === names.reference && sequential);
  const warnings = [
    ...(sequential?.stopped ? [] : warnOfMissing(results, names, bothSides(trials), bothSides(short))),
    ...tuning.warnings,
    ...warnOfNearTies(results, findings),
    ...warnOfReadings(bothSides(runs)),
    ...warnOfDivergedRepeats(bothSides(done)),
    ...changes,
    ...warnOfStorage(names.candidate, done.candidate),
    ...warnOfStorage(names.reference, done.reference),
    ...warnOfTwins(done.candidate, rivalRuns(results, names)),
    ...unpooled,
    ...warnOfOverlap(tasks.candidate && corpusOf(plan, tasks.candidate)),
    ...warnOfCuts(runs),
    ...warnOfSmallGain(findings, runs),
    ...repeated.slice(0, 1),
    ...warnOfWarmup([tasks.reference ?? [], tasks.candidate ?? []].flat()),
    ...(sameModel ? warnOfWeights(findings.pairs, runs) : []),
    ...findings.warnings.filter(({ code }) => code !== "unpartnered-runs" || !isShared),
  ];
  const scale = plan.arms[0]?.scale ?? null;
  return {
    ...findings,
    scale,
    subject: describeChanges(plan, names),
    notes: [...findings.notes, ...describeGain(findings, runs)],
    sequential,
    exploratory: changes.length > 0,
    warnings,
  };
}

/** For a candidate that stops early, the runs up to its stopping point; else all. */
function stopInOrder(
  results: Results,
  names: Sides<string>,
  finished: Sides<Run[]>,
): { done: Sides<Run[]>; sequential: Sequential | null } {
  const { max, pairs: inOrder } = pairsInOrder(results, names);
  if (max === 0) return { done: finished, sequential: null };
  const { pairs, stopped } = decideInOrder(results, names);
  const counted = inOrder.slice(0, pairs);
  const done = mapSides(finished, (runs, side) => [
    ...counted.map((pair) => pair[side]),
    ...runs.filter(({ role }) => role !== "seed"),
  ]);
  const past = finished.candidate
    .filter((run) => !done.candidate.includes(run))
    .map((run) => ({
      label: run.label,
      loss: scoreOf(run, metricOf(results.plan)),
      divergence: run.divergence,
    }));
  return { done, sequential: { max, pairs, stopped, past } };
}

/** Why the pairs of a study that stops early allow no test. */
function checkSequence({ max, pairs }: Sequential, lacksRuns: boolean): string | null {
  if (lacksRuns) return "Seeds count in their planned order, and some of them had to be left out.";
  return pairs < firstLook(max)
    ? `The first test is made at ${firstLook(max)} pairs in planned order, and there ${pairs === 1 ? "is" : "are"} ${pairs}.`
    : null;
}

/** The step that each arm is to reach; none under a time budget. A command decides its own length. */
function plannedEnds(trials: Sides<Trial[]>, runs: Sides<Run[]>): Design["planned"] {
  if (bothSides(trials).some(({ kind }) => kind === "command")) return "last";
  const { reference, candidate } = mapSides(trials, (side, name) => [
    ...new Set([
      ...side.map((trial) =>
        trial.kind === "run" && trial.timeBudgetS === null ? trial.recipe.steps : null,
      ),
      ...runs[name].map(({ plannedSteps }) => plannedSteps),
    ]),
  ]);
  const [ours, theirs] = [candidate[0] ?? null, reference[0] ?? null];
  if (ours === null || theirs === null || reference.length + candidate.length > 2) return undefined;
  return { reference: theirs, candidate: ours };
}

/** The reference's runs and those of earlier arms, so that two look-alike arms are reported once. */
function rivalRuns({ plan, runs }: Results, names: Sides<string>): Run[] {
  const arms = plan.arms.map(({ name }) => name);
  const rivals = new Set([names.reference, ...arms.slice(0, arms.indexOf(names.candidate))]);
  return runs.filter(({ arm }) => rivals.has(arm));
}
