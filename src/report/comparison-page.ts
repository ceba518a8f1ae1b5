import type { Cell, Figure } from "../core/figure";
import type { Results } from "../core/results";
import { isBlank, renderBlock } from "../html/blocks";
import { renderTable } from "../html/table";
import { html } from "../html/template";
import { renderVerdict } from "../html/verdict";
import { comparisonWarnings, valueName, valueTitle } from "../plots/comparison";
import { plotCurves } from "../plots/curves";
import { plotFinalGaps } from "../plots/final-gaps";
import { plotGap } from "../plots/gap";
import type { Comparison } from "../stats/types";
import { latexLink } from "./latex";
import { renderPage } from "./page";

function figures(candidate: Comparison, results: Results): Figure[] {
  // Lone validation values, each at its own step, invite the very comparison that the verdict avoids.
  const hasValidationCurves = results.runs.some((run) => run.val.steps.length > 1);
  const curves = [plotCurves(results, { loss: "train" })];
  if (hasValidationCurves) curves.push(plotCurves(results, { loss: "val" }));
  if (candidate.series === "val") curves.reverse();
  return [plotGap(results, { candidate }), plotFinalGaps(results, { candidate }), ...curves];
}

function runRows(comparison: Comparison): Cell[][] {
  return (["reference", "candidate"] as const).flatMap((side) =>
    comparison.runs[side].map(({ label, loss, divergence, estimated }) => [
      comparison[side],
      label,
      loss,
      divergence !== null,
      ...(comparison.target ? [!estimated && loss !== null] : []),
    ]),
  );
}

/** One comparison of logs made elsewhere, as an offline HTML page. */
export function comparisonPage({
  comparison,
  results,
}: {
  comparison: Comparison;
  results: Results;
}): string {
  const runs = renderTable({
    columns: [
      "arm",
      "run",
      valueTitle(`${comparison.target ? "estimated " : ""}${valueName(comparison)}`, comparison),
      "diverged",
      ...(comparison.target ? ["reached it"] : []),
    ],
    rows: runRows(comparison),
  });
  const given = comparisonWarnings(comparison);
  const body = html`${renderVerdict(comparison)}
    ${figures(comparison, results)
      .map((figure) => ({
        ...figure,
        warnings: figure.warnings.filter((warning) => !given.includes(warning)),
      }))
      .filter((figure) => !isBlank(figure))
      .map(renderBlock)}
    <h2>The runs</h2>${runs}<p class="ys-note">${latexLink([comparison])}</p>`;
  return renderPage(
    `${comparison.candidate} against ${comparison.reference}`,
    "A verdict from training logs",
    body,
  );
}
