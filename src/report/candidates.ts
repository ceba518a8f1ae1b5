/** The report's first table: every candidate, with what it is, its answer, and what it costs or saves. */

import { difference, groups, intersection } from "d3-array";
import type { Plan } from "../core/plan";
import { planAtScale } from "../core/scales";
import { type Html, html } from "../html/template";
import { renderAnswer, seedsNote } from "../html/verdict";
import { gapFigures, titled } from "../plots/comparison";
import { type Cost, memoryCost, speedCost, speedupCost } from "../plots/costs";
import type { Ranked } from "../plots/ranking";
import { describeSettings, scaledSettings, setupOf } from "../stats/words/arms";
import { runsUsed } from "../stats/words/metric";
import { distinct, list, stepRange } from "../stats/words/numbers";
import { blockOf } from "../verdict/headline";
import { lackOf } from "./pull-request";

/** A heading, and rows that each have a note under their name. */
type Group = { heading: Html; rows: (Ranked & { note: string[] })[] };

function gapCost({ comparison, gap }: Ranked): Cost {
  const runs = comparison.runs.candidate;
  const lost = runs.filter((run) => run.divergence);
  const figures = gap === null ? null : gapFigures(comparison);
  // A check that blocks is given under the table.
  const reason = blockOf(comparison) ? "" : comparison.reason;
  const untested = `no interval, ${runsUsed(comparison)}. ${reason}`;
  if (figures) return { value: figures.gap, note: figures.interval ?? untested };
  if (lost.length === 0) return { value: "–", note: reason };
  const onsets = lost.flatMap(({ divergence }) => divergence?.onset ?? []);
  const when = onsets.length > 0 ? `, at ${stepRange(onsets)}` : "";
  const names =
    lost.length < runs.length || lost.length === 1 ? ` (${list(lost.map(({ label }) => label))})` : "";
  return { value: "–", note: `${lost.length} of ${runs.length} diverged${names}${when}` };
}

const introduce = (arm: string, setup: string[]): Html =>
  html`<b>${arm}</b>${setup.length > 0 && `: ${setup.join(", ")}`}`;

/** Each reference, with its candidates from best to worst. */
function byReference(plan: Plan, ranked: Ranked[]): Group[] {
  return groups(ranked, ({ comparison }) => comparison.reference).map(([reference, entries]) => ({
    heading: html`against ${introduce(reference, setupOf(plan, reference))}`,
    rows: entries.map((entry) => ({ ...entry, note: setupOf(plan, entry.comparison.candidate) })),
  }));
}

/** Each candidate, with its scales. The heading has what holds at all of them, and each row the rest. */
function byCandidate(plan: Plan, ranked: Ranked[]): Group[] {
  const planOf = ({ comparison }: Ranked) => planAtScale(plan, comparison.scale ?? undefined);
  return distinct(plan.arms.map(({ name }) => name)).flatMap((candidate) => {
    const entries = ranked.filter(({ comparison }) => comparison.candidate === candidate);
    const reference = entries[0]?.comparison.reference;
    if (reference === undefined) return [];
    const shared = (arm: string) => [...intersection(...entries.map((entry) => setupOf(planOf(entry), arm)))];
    const [ours, theirs] = [shared(candidate), shared(reference)];
    const rows = entries.map((entry) => {
      const own = difference(describeSettings(planOf(entry), candidate, scaledSettings(plan)), ours);
      const tuned = difference(describeSettings(planOf(entry), reference, []), theirs);
      return { ...entry, note: [...own, ...[...tuned].map((part) => `${reference} at ${part}`)] };
    });
    return { heading: html`${introduce(candidate, ours)}; against ${introduce(reference, theirs)}`, rows };
  });
}

export function renderCandidates(plan: Plan, ranked: [Ranked, ...Ranked[]], withCosts: boolean): Html {
  const [{ comparison: first }] = ranked;
  const costs: [string, (entry: Ranked) => Cost | null][] = [[titled("Gap", first), gapCost]];
  if (withCosts)
    costs.push(["Memory", (one) => memoryCost(one.savings)], ["Speed", (one) => speedCost(one.savings)]);
  if (ranked.some(({ comparison }) => comparison.speedup))
    costs.push(["For the same result", ({ comparison }) => speedupCost(comparison)]);
  const columns = [first.scale === null ? "Arm" : "Scale", "No worse?", ...costs.map(([name]) => name)];
  const renderRow = (entry: Group["rows"][number]): Html => {
    const { comparison } = entry;
    const cells = costs.map(([column, costOf]) => {
      const { value = "–", note = lackOf(column) } = costOf(entry) ?? {};
      return html`<td data-column="${column}"><b>${value}</b> <small>${note}</small></td>`;
    });
    return html`<tr><th scope="row">${comparison.scale ?? comparison.candidate} <small>${entry.note.join(", ")}</small></th>
      <td>${renderAnswer(comparison)} <small>${seedsNote(comparison)}</small></td>${cells}</tr>`;
  };
  const bodies = (first.scale === null ? byReference : byCandidate)(plan, ranked).map(
    ({ heading, rows }) =>
      html`<tbody><tr class="reference"><th scope="rowgroup" colspan="${columns.length}">${heading}</th></tr>${rows.map(renderRow)}</tbody>`,
  );
  return html`<table class="candidates"><thead><tr>${columns.map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>${bodies}</table>`;
}
