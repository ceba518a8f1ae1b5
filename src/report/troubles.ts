/** All that failed, was skipped or has not run: a line at the top of the report, and a list at its end. */

import type { Task } from "../core/plan";
import type { Results } from "../core/results";
import { isTrial, labelTask } from "../core/tasks";
import { renderTable } from "../html/table";
import { html } from "../html/template";
import type { ExecutedNotebook } from "../notebook/execute";
import { count, distinct } from "../stats/words/numbers";
import type { Section } from "./page";

export interface Trouble {
  name: string;
  status: "failed" | "skipped" | "not run";
  kind: "run" | "probe" | "notebook";
  cause: string;
}

function notebookTrouble({ name, cells }: ExecutedNotebook): Trouble[] {
  const failed = cells.find((cell) => cell.failed);
  if (!failed) return [];
  const stderr = failed.outputs.findLast((output) => output.kind === "stderr");
  const text = stderr && "text" in stderr ? stderr.text : "";
  const message = text.replace(/\n\s+at .*/g, "").trim();
  const [, line] = /\n\s+at (line \d+):/.exec(text) ?? [];
  const number = cells.filter((cell) => cell.kind === "code").length;
  const cause = `code cell ${number}${line ? `, ${line}` : ""}: ${message.slice(-300)}`;
  return [{ name, kind: "notebook", status: "failed", cause }];
}

export function findTroubles(results: Results, notebooks: ExecutedNotebook[]): Trouble[] {
  const of = (task: Task, status: Trouble["status"], cause = ""): Trouble => {
    return { name: labelTask(task), kind: isTrial(task) ? "run" : "probe", status, cause };
  };
  return [
    ...results.failures.map(({ task, status, cause, message }) => of(task, status, `${cause}: ${message}`)),
    ...results.pending.map((task) => of(task, "not run")),
    ...notebooks.flatMap(notebookTrouble),
  ];
}

/** "2 runs failed, 1 probe skipped". */
export function summarizeTroubles(troubles: Trouble[]): string {
  const phrases = troubles.map(({ kind, status }) => {
    const alike = troubles.filter((other) => other.kind === kind && other.status === status);
    return `${count(alike.length, kind)} ${status}`;
  });
  return distinct(phrases).join(", ");
}

export function troubleSections(troubles: Trouble[]): Section[] {
  if (troubles.length === 0) return [];
  const title = "Failed, skipped or not run";
  const rows = troubles.map(({ name, kind, status, cause }) => [name, kind, status, cause]);
  const table = renderTable({ columns: ["name", "kind", "status", "cause"], rows });
  const body = html`<section id="troubles"><h2>${title}</h2>
    <p>Running the study again tries its missing runs and probes again. Each one that was tried has a log beside its record.</p>${table}</section>`;
  return [{ id: "troubles", title, body }];
}
