/** From two sides' runs to a comparison's figures: which runs count, where they are read, who pairs, and the rule. */

import { InputError } from "../core/errors";
import { type Metric, metricWithValues, VALIDATION_LOSS, worseSign } from "../core/metric";
import type { Run } from "../core/results";
import { divergenceOf, isFiniteLoss } from "./divergence";
import { warnOfRuns } from "./guards/runs";
import { warnOfSample } from "./guards/sample";
import { finiteOrNull, mean } from "./moments";
import { seedsNeeded, seedsNeededRange } from "./power";
import { sequentialT } from "./sequential";
import { follow, lastCommonStep, lastStep, read, readAll, type SeriesName } from "./series";
import { bothSides, mapSides, type Side } from "./sides";
import { estimateGap, fixedT, type Inference } from "./t-test";
import { raceToTarget } from "./target";
import type { Doubt, Entry, FinalLoss, Findings, Interval, Measured, Pair, Sides, Verdict } from "./types";
import { LOSS_NAMES, metricLabel } from "./words/metric";
import { list, whole } from "./words/numbers";
import { findYardsticks, stepsWorth } from "./yardsticks";

export interface Design {
  names: Sides<string>;
  judged: Metric;
  /** Undefined takes the default, and checks that it suits the metric. */
  margin?: number;
  paired?: boolean;
  /** By default `val` if all runs have it at the compared step, else the training loss. */
  series?: SeriesName;
  /** Where a study's plan says to read: at each arm's last step, or at each run's own. */
  planned?: Sides<number> | "last";
  /** The arms come from a plan, so their settings differ on purpose. */
  deliberate?: boolean;
  step?: number;
  target?: number;
  /** The most pairs of a study that stops early. */
  maxPairs?: number;
  /** Why the sides cannot be tested against each other. */
  obstacle?: string;
  /** Why they do not even have a gap. */
  refusal?: string;
}

/** Applies the verdict rule. The reference's repeats and new-weights runs serve the yardsticks only. */
export function judge(sources: Sides<(Run | FinalLoss)[]>, design: Design): Findings {
  const ends = bothSides(sources).map((source) =>
    isRun(source) ? source[design.series ?? "val"].values.at(-1) : source.loss,
  );
  const judged = metricWithValues(design.judged, ends.map(Number));
  const trained = design.series === "train" ? judged : VALIDATION_LOSS;
  const all = mapSides(sources, (side) => side.map((source) => toEntry(source, judged, trained)));
  const seeds = mapSides(all, (side) => side.filter(isSeed));
  const { partners, warnings: unpaired } = findPartners(seeds, design.paired);
  const { entries, warnings: leftOut } = chooseRuns(seeds, design);
  const runs = mapSides(entries, healthyRuns);

  const { series, steps } = findEndpoint(runs, design);
  const race = design.target === undefined ? null : raceToTarget(runs, series, design.target, judged, design);
  const measure = (entry: Entry, side: Side): void => {
    const { run, divergence } = entry;
    if (!run || divergence) return;
    const step = design.planned === "last" ? run.val.steps.at(-1) : steps?.[side];
    entry.loss = race ? (race.steps.get(run) ?? null) : step === undefined ? null : read(run, series, step);
  };
  const extras = all.reference.filter((entry) => !isSeed(entry));
  for (const entry of [...entries.reference, ...extras]) measure(entry, "reference");
  for (const entry of entries.candidate) measure(entry, "candidate");

  const { better, unit } = race ? ({ better: "lower", unit: "steps" } as const) : judged;
  const margin = race?.margin ?? design.margin ?? 0.01;
  const test = testGap(entries, partners, margin, worseSign({ better }), design);
  const { gap } = test;
  const yardsticks = findYardsticks(entries.reference.filter(isMeasured), extras.filter(isMeasured));
  const seedNoise = yardsticks.find(({ kind }) => kind === "seed")?.sd ?? null;
  const listed = bothSides(entries).some(({ run }) => !run);
  const nats = unit === "nats" ? 1 : unit === "bits" ? Math.LN2 : null;
  const curve = steps ? follow(runs.reference, series, steps.reference) : [];
  const findings: Findings = {
    ...design.names,
    scale: null,
    subject: null,
    metric: LOSS_NAMES.has(judged.name) ? `${listed ? "final" : series}_loss` : judged.name,
    better,
    assumed: judged.assumed,
    unit,
    series: listed ? null : series,
    step: !listed && steps && steps.reference === steps.candidate ? steps.reference : null,
    steps: listed ? null : steps,
    target: race?.target ?? null,
    heldOutTokens:
      steps && series === "val"
        ? onlyValue(bothSides(entries).map(({ run }) => run?.record?.eval_tokens))
        : null,
    obstacle: design.refusal ?? design.obstacle ?? null,
    ...test,
    ...(bothSides(entries).some(({ divergence }) => divergence) ? {} : race?.unfinished),
    pHolm: null,
    margin,
    seedNoise,
    gapInSeedNoise: gap === null || !seedNoise ? null : finiteOrNull(gap / seedNoise),
    gapInPerplexity:
      gap === null || nats === null || better !== "lower" ? null : finiteOrNull(Math.expm1(gap * nats)),
    gapInSteps: gap === null ? null : stepsWorth(gap, curve, worseSign(judged)),
    speedup: null,
    sequential: null,
    provisional: design.planned === undefined,
    exploratory: false,
    yardsticks,
    runs: mapSides(entries, (side) =>
      side.map(({ label, loss, divergence }) => ({ label, loss, divergence })),
    ),
    notes: race?.notes ?? [],
    warnings: [],
  };
  const reading = { ...design, judged, trained, series, step: steps?.reference ?? null, mixed: listed };
  const doubts = [
    ...warnOfRuns(runs, reading),
    ...warnOfSample(findings, entries, design.margin === undefined),
  ];
  return { ...findings, warnings: [...leftOut, ...unpaired, ...doubts] };
}

export function isRun(source: Run | FinalLoss): source is Run {
  return "train" in source;
}

/** A run's value is left null until the step is known, which depends on who diverged. */
function toEntry(source: Run | FinalLoss, judged: Metric, trained: Metric): Entry {
  const { label, pairKey = null } = source;
  if (isRun(source))
    return { label, pairKey, run: source, loss: null, divergence: divergenceOf(source, judged, trained) };
  return isFiniteLoss(source.loss)
    ? { label, pairKey, run: null, loss: source.loss, divergence: null }
    : { label, pairKey, run: null, loss: null, divergence: { onset: null, stop: null } };
}

function isSeed({ run }: Entry): boolean {
  return !run || run.role === "seed";
}

function isMeasured(entry: Entry): entry is Measured {
  return entry.loss !== null;
}

function healthyRuns(entries: Entry[]): Run[] {
  return entries.flatMap(({ run, divergence }) => (run && !divergence ? [run] : []));
}

function onlyValue(values: (number | undefined)[]): number | null {
  return new Set(values).size === 1 ? (values[0] ?? null) : null;
}

// Which runs count

/** Leaves out the runs that end before the step asked for, or else those that crashed. */
function chooseRuns(
  seeds: Sides<Entry[]>,
  { step, planned, names }: Design,
): { entries: Sides<Entry[]>; warnings: Doubt[] } {
  const warnings: Doubt[] = [];
  const later = bothSides(seeds).filter(
    ({ divergence }) => step !== undefined && (divergence?.onset ?? step) > step,
  );
  if (later.length > 0) {
    const onsets = later.map(
      ({ label, divergence }) => `${label} (at step ${whole(divergence?.onset ?? 0)})`,
    );
    warnings.push({ code: "diverged-later", message: `After the compared step, ${list(onsets)} diverged.` });
    for (const entry of later) entry.divergence = null;
  }
  const runs = mapSides(seeds, healthyRuns);
  // Row `s` of a training log is the batch of update `s + 1`, so a log of 1,000 steps may end at 999.
  const reaches = (run: Run): boolean => lastStep(run) >= (step ?? 0) - 1;
  const short = new Set(
    planned ? [] : step === undefined ? findCrashed(runs) : bothSides(runs).filter((run) => !reaches(run)),
  );
  mapSides(runs, (side, name) => {
    if (side.length === 0 || side.some(reaches)) return;
    const longest = whole(Math.max(...side.map(lastStep)));
    throw new InputError(
      `No run of ${names[name]} reaches step ${whole(step ?? 0)}: the longest ends at ${longest}. Give an earlier step.`,
    );
  });
  if (short.size > 0) {
    const named = [...short].map((run) => `${run.label} (at step ${whole(lastStep(run))})`);
    const cure = step === undefined ? " If that was no crash, give the step to compare at." : "";
    warnings.push({ code: "missing-runs", message: `Left out for ending early: ${list(named)}.${cure}` });
  }
  return { entries: mapSides(seeds, (side) => side.filter(({ run }) => !run || !short.has(run))), warnings };
}

/**
 * The runs that would drag the comparison back: those that end before the step at which most runs end, or at
 * under half the usual length. A side that is shorter as a whole has not crashed.
 */
function findCrashed(runs: Sides<Run[]>): Run[] {
  const usual = (group: Run[]): number => group.map(lastStep).sort((a, b) => a - b)[group.length >> 1] ?? 0;
  const all = bothSides(runs);
  const end = usual(all);
  const shared = all.filter((run) => lastStep(run) === end).length > all.length / 2;
  const floor = (shared ? 0.98 : 0.5) * end;
  const kept = mapSides(runs, (side) => {
    const least = Math.max(usual(side) / 2, side.some((run) => lastStep(run) >= floor) ? floor : 0);
    return side.filter((run) => lastStep(run) >= least);
  });
  const common = Math.min(...bothSides(kept).map(lastStep));
  return all.filter((run) => lastStep(run) < common);
}

// Where they are read

function findEndpoint(
  runs: Sides<Run[]>,
  design: Design,
): { series: SeriesName; steps: Sides<number> | null } {
  const { planned, step, judged } = design;
  if (planned === "last") {
    const { reference, candidate } = mapSides(runs, (side) =>
      onlyValue(side.map(({ val }) => val.steps.at(-1))),
    );
    return {
      series: "val",
      steps: reference === null || candidate === null ? null : { reference, candidate },
    };
  }
  if (planned) return { series: "val", steps: planned };
  const all = bothSides(runs);
  const only = design.series ?? (LOSS_NAMES.has(judged.name) ? undefined : "val");
  const choices: SeriesName[] = only ? [only] : ["val", "train"];
  if (design.target !== undefined) {
    return { series: only ?? (all.every(({ val }) => val.steps.length > 0) ? "val" : "train"), steps: null };
  }
  const [best] = choices
    .flatMap((series) => {
      const at = step === undefined ? lastCommonStep(all, series) : readAll(all, series, step) && step;
      return at === null ? [] : [{ series, steps: { reference: at, candidate: at } }];
    })
    .sort((a, b) => b.steps.reference - a.steps.reference);
  if (best || step === undefined) return best ?? { series: only ?? "val", steps: null };
  const shared = follow(all, only ?? "val", Math.max(...all.map(lastStep))).map((point) => point.step);
  const nearest = [shared.findLast((at) => at < step), shared.find((at) => at > step)].flatMap(
    (at) => at ?? [],
  );
  const cure =
    nearest.length > 0 ? `The nearest steps that all have: ${nearest.join(" and ")}.` : "They share no step.";
  throw new InputError(`Not every run logged ${metricLabel(judged.name)} at step ${whole(step)}. ${cure}`);
}

// Who pairs with whom

/** Runs pair by their recorded seeds. With `paired` true, those that record none pair in the order given. */
function findPartners(
  entries: Sides<Entry[]>,
  paired: boolean | undefined,
): { partners: Sides<Entry>[]; warnings: Doubt[] } {
  if (paired === false) return { partners: [], warnings: [] };
  // A seed that a side gives twice counts once, by its first run.
  const first = mapSides(
    entries,
    (side) => new Map(side.toReversed().map((entry) => [entry.pairKey, entry])),
  );
  const bySeed = entries.reference.flatMap((reference) => {
    const { pairKey } = reference;
    const candidate =
      pairKey !== null && first.reference.get(pairKey) === reference && first.candidate.get(pairKey);
    return candidate ? [{ reference, candidate }] : [];
  });
  if (!paired) return { partners: bySeed, warnings: [] };
  const taken = new Set(bySeed.flatMap(({ reference, candidate }) => [reference, candidate]));
  const rest = mapSides(entries, (side) => side.filter((entry) => !taken.has(entry)));
  const unseeded = bothSides(rest).some(({ pairKey }) => pairKey === null);
  if (unseeded && rest.reference.length !== rest.candidate.length) {
    throw new InputError(
      `Pairing needs as many runs on each side, but the reference has ${entries.reference.length} and the ` +
        `candidate has ${entries.candidate.length}. Give the same seeds in the same order, or compare unpaired.`,
    );
  }
  const inOrder = rest.reference.flatMap((reference, index) => {
    const candidate = rest.candidate[index];
    return candidate && (reference.pairKey === null || candidate.pairKey === null)
      ? [{ reference, candidate }]
      : [];
  });
  const partners = [...bySeed, ...inOrder];
  if (partners.length >= Math.min(2, entries.reference.length, entries.candidate.length))
    return { partners, warnings: [] };
  const message =
    "The two sides record different seeds, so their runs were not paired. Run both on the same seeds to pair them.";
  return { partners, warnings: [{ code: "different-seeds", message }] };
}

// The rule

export type Ruling = Pick<
  Findings,
  "verdict" | "ci90" | "ci95" | "p" | "noWorseThanMargin" | "worseThanMargin"
>;

function testGap(
  entries: Sides<Entry[]>,
  partners: Sides<Entry>[],
  margin: number,
  sign: number,
  { obstacle, refusal, maxPairs }: Design,
) {
  const matched = partners.flatMap(({ reference, candidate }): Pair[] =>
    !refusal && isMeasured(reference) && isMeasured(candidate)
      ? [{ reference: reference.label, candidate: candidate.label, gap: candidate.loss - reference.loss }]
      : [],
  );
  const pairs = matched.length >= 2 ? matched : [];
  const gaps = pairs.map(({ gap }) => gap);
  const values = mapSides(entries, (side) =>
    refusal ? [] : side.filter(isMeasured).map(({ loss }) => loss),
  );
  const diverged = mapSides(entries, (side) => side.some(({ divergence }) => divergence));
  // An interval over the survivors alone would flatter an arm that diverged, so none is given.
  const estimate = obstacle || diverged.reference || diverged.candidate ? null : estimateGap(gaps, values);
  const verdict = diverged.candidate && !diverged.reference ? "diverged" : "inconclusive";
  const untested: Ruling = {
    verdict,
    ci90: null,
    ci95: null,
    p: null,
    noWorseThanMargin: false,
    worseThanMargin: false,
  };
  const gap = finiteOrNull(pairs.length > 0 ? mean(gaps) : mean(values.candidate) - mean(values.reference));
  return {
    paired: pairs.length > 0,
    n: mapSides(entries, (side) => (estimate && pairs.length > 0 ? pairs.length : side.length)),
    nUsed: mapSides(values, (side) => (gap === null ? 0 : pairs.length || side.length)),
    gap,
    ...(estimate
      ? ruleOn(maxPairs ? sequentialT(gaps, maxPairs) : fixedT(estimate), margin, sign)
      : untested),
    seedsNeeded: estimate && seedsNeeded(estimate.spreads, margin),
    seedsNeededRange: estimate && seedsNeededRange(estimate, margin),
    pairs,
    lonePair: matched.length === 1 ? (matched[0] ?? null) : null,
  };
}

/** The verdict when no run diverged and each side has two or more. `sign` is -1 where higher is better. */
export function ruleOn(test: Inference, margin: number, sign = 1): Ruling {
  const [ci90, ci95] = [test.interval(0.9), test.interval(0.95)];
  const asHarm = ([low, high]: Interval): Interval => (sign > 0 ? [low, high] : [-high, -low]);
  const [harm90, harm95] = [asHarm(ci90), asHarm(ci95)];
  let verdict: Verdict = "inconclusive";
  if (harm90[0] > -margin && harm90[1] < margin) verdict = "equivalent";
  else if (harm95[0] > 0) verdict = "worse";
  else if (harm95[1] < 0) verdict = "better";
  return {
    verdict,
    ci90,
    ci95,
    p: test.pValue(),
    noWorseThanMargin: harm90[1] < margin,
    worseThanMargin: harm90[0] > margin,
  };
}
