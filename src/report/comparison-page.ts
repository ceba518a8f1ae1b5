import { isBlank, renderBlock } from "../html/blocks";
import { renderTable } from "../html/table";
import { html } from "../html/template";
import { renderVerdict } from "../html/verdict";
import type { LogComparison } from "../logs/compare/compare";
import { plotCurves } from "../plots/curves";
import { plotFinalGaps, plotGap } from "../plots/gap";
import { SIDES } from "../stats/sides";
import { valueName, valueTitle } from "../stats/words/metric";
import { warningsOf } from "../verdict/brief";
import { latexLink } from "./latex";
import { renderPage } from "./page";

/** One comparison of logs made elsewhere, as an offline HTML page. */
export function comparisonPage({ comparison, results }: LogComparison): string {
  const { candidate, reference, runs, target } = comparison;
  const value = valueTitle(`${target ? "estimated " : ""}${valueName(comparison)}`, comparison);
  const columns = ["arm", "run", value, "diverged", ...(target ? ["reached it"] : [])];
  const rows = SIDES.flatMap((side) =>
    runs[side].map(({ label, loss, divergence, estimated }) => {
      const row = [comparison[side], label, loss, divergence !== null];
      return target ? [...row, !estimated && loss !== null] : row;
    }),
  );
  // Lone validation values, each at its own step, invite the very comparison that the verdict avoids.
  const hasValidationCurves = results.runs.some((run) => run.val.steps.length > 1);
  const curves = [plotCurves(results, { loss: "train" })];
  if (hasValidationCurves) curves.push(plotCurves(results, { loss: "val" }));
  if (comparison.series === "val") curves.reverse();
  const gaps = [plotGap, plotFinalGaps].map((plot) => plot(results, { candidate: comparison }));
  const given = warningsOf(comparison);
  const blocks = [...gaps, ...curves]
    .map((figure) => ({ ...figure, warnings: figure.warnings.filter((text) => !given.includes(text)) }))
    .filter((figure) => !isBlank(figure));
  const body = html`${renderVerdict(comparison)}${blocks.map(renderBlock)}
    <h2>The runs</h2>${renderTable({ columns, rows })}<p class="ys-note">${latexLink([comparison])}</p>`;
  return renderPage(`${candidate} against ${reference}`, "A verdict from training logs", body);
}
