/** The answers as a short Markdown table, for a pull request. */

import { type Cell, type Row, tableOf } from "../core/figure";
import { SAVED } from "../plots/costs";
import { attributedWarnings, withSavings } from "../plots/ranking";
import type { Comparison, Savings } from "../stats/types";
import {
  describeDirection,
  describeMeasure,
  hasSeveralMetrics,
  runsUsed,
  withUnit,
} from "../stats/words/metric";
import { count, distinct, namedAt } from "../stats/words/numbers";
import { describeAnswer, describeMean, describeStopping, gapFigures, hasFairGap } from "../verdict/brief";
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

/** The first row names the columns. A table is cut at its pipes before code spans are read. */
export function markdownTable(rows: Row[]): string {
  const { columns, rows: cells } = tableOf(rows);
  const line = (row: Cell[]) => `| ${row.map((cell) => `${cell}`.replaceAll("|", "\\|")).join(" | ")} |`;
  return [columns, columns.map(() => "---"), ...cells].map(line).join("\n");
}

export function pullRequestTable(comparisons: Comparison[], allSavings: Savings[], notes: string[]): string {
  const entries = comparisons.map((comparison) => withSavings(comparison, allSavings));
  const namesMetric = hasSeveralMetrics(comparisons);
  const known = SAVED.filter(({ of }) => entries.some(of));
  const rows = entries.map((comparison) => {
    const [answer, ...marks] = describeAnswer(comparison);
    const figures = hasFairGap(comparison) && gapFigures(comparison);
    const { candidate: runs } = comparison.runs;
    const lost = runs.filter((run) => run.divergence).length;
    const costs = known.map(({ name, of, lack }) => {
      const cost = of(comparison);
      return [name, cost ? `${cost.value}<br><sub>${cost.note}</sub>` : lack];
    });
    return {
      Candidate: code(comparison.candidate),
      Reference: code(comparison.reference),
      ...(comparison.scale !== null && { Scale: code(comparison.scale) }),
      ...(namesMetric && { Metric: code(comparison.metric) }),
      "No worse?": [`**${answer}**`, ...marks].join(", "),
      "Mean ± SD": `${describeMean(comparison, "candidate")} against ${describeMean(comparison, "reference")}`,
      "Gap (90% interval)": figures ? `${figures.gap} (${figures.interval ?? "no interval"})` : "none",
      Runs: lost
        ? `${lost} of ${runs.length} diverged`
        : (describeStopping(comparison) ?? runsUsed(comparison)),
      ...Object.fromEntries(costs),
    };
  });
  const bases = comparisons.map((one) => {
    // One line serves a metric that was read at several steps.
    const varies = comparisons.some(({ metric, step }) => metric === one.metric && step !== one.step);
    const measure = describeMeasure(varies ? { ...one, steps: null } : one);
    return `The gap is candidate minus reference in ${code(measure)}; ${describeDirection(one)}. The margin is ${code(withUnit(one.margin, one))}${one.marginIsDefault ? ", by default" : ""}.`;
  });
  const remarks = comparisons.flatMap((one) => {
    const who = `${namedAt(one.candidate, one)}${namesMetric ? `, in ${one.metric}` : ""}`;
    const said = [one.speedup?.sentence, adviseSeeds(one), one.parting && one.headline];
    return said.flatMap((sentence) => (sentence ? `- ${code(`For ${who}: ${sentence}`)}` : []));
  });
  const blocks = comparisons.flatMap(({ warnings }) => warnings.filter((warning) => warning.blocks));
  const isBlock = (text: string): number => Number(blocks.some(({ message }) => text.endsWith(message)));
  const warnings = [...notes, ...attributedWarnings(entries)].sort((a, b) => isBlock(b) - isBlock(a));
  remarks.push(...warnings.splice(0, MOST_WARNINGS).map((warning) => `- Warning: ${code(warning)}`));
  if (warnings.length > 0) remarks.push(`- And ${count(warnings.length, "more warning")}.`);
  const table = rows.length > 0 ? markdownTable(rows) : "There is no comparison, and so no answer.";
  return `${[table, distinct(bases).join("\n"), remarks.join("\n")].filter(Boolean).join("\n\n")}\n`;
}
