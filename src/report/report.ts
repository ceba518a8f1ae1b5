import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Results } from "../core/results";
import type { Study } from "../design/study";
import { writeIfChanged, writeInto, writeJson } from "../files/write";
import { html } from "../html/template";
import type { ExecutedNotebook } from "../notebook/execute";
import { notebookFolder } from "../notebook/files";
import { rank } from "../plots/ranking";
import type { Comparison } from "../stats/types";
import { warningsOf } from "../verdict/brief";
import { answersOf, describeAnswers, studyNotes, verdictsOf } from "./answers";
import { appendixSection } from "./appendix";
import { isDemonstration, NOTICE, nextCommands } from "./demonstration";
import { describeStudy, renderFirstScreen } from "./first-screen";
import { notebookSections } from "./notebooks";
import { renderContents, renderPage } from "./page";
import { type RerunOptions, rerunNotebooks } from "./rerun";
import { findTroubles, summarizeTroubles, troubleSections } from "./troubles";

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
  const notice = html`<p class="terms">${NOTICE}</p><pre>${nextCommands().join("\n")}</pre>`;
  const body = html`${troubles.length > 0 && incomplete}${demonstration && notice}${renderFirstScreen(results, comparisons, ranked)}
    ${renderContents([{ id: "answer", title: "The answer" }, ...sections])}
    ${sections.map((section) => section.body)}`;
  return renderPage(`Study “${results.plan.name}”`, describeStudy(results), body);
}

/** Reruns the study's notebooks, and writes `report.html` and `verdicts.json`. The `text` is for the terminal. */
export async function writeReport(study: Study, options: RerunOptions = {}) {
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
    ...(demonstration ? ["", [NOTICE, ...nextCommands()].join("\n  ")] : []),
  ];
  return { ...noted, failed: cutShort || failures.length > 0, text: lines.join("\n") };
}
