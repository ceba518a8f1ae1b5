/** Doubts that the compared values raise by themselves. */

import { isDeepStrictEqual } from "node:util";
import { isShare, POINTS, worseSign } from "../../core/metric";
import { median } from "../moments";
import { bothSides, mapSides } from "../sides";
import { interval, pairedT } from "../t-test";
import type { Doubt, Entry, Findings, Outcome, Sides, Warning } from "../types";
import { gapWithUnit, metricLabel, withUnit } from "../words/metric";
import { figure, list, signed } from "../words/numbers";

/** A margin this many times the seed noise is passed by gaps that stand well clear of that noise. */
const WIDE_MARGIN = 3;
/** Turns a median absolute deviation into a normal distribution's standard deviation. */
const MAD_TO_SD = 1.4826;

export function warnOfSample(findings: Findings, entries: Sides<Entry[]>, defaultMargin: boolean): Doubt[] {
  const { runs, target } = findings;
  const stalls = target
    ? []
    : [runs.reference, runs.candidate].flatMap((side) => warnOfStalls(side, findings));
  const offScale = defaultMargin && !target ? warnOfDefaultMargin(findings) : [];
  return [
    ...warnOfUnpartnered(findings),
    ...(stalls.length > 0 ? stalls : warnOfOutlier(findings)),
    ...warnOfNoSpread(findings, entries),
    ...(offScale.length > 0 ? offScale : warnOfWideMargin(findings)),
  ];
}

function valuesOf(outcomes: Outcome[]): number[] {
  return outcomes.flatMap(({ loss }) => loss ?? []);
}

function warnOfUnpartnered(findings: Findings): Warning[] {
  if (!findings.paired || findings.p === null) return [];
  const alone = mapSides(findings.runs, (outcomes, side) => {
    const partnered = new Set(findings.pairs.map((pair) => pair[side]));
    const labels = outcomes.map(({ label }) => label).filter((label) => !partnered.has(label));
    const other = findings[side === "reference" ? "candidate" : "reference"];
    const seeds = labels.length > 1 ? "those seeds" : "that seed";
    return labels.length > 0
      ? [`The paired test leaves out ${list(labels)}, because ${other} has no run with ${seeds}.`]
      : [];
  });
  return bothSides(alone).length > 0
    ? [{ code: "unpartnered-runs", message: bothSides(alone).join(" ") }]
    : [];
}

/** Medians keep two stalled runs from hiding each other. The floors keep a tight arm from crying wolf. */
function warnOfStalls(outcomes: Outcome[], findings: Findings): Warning[] {
  const sign = worseSign(findings);
  const others = valuesOf(outcomes)
    .map((value) => sign * value)
    .sort((a, b) => a - b)
    .slice(0, -1);
  if (others.length === 0) return [];
  const typical = median(others);
  const spread = MAD_TO_SD * median(others.map((value) => Math.abs(value - typical)));
  const limit = Math.max(6 * spread, 0.05 * Math.abs(typical), findings.unit === POINTS ? 10 : 0.1);
  const stalled = outcomes.flatMap(({ label, loss }) => {
    const behind = loss === null ? 0 : sign * loss - typical;
    return behind > limit ? [`${label} (by ${withUnit(figure(behind, 2), findings)})`] : [];
  });
  if (stalled.length === 0) return [];
  const message = `Stalled far behind the arm's other seeds: ${list(stalled)}. Such a run still counts, and makes the interval less reliable.`;
  return [{ code: "stalled", message }];
}

/** Grubbs's test at 2% on the pairs' gaps. A pair within the margin of the rest is no concern. */
function warnOfOutlier(findings: Findings): Warning[] {
  const { pairs, gap, margin } = findings;
  if (pairs.length < 4 || gap === null) return [];
  const far = pairs.reduce((a, b) => (Math.abs(b.gap - gap) > Math.abs(a.gap - gap) ? b : a));
  const rest = pairedT(pairs.flatMap((pair) => (pair === far ? [] : pair.gap)));
  const [, reach] = interval({ ...rest, gap: 0 }, 1 - 0.02 / pairs.length);
  if (Math.abs(far.gap - rest.gap) <= Math.max(margin, reach * Math.sqrt(pairs.length))) return [];
  const message =
    `One seed lies far from the rest: ${far.candidate} minus ${far.reference} is ${gapWithUnit(far.gap, findings)}, against ` +
    `${signed(rest.gap)} for the others. It still counts. If such runs recur, the interval is too narrow.`;
  return [{ code: "outlier", message }];
}

/** An interval without width would pass any gate, so its usual causes overrule a yes. */
function warnOfNoSpread(findings: Findings, entries: Sides<Entry[]>): Doubt[] {
  const { ci95, runs, pairs, paired, metric } = findings;
  if (!ci95) return [];
  const values = mapSides(runs, (side) => valuesOf(side).sort((a, b) => a - b));
  const flat = (["reference", "candidate"] as const).filter(
    (side) => values[side][0] === values[side].at(-1),
  );
  const seedless = flat.filter((side) => {
    const curves = entries[side].map(({ run }) => run?.command && [run.train.values, run.val.values]);
    return curves.every((curve) => curve && isDeepStrictEqual(curve, curves[0]));
  });
  const identical = paired
    ? pairs.every(({ gap }) => gap === 0)
    : isDeepStrictEqual(values.reference, values.candidate);
  const doubts: Doubt[] = [];
  if (identical && (flat.length < 2 || seedless.length > 0)) {
    const message =
      `${findings.candidate} and ${findings.reference} gave identical results on every seed. ` +
      "If they should differ, check that the setting that tells them apart took effect.";
    doubts.push({
      code: "identical-arms",
      message,
      veto: mayBeIdentical(entries) ? undefined : "the two gave identical results",
    });
  }
  if (seedless.length > 0) {
    const arms = list(seedless.map((side) => findings[side]));
    const message =
      `Every seed of ${arms} gave the same ${metricLabel(metric)}, so the script seems to ignore its seed, and the seed ` +
      "noise is unknown. Pass {seed} in the command, and use it for the initial weights and the data order.";
    doubts.push({ code: "seed-ignored", message, veto: `every seed of ${arms} gave the same result` });
  }
  // Equal gaps between unequal values still differ by the rounding of their subtraction.
  if (doubts.length > 0 || ci95[1] - ci95[0] > 1e-13 * Math.abs(values.reference[0] ?? 0)) return doubts;
  const message =
    "The gap does not vary from run to run, so its interval has no width. " +
    "Check that the runs have different seeds and that their values are not rounded.";
  return [
    { code: "no-spread", message, veto: flat.length === 2 ? "no result varies with the seed" : undefined },
  ];
}

/** Our own trainer checks what it runs, and one command on two versions of its files may well compute the same. */
function mayBeIdentical(entries: Sides<Entry[]>): boolean {
  if (bothSides(entries).every(({ run }) => run?.record)) return true;
  const { reference, candidate } = mapSides(entries, ([first]) => first?.run?.command?.task);
  return reference?.files !== candidate?.files && isDeepStrictEqual(reference?.command, candidate?.command);
}

/** The default suits a cross-entropy of a few nats, or a share from 0 to 1. */
function warnOfDefaultMargin(findings: Findings): Doubt[] {
  const { margin, metric, unit, runs, gap } = findings;
  if (gap === null) return [];
  const size = median(valuesOf(runs.reference).map(Math.abs));
  const wide = size < 10 * margin && !isShare(metric);
  const narrow = unit === POINTS || size > (unit?.match(/^(nats|bits)/) ? 20 : 2);
  if (!wide && !narrow) return [];
  const effect = wide ? "a large change passes as no worse" : "hardly any change passes as no worse";
  const message =
    `The margin is the default, ${margin}, but ${metricLabel(metric)} is about ${figure(size, 2)} here, so ${effect}. ` +
    `Set the margin to the largest gap that you do not care about${unit === POINTS ? ": 1 is one percentage point" : ""}.`;
  const veto = wide && size < 5 * margin && !isClearlyBetter(findings);
  return [
    {
      code: "default-margin",
      message,
      veto: veto ? `the default margin of ${margin} is too wide for this metric` : undefined,
    },
  ];
}

/** Then the answer is yes at any margin. */
function isClearlyBetter({ ci90, better }: Findings): boolean {
  return ci90?.every((end) => worseSign({ better }) * end < 0) ?? false;
}

function warnOfWideMargin(findings: Findings): Warning[] {
  const { margin, seedNoise, p } = findings;
  if (p === null || !seedNoise || margin < WIDE_MARGIN * seedNoise) return [];
  const message =
    `The margin of ${withUnit(String(margin), findings)} is ${figure(Math.min(margin / seedNoise, Number.MAX_VALUE), 2)} times the ` +
    "seed noise, so a gap well beyond that noise can still count as equivalent.";
  return [{ code: "wide-margin", message }];
}
