/** The report's first screen, and the cards behind it. */

import type { Results } from "../core/results";
import { atScale } from "../core/scales";
import { corporaOf, modelName } from "../core/tasks";
import { linearArms } from "../flashoptim/companding";
import { type Content, type Html, html } from "../html/template";
import { renderVerdict, renderWarnings } from "../html/verdict";
import { finding } from "../notebook/findings";
import { attributedWarnings } from "../plots/ranking";
import { overall } from "../stats/decision";
import { byOutcome, countAnswers } from "../stats/scales";
import type { Comparison, Tradeoff } from "../stats/types";
import { describeDirection, valueName, withUnit } from "../stats/words/metric";
import { count, distinct, list, sentences, whole } from "../stats/words/numbers";
import { studyNotes } from "./answers";
import { renderCandidates } from "./candidates";
import { latexLink } from "./latex";

const IMPLEMENTATIONS: Record<string, string> = {
  torch: "PyTorch",
  flashoptim: "the flashoptim library",
  portable: "Yardstick's portable implementation, not the flashoptim library",
};
const OR = new Intl.ListFormat("en-GB", { type: "disjunction" });

/** What was trained, on what and where, in one line. */
export function describeStudy({ plan, runs, probes, auxiliary = [] }: Results): string {
  const models = plan.tasks.flatMap((task) => (task.kind === "run" ? modelName(task.model) : []));
  const devices = [...runs, ...probes].flatMap(({ environment }) => environment.device ?? []);
  const steps = distinct(runs.flatMap((run) => run.plannedSteps ?? [])).sort((a, b) => a - b);
  const purposes = list(
    distinct(auxiliary.map(({ role }) => (role === "tune" ? "for tuning" : "at other lengths"))),
  );
  const facts = [
    list(distinct(models)),
    count(runs.length, "run") + (steps.length > 0 ? ` of ${OR.format(steps.map(whole))} steps` : ""),
    purposes && `${whole(auxiliary.length)} more ${purposes}`,
    list(distinct(devices.map((device) => (device === "cpu" ? "CPU" : device)))),
    list(distinct(corporaOf(plan).map(({ description }) => description))),
  ];
  return facts.filter(Boolean).join(" · ");
}

/** One comparison's headline, or the candidates by their answer. */
function leadSentence(comparisons: Comparison[]): Content {
  if (comparisons.length === 1) return comparisons[0]?.headline ?? "";
  if (comparisons[0]?.scale != null)
    return countAnswers(comparisons).map((line, place) => html`${place > 0 && html`<br>`}${line}`);
  const [reference, other] = distinct(comparisons.map((one) => one.reference));
  const yes = `No worse than ${other === undefined ? reference : "their reference"}`;
  return byOutcome(comparisons, { yes, undecided: "Undecided", no: "Worse", diverged: "Diverged" })
    .map(({ outcome, alike }) => `${outcome}: ${list(alike.map(({ candidate }) => candidate))}.`)
    .join(" ");
}

function renderTerms(ranked: [Tradeoff, ...Tradeoff[]], isFirst: boolean): Html {
  const [first] = ranked;
  const { marginIsDefault, unit } = first;
  const direction = describeDirection(first);
  const margins = `${OR.format(distinct(ranked.map((one) => withUnit(one.margin, one))))}${marginIsDefault ? ", by default" : ""}`;
  if (!isFirst)
    return html`<p class="ys-note terms">An arm must also be no worse in <b>${valueName(first)}</b>; ${direction}. The margin is ${margins}.</p>`;
  return html`<p class="ys-note terms">An <dfn>arm</dfn> is one way of training. The <dfn>gap</dfn> is its ${valueName(first)} minus its reference's;
    ${direction}. It is no worse when the gap's 90% interval, given below it, rules out losing by the <dfn>margin</dfn>,
    the largest gap that does not matter: ${margins}.
    ${unit === "nats" && html`<dfn>Nats</dfn> measure cross-entropy: 0.01 is about 1% in perplexity.`}</p>`;
}

/** What a reader must know of the table's costs. */
function costNotes({ plan }: Results, ranked: Tradeoff[]): string {
  const savings = ranked.flatMap((entry) => entry.savings ?? []);
  const devices = savings.flatMap((one) => [one.peakBytes?.device, one.tokensPerSecond?.device]);
  // One sentence shows how to read the table's last column.
  const worth = ranked.find(({ speedup }) => speedup);
  return sentences(
    worth && `${worth.scale === null ? "" : `At ${worth.scale}, `}${worth.speedup?.sentence}`,
    plan.tasks.some((task) => "parallel" in task) &&
      "Over several GPUs, memory is that of the fullest one, and speed that of the whole run.",
    devices.includes("cpu") && "Peak memory and speed on a CPU do not predict a GPU's.",
    savings.some(({ wallSeconds, peakHostBytes }) => wallSeconds ?? peakHostBytes) &&
      "Time and memory are measured from outside, over all of the command's processes: they include start-up, evaluation, the CUDA context and the allocator's cache.",
  );
}

function describeImplementations(results: Results, { candidate, reference, scale }: Comparison): string {
  const { runs } = atScale(results, scale ?? undefined);
  const [ours, theirs] = [candidate, reference].map((arm) => {
    const used = distinct(runs.flatMap((run) => (run.arm === arm && run.record?.implementation) || []));
    return list(used.map((name) => IMPLEMENTATIONS[name] ?? name));
  });
  if (ours && ours === theirs) return `Both ran on ${ours}.`;
  return sentences(ours && `${candidate} ran on ${ours}.`, theirs && `${reference} ran on ${theirs}.`);
}

export function renderFirstScreen(results: Results, comparisons: Comparison[], ranked: Tradeoff[]): Content {
  const warnings = renderWarnings([...attributedWarnings(ranked), ...studyNotes(results)]);
  if (ranked.length === 0)
    return html`<p class="lead">There is no verdict: this study has no runs of a candidate to compare.</p>${warnings}`;
  const notes = [
    sentences(finding(results, "finetuning"), costNotes(results, ranked)),
    linearArms(results).length > 0 &&
      html` <dfn>Companding</dfn> crowds an 8-bit state's levels near zero; linear states space them evenly.`,
  ];
  const tables = distinct(comparisons.map(({ metric }) => metric)).map((metric, index) => {
    const own = ranked.filter((one) => one.metric === metric) as [Tradeoff, ...Tradeoff[]];
    return html`${renderTerms(own, index === 0)}${renderCandidates(results.plan, own, index === 0)}`;
  });
  const cards = ranked.map((one) =>
    renderVerdict(one, { implementation: describeImplementations(results, one), warn: false }),
  );
  return html`<p class="lead">${leadSentence(overall(comparisons))}</p>${tables}
    ${notes.some(Boolean) && html`<p class="ys-note terms">${notes}</p>`}${warnings}
    <details><summary>${cards.length > 1 ? "Each comparison" : "The comparison"} in detail</summary>${cards}</details>
    <p class="ys-note">${latexLink(comparisons)}</p>`;
}
