/** A visibly bad run is not outvoted: the t-test cannot allow for rare failures. */

import { defaultMargin, worseSign } from "../core/metric";
import type { Run } from "../core/results";
import { uncheckedAnswer } from "../stats/measure";
import { median } from "../stats/moments";
import { bothSides, mapSides } from "../stats/sides";
import { withUnit } from "../stats/words/metric";
import { figure, list } from "../stats/words/numbers";
import type { Check, Sample } from "./check";

/** Turns a median absolute deviation into a normal distribution's standard deviation. */
const MAD_TO_SD = 1.4826;

/** The centre and spread of all but the worst. Medians keep two stalled runs from hiding each other. */
function usual(harms: number[]): { centre: number; spread: number } {
  const others = harms.toSorted((a, b) => a - b).slice(0, -1);
  const centre = median(others);
  return { centre, spread: MAD_TO_SD * median(others.map((harm) => Math.abs(harm - centre))) || 0 };
}

/** The runs that end far behind their arm's others, or far further behind their partner than others do; by how much. */
export function findStalled({ runs, scores, pairs, judged, margin, race }: Sample): Map<Run, number> {
  if (race) return new Map();
  const sign = worseSign(judged);
  const harmOf = (run: Run): number => sign * (scores.get(run) as number);
  const measured = mapSides(runs, (side) => side.filter((run) => scores.has(run)));
  const arms = mapSides(measured, (side) => usual(side.map(harmOf)));
  // The floors keep a tight arm from crying wolf.
  const limit = (centre: number): number =>
    Math.max(
      6 * arms.reference.spread,
      6 * arms.candidate.spread,
      margin,
      Math.abs(centre) / 20,
      10 * defaultMargin(judged, sign * centre),
    );
  const inArm = mapSides(measured, (side, name) =>
    (side.length < 3 ? [] : side).map(
      (run) => [run, harmOf(run) - arms[name].centre, limit(arms[name].centre)] as const,
    ),
  );
  const gaps = usual(pairs.map(({ gap }) => sign * gap));
  const inPair = (pairs.length < 5 ? [] : pairs).map(
    ({ candidate, gap }) =>
      [candidate, sign * gap - gaps.centre, Math.max(10 * gaps.spread, 5 * margin)] as const,
  );
  return new Map(
    [...inPair, ...bothSides(inArm)].flatMap(([run, by, most]) => (by > most ? [[run, by]] : [])),
  );
}

/**
 * Those of these bad runs that a yes depends on: the candidate's, if they are worse than the reference by more than
 * the margin; and the reference's, if there is no yes without them.
 */
export function carryTheYes(sample: Sample, bad: Run[]): Run[] {
  const { runs, scores, values, compared, margin } = sample;
  if (bad.length === 0 || uncheckedAnswer(sample) !== "yes") return [];
  const { reference, candidate } = mapSides(runs, (side) => side.filter((run) => bad.includes(run)));
  const harmOf = (run: Run): number =>
    worseSign(compared) * ((scores.get(run) as number) - median(values.reference));
  return [
    ...(uncheckedAnswer(sample, reference) === "yes" ? [] : reference),
    ...candidate.filter((run) => harmOf(run) > margin),
  ];
}

export function describeStalled(runs: Run[], sample: Sample): string {
  const behind = findStalled(sample);
  const how = (run: Run): string =>
    behind.has(run) ? `by ${withUnit(figure(behind.get(run) ?? 0, 2), sample.judged)}` : "it stopped short";
  return `Stalled far behind the arm's other seeds: ${list(runs.map((run) => `${run.label} (${how(run)})`))}.`;
}

export const stalled: Check = {
  code: "stalled",
  blocks: "yes",
  find(sample) {
    const blocking = carryTheYes(sample, [...findStalled(sample).keys(), ...sample.short.reference]);
    return [
      blocking.length > 0 && {
        cause: describeStalled(blocking, sample),
        cure: 'Find out what went wrong there. If such runs are part of the method, accept "stalled".',
      },
    ];
  },
};
