/**
 * The design: from one scale's settings and its finished runs to the trials that are needed so far. Fixed seeds,
 * tuning, stopping early and other lengths all unfold here, a round at a time, and nothing is remembered between rounds.
 */

import { findNearTies, type NearTie } from "../checks/tuning-near-tie";
import { InputError } from "../core/errors";
import type { Arm, Trial } from "../core/plan";
import type { Results } from "../core/results";
import { runsById } from "../core/scales";
import { markDiverged } from "../stats/divergence";
import { expectedPairs, MIN_PAIRS } from "../stats/sequential";
import { bothSides } from "../stats/sides";
import { findStop } from "../verdict/stopping";
import { samplesOf } from "../verdict/study";
import type { WrittenArm } from "../workloads/settings";
import { MOST_TIE_RUNS, otherLengths, type Scale, tune } from "./tuning";

/** What a dry run assumes of the gaps' standard deviation, in margins. */
const USUAL_SPREAD = 1;

/** Further runs like `trial` that later rounds may bring. */
export interface LaterRuns {
  trial: Trial;
  expected: number;
  greatest: number;
}

export interface DesignedArm {
  arm: Arm;
  given: WrittenArm;
  /** With its best values; null until it has them. */
  tuned: WrittenArm | null;
  /** The trials needed so far. */
  tuning: Trial[];
  seeded: Trial[];
  extras: Trial[];
  later: LaterRuns[];
}

const idsOf = (trials: Trial[]): string[] => trials.map(({ id }) => id);

/** The arm's own choice; else none for the first arm, and for the rest the workload's guess or the first. */
function referenceOf({ arms, likeliestReference }: Scale, arm: WrittenArm): WrittenArm | undefined {
  const [first] = arms;
  const { reference = arm === first ? null : (likeliestReference?.(arm) ?? first?.name) } = arm;
  const found = arms.find(({ name }) => name === reference);
  const lacking = arm.isSequential ? arm.seeds.find((seed) => !found?.seeds.includes(seed)) : undefined;
  if (!found || lacking === undefined) return found;
  throw new InputError(
    `${found.place}.seeds: "${arm.name}" adds seeds until it is decided, but its reference "${found.name}" has no seed ${lacking} to pair with. Remove that arm's "seeds".`,
  );
}

/** How many seeds of its two arms a comparison needs so far, and whether it may need more. */
function seedsWanted(scale: Scale, results: Results, candidate: WrittenArm) {
  const reference = referenceOf(scale, candidate);
  if (!reference) return null;
  const names = { reference: reference.name, candidate: candidate.name };
  const arms = Object.values(names);
  const lastShared = reference.seeds.findLastIndex((seed) => candidate.seeds.includes(seed));
  if (!candidate.isSequential) return { arms, needed: lastShared + 1, isOpen: false };
  const { pairs, stopped, needed } = findStop(results, names);
  const step: number = Object(scale.settings.seeds).step ?? 1;
  return { arms, needed: Math.max(needed, stopped ? 0 : pairs + step), isOpen: !stopped };
}

/** An arm with all the trials that it may come to, at its best values so far. */
function draftArm(scale: Scale, given: WrittenArm, isReference: boolean, ties: NearTie[]) {
  const { searches, trials: tuning, tuned, later } = tune(scale, given, ties);
  const { trials, extras, ...described } = scale.draft(tuned ?? given);
  const seeded = trials.map(scale.identify);
  const lengths = isReference ? otherLengths(scale, tuned ?? given) : [];
  const listed = lengths.map(({ factor, trials }) => ({ factor, ids: idsOf(trials) }));
  const arm: Arm = {
    name: given.name,
    ...described,
    reference: referenceOf(scale, given)?.name ?? null,
    ...(searches.length > 0 && { tuning: searches }),
    ...(given.isSequential && { sequential: { ids: idsOf(seeded) } }),
    ...(tuned && listed.length > 0 && { lengths: listed }),
  };
  const others = [...extras.map(scale.identify), ...lengths.flatMap(({ trials }) => trials)];
  // A run at another length is read against the planned length's on its seed.
  return { arm, given, tuned, tuning, seeded, extras: others, later, fewest: lengths[0]?.trials.length ?? 0 };
}

/** The near ties that could turn an answer, among the comparisons that have all their runs. */
function findTies(scale: Scale, designed: DesignedArm[]): NearTie[] {
  const arms = designed.map(({ arm }) => arm);
  if (!arms.some(({ tuning }) => tuning) || scale.settings.accept?.includes("tuning-near-tie")) return [];
  const trials = designed.flatMap(({ tuning, seeded }) => [...tuning, ...seeded]);
  const results = scale.read(arms, trials);
  const done = runsById(results);
  return samplesOf(markDiverged(results)).flatMap(({ samples: [sample], stop }) =>
    sample && (stop?.stopped ?? bothSides(sample.trials).every(({ id }) => done.has(id)))
      ? findNearTies(sample)
      : [],
  );
}

/**
 * `only` names the arms to design, which bring their references. Each search breaks a near tie once. The runs that
 * showed the tie stay in the plan, as tuning runs, since every round finds it again from them.
 */
export function designScale(scale: Scale, only?: string[], ties: NearTie[] = []): DesignedArm[] {
  const designed = designArms(scale, ties, only);
  const isNew = (tie: NearTie): boolean =>
    !ties.some(({ arm, setting }) => arm === tie.arm && setting === tie.setting);
  const found = findTies(scale, designed).filter(isNew);
  if (found.length === 0) return designed;
  return designScale(scale, only, [...ties, ...found]).map((next, index) => {
    const { tuning = [], seeded = [] } = designed[index] ?? {};
    const kept = new Set(idsOf([...next.tuning, ...next.seeded]));
    const earlier = [...tuning, ...seeded].filter(({ id }) => !kept.has(id));
    const done = runsById(scale.read([], earlier));
    const retired = earlier
      .filter(({ id }) => done.has(id))
      .map((trial): Trial => ({ variant: "before-tie", ...trial, role: "tune" }));
    return { ...next, tuning: [...next.tuning, ...retired] };
  });
}

function designArms(scale: Scale, ties: NearTie[], only?: string[]): DesignedArm[] {
  const chosen = new Set(scale.arms.filter(({ name }) => only?.includes(name) ?? true));
  // A set's loop also visits what it adds, so references of references come too.
  for (const arm of chosen) chosen.add(referenceOf(scale, arm) ?? arm);
  const references = new Set([...chosen].map((arm) => referenceOf(scale, arm)));
  const inOrder = scale.arms.filter((arm) => chosen.has(arm));
  const drafts = inOrder.map((arm) => draftArm(scale, arm, references.has(arm), ties));
  const arms = drafts.map(({ arm }) => arm);
  const ready = drafts.flatMap(({ tuned, seeded }) => (tuned ? seeded : []));
  const results = scale.read(arms, arms.some(({ sequential }) => sequential) ? ready : []);
  // A run that failed past a stopping point stays in the plan, and so in sight.
  const finished = new Set([...runsById(results).keys(), ...results.failures.map(({ id }) => id)]);
  const wanted = drafts.flatMap(({ given }) => seedsWanted(scale, results, given) ?? []);

  return drafts.map(({ later, fewest, ...drafted }) => {
    const { arm, tuned, tuning, seeded, extras } = drafted;
    const own = wanted.filter(({ arms }) => arms.includes(arm.name));
    const needed = arm.sequential ? Math.max(MIN_PAIRS, ...own.map(({ needed }) => needed)) : seeded.length;
    const isOpen = arm.sequential && own.some(({ isOpen }) => isOpen);
    const isDue = ({ id }: Trial, index: number) => index < Math.max(needed, fewest) || finished.has(id);
    const now = tuned ? seeded.filter(isDue) : [];
    const most = isOpen ? seeded.length : needed;
    const usual = isOpen ? expectedPairs(most, USUAL_SPREAD) : needed;
    // A near tie takes more tuning runs, and the seeds again if another value wins.
    const isSettled =
      !arm.tuning || own.length === 0 || (tuned && scale.read([], [...tuning, ...now]).pending.length === 0);
    const forTies = isSettled ? 0 : (arm.tuning?.length ?? 0) * MOST_TIE_RUNS + most;
    const expected = later.expected + Math.max(0, usual - now.length);
    const greatest = later.greatest + forTies + Math.max(0, most - now.length);
    const toCome = seeded.slice(0, 1).map((trial) => ({ trial, expected, greatest }));
    if (!tuned) toCome.push(...extras.map((trial) => ({ trial, expected: 1, greatest: 1 })));
    const isStuck = arm.tuning?.some(({ done, best }) => done && best === null);
    const awaited = isStuck ? [] : toCome.filter(({ greatest }) => greatest > 0);
    return { ...drafted, seeded: now, extras: tuned ? extras : [], later: awaited };
  });
}
