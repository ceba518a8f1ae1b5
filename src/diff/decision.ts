/** From two recordings and a yardstick to the answer. */

import { groups, max, median } from "d3-array";
import { type Sentence, sentences } from "../plots/text";
import { count, distinct, list, percent } from "../stats/words/numbers";
import {
  byTime,
  type Difference,
  inModel,
  inRequests,
  inSettings,
  inTensors,
  type Sides,
  unmatched,
} from "./differences";
import { firstObstacle } from "./obstacles";
import { type Baseline, mayBeKinks, type Part, type Reading, ROUNDING, read, WIDE_NUDGE } from "./readings";
import { measure, type Precision, partners, type Recording } from "./recording";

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

function isIdentical({ reference, candidate }: Sides): boolean {
  return partners(reference, candidate).every((one, at) => one?.digest === reference.tensors[at]?.digest);
}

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

function describeHidden({
  hidden: { gradient, update, fp32Gradient },
  precision,
  readings,
}: Measured): string {
  const gradients = readings.filter(({ part }) => part === "gradient");
  const blind = groups(gradients, ({ tensor }) => tensor).filter(([, all]) =>
    all.every(({ hidden }) => hidden > 1),
  );
  return sentences(
    `A change could have hidden below ${percent(gradient ?? Infinity)} of the median tensor's gradient.`,
    fp32Gradient !== null && `With ${precision} switched off, that fell to ${percent(fp32Gradient)}.`,
    update !== null && `For its update, the figure is ${percent(update)}.`,
    blind.length > 0 && `Noise drowns the gradient of ${list(blind.map(([name]) => name))}.`,
  );
}

function describeCoverage({ reference }: Sides): string {
  const masks = reference.dropout.length > 0 ? ["dropout's masks"] : [];
  return `Not covered: ${list(["evaluation", `steps after ${reference.steps}`, ...masks])}.`;
}

function describeDifference(first: Difference, all: Difference[], steps: number): string {
  const when = first.step > steps ? `in fp32, at step ${first.step}` : `from step ${first.step}`;
  const facts = all.map((other) => byTime(other, first) === 0 && other.fact);
  return sentences(
    `Different ${first.step === 0 ? "from the start" : when}: ${first.what}.`,
    first.advice,
    ...facts,
  );
}

type Measured = Pick<Diff, "steps" | "precision" | "hidden" | "readings">;

/** The answer, its sentence, and any notes. */
function conclude(
  sides: Sides,
  measured: Measured,
  differences: Difference[],
  obstacle?: string,
): [Diff["answer"], string, ...Sentence[]] {
  const [{ steps, precision, hidden }, [first]] = [measured, differences];
  const custom = sides.candidate.functions.filter((name) => !sides.reference.functions.includes(name));
  if (first && first.step > steps && custom.length > 0) {
    const cause = `${list(custom)} either computes something else, or rounds to a lower precision inside`;
    return [
      "undecided",
      `Undecided: the sides agree in ${precision}, but not in fp32: ${first.what}. ${cause}.`,
    ];
  }
  if (first)
    return [
      "different",
      describeDifference(first, differences, steps),
      first.tensors.length > 2 && `Tensors: ${list(first.tensors)}.`,
      obstacle && `Besides, ${obstacle}.`,
    ];
  if (obstacle) return ["undecided", `Undecided: ${obstacle}.`];
  const agreement = `the gradients and updates of ${count(steps, "step")}`;
  if (isIdentical(sides))
    return ["identical", `Identical: ${agreement} have the same bits.`, describeCoverage(sides)];
  const width = Math.min(hidden.gradient ?? Infinity, hidden.fp32Gradient ?? Infinity);
  if (Math.max(width, hidden.update ?? 0) > WIDEST) {
    const cure = `Fix any randomness that the seed does not reach${precision === "fp32" ? "" : ", or run in fp32"}.`;
    return [
      "undecided",
      `Undecided: the reference's own noise is too wide. ${cure}`,
      describeHidden(measured),
    ];
  }
  return [
    "rounding",
    `Rounding: ${agreement} agree within ${precision} rounding.`,
    describeHidden(measured),
    describeCoverage(sides),
  ];
}

export function decide(baseline: Baseline, candidate: Recording): Diff {
  const { reference } = baseline;
  const [{ steps, precision }, sides] = [reference, { reference, candidate }];
  const obstacle = firstObstacle(baseline, candidate);
  const usesFp32 = !isIdentical(sides) && `${reference.overflows}` === `${candidate.overflows}`;
  const end = Math.min(obstacle?.step ?? Infinity, usesFp32 ? Infinity : steps + 1);
  const isValid = ({ step, part }: Reading | Difference) => step + (part === "update" ? 0.5 : 0) < end;
  const readings = read(baseline, measure(reference, candidate)).filter(isValid);
  const hidden = findHidden(readings, steps);
  const departures = readings.filter(({ level }) => level > 1).sort(byTime);
  const normTolerance = Math.max(1e-3, 2 * ROUNDING[precision], (hidden.gradient ?? 0) / 4);
  const found = [...inTensors(departures, sides), ...inSettings(sides), ...inRequests(sides, normTolerance)];
  const differences = [...inModel(sides), ...found.filter(isValid)].sort(byTime);
  const measured = { steps, precision, hidden, readings };
  const [answer, summary, ...notes] = conclude(sides, measured, differences, obstacle?.cause);
  for (const [side, tensors] of Object.entries(unmatched(sides)))
    if (tensors.length > 0)
      notes.push(`No partner for the ${side}'s ${list(tensors.map(({ name }) => name))}.`);
  const uploads = distinct([...reference.uploads, ...candidate.uploads]);
  notes.push(uploads.length > 0 && `Uploads to ${list(uploads)} were dropped.`);
  const { step = 0, part = "weights", tensors = [] } = differences[0] ?? {};
  const first = answer === "different" ? { step, part, tensor: tensors[0] ?? "", tensors } : null;
  return {
    answer,
    first,
    summary,
    notes: notes.filter((note) => typeof note === "string"),
    ...measured,
  };
}
