import type { TextTable } from "../core/figure";
import type { Results } from "../core/results";
import { summarizeSavings } from "../stats/savings";
import { compareStudy } from "../stats/study";
import type { Comparison, Savings } from "../stats/types";
import { distinct, figure, list, whole } from "../stats/words/numbers";
import { comparisonWarnings, describeGap, METRIC_NAMES, NO_CANDIDATE } from "./comparison";
import { cpuTimesNote, sentences } from "./text";

export interface RankingOptions {
  /** The comparisons to rank. Default: `compareStudy(results)`. */
  comparisons?: Comparison[];
}

export interface Ranked {
  comparison: Comparison;
  savings: Savings | undefined;
  /** Null for an arm with a diverged run, whose healthy runs alone would flatter it. */
  gap: number | null;
}

/** Gaps to different references do not compare, so each reference's candidates are ranked apart, smallest gap first. */
export function rank(results: Results, { comparisons = compareStudy(results) }: RankingOptions): Ranked[] {
  const savings = summarizeSavings(results);
  const ranked = comparisons.map((comparison) => ({
    comparison,
    savings: savings.find(({ candidate }) => candidate === comparison.candidate),
    gap: comparison.runs.candidate.some((run) => run.divergence) ? null : comparison.gap,
  }));
  const group = ({ comparison }: Ranked) =>
    comparisons.findIndex(({ reference }) => reference === comparison.reference);
  return ranked.toSorted(
    (a, b) => group(a) - group(b) || (a.gap ?? Number.MAX_VALUE) - (b.gap ?? Number.MAX_VALUE),
  );
}

/** The warnings of the arms drawn, and one more if their gaps were not measured alike. */
export function rankingWarnings(ranked: Ranked[]): string[] {
  const drawn = ranked.filter(({ gap }) => gap !== null).map(({ comparison }) => comparison);
  const bases = drawn.map(
    ({ metric, step }) => `${METRIC_NAMES[metric]}${step === null ? "" : ` at step ${whole(step)}`}`,
  );
  const unlike =
    new Set(bases).size > 1 ? [`These gaps were not measured alike: ${list(distinct(bases))}.`] : [];
  return [...unlike, ...attributedWarnings(drawn)];
}

/** A warning that holds for some of the comparisons alone starts with their candidates. */
function attributedWarnings(comparisons: Comparison[]): string[] {
  return distinct(comparisons.flatMap(comparisonWarnings)).map((warning) => {
    const concerned = comparisons.filter((comparison) => comparisonWarnings(comparison).includes(warning));
    const candidates = list(concerned.map(({ candidate }) => candidate));
    return concerned.length === comparisons.length ? warning : `For ${candidates}: ${warning}`;
  });
}

export function cpuNote(ranked: Ranked[]): string | false {
  const devices = ranked.flatMap(({ savings }) => [
    savings?.stepMs?.device,
    savings?.tokensPerSecond?.device,
  ]);
  return cpuTimesNote(devices);
}

/** Every candidate in order of its gap, with its verdict, memory and speed beside its reference's. */
export function rankingTable(results: Results, options: RankingOptions = {}): TextTable {
  const ranked = rank(results, options);
  const both = (cost: Savings["bytesPerParameter"] | undefined, format: (value: number) => string) =>
    cost ? `${format(cost.candidate)} (${format(cost.reference)})` : "not measured";
  const rows = ranked.map(({ comparison, savings, gap }) => [
    comparison.candidate,
    comparison.reference,
    `${comparison.verdict}${comparison.exploratory ? ", exploratory" : ""}${comparison.provisional ? ", provisional" : ""}`,
    gap === null ? "none" : describeGap(comparison),
    both(savings?.bytesPerParameter, (bytes) => figure(bytes, 4)),
    both(savings?.stepMs, figure),
    both(savings?.tokensPerSecond, whole),
  ]);
  const costWarnings = ranked.flatMap(({ savings }) => savings?.warnings.map(({ message }) => message) ?? []);
  return {
    kind: "table",
    title: "The arms, ranked by their gap",
    caption:
      rows.length === 0
        ? NO_CANDIDATE
        : sentences(
            "Arms are ranked among those with the same reference, whose costs are in brackets.",
            "Arms whose intervals overlap may be in either order.",
            cpuNote(ranked),
          ),
    warnings: [...new Set([...rankingWarnings(ranked), ...costWarnings])],
    table: {
      columns: [
        "arm",
        "reference",
        "verdict",
        "gap (nats)",
        "bytes per parameter",
        "optimizer step (ms)",
        "tokens/s",
      ],
      rows,
    },
  };
}
