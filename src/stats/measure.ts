/** From two sides' runs to the gap and its test. */

import { defaultMargin, type Metric, metricWithValues, worseSign } from "../core/metric";
import type { Run } from "../core/results";
import { decide, type Evidence, evidenceFrom, shareOfLook } from "./decision";
import { hasDiverged } from "./divergence";
import { finiteOrNull, mean } from "./moments";
import { type Design, type Reading, readRuns, valuesAt } from "./reading";
import { firstLook, sequentialT } from "./sequential";
import { bothSides, findPartners, mapSides, type Sides } from "./sides";
import { type Estimate, estimateGap, fixedT, type Inference, loneT, stricter } from "./t-test";
import { raceToTarget } from "./target";
import type { Answer } from "./types";

interface Gap {
  /** Candidate minus reference, over healthy runs. */
  gap: number | null;
  estimate: Estimate | null;
  test: Inference | null;
  /** The pairs of healthy runs. The test is on them if there are two or more. */
  pairs: (Sides<Run> & { gap: number })[];
  values: Sides<number[]>;
}

export interface Measurement extends Reading, Gap {
  design: Design;
  /** What the runs logged, with the unit that their values show. */
  judged: Metric;
  /** What is compared: the same, or the steps to a target. */
  compared: Pick<Metric, "better" | "unit">;
  margin: number;
  partners: Sides<Run>[];
  scores: Map<Run, number>;
  race: ReturnType<typeof raceToTarget> | null;
  /** The gap between the runs' ends, where it was taken at an earlier step that nobody chose. */
  atEnds: Gap | null;
}

/** Takes runs whose divergences are marked, and counts only those of the role `seed`. */
export function measure(all: Sides<Run[]>, design: Design): Measurement {
  const seeds = mapSides(all, (side) => side.filter(({ role }) => role === "seed"));
  const ends = bothSides(seeds).flatMap((run) => run[design.series ?? "val"].values.at(-1) ?? []);
  const judged = metricWithValues(design.judged, ends);
  const reading = readRuns(seeds, design);
  const { runs, series, steps } = reading;
  const counted = new Set(bothSides(runs));
  const isCounted = (pair: Sides<Run>): boolean => counted.has(pair.reference) && counted.has(pair.candidate);
  const partners = findPartners(seeds, design.paired).filter(isCounted);
  const healthy = mapSides(runs, (side) => side.filter((run) => !hasDiverged(run)));
  const { target } = design;
  const race = target === undefined ? null : raceToTarget(healthy, series, target, { ...design, judged });
  const compared = race ? ({ better: "lower", unit: "steps" } as const) : judged;
  const scores = race?.steps ?? valuesAt(runs, series, steps);
  const basis = { ...reading, design, compared, partners, scores };
  const gap = testGap(basis);
  const level = finiteOrNull(mean(gap.values.reference)) ?? 1;
  const margin = design.margin ?? race?.margin ?? defaultMargin(judged, level);
  const isValidated = bothSides(healthy).some(({ val }) => val.steps.length > 0);
  const last = design.series ?? (isValidated ? "val" : series);
  const atEnds = reading.isRagged && steps ? testGap({ ...basis, scores: valuesAt(runs, last, null) }) : null;
  return { ...basis, ...gap, judged, race, margin, atEnds };
}

type Basis = Pick<Measurement, "design" | "compared" | "runs" | "partners" | "scores">;

function testGap({ design, compared, runs, partners, scores }: Basis): Gap {
  const pairs = partners.flatMap((pair) => {
    const [theirs, ours] = [scores.get(pair.reference), scores.get(pair.candidate)];
    return theirs === undefined || ours === undefined ? [] : [{ ...pair, gap: ours - theirs }];
  });
  const gaps = pairs.length >= 2 ? pairs.map(({ gap }) => gap) : [];
  const values = mapSides(runs, (side) => side.flatMap((run) => scores.get(run) ?? []));
  const { maxPairs } = design;
  // An interval over the survivors alone would flatter an arm that diverged, so none is given.
  const isTestable = !bothSides(runs).some(hasDiverged) && !(maxPairs && gaps.length < firstLook(maxPairs));
  return { pairs, values, ...testValues(values, gaps, worseSign(compared), isTestable && design) };
}

type Looks = Pick<Design, "maxPairs" | "look">;

/** The gap, with the test that suits the number of runs and the `looks` at them; without those, none. */
export function testValues(values: Sides<number[]>, gaps: number[], sign: number, looks: Looks | false) {
  const gap = finiteOrNull(gaps.length > 0 ? mean(gaps) : mean(values.candidate) - mean(values.reference));
  const estimate = looks && estimateGap(gaps, values);
  if (!looks || !estimate) return { gap, estimate: null, test: null };
  const fixed = values.candidate.length === 1 ? loneT(estimate, sign) : fixedT(estimate);
  const test = looks.maxPairs ? sequentialT(gaps, looks.maxPairs) : fixed;
  return { gap, estimate, test: stricter(test, shareOfLook(looks.look ?? 1)) };
}

/** What the runs show, with the test made at a `share` of its level. */
export function evidenceOf({ runs, test, race, compared }: Measurement, share = 1): Evidence {
  if (runs.reference.some(hasDiverged)) return null;
  if (runs.candidate.some(hasDiverged)) return "diverged";
  return test ? evidenceFrom(stricter(test, share), worseSign(compared)) : (race?.unfinished ?? null);
}

/** The answer before any check; or the one that there would be `without` some runs. */
export function uncheckedAnswer(measurement: Measurement, without: Run[] = []): Answer {
  const scores = new Map([...measurement.scores].filter(([run]) => !without.includes(run)));
  const rest = without.length > 0 ? { ...testGap({ ...measurement, scores }), race: null } : {};
  return decide(evidenceOf({ ...measurement, ...rest }), measurement.margin).answer;
}
