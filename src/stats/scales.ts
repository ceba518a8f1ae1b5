/** Whether a candidate's answers at a study's scales agree. */

import { worseSign } from "../core/metric";
import { overall } from "./decision";
import type { Comparison, Sides } from "./types";
import { distinct, list } from "./words/numbers";

export interface Agreement extends Sides<string> {
  /** True when all are yes or all are no, false when there is one of each, and null while that is open. */
  agree: boolean | null;
  /** The 95% intervals show it to be better at one scale, and worse at another. */
  changesSign: boolean;
  sentence: string;
}

const NO_EXTRAPOLATION = "This says nothing of scales that were not run.";

function byCandidate(comparisons: Comparison[]): [Comparison, ...Comparison[]][] {
  const scaled = overall(comparisons).filter(({ scale }) => scale !== null);
  return distinct(scaled.map(({ candidate }) => candidate)).map(
    (name) => scaled.filter(({ candidate }) => candidate === name) as [Comparison, ...Comparison[]],
  );
}

/** One for each candidate that was compared at two scales or more. */
export function summarizeScales(comparisons: Comparison[]): Agreement[] {
  return byCandidate(comparisons).flatMap((own) => {
    if (own.length < 2) return [];
    const [{ candidate, reference }] = own;
    const where = (holds: (found: Comparison) => unknown, among: Comparison[] = own): string =>
      list(among.filter(holds).map(({ scale }) => (/,| and /.test(`${scale}`) ? `“${scale}”` : `${scale}`)));
    const answers = distinct(own.map(({ answer }) => answer));
    const agree =
      answers.includes("yes") && answers.includes("no") ? false : answers.includes("undecided") ? null : true;
    const lead =
      agree === null ? "It is open whether the scales agree" : `The scales ${agree ? "agree" : "disagree"}`;
    const parts = outcomesOf(own).map(
      (outcome) => `${outcome} at ${where((found) => outcomeOf(found) === outcome)}`,
    );
    const onFirst = comparisons.filter(
      (one) => one.candidate === candidate && one.metric === comparisons[0]?.metric,
    );
    const [worse, better] = [1, -1].map((way) =>
      where((found) => found.ci95?.every((end) => way * worseSign(found) * end > 0), onFirst),
    );
    const changesSign = Boolean(worse && better);
    const flip = changesSign
      ? ` The gap changes sign: ${candidate} is better at ${better}, and worse at ${worse}.`
      : "";
    const sentence = `${lead}: against ${reference}, ${candidate} is ${parts.join("; ")}.${flip}`;
    return { reference, candidate, agree, changesSign, sentence };
  });
}

/** Whether the scales agree, for all candidates at once; null if none was compared at two. */
export function describeAgreement(comparisons: Comparison[]): string | null {
  const all = summarizeScales(comparisons);
  if (all.length < 2) return all[0] ? `${all[0].sentence} ${NO_EXTRAPOLATION}` : null;
  const who = (holds: (one: Agreement) => boolean) =>
    list(all.filter(holds).map(({ candidate }) => candidate));
  const states = [
    [false, "disagree"],
    [true, "agree"],
    [null, "may or may not agree"],
  ] as const;
  const parts = states.flatMap(([state, verb]) => {
    const names = who(({ agree }) => agree === state);
    return names ? `${verb} for ${names}` : [];
  });
  const flipped = who(({ changesSign }) => changesSign);
  return `The scales ${parts.join("; they ")}.${flipped && ` The gap changes sign for ${flipped}.`} ${NO_EXTRAPOLATION}`;
}

/** Each candidate's answers, counted: "flash is no worse than ref at 3 of 5 scales and undecided at 2." */
export function countAnswers(comparisons: Comparison[]): string[] {
  return byCandidate(comparisons).map((own) => {
    const [{ candidate, reference, scale }] = own;
    const parts = outcomesOf(own).map((outcome, place) => {
      const { length } = own.filter((found) => outcomeOf(found) === outcome);
      const short = outcome === OUTCOMES.no ? "worse" : outcome;
      if (place > 0) return `${short} at ${length}`;
      const all = [scale, "both scales"][length - 1] ?? `all ${length} scales`;
      const share = length === own.length ? all : `${length} of ${own.length} scales`;
      return `${short}${short.endsWith("worse") ? ` than ${reference}` : ""} at ${share}`;
    });
    return `${candidate} is ${list(parts)}.`;
  });
}

const OUTCOMES = {
  yes: "no worse",
  no: "worse by more than the margin",
  diverged: "unstable",
  undecided: "undecided",
};

function outcomeOf({ answer, verdict }: Comparison): string {
  return OUTCOMES[verdict === "diverged" ? verdict : answer];
}

function outcomesOf(comparisons: Comparison[]): string[] {
  return Object.values(OUTCOMES).filter((outcome) => comparisons.map(outcomeOf).includes(outcome));
}
