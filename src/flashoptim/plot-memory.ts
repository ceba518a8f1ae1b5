import type { Figure } from "../core/figure";
import type { Results } from "../core/results";
import { axis, rowAxis } from "../plots/axes";
import { GREY } from "../plots/colours";
import { bar, emptyFigure, plot, text } from "../plots/marks";
import { implementationNote, modelProbes, NO_PROBES, type ProbeOptions, probeName } from "../plots/probes";
import { bytesPerParameter } from "../stats/savings";
import { figure, whole } from "../stats/words/numbers";
import { paperBytes } from "./published";

/** Greys, as colours belong to arms. */
const COMPONENTS = [
  { key: "weights", name: "weights", colour: "#3d4451", ink: "#ffffff" },
  { key: "gradients", name: "gradients", colour: "#8d95a3", ink: "#000000" },
  { key: "optimizer", name: "optimizer state", colour: "#cfd4dc", ink: "#000000" },
] as const;

const BOLD = { texttemplate: " <b>%{text}</b>" };
const INSIDE = {
  texttemplate: "%{x:.4~g}",
  textposition: "inside",
  insidetextanchor: "middle",
  textangle: 0,
};

/**
 * Measured bytes per parameter by component for each probed variant, above the FlashOptim paper's
 * figure where it has one.
 * @example show(plotMemory(results, { model: "gpt-355m" }))
 */
export function plotMemory(results: Results, options: ProbeOptions = {}): Figure {
  const title = "Bytes per parameter, by component";
  const { model, probes, warnings } = modelProbes(results, options);
  if (!probes[0]) return emptyFigure(title, NO_PROBES, warnings);

  const ours = probes.map((probe, row) => ({ probe, y: row - 0.08, ...bytesPerParameter(probe) }));
  const papers = probes.flatMap((probe, row) => {
    const bytes = paperBytes(probe);
    return bytes ? [{ probe, y: row + 0.3, ...bytes }] : [];
  });
  const parts = COMPONENTS.flatMap(({ key, name, colour, ink }) => {
    const look = { x: key, y: "y", name, colour, tip: "%{x:.4~g}" } as const;
    return [
      bar(ours, { ...look, size: 0.48, plotly: { ...INSIDE, textfont: { color: ink, size: 11 } } }),
      bar(papers, { ...look, size: 0.14, tip: `paper: ${look.tip}` }),
    ];
  });
  const rowsOf = (source: string, bars: typeof ours) =>
    bars.map(({ probe, weights, gradients, optimizer, total }) => {
      return { variant: probeName(probe), source, weights, gradients, optimizer, total };
    });
  const rows = [...rowsOf("measured", ours), ...rowsOf("paper", papers)];
  return plot({
    title: `${title}, on ${model}`,
    caption: [
      `Storage read from the live model and optimizer of ${model} (${whole(probes[0].n_params)} parameters), without activations.`,
      "Weight corrections and scales count as optimizer state.",
      probes.some(({ task }) => task.parallel) && "Over several GPUs, a bar is what the fullest one holds.",
      papers.length > 0 &&
        "The thin bars are the paper's figures, in whole bytes, which leave out the scales.",
      implementationNote(probes),
    ],
    warnings,
    marks: [
      parts,
      text(ours, { x: "total", y: "y", text: ({ total }) => figure(total, 4), plotly: BOLD }),
      text(papers, { x: "total", y: "y", text: ({ total }) => `paper ${total}`, colour: GREY, size: 10 }),
    ],
    height: 120 + 46 * probes.length,
    uniformtext: { mode: "hide", minsize: 10 },
    xaxis: axis("bytes per parameter", { range: [0, 1.28 * Math.max(...rows.map(({ total }) => total))] }),
    yaxis: rowAxis(probes.map(probeName)),
    rows,
  });
}
