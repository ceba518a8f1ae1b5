import { join } from "node:path";
import { z } from "zod";
import { FORMAT } from "../core/plan";
import type { VerdictSeen } from "../core/results";
import { writeJson } from "../files/write";
import { readVital } from "./files";

const comparison = z.object({
  candidate: z.string(),
  reference: z.string(),
  verdict: z.string(),
  runIds: z.array(z.string()),
});

const history = z.object({
  format: z.int(),
  seen: z.array(z.object({ at: z.string(), margin: z.number(), comparisons: z.array(comparison) })),
});

export function historyPath(dir: string): string {
  return join(dir, "history.json");
}

/** Damage is refused: read as empty, it would pass an exploratory verdict off as a planned one. */
export async function readHistory(dir: string): Promise<VerdictSeen[]> {
  const cure = "Restore it, or delete it to forget which verdicts were seen.";
  return (await readVital(historyPath(dir), history, cure))?.seen ?? [];
}

export function writeHistory(dir: string, seen: VerdictSeen[]): void {
  writeJson(historyPath(dir), { format: FORMAT, seen });
}
