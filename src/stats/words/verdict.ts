import { mapSides } from "../entries";
import type { Findings } from "../judge";
import type { Comparison, Outcome } from "../types";
import { describeDetails } from "./details";
import { count, figure, span, whole } from "./numbers";

/** Adds the sentences to a comparison's figures. */
export function putIntoWords(findings: Findings): Comparison {
  const { candidate, reference, verdict, ...figures } = findings;
  const marks = [findings.exploratory && "exploratory", findings.provisional && "provisional"].filter(
    Boolean,
  );
  const headline = `${answer(findings)}${marks.length > 0 ? ` (${marks.join(", ")})` : ""}.`;
  const words = { headline, reason: explain(findings), details: describeDetails(findings) };
  return { candidate, reference, verdict, ...words, ...figures };
}

/** Most people ask "is it no worse?", so that is answered first. */
function answer(findings: Findings): string {
  const { candidate, reference, verdict, gap, ci90, runs } = findings;
  const margin = `the margin of ${findings.margin} nats`;
  const unknown = `These runs cannot tell whether ${candidate} is no worse than ${reference}`;
  if (verdict === "diverged") {
    return `${candidate} cannot stand in for ${reference}: it diverged in ${shareDiverged(runs.candidate)}`;
  }
  if (gap === null || ci90 === null) return unknown;
  const size = `about ${figure(Math.abs(gap), 2)} nats`;
  if (verdict === "better") return `${candidate} is no worse than ${reference}: it is better, by ${size}`;
  if (findings.noWorseThanMargin) {
    const rest = verdict === "equivalent" ? "the two are equivalent" : "whether it is better is not settled";
    return `${candidate} is no worse than ${reference}, to within ${margin}; ${rest}`;
  }
  if (verdict === "worse") {
    const beyond = findings.worseThanMargin ? "which is more than" : "which may or may not be within";
    return `${candidate} is worse than ${reference} by ${size}, ${beyond} ${margin}`;
  }
  if (findings.worseThanMargin) {
    return `${candidate} looks worse than ${reference} by more than ${margin}, but that is not settled`;
  }
  return `${unknown}: it could be up to ${figure(ci90[1])} nats worse, against ${margin}`;
}

function explain(findings: Findings): string {
  const { verdict, ci90, ci95, margin } = findings;
  if (!ci90 || !ci95) return explainNoTest(findings);
  const narrow = `The 90% interval of the gap, ${span(ci90)},`;
  if (verdict === "equivalent") {
    const direction = ci90[0] > 0 ? "worse" : ci90[1] < 0 ? "better" : null;
    const real = ` It also excludes zero: ${findings.candidate} is slightly ${direction}, by less than the margin.`;
    return `${narrow} lies inside ±${margin}.${direction ? real : ""}`;
  }
  if (verdict !== "inconclusive") return `The 95% interval of the gap, ${span(ci95)}, excludes zero.`;
  return `${narrow} does not lie inside ±${margin}, and the 95% interval, ${span(ci95)}, includes zero.`;
}

function explainNoTest({ verdict, candidate, reference, runs, n }: Findings): string {
  const diverged = mapSides(runs, (side) => side.some(({ divergence }) => divergence));
  const ofCandidate = `${candidate} diverged in ${shareDiverged(runs.candidate)}${when(runs.candidate)}`;
  if (verdict === "diverged") return `${ofCandidate}; no run of ${reference} did.`;
  if (diverged.reference) {
    const ofReference = `${reference} diverged in ${shareDiverged(runs.reference)}${when(runs.reference)}`;
    const also = diverged.candidate ? ` ${ofCandidate}.` : "";
    return `The reference itself is unstable, so it is no standard to judge by: ${ofReference}.${also}`;
  }
  if (Math.min(n.reference, n.candidate) > 0 && [...runs.reference, ...runs.candidate].some(hasNoLoss)) {
    return "The runs have no step after the start at which all of them logged the same kind of loss.";
  }
  if (Math.min(n.reference, n.candidate) < 2) {
    const have = `${reference} has ${count(n.reference, "run")} and ${candidate} has ${n.candidate}`;
    return `Telling a gap from seed noise takes at least two runs on each side; ${have}.`;
  }
  return "The two arms ran on different devices or library versions, which alone could make a gap.";
}

function hasNoLoss({ loss }: Outcome): boolean {
  return loss === null;
}

function shareDiverged(outcomes: Outcome[]): string {
  if (outcomes.length === 1) return "its only run";
  return `${outcomes.filter(({ divergence }) => divergence).length} of ${count(outcomes.length, "run")}`;
}

function when(outcomes: Outcome[]): string {
  const [onset, stop] = (["onset", "stop"] as const).map((moment) => {
    const steps = outcomes.flatMap(({ divergence }) => divergence?.[moment] ?? []);
    if (steps.length === 0) return null;
    const [first, last] = [Math.min(...steps), Math.max(...steps)];
    return first === last ? `step ${whole(first)}` : `steps ${whole(first)} to ${whole(last)}`;
  });
  return onset ? ` (onset at ${onset}, stopped at ${stop})` : "";
}
