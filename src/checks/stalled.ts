/** A visibly bad run is not outvoted: the t-test cannot allow for rare failures. */

import { defaultMargin, worseSign } from "../core/metric";
import type { Run } from "../core/results";
import { uncheckedAnswer } from "../stats/measure";
import { mean, median, standardDeviation } from "../stats/moments";
import { valuesAt } from "../stats/reading";
import { lastStep } from "../stats/series";
import { bothSides, mapSides, otherSide } from "../stats/sides";
import { interval } from "../stats/t-test";
import { withUnit } from "../stats/words/metric";
import { figure, list } from "../stats/words/numbers";
import { type Findings, labels, type Sample } from "./check";

/** Turns a median absolute deviation into a normal distribution's standard deviation. */
const MAD_TO_SD = 1.4826;

/** The centre and spread of all but the worst. Medians keep two stalled runs from hiding each other. */
function usual(harms: number[]): { centre: number; spread: number } {
  const others = harms.toSorted((a, b) => a - b).slice(0, -1);
  const centre = median(others);
  return { centre, spread: MAD_TO_SD * median(others.map((harm) => Math.abs(harm - centre))) || 0 };
}

/** The runs that end far behind their arm's best, or far further behind their partner than others do; by how much. */
export function findStalled(sample: Sample): Map<Run, number> {
  const { runs, series, pairs, judged, margin, race } = sample;
  const scores = race ? valuesAt(runs, series, null) : sample.scores;
  const sign = worseSign(judged);
  const harmOf = (run: Run): number => sign * (scores.get(run) as number);
  const arms = mapSides(runs, (side) =>
    side.filter((run) => scores.has(run)).sort((a, b) => harmOf(a) - harmOf(b)),
  );
  const inArm = mapSides(arms, (side, name) => {
    const harms = side.map(harmOf);
    const others = usual(arms[otherSide(name)].map(harmOf));
    // Most of an arm may have stalled, so each run is held against the better ones. The floors keep a tight arm from crying wolf.
    const first = harms.findIndex((harm, at) => {
      const { centre, spread } = usual(harms.slice(0, at + 1));
      const floors = [race ? 0 : margin, Math.abs(centre) / 20, 10 * defaultMargin(judged, sign * centre)];
      return harm - (harms[at - 1] ?? harm) > Math.max(6 * spread, 6 * others.spread, ...floors);
    });
    const behind = harms.length > 2 && first >= 0 ? side.slice(first) : [];
    return behind.map((run) => [run, harmOf(run) - median(harms.slice(0, first))] as const);
  });
  const gaps = usual(pairs.map(({ gap }) => sign * gap));
  const inPair = (pairs.length < 5 || race ? [] : pairs)
    .map(({ candidate, gap }) => [candidate, sign * gap - gaps.centre] as const)
    .filter(([, by]) => by > Math.max(10 * gaps.spread, 5 * margin));
  return new Map([...inPair, ...bothSides(inArm)]);
}

/** The candidate's runs that a paired test leaves out, if they are surely worse than the reference by over the margin. */
function findWorseUnpaired({ runs, past, pairs, scores, values, compared, margin }: Sample): Run[] {
  const partnered = new Set(pairs.map(({ candidate }) => candidate));
  const alone = [...runs.candidate, ...past].filter((run) => !partnered.has(run));
  const own = alone.flatMap((run) => scores.get(run) ?? run.val.values.at(-1) ?? []);
  if (pairs.length < 2 || own.length === 0) return [];
  const { reference } = values;
  const gap = worseSign(compared) * (mean(own) - mean(reference));
  const standardError = standardDeviation(reference) * Math.sqrt(1 / own.length + 1 / reference.length);
  return interval({ gap, standardError, df: reference.length - 1 }, 0.9)[0] > margin ? alone : [];
}

/**
 * Those of these bad runs that a yes depends on: the candidate's, if they are worse than the reference by more than
 * the margin; and the reference's, if there is no yes without them.
 */
export function carryTheYes(sample: Sample, bad: Run[]): Run[] {
  const { runs, scores, values, compared, margin, race } = sample;
  if (bad.length === 0 || uncheckedAnswer(sample) !== "yes") return [];
  const { reference, candidate } = mapSides(runs, (side) => side.filter((run) => bad.includes(run)));
  const harmOf = (run: Run): number =>
    worseSign(compared) * ((scores.get(run) as number) - median(values.reference));
  return [
    ...(uncheckedAnswer(sample, reference) === "yes" ? [] : reference),
    ...candidate.filter((run) => (race ? race.estimated.includes(run) : harmOf(run) > margin)),
  ];
}

export function describeStalled(runs: Run[], sample: Sample): string {
  const behind = findStalled(sample);
  const how = (run: Run): string =>
    behind.has(run) ? `by ${withUnit(figure(behind.get(run) ?? 0, 2), sample.judged)}` : "it stopped short";
  return `Stalled far behind the other runs: ${list(runs.map((run) => `${run.label} (${how(run)})`))}.`;
}

export function* stalled(sample: Sample): Findings {
  const { runs, short, names } = sample;
  if (uncheckedAnswer(sample) !== "yes") return;
  const unpaired = findWorseUnpaired(sample);
  if (unpaired.length > 0) {
    const cause = `The paired test leaves out ${labels(unpaired)}, which ended worse than ${names.reference} by more than the margin.`;
    yield { cause, cure: "Run both sides on those seeds too, with a fixed number of seeds." };
  }
  const longest = Math.max(...runs.candidate.map(lastStep));
  const cut = runs.reference.filter((run) => run.crash && lastStep(run) < longest);
  const blocking = carryTheYes(sample, [...findStalled(sample).keys(), ...short.reference, ...cut]);
  const cure = 'Find out what went wrong there. If such runs are part of the method, accept "stalled".';
  if (blocking.length > 0) yield { cause: describeStalled(blocking, sample), cure };
}
