import { randomUUID } from "node:crypto";
import { LossCurves } from "../html/loss-curves";
import { type Content, html } from "../html/template";
import { describeProgress, type Progress } from "../launch/progress";
import type { RunOutcome } from "../launch/run";
import { terminalProgress } from "../launch/terminal";
import { count } from "../stats/words/numbers";
import { inKernel, inReport, publish, tellReport } from "./display";

interface ProgressView {
  update(progress: Progress): void;
  /** There is no outcome when the launch threw. */
  close(outcome?: RunOutcome): void;
}

const REDRAW_MS = 250;

const MESSAGES_KEPT = 5;

function summary(outcome: RunOutcome | undefined, messages: string[]): string {
  if (!outcome) return "Could not run.";
  const { ran, failures, left, interrupted } = outcome;
  const tally = `${count(ran, "task")} finished${left > 0 ? `, ${left} left` : ""}.`;
  return [
    interrupted ? `Interrupted: ${tally}` : tally,
    ...failures.map(({ task, status, message, log }) => `${task} ${status}: ${message} (${log})`),
    // Work that is left without a record has its reason only among the messages.
    ...(left > 0 && !interrupted ? messages.slice(-1) : []),
  ].join("\n");
}

/** One output that is redrawn in place. A launch with nothing to do leaves none. */
function cellProgress(): ProgressView {
  const live = { id: randomUUID(), update: false };
  const messages: string[] = [];
  const curves = new LossCurves();
  let latest: Progress | undefined;
  const draw = (bar: Content, text: string): void => {
    const { markup } = html`${curves.render()}${bar}<pre style="margin:0">${text}</pre>`;
    publish({ "text/html": markup, "text/plain": text }, live);
    live.update = true;
    latest = undefined;
  };
  const timer = setInterval(() => {
    if (!latest) return;
    const bar = html`<progress value="${latest.fraction}" style="width:20em;max-width:100%"></progress>`;
    draw(bar, [describeProgress(latest), ...messages.slice(-MESSAGES_KEPT)].join("\n"));
  }, REDRAW_MS);
  return {
    update(progress) {
      latest = progress;
      curves.add(progress.active);
      if (progress.message) messages.push(progress.message);
    },
    close(outcome) {
      clearInterval(timer);
      if (live.update || messages.length > 0) draw(null, summary(outcome, messages));
    },
  };
}

/** Progress for wherever this code runs: under a cell, on the report command's terminal, or on our own. */
export function showProgress(): ProgressView {
  if (!inKernel()) return terminalProgress();
  if (!inReport()) return cellProgress();
  return {
    update: (progress) => tellReport({ progress }),
    close: (outcome) => tellReport({ left: outcome?.left ?? 0 }),
  };
}
