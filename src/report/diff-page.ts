/** The answer of `diff` as an offline page, and as Markdown for a pull request. */

import type { Diff } from "../diff/decision";
import { plotDiff } from "../diff/plot";
import { renderBlock } from "../html/blocks";
import { html } from "../html/template";
import { figure, percent } from "../stats/words/numbers";
import { renderPage } from "./page";
import { code, row } from "./pull-request";

const MOST_ROWS = 10;
const TONES = { identical: "yes", rounding: "yes", different: "no", undecided: "undecided" };

export function diffPage(result: Diff): string {
  const { answer, summary, notes } = result;
  const body = html`<article class="ys-verdict ys-${TONES[answer]}">
    <p class="ys-headline">${summary}</p>
    <ul class="ys-details">${notes.map((note) => html`<li>${note}</li>`)}</ul>
  </article>${renderBlock(plotDiff(result))}`;
  return renderPage(
    "Does it compute the same thing?",
    "The candidate against the reference's own rounding",
    body,
  );
}

export function diffMarkdown({ answer, summary, notes, readings, first }: Diff): string {
  const farthest = readings
    .filter(({ step, part, share }) => share > 0 && (!first || (step === first.step && part === first.part)))
    .sort((a, b) => b.level - a.level || 0)
    .slice(0, MOST_ROWS);
  const table = [
    ["Farthest tensors", "Part", "Step", "Times rounding", "Share of its size"],
    Array(5).fill("---"),
    ...farthest.map(({ tensor, part, step, times, share }) => [
      code(tensor),
      part,
      `${step}`,
      figure(times, 2),
      percent(share),
    ]),
  ];
  const parts = [
    `Does it compute the same thing? **${answer}**`,
    [summary, ...notes].map((line) => `- ${code(line)}`).join("\n"),
    ...(farthest.length > 0 ? [table.map(row).join("\n")] : []),
  ];
  return `${parts.join("\n\n")}\n`;
}
