/** Bytes per parameter, as the paper's claims and as a figure; and the claim on the peak of an 8B model. */

import { readFileSync } from "node:fs";
import { cross, greatest, sum } from "d3-array";
import type { Figure } from "../core/figure";
import { packagePath } from "../core/paths";
import type { ProbeRecord } from "../core/records";
import type { Results } from "../core/results";
import { axis, rowAxis } from "../plots/axes";
import { GREY } from "../plots/colours";
import { bar, emptyFigure, plot, text } from "../plots/marks";
import { implementationNote, modelProbes, NO_PROBES, type ProbeOptions, probeName } from "../plots/probes";
import { bytesPerParameter } from "../stats/savings";
import { figure, whole } from "../stats/words/numbers";
import { areNear, type Claim, judged, probeScale, RULE, untested } from "./claim";
import { ALGORITHM_NAMES, findProbes, PUBLISHED, paperBytes, type Variant } from "./published";

/** The reference's and the variant's probes on one model: the paper's GPT-2 if probed, else the largest. */
function probePair(results: Results, algorithm: string, variant: Variant): ProbeRecord[] {
  const all = cross(findProbes(results, algorithm, "reference"), findProbes(results, algorithm, variant));
  const pairs = all.filter(([reference, probe]) => reference.model === probe.model);
  const { model } = PUBLISHED.quality;
  return greatest(pairs, ([one]) => (one.task.model === model ? Infinity : one.n_params)) ?? [];
}

/** In training, for each algorithm, and in a checkpoint. */
export function byteClaims(results: Results): Claim[] {
  const trained = (probe: ProbeRecord) => bytesPerParameter(probe).total;
  const saved = (probe: ProbeRecord) => probe.checkpoint_bytes / probe.n_params;
  const claim = (text: string, paper: number[], pair: ProbeRecord[], measure = trained): Claim => {
    if (!pair[1]) return [text, paper.join(" → "), ...untested("not probed")];
    const holds = areNear(pair.map(measure), paper, RULE.bytes);
    const ours = pair.map((probe) => figure(measure(probe), 4));
    return [text, paper.join(" → "), ...judged(holds, ours.join(" → "), probeScale(pair[1]))];
  };
  const training = (["adamw", "sgd", "lion"] as const).flatMap((algorithm) =>
    (["flash", "gradientRelease"] as const).map((variant) => {
      const { where, rows } = PUBLISHED.bytesPerParameter[algorithm];
      const name = `${ALGORITHM_NAMES[algorithm]}${variant === "flash" ? "" : " with gradient release"}`;
      const paper = [rows.reference, rows[variant]].map((row) => sum(Object.values(row)));
      return claim(`${name}: bytes per parameter (${where})`, paper, probePair(results, algorithm, variant));
    }),
  );
  const { reference, flash } = PUBLISHED.checkpointBytesPerParameter;
  const pair = probePair(results, "adamw", "flash");
  return [...training, claim("AdamW checkpoint: bytes per parameter", [reference, flash], pair, saved)];
}

/** The 8B step at batch 1, among the lines that `python -m yardstick.fit.validate` writes. */
function recordedPeak(arm: string): { gib: number; text: string; context: number } {
  const lines = readFileSync(packagePath("data/h100-fit/peaks.jsonl"), "utf8").trim().split("\n");
  const wanted = Object.entries({ model: "llama-8b", arm, checkpointing: false, gpu_gb: 80, batch: 1 });
  const found = lines
    .map((line) => JSON.parse(line))
    .find((one) => wanted.every(([key, is]) => one[key] === is));
  const gib = (found.peak_bytes ?? found.estimated_bytes) / 2 ** 30;
  const how = found.peak_bytes === null ? "estimated by fit: it does not fit an H100" : "measured on an H100";
  return { gib, text: `${gib.toFixed(1)} GiB (${how})`, context: found.context };
}

/** No preset probes an 8B model, so our figures come from the record that checks `fit`. */
export function llamaClaim(): Claim {
  const { model, reference, flash } = PUBLISHED.finetuningPeakGiB;
  const [from, to] = [recordedPeak("ref"), recordedPeak("flash")];
  return [
    `Peak memory in fine-tuning ${model}`,
    `${reference} → ${flash} GiB, ${reference - flash} less, at a batch size that we do not know`,
    `not probed by this study. Yardstick's own record has ${from.text} → ${to.text}, ${(from.gib - to.gib).toFixed(1)} less`,
    `random weights in that shape, one row of ${whole(to.context)} tokens`,
    "not tested",
  ];
}

/** Greys, as colours belong to arms. */
const COMPONENTS = [
  { key: "weights", name: "weights", colour: "#3d4451", ink: "#ffffff" },
  { key: "gradients", name: "gradients", colour: "#8d95a3", ink: "#000000" },
  { key: "optimizer", name: "optimizer state", colour: "#cfd4dc", ink: "#000000" },
] as const;

const BOLD = { texttemplate: " <b>%{text}</b>" };
const INSIDE = { textposition: "inside", insidetextanchor: "middle", textangle: 0 };

/**
 * Measured bytes per parameter by component for each probed variant, above the FlashOptim paper's
 * figure where it has one.
 * @example show(plotMemory(results, { model: "gpt-355m" }))
 */
export function plotMemory(results: Results, options: ProbeOptions = {}): Figure {
  const title = "Bytes per parameter, by component";
  const { model, probes, warnings } = modelProbes(results, options);
  if (!probes[0]) return emptyFigure(title, NO_PROBES, warnings);

  const barsOf = (source: string, bytesOf: typeof paperBytes, shift: number) =>
    probes.flatMap((probe, row) => {
      const bytes = bytesOf(probe);
      return bytes ? { variant: probeName(probe), source, ...bytes, y: row + shift } : [];
    });
  const [ours, papers] = [barsOf("measured", bytesPerParameter, -0.08), barsOf("paper", paperBytes, 0.3)];
  const parts = COMPONENTS.flatMap(({ key, name, colour, ink }) => {
    const look = { x: key, y: "y", name, colour, tip: "%{x:.4~g}" } as const;
    const numbers = { ...INSIDE, texttemplate: look.tip, textfont: { color: ink, size: 11 } };
    return [
      bar(ours, { ...look, size: 0.48, plotly: numbers }),
      bar(papers, { ...look, size: 0.14, tip: `paper: ${look.tip}` }),
    ];
  });
  const rows = [...ours, ...papers].map(({ y, ...row }) => row);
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
