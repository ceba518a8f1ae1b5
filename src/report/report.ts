import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Results } from "../core/results";
import type { Study } from "../design/study";
import { writeIfChanged, writeInto, writeJson } from "../files/write";
import { html } from "../html/template";
import type { ExecutedNotebook } from "../notebook/execute";
import { notebookFolder } from "../notebook/files";
import { rank, warningsOf } from "../plots/ranking";
import type { Comparison } from "../stats/types";
import { type Answers, answersOf, describeAnswers, studyNotes, verdictsOf } from "./answers";
import { appendixSection } from "./appendix";
import { describeDemonstration, isDemonstration, renderDemonstration } from "./demonstration";
import { describeStudy, renderFirstScreen } from "./first-screen";
import { notebookSections } from "./notebooks";
import { renderContents, renderPage } from "./page";
import { type RerunOptions, rerunNotebooks } from "./rerun";
import { findTroubles, summarizeTroubles, troubleSections } from "./troubles";

export interface Report extends Answers {
  /** A run, a probe or a cell failed. */
  failed: boolean;
  /** For the terminal: each answer with its warnings, what is missing, and where the report is. */
  text: string;
}

/** The answer, then the notebooks from `folder`, then how the results were made and what is missing. */
export function studyPage(
  results: Results,
  comparisons: Comparison[],
  notebooks: ExecutedNotebook[],
  folder: string,
  demonstration = false,
): string {
  const troubles = findTroubles(results, notebooks);
  const ranked = rank(results, { comparisons });
  const sections = [
    ...notebookSections(notebooks, folder, [...ranked.flatMap(warningsOf), ...studyNotes(results)]),
    ...appendixSection(results),
    ...troubleSections(troubles),
  ];
  const incomplete = html`<p class="trouble"><b>This report is incomplete:</b> ${summarizeTroubles(troubles)}. <a href="#troubles">See which</a>.</p>`;
  const body = html`${troubles.length > 0 && incomplete}${demonstration && renderDemonstration()}${renderFirstScreen(results, comparisons, ranked)}
    ${renderContents([{ id: "answer", title: "The answer" }, ...sections])}
    ${sections.map((section) => section.body)}`;
  return renderPage(`Study “${results.plan.name}”`, describeStudy(results), body);
}

/** Reruns the study's notebooks, then writes `report.html` and `verdicts.json` to `study.out`. */
export async function writeReport(study: Study, options: RerunOptions = {}): Promise<Report> {
  const { out } = study;
  writeInto(out, () => mkdirSync(out, { recursive: true }));
  const { notebooks, cutShort } = await rerunNotebooks(study, options);
  const answers = await answersOf(study);
  const { results, comparisons, notes } = answers;

  const file = join(out, "report.html");
  writeJson(join(out, "verdicts.json"), verdictsOf(answers));
  const demonstration = isDemonstration(study);
  writeIfChanged(file, studyPage(results, comparisons, notebooks, notebookFolder(study), demonstration));
  const troubles = findTroubles(results, notebooks);
  const incomplete = troubles.length > 0 ? [`The report is incomplete: ${summarizeTroubles(troubles)}.`] : [];
  const failures = troubles.filter(({ status }) => status === "failed");
  const noted = { ...answers, notes: [...incomplete, ...notes] };
  const lines = [
    ...describeAnswers(noted),
    ...failures.map(({ name, cause }) => `${name} failed: ${cause}`),
    `Report: ${file}`,
    ...(demonstration ? ["", describeDemonstration()] : []),
  ];
  return { ...noted, failed: cutShort || failures.length > 0, text: lines.join("\n") };
}
