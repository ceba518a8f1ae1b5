/** The ways in which two recordings can differ, each in words. */

import { min, sort, sum } from "d3-array";
import { count, distinct, figure, list, percent } from "../stats/words/numbers";
import { commonFactor, type Part, type Reading, ROUNDING } from "./readings";
import { elements, isTrained, pairUp, type Recording, type Sides, type Tensor, unmatched } from "./recording";

interface Difference {
  step: number;
  part: Part;
  /** The farthest first. */
  tensors: string[];
  what: string;
  /** Where to look. */
  advice?: string;
  /** The two sides' values. */
  fact?: string;
}

/** A step's gradient is at its number, and its update half a step later. */
export const timeOf = ({ step, part }: Pick<Reading, "step" | "part">) =>
  step + (part === "update" ? 0.5 : 0);

const SCALED = "Look at how the loss is averaged, accumulated or clipped.";

const nameOf = ({ name }: Tensor): string => name;
const against = (theirs: unknown, ours: unknown): string => `${theirs} in the candidate, against ${ours}`;

/** "25 norm weights", "4 tensors in layers.3". */
function describeTensors(names: string[], { tensors }: Recording): string {
  if (names.length <= 2) return list(names);
  const chosen = tensors.filter(({ name }) => names.includes(name));
  if (tensors.every((one) => isTrained(one) === chosen.includes(one))) return `all ${names.length} tensors`;
  const modules = distinct(chosen.map(({ module }) => (/norm/i.test(module) ? "norm" : module)));
  const leaf = ["weight", "bias"].find((end) => names.every((name) => name.endsWith(end)));
  const [path = []] = names.map((name) => name.split("."));
  const shared = path.filter((_, at) =>
    names.every((name) => name.startsWith(`${path.slice(0, at + 1).join(".")}.`)),
  );
  const kind = [modules.length === 1 && modules[0], leaf === "bias" ? "biases" : `${leaf ?? "tensor"}s`];
  return [names.length, ...kind, shared.length > 1 && `in ${shared.join(".")}`].filter(Boolean).join(" ");
}

function advise({ part, step, level }: Reading, names: string[], sides: Sides): string {
  const { reference, candidate } = sides;
  const trained = reference.tensors.filter(isTrained).map(nameOf);
  if (part === "weights")
    return "Look at the seed, the initialisation, the order in which layers are made, the dtype or the checkpoint.";
  if (!trained.includes(names[0] ?? ""))
    return "No optimizer updates these, so look at running statistics or averaged weights.";
  if (part === "update")
    return "The gradients agree, so look at the optimizer, its schedule or its weight decay.";
  if (ROUNDING[candidate.precision] > ROUNDING[reference.precision])
    return `The precision is ${against(candidate.precision, reference.precision)}. Only a study can say whether that hurts.`;
  const factor = commonFactor(sides, step);
  if (factor !== null)
    return `The candidate's are ${figure(factor, Math.abs(factor - 1) < 0.01 ? 7 : 3)} times the reference's. ${SCALED}`;
  if (step > reference.steps || (step > 1 && level < 2 && reference.precision !== "fp32"))
    return `Until then ${reference.precision} hid this, so look for a small change in the model or the loss.`;
  if (step > 1)
    return "Earlier steps agree, so look at the data's order, zero_grad, or what changes between steps.";
  return names.length < trained.length / 2
    ? "The other gradients agree, so look at these modules and their backward pass."
    : "The initial weights agree, so look at the data, the model or the loss.";
}

function inTensors(departures: Reading[], sides: Sides): Difference[] {
  const earliest = min(departures, timeOf);
  const first = departures.filter((one) => timeOf(one) === earliest).sort((a, b) => b.level - a.level || 0);
  if (!first[0]) return [];
  const [{ step, part, times, share }, tensors] = [first[0], first.map(({ tensor }) => tensor)];
  const subject = part === "weights" ? "initial values" : tensors.length > 1 ? `${part}s` : part;
  const size =
    times < 1e30
      ? `by ${tensors.length > 1 ? "up to " : ""}${figure(times, 2)} times rounding${share < 100 ? ` (${percent(share)})` : ""}`
      : "where one side has zeros or NaN";
  const what = `the ${subject} of ${describeTensors(tensors, sides.reference)}, ${size}`;
  return [{ step, part, tensors, what, advice: advise(first[0], tensors, sides) }];
}

/** The first number that differs between two optimizers of one class. */
function changedSetting(ours: Recording["settings"][number] = {}, theirs: typeof ours = {}) {
  const show = (values: unknown[]) => values.map((one) => Number(Number(one).toPrecision(7))).join(" and ");
  for (const [key, a] of Object.entries(ours)) {
    const b = theirs[key];
    if (ours.optimizer !== theirs.optimizer || !Array.isArray(a) || !Array.isArray(b)) continue;
    if (a.some((value, at) => Math.abs(Number(value) - Number(b[at])) > 1e-6 * Math.abs(Number(value))))
      return `${ours.optimizer}'s ${key} is ${against(show(b), show(a))}.`;
  }
  return undefined;
}

/** A changed setting counts even where its effect is still below rounding, as early in a warm-up. */
function inSettings({ reference, candidate }: Sides): Difference[] {
  const pairs = pairUp({ reference, candidate });
  for (let step = 1; step <= reference.steps; step++) {
    const of = (side: Recording, tensor?: Tensor) => side.settings[tensor?.settings[step - 1] ?? -1];
    const facts = pairs.map(([ours, theirs]) => changedSetting(of(reference, ours), of(candidate, theirs)));
    const tensors = reference.tensors.filter((_, at) => facts[at]).map(nameOf);
    const what = `the optimizer's settings for ${describeTensors(tensors, reference)}`;
    if (tensors.length > 0) return [{ step, part: "update", tensors, what, fact: facts.find(Boolean) }];
  }
  return [];
}

/** What the gradients do not show: the hook switches dropout off, and clipping hides their scale. */
function inRequests({ reference, candidate }: Sides, normTolerance: number): Difference[] {
  const tensors = reference.tensors.filter(isTrained).map(nameOf);
  const part: Part = "gradient";
  const found = (step: number, what: string, fact: string) => ({ step, part, tensors, what, fact });
  const asked = ({ dropout }: Recording) => list(dropout.map((p) => figure(p, 6))) || "none";
  const inDropout = `The probability of dropout is ${against(asked(candidate), asked(reference))}.`;
  const clipsOf = ({ clips, steps }: Recording) => clips.filter(([step]) => step <= steps);
  const [ours, theirs] = [clipsOf(reference), clipsOf(candidate)];
  const inClips = (ours.length === theirs.length ? ours : []).flatMap(([step, limit, norm], at) => {
    const [, otherLimit = null, otherNorm = null] = theirs[at] ?? [];
    if (limit !== otherLimit)
      return found(step, "clipping", `The limit of clipping is ${against(otherLimit, limit)}.`);
    if (norm === null || otherNorm === null || Math.abs(otherNorm - norm) <= normTolerance * norm) return [];
    const fact = `Before clipping, the norm is ${against(figure(otherNorm, 4), figure(norm, 4))}.`;
    return { ...found(step, "the gradients' scale, which clipping hides", fact), advice: SCALED };
  });
  return asked(reference) === asked(candidate) ? inClips : [found(1, "dropout", inDropout), ...inClips];
}

/** Tensors that were only split or joined may compute the same. Those that are gone or no longer trained do not. */
function inModel(sides: Sides): Difference[] {
  const alone = unmatched(sides);
  for (const side of ["reference", "candidate"] as const) {
    const names = alone[side].filter(isTrained).map(nameOf);
    const others = alone[side === "reference" ? "candidate" : "reference"];
    const idle = others.filter((tensor) => !isTrained(tensor) && names.includes(tensor.name));
    const what = `only the ${side} trains ${describeTensors(idle.map(nameOf), sides[side])}`;
    const common = { step: 1, tensors: idle.map(nameOf), what };
    if (idle[0]?.role === "left out")
      return [{ ...common, part: "update", advice: "Look at what the optimizer is given." }];
    if (idle[0])
      return [{ ...common, part: "gradient", advice: "Look for a frozen, detached or unused module." }];
  }
  const [lost, gained] = [alone.reference.filter(isTrained), alone.candidate.filter(isTrained)];
  const [more, tensors] = [sum(gained, elements) - sum(lost, elements), [...lost, ...gained].map(nameOf)];
  const what = `the candidate trains ${count(Math.abs(more), more > 0 ? "more weight" : "fewer weight")}`;
  return more ? [{ step: 0, part: "weights", tensors, what, advice: "Look at the model's shape." }] : [];
}

/** In order of time. From `end` on, the sides cannot be compared. */
export function findDifferences(sides: Sides, readings: Reading[], normTolerance: number, end: number) {
  const departures = readings.filter(({ level }) => level > 1);
  const found = [...inTensors(departures, sides), ...inSettings(sides), ...inRequests(sides, normTolerance)];
  return sort([...inModel(sides), ...found.filter((one) => timeOf(one) < end)], timeOf);
}
