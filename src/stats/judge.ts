import type { Run } from "../core/results";
import { type Endpoint, lastCommonEndpoint } from "./endpoint";
import { bothSides, type Entry, healthyRuns, isRun, lossesOf, mapSides, measure, toEntry } from "./entries";
import { warnOfRuns } from "./guards/runs";
import { warnOfSample } from "./guards/sample";
import { finiteOrNull, mean } from "./moments";
import { findPairs } from "./pairing";
import { seedsNeeded, seedsNeededRange } from "./power";
import { type Ruling, ruleOn, ruleWithoutTest } from "./rule";
import type { CurveMetric } from "./series";
import { type Estimate, pairedT, welchT } from "./t-test";
import type { Comparison, FinalLoss, Pair, Sides } from "./types";
import { findYardsticks, stepsWorth } from "./yardsticks";

/** A comparison's figures, before they are put into words. */
export type Findings = Omit<Comparison, "headline" | "reason" | "details">;

type GapTest = Ruling &
  Pick<Findings, "paired" | "n" | "gap" | "seedsNeeded" | "seedsNeededRange" | "pairs" | "lonePair">;

interface Design {
  names: Sides<string>;
  margin: number;
  paired?: boolean;
  metric?: CurveMetric;
  /** The step fixed beforehand, which every healthy run has reached. */
  plannedStep?: number;
  /** False when the sides differ in a way that rules out a test. */
  comparable?: boolean;
}

/** Applies the verdict rule. The reference's repeats and new-weights runs serve the yardsticks only. */
export function judge(sources: Sides<(Run | FinalLoss)[]>, design: Design): Findings {
  const { names, margin, plannedStep } = design;
  const unmeasured = mapSides(sources, (side) => side.filter(isSeed).map(toEntry));
  const endpoint: Endpoint | null =
    plannedStep === undefined
      ? lastCommonEndpoint(healthyRuns(bothSides(unmeasured)), design.metric)
      : { metric: "val_loss", step: plannedStep };
  const entries = mapSides(unmeasured, (side) => side.map((entry) => measure(entry, endpoint)));
  const extras = sources.reference
    .filter((run) => !isSeed(run))
    .map((run) => measure(toEntry(run), endpoint));

  const { verdict, ...test } = testGap(entries, design);
  const { gap } = test;
  const yardsticks = findYardsticks(entries.reference, extras);
  const seedNoise = yardsticks.find(({ kind }) => kind === "seed")?.sd ?? null;
  const listed = bothSides(entries).some(({ run }) => !run);
  const findings: Findings = {
    candidate: names.candidate,
    reference: names.reference,
    answer: test.noWorseThanMargin
      ? "yes"
      : test.worseThanMargin || verdict === "diverged"
        ? "no"
        : "undecided",
    verdict,
    subject: null,
    better: "lower",
    assumed: false,
    unit: "nats",
    series: listed ? null : endpoint?.metric === "train_loss" ? "train" : "val",
    steps: listed || !endpoint ? null : { reference: endpoint.step, candidate: endpoint.step },
    target: null,
    nUsed: mapSides(entries, (side) => test.pairs.length || lossesOf(side).length),
    metric: listed ? "final_loss" : (endpoint?.metric ?? design.metric ?? "val_loss"),
    step: listed ? null : (endpoint?.step ?? null),
    heldOutTokens: endpoint?.metric === "val_loss" ? heldOutTokens(bothSides(entries)) : null,
    ...test,
    pHolm: null,
    margin,
    seedNoise,
    gapInSeedNoise: gap === null || !seedNoise ? null : finiteOrNull(gap / seedNoise),
    gapInPerplexity: gap === null ? null : finiteOrNull(Math.expm1(gap)),
    gapInSteps: gap === null || !endpoint ? null : stepsWorth(gap, healthyRuns(entries.reference), endpoint),
    provisional: plannedStep === undefined,
    exploratory: false,
    yardsticks,
    runs: mapSides(entries, (side) =>
      side.map(({ label, loss, divergence }) => ({ label, loss, divergence })),
    ),
    warnings: [],
  };
  return { ...findings, warnings: [...warnOfRuns(entries, endpoint), ...warnOfSample(findings)] };
}

function testGap(entries: Sides<Entry[]>, { margin, paired, comparable = true }: Design): GapTest {
  const matched = findPairs(entries, paired);
  const pairs = matched.length >= 2 ? matched : [];
  const diverged = mapSides(entries, (side) => side.some(({ divergence }) => divergence));
  const estimate =
    comparable && !diverged.reference && !diverged.candidate ? estimateGap(entries, pairs) : null;
  const untested = diverged.candidate && !diverged.reference ? "diverged" : "inconclusive";
  return {
    paired: pairs.length > 0,
    n: mapSides(entries, (side) => (estimate && pairs.length > 0 ? pairs.length : side.length)),
    gap: meanGap(entries, pairs),
    ...(estimate ? ruleOn(estimate, margin) : ruleWithoutTest(untested)),
    seedsNeeded: estimate && seedsNeeded(estimate.spreads, margin),
    seedsNeededRange: estimate && seedsNeededRange(estimate, margin),
    pairs,
    lonePair: matched.length === 1 ? (matched[0] ?? null) : null,
  };
}

function isSeed(source: Run | FinalLoss): boolean {
  return !isRun(source) || source.role === "seed";
}

function heldOutTokens(entries: Entry[]): number | null {
  const sizes = new Set(entries.map(({ run }) => run?.record?.eval_tokens));
  return sizes.size === 1 ? ([...sizes][0] ?? null) : null;
}

function estimateGap(entries: Sides<Entry[]>, pairs: Pair[]): Estimate | null {
  if (pairs.length > 0) return pairedT(pairs.map(({ gap }) => gap));
  const { reference, candidate } = mapSides(entries, lossesOf);
  return reference.length >= 2 && candidate.length >= 2 ? welchT(reference, candidate) : null;
}

function meanGap(entries: Sides<Entry[]>, pairs: Pair[]): number | null {
  if (pairs.length > 0) return mean(pairs.map(({ gap }) => gap));
  const { reference, candidate } = mapSides(entries, lossesOf);
  return reference.length > 0 && candidate.length > 0 ? mean(candidate) - mean(reference) : null;
}
