/** The answers as a short Markdown table, for a pull request. */

import { describeAnswer, describeMean, describeStopping, gapFigures, runsUsed } from "../plots/comparison";
import { type Cost, memoryCost, speedCost } from "../plots/costs";
import { attributedWarnings, type Ranked, withSavings } from "../plots/ranking";
import { namedAt } from "../plots/text";
import type { Comparison, Savings } from "../stats/types";
import { describeMeasure, hasSeveralMetrics, withUnit } from "../stats/words/metric";
import { count, distinct } from "../stats/words/numbers";
import { adviseSeeds } from "../verdict/details";

const MOST_WARNINGS = 10;

/** A user's text goes in a code span: backslashes would stop Markdown, but not GitHub's @mentions, #1 and links. */
export function code(text: string): string {
  const line = text.replace(/[\p{Cc}\u2028\u2029]+/gu, " ");
  const longest = (line.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  const fence = "`".repeat(longest + 1);
  const pad = /^[` ]|[` ]$|^$/.test(line) ? " " : "";
  return fence + pad + line + pad + fence;
}

/** A table is cut at its pipes before code spans are read. */
export function row(cells: string[]): string {
  return `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
}

function cells({ comparison, gap }: Ranked, namesMetric: boolean): string[] {
  const [answer, ...marks] = describeAnswer(comparison);
  const figures = gap === null ? null : gapFigures(comparison);
  const lost = comparison.runs.candidate.filter((run) => run.divergence).length;
  return [
    code(comparison.candidate),
    code(comparison.reference),
    ...(comparison.scale === null ? [] : [code(comparison.scale)]),
    ...(namesMetric ? [code(comparison.metric)] : []),
    [`**${answer}**`, ...marks].join(", "),
    `${describeMean(comparison, "candidate")} against ${describeMean(comparison, "reference")}`,
    figures ? `${figures.gap} (${figures.interval ?? "no interval"})` : "none",
    lost > 0
      ? `${lost} of ${comparison.runs.candidate.length} diverged`
      : (describeStopping(comparison) ?? runsUsed(comparison)),
  ];
}

function describeBasis(comparison: Comparison): string {
  const { better, assumed, margin, marginIsDefault } = comparison;
  const direction = assumed ? "nobody said which way is better" : `${better} is better`;
  return `The gap is candidate minus reference in ${code(describeMeasure(comparison))}; ${direction}. The margin is ${code(withUnit(margin, comparison))}${marginIsDefault ? ", by default" : ""}.`;
}

export function pullRequestTable(comparisons: Comparison[], allSavings: Savings[], notes: string[]): string {
  const entries = comparisons.map((comparison) => withSavings(comparison, allSavings));
  const costs = Object.entries({ Memory: memoryCost, Speed: speedCost }).filter(([, costOf]) =>
    entries.some(({ savings }) => costOf(savings)),
  );
  const describe = (cost: Cost | null) =>
    cost ? `${cost.value}<br><sub>${cost.note}</sub>` : "not measured";
  const namesMetric = hasSeveralMetrics(comparisons);
  const columns = [
    "Candidate",
    "Reference",
    ...(comparisons.some(({ scale }) => scale !== null) ? ["Scale"] : []),
    ...(namesMetric ? ["Metric"] : []),
    "No worse?",
    "Mean ± SD",
    "Gap (90% interval)",
    "Runs",
    ...costs.map(([name]) => name),
  ];
  const rows = entries.map((entry) => [
    ...cells(entry, namesMetric),
    ...costs.map(([, costOf]) => describe(costOf(entry.savings))),
  ]);
  const blocks = comparisons.flatMap(({ warnings }) => warnings.filter((warning) => warning.blocks));
  const isBlock = (text: string): number => Number(blocks.some(({ message }) => text.endsWith(message)));
  const warnings = [...notes, ...attributedWarnings(entries)].sort((a, b) => isBlock(b) - isBlock(a));
  // One line serves a metric that was read at several steps.
  const likeOthers = (one: Comparison): Comparison =>
    comparisons.some(({ metric, step }) => metric === one.metric && step !== one.step)
      ? { ...one, steps: null }
      : one;
  const more = warnings.length - MOST_WARNINGS;
  const parts = [
    rows.length > 0
      ? [columns, columns.map(() => "---"), ...rows].map(row)
      : ["There is no comparison, and so no answer."],
    distinct(comparisons.map((one) => describeBasis(likeOthers(one)))),
    [
      ...comparisons.flatMap((comparison) => {
        const { candidate, metric, speedup } = comparison;
        const who = `${namedAt(candidate, comparison)}${namesMetric ? `, in ${metric}` : ""}`;
        const said = [speedup?.sentence, adviseSeeds(comparison), comparison.parting && comparison.headline];
        return said.flatMap((sentence) => (sentence ? `- ${code(`For ${who}: ${sentence}`)}` : []));
      }),
      ...warnings.slice(0, MOST_WARNINGS).map((warning) => `- Warning: ${code(warning)}`),
      ...(more > 0 ? [`- And ${count(more, "more warning")}.`] : []),
    ],
  ];
  return `${parts.flatMap((lines) => lines.join("\n") || []).join("\n\n")}\n`;
}
