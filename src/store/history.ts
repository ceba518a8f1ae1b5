/** `history.json`: the verdicts seen so far, to tell when a design changed after them. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { digest } from "../core/identity";
import { FORMAT } from "../core/plan";
import type { Results, VerdictSeen } from "../core/results";
import { byScale } from "../core/scales";
import { plannedIds } from "../core/tasks";
import { withLock } from "../files/lock";
import { writeJson } from "../files/write";
import { compareStudy } from "../stats/study";
import { readVital } from "./files";

const Seen = z.object({
  candidate: z.string(),
  reference: z.string(),
  verdict: z.string(),
  runIds: z.array(z.string()),
});
const History = z.object({
  format: z.int(),
  seen: z.array(z.object({ at: z.string(), margin: z.number(), comparisons: z.array(Seen) })),
});

export const historyPath = (dir: string): string => join(dir, "history.json");

/** Damage is refused: read as empty, it would pass an exploratory verdict off as a planned one. */
export function readHistory(dir: string): VerdictSeen[] {
  const cure = "Restore it, or delete it to forget which verdicts were seen.";
  return readVital(historyPath(dir), History, cure)?.seen ?? [];
}

function writeHistory(dir: string, seen: VerdictSeen[]): void {
  writeJson(historyPath(dir), { format: FORMAT, seen });
}

/** Verdicts seen in a study's own folder have been seen, wherever it is shown next. */
export function carryHistory(from: string, to: string): void {
  if (!existsSync(historyPath(from))) return;
  const looks = new Map([from, to].flatMap(readHistory).map((look) => [digest(look), look]));
  writeHistory(
    to,
    [...looks.values()].sort((a, b) => a.at.localeCompare(b.at)),
  );
}

const READ_ONLY = new Set(["EACCES", "EPERM", "EROFS"]);

/**
 * Notes in `history.json` that these results' verdicts were shown, so that a later change of seeds or
 * margin is marked exploratory. Nothing is written when the folder is read-only or has the design already.
 */
export async function recordVerdictsSeen(dir: string, results: Results): Promise<void> {
  const look = lookAt(results);
  if (unseen(look, readHistory(dir)).length === 0) return;
  await withLock(`${historyPath(dir)}.lock`, {}, async () => {
    const seen = readHistory(dir);
    const comparisons = unseen(look, seen);
    if (comparisons.length > 0) writeHistory(dir, [...seen, { ...look, comparisons }]);
  }).catch((error: NodeJS.ErrnoException) => {
    if (!READ_ONLY.has(error.code ?? "")) throw error;
  });
}

/** The ids are those planned, not those done: finishing a fixed design in parts changes nothing. */
function lookAt(results: Results): VerdictSeen {
  const { plan } = results;
  const comparisons = byScale(results).flatMap((part) =>
    compareStudy(part)
      .filter(({ n }) => n.reference > 0 && n.candidate > 0)
      .map(({ candidate, reference, verdict }) => {
        const runIds = [reference, candidate].flatMap((arm) => plannedIds(part.plan, arm));
        return { candidate, reference, verdict, runIds: runIds.sort() };
      }),
  );
  return { at: new Date().toISOString(), margin: plan.metrics[0].margin ?? 0.01, comparisons };
}

function unseen(look: VerdictSeen, history: VerdictSeen[]): VerdictSeen["comparisons"] {
  const designs = history
    .filter(({ margin }) => margin === look.margin)
    .flatMap(({ comparisons }) => comparisons.map(({ runIds }) => runIds.join()));
  return look.comparisons.filter(({ runIds }) => runIds.length > 0 && !designs.includes(runIds.join()));
}
