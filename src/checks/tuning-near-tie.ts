/** An interval holds the seeds' noise, but not the luck of the search. */

import { worseSign } from "../core/metric";
import { uncheckedAnswer } from "../stats/measure";
import { type Close, findClose } from "../stats/tuning";
import { withUnit } from "../stats/words/metric";
import { figure } from "../stats/words/numbers";
import type { Findings, Sample } from "./check";

/** Values of one arm's setting that its search could not tell from the best. */
export type NearTie = ReturnType<typeof findNearTies>[number];

/** The two arms ended on different values, and the one that the answer goes against could make up for it nearby. */
export function findNearTies(sample: Sample) {
  const { study, names, searches, gap, margin, judged } = sample;
  const answer = uncheckedAnswer(sample);
  if (!study || study.tunedBy || gap === null || !sample.test || answer === "undecided") return [];
  const arm = answer === "no" ? names.candidate : names.reference;
  const distance = Math.abs(worseSign(judged) * gap - margin);
  // The gap's error and the search's are independent.
  const error = Math.max(...sample.test.interval(0.9).map((end) => Math.abs(end - gap)));
  const couldTurn = ({ harm, gain }: Close): boolean =>
    gain > 0 && Math.hypot(error, gain + harm) - harm > distance;
  return searches.flatMap((search) => {
    const { setting, best } = search;
    const isShared = searches.some((its) => its.arm !== arm && its.setting === setting && its.best === best);
    if (search.arm !== arm || best === null || isShared) return [];
    const rivals = findClose(study, arm, search).filter(couldTurn);
    return rivals.length > 0 ? { arm, setting, best, rivals } : [];
  });
}

export function* tuningNearTie(sample: Sample): Findings {
  const isWaiting = sample.study?.pending.some((task) => "role" in task && task.role === "tune");
  const cure = isWaiting
    ? "Run the study, which tries both on more seeds."
    : 'Raise "tuneSeeds" to tell them apart.';
  for (const { arm, setting, best, rivals } of findNearTies(sample)) {
    const { value, gain } = rivals.reduce((a, b) => (b.gain > a.gain ? b : a));
    const cause = `The search chose ${setting} ${figure(best)} for ${arm}, but ${figure(value)} could be up to ${withUnit(figure(gain, 2), sample.judged)} better, enough to turn the answer.`;
    yield { cause, cure };
  }
}
