import { isBlank, renderBlock } from "../html/blocks";
import { renderTable } from "../html/table";
import { html } from "../html/template";
import { renderVerdict } from "../html/verdict";
import { plotCurves } from "../plots/curves";
import type { Cell, Figure } from "../plots/figure";
import { plotFinalGaps } from "../plots/final-gaps";
import { plotGap } from "../plots/gap";
import type { Results } from "../results/types";
import type { Comparison } from "../stats/types";
import { renderPage } from "./page";

function figures(candidate: Comparison, results: Results): Figure[] {
  return [
    plotGap(results, { candidate }),
    plotFinalGaps(results, { candidate }),
    plotCurves(results, { loss: "val" }),
    plotCurves(results, { loss: "train" }),
  ];
}

function runRows(comparison: Comparison): Cell[][] {
  return (["reference", "candidate"] as const).flatMap((side) =>
    comparison.runs[side].map(({ label, loss, divergence }) => [
      comparison[side],
      label,
      loss,
      divergence !== null,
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
    columns: ["arm", "run", "loss compared (nats)", "diverged"],
    rows: runRows(comparison),
  });
  const body = html`${renderVerdict(comparison)}
    ${figures(comparison, results)
      .filter((figure) => !isBlank(figure))
      .map(renderBlock)}
    <h2>The runs</h2>${runs}`;
  return renderPage(
    `${comparison.candidate} against ${comparison.reference}`,
    "A verdict from training logs",
    body,
  );
}
