import { parseCurves } from "../../store/curve-file";
import { Damage } from "../../store/files";
import { nameSeries } from "../series";
import type { Reading, Source } from "../types";

const HEADER = "step,elapsed_s,loss,lr\n";

function countOf(text: string, letter: string): number {
  let count = 0;
  for (let at = text.indexOf(letter); at >= 0; at = text.indexOf(letter, at + 1)) count++;
  return count;
}

/** A run's CSV exactly as its trainer wrote it, read several times faster than any table. Else null. */
export function readUntouchedRun({ text }: Source): Reading | null {
  if (!text.startsWith(HEADER)) return null;
  const lines = countOf(text, "\n");
  if (lines < 2 || countOf(text, ",") !== 3 * lines) return null;
  try {
    const { train, lr } = parseCurves(text, lines - 1);
    return {
      format: "yardstick",
      axis: "step",
      runs: [{ name: null, series: [nameSeries(null, "loss", train)], lr }],
    };
  } catch (error) {
    if (error instanceof Damage) return null;
    throw error;
  }
}
