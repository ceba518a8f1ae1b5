/** A study's answers, with no notebooks: what `run` prints, the gate reads, and the report begins with. */

import { FORMAT } from "../core/plan";
import type { Results } from "../core/results";
import { loadStudy } from "../design/load";
import { isRunnable, type Study } from "../design/study";
import { withSavings } from "../plots/ranking";
import { summarizeSavings } from "../stats/savings";
import { describeAgreement, summarizeScales } from "../stats/scales";
import { summarizeTuning } from "../stats/tuning";
import type { Comparison, Savings } from "../stats/types";
import { hasSeveralMetrics } from "../stats/words/metric";
import { list, namedAt } from "../stats/words/numbers";
import { recordVerdictsSeen } from "../store/history";
import { describeAnswer, describeStopping, warningsOf } from "../verdict/brief";
import { adviseSeeds } from "../verdict/details";
import { compareStudy } from "../verdict/study";

export interface Answers {
  results: Results;
  comparisons: Comparison[];
  savings: Savings[];
  /** What to know of all of the results. */
  notes: string[];
}

export function studyNotes({ notes = [], absent = [] }: Results): string[] {
  const missing = absent.map(({ label, reason }) => `${label} ${reason}`);
  return [...(missing.length > 0 ? [`As the folder records it, ${list(missing)}.`] : []), ...notes];
}

/** For the candidates among `arms`, or for all. It notes in the study's history that they were seen. */
export async function answersOf(study: Study, arms?: string[]): Promise<Answers> {
  const results = await loadStudy(study);
  const comparisons = compareStudy(results).filter(({ candidate }) => arms?.includes(candidate) ?? true);
  if (isRunnable(study)) await recordVerdictsSeen(study.out, results, comparisons);
  return { results, comparisons, savings: summarizeSavings(results), notes: studyNotes(results) };
}

/** The content of `verdicts.json`. */
export function verdictsOf({ results, comparisons, savings }: Answers) {
  return { format: FORMAT, comparisons, savings, tuning: summarizeTuning(results) };
}

/** For the terminal: each answer, with its advice and its warnings. */
export function describeAnswers({ comparisons, savings, notes }: Answers): string[] {
  const given = new Set<string>();
  const verdicts = comparisons.flatMap((comparison) => {
    const { candidate, reference, metric, headline, reason, ci90, speedup } = comparison;
    const isNew = (text: string) => !headline.includes(text) && !given.has(text) && given.add(text);
    const question = `Is ${candidate} no worse than ${namedAt(reference, comparison)}${hasSeveralMetrics(comparisons) ? ` in ${metric}` : ""}?`;
    const ground = !ci90 && isNew(reason) && reason;
    const advice = [ground, describeStopping(comparison), adviseSeeds(comparison), speedup?.sentence];
    const warnings = warningsOf(withSavings(comparison, savings)).filter(isNew);
    return [
      `${question} ${describeAnswer(comparison).join(", ")}. ${headline}`,
      ...advice.flatMap((line) => (line ? `  ${line}` : [])),
      ...warnings.map((message) => `  Warning: ${message}`),
    ];
  });
  const each = summarizeScales(comparisons).map(({ sentence }) => sentence);
  return verdicts.concat(each.length > 1 ? each : [], describeAgreement(comparisons) ?? [], notes);
}
