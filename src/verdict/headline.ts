/** The answer in a sentence, and its ground. Nothing is decided here. */

import type { Sample } from "../checks/check";
import { readsTheSame } from "../checks/no-effect";
import { worseSign } from "../core/metric";
import { firstLook } from "../stats/sequential";
import { mapSides } from "../stats/sides";
import type { Figures, Outcome } from "../stats/types";
import { gapWithUnit, LOSS_NAMES, metricLabel, withUnit } from "../stats/words/metric";
import { count, figure, list, span, whole } from "../stats/words/numbers";

/** What there is to know beside an answer: `provisional`, `accepting stalled`. */
export function marksOf(figures: Pick<Figures, "provisional" | "exploratory" | "accepted">): string[] {
  const marks = (["provisional", "exploratory"] as const).filter((mark) => figures[mark]);
  return [...marks, ...figures.accepted.map((code) => `accepting ${code}`)];
}

/** The check that keeps an undecided answer so, if any does. */
export function blockOf({ answer, warnings }: Pick<Figures, "answer" | "warnings">) {
  return answer === "undecided" ? warnings.find(({ blocks }) => blocks) : undefined;
}

export function headline(figures: Figures, sample: Sample): string {
  const { sequential, answer } = figures;
  const block = blockOf(figures);
  const isOpen = sequential && answer === "undecided" && !block;
  const ending = !isOpen
    ? ""
    : !sequential.stopped
      ? "; the study stopped before a decision"
      : sequential.pairs === sequential.max
        ? "; the study reached its limit of seeds"
        : "";
  const marks = marksOf(figures);
  const sentence = `${lead(figures, sample)}${ending}${marks.length > 0 ? ` (${marks.join(", ")})` : ""}.`;
  const cause = block?.message ?? (answer === "undecided" && !figures.ci90 && explain(figures, sample));
  return [sentence, describeParting(figures, sample), cause].filter(Boolean).join(" ");
}

function lead(figures: Figures, sample: Sample): string {
  const { candidate, answer, verdict, gap, ci90, runs, metric, target } = figures;
  const isOnlyLoss = LOSS_NAMES.has(metric) && (sample.study?.plan.metrics.length ?? 1) === 1;
  const respect = target ? ` at reaching ${target.value}` : isOnlyLoss ? "" : ` in ${metric}`;
  const reference = `${figures.reference}${respect}`;
  const margin = `the ${figures.marginIsDefault ? "default " : ""}margin of ${withUnit(String(figures.margin), figures)}`;
  if (verdict === "diverged") {
    return `${candidate} cannot stand in for ${figures.reference}: it diverged in ${shareDiverged(runs.candidate)}`;
  }
  if (answer === "yes" && readsTheSame(sample))
    return `${candidate} is no worse than ${reference}: it changes nothing that the runs read`;
  if (gap === null || ci90 === null || blockOf(figures)) {
    if (answer === "yes")
      return `${candidate} is no worse than ${reference}: it gets there, and ${figures.reference} does not`;
    if (answer === "no") return `${candidate} is worse than ${reference}: it never gets there`;
    return `Cannot tell whether ${candidate} is no worse than ${reference}`;
  }
  const size = `about ${withUnit(figure(Math.abs(gap), 2), figures)}`;
  if (answer === "no")
    return `${candidate} is worse than ${reference} by ${size}, which is more than ${margin}`;
  if (answer === "yes") {
    if (verdict === "better") return `${candidate} is no worse than ${reference}: it is better, by ${size}`;
    const rest = verdict === "equivalent" ? "; the two are equivalent" : "";
    return `${candidate} is no worse than ${reference}, to within ${margin}${rest}`;
  }
  if (verdict === "worse") {
    return `Too close to tell: ${candidate} is worse than ${reference} by ${size}, which may or may not be within ${margin}`;
  }
  const worst = Math.max(...ci90.map((end) => worseSign(figures) * end));
  const bound = withUnit(figure(worst, figure(worst, 2) === figure(figures.margin, 2) ? 4 : 2), figures);
  return `Too noisy to tell: ${candidate} could be up to ${bound} worse than ${reference}, against ${margin}`;
}

/** What one run a side can show. */
function describeParting({ parting, unit }: Figures, { pairs, judged }: Sample): string | null {
  if (!parting) return null;
  const { series, step, gap, largest } = parting;
  const seed = pairs.length > 0 ? "On their one seed" : "If they share a seed";
  if (step === null)
    return `${seed}, the two runs are equal to their printed precision at every step that both logged.`;
  const [name, own] =
    series === "val"
      ? [metricLabel(judged.name), judged]
      : ["training loss", { unit: unit === "nats" ? unit : null }];
  return `${seed}, the two runs part at step ${whole(step)}, by ${gapWithUnit(gap, own)} in ${name}; the largest difference is ${gapWithUnit(largest, own)}.`;
}

export function explain(figures: Figures, sample: Sample): string {
  const { candidate, answer, verdict, ci90, ci95, margin } = figures;
  if (!ci90 || !ci95) return explainNoTest(figures, sample);
  const narrow = `The 90% interval of the gap, ${span(ci90)},`;
  const block = blockOf(figures);
  if (block) return `${narrow} settles nothing while the check "${block.code}" blocks it.`;
  if (answer === "no") return `${narrow} lies beyond the margin of ${margin}.`;
  if (answer === "undecided") {
    const real =
      verdict === "worse"
        ? ` The 95% interval, ${span(ci95)}, excludes zero, so it is worse by some amount.`
        : "";
    return `${narrow} reaches to both sides of the margin of ${margin}.${real}`;
  }
  if (verdict === "better") return `The 95% interval of the gap, ${span(ci95)}, excludes zero.`;
  if (verdict !== "equivalent") {
    return `${narrow} rules out being worse by ${margin}. It leaves open only whether ${candidate} is equivalent or better.`;
  }
  const harm = ci90.map((end) => worseSign(figures) * end);
  const direction = harm.every((end) => end > 0) ? "worse" : harm.every((end) => end < 0) ? "better" : null;
  const real = ` It also excludes zero: ${candidate} is slightly ${direction}, by less than the margin.`;
  return `${narrow} lies inside ±${margin}.${direction ? real : ""}`;
}

function explainNoTest(figures: Figures, sample: Sample): string {
  const { verdict, candidate, reference, runs, n, sequential } = figures;
  const diverged = mapSides(runs, (side) => side.some(({ divergence }) => divergence));
  const ofCandidate = `${candidate} diverged in ${shareDiverged(runs.candidate)}${when(runs.candidate)}`;
  if (verdict === "diverged") return `${ofCandidate}; no run of ${reference} did.`;
  if (diverged.reference) {
    const ofReference = `${reference} diverged in ${shareDiverged(runs.reference)}${when(runs.reference)}`;
    const also = diverged.candidate ? ` ${ofCandidate}.` : "";
    return `The reference itself is unstable, so it is no standard to judge by: ${ofReference}.${also}`;
  }
  if (readsTheSame(sample)) return "Both arms ran the same command on the same files and packages.";
  const block = blockOf(figures);
  if (block) return block.message;
  if (sample.race && figures.gap === null) return sample.race.summary;
  if (sequential) {
    const { max, pairs } = sequential;
    return `The first test is made at ${firstLook(max)} pairs in planned order, and there ${pairs === 1 ? "is" : "are"} ${pairs}.`;
  }
  const have = `${reference} has ${count(n.reference, "run")} and ${candidate} has ${n.candidate}`;
  return `Telling a gap from seed noise takes at least two runs of the reference and one of the candidate; ${have}.`;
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
