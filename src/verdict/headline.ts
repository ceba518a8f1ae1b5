/** The answer in a sentence, and its ground. Nothing is decided here. */

import type { Sample } from "../checks/check";
import { readsTheSame } from "../checks/no-effect";
import { worseSign } from "../core/metric";
import { firstLook } from "../stats/sequential";
import { mapSides } from "../stats/sides";
import type { Figures, Outcome } from "../stats/types";
import { gapWithUnit, LOSS_NAMES, metricLabel, withUnit } from "../stats/words/metric";
import { count, figure, list, sentences, span, stepRange, whole } from "../stats/words/numbers";
import { blockOf, divergedLabels, marksOf, onsets } from "./brief";

export function describeVerdict(figures: Figures, sample: Sample): { headline: string; reason: string } {
  const { sequential, answer, ci90 } = figures;
  const [block, reason, marks] = [blockOf(figures), explain(figures, sample), marksOf(figures).join(", ")];
  const isOpen = answer === "undecided" && !block;
  const ending = [
    sequential?.stopped === false && "; the study stopped before a decision",
    sequential && sequential.pairs === sequential.max && "; the study reached its limit of seeds",
  ].find((clause) => isOpen && clause);
  const first = `${lead(figures, sample)}${ending ?? ""}${marks && ` (${marks})`}.`;
  const cause = block?.message ?? (isOpen && !ci90 && reason);
  return { headline: sentences(first, describeParting(figures, sample), cause), reason };
}

function lead(figures: Figures, sample: Sample): string {
  const { candidate, answer, verdict, gap, ci90, runs, metric, target } = figures;
  const isOnlyLoss = LOSS_NAMES.has(metric) && (sample.study?.plan.metrics.length ?? 1) === 1;
  const respect = target ? ` at reaching ${target.value}` : isOnlyLoss ? "" : ` in ${metric}`;
  const reference = `${figures.reference}${respect}`;
  const margin = `the ${figures.marginIsDefault ? "default " : ""}margin of ${withUnit(String(figures.margin), figures)}`;
  const [passes, fails] = ["no worse", "worse"].map((how) => `${candidate} is ${how} than ${reference}`);
  if (verdict === "diverged")
    return `${candidate} cannot stand in for ${figures.reference}: it diverged in ${shareDiverged(runs.candidate)}`;
  if (answer === "yes" && readsTheSame(sample)) return `${passes}: it changes nothing that the runs read`;
  if (gap === null || ci90 === null || blockOf(figures)) {
    if (answer === "yes") return `${passes}: it gets there, and ${figures.reference} does not`;
    return answer === "no" ? `${fails}: it never gets there` : `Cannot tell whether ${passes}`;
  }
  const size = `about ${withUnit(figure(Math.abs(gap), 2), figures)}`;
  if (answer === "no") return `${fails} by ${size}, which is more than ${margin}`;
  if (verdict === "better") return `${passes}: it is better, by ${size}`;
  if (verdict === "equivalent") return `${passes}, to within ${margin}; the two are equivalent`;
  if (answer === "yes") return `${passes}, to within ${margin}`;
  if (verdict === "worse")
    return `Too close to tell: ${fails} by ${size}, which may or may not be within ${margin}`;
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
  const name = series === "val" ? metricLabel(judged.name) : "training loss";
  const own = series === "val" ? judged : { unit: unit === "nats" ? unit : null };
  return `${seed}, the two runs part at step ${whole(step)}, by ${gapWithUnit(gap, own)} in ${name}; the largest difference is ${gapWithUnit(largest, own)}.`;
}

function explain(figures: Figures, sample: Sample): string {
  const { candidate, answer, verdict, ci90, ci95, margin } = figures;
  if (!ci90 || !ci95) return explainNoTest(figures, sample);
  const narrow = `The 90% interval of the gap, ${span(ci90)},`;
  const block = blockOf(figures);
  if (block) return `${narrow} settles nothing while the check "${block.code}" blocks it.`;
  if (answer === "no") return `${narrow} lies beyond the margin of ${margin}.`;
  const open = `${narrow} reaches to both sides of the margin of ${margin}.`;
  if (verdict === "worse")
    return `${open} The 95% interval, ${span(ci95)}, excludes zero, so it is worse by some amount.`;
  if (answer === "undecided") return open;
  if (verdict === "better") return `The 95% interval of the gap, ${span(ci95)}, excludes zero.`;
  if (verdict !== "equivalent")
    return `${narrow} rules out being worse by ${margin}. It leaves open only whether ${candidate} is equivalent or better.`;
  const harm = ci90.map((end) => worseSign(figures) * end);
  const direction = harm.every((end) => end > 0) ? "worse" : harm.every((end) => end < 0) ? "better" : null;
  const real = ` It also excludes zero: ${candidate} is slightly ${direction}, by less than the margin.`;
  return `${narrow} lies inside ±${margin}.${direction ? real : ""}`;
}

function explainNoTest(figures: Figures, sample: Sample): string {
  const { verdict, candidate, reference, runs, n, sequential } = figures;
  const diverged = mapSides(runs, (outcomes, side) => describeDiverged(figures[side], outcomes));
  if (verdict === "diverged") return `${diverged.candidate}; no run of ${reference} did.`;
  if (diverged.reference) {
    const also = diverged.candidate && ` ${diverged.candidate}.`;
    return `The reference itself is unstable, so it is no standard to judge by: ${diverged.reference}.${also}`;
  }
  if (readsTheSame(sample)) return "Both arms ran the same command on the same files and packages.";
  const block = blockOf(figures);
  if (block) return block.message;
  if (sample.race && figures.gap === null) return sample.race.summary;
  if (sequential)
    return `The first test is made at ${firstLook(sequential.max)} pairs in planned order, and there ${sequential.pairs === 1 ? "is" : "are"} ${sequential.pairs}.`;
  const have = `${reference} has ${count(n.reference, "run")} and ${candidate} has ${n.candidate}`;
  return `Telling a gap from seed noise takes at least two runs of the reference and one of the candidate; ${have}.`;
}

function shareDiverged(outcomes: Outcome[]): string {
  if (outcomes.length === 1) return "its only run";
  return `${divergedLabels(outcomes).length} of ${count(outcomes.length, "run")}`;
}

/** `flash diverged in 1 of 6 runs (flash_s2: onset at step 23, stopped at step 130)`; empty if none did. */
function describeDiverged(arm: string, outcomes: Outcome[]): string {
  const [labels, began] = [list(divergedLabels(outcomes)), onsets(outcomes)];
  const stops = outcomes.flatMap(({ divergence }) => divergence?.stop ?? []);
  const when = began.length > 0 ? `: onset at ${stepRange(began)}, stopped at ${stepRange(stops)}` : "";
  return labels && `${arm} diverged in ${shareDiverged(outcomes)} (${labels}${when})`;
}
