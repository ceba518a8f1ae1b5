/** From a sample to its comparison: the checks, the decision, the figures, and then the words. */

import { type Found, runChecks } from "../checks";
import type { Sample } from "../checks/check";
import { readsTheSame } from "../checks/no-effect";
import { worseSign } from "../core/metric";
import type { Run } from "../core/results";
import { findParting } from "../stats/closeness";
import { type Decision, decide, type Evidence, shareOfLook } from "../stats/decision";
import { hasDiverged } from "../stats/divergence";
import { evidenceOf, type Gap } from "../stats/measure";
import { finiteOrNull } from "../stats/moments";
import { planSeeds } from "../stats/power";
import { endOf } from "../stats/reading";
import { between, follow, read, TRAIN_WINDOW } from "../stats/series";
import { bothSides, mapSides } from "../stats/sides";
import type { Comparison, Figures, Outcome, Sides } from "../stats/types";
import { LOSS_NAMES } from "../stats/words/metric";
import { distinct } from "../stats/words/numbers";
import { findYardsticks, stepsWorth } from "../stats/yardsticks";
import { describeDetails } from "./details";
import { explain, headline } from "./headline";

export interface Judged extends Decision {
  /** Without the figures that a check hides. */
  sample: Sample;
  found: Found[];
  /** Those that block, and that the user has not accepted. */
  blocking: Found[];
  /** The decision, with the test made at a share of its level. */
  at(share: number): Decision;
}

const NO_GAP: Gap = {
  gap: null,
  pairs: [],
  values: { reference: [], candidate: [] },
  estimate: null,
  test: null,
};
const NO_HARM: Evidence = { harm90: [0, 0], harm95: [0, 0] };

export function judge(measured: Sample, accept: string[]): Judged {
  const found = runChecks(measured);
  const hidden = found.map(({ hides }) => hides);
  const untested = hidden.includes("interval") && { estimate: null, test: null };
  const sample = { ...measured, ...(hidden.includes("gap") ? { ...NO_GAP, atEnds: null } : untested) };
  const blocking = found.filter(({ blocks, code }) => blocks && !accept.includes(code));
  const blocks = blocking.flatMap((finding) => finding.blocks ?? []);
  const isSame = readsTheSame(sample) && !bothSides(sample.runs).some(hasDiverged);
  const at = (share: number): Decision =>
    decide(isSame ? NO_HARM : evidenceOf(sample, share), sample.margin, blocks);
  return { ...at(1), sample, found, blocking, at };
}

export function outcomeOf(run: Run, loss: number | null | undefined): Outcome {
  const divergence = hasDiverged(run)
    ? ((run.listed ? null : run.divergence) ?? { onset: null, stop: null })
    : null;
  return { label: run.label, loss: loss ?? null, divergence };
}

function onlyValue<T>(values: (T | undefined)[]): T | null {
  return distinct(values).length === 1 ? (values[0] ?? null) : null;
}

/** Where each side was read, if it has one such step. */
function stepsOf({ steps, runs, scores, series, race }: Sample): Sides<number> | null {
  if (steps || race) return steps;
  const ends = mapSides(runs, (side) =>
    onlyValue(side.filter((run) => scores.has(run)).map((run) => endOf(run, series))),
  );
  const { reference, candidate } = ends;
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
function seedsOf({
  sample,
  answer,
}: Judged): Pick<Figures, "seedsNeeded" | "seedsNeededRange" | "seedsIfEqual"> {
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

/** All of a comparison but its words, and but what only a whole study can say. */
export function figuresOf(judged: Judged): Figures {
  const { sample, answer, verdict, showsGain, found, blocking } = judged;
  const { names, design, runs, scores, values, series, gap, test, atEnds, compared } = sample;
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
  return {
    ...names,
    scale: sample.study?.plan.arms[0]?.scale ?? null,
    subject: null,
    answer,
    verdict,
    showsGain,
    holdsTogether: answer === "yes",
    accepted: distinct(found.filter((one) => one.blocks && !blocking.includes(one)).map(({ code }) => code)),
    warnings: found.map((one) => ({
      code: one.code,
      message:
        `${one.cause} ${one.blocks && !blocking.includes(one) ? `Accepted as "${one.code}".` : one.cure}`.trim(),
      blocks: blocking.includes(one),
    })),
    metric:
      LOSS_NAMES.has(design.judged.name) && !design.isPlanned
        ? `${listed ? "final" : series}_loss`
        : design.judged.name,
    better: compared.better,
    assumed: design.judged.assumed,
    unit: compared.unit,
    series: listed ? null : series,
    averaged: !listed && series === "train" && all.some(isAveraged),
    step: steps && steps.reference === steps.candidate ? steps.reference : null,
    steps,
    target: sample.race?.target ?? null,
    heldOutTokens: steps && series === "val" ? onlyValue(all.map(({ record }) => record?.eval_tokens)) : null,
    paired,
    n: mapSides(runs, (side) => (test && paired ? pairs.length : side.length)),
    nUsed: mapSides(values, (side) => (gap === null ? 0 : paired ? pairs.length : side.length)),
    gap,
    ci90: test?.interval(0.9) ?? null,
    ci95: test?.interval(0.95) ?? null,
    p: test?.pValue() ?? null,
    pHolm: null,
    margin: sample.margin,
    marginIsDefault: design.margin === null,
    atEnds: atEnds && { gap: atEnds.gap, ci90: (test && atEnds.test?.interval(0.9)) ?? null },
    parting: sharesSeed && !listed && !all.some(hasDiverged) ? findParting({ reference, candidate }) : null,
    look: design.look ?? 1,
    ...scaleOf(sample, steps),
    ...seedsOf(judged),
    speedup: null,
    sequential: null,
    provisional: !design.isPlanned,
    exploratory: found.some(({ code }) => code === "exploratory"),
    runs: mapSides(runs, (side) =>
      side.map((run) => ({
        ...outcomeOf(run, scores.get(run)),
        ...(sample.race?.estimated.includes(run) && { estimated: true as const }),
      })),
    ),
    pairs: paired ? pairs : [],
    lonePair: paired ? null : (pairs[0] ?? null),
  };
}

export function inWords(figures: Figures, sample: Sample): Comparison {
  const { candidate, reference, answer, verdict, ...rest } = figures;
  const words = { headline: headline(figures, sample), reason: explain(figures, sample) };
  return {
    candidate,
    reference,
    answer,
    verdict,
    ...words,
    details: describeDetails(figures, sample),
    ...rest,
  };
}
