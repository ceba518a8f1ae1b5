import type { TextTable } from "../core/figure";
import type { Results } from "../core/results";
import { missingWarnings } from "../plots/missing";
import { textTable } from "../plots/text";
import { type Claim, judged, probeScale, RULE, untested } from "./claim";
import { gibibytes } from "./profiles";
import { findProbes, PUBLISHED } from "./published";

const HYPOTHESIS = "batch norm and fc kept in fp32, with unquantised states";

const { where, parameters, optimizer } = PUBLISHED.resnetSavingsPercent;
const PAPER = [parameters, optimizer];

/** What flash AdamW saves on ResNet-50 in parameters and optimizer, in percent of the reference. */
function saving(results: Results, fp32Head: boolean) {
  const reference = findProbes(results, "adamw", "reference").find(({ task }) => task.model === "resnet50");
  const probe = findProbes(results, "adamw", "flash", fp32Head).find(({ task }) => task.model === "resnet50");
  if (!reference || !probe) return undefined;
  const saved = gibibytes(probe).map((size, part) => 100 * (1 - size / Number(gibibytes(reference)[part])));
  const matches = saved.every(
    (percent, part) => Math.abs(percent - Number(PAPER[part])) <= RULE.savingPoints,
  );
  return { probe, matches, percents: saved.map((percent) => `${percent.toFixed(1)}%`) };
}

export function resnetClaim(results: Results): Claim {
  const ours = saving(results, true);
  return [
    `ResNet-50's smaller saving in parameters / optimizer (${where}), on our hypothesis of ${HYPOTHESIS}`,
    `${parameters}% / ${optimizer}%`,
    ...(ours
      ? judged(ours.matches, ours.percents.join(" / "), probeScale(ours.probe))
      : untested("not probed")),
  ];
}

/** Tests a guess at why the FlashOptim paper saves less on ResNet-50 than on its other models. */
export function resnetTable(results: Results): TextTable {
  const rows = ["flash", `flash with ${HYPOTHESIS}`].flatMap((name) => {
    const ours = saving(results, name !== "flash");
    return ours ? [[name, ...ours.percents, ours.matches ? "yes" : "no"]] : [];
  });
  if (rows.length > 0) rows.unshift([`the paper (${where})`, `${parameters}%`, `${optimizer}%`, ""]);
  const caption = saving(results, true)
    ? "Savings over the AdamW reference. A match shows that the hypothesis fits; the paper does not say what its authors did."
    : `The hypothesis needs ResNet-50 probes of the reference, and of flash with ${HYPOTHESIS}. The study does not have both.`;
  const warnings = missingWarnings(results, (task) => task.kind === "probe" && task.model === "resnet50");
  const columns = ["set-up", "parameters saved", "optimizer saved", "matches the paper"];
  return textTable("ResNet-50's deviating row", [caption], { columns, rows }, warnings);
}
