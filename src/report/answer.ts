/** The report's first screen. */

import type { ModelSpec } from "../core/plan";
import type { Results } from "../core/results";
import { type Content, html } from "../html/template";
import { renderVerdict, renderWarnings } from "../html/verdict";
import { sentences } from "../plots/text";
import { summarizeSavings } from "../stats/savings";
import type { Comparison } from "../stats/types";
import { count, distinct, list, whole } from "../stats/words/numbers";

const IMPLEMENTATIONS: Record<string, string> = {
  torch: "PyTorch",
  flashoptim: "the flashoptim library",
  portable: "Yardstick's portable implementation, not the flashoptim library",
};

export function modelName(model: ModelSpec): string {
  return typeof model === "string" ? model : `${model.factory} in ${model.file}`;
}

/** What was trained, on what and where, in one line. */
export function describeStudy({ plan, runs, probes }: Results): string {
  const tasks = plan.tasks.filter((task) => task.kind === "run");
  const devices = [...runs.flatMap(({ record }) => record ?? []), ...probes].map((r) => r.environment.device);
  const steps = new Set(runs.map((run) => run.plannedSteps));
  const [plannedSteps] = steps;
  return [
    list(distinct(tasks.map((task) => modelName(task.model)))),
    count(runs.length, "run") + (steps.size === 1 && plannedSteps ? ` of ${whole(plannedSteps)} steps` : ""),
    list(distinct(devices)),
    plan.corpus?.description,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** What an arm's runs ran on; empty if none has a record. */
function implementationsOf({ runs }: Results, arm: string): string {
  const used = runs.flatMap((run) => (run.arm === arm && run.record ? run.record.implementation : []));
  const names = used.map((name) =>
    Object.hasOwn(IMPLEMENTATIONS, name) ? `${IMPLEMENTATIONS[name]}` : name,
  );
  return list(distinct(names));
}

function describeImplementations(results: Results, { candidate, reference }: Comparison): string {
  const ranOn = (arms: string, used: string) => used && `${arms} ran on ${used}.`;
  const [own, other] = [implementationsOf(results, candidate), implementationsOf(results, reference)];
  return own === other
    ? ranOn(list([candidate, reference]), own)
    : sentences(ranOn(candidate, own), ranOn(reference, other));
}

function renderNotes({ notes = [], absent = [] }: Results): Content {
  const missing = absent.map(({ label, reason }) => `${label} ${reason}`);
  return renderWarnings([
    ...(missing.length > 0 ? [`As the folder records it, ${list(missing)}.`] : []),
    ...notes,
  ]);
}

export function renderAnswer(results: Results, comparisons: Comparison[]): Content {
  if (comparisons.length === 0)
    return html`<p>There is no verdict: this study has no runs of a candidate to compare.</p>${renderNotes(results)}`;
  const allSavings = summarizeSavings(results);
  const cards = comparisons.map((comparison, index) =>
    renderVerdict(comparison, {
      savings: allSavings.find(({ candidate }) => candidate === comparison.candidate),
      implementation: describeImplementations(results, comparison),
      style: index === 0 ? "lead" : "brief",
    }),
  );
  return [cards, renderNotes(results)];
}
