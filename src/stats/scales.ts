import { worseSign } from "../core/metric";
import type { Comparison, Sides } from "./types";
import { distinct, list } from "./words/numbers";

/** Whether a candidate's answers at a study's scales agree. */
export interface Agreement extends Sides<string> {
  /** True when all are yes or all are no, false when there is one of each, and null while that is open. */
  agree: boolean | null;
  sentence: string;
}

/** One for each candidate that was compared at two scales or more. */
export function summarizeScales(comparisons: Comparison[]): Agreement[] {
  return distinct(comparisons.map(({ candidate }) => candidate)).flatMap((candidate) => {
    const own = comparisons.filter((found) => found.candidate === candidate && found.scale !== null);
    const [first] = own;
    if (!first || own.length < 2) return [];
    const where = (holds: (found: Comparison) => unknown): string =>
      list(own.filter(holds).map(({ scale }) => scale as string));
    const answers = distinct(own.map(({ answer }) => answer));
    const agree =
      answers.includes("yes") && answers.includes("no") ? false : answers.includes("undecided") ? null : true;
    const lead =
      agree === null ? "It is open whether the scales agree" : `The scales ${agree ? "agree" : "disagree"}`;
    const parts = distinct(own.map(outcomeOf)).map(
      (outcome) => `${outcome} at ${where((found) => outcomeOf(found) === outcome)}`,
    );
    const [worse, better] = [1, -1].map((way) =>
      where((found) => found.ci95?.every((end) => way * worseSign(found) * end > 0)),
    );
    const flip =
      worse && better
        ? ` The gap changes sign: ${candidate} is better at ${better}, and worse at ${worse}.`
        : "";
    const sentence = `${lead}: against ${first.reference}, ${candidate} is ${parts.join("; ")}.${flip} This says nothing of scales that were not run.`;
    return { reference: first.reference, candidate, agree, sentence };
  });
}

function outcomeOf({ answer, verdict }: Comparison): string {
  if (verdict === "diverged") return "unstable";
  return { yes: "no worse", no: "worse by more than the margin", undecided: "undecided" }[answer];
}
