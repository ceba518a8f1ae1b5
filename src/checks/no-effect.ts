/** A setting that silently has no effect makes two arms one, and then nothing was tested. */

import { isDeepStrictEqual } from "node:util";
import { cross } from "d3-array";
import type { Results, Run } from "../core/results";
import { differByRounding, earlyDistance } from "../stats/closeness";
import { hasDiverged } from "../stats/divergence";
import { mean, median } from "../stats/moments";
import { savingsOf } from "../stats/savings";
import { lastStep } from "../stats/series";
import { bothSides, findPartners, mapSides, type Sides } from "../stats/sides";
import { findMismatches } from "../stats/storage";
import { changedSettings } from "../stats/words/arms";
import { distinct } from "../stats/words/numbers";
import type { Findings, Sample } from "./check";

/** A cost that moves by less than this share has not changed. */
const LEAST_CHANGE = 0.02;
/** Peaks that are sampled from outside differ by this much between runs of a brief script. */
const SAMPLING_NOISE = 32 * 2 ** 20;
/** And their wall times by this many seconds, on a busy machine. */
const START_UP_NOISE = 1;

/** On every seed, the two arms ran the same command on the same files and packages: a branch that no run reads. */
export function readsTheSame({ partners, study, names }: Sample): boolean {
  const isSame = ({ reference, candidate }: Sides<Run>): boolean =>
    reference.fingerprint !== undefined && reference.fingerprint === candidate.fingerprint;
  const changes = study ? changedSettings(study.plan, names) : [];
  return changes.join() === "files from" && partners.length > 0 && partners.every(isSame);
}

/** What our own trainer read from the live model and optimizer. */
function liveFacts({ record }: Run): unknown {
  const { storage, state_check, implementation, engine, transforms, task } = record ?? {};
  return [storage, state_check, implementation, engine, transforms, task?.gpus, task?.parallel];
}

function changesCosts(study: Results, names: Sides<string>, runs: Sides<Run[]>): boolean {
  const { tokensPerSecond, wallSeconds, peakBytes } = savingsOf(study, names);
  const isBeyond = (ends: number[] | null | undefined): boolean =>
    Boolean(ends?.every((end) => end > LEAST_CHANGE) || ends?.every((end) => end < -LEAST_CHANGE));
  const arePeaksApart = (["peakGpuBytes", "peakHostBytes"] as const).some((cost) => {
    const peakOf = ({ costs }: Run): number => costs[cost] ?? Number.NaN;
    const gaps = cross(runs.candidate, runs.reference, (ours, theirs) => peakOf(ours) - peakOf(theirs));
    const usual = median(runs.reference.map(peakOf));
    return isBeyond(gaps.map((gap) => gap / usual)) && Math.abs(median(gaps)) > SAMPLING_NOISE;
  });
  const areTimesApart =
    wallSeconds && Math.abs(wallSeconds.candidate - wallSeconds.reference) > START_UP_NOISE;
  const changes = [
    tokensPerSecond?.ci95,
    areTimesApart ? wallSeconds.ci95 : null,
    peakBytes && [peakBytes.change],
  ];
  return arePeaksApart || changes.some(isBeyond);
}

/** Runs that record no seed are matched by the level of their curves. */
function matchUp(runs: Sides<Run[]>): Sides<Run>[] {
  const bySeed = findPartners(runs);
  if (bySeed.length > 0 || runs.reference.length !== runs.candidate.length) return bySeed;
  const level = ({ train, val }: Run): number =>
    mean((train.steps.length > 0 ? train : val).values.subarray(0, 100));
  const { reference, candidate } = mapSides(runs, (side) => side.toSorted((a, b) => level(a) - level(b)));
  return reference.map((run, index) => ({ reference: run, candidate: candidate[index] as Run }));
}

function areTwins({ study, design }: Sample, names: Sides<string>, all: Sides<Run[]>): boolean {
  const runs = mapSides(all, (side) => side.filter((run) => run.role === "seed" && !run.listed));
  if (bothSides(runs).some(hasDiverged)) return false;
  const pairs = matchUp(runs);
  const isLonger =
    design.at !== undefined && pairs.some((pair) => lastStep(pair.reference) !== lastStep(pair.candidate));
  const onMetric = (name: string) =>
    pairs.map((pair) => mapSides(pair, (run) => ({ ...run, val: run.metrics[name] ?? run.val })));
  const others = study?.plan.metrics.slice(1).map(({ name }) => onMetric(name)) ?? [];
  if (isLonger || ![pairs, ...others].every(differByRounding)) return false;
  // Where seeds hardly differ either, closeness shows nothing.
  const [reference, candidate] = runs.reference;
  const seedNoise = reference && candidate ? earlyDistance({ reference, candidate }) : Infinity;
  if (seedNoise <= 1 && mean(pairs.map((pair) => earlyDistance(pair))) > seedNoise / 4) return false;
  const agreeIn = (fact: (run: Run) => unknown): boolean =>
    pairs.every((pair) => isDeepStrictEqual(fact(pair.reference), fact(pair.candidate)));
  if (!agreeIn(liveFacts)) return false;
  if (!study?.plan.tasks.length) return true;
  // New code may well compute the same.
  const changes = changedSettings(study.plan, names).join();
  const isCodeAlone = changes === "files from" || (!changes && agreeIn((run) => run.command?.task.command));
  return !isCodeAlone && !changesCosts(study, names, runs);
}

export function* noEffect(sample: Sample): Findings {
  const { study, names, runs } = sample;
  // An arm may also be an earlier candidate under another name.
  const arms = study?.plan.arms.map(({ name }) => name) ?? [];
  const earlier = arms.slice(0, arms.indexOf(names.candidate)).filter((arm) => arm !== names.reference);
  const twin = [names.reference, ...earlier].find((reference, place) => {
    const theirs = place > 0 && study ? study.runs.filter(({ arm }) => arm === reference) : runs.reference;
    return areTwins(sample, { ...names, reference }, { ...runs, reference: theirs });
  });
  const cause = `The curves of ${names.candidate} and ${twin} differ by no more than rounding, and no change of time or memory shows.`;
  const cure =
    'Check that the setting that tells them apart took effect. If they should compute the same, accept "no-effect".';
  if (twin !== undefined) yield { cause, cure };
  for (const side of ["candidate", "reference"] as const) {
    const found = distinct(runs[side].flatMap(({ record }) => (record ? findMismatches(record) : [])));
    const cause = `${names[side]} is not stored as it claims: ${found.join("; ")}.`;
    if (found.length > 0) yield { cause, cure: "Check the optimizer's version and its arguments." };
  }
}
