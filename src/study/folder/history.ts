import { existsSync } from "node:fs";
import { writeJson } from "../../files/write";
import { historyPath, readHistory } from "../../results/history-file";
import { digest } from "../identity";
import { FORMAT } from "../plan";

/** Verdicts seen in a study's own folder have been seen, wherever it is shown next. */
export async function carryHistory(from: string, to: string): Promise<void> {
  if (!existsSync(historyPath(from))) return;
  const looks = [...(await readHistory(from)), ...(await readHistory(to))];
  const distinct = [...new Map(looks.map((look) => [digest(look), look])).values()];
  writeJson(historyPath(to), { format: FORMAT, seen: distinct.sort((a, b) => a.at.localeCompare(b.at)) });
}
