/** The ways in which two recordings can differ, each in words. */

import { count, distinct, figure, list, percent } from "../stats/words/numbers";
import { type Part, quantile, type Reading, ROUNDING } from "./readings";
import { distance, elements, partners, type Recording, sketches, type Tensor, ZERO } from "./recording";

export interface Difference {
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

export interface Sides {
  reference: Recording;
  candidate: Recording;
}

export const PARTS: Part[] = ["weights", "gradient", "update"];

export const byTime = (a: Pick<Reading, "step" | "part">, b: typeof a): number =>
  a.step - b.step || PARTS.indexOf(a.part) - PARTS.indexOf(b.part);

const SCALED = "Look at how the loss is averaged, accumulated or clipped.";

const isTrained = ({ role }: Tensor): boolean => role === "trained";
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

/** The factor by which every gradient is scaled at a step, if that is nearly all that differs. */
function commonFactor({ reference, candidate }: Sides, step: number): number | null {
  const at = (tensor?: Tensor) => sketches(tensor?.gradients ?? "")[step - 1] ?? ZERO;
  const pairs = partners(reference, candidate).map(
    (theirs, place) => [at(theirs), at(reference.tensors[place])] as const,
  );
  const factor = quantile(
    pairs.map(([theirs, ours]) => theirs.norm / ours.norm).filter(Number.isFinite),
    0.5,
  );
  const left = (by: number) => Math.hypot(...pairs.map(([theirs, ours]) => distance(theirs, ours, by)));
  return left(factor) < left(1) / 10 ? factor : null;
}

function advise(departures: Reading[], names: string[], sides: Sides): string {
  const [{ reference, candidate }, { part, step, level }] = [sides, departures[0] as Reading];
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

/** `departures` are in order of time. */
export function inTensors(departures: Reading[], sides: Sides): Difference[] {
  const [earliest] = departures;
  if (!earliest) return [];
  const first = departures
    .filter((one) => byTime(one, earliest) === 0)
    .sort((a, b) => b.level - a.level || 0);
  const [{ step, part, times, share }, tensors] = [first[0] as Reading, first.map(({ tensor }) => tensor)];
  const subject = part === "weights" ? "initial values" : tensors.length > 1 ? `${part}s` : part;
  const size =
    times < 1e30
      ? `by ${tensors.length > 1 ? "up to " : ""}${figure(times, 2)} times rounding${share < 100 ? ` (${percent(share)})` : ""}`
      : "where one side has zeros or NaN";
  const what = `the ${subject} of ${describeTensors(tensors, sides.reference)}, ${size}`;
  return [{ step, part, tensors, what, advice: advise(first, tensors, sides) }];
}

/** A changed setting counts even where its effect is still below rounding, as early in a warm-up. */
export function inSettings({ reference, candidate }: Sides): Difference[] {
  const theirs = partners(reference, candidate);
  for (let step = 1; step <= reference.steps; step++) {
    const changes = reference.tensors.flatMap((tensor, place) => {
      const a = reference.settings[tensor.settings[step - 1] ?? -1] ?? {};
      const b = candidate.settings[theirs[place]?.settings[step - 1] ?? -1] ?? {};
      const differs = (key: string) => {
        const [ours, other] = [a[key], b[key]];
        if (!Array.isArray(ours) || !Array.isArray(other)) return false;
        return ours.some(
          (value, at) => Math.abs(Number(value) - Number(other[at])) > 1e-6 * Math.abs(Number(value)),
        );
      };
      const key = a.optimizer === b.optimizer && Object.keys(a).find(differs);
      const show = (values: unknown) =>
        (values as number[]).map((value) => Number(Number(value).toPrecision(7))).join(" and ");
      return key
        ? { name: tensor.name, text: `${a.optimizer}'s ${key} is ${against(show(b[key]), show(a[key]))}` }
        : [];
    });
    const tensors = changes.map(({ name }) => name);
    const what = `the optimizer's settings for ${describeTensors(tensors, reference)}`;
    if (changes[0]) return [{ step, part: "update", tensors, what, fact: `${changes[0].text}.` }];
  }
  return [];
}

/** What the gradients do not show: the hook switches dropout off, and clipping hides their scale. */
export function inRequests({ reference, candidate }: Sides, normTolerance: number): Difference[] {
  const tensors = reference.tensors.filter(isTrained).map(nameOf);
  const part: Part = "gradient";
  const found = (step: number, what: string, fact: string) => ({ step, part, tensors, what, fact });
  const [asked, askedNow] = [reference, candidate].map(
    ({ dropout }) => list(dropout.map((p) => figure(p, 6))) || "none",
  );
  const inDropout =
    asked === askedNow
      ? []
      : [found(1, "dropout", `The probability of dropout is ${against(askedNow, asked)}.`)];
  const [ours = [], theirs = []] = [reference, candidate].map(({ clips, steps }) =>
    clips.filter(([step]) => step <= steps),
  );
  const inClips = (ours.length === theirs.length ? ours : []).flatMap(([step, limit, norm], at) => {
    const [, otherLimit = null, otherNorm = null] = theirs[at] ?? [];
    if (limit !== otherLimit)
      return found(step, "clipping", `The limit of clipping is ${against(otherLimit, limit)}.`);
    if (norm === null || otherNorm === null || Math.abs(otherNorm - norm) <= normTolerance * norm) return [];
    const fact = `Before clipping, the norm is ${against(figure(otherNorm, 4), figure(norm, 4))}.`;
    return { ...found(step, "the gradients' scale, which clipping hides", fact), advice: SCALED };
  });
  return [...inDropout, ...inClips];
}

export function unmatched({ reference, candidate }: Sides): Record<keyof Sides, Tensor[]> {
  const theirs = partners(reference, candidate);
  return {
    reference: reference.tensors.filter((_, place) => !theirs[place]),
    candidate: candidate.tensors.filter((tensor) => !theirs.includes(tensor)),
  };
}

/** Tensors that were only split or joined may compute the same. Those that are gone or no longer trained do not. */
export function inModel(sides: Sides): Difference[] {
  const alone = unmatched(sides);
  for (const [side, other] of [
    ["reference", "candidate"],
    ["candidate", "reference"],
  ] as const) {
    const names = alone[side].filter(isTrained).map(nameOf);
    const idle = alone[other].filter((tensor) => !isTrained(tensor) && names.includes(tensor.name));
    const what = `only the ${side} trains ${describeTensors(idle.map(nameOf), sides[side])}`;
    const common = { step: 1, tensors: idle.map(nameOf), what };
    if (idle[0]?.role === "left out")
      return [{ ...common, part: "update", advice: "Look at what the optimizer is given." }];
    if (idle[0])
      return [{ ...common, part: "gradient", advice: "Look for a frozen, detached or unused module." }];
  }
  const trained = [alone.reference, alone.candidate].map((tensors) => tensors.filter(isTrained));
  const [lost = 0, gained = 0] = trained.map((tensors) =>
    tensors.reduce((sum, one) => sum + elements(one), 0),
  );
  if (lost === gained) return [];
  const what = `the candidate trains ${count(Math.abs(gained - lost), gained > lost ? "more weight" : "fewer weight")}`;
  return [
    {
      step: 0,
      part: "weights",
      tensors: trained.flat().map(nameOf),
      what,
      advice: "Look at the model's shape.",
    },
  ];
}
