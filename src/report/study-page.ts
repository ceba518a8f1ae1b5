import type { Results } from "../core/results";
import { html } from "../html/template";
import type { ExecutedNotebook } from "../notebook/execute";
import type { Comparison } from "../stats/types";
import { describeStudy, renderAnswer } from "./answer";
import { appendixSection } from "./appendix";
import { notebookSection } from "./notebooks";
import { renderContents, renderPage } from "./page";
import { findTroubles, renderTroubleLine, troubleSections } from "./troubles";

/** The report: the answer, then the notebooks, then how the results were made and what is missing. */
export function studyPage(
  results: Results,
  comparisons: Comparison[],
  notebooks: ExecutedNotebook[],
): string {
  const troubles = findTroubles(results, notebooks);
  const sections = [
    ...notebooks.flatMap((notebook, index) => notebookSection(notebook, index) ?? []),
    ...appendixSection(results),
    ...troubleSections(troubles),
  ];
  const body = html`${renderTroubleLine(troubles)}${renderAnswer(results, comparisons)}
    ${renderContents([{ id: "answer", title: "The answer" }, ...sections])}
    ${sections.map((section) => section.body)}`;
  return renderPage(`Study “${results.plan.name}”`, describeStudy(results), body);
}
