/** `history.json`: the verdicts seen so far, to tell when a design changed after them. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { setupsOf } from "../checks/exploratory";
import { digest } from "../core/identity";
import { FORMAT } from "../core/plan";
import { type Results, VerdictSeen } from "../core/results";
import { planAtScale } from "../core/scales";
import { plannedIds } from "../core/tasks";
import { withLock } from "../files/lock";
import { writeJson } from "../files/write";
import type { Comparison } from "../stats/types";
import { compareStudy } from "../verdict/study";
import { readVital } from "./files";

const History = z.object({ format: z.int(), seen: z.array(VerdictSeen) });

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
  const inOrder = [...looks.values()].sort((a, b) => a.at.localeCompare(b.at));
  writeHistory(to, inOrder);
}

/**
 * Notes in `history.json` that these results' verdicts were shown, so that a later change of seeds or
 * margin is marked exploratory. Nothing is written when the folder is read-only or has the design already.
 */
export async function recordVerdictsSeen(
  dir: string,
  results: Results,
  comparisons = compareStudy(results),
): Promise<void> {
  const looks = comparisons.flatMap((comparison) => lookAt(results, comparison));
  if (unseen(looks, readHistory(dir)).length === 0) return;
  await withLock(`${historyPath(dir)}.lock`, {}, async () => {
    const seen = readHistory(dir);
    writeHistory(dir, [...seen, ...unseen(looks, seen)]);
  }).catch((error: NodeJS.ErrnoException) => {
    if (!["EACCES", "EPERM", "EROFS"].includes(error.code ?? "")) throw error;
  });
}

/** The ids are those planned, not those done: finishing a fixed design in parts changes nothing. */
function lookAt({ plan }: Results, comparison: Comparison): VerdictSeen[] {
  const { candidate, reference, verdict, scale, margin, n } = comparison;
  const { name: metric } = plan.metrics.find(({ name }) => name === comparison.metric) ?? plan.metrics[0];
  const here = planAtScale(plan, scale ?? undefined);
  const runIds = [reference, candidate].flatMap((arm) => plannedIds(here, arm)).sort();
  if (n.reference * n.candidate * runIds.length === 0) return [];
  const comparisons = [{ candidate, reference, verdict, runIds, ...setupsOf(here, comparison) }];
  return [{ at: new Date().toISOString(), metric, margin, comparisons }];
}

function unseen(looks: VerdictSeen[], history: VerdictSeen[]): VerdictSeen[] {
  const designsOf = ({ metric, margin, comparisons }: VerdictSeen): string[] =>
    comparisons.map(({ runIds }) => [metric, margin, ...runIds].join());
  const designs = new Set(history.flatMap(designsOf));
  return looks.filter((look) => !designsOf(look).every((design) => designs.has(design)));
}
