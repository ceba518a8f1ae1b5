import type { ProbeRecord, RunRecord } from "../../core/records";
import { bothSides, mapSides } from "../entries";
import type { Sides, Warning } from "../types";
import { distinct, list } from "../words/numbers";

/** Warns when two arms were timed on different cards, or trained by different engines. */
export function warnOfTimings(runs: Sides<RunRecord[]>, probes: Sides<ProbeRecord> | null): Warning[] {
  const warnings: Warning[] = [];
  const timed = [...bothSides(runs), ...(probes ? [probes.reference, probes.candidate] : [])];
  const devices = distinct(timed.map(({ environment }) => environment.device));
  if (devices.length > 1) {
    const message = `Timings come from different cards: ${list(devices)}. Only those of one card are compared.`;
    warnings.push({ code: "different-cards", message });
  }
  const engines = mapSides(runs, (side) => list(distinct(side.map(({ engine }) => engine)).sort()));
  const [[reference], [candidate]] = [runs.reference, runs.candidate];
  if (reference && candidate && engines.reference !== engines.candidate) {
    const message =
      `${candidate.arm} trained on the ${engines.candidate} path and ${reference.arm} on the ` +
      `${engines.reference} path, so their speeds differ in more than the optimizer.`;
    warnings.push({ code: "different-engines", message });
  }
  return warnings;
}
