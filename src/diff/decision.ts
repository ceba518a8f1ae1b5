/** From two recordings and a yardstick to the answer. */

import { groups, max, median } from "d3-array";
import { count, distinct, list, percent, type Sentence, sentences } from "../stats/words/numbers";
import { findDifferences, timeOf } from "./differences";
import { firstObstacle } from "./obstacles";
import { mayBeKinks, type Part, type Reading, ROUNDING, read, WIDE_NUDGE } from "./readings";
import type { Baseline, Precision, Recording, Sides } from "./recording";
import { measure, pairUp, unmatched } from "./recording";

/** If a change of this share of the median tensor would pass, a pass means nothing. */
const WIDEST = 0.5;

export interface Diff {
  answer: "identical" | "rounding" | "different" | "undecided";
  /** Where the sides first differ. The initial weights are at step 0. */
  first: { step: number; part: Part; tensor: string; tensors: string[] } | null;
  /** The answer in a sentence or two. */
  summary: string;
  /** What could have hidden, and what was not covered. */
  notes: string[];
  steps: number;
  /** The lowest that the reference computes in. */
  precision: Precision;
  /** The share of the median tensor by which a change could have passed; null if not measured. */
  hidden: Record<"gradient" | "update" | "fp32Gradient", number | null>;
  readings: Reading[];
}

/** Records the reference again with its weights nudged by this share, or by one rounding error if that is more. */
export type Rerun = (nudge: number) => Promise<Recording>;

export async function measureRounding(reference: Recording, rerun: Rerun): Promise<Baseline> {
  return { reference, nudged: measure(reference, await rerun(ROUNDING.fp32)), wide: [] };
}

export async function measureKinks(baseline: Baseline, rerun: Rerun): Promise<Baseline> {
  const up = measure(baseline.reference, await rerun(WIDE_NUDGE));
  const down = measure(baseline.reference, await rerun(-WIDE_NUDGE));
  const wide = up.map(
    (gaps, at) => gaps?.gradient.map((gap, step) => Math.max(gap, down[at]?.gradient[step] ?? 0)) ?? [],
  );
  return { ...baseline, wide };
}

/** Reruns the reference only as often as the answer needs. */
export async function diffRecordings(reference: Recording, candidate: Recording, rerun: Rerun) {
  const isSame = isIdentical({ reference, candidate });
  const baseline = await measureRounding(reference, isSame ? async () => reference : rerun);
  const result = decide(baseline, candidate);
  const departures = result.readings.filter(({ level }) => level > 1);
  if (isSame || !mayBeKinks(departures, reference)) return result;
  return decide(await measureKinks(baseline, rerun), candidate);
}

/** What a candidate that differs only by rounding would be told. */
export function checkBaseline(baseline: Baseline): Diff {
  const tensors = baseline.reference.tensors.map((tensor, partner) => ({ ...tensor, partner, digest: "" }));
  return decide(baseline, { ...baseline.reference, tensors });
}

const isIdentical = (sides: Sides) => pairUp(sides).every(([ours, theirs]) => ours.digest === theirs?.digest);

/** By the median tensor: at the worst step for gradients, and at the median step for updates, which warm up. */
function findHidden(readings: Reading[], steps: number): Diff["hidden"] {
  const bySteps = (part: Part, isFp32: boolean) => {
    const chosen = readings.filter((one) => one.part === part && one.step > steps === isFp32);
    const moving = chosen.filter(({ hidden }) => hidden > 0 && hidden < Infinity);
    return groups(moving, ({ step }) => step).map(([, all]) => median(all, ({ hidden }) => hidden));
  };
  const updatesAgree = readings.every(({ part, share }) => part !== "update" || share === 0);
  return {
    gradient: max(bySteps("gradient", false), Number) ?? null,
    update: updatesAgree ? null : (median(bySteps("update", false)) ?? null),
    fp32Gradient: max(bySteps("gradient", true), Number) ?? null,
  };
}

function describeHidden(readings: Reading[], hidden: Diff["hidden"], precision: Precision): string {
  const { gradient, update, fp32Gradient } = hidden;
  const gradients = readings.filter(({ part }) => part === "gradient");
  const blind = groups(gradients, (it) => it.tensor).filter(([, all]) => all.every((it) => it.hidden > 1));
  return sentences(
    `A change could have hidden below ${percent(gradient ?? Infinity)} of the median tensor's gradient.`,
    fp32Gradient !== null && `With ${precision} switched off, that fell to ${percent(fp32Gradient)}.`,
    update !== null && `For its update, the figure is ${percent(update)}.`,
    blind.length > 0 && `Noise drowns the gradient of ${list(blind.map(([name]) => name))}.`,
  );
}

export function decide(baseline: Baseline, candidate: Recording): Diff {
  const { reference } = baseline;
  const [{ steps, precision }, sides] = [reference, { reference, candidate }];
  const obstacle = firstObstacle(baseline, candidate);
  const usesFp32 = !isIdentical(sides) && `${reference.overflows}` === `${candidate.overflows}`;
  const end = Math.min(obstacle?.step ?? Infinity, usesFp32 ? Infinity : steps + 1);
  const readings = read(baseline, measure(reference, candidate)).filter((one) => timeOf(one) < end);
  const hidden = findHidden(readings, steps);
  const normTolerance = Math.max(1e-3, 2 * ROUNDING[precision], (hidden.gradient ?? 0) / 4);
  const differences = findDifferences(sides, readings, normTolerance, end);

  const uploads = distinct([...reference.uploads, ...candidate.uploads]);
  const always = Object.entries(unmatched(sides)).map(
    ([side, all]) => all.length > 0 && `No partner for the ${side}'s ${list(all.map(({ name }) => name))}.`,
  );
  always.push(uploads.length > 0 && `Uploads to ${list(uploads)} were dropped.`);
  const say = (answer: Diff["answer"], summary: string, ...own: Sentence[]): Diff => {
    const notes = [...own, ...always].filter((note) => typeof note === "string");
    return { answer, first: null, summary, notes, steps, precision, hidden, readings };
  };
  const undecided = (why: string, note?: string) => say("undecided", `Undecided: ${why}.`, note);

  if (differences[0]) {
    const { step, part, tensors, what, advice } = differences[0];
    const custom = candidate.functions.filter((name) => !reference.functions.includes(name));
    const cause = `${list(custom)} either computes something else, or rounds to a lower precision inside`;
    if (step > steps && custom.length > 0)
      return undecided(`the sides agree in ${precision}, but not in fp32: ${what}. ${cause}`);
    const when = step > steps ? `in fp32, at step ${step}` : `from ${step ? `step ${step}` : "the start"}`;
    const facts = differences.map((other) => other.step === step && other.part === part && other.fact);
    const summary = sentences(`Different ${when}: ${what}.`, advice, ...facts);
    const named = tensors.length > 2 && `Tensors: ${list(tensors)}.`;
    const result = say("different", summary, named, obstacle && `Besides, ${obstacle.cause}.`);
    return { ...result, first: { step, part, tensor: tensors[0] ?? "", tensors } };
  }
  if (obstacle) return undecided(obstacle.cause);
  const agreement = `the gradients and updates of ${count(steps, "step")}`;
  const masks = reference.dropout.length > 0 ? ["dropout's masks"] : [];
  const uncovered = `Not covered: ${list(["evaluation", `steps after ${steps}`, ...masks])}.`;
  if (isIdentical(sides)) return say("identical", `Identical: ${agreement} have the same bits.`, uncovered);
  const couldHide = describeHidden(readings, hidden, precision);
  const width = Math.min(hidden.gradient ?? Infinity, hidden.fp32Gradient ?? Infinity);
  const cure = `Fix any randomness that the seed does not reach${precision === "fp32" ? "" : ", or run in fp32"}`;
  if (Math.max(width, hidden.update ?? 0) > WIDEST)
    return undecided(`the reference's own noise is too wide. ${cure}`, couldHide);
  return say("rounding", `Rounding: ${agreement} agree within ${precision} rounding.`, couldHide, uncovered);
}
