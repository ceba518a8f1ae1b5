/** The answer of `diff` as an offline page, and as Markdown for a pull request. */

import type { Diff } from "../diff/decision";
import { plotDiff } from "../diff/plot";
import { renderBlock } from "../html/blocks";
import { html } from "../html/template";
import { figure, percent } from "../stats/words/numbers";
import { renderPage } from "./page";
import { code, markdownTable } from "./pull-request";

const MOST_ROWS = 10;
const TONES = { identical: "yes", rounding: "yes", different: "no", undecided: "undecided" };

export function diffPage(result: Diff): string {
  const { answer, summary, notes } = result;
  const body = html`<article class="ys-verdict ys-${TONES[answer]}">
    <p class="ys-headline">${summary}</p>
    <ul class="ys-details">${notes.map((note) => html`<li>${note}</li>`)}</ul>
  </article>${renderBlock(plotDiff(result))}`;
  const subtitle = "The candidate against the reference's own rounding";
  return renderPage("Does it compute the same thing?", subtitle, body);
}

export function diffMarkdown({ answer, summary, notes, readings, first }: Diff): string {
  const farthest = readings
    .filter(({ step, part, share }) => share > 0 && (!first || (step === first.step && part === first.part)))
    .sort((a, b) => b.level - a.level || 0)
    .slice(0, MOST_ROWS);
  const rows = farthest.map(({ tensor, part, step, times, share }) => ({
    "Farthest tensors": code(tensor),
    Part: part,
    Step: step,
    "Times rounding": figure(times, 2),
    "Share of its size": percent(share),
  }));
  const lines = [summary, ...notes].map((line) => `- ${code(line)}\n`).join("");
  const table = rows.length > 0 ? `\n${markdownTable(rows)}\n` : "";
  return `Does it compute the same thing? **${answer}**\n\n${lines}${table}`;
}
