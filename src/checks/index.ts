import type { Check, Finding, Sample } from "./check";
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

/** Those that block, and then those that inform. The first that blocks gives the headline its cause. */
const CHECKS = [
  ...[crashed, incomparable, missingRuns, neverLearned, noSpread, noEffect, unequalLengths, stalled],
  ...[tuningNearTie, leftOut, exploratory, unusualRuns, unfairTuning, setup, wideMargin, importedLog],
];

export type Found = Finding & Omit<Check, "find">;

export function runChecks(sample: Sample): Found[] {
  const found: Found[] = [];
  for (const { find, cure = "", ...check } of CHECKS) {
    const earlier = found.map(({ code }) => code);
    for (const one of find(sample, earlier))
      if (one) found.push({ ...check, ...(typeof one === "string" ? { cause: one, cure } : one) });
  }
  return found;
}
