/** From a sample to its answer: the checks, and then the decision. */

import { runChecks } from "../checks";
import type { Sample } from "../checks/check";
import { readsTheSame } from "../checks/no-effect";
import { type Decision, decide, type Evidence } from "../stats/decision";
import { hasDiverged } from "../stats/divergence";
import { evidenceOf } from "../stats/measure";
import { bothSides } from "../stats/sides";

export type Judged = ReturnType<typeof judge>;

const NO_TEST = { estimate: null, test: null };
const NO_GAP = { ...NO_TEST, gap: null, atEnds: null, pairs: [], values: { reference: [], candidate: [] } };
const NO_HARM: Evidence = { harm90: [0, 0], harm95: [0, 0] };

/** The `sample` that it returns is without the figures that a check hides. */
export function judge(measured: Sample, accept: string[]) {
  const found = runChecks(measured);
  const hidden = found.map(({ hides }) => hides);
  const blanks = hidden.includes("gap") ? NO_GAP : hidden.includes("interval") && NO_TEST;
  const sample: Sample = { ...measured, ...blanks };
  const blocking = found.filter(({ blocks, code }) => blocks && !accept.includes(code));
  const blocks = blocking.flatMap((finding) => finding.blocks ?? []);
  const isSame = readsTheSame(sample) && !bothSides(sample.runs).some(hasDiverged);
  /** The decision, with the test made at a share of its level. */
  const at = (share: number): Decision =>
    decide(isSame ? NO_HARM : evidenceOf(sample, share), sample.margin, blocks);
  return { ...at(1), sample, found, blocking, at };
}
