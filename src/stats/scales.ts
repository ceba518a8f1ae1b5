/** Whether a candidate's answers at a study's scales agree. */

import { group, groups } from "d3-array";
import { worseSign } from "../core/metric";
import { overall } from "./decision";
import type { Comparison } from "./types";
import { list, sentences } from "./words/numbers";

const OUTCOMES = { yes: "no worse", no: "worse", diverged: "unstable", undecided: "undecided" };
const OPEN = "may or may not agree";
const NO_EXTRAPOLATION = "This says nothing of scales that were not run.";

/** The comparisons under each of these names that has any, in the names' order. */
export function byOutcome(comparisons: Comparison[], names: typeof OUTCOMES) {
  const byKey = group(comparisons, (one): string => (one.verdict === "diverged" ? one.verdict : one.answer));
  const all = Object.entries(names).map(([key, outcome]) => ({ outcome, alike: byKey.get(key) ?? [] }));
  return all.filter(({ alike }) => alike.length > 0);
}

/** Each candidate, with its comparison at each scale. */
function byCandidate(comparisons: Comparison[]): [string, Comparison[]][] {
  const scaled = overall(comparisons).filter(({ scale }) => scale !== null);
  return groups(scaled, ({ candidate }) => candidate);
}

const where = (some: Comparison[]): string =>
  list(some.map(({ scale }) => (/,| and /.test(`${scale}`) ? `“${scale}”` : `${scale}`)));

/** One for each candidate that was compared at two scales or more. */
export function summarizeScales(comparisons: Comparison[]) {
  return byCandidate(comparisons).flatMap(([candidate, own]) => {
    if (own.length < 2) return [];
    const has = (answer: string): boolean => own.some((one) => one.answer === answer);
    const state = has("yes") && has("no") ? "disagree" : has("undecided") ? OPEN : "agree";
    const lead = state === OPEN ? "It is open whether the scales agree" : `The scales ${state}`;
    const outcomes = byOutcome(own, { ...OUTCOMES, no: "worse by more than the margin" });
    const parts = outcomes.map(({ outcome, alike }) => `${outcome} at ${where(alike)}`);
    const onFirst = comparisons.filter(
      (one) => one.candidate === candidate && one.metric === comparisons[0]?.metric,
    );
    const [worse, better] = [1, -1].map((way) =>
      where(onFirst.filter((one) => one.ci95?.every((end) => way * worseSign(one) * end > 0))),
    );
    const flip =
      worse && better && `The gap changes sign: ${candidate} is better at ${better}, and worse at ${worse}.`;
    const answers = `${lead}: against ${own[0]?.reference}, ${candidate} is ${parts.join("; ")}.`;
    return { candidate, state, changesSign: Boolean(flip), sentence: sentences(answers, flip) };
  });
}

/** Whether the scales agree, for all candidates at once; null if none was compared at two. */
export function describeAgreement(comparisons: Comparison[]): string | null {
  const all = summarizeScales(comparisons);
  if (all.length < 2) return all[0] ? `${all[0].sentence} ${NO_EXTRAPOLATION}` : null;
  const parts = ["disagree", "agree", OPEN].flatMap((state) => {
    const names = all.flatMap((one) => (one.state === state ? one.candidate : []));
    return names.length > 0 ? `${state} for ${list(names)}` : [];
  });
  const flipped = list(all.flatMap(({ candidate, changesSign }) => (changesSign ? candidate : [])));
  return `The scales ${parts.join("; they ")}.${flipped && ` The gap changes sign for ${flipped}.`} ${NO_EXTRAPOLATION}`;
}

/** Each candidate's answers, counted: "flash is no worse than ref at 3 of 5 scales and undecided at 2." */
export function countAnswers(comparisons: Comparison[]): string[] {
  return byCandidate(comparisons).map(([candidate, own]) => {
    const parts = byOutcome(own, OUTCOMES).map(({ outcome, alike: { length } }, place) => {
      if (place > 0) return `${outcome} at ${length}`;
      const all = [own[0]?.scale, "both scales"][length - 1] ?? `all ${length} scales`;
      const share = length === own.length ? all : `${length} of ${own.length} scales`;
      return `${outcome}${outcome.endsWith("worse") ? ` than ${own[0]?.reference}` : ""} at ${share}`;
    });
    return `${candidate} is ${list(parts)}.`;
  });
}
