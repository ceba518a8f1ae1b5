/** A judged sample as a comparison: its figures, and then their words. */

import type { Sample } from "../checks/check";
import { worseSign } from "../core/metric";
import type { Run } from "../core/results";
import { findParting } from "../stats/closeness";
import { shareOfLook } from "../stats/decision";
import { hasDiverged, scoreOf } from "../stats/divergence";
import { finiteOrNull } from "../stats/moments";
import { planSeeds } from "../stats/power";
import { between, endOf, follow, read, TRAIN_WINDOW } from "../stats/series";
import { bothSides, mapSides, type Sides } from "../stats/sides";
import { findSpeedup } from "../stats/speedup";
import type { Comparison, Figures, Outcome } from "../stats/types";
import { describeChanges } from "../stats/words/arms";
import { LOSS_NAMES } from "../stats/words/metric";
import { distinct, sentences } from "../stats/words/numbers";
import { findYardsticks, stepsWorth } from "../stats/yardsticks";
import { describeDetails } from "./details";
import { describeVerdict } from "./headline";
import type { Judged } from "./judge";
import type { Stop } from "./stopping";

function outcomeOf(run: Run, loss: number | null = null, estimated: Run[] = []): Outcome {
  const { onset = null, stop = null } = (run.listed ? null : run.divergence) ?? {};
  const divergence = hasDiverged(run) ? { onset, stop } : null;
  return { label: run.label, loss, divergence, ...(estimated.includes(run) && { estimated: true }) };
}

function onlyValue<T>(values: (T | undefined)[]): T | null {
  return distinct(values).length === 1 ? (values[0] ?? null) : null;
}

/** Where each side was read, if it has one such step. */
function stepsOf({ steps, runs, scores, series, race }: Sample): Sides<number> | null {
  if (steps || race) return steps;
  const { reference, candidate } = mapSides(runs, (side) =>
    onlyValue(side.filter((run) => scores.has(run)).map((run) => endOf(run, series))),
  );
  return reference === null || candidate === null ? null : { reference, candidate };
}

/** What the gap amounts to: in seed noise, in perplexity and in steps. */
function scaleOf(sample: Sample, steps: Sides<number> | null) {
  const { gap, runs, finished, scores, series, compared, judged } = sample;
  const seeds = runs.reference.filter((run) => scores.has(run));
  const extras = finished.reference.filter((run) => run.role !== "seed" && !hasDiverged(run));
  const values = [...seeds, ...extras].flatMap((run): [Run, number][] => {
    const value = scores.get(run) ?? read(run, series, sample.steps?.reference ?? endOf(run, series));
    return value === null ? [] : [[run, value]];
  });
  const yardsticks = findYardsticks(new Map(values));
  const seedNoise = yardsticks.find(({ kind }) => kind === "seed")?.sd ?? null;
  const nats = compared.better === "higher" ? undefined : { nats: 1, bits: Math.LN2 }[compared.unit ?? ""];
  const curve = steps ? follow(seeds, series, steps.reference) : [];
  return {
    yardsticks,
    seedNoise,
    gapInSeedNoise: gap === null || !seedNoise ? null : finiteOrNull(gap / seedNoise),
    gapInPerplexity: gap === null || !nats ? null : finiteOrNull(Math.expm1(gap * nats)),
    gapInSteps: gap === null ? null : stepsWorth(gap, curve, worseSign(judged)),
  };
}

/** More seeds for an undecided study would be another look at it. */
function seedsOf({ sample, answer }: Judged) {
  const { estimate, test, compared, margin, values, design, trials } = sample;
  if (!estimate) return { seedsNeeded: null, seedsNeededRange: null, seedsIfEqual: null };
  const distance = Math.abs(margin - worseSign(compared) * estimate.gap);
  const isOpen = answer === "undecided";
  const share = isOpen && trials.candidate.length > 0 ? shareOfLook((design.look ?? 1) + 1) : 1;
  const fewest = isOpen ? Math.min(values.reference.length, values.candidate.length) + 1 : 2;
  const mayBeEqual = distance < margin && (test?.pValue() ?? 0) > 0.1;
  const seedsIfEqual = mayBeEqual ? planSeeds(estimate, margin, share, fewest).seedsNeeded : null;
  return { ...planSeeds(estimate, distance, share, fewest), seedsIfEqual };
}

/** What only a whole study can say of one of its comparisons. */
type InStudy = Partial<Pick<Comparison, "holdsTogether" | "pHolm">> & { stop?: Stop | null };

export function comparisonOf(judged: Judged, inStudy: InStudy = {}): Comparison {
  const { sample, answer, verdict, showsGain, found, blocking } = judged;
  const { holdsTogether = answer === "yes", pHolm = null, stop } = inStudy;
  const { study, names, design, runs, scores, values, series, gap, test, atEnds, compared, race } = sample;
  const all = bothSides(runs);
  const listed = all.some((run) => run.listed);
  const steps = listed ? null : stepsOf(sample);
  const pairs = sample.pairs.map((pair) => ({ ...mapSides(pair, ({ label }) => label), gap: pair.gap }));
  const paired = pairs.length >= 2;
  const isAveraged = (run: Run): boolean => {
    const end = steps?.reference ?? endOf(run, series);
    return !run.trainIsMean && between(run.train, end - TRAIN_WINDOW, end).steps.length > 1;
  };
  const [reference, candidate] = all;
  const isLone = reference && candidate && runs.reference.length === 1 && runs.candidate.length === 1;
  const sharesSeed = isLone && distinct(all.flatMap(({ pairKey }) => pairKey ?? [])).length < 2;
  const accepted = found.filter((one) => one.blocks && !blocking.includes(one));
  const isHeldOut = steps && series === "val" && LOSS_NAMES.has(design.judged.name);
  const namesLoss = LOSS_NAMES.has(design.judged.name) && !design.isPlanned;
  const past = sample.past.flatMap((run) =>
    hasDiverged(run) ? [] : outcomeOf(run, scoreOf(run, sample.judged)),
  );
  const lead = { candidate: names.candidate, reference: names.reference, answer, verdict };
  const figures: Figures = {
    ...lead,
    scale: study?.plan.arms[0]?.scale ?? null,
    subject: study && describeChanges(study.plan, names),
    showsGain,
    holdsTogether,
    accepted: distinct(accepted.map(({ code }) => code)),
    warnings: found.map((one) => ({
      code: one.code,
      message: sentences(one.cause, accepted.includes(one) ? `Accepted as "${one.code}".` : one.cure),
      blocks: blocking.includes(one),
    })),
    metric: namesLoss ? `${listed ? "final" : series}_loss` : design.judged.name,
    better: compared.better,
    assumed: design.judged.assumed,
    unit: compared.unit,
    series: listed ? null : series,
    averaged: !listed && series === "train" && all.some(isAveraged),
    step: steps && steps.reference === steps.candidate ? steps.reference : null,
    steps,
    target: race?.target ?? null,
    heldOutTokens: isHeldOut ? onlyValue(all.map(({ record }) => record?.eval_tokens)) : null,
    paired,
    n: mapSides(runs, (side) => (test && paired ? pairs.length : side.length)),
    nUsed: mapSides(values, (side) => (gap === null ? 0 : paired ? pairs.length : side.length)),
    gap,
    ci90: test?.interval(0.9) ?? null,
    ci95: test?.interval(0.95) ?? null,
    p: test?.pValue() ?? null,
    pHolm,
    margin: sample.margin,
    marginIsDefault: design.margin === null,
    atEnds: atEnds && { gap: atEnds.gap, ci90: (test && atEnds.test?.interval(0.9)) ?? null },
    parting: sharesSeed && !listed && !all.some(hasDiverged) ? findParting({ reference, candidate }) : null,
    look: design.look ?? 1,
    ...scaleOf(sample, steps),
    ...seedsOf(judged),
    speedup: study && findSpeedup(study, sample),
    sequential: stop ? { max: stop.max, pairs: stop.pairs, stopped: stop.stopped, past } : null,
    provisional: !design.isPlanned,
    exploratory: found.some(({ code }) => code === "exploratory"),
    runs: mapSides(runs, (side) => side.map((run) => outcomeOf(run, scores.get(run), race?.estimated))),
    pairs: paired ? pairs : [],
    lonePair: paired ? null : (pairs[0] ?? null),
  };
  return {
    ...lead,
    ...describeVerdict(figures, sample),
    details: describeDetails(figures, sample),
    ...figures,
  };
}
