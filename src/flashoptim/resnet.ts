import type { TextTable } from "../core/figure";
import type { ProbeRecord } from "../core/records";
import type { Results } from "../core/results";
import { missingWarnings } from "../plots/missing";
import { textTable } from "../plots/text";
import { type Claim, judged, RULE, untested } from "./claim";
import { findProbes, gibibytes, onModel, probeScale } from "./probes";
import { PUBLISHED } from "./published";

interface Saving {
  parameters: number;
  optimizer: number;
}

const HYPOTHESIS = "batch norm and fc kept in fp32, with unquantised states";

/** What flash AdamW saves on ResNet-50, in percent of the reference. */
function saving(results: Results, fullPrecisionHead: boolean): (Saving & { probe: ProbeRecord }) | undefined {
  const reference = onModel(findProbes(results, "adamw", "reference"), "resnet50");
  const probe = onModel(findProbes(results, "adamw", "flash", fullPrecisionHead), "resnet50");
  if (!reference || !probe) return undefined;
  const percent = (part: "weights" | "optimizer") =>
    100 * (1 - gibibytes(probe.storage[part]) / gibibytes(reference.storage[part]));
  return { parameters: percent("weights"), optimizer: percent("optimizer"), probe };
}

function matchesPaper({ parameters, optimizer }: Saving): boolean {
  const paper = PUBLISHED.resnetSavingsPercent;
  return (
    Math.max(Math.abs(parameters - paper.parameters), Math.abs(optimizer - paper.optimizer)) <=
    RULE.savingPoints
  );
}

function percents({ parameters, optimizer }: Saving, digits: number): string[] {
  return [parameters, optimizer].map((percent) => `${percent.toFixed(digits)}%`);
}

export function resnetClaim(results: Results): Claim {
  const paper = PUBLISHED.resnetSavingsPercent;
  const ours = saving(results, true);
  return {
    claim: `ResNet-50's smaller saving in parameters / optimizer (${paper.where}), on our hypothesis of ${HYPOTHESIS}`,
    paper: percents(paper, 0).join(" / "),
    ...(ours
      ? judged(matchesPaper(ours), percents(ours, 1).join(" / "), probeScale(ours.probe))
      : untested("not probed")),
  };
}

/** Tests a guess at why the FlashOptim paper saves less on ResNet-50 than on its other models. */
export function resnetTable(results: Results): TextTable {
  const paper = PUBLISHED.resnetSavingsPercent;
  const row = (name: string, figures: Saving, digits: number, matches: string) => {
    const [parameters, optimizer] = percents(figures, digits);
    return {
      "set-up": name,
      "parameters saved": parameters,
      "optimizer saved": optimizer,
      "matches the paper": matches,
    };
  };
  const rows = ["flash", `flash with ${HYPOTHESIS}`].flatMap((name) => {
    const ours = saving(results, name !== "flash");
    return ours ? row(name, ours, 1, matchesPaper(ours) ? "yes" : "no") : [];
  });
  if (rows.length > 0) rows.unshift(row(`the paper (${paper.where})`, paper, 0, ""));
  const caption = saving(results, true)
    ? "Savings over the AdamW reference. A match shows that the hypothesis fits; the paper does not say what its authors did."
    : `The hypothesis needs ResNet-50 probes of the reference, and of flash with ${HYPOTHESIS}. The study does not have both.`;
  const warnings = missingWarnings(results, (task) => task.kind === "probe" && task.model === "resnet50");
  return textTable("ResNet-50's deviating row", [caption], rows, warnings);
}
