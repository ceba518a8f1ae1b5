import { InputError } from "../core/errors";
import { type Entry, isMeasured } from "./entries";
import type { Pair, Sides } from "./types";

/** Healthy runs that share a seed; or, with `paired` true, the two sides' runs in the order given. */
export function findPairs(entries: Sides<Entry[]>, paired: boolean | undefined): Pair[] {
  if (paired === false) return [];
  const partners = paired ? partnersInOrder(entries) : partnersBySeed(entries);
  return entries.reference.flatMap((reference, index) => {
    const candidate = partners[index];
    if (!candidate || !isMeasured(reference) || !isMeasured(candidate)) return [];
    return [{ reference: reference.label, candidate: candidate.label, gap: candidate.loss - reference.loss }];
  });
}

function partnersInOrder({ reference, candidate }: Sides<Entry[]>): Entry[] {
  if (reference.length !== candidate.length) {
    throw new InputError(
      `Pairing needs as many runs on each side, but the reference has ${reference.length} and the ` +
        `candidate has ${candidate.length}. Give the same seeds in the same order, or compare unpaired.`,
    );
  }
  return candidate;
}

function partnersBySeed({ reference, candidate }: Sides<Entry[]>): (Entry | undefined)[] {
  const [references, candidates] = [bySeed(reference), bySeed(candidate)];
  return reference.map((entry) => {
    const key = entry.run?.pairKey;
    return key != null && references.get(key) === entry ? candidates.get(key) : undefined;
  });
}

/** A seed that a side gives twice counts once, by its first run. */
function bySeed(entries: Entry[]): Map<string | null | undefined, Entry> {
  return new Map(entries.toReversed().map((entry) => [entry.run?.pairKey, entry]));
}
