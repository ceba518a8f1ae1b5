import { worseSign } from "../../core/metric";
import { bothSides, mapSides } from "../sides";
import type { Answer, Comparison, Findings, Outcome } from "../types";
import { describeDetails } from "./details";
import { LOSS_NAMES, metricLabel, withUnit } from "./metric";
import { count, figure, list, span, whole } from "./numbers";

/** Adds the answer and the sentences to a comparison's figures. */
export function putIntoWords(findings: Findings): Comparison {
  const { candidate, reference, verdict, obstacle, notes, warnings, ...figures } = findings;
  const answer = answerOf(findings);
  const { assumed, target, better, metric } = findings;
  const assumption = assumed
    ? `, assuming that ${(target ?? { better }).better} ${metricLabel(metric)} is better`
    : "";
  const marks = (["exploratory", "provisional"] as const).filter((mark) => findings[mark]);
  const { sequential } = findings;
  const cut = sequential && answer === "undecided" && !sequential.stopped;
  const limit = sequential && answer === "undecided" && sequential.pairs === sequential.max;
  const ending = cut
    ? "; the study stopped before a decision"
    : limit
      ? "; the study reached its limit of seeds"
      : "";
  const headline = `${lead(findings, answer)}${ending}${assumption}${marks.length > 0 ? ` (${marks.join(", ")})` : ""}.`;
  const words = { headline, reason: explain(findings), details: describeDetails(findings, answer) };
  return {
    candidate,
    reference,
    answer,
    verdict,
    ...words,
    ...figures,
    warnings: warnings.map(({ code, message }) => ({ code, message })),
  };
}

function answerOf({ verdict, noWorseThanMargin, worseThanMargin, warnings }: Findings): Answer {
  if (verdict === "diverged" || worseThanMargin) return "no";
  return noWorseThanMargin && !warnings.some(({ veto }) => veto) ? "yes" : "undecided";
}

function lead(findings: Findings, answer: Answer): string {
  const { candidate, verdict, gap, ci90, runs, metric, target } = findings;
  const respect = target ? ` at reaching ${target.value}` : LOSS_NAMES.has(metric) ? "" : ` in ${metric}`;
  const reference = `${findings.reference}${respect}`;
  const margin = withUnit(String(findings.margin), findings);
  if (verdict === "diverged") {
    return `${candidate} cannot stand in for ${findings.reference}: it diverged in ${shareDiverged(runs.candidate)}`;
  }
  if (answer === "undecided" && findings.noWorseThanMargin) {
    const cause = findings.warnings.findLast(({ veto }) => veto)?.veto;
    return `Cannot tell whether ${candidate} is no worse than ${reference}: ${cause}`;
  }
  if (gap === null || ci90 === null) {
    if (answer === "yes")
      return `${candidate} is no worse than ${reference}: it gets there, and ${findings.reference} does not`;
    if (answer === "no") return `${candidate} is worse than ${reference}: it never gets there`;
    return `Cannot tell whether ${candidate} is no worse than ${reference}`;
  }
  const size = `about ${withUnit(figure(Math.abs(gap), 2), findings)}`;
  if (answer === "no")
    return `${candidate} is worse than ${reference} by ${size}, which is more than the margin of ${margin}`;
  if (answer === "yes") {
    if (verdict === "better") return `${candidate} is no worse than ${reference}: it is better, by ${size}`;
    const rest = verdict === "equivalent" ? "; the two are equivalent" : "";
    return `${candidate} is no worse than ${reference}, to within the margin of ${margin}${rest}`;
  }
  if (verdict === "worse") {
    return `Too close to tell: ${candidate} is worse than ${reference} by ${size}, which may or may not be within the margin of ${margin}`;
  }
  const worst = Math.max(...ci90.map((end) => worseSign(findings) * end));
  const bound = withUnit(figure(worst, figure(worst, 2) === figure(findings.margin, 2) ? 4 : 2), findings);
  return `Too noisy to tell: ${candidate} could be up to ${bound} worse than ${reference}, and the margin is ${findings.margin}`;
}

function explain(findings: Findings): string {
  const { candidate, verdict, ci90, ci95, margin } = findings;
  if (!ci90 || !ci95) return explainNoTest(findings);
  const narrow = `The 90% interval of the gap, ${span(ci90)},`;
  if (verdict === "equivalent") {
    const harm = ci90.map((end) => worseSign(findings) * end);
    const direction = harm.every((end) => end > 0) ? "worse" : harm.every((end) => end < 0) ? "better" : null;
    const real = ` It also excludes zero: ${candidate} is slightly ${direction}, by less than the margin.`;
    return `${narrow} lies inside ±${margin}.${direction ? real : ""}`;
  }
  if (verdict !== "inconclusive") return `The 95% interval of the gap, ${span(ci95)}, excludes zero.`;
  if (findings.noWorseThanMargin) {
    return `${narrow} rules out being worse by ${margin}. It leaves open only whether ${candidate} is equivalent or better.`;
  }
  const wide = `the 95% interval, ${span(ci95)}, includes zero`;
  if (findings.worseThanMargin) return `${narrow} lies beyond the margin, although ${wide}.`;
  return `${narrow} does not lie inside ±${margin}, and ${wide}.`;
}

function explainNoTest({ verdict, candidate, reference, runs, n, obstacle }: Findings): string {
  const diverged = mapSides(runs, (side) => side.some(({ divergence }) => divergence));
  const ofCandidate = `${candidate} diverged in ${shareDiverged(runs.candidate)}${when(runs.candidate)}`;
  if (verdict === "diverged") return `${ofCandidate}; no run of ${reference} did.`;
  if (diverged.reference) {
    const ofReference = `${reference} diverged in ${shareDiverged(runs.reference)}${when(runs.reference)}`;
    const also = diverged.candidate ? ` ${ofCandidate}.` : "";
    return `The reference itself is unstable, so it is no standard to judge by: ${ofReference}.${also}`;
  }
  if (obstacle) return obstacle;
  if (Math.min(n.reference, n.candidate) > 0 && bothSides(runs).some(({ loss }) => loss === null)) {
    return "The runs have no step after the start at which all of them logged the same metric.";
  }
  const have = `${reference} has ${count(n.reference, "run")} and ${candidate} has ${n.candidate}`;
  return `Telling a gap from seed noise takes at least two runs on each side; ${have}.`;
}

function shareDiverged(outcomes: Outcome[]): string {
  if (outcomes.length === 1) return "its only run";
  return `${outcomes.filter(({ divergence }) => divergence).length} of ${count(outcomes.length, "run")}`;
}

/** ` (flash_s2: onset at step 23, stopped at step 130)`. */
function when(outcomes: Outcome[]): string {
  const [onset, stop] = (["onset", "stop"] as const).map((moment) => {
    const steps = outcomes.flatMap(({ divergence }) => divergence?.[moment] ?? []);
    if (steps.length === 0) return null;
    const [first, last] = [Math.min(...steps), Math.max(...steps)];
    return first === last ? `step ${whole(first)}` : `steps ${whole(first)} to ${whole(last)}`;
  });
  const labels = list(outcomes.flatMap(({ label, divergence }) => (divergence ? label : [])));
  return ` (${labels}${onset ? `: onset at ${onset}, stopped at ${stop}` : ""})`;
}
