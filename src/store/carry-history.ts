import { existsSync } from "node:fs";
import { digest } from "../core/identity";
import { historyPath, readHistory, writeHistory } from "./history-file";

/** Verdicts seen in a study's own folder have been seen, wherever it is shown next. */
export async function carryHistory(from: string, to: string): Promise<void> {
  if (!existsSync(historyPath(from))) return;
  const looks = [...(await readHistory(from)), ...(await readHistory(to))];
  const distinct = [...new Map(looks.map((look) => [digest(look), look])).values()];
  distinct.sort((a, b) => a.at.localeCompare(b.at));
  writeHistory(to, distinct);
}
