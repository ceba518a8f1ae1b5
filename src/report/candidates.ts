/** The report's first table: every candidate, with what it is, its answer, and what it costs or saves. */

import { difference, groups, intersection } from "d3-array";
import type { Plan } from "../core/plan";
import { planAtScale } from "../core/scales";
import { type Html, html } from "../html/template";
import { renderAnswer, seedsNote } from "../html/verdict";
import { type Column, type Cost, SAVED, speedupCost } from "../plots/costs";
import type { Tradeoff } from "../stats/types";
import { describeSettings, scaledSettings, setupOf } from "../stats/words/arms";
import { runsUsed, titled } from "../stats/words/metric";
import { distinct, list } from "../stats/words/numbers";
import { blockOf, describeDivergence, divergedLabels, gapFigures } from "../verdict/brief";

/** A heading, and rows that each have a note under their name. */
type Group = { heading: Html; rows: (Tradeoff & { note: string[] })[] };

function gapCost(comparison: Tradeoff): Cost {
  const runs = comparison.runs.candidate;
  const lost = divergedLabels(runs);
  const names = lost.length < runs.length || lost.length === 1 ? ` (${list(lost)})` : "";
  if (lost.length > 0) return { value: "–", note: describeDivergence(runs, names) };
  // A check that blocks is given under the table.
  const reason = blockOf(comparison) ? "" : comparison.reason;
  const figures = gapFigures(comparison);
  if (!figures) return { value: "–", note: reason };
  return { value: figures.gap, note: figures.interval ?? `no interval, ${runsUsed(comparison)}. ${reason}` };
}

const introduce = (arm: string, setup: string[]): Html =>
  html`<b>${arm}</b>${setup.length > 0 && `: ${setup.join(", ")}`}`;

/** Each reference, with its candidates from best to worst. */
function byReference(plan: Plan, ranked: Tradeoff[]): Group[] {
  return groups(ranked, ({ reference }) => reference).map(([reference, entries]) => ({
    heading: html`against ${introduce(reference, setupOf(plan, reference))}`,
    rows: entries.map((entry) => ({ ...entry, note: setupOf(plan, entry.candidate) })),
  }));
}

/** Each candidate, with its scales. The heading has what holds at all of them, and each row the rest. */
function byCandidate(plan: Plan, ranked: Tradeoff[]): Group[] {
  const planOf = ({ scale }: Tradeoff) => planAtScale(plan, scale ?? undefined);
  return distinct(plan.arms.map(({ name }) => name)).flatMap((candidate) => {
    const entries = ranked.filter((entry) => entry.candidate === candidate);
    const reference = entries[0]?.reference;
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

export function renderCandidates(plan: Plan, ranked: [Tradeoff, ...Tradeoff[]], withCosts: boolean): Html {
  const [first] = ranked;
  const costs: Column[] = [{ name: titled("Gap", first), of: gapCost }, ...(withCosts ? SAVED : [])];
  if (ranked.some(({ speedup }) => speedup)) costs.push({ name: "For the same result", of: speedupCost });
  const columns = [first.scale === null ? "Arm" : "Scale", "No worse?", ...costs.map(({ name }) => name)];
  const renderRow = (entry: Group["rows"][number]): Html => {
    const cells = costs.map(({ name, of, lack = "not measured" }) => {
      const { value = "–", note = lack } = of(entry) ?? {};
      return html`<td data-column="${name}"><b>${value}</b> <small>${note}</small></td>`;
    });
    return html`<tr><th scope="row">${entry.scale ?? entry.candidate} <small>${entry.note.join(", ")}</small></th>
      <td>${renderAnswer(entry)} <small>${seedsNote(entry)}</small></td>${cells}</tr>`;
  };
  const bodies = (first.scale === null ? byReference : byCandidate)(plan, ranked).map(
    ({ heading, rows }) =>
      html`<tbody><tr class="reference"><th scope="rowgroup" colspan="${columns.length}">${heading}</th></tr>${rows.map(renderRow)}</tbody>`,
  );
  return html`<table class="candidates"><thead><tr>${columns.map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>${bodies}</table>`;
}
