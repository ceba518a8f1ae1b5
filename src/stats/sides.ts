/** The reference and the candidate, and who pairs with whom. */

import { zip } from "d3-array";
import { InputError } from "../core/errors";
import type { Run } from "../core/results";

export const SIDES = ["reference", "candidate"] as const;

export type Side = (typeof SIDES)[number];

/** A reference's and a candidate's figure, side by side. */
export type Sides<T> = Record<Side, T>;

export function mapSides<T, U>(sides: Sides<T>, convert: (value: T, side: Side) => U): Sides<U> {
  return {
    reference: convert(sides.reference, "reference"),
    candidate: convert(sides.candidate, "candidate"),
  };
}

export function bothSides<T>(sides: Sides<T[]>): T[] {
  return [...sides.reference, ...sides.candidate];
}

export const otherSide = (side: Side): Side => (side === "reference" ? "candidate" : "reference");

/** Runs pair by their recorded seeds. With `paired` true, those that record none pair in the order given. */
export function findPartners(runs: Sides<Run[]>, paired?: boolean): Sides<Run>[] {
  if (paired === false) return [];
  // A seed that a side gives twice counts once, by its first run.
  const first = mapSides(runs, (side) => new Map(side.toReversed().map((run) => [run.pairKey, run])));
  const bySeed = runs.reference.flatMap((reference) => {
    const { pairKey } = reference;
    const candidate =
      pairKey !== null && first.reference.get(pairKey) === reference && first.candidate.get(pairKey);
    return candidate ? [{ reference, candidate }] : [];
  });
  if (!paired) return bySeed;
  const taken = new Set(bySeed.flatMap(({ reference, candidate }) => [reference, candidate]));
  const rest = mapSides(runs, (side) => side.filter((run) => !taken.has(run)));
  const unseeded = bothSides(rest).some(({ pairKey }) => pairKey === null);
  if (unseeded && rest.reference.length !== rest.candidate.length) {
    throw new InputError(
      `Pairing needs as many runs on each side, but the reference has ${runs.reference.length} and the ` +
        `candidate has ${runs.candidate.length}. Give the same seeds in the same order, or compare unpaired.`,
    );
  }
  const inOrder = zip(rest.reference, rest.candidate)
    .filter((pair) => pair.some(({ pairKey }) => pairKey === null))
    .map(([reference, candidate]) => ({ reference, candidate }) as Sides<Run>);
  return [...bySeed, ...inOrder];
}
