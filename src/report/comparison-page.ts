import type { Cell, Figure } from "../core/figure";
import type { Results } from "../core/results";
import { isBlank, renderBlock } from "../html/blocks";
import { renderTable } from "../html/table";
import { html } from "../html/template";
import { renderVerdict } from "../html/verdict";
import { plotCurves } from "../plots/curves";
import { plotFinalGaps } from "../plots/final-gaps";
import { plotGap } from "../plots/gap";
import type { Comparison } from "../stats/types";
import { renderPage } from "./page";

function figures(candidate: Comparison, results: Results): Figure[] {
  // Lone held-out losses, each at its own step, invite the very comparison that the verdict avoids.
  const hasHeldOutCurves = results.runs.some((run) => run.val.steps.length > 1);
  const curves = [plotCurves(results, { loss: "train" })];
  if (hasHeldOutCurves) curves.push(plotCurves(results, { loss: "val" }));
  if (candidate.metric === "val_loss") curves.reverse();
  return [plotGap(results, { candidate }), plotFinalGaps(results, { candidate }), ...curves];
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
