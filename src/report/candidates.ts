/** The report's first table: every candidate, with what it is, its answer, and what it costs or saves. */

import type { Plan } from "../core/plan";
import { planAtScale } from "../core/scales";
import { searchesOf } from "../core/tasks";
import { type Html, html } from "../html/template";
import { renderAnswer, seedsNote } from "../html/verdict";
import { gapFigures, runsUsed, titled } from "../plots/comparison";
import { type Cost, memoryCost, speedCost, speedupCost } from "../plots/costs";
import type { Ranked } from "../plots/ranking";
import { stepRange } from "../plots/text";
import type { Comparison } from "../stats/types";
import { describeArm, describeScale } from "../stats/words/arms";
import { distinct, figure, list } from "../stats/words/numbers";
import { blockOf } from "../verdict/headline";

/** A heading, and rows that each have a name and a note. */
interface Group {
  heading: Html;
  rows: { name: string; note: string[]; entry: Ranked }[];
}

/** A check that blocks is given under the table. */
const reasonOf = (comparison: Comparison): string => (blockOf(comparison) ? "" : comparison.reason);

function gapCost({ comparison, gap }: Ranked): Cost {
  const runs = comparison.runs.candidate;
  const lost = runs.filter((run) => run.divergence);
  const figures = gap === null ? null : gapFigures(comparison);
  if (figures) {
    const note = figures.interval ?? `no interval, ${runsUsed(comparison)}. ${reasonOf(comparison)}`;
    return { value: figures.gap, note };
  }
  if (lost.length === 0) return { value: "–", note: reasonOf(comparison) };
  const onsets = lost.flatMap(({ divergence }) => divergence?.onset ?? []);
  const when = onsets.length > 0 ? `, at ${stepRange(onsets)}` : "";
  const names =
    lost.length < runs.length || lost.length === 1 ? ` (${list(lost.map(({ label }) => label))})` : "";
  return { value: "–", note: `${lost.length} of ${runs.length} diverged${names}${when}` };
}

/** The parts of a description, with the values that tuning chose for the arm in place of its plain ones. */
function withTuned(description: string | null, plan: Plan, arm: string): string[] {
  const searches = searchesOf(plan, arm);
  const tuned = searches.flatMap(({ setting, best }) => (best === null ? [] : { setting, best }));
  const others = (description?.split(", ") ?? []).filter(
    (part) => part && !tuned.some(({ setting }) => part.startsWith(`${setting} `)),
  );
  return [...others, ...tuned.map(({ setting, best }) => `${setting} ${figure(best)} (tuned)`)];
}

const setupOf = (plan: Plan, arm: string): string[] => withTuned(describeArm(plan, arm), plan, arm);

const introduce = (arm: string, setup: string[]): Html =>
  html`<b>${arm}</b>${setup.length > 0 && `: ${setup.join(", ")}`}`;

/** Each reference, with its candidates from best to worst. */
function byReference(plan: Plan, ranked: Ranked[]): Group[] {
  return distinct(ranked.map(({ comparison }) => comparison.reference)).map((reference) => ({
    heading: html`against ${introduce(reference, setupOf(plan, reference))}`,
    rows: ranked
      .filter(({ comparison }) => comparison.reference === reference)
      .map((entry) => ({
        name: entry.comparison.candidate,
        note: setupOf(plan, entry.comparison.candidate),
        entry,
      })),
  }));
}

/** Each candidate, with its scales. The heading has what holds at all of them, and each row the rest. */
function byCandidate(plan: Plan, ranked: Ranked[]): Group[] {
  return distinct(plan.arms.map(({ name }) => name)).flatMap((candidate) => {
    const entries = ranked.filter(({ comparison }) => comparison.candidate === candidate);
    const reference = entries[0]?.comparison.reference;
    if (reference === undefined) return [];
    const planOf = ({ comparison }: Ranked) => planAtScale(plan, comparison.scale ?? undefined);
    const shared = (arm: string) =>
      entries
        .map((entry) => setupOf(planOf(entry), arm))
        .reduce((common, parts) => common.filter((part) => parts.includes(part)));
    const [ours, theirs] = [shared(candidate), shared(reference)];
    const rows = entries.map((entry) => {
      const name = entry.comparison.scale ?? "";
      const own = withTuned(describeScale(plan, name, candidate), planOf(entry), candidate);
      const tuned = withTuned(null, planOf(entry), reference).filter((part) => !theirs.includes(part));
      const note = [
        ...own.filter((part) => !ours.includes(part)),
        ...tuned.map((part) => `${reference} at ${part}`),
      ];
      return { name, note, entry };
    });
    return { heading: html`${introduce(candidate, ours)}; against ${introduce(reference, theirs)}`, rows };
  });
}

export function renderCandidates(plan: Plan, ranked: [Ranked, ...Ranked[]], withCosts = true): Html {
  const [{ comparison: first }] = ranked;
  const costs: Record<string, (entry: Ranked) => Cost | null> = {
    [titled("Gap", first)]: gapCost,
    ...(withCosts && {
      Memory: ({ savings }) => memoryCost(savings),
      Speed: ({ savings }) => speedCost(savings),
    }),
    ...(ranked.some(({ comparison }) => comparison.speedup) && {
      "For the same result": ({ comparison }) => speedupCost(comparison),
    }),
  };
  const columns = [first.scale === null ? "Arm" : "Scale", "No worse?", ...Object.keys(costs)];
  const renderRow = ({ name, note, entry }: Group["rows"][number]): Html => {
    const cells = Object.entries(costs).map(([column, costOf]) => {
      const { value = "–", note = "not measured" } = costOf(entry) ?? {};
      return html`<td data-column="${column}"><b>${value}</b> <small>${note}</small></td>`;
    });
    return html`<tr><th scope="row">${name} <small>${note.join(", ")}</small></th>
      <td>${renderAnswer(entry.comparison)} <small>${seedsNote(entry.comparison)}</small></td>${cells}</tr>`;
  };
  const groups = (first.scale === null ? byReference : byCandidate)(plan, ranked).map(
    ({ heading, rows }) =>
      html`<tbody><tr class="reference"><th scope="rowgroup" colspan="${columns.length}">${heading}</th></tr>${rows.map(renderRow)}</tbody>`,
  );
  return html`<table class="candidates"><thead><tr>${columns.map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>${groups}</table>`;
}
