/** The report's first screen, and the cards behind it. */

import type { Plan } from "../core/plan";
import type { Results } from "../core/results";
import { atScale, planAtScale } from "../core/scales";
import { corporaOf, modelName } from "../core/tasks";
import { linearArms } from "../flashoptim/companding";
import { type Content, type Html, html } from "../html/template";
import { renderAnswer, renderVerdict, renderWarnings, seedsNote } from "../html/verdict";
import { gapFigures, runsUsed, titled, valueName } from "../plots/comparison";
import { type Cost, memoryCost, speedCost } from "../plots/costs";
import { areRivals, attributedWarnings, type Ranked } from "../plots/ranking";
import { sentences, stepRange } from "../plots/text";
import type { Comparison } from "../stats/types";
import { describeArm } from "../stats/words/arms";
import { withUnit } from "../stats/words/metric";
import { count, distinct, figure, list, whole } from "../stats/words/numbers";

const IMPLEMENTATIONS = new Map([
  ["torch", "PyTorch"],
  ["flashoptim", "the flashoptim library"],
  ["portable", "Yardstick's portable implementation, not the flashoptim library"],
]);

/** What was trained, on what and where, in one line. */
export function describeStudy({ plan, runs, probes, auxiliary = [] }: Results): string {
  const models = plan.tasks.flatMap((task) => (task.kind === "run" ? modelName(task.model) : []));
  const records = [...runs.flatMap((run) => run.record ?? run.command ?? []), ...probes];
  const steps = distinct(runs.flatMap((run) => run.plannedSteps ?? [])).sort((a, b) => a - b);
  return [
    list(distinct(models)),
    count(runs.length, "run") + (steps.length > 0 ? ` of ${steps.map(whole).join(" or ")} steps` : ""),
    auxiliary.length > 0 &&
      `${whole(auxiliary.length)} more ${list(distinct(auxiliary.map(({ role }) => (role === "tune" ? "for tuning" : "at other lengths"))))}`,
    list(
      distinct(records.map(({ environment }) => (environment.device === "cpu" ? "CPU" : environment.device))),
    ),
    list(distinct(corporaOf(plan).map(({ description }) => description))),
  ]
    .filter(Boolean)
    .join(" · ");
}

/** One comparison's headline, or the candidates by their answer. */
function leadSentence(comparisons: Comparison[]): string {
  if (comparisons.length === 1) return comparisons[0]?.headline ?? "";
  const references = distinct(comparisons.map(({ reference }) => reference));
  const against = references.length === 1 ? references[0] : "their reference";
  const group = ({ answer, verdict }: Comparison) =>
    verdict === "diverged"
      ? "Diverged"
      : { yes: `No worse than ${against}`, no: "Worse", undecided: "Undecided" }[answer];
  return sentences(
    ...[`No worse than ${against}`, "Undecided", "Worse", "Diverged"].map((name) => {
      const arms = comparisons.filter((comparison) => group(comparison) === name);
      const named = distinct(arms.map(({ candidate }) => candidate)).map((candidate) => {
        const scales = arms.flatMap(
          (comparison) => (comparison.candidate === candidate && comparison.scale) || [],
        );
        return scales.length > 0 ? `${candidate} (at ${list(scales)})` : candidate;
      });
      return arms.length > 0 && `${name}: ${list(named)}.`;
    }),
  );
}

function renderTerms(first: Comparison): Html {
  const { better, assumed, margin, unit } = first;
  return html`<p class="ys-note terms">An <dfn>arm</dfn> is one way of training. The <dfn>gap</dfn> is its ${valueName(first)} minus its reference's;
    ${better} is ${assumed && "assumed to be "}better. It is no worse when the gap's 90% interval rules out losing by the <dfn>margin</dfn>,
    the largest gap that does not matter: ${withUnit(margin, first)}.
    ${unit === "nats" && html`<dfn>Nats</dfn> measure cross-entropy: 0.01 is about 1% in perplexity.`}</p>`;
}

function gapCost({ comparison, gap }: Ranked): Cost {
  const runs = comparison.runs.candidate;
  const lost = runs.filter((run) => run.divergence);
  const figures = gap === null ? null : gapFigures(comparison);
  if (figures)
    return {
      value: figures.gap,
      note: `${figures.interval ?? "no interval"}, ${runsUsed(comparison)}${comparison.ci90 ? "" : `. ${comparison.reason}`}`,
    };
  if (lost.length === 0) return { value: "–", note: comparison.reason };
  const onsets = lost.flatMap(({ divergence }) => divergence?.onset ?? []);
  const when = onsets.length > 0 ? `, at ${stepRange(onsets)}` : "";
  const names =
    lost.length < runs.length || lost.length === 1 ? ` (${list(lost.map(({ label }) => label))})` : "";
  return { value: "–", note: `${lost.length} of ${runs.length} diverged${names}${when}` };
}

/** What an arm is, with the values that tuning chose for it. */
function describeSetup(plan: Plan, arm: string): string {
  const searches = plan.arms.find(({ name }) => name === arm)?.tuning ?? [];
  const tuned = searches.flatMap(({ setting, best }) => (best === null ? [] : { setting, best }));
  const others = describeArm(plan, arm)
    ?.split(", ")
    .filter((part) => !tuned.some(({ setting }) => part.startsWith(`${setting} `)));
  return [...(others ?? []), ...tuned.map(({ setting, best }) => `${setting} ${figure(best)} (tuned)`)].join(
    ", ",
  );
}

function renderCandidates(results: Results, ranked: Ranked[], first: Comparison): Html {
  const columns = [titled("Gap", first), "Memory", "Speed"];
  const cell = (cost: Cost | null, place: number) =>
    html`<td data-column="${columns[place]}"><b>${cost?.value ?? "–"}</b> <small>${cost?.note ?? "not measured"}</small></td>`;
  const heads = ranked
    .map(({ comparison }) => comparison)
    .filter((comparison, place, all) => all.findIndex((other) => areRivals(other, comparison)) === place);
  const groups = heads.map((head) => {
    const { reference, scale } = head;
    const plan = planAtScale(results.plan, scale ?? undefined);
    const description = describeSetup(plan, reference);
    const rows = ranked
      .filter(({ comparison }) => areRivals(comparison, head))
      .map((entry) => {
        const { comparison, savings } = entry;
        return html`<tr><th scope="row">${comparison.candidate} <small>${describeSetup(plan, comparison.candidate)}</small></th>
          <td>${renderAnswer(comparison)} <small>${seedsNote(comparison)}</small></td>
          ${[gapCost(entry), memoryCost(savings), speedCost(savings)].map(cell)}</tr>`;
      });
    return html`<tbody><tr class="reference"><th scope="rowgroup" colspan="5">${scale !== null && html`at <b>${scale}</b>, `}against <b>${reference}</b>${description && `: ${description}`}</th></tr>${rows}</tbody>`;
  });
  return html`<table class="candidates"><thead><tr>${["Arm", "No worse?", ...columns].map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>${groups}</table>`;
}

/** What a reader must know of the table's memory and speed. */
function costNotes(ranked: Ranked[]): string {
  const savings = ranked.flatMap((entry) => entry.savings ?? []);
  const onCpu = savings.some(({ peakBytes, tokensPerSecond }) =>
    [peakBytes?.device, tokensPerSecond?.device].includes("cpu"),
  );
  return sentences(
    onCpu && "Peak memory and speed on a CPU do not predict a GPU's.",
    savings.some(({ wallSeconds, peakHostBytes }) => wallSeconds ?? peakHostBytes) &&
      "Time and memory are measured from outside, over all of the command's processes: they include start-up, evaluation, the CUDA context and the allocator's cache.",
  );
}

function describeImplementations(results: Results, { candidate, reference, scale }: Comparison): string {
  const { runs } = atScale(results, scale ?? undefined);
  return sentences(
    ...[candidate, reference].map((arm) => {
      const used = distinct(runs.flatMap((run) => (run.arm === arm && run.record?.implementation) || []));
      return (
        used.length > 0 && `${arm} ran on ${list(used.map((name) => IMPLEMENTATIONS.get(name) ?? name))}.`
      );
    }),
  );
}

export function studyNotes({ notes = [], absent = [] }: Results): string[] {
  const missing = absent.map(({ label, reason }) => `${label} ${reason}`);
  return [...(missing.length > 0 ? [`As the folder records it, ${list(missing)}.`] : []), ...notes];
}

export function renderFirstScreen(results: Results, comparisons: Comparison[], ranked: Ranked[]): Content {
  const warnings = renderWarnings([...attributedWarnings(ranked), ...studyNotes(results)]);
  const [first] = comparisons;
  if (!first)
    return html`<p class="lead">There is no verdict: this study has no runs of a candidate to compare.</p>${warnings}`;
  const notes = [
    costNotes(ranked),
    linearArms(results).length > 0 &&
      html` <dfn>Companding</dfn> crowds an 8-bit state's levels near zero; linear states space them evenly.`,
  ];
  const cards = ranked.map(({ comparison, savings }) =>
    renderVerdict(comparison, {
      savings,
      implementation: describeImplementations(results, comparison),
      warn: false,
    }),
  );
  return html`<p class="lead">${leadSentence(comparisons)}</p>${renderTerms(first)}
    ${renderCandidates(results, ranked, first)}
    ${comparisons.map(({ speedup, scale }) => speedup && html`<p class="terms">${scale !== null && `At ${scale}: `}${speedup.sentence}</p>`)}
    ${notes.some(Boolean) && html`<p class="ys-note terms">${notes}</p>`}${warnings}
    <details><summary>${cards.length > 1 ? "Each comparison" : "The comparison"} in detail</summary>${cards}</details>`;
}
