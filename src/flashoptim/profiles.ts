/** The memory and the step time of each profile in the paper's Tables 8 and 6, beside ours. */

import { sum } from "d3-array";
import type { TextTable } from "../core/figure";
import type { ProbeRecord } from "../core/records";
import type { Results } from "../core/results";
import { textTable } from "../plots/marks";
import { missingWarnings } from "../plots/missing";
import { devices, deviceWarnings, GIB } from "../plots/probes";
import { figure, list } from "../stats/words/numbers";
import { areNear, type Claim, type Finding, judged, probeScale, RULE, untested } from "./claim";
import { ALGORITHM_NAMES, findProbes, PUBLISHED, type Variant } from "./published";

const ROWS = [
  ["reference", "reference"],
  ["flash", "flash"],
  ["splitOnly", "weight split only, fp32 states"],
  ["splitBf16", "weight split only, bf16 states"],
  ["quantisedOnly", "quantised states only"],
] as const;

/** Of the parameters, and of the optimizer. */
function gibibytes({ storage }: ProbeRecord): number[] {
  return [storage.weights, storage.optimizer].map((bytes) => sum(Object.values(bytes)) / GIB);
}

/** The paper prints two decimals, and we give one more. */
const printed = (sizes: number[], digits = 3): string =>
  sizes.map((size) => size.toFixed(digits)).join(" / ");

function profilesOf(results: Results) {
  return PUBLISHED.profiles.map(({ model, algorithm, where, rows: theirs }) => {
    const probeOf = (variant: Variant) =>
      findProbes(results, algorithm, variant).find(({ task }) => task.model === model);
    const rows = ROWS.map(([variant, label]) => {
      const row = variant === "splitBf16" ? null : theirs[variant];
      const paper = row && { gib: [row.parametersGiB, row.optimizerGiB], ms: row.stepMs };
      return { variant, label, paper, probe: probeOf(variant) };
    });
    const name = `${model === "resnet50" ? "ResNet-50" : "GPT-2 124M"}, ${ALGORITHM_NAMES[algorithm]}`;
    return { name, where, rows, probeOf, from: theirs.reference.stepMs, to: theirs.flash.stepMs };
  });
}

export function profileClaims(results: Results): Claim[] {
  return profilesOf(results).flatMap(({ name, where, rows, probeOf, from, to }): Claim[] => {
    const memory = rows.flatMap(({ variant, label, paper, probe }): Claim[] => {
      if (!paper) return [];
      const library = variant === "splitOnly" && probeOf("splitBf16");
      const aside = library ? `; with the library's bf16 states ${printed(gibibytes(library))}` : "";
      const text = `${name}, ${label}: GiB of parameters / optimizer (${where})`;
      if (!probe) return [[text, printed(paper.gib, 2), ...untested(`not probed${aside}`)]];
      const ours = gibibytes(probe);
      const finding = judged(areNear(ours, paper.gib, RULE.gib), printed(ours) + aside, probeScale(probe));
      return [[text, printed(paper.gib, 2), ...finding]];
    });
    const step = `${name}: flash's step takes about as long as the reference's (${where})`;
    return [...memory, [step, describeTimes(from, to), ...checkStep(probeOf, to / from)]];
  });
}

/** Times depend on the GPU, so the ratio is judged, against the authors' own kernel as in the paper. */
function checkStep(probeOf: (variant: Variant) => ProbeRecord | undefined, paperRatio: number): Finding {
  const flash = probeOf("flash");
  if (!flash?.step_ms) return untested("not probed");
  if (flash.implementation !== "flashoptim") return untested("needs the flashoptim library on a GPU");
  const [theirs, ours] = [probeOf("allOff"), probeOf("reference")].map(
    (probe) => probe?.environment.device === flash.environment.device && probe.step_ms,
  );
  const aside = ours ? `; against our reference, ${describeTimes(ours, flash.step_ms)}` : "";
  const scale = `${probeScale(flash)}, ${flash.environment.device}`;
  if (!theirs) return untested(`the authors' kernel was not timed in fp32${aside}`, scale);
  const holds = flash.step_ms / theirs <= paperRatio * RULE.stepRatio;
  return judged(holds, describeTimes(theirs, flash.step_ms) + aside, scale);
}

function describeTimes(reference: number, flash: number): string {
  return `${figure(reference)} → ${figure(flash)} ms (×${(flash / reference).toFixed(2)})`;
}

/** The study's probes of GPT-2 124M and ResNet-50 beside the FlashOptim paper's profile rows, with step times. */
export function profileTable(results: Results): TextTable {
  const found = profilesOf(results).flatMap(({ name, rows }) =>
    rows.flatMap(({ probe, ...row }) => (probe ? { ...row, name, probe } : [])),
  );
  const probes = found.map(({ probe }) => probe);
  const rows = found.map(({ name, label, paper, probe }) => ({
    profile: name,
    variant: label,
    "paper's GiB": paper ? printed(paper.gib, 2) : "no such row",
    "our GiB": printed(gibibytes(probe)),
    "paper's ms": String(paper?.ms ?? ""),
    "our ms": probe.step_ms === null ? "" : figure(probe.step_ms),
    implementation: probe.implementation,
  }));
  const caption =
    rows.length > 0
      ? `GiB are parameters / optimizer, and ms the optimizer's step, ours on ${list(devices(probes))}. The paper's reference is its authors' own kernel, and it does not define its total, which is left out here.`
      : "The study has no probes of gpt-124m or resnet50, the models that the paper profiles.";
  return textTable("The paper's profiles beside ours", [caption], rows, deviceWarnings(probes));
}

const HYPOTHESIS = "batch norm and fc kept in fp32, with unquantised states";
const RESNET = PUBLISHED.resnetSavingsPercent;
const PAPER = [RESNET.parameters, RESNET.optimizer];

/** What flash AdamW saves on ResNet-50 in parameters and optimizer, in percent of the reference. */
function saving(results: Results, fp32Head: boolean) {
  const reference = findProbes(results, "adamw", "reference").find(({ task }) => task.model === "resnet50");
  const probe = findProbes(results, "adamw", "flash", fp32Head).find(({ task }) => task.model === "resnet50");
  if (!reference || !probe) return undefined;
  const saved = gibibytes(probe).map((size, part) => 100 * (1 - size / Number(gibibytes(reference)[part])));
  const matches = areNear(saved, PAPER, RULE.savingPoints);
  return { probe, matches, percents: saved.map((percent) => `${percent.toFixed(1)}%`) };
}

export function resnetClaim(results: Results): Claim {
  const ours = saving(results, true);
  const finding = ours && judged(ours.matches, ours.percents.join(" / "), probeScale(ours.probe));
  const text = `ResNet-50's smaller saving in parameters / optimizer (${RESNET.where}), on our hypothesis of ${HYPOTHESIS}`;
  return [text, `${PAPER.join("% / ")}%`, ...(finding ?? untested("not probed"))];
}

/** Tests a guess at why the FlashOptim paper saves less on ResNet-50 than on its other models. */
export function resnetTable(results: Results): TextTable {
  const rows = ["flash", `flash with ${HYPOTHESIS}`].flatMap((name) => {
    const ours = saving(results, name !== "flash");
    return ours ? [[name, ...ours.percents, ours.matches ? "yes" : "no"]] : [];
  });
  if (rows.length > 0) rows.unshift([`the paper (${RESNET.where})`, ...PAPER.map((one) => `${one}%`), ""]);
  const caption = saving(results, true)
    ? "Savings over the AdamW reference. A match shows that the hypothesis fits; the paper does not say what its authors did."
    : `The hypothesis needs ResNet-50 probes of the reference, and of flash with ${HYPOTHESIS}. The study does not have both.`;
  const warnings = missingWarnings(results, (task) => task.kind === "probe" && task.model === "resnet50");
  const columns = ["set-up", "parameters saved", "optimizer saved", "matches the paper"];
  return textTable("ResNet-50's deviating row", [caption], { columns, rows }, warnings);
}
