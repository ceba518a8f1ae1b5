import type { CheckCode } from "../core/checks";
import type { Block } from "../stats/decision";
import type { Finding, Findings, Sample } from "./check";
import { crashed } from "./crashed";
import { exploratory } from "./exploratory";
import { importedLog } from "./imported-log";
import { incomparable } from "./incomparable";
import { leftOut } from "./left-out";
import { missingRuns } from "./missing-runs";
import { neverLearned } from "./never-learned";
import { noEffect } from "./no-effect";
import { noSpread } from "./no-spread";
import { setup } from "./setup";
import { stalled } from "./stalled";
import { tuningNearTie } from "./tuning-near-tie";
import { unequalLengths } from "./unequal-lengths";
import { unfairTuning } from "./unfair-tuning";
import { unusualRuns } from "./unusual-runs";
import { wideMargin } from "./wide-margin";

export interface Check {
  code: CheckCode;
  /** `earlier` are the checks before it that found something. */
  find(sample: Sample, earlier: CheckCode[]): Findings;
  /** Without this it only informs. */
  blocks?: Block;
  /** More seeds cannot lift it, so a study that stops early does not go on for them. */
  lasts?: true;
}

/** The first that blocks gives the headline its cause. */
const CHECKS: Check[] = [
  { code: "crashed", find: crashed, blocks: "yes", lasts: true },
  { code: "incomparable", find: incomparable, blocks: "answer", lasts: true },
  { code: "missing-runs", find: missingRuns, blocks: "yes" },
  { code: "never-learned", find: neverLearned, blocks: "yes", lasts: true },
  { code: "no-spread", find: noSpread, blocks: "yes" },
  { code: "no-effect", find: noEffect, blocks: "yes", lasts: true },
  { code: "unequal-lengths", find: unequalLengths, blocks: "answer" },
  { code: "stalled", find: stalled, blocks: "yes" },
  { code: "tuning-near-tie", find: tuningNearTie, blocks: "answer", lasts: true },
  { code: "left-out", find: leftOut },
  { code: "exploratory", find: exploratory },
  { code: "unusual-runs", find: unusualRuns },
  { code: "unfair-tuning", find: unfairTuning },
  { code: "setup", find: setup },
  { code: "wide-margin", find: wideMargin },
  { code: "imported-log", find: importedLog },
];

export function runChecks(sample: Sample): (Finding & Check)[] {
  const found: (Finding & Check)[] = [];
  for (const check of CHECKS) {
    const earlier = found.map(({ code }) => code);
    for (const finding of check.find(sample, earlier)) found.push({ ...check, ...finding });
  }
  return found;
}
